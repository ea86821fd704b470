//! The outbox's part in the life of connections.

use std::sync::atomic::Ordering::Relaxed;

use super::Outbox;
use crate::engine::Core;
use crate::engine::lane::{Lane, LaneId, Link};
use crate::proto::decoder::Run;
use crate::proto::frame::{self, CANCEL, Frames, MORE, SUBSCRIBE};
use crate::transport::Sink;
use crate::{Peer, Principal, Reason, RoutingId, SocketType};

impl Outbox {
    /// Opens a lane. A persistent one takes messages before it has a connection.
    pub fn open_lane(&mut self, persistent: bool, route: Option<RoutingId>) -> LaneId {
        let lane = Lane::new(persistent);
        let (serial, index) = (lane.serial, self.lanes.insert(lane));
        match &route {
            Some(id) => self.routes.entry(id.clone()).or_default().push(index),
            None => self.rotation.push(index),
        }
        self.lanes[index].route = route;
        self.roomier = true;
        LaneId { index, serial }
    }

    fn unlist(&mut self, index: usize) {
        self.roomier = true;
        let Some(id) = self.lanes[index].route.take() else {
            self.rotation.retain(|&other| other != index);
            self.turn = self.turn.min(self.rotation.len().saturating_sub(1));
            return;
        };
        if let Some(lanes) = self.routes.get_mut(&id) {
            lanes.retain(|&other| other != index);
            if lanes.is_empty() {
                self.routes.remove(&id);
            }
        }
    }

    /// Removes a lane that has no connection, and returns how many messages it still had.
    pub fn close_lane(&mut self, core: &Core, id: LaneId) -> usize {
        let Some(lane) = Self::lane(&mut self.lanes, id) else { return 0 };
        if !lane.retiring {
            self.unlist(id.index);
        }
        let lane = self.lanes.remove(id.index);
        if lane.dirty {
            self.dirty.retain(|&other| other != id.index);
        }
        self.count_unsent(core, lane.queue.messages())
    }

    fn count_unsent(&mut self, core: &Core, messages: usize) -> usize {
        self.unsent += if core.is_closed() { messages } else { 0 };
        messages
    }

    /// Takes no more messages for a lane, and finishes its connection once it is empty.
    pub fn retire(&mut self, core: &Core, id: LaneId) {
        let Some(lane) = Self::lane(&mut self.lanes, id) else { return };
        if !std::mem::replace(&mut lane.retiring, true) {
            self.unlist(id.index);
            self.flush_lane(core, id.index);
        }
    }

    /// Spares a socket that is closing a search of the rotation for each lane.
    pub fn clear_rotation(&mut self) {
        (self.rotation, self.turn, self.roomier) = (Vec::new(), 0, true);
    }

    pub fn queued(&mut self, id: LaneId) -> usize {
        Self::lane(&mut self.lanes, id).map_or(0, |lane| lane.queue.messages())
    }

    pub fn has_route(&self, id: &[u8]) -> bool {
        self.routes.contains_key(id)
    }

