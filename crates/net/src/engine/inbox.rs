//! Reading one socket's connections, for its receiver or for the reactor.

use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::time::Instant;

use foldhash::HashMap;

use super::connection::Connection;
use super::cursor::Batch;
use super::lineage::Lineages;
use super::wait::Effort;
use super::{Core, Token};
use crate::proto::decoder::Run;
use crate::proto::heartbeat::Beat;
use crate::reactor::Notice;
use crate::transport::Source;
use crate::{Peer, Reason, RoutingId, SocketType, pool, sys};

/// How many reads one connection gets from the reactor before the others have a turn.
const TURNS: usize = 16;
/// Up to this many rings are polled however quiet they are.
const ALWAYS_HOT: usize = 4;
/// Beyond that, a ring goes back to its doorbell after so many empty polls.
const COOL_AFTER: u32 = 256;
/// What is read from a connection that is being ended: as much as a kernel buffers.
const LAST_WORDS: usize = 32 << 20;

pub(crate) struct Inbox {
    connections: HashMap<Token, Connection>,
    /// The rings that the receiver polls. The others ring their doorbells.
    hot: Vec<Token>,
    /// How many connections have a descriptor, and how many of those are hot rings.
    descriptors: usize,
    hot_descriptors: usize,
    pub(super) batches: Vec<Batch>,
    /// Nobody will receive, so messages are dropped as they come.
    discarding: bool,
    next_id: u32,
    pub(super) lineages: Lineages,
}

/// What one read came to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Read {
    Nothing,
    Something,
    /// The connection has ended, or is paused.
    Stopped,
}

/// What the receiver should know after a refill.
pub(super) struct Survey {
    /// Bytes came, so there may be more.
    pub progress: bool,
    pub has_descriptors: bool,
    /// Several rings may get messages without a doorbell.
    pub rivals: bool,
}

impl Inbox {
    pub(super) fn new(kind: SocketType) -> Self {
        Self {
            connections: HashMap::default(),
            hot: Vec::new(),
            descriptors: 0,
            hot_descriptors: 0,
            batches: Vec::new(),
            lineages: Lineages::default(),
            discarding: !kind.receives(),
            next_id: RandomState::new().hash_one(()) as u32,
        }
    }

    pub(super) fn automatic_id(&mut self) -> RoutingId {
        self.next_id = self.next_id.wrapping_add(1);
        RoutingId::automatic(self.next_id)
    }

    pub(super) fn insert(&mut self, core: &Core, mut connection: Connection) {
        let token = connection.peer.0.token;
        self.descriptors += usize::from(connection.source.stream().is_some());
        connection.schedule_beat(core);
        self.connections.insert(token, connection);
        self.digest(core, token, Ok(()), false);
    }

    /// Reads for the receiver. While it is `busy`, peers that it has messages from are left alone.
    pub(super) fn refill(
        &mut self,
        core: &Core,
        effort: Effort,
        nudged: &[Token],
        busy: bool,
    ) -> Survey {
        let mut progress = false;
        for &token in nudged {
            self.warm(core, token);
        }
        if sys::DIRECT && effort == Effort::Read && self.descriptors > self.hot_descriptors {
            core.attendance.note_read();
            let only =
                (self.connections.len() == 1).then(|| self.connections.iter().next()).flatten();
            match only.filter(|(_, only)| matches!(only.source, Source::Stream(_)) && !only.paused)
            {
                Some((&token, _)) => progress = self.read_for_receiver(core, token, busy),
                None => core.watch.harvest(|token, hung_up| {
                    self.hear(core, token, hung_up);
                    if !self.warm(core, token) {
                        progress |= self.read_for_receiver(core, token, busy);
                    }
                }),
            }
        }
        let crowd = self.hot.len() > ALWAYS_HOT;
        for position in (0..self.hot.len()).rev() {
            let token = self.hot[position];
            let Some(Connection {
                source: Source::Ring(ring, _), hot: Some(idle), hung_up, ..
            }) = self.connections.get_mut(&token)
            else {
                continue;
            };
            *idle = if ring.is_empty() && !*hung_up { idle.saturating_add(1) } else { 0 };
            let tired = effort == Effort::Last || crowd && *idle > COOL_AFTER;
            if *idle > 0 && tired && ring.await_bytes() {
                self.cool(token);
            } else if *idle == 0 || tired {
                progress |= self.read_for_receiver(core, token, busy);
            }
        }
        let rivals = self.hot.len() > 1 || !self.hot.is_empty() && self.connections.len() > 1;
        Survey { progress, has_descriptors: self.descriptors > 0, rivals }
    }

    fn read_for_receiver(&mut self, core: &Core, token: Token, busy: bool) -> bool {
        let waiting =
            || self.connections.get(&token).is_some_and(|known| !known.peer.0.backlog.is_empty());
        !(busy && waiting()) && self.read(core, token) == Read::Something
    }

