//! Everything that one socket has to send, and whom each message goes to.

use std::mem;

use foldhash::HashMap;
use slab::Slab;

use super::burst::Burst;
use super::lane::{Lane, LaneId, Link, Room};
use super::lineage::Standing;
use super::topics::{Audience, Prefixes};
use super::{Core, wait};
use crate::payload::{Outgoing, Shape, first_part};
use crate::proto::frame::{CANCEL, SUBSCRIBE};
use crate::{Payload, Peer, RoutingId, SendError, SocketType};

mod peers;

/// How many times its high-water mark a proxy may queue for a client that has requests in flight.
const FORWARDING_ALLOWANCE: usize = 16;

/// Whom a message is for.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// The next peer with room.
    Any,
    /// The same, and [`Outbox::last`] says which.
    Noted,
    /// The peer with this routing id.
    Named(&'a [u8]),
    /// This peer, or the same principal back under its routing id.
    Peer(&'a Peer),
    Subscribers,
    /// Every peer, as a subscription if it looks like one.
    Publishers,
}

impl Target<'_> {
    /// Whom a socket's plain `send` is for.
    #[inline(always)]
    pub const fn of(kind: SocketType) -> Self {
        match kind {
            SocketType::Pub | SocketType::XPub => Self::Subscribers,
            SocketType::XSub => Self::Publishers,
            _ => Self::Any,
        }
    }
}

/// What a sender does about a peer that has no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    /// Gives up.
    Try,
    /// Waits. If this caller is answering the peer, its reply goes past the high-water mark instead,
    /// and the peer's requests wait.
    Wait { caller: usize },
    /// As `Wait`, and first spins rather than queue for a peer that is reading.
    Patient { caller: usize, unhurried: bool },
    /// Treats every message as a reply, up to an allowance.
    Reply,
}

impl Manner {
    fn is_patient(self) -> bool {
        matches!(self, Self::Patient { .. })
    }
}

pub(super) enum Refusal {
    Crowded,
    Error(SendError),
}

impl From<SendError> for Refusal {
    fn from(error: SendError) -> Self {
        Self::Error(error)
    }
}

#[derive(Default)]
pub(crate) struct Outbox {
    lanes: Slab<Lane>,
    /// The open lanes of a socket that takes them in turn or sends to all.
    rotation: Vec<usize>,
    turn: usize,
    /// The lanes under each routing id. The last one gets the messages.
    routes: HashMap<RoutingId, Vec<usize>>,
    audience: Audience,
    /// This socket's own subscriptions.
    topics: Prefixes<usize>,
    /// The lanes that the message in hand is for, and the number of that message.
    chosen: Vec<usize>,
    stamp: u64,
    dirty: Vec<usize>,
    burst: Burst,
    /// A sender that waits might succeed now.
    pub(super) roomier: bool,
    /// The lane that took the last message for [`Target::Noted`].
    pub last: Option<LaneId>,
    pub dropped: u64,
    /// Messages given up since the socket began to close.
    pub unsent: usize,
}

impl Outbox {
    /// The fast path: adds a message to a burst, if nothing else needs doing.
    #[inline(always)]
    pub(super) fn gather(
        &mut self,
        target: Target<'_>,
        shape: Shape,
        payload: &(impl Payload + ?Sized),
    ) -> bool {
        let lane = match target {
            Target::Any => {
                self.rotation.get(self.turn).and_then(|&index| self.lanes.get_mut(index))
            }
            Target::Named(id) => self.route(id).and_then(|index| self.lanes.get_mut(index)),
            Target::Peer(peer) => {
                Self::lane(&mut self.lanes, peer.0.lane).filter(|lane| !lane.persistent)
            }
            Target::Subscribers => {
                self.choose_subscribers(first_part(payload));
                let all = self.chosen.iter().all(|&index| self.lanes[index].has_credit(shape));
                if all {
                    self.chosen.iter().for_each(|&index| self.lanes[index].gather(shape, payload));
                }
                return all && !self.chosen.is_empty();
            }
            Target::Publishers | Target::Noted => None,
        };
        let Some(lane) = lane.filter(|lane| lane.has_credit(shape)) else { return false };
        lane.gather(shape, payload);
        if matches!(target, Target::Any) && self.rotation.len() > 1 {
            self.turn = if self.turn + 1 < self.rotation.len() { self.turn + 1 } else { 0 };
        }
        true
    }

    #[inline(always)]
    fn lane(lanes: &mut Slab<Lane>, id: LaneId) -> Option<&mut Lane> {
        lanes.get_mut(id.index).filter(|lane| lane.serial == id.serial)
    }

    #[inline]
    fn route(&self, id: &[u8]) -> Option<usize> {
        self.routes.get(id)?.last().copied()
    }