    pub fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.lanes.iter().filter_map(|(_, lane)| Some(&lane.link.as_ref()?.peer))
    }

    /// Checks that `principal` may have the routing id, and returns the accepted connection that
    /// has it now.
    pub fn holder(&self, id: &[u8], principal: &Principal) -> Result<Option<Peer>, Reason> {
        let mut holder = None;
        for lane in self.routes.get(id).into_iter().flatten().map(|&index| &self.lanes[index]) {
            // An id that this side chose is not the peer's to claim.
            let peer = lane.link.as_ref().map(|link| &link.peer).filter(|peer| peer.0.named_itself);
            let peer =
                peer.filter(|peer| peer.principal() == principal).ok_or(Reason::RoutingIdTaken)?;
            if !peer.0.dialed {
                holder = Some(peer.clone());
            }
        }
        Ok(holder)
    }

    pub(in crate::engine) fn attach(&mut self, core: &Core, link: Link) {
        let (id, remote) = (link.peer.0.lane, link.peer.socket_type());
        let Some(lane) = Self::lane(&mut self.lanes, id) else { return };
        (lane.link, self.roomier) = (Some(link), true);
        for topic in self.topics.0.keys() {
            lane.put_subscription(topic, true);
        }
        if core.options.probe && remote == SocketType::Router {
            frame::append(&mut lane.queue.commands, 0, &[]);
        }
        self.flush_lane(core, id.index);
    }

    /// Returns how many messages are given up, the cancellations that an XPUB reports, and whether
    /// this side was closing the connection.
    pub(in crate::engine) fn detach(&mut self, core: &Core, peer: &Peer) -> (usize, Run, bool) {
        let (id, mut report) = (peer.0.lane, Run::default());
        let Some(lane) = Self::lane(&mut self.lanes, id) else { return (0, report, false) };
        lane.settle();
        lane.gate(core, false);
        (lane.link, lane.overshot) = (None, false);
        let (torn, persistent, retiring) = (lane.queue.rewind(), lane.persistent, lane.retiring);
        self.roomier = true;
        self.audience.leave_all(id.index, |topic, last| {
            if last || core.options.verbose {
                frame::append(&mut report.frames, 0, &[&[CANCEL], topic]);
                report.messages += 1;
            }
        });
        let left = if persistent { 0 } else { self.close_lane(core, id) };
        (self.count_unsent(core, torn) + left, report, retiring)
    }

    /// Applies the subscriptions among a subscriber's messages, and returns what an XPUB reports.
    pub(in crate::engine) fn hear_subscriber(
        &mut self,
        core: &Core,
        peer: &Peer,
        run: &Run,
    ) -> Result<Run, Reason> {
        let (lane, verbose) = (peer.0.lane.index, core.options.verbose);
        let (mut rest, mut report) = (&run.frames[..], Run::default());
        while !rest.is_empty() {
            let message = frame::first_message(rest).0;
            rest = &rest[message.len()..];
            let whole = Frames(message).next().filter(|(flags, _)| flags & MORE == 0);
            let reported = match whole.and_then(|(_, body)| body.split_first()) {
                Some((&SUBSCRIBE, topic)) => {
                    self.audience.join(lane, topic, core.options.max_subscription_bytes)? || verbose
                }
                Some((&CANCEL, topic)) => {
                    self.roomier = true;
                    self.audience.leave(lane, topic).is_some_and(|last| last || verbose)
                }
                _ => true,
            };
            if reported {
                report.frames.extend_from_slice(message);
                report.messages += 1;
            }
        }
        Ok(report)
    }

    /// Sends a PING or PONG, unless commands are waiting already and will do as well.
    pub(in crate::engine) fn command(&mut self, core: &Core, peer: &Peer, name: &str, data: &[u8]) {
        let Some(lane) = Self::lane(&mut self.lanes, peer.0.lane) else { return };
        if lane.queue.commands.is_empty() {
            frame::append_command(&mut lane.queue.commands, name, data);
        }
        self.flush_lane(core, peer.0.lane.index);
    }

    /// Flushes a lane whose transport has reported room.
    pub fn resume(&mut self, core: &Core, id: LaneId) {
        if let Some(link) = Self::lane(&mut self.lanes, id).and_then(|lane| lane.link.as_mut()) {
            (link.delegated, link.stalled) = (false, false);
            self.flush_lane(core, id.index);
        }
    }

    /// Gives back the pages of quiet rings, and returns whether another sweep is needed.
    pub fn sweep(&mut self, core: &Core) -> bool {
        let mut warm = false;
        for (_, lane) in &mut self.lanes {
            lane.settle();
            if let Some(Link { sink: Sink::Ring(ring, _), .. }) = &mut lane.link {
                ring.sweep();
                warm |= ring.is_warm();
            }
        }
        core.sweeping.store(warm, Relaxed);
        warm
    }
}