    /// Resumes a paused connection, and returns whether it is a ring, which is then hot.
    fn warm(&mut self, core: &Core, token: Token) -> bool {
        let Some(connection) = self.connections.get_mut(&token) else { return false };
        let is_ring = matches!(connection.source, Source::Ring(..));
        if !connection.check_pause(core) && is_ring && connection.hot.is_none() {
            connection.hot = Some(0);
            self.hot.push(token);
            self.hot_descriptors += usize::from(connection.source.stream().is_some());
        }
        is_ring
    }

    fn cool(&mut self, token: Token) {
        if let Some(connection) = self.connections.get_mut(&token)
            && connection.hot.take().is_some()
        {
            self.hot_descriptors -= usize::from(connection.source.stream().is_some());
            self.hot
                .iter()
                .rposition(|&other| other == token)
                .map(|position| self.hot.swap_remove(position));
        }
    }

    /// Takes in what a connection's descriptor has reported.
    fn hear(&mut self, core: &Core, token: Token, hung_up: bool) {
        let Some(connection) = self.connections.get_mut(&token) else { return };
        let rang = connection.source.answer_doorbell();
        connection.hung_up |= hung_up || rang.is_err();
        if let Ok(true) = rang {
            core.with_outbox(|outbox| outbox.resume(core, connection.peer.0.lane));
        }
    }

    fn read(&mut self, core: &Core, token: Token) -> Read {
        let Some(connection) = self.connections.get_mut(&token) else { return Read::Stopped };
        if connection.check_pause(core) {
            self.cool(token);
            return Read::Stopped;
        }
        let Connection { source, decoder, hung_up, .. } = connection;
        let (outcome, more) = match decoder.fill(|buffer, limit| source.read(buffer, limit)) {
            Ok((0, _)) if *hung_up && matches!(source, Source::Ring(..)) => {
                (Err(Reason::PeerClosed), false)
            }
            Ok((0, _)) => return Read::Nothing,
            Ok((_, more)) => (Ok(()), more),
            Err(error) => (Err(error.into()), false),
        };
        self.digest(core, token, outcome, more)
    }

    /// Acts on the bytes that a connection's decoder has been given.
    fn digest(
        &mut self,
        core: &Core,
        token: Token,
        outcome: Result<(), Reason>,
        more: bool,
    ) -> Read {
        let Some(connection) = self.connections.get_mut(&token) else { return Read::Stopped };
        connection.heartbeat.hear();
        let mut outcome = outcome.and_then(|()| connection.decoder.scan());
        if let Some(ping) = connection.decoder.take_ping() {
            connection.heartbeat.hear_ping(ping.ttl);
            connection.schedule_beat(core);
            core.with_outbox(|outbox| {
                outbox.command(core, &connection.peer, "PONG", &ping.context)
            });
        }
        if let Some(mut run) = connection.decoder.take() {
            let peer = connection.peer.clone();
            if core.kind.publishes() {
                let report = core.with_outbox(|outbox| outbox.hear_subscriber(core, &peer, &run));
                pool::recycle(run.frames);
                run = report.map_err(|reason| outcome = Err(reason)).unwrap_or_default();
            }
            self.deliver(peer, run, more);
        }
        let Err(reason) = outcome else { return Read::Something };
        self.remove(core, token, reason);
        Read::Stopped
    }

    fn deliver(&mut self, peer: Peer, mut run: Run, more: bool) {
        if self.discarding || run.messages == 0 {
            return pool::recycle(run.frames);
        }
        let backlog = &peer.0.backlog;
        // What is read ahead in dribbles would otherwise hold a whole buffer each.
        if !backlog.is_empty() && run.frames.len() < run.frames.capacity() / 4 {
            let exact = run.frames.to_vec();
            pool::recycle(mem::replace(&mut run.frames, exact));
        }
        backlog.add(run.messages, run.frames.len());
        self.batches.push(Batch::new(peer, run, more));
    }

    fn remove(&mut self, core: &Core, token: Token, reason: Reason) {
        self.cool(token);
        let Some(Connection { peer, source, .. }) = self.connections.remove(&token) else { return };
        if let Some(stream) = source.stream() {
            self.descriptors -= 1;
            core.watch.forget(stream);
        }
        let (unsent, cancellations, retiring) =
            core.with_outbox(|outbox| outbox.detach(core, &peer));
        if let Source::Ring(_, doorbell) = source {
            doorbell.hang_up();
        }
        self.deliver(peer.clone(), cancellations, false);
        let reason = if retiring && reason == Reason::PeerClosed { Reason::Closed } else { reason };
        core.bid_farewell(&peer, peer.0.backlog.end((reason, unsent)));
        core.reactor.post(Notice::Ended(token));
    }