    fn choose_subscribers(&mut self, subject: &[u8]) {
        self.chosen.clear();
        self.stamp += 1;
        for &index in self.audience.by_topic.matching(subject).flatten() {
            let lane = &mut self.lanes[index];
            if mem::replace(&mut lane.stamp, self.stamp) != self.stamp && lane.is_open() {
                self.chosen.push(index);
            }
        }
    }

    /// The slow path.
    pub(super) fn offer(
        &mut self,
        core: &Core,
        target: Target<'_>,
        message: Outgoing<'_>,
        manner: Manner,
    ) -> Result<(), Refusal> {
        if core.is_closed() {
            return Err(SendError::Closed.into());
        }
        let len = message.shape.wire;
        self.chosen.clear();
        match target {
            Target::Any | Target::Noted => self.choose_next(core, len, manner)?,
            Target::Named(id) => self.choose_one(core, self.route(id), len, manner)?,
            Target::Peer(peer) => self.choose_one(core, self.way_back(peer), len, manner)?,
            Target::Subscribers => {
                self.choose_subscribers(message.first);
                self.keep_those_with_room(core, len, manner, core.options.lossless)?;
            }
            Target::Publishers => match message.first.split_first() {
                Some((&marker @ (SUBSCRIBE | CANCEL), topic)) if message.shape.parts == 1 => {
                    self.subscribe(core, topic, marker == SUBSCRIBE);
                }
                _ => {
                    self.chosen.extend(&self.rotation);
                    self.keep_those_with_room(core, len, manner, true)?;
                }
            },
        }
        if !self.chosen.is_empty() {
            self.accept(core, message, manner);
        }
        Ok(())
    }

    /// Gives the message to the chosen lanes, and writes or gathers it.
    fn accept(&mut self, core: &Core, message: Outgoing<'_>, manner: Manner) {
        let persist =
            matches!(manner, Manner::Patient { unhurried: true, .. }) && self.chosen.len() == 1;
        let chosen = mem::take(&mut self.chosen);
        self.burst.dense = self.burst.is_gathering();
        for &index in &chosen {
            self.lanes[index].put(core, message, persist);
            self.mark_dirty(index);
        }
        if self.burst.gathers(core) {
            if self.burst.is_ripe() {
                self.flush_midway(core);
            }
            for &index in &chosen {
                self.mark_dirty(index);
                self.lanes[index].grant_credit(core, message.shape.wire);
            }
        } else {
            self.flush(core, true);
            self.burst.end();
        }
        self.chosen = chosen;
    }

    fn room(&mut self, core: &Core, index: usize, len: usize, manner: Manner) -> Room {
        if self.lanes[index].wants_flush(core, len, manner.is_patient()) {
            self.mark_dirty(index);
            self.flush_midway(core);
        }
        self.lanes[index].room(core, len, manner.is_patient())
    }

    fn choose_next(&mut self, core: &Core, len: usize, manner: Manner) -> Result<(), Refusal> {
        let mut refusal = SendError::Full.into();
        for _ in 0..self.rotation.len() {
            let index = self.rotation[self.turn];
            self.turn = (self.turn + 1) % self.rotation.len();
            match self.room(core, index, len, manner) {
                Room::Free if self.lanes[index].is_open() => {
                    self.chosen.push(index);
                    self.last = Some(LaneId { index, serial: self.lanes[index].serial });
                    return Ok(());
                }
                Room::Crowded => refusal = Refusal::Crowded,
                _ => {}
            }
        }
        Err(refusal)
    }

    fn way_back(&self, peer: &Peer) -> Option<usize> {
        let linked = |index: usize| Some(&self.lanes.get(index)?.link.as_ref()?.peer);
        if linked(peer.0.lane.index) == Some(peer) {
            return Some(peer.0.lane.index);
        }
        let same =
            |&index: &usize| linked(index).is_some_and(|heir| heir.principal() == peer.principal());
        self.route(peer.routing_id()).filter(same)
    }

    fn choose_one(
        &mut self,
        core: &Core,
        index: Option<usize>,
        len: usize,
        manner: Manner,
    ) -> Result<(), Refusal> {
        let index = index.ok_or(SendError::UnknownPeer)?;
        match self.room(core, index, len, manner) {
            _ if !self.lanes[index].is_open() => return Err(SendError::UnknownPeer.into()),
            Room::Crowded => return Err(Refusal::Crowded),
            Room::Full if !Self::overshoot(core, &mut self.lanes[index], manner) => {
                return Err(SendError::Full.into());
            }
            _ => self.chosen.push(index),
        }
        Ok(())
    }

