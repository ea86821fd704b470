//! The reading side of one connection, from its admission to its end.

use std::sync::Arc;
use std::time::Instant;

use super::backlog::{Backlog, Farewell, Relief};
use super::lane::Link;
use super::{Core, LaneId, Lineage, Token};
use crate::peer::PeerState;
use crate::proto::decoder::Decoder;
use crate::proto::handshake::{Remote, Session};
use crate::proto::heartbeat::Heartbeat;
use crate::reactor::Notice;
use crate::security::consult;
use crate::transport::{Pipe, Source};
use crate::{
    Address, Applicant, Endpoint, Event, Peer, Reason, RoutingId, SocketType, Transport, sys,
};

/// A ring costs no system call, so it is read in pieces that stay near the first-level cache.
const RING_BITE: usize = 32 << 10;

/// A connection that has finished its handshake.
pub(crate) struct Arrival {
    pub token: Token,
    pub endpoint: Endpoint,
    pub address: Address,
    pub session: Session,
    pub pipe: Pipe,
    /// What was read along with the handshake.
    pub early: Vec<u8>,
    /// The dialer that made it, with its lane and its name for the peer, if it has them.
    pub dialer: Option<(Token, Option<LaneId>, Option<RoutingId>)>,
}

pub(super) struct Connection {
    pub peer: Peer,
    pub source: Source,
    pub decoder: Decoder,
    pub heartbeat: Heartbeat,
    /// When the reactor will next look at the heartbeat.
    pub next_beat: Option<Instant>,
    /// The peer has sent all that it will, so the rest is read whatever the high-water mark.
    pub hung_up: bool,
    pub paused: bool,
    /// For a ring that the receiver polls, how many polls in a row have found nothing.
    pub hot: Option<u32>,
}

impl Core {
    /// Records that the receiver is done with some of a peer's messages.
    pub(super) fn relieve(&self, peer: &Peer, messages: usize, bytes: usize) {
        let Relief { resumes, farewell } = peer.0.backlog.remove(messages, bytes);
        if resumes {
            self.nudge(peer.0.token);
            if !sys::DIRECT {
                self.reactor.post(Notice::Readable(peer.0.token));
            }
        }
        self.bid_farewell(peer, farewell);
    }

    pub(super) fn bid_farewell(&self, peer: &Peer, farewell: Option<Farewell>) {
        if let Some((reason, unsent)) = farewell {
            self.events.emit(|| Event::Disconnected { peer: peer.clone(), reason, unsent });
        }
    }

    /// Whether a handshake may end in a refusal that depends on what the peer says of itself.
    pub fn is_selective(&self) -> bool {
        self.kind == SocketType::Pair || self.options.authorizer.is_some()
    }

    /// The last word on a peer that has passed the security mechanism. `named` says that this side
    /// has chosen its routing id.
    pub fn admit(&self, remote: &Remote, address: Address, named: bool) -> Result<(), Reason> {
        if let Some(authorizer) = &self.options.authorizer {
            let (principal, properties) = (&remote.principal, &remote.properties);
            let (routing_id, socket_type) =
                (properties.routing_id.as_ref(), properties.socket_type);
            consult(|| authorizer.0(Applicant { principal, address, routing_id, socket_type }))?;
        }
        self.predecessor(remote, named).map(drop)
    }

    /// Checks that there is a place for the peer, and returns whoever holds its routing id.
    fn predecessor(&self, remote: &Remote, named: bool) -> Result<Option<Peer>, Reason> {
        match (self.kind, &remote.properties.routing_id) {
            (SocketType::Router, Some(id)) if !named => {
                self.with_outbox(|outbox| outbox.holder(id, &remote.principal))
            }
            (SocketType::Pair, _) => {
                let partner =
                    || self.with_outbox(|outbox| outbox.peers().next().map(|peer| peer.0.token));
                // It may have left without anybody having noticed yet.
                partner().into_iter().for_each(|token| self.serve(token));
                partner().map_or(Ok(None), |_| Err(Reason::AlreadyPaired))
            }
            _ => Ok(None),
        }
    }

    /// Puts a connection to work.
    pub fn establish(&self, arrival: Arrival) -> Result<Peer, Reason> {
        let Arrival {
            token,
            endpoint,
            address,
            session: Session { remote, cipher },
            pipe,
            early,
            dialer,
        } = arrival;
        let (origin, lane, name) =
            dialer.map_or((None, None, None), |(token, lane, name)| (Some(token), lane, name));
        let predecessor = self.predecessor(&remote, name.is_some())?.filter(|_| origin.is_none());
        if let Some(stream) = pipe.source.stream() {
            self.watch.adopt(&self.reactor.registry, stream, token)?;
        }
        if let Some(old) = &predecessor {
            self.end(old.0.token, Reason::Replaced);
        }

        let mut inbox = self.inbox.lock();
        let named_itself = name.is_none() && remote.properties.routing_id.is_some();
        let (routing_id, lane) = self.with_outbox(|outbox| {
            let automatic =
                || std::iter::repeat_with(|| inbox.automatic_id()).find(|id| !outbox.has_route(id));
            let id = name
                .or(remote.properties.routing_id)
                .or_else(automatic)
                .expect("the search is endless");
            let route = (self.kind == SocketType::Router).then(|| id.clone());
            (id, lane.unwrap_or_else(|| outbox.open_lane(false, route)))
        });
        let peer = Peer(Arc::new(PeerState {
            token,
            lineage: match self.kind {
                SocketType::Router => inbox.lineages.of(&routing_id),
                _ => Lineage::new(origin.unwrap_or(token)),
            },
            dialed: origin.is_some(),
            named_itself,
            lane,
            routing_id,
            socket_type: remote.properties.socket_type,
            principal: remote.principal,
            address,
            endpoint,
            transport: pipe.transport,
            dropped: Default::default(),
            backlog: Backlog::default(),
            sent: Default::default(),
            received: Default::default(),
        }));
        let (sealer, opener) = cipher.map(|cipher| (cipher.sealer, cipher.opener)).unzip();
        let (sink, has_commands) = (pipe.sink, remote.has_commands);
        let (shut, delegated, stalled) = (false, false, false);
        let link =
            Link { peer: peer.clone(), sink, sealer, has_commands, shut, delegated, stalled };
        self.with_outbox(|outbox| outbox.attach(self, link));
        self.events.emit(|| Event::Connected(peer.clone()));

        let mut decoder = Decoder::new(self.options.limits, opener, self.kind.publishes());
        if let Source::Ring(..) = pipe.source {
            decoder.read_at_most(RING_BITE);
        }
        decoder.extend(&early);
        let schedule =
            self.options.heartbeat.filter(|_| has_commands && pipe.transport != Transport::Inproc);
        inbox.insert(
            self,
            Connection {
                peer: peer.clone(),
                source: pipe.source,
                decoder,
                heartbeat: Heartbeat::new(schedule, Instant::now()),
                next_beat: None,
                hung_up: false,
                paused: false,
                hot: None,
            },
        );
        drop(inbox);
        self.serve(token);
        // A receiver that sleeps without descriptors should now wait on them.
        self.announce();
        Ok(peer)
    }
}