    /// Reads for the reactor, and returns whether there may be more.
    fn read_ahead(&mut self, core: &Core, token: Token) -> bool {
        for _ in 0..TURNS {
            match self.read(core, token) {
                Read::Something => {}
                Read::Stopped => return false,
                Read::Nothing => match self.connections.get_mut(&token) {
                    Some(Connection { source: Source::Ring(ring, _), hot: None, .. }) => {
                        if ring.await_bytes() {
                            return false;
                        }
                    }
                    _ => return false,
                },
            }
        }
        true
    }
}

impl Connection {
    /// Pauses or resumes as the backlog demands, and returns whether it is paused.
    fn check_pause(&mut self, core: &Core) -> bool {
        let paused = !self.hung_up && self.peer.0.backlog.must_pause(core.options.recv_hwm);
        if mem::replace(&mut self.paused, paused) != paused {
            if let Source::Stream(stream) = &self.source {
                core.watch.pause(stream, self.peer.0.token, paused);
            }
            self.schedule_beat(core);
        }
        paused
    }

    fn schedule_beat(&mut self, core: &Core) {
        let due = self
            .heartbeat
            .period(self.paused)
            .and_then(|period| Instant::now().checked_add(period));
        if let Some(due) = due.filter(|&due| self.next_beat.is_none_or(|next| due < next)) {
            self.next_beat = Some(due);
            core.reactor.post(Notice::Beat(self.peer.0.token, due));
        }
    }
}

/// The reactor's side.
impl Core {
    fn with_inbox<R>(&self, work: impl FnOnce(&mut Inbox) -> R) -> R {
        let mut inbox = self.inbox.lock();
        let result = work(&mut inbox);
        let delivered = !inbox.batches.is_empty();
        drop(inbox);
        if delivered {
            self.announce();
        }
        result
    }

    fn read_ahead(&self, inbox: &mut Inbox, token: Token, hung_up: bool) {
        inbox.hear(self, token, hung_up);
        if inbox.read_ahead(self, token) {
            self.reactor.post(Notice::Readable(token));
        }
    }

    /// Reads what one connection has, up to its high-water mark.
    pub fn serve(&self, token: Token) {
        self.with_inbox(|inbox| self.read_ahead(inbox, token, false));
    }

    pub fn serve_hung_up(&self, token: Token) {
        self.with_inbox(|inbox| self.read_ahead(inbox, token, true));
    }

    /// Returns whether it found only a trickle of messages, which the kernel could have held.
    pub fn serve_all(&self) -> bool {
        self.with_inbox(|inbox| {
            let known = inbox.batches.len();
            self.watch.harvest(|token, hung_up| self.read_ahead(inbox, token, hung_up));
            let new = &inbox.batches[known..];
            !new.is_empty() && new.iter().all(Batch::is_trickle)
        })
    }

    /// Ends a connection, after reading what has already arrived on it.
    pub fn end(&self, token: Token, reason: Reason) {
        self.with_inbox(|inbox| {
            let Some(connection) = inbox.connections.get_mut(&token) else { return };
            let (Connection { source, decoder, .. }, mut total) = (connection, 0);
            while total < LAST_WORDS
                && let Ok((read @ 1.., _)) =
                    decoder.fill(|buffer, limit| source.read(buffer, limit))
            {
                total += read;
            }
            inbox.digest(self, token, Ok(()), false);
            inbox.remove(self, token, reason);
        });
    }

    /// Sends a heartbeat or gives the peer up, as is due.
    pub fn beat(&self, token: Token) {
        self.serve(token);
        let mut inbox = self.inbox.lock();
        let Some(connection) = inbox.connections.get_mut(&token) else { return };
        let command = |name, data: &[u8]| {
            self.with_outbox(|outbox| outbox.command(self, &connection.peer, name, data))
        };
        match connection.heartbeat.poll(Instant::now(), connection.paused) {
            Beat::Rest => {}
            Beat::Ping => command(
                "PING",
                &(self.options.heartbeat_ttl.as_millis().div_ceil(100) as u16).to_be_bytes(),
            ),
            Beat::Pong => command("PONG", &[]),
            Beat::Expired => {
                drop(inbox);
                return self.end(token, Reason::HeartbeatTimeout);
            }
        }
        connection.next_beat = None;
        connection.schedule_beat(self);
    }

    /// Drops what has come and whatever comes, since nobody will receive it.
    pub fn stop_receiving(&self) {
        let mut inbox = self.inbox.lock();
        inbox.discarding = true;
        mem::take(&mut inbox.batches).into_iter().for_each(|batch| batch.finish(self));
        let held_up = inbox.connections.iter().filter(|(_, connection)| connection.paused);
        held_up.for_each(|(&token, _)| self.reactor.post(Notice::Readable(token)));
    }
}