    /// Lets a reply past the high-water mark, and holds the peer's requests back in exchange.
    ///
    /// Gating every full peer would deadlock a socket that sends requests and must go on taking the
    /// replies. So this happens only to the caller that took the peer's last message, at the point
    /// where it would otherwise stop receiving altogether.
    fn overshoot(core: &Core, lane: &mut Lane, manner: Manner) -> bool {
        let Some(Link { peer, .. }) = &lane.link else { return false };
        let lineage = &peer.0.lineage;
        let allowed = match manner {
            Manner::Try => {
                lineage.standing(wait::this_thread());
                false
            }
            Manner::Reply => {
                let [messages, bytes] = [lane.queue.messages(), lane.queue.bytes()];
                !core
                    .options
                    .send_hwm
                    .is_reached(messages / FORWARDING_ALLOWANCE, bytes / FORWARDING_ALLOWANCE)
                    || !lane.overshot
            }
            Manner::Wait { caller } | Manner::Patient { caller, .. } => {
                match lineage.standing(caller) {
                    Standing::Stranger => false,
                    Standing::Answering if !lane.overshot => true,
                    // It now waits for this peer itself, and if it gives up it may want to receive.
                    Standing::Answering | Standing::Answered => {
                        lineage.gate(core, false);
                        false
                    }
                }
            }
        };
        if allowed {
            lane.overshot = true;
            lane.gate(core, true);
        }
        allowed
    }

    /// Refuses unless all the chosen lanes have room, or else drops the message for those without.
    fn keep_those_with_room(
        &mut self,
        core: &Core,
        len: usize,
        manner: Manner,
        lossless: bool,
    ) -> Result<(), Refusal> {
        let (mut chosen, mut refusal) = (mem::take(&mut self.chosen), None);
        chosen.retain(|&index| {
            match self.room(core, index, len, if lossless { manner } else { Manner::Try }) {
                Room::Free => return true,
                Room::Crowded => _ = refusal.get_or_insert(Refusal::Crowded),
                Room::Full if lossless => refusal = Some(SendError::Full.into()),
                Room::Full => {
                    self.dropped += 1;
                    self.lanes[index].link.iter().for_each(|link| link.peer.0.dropped.add(1));
                }
            }
            false
        });
        self.chosen = chosen;
        refusal.map_or(Ok(()), Err)
    }

    /// Records that a patient sender has waited for the crowded lanes in vain.
    pub(super) fn give_up_on_crowded(&mut self, core: &Core, len: usize) {
        for &index in &self.dirty {
            let lane = &mut self.lanes[index];
            if lane.room(core, len, true) != Room::Free {
                lane.link.iter_mut().for_each(|link| link.stalled = true);
            }
        }
    }

    fn mark_dirty(&mut self, index: usize) {
        if !mem::replace(&mut self.lanes[index].dirty, true) {
            self.dirty.push(index);
        }
    }

    fn flush(&mut self, core: &Core, delegate: bool) {
        core.stage.end();
        self.dirty.retain(|&index| {
            let lane = &mut self.lanes[index];
            let was_full = lane.is_full(core);
            lane.dirty = lane.flush(core, delegate);
            self.roomier |= was_full && !lane.is_full(core);
            lane.dirty
        });
    }

    /// Flushes for a sender that is not done. Outside a burst, no later flush is certain.
    fn flush_midway(&mut self, core: &Core) {
        self.burst.pause(core);
        self.flush(core, !self.burst.is_gathering());
        self.burst.resume(core);
    }

    pub(super) fn end_burst(&mut self, core: &Core) {
        self.burst.dense |=
            self.dirty.iter().any(|&index| self.lanes[index].uncounted_messages > 1);
        self.flush(core, true);
        self.burst.end();
    }

    /// Flushes one lane, and leaves the rest of it to the reactor.
    fn flush_lane(&mut self, core: &Core, index: usize) {
        let lane = &mut self.lanes[index];
        let was_full = lane.is_full(core);
        lane.flush(core, true);
        self.roomier |= was_full && !lane.is_full(core);
    }

    /// Subscribes this socket, or cancels one of its subscriptions.
    pub fn subscribe(&mut self, core: &Core, topic: &[u8], subscribe: bool) {
        if subscribe {
            self.topics.add(topic);
        } else if !self.topics.remove(topic) {
            return;
        }
        for position in 0..self.rotation.len() {
            self.lanes[self.rotation[position]].put_subscription(topic, subscribe);
            self.mark_dirty(self.rotation[position]);
        }
        if !self.burst.gathers(core) {
            self.flush(core, true);
            self.burst.end();
        }
    }

    /// Whether a send to `target` would be accepted or fail for good.
    pub fn is_writable(&mut self, core: &Core, target: Target<'_>) -> bool {
        let has_room = |&index: &usize| !self.lanes[index].is_full(core);
        match target {
            _ if core.is_closed() => true,
            Target::Any | Target::Noted => {
                self.rotation.iter().any(|index| has_room(index) && self.lanes[*index].is_open())
            }
            Target::Subscribers if !core.options.lossless => true,
            Target::Subscribers | Target::Publishers => self.rotation.iter().all(has_room),
            Target::Named(id) => self.route(id).as_ref().is_none_or(has_room),
            Target::Peer(peer) => self.way_back(peer).as_ref().is_none_or(has_room),
        }
    }
}
