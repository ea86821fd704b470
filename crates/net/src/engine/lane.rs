//! The way to one peer: its queue, and its connection if it has one.

use std::io::{self, IoSlice};
use std::mem;
use std::time::{Duration, Instant};

use super::queue::{CHUNK, Queue};
use super::{Core, Token};
use crate::payload::{self, Outgoing, Shape};
use crate::proto::curve::Sealer;
use crate::proto::frame::{self, CANCEL, SUBSCRIBE};
use crate::reactor::Notice;
use crate::transport::{Doorbell, Memory, Pages, Sink, Writer};
use crate::{Payload, Peer, RoutingId, pool, sys};

/// From this size, a system call of its own costs a message less than a copy does.
const DIRECT_FROM: usize = 128 << 10;
/// A message of more parts is gathered, since the kernel takes only so many pieces at once.
const DIRECT_PARTS: usize = 16;
/// How many messages, and how many bytes of a queue, go by the fast path between looks at the clock.
const CREDIT: (usize, usize) = (256, 32 << 10);
/// A blocking send goes on writing a long message, rather than copy its rest, while the peer makes
/// room at least this often, and for so long in all.
const PERSIST: (Duration, Duration) = (Duration::from_micros(500), Duration::from_millis(20));

/// A place in the table of lanes, and proof that it has not been reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LaneId {
    pub(super) index: usize,
    pub(super) serial: Token,
}

pub(super) struct Link {
    pub peer: Peer,
    pub sink: Sink,
    pub sealer: Option<Sealer>,
    pub has_commands: bool,
    /// Writing has failed or is finished, and the reading side has yet to end the connection.
    pub shut: bool,
    /// The reactor will flush when there is room.
    pub delegated: bool,
    /// A sender has waited for this peer in vain, and none will again until it takes something.
    pub stalled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    Free,
    /// The message would be queued, though the peer is reading: a short wait saves a copy.
    Crowded,
    Full,
}

/// What [`Lane::gather`] may take without further checks.
#[derive(Default)]
struct Credit {
    /// The count of uncounted messages at which it ends.
    messages: usize,
    /// The length to which the queue's tail may grow, or 0 if messages go straight into the ring.
    tail: usize,
}

pub(super) struct Lane {
    pub serial: Token,
    pub link: Option<Link>,
    pub queue: Queue,
    credit: Credit,
    /// What the peer's counters have yet to show.
    pub uncounted_messages: usize,
    uncounted_bytes: usize,
    /// It belongs to a dialer, and so outlives its connections.
    pub persistent: bool,
    /// The name under which a ROUTER finds it.
    pub route: Option<RoutingId>,
    /// It takes no more messages, and ends its connection once it is empty.
    pub retiring: bool,
    /// It is on the list of lanes to flush.
    pub dirty: bool,
    /// A reply has gone past the high-water mark.
    pub overshot: bool,
    /// The last publication that matched it.
    pub stamp: u64,
}

impl Lane {
    pub fn new(persistent: bool) -> Self {
        Self {
            serial: Token::fresh(),
            link: None,
            queue: Queue::default(),
            credit: Credit::default(),
            uncounted_messages: 0,
            uncounted_bytes: 0,
            persistent,
            route: None,
            retiring: false,
            dirty: false,
            overshot: false,
            stamp: 0,
        }
    }

    #[inline(always)]
    fn count(&mut self, shape: Shape) {
        self.uncounted_messages += 1;
        self.uncounted_bytes += shape.bytes;
    }

    #[inline(always)]
    pub fn has_credit(&self, shape: Shape) -> bool {
        self.uncounted_messages < self.credit.messages
            && match &self.link {
                Some(Link { sink: Sink::Ring(ring, _), .. }) if self.credit.tail == 0 => {
                    ring.fits(shape.wire)
                }
                _ => self.queue.tail.frames.len() + shape.wire <= self.credit.tail,
            }
    }

    /// The fast path, which needs [`has_credit`](Self::has_credit).
    #[inline(always)]
    pub fn gather(&mut self, shape: Shape, payload: &(impl Payload + ?Sized)) {
        match &mut self.link {
            Some(Link { sink: Sink::Ring(ring, doorbell), .. }) if self.credit.tail == 0 => {
                put_in_ring(ring, doorbell, payload);
            }
            _ => {
                payload::append(payload, &mut self.queue.tail.frames);
                self.queue.tail.messages += 1;
            }
        }
        self.count(shape);
    }

    /// Opens the fast path. The lane must be flushed later.
    pub fn grant_credit(&mut self, core: &Core, usual: usize) {
        let (mark, queue) = (core.options.send_hwm, &self.queue);
        let (messages, tail) = match &mut self.link {
            Some(Link { sink: Sink::Ring(ring, _), sealer: None, shut: false, .. })
                if queue.is_empty() =>
            {
                (if ring.is_crowded(usual) { 0 } else { Pages::PIECE / usual }, 0)
            }
            _ => {
                let frames = &queue.tail.frames;
                let bytes = mark.bytes.saturating_sub(queue.bytes()).min(CREDIT.1);
                let tail = (frames.len() + bytes).min(frames.capacity()).min(CHUNK);
                (if tail == 0 { 0 } else { mark.messages.saturating_sub(queue.messages()) }, tail)
            }
        };
        self.credit = Credit { messages: self.uncounted_messages + messages.min(CREDIT.0), tail };
    }

    /// Closes the fast path, and brings the counters up to date.
    pub fn settle(&mut self) {
        self.credit = Credit::default();
        if let Some(Link { peer, .. }) = &self.link {
            peer.0.sent.messages.add(mem::take(&mut self.uncounted_messages));
            peer.0.sent.bytes.add(mem::take(&mut self.uncounted_bytes));
        }
    }

    pub fn is_full(&self, core: &Core) -> bool {
        core.options.send_hwm.is_reached(self.queue.messages(), self.queue.bytes())
    }

    /// Whether a message that is put here has a chance of being sent.
    pub fn is_open(&self) -> bool {
        !self.retiring && (self.persistent || self.link.as_ref().is_some_and(|link| !link.shut))
    }

    /// Whether a message of `len` bytes should wait for a flush.
    pub fn wants_flush(&self, core: &Core, len: usize, patient: bool) -> bool {
        let Some(link) = &self.link else { return false };
        let may_have_room =
            !link.delegated || patient && !link.stalled || matches!(link.sink, Sink::Ring(..));
        let pressed =
            self.queue.is_backed_up() || self.is_full(core) || self.queue.would_overflow(len);
        may_have_room && (pressed || len >= DIRECT_FROM && !self.queue.is_empty())
    }

    pub fn room(&mut self, core: &Core, len: usize, patient: bool) -> Room {
        if self.is_full(core) {
            return Room::Full;
        }
        let awaited = self.link.as_mut().filter(|link| patient && !link.stalled && !link.shut);
        let crowded =
            awaited.is_some_and(|link| self.queue.is_backed_up() || link.sink.is_crowded(len));
        if crowded { Room::Crowded } else { Room::Free }
    }

    /// Accepts a message, whatever the high-water mark. The lane must be flushed later.
    pub fn put(&mut self, core: &Core, message: Outgoing<'_>, persist: bool) {
        let shape = message.shape;
        self.credit = Credit::default();
        self.count(shape);
        let direct =
            |link: &&mut Link| !link.shut && link.sealer.is_none() && self.queue.is_empty();
        if let Some(link) = self.link.as_mut().filter(direct) {
            if let Sink::Ring(ring, doorbell) = &mut link.sink {
                if ring.hand_over(shape.wire, || payload::to_frames(&message)) {
                    link.stalled = false;
                    if ring.reader_seems_to_wait() {
                        doorbell.bytes();
                    }
                    return;
                }
                if shape.wire < DIRECT_FROM
                    && ring.open(shape.wire).is_ok_and(|window| window >= shape.wire)
                {
                    link.stalled = false;
                    return put_in_ring(ring, doorbell, &message);
                }
            }
            let worthwhile = shape.wire >= DIRECT_FROM || matches!(link.sink, Sink::Ring(..));
            if worthwhile && shape.parts <= DIRECT_PARTS {
                match link.write_direct(core, message, persist) {
                    Direct::Done => return,
                    Direct::Torn(rest) => return self.queue.resume(rest),
                    Direct::Untouched => {}
                }
            }
        }
        self.queue.reserve(shape.wire);
        payload::append(&message, &mut self.queue.tail.frames);
        self.queue.tail.messages += 1;
    }

    /// Queues a subscription or its cancellation in the form that the peer understands.
    pub fn put_subscription(&mut self, topic: &[u8], subscribe: bool) {
        let commands = &mut self.queue.commands;
        match (&self.link, subscribe) {
            (Some(Link { has_commands: true, .. }), true) => {
                frame::append_command(commands, "SUBSCRIBE", topic)
            }
            (Some(Link { has_commands: true, .. }), false) => {
                frame::append_command(commands, "CANCEL", topic)
            }
            (Some(_), true) => frame::append(commands, 0, &[&[SUBSCRIBE], topic]),
            (Some(_), false) => frame::append(commands, 0, &[&[CANCEL], topic]),
            (None, _) => {}
        }
    }

    /// Writes what the transport takes. What it leaves is handed to the reactor if `delegate` is set or
    /// nothing went. Returns whether the lane needs another flush.
    pub fn flush(&mut self, core: &Core, delegate: bool) -> bool {
        self.settle();
        let Some(link) = self.link.as_mut().filter(|link| !link.shut) else { return false };
        if let Err(error) = link.flush(core, &mut self.queue, delegate) {
            link.fail(core, error);
        } else if self.retiring && self.queue.is_empty() {
            link.shut = true;
            link.sink.finish();
            let in_memory = matches!(link.sink, Sink::Ring(..));
            // Nothing that was sent can be lost by not waiting for the peer's answer.
            if core.is_closed() && (in_memory || link.peer.0.sent.messages.get() == 0) {
                core.reactor.post(Notice::Broken(link.peer.0.token, crate::Reason::Closed));
            }
        }
        let again = !link.shut && !link.delegated && !self.queue.is_empty();
        if self.overshot && !self.is_full(core) {
            self.overshot = false;
            self.gate(core, false);
        }
        again
    }

    /// Stops or resumes taking the peer's requests.
    pub fn gate(&self, core: &Core, gated: bool) {
        self.link.iter().for_each(|link| link.peer.0.lineage.gate(core, gated));
    }
}

#[inline(always)]
fn put_in_ring(ring: &mut Writer<Pages>, doorbell: &Doorbell, payload: &(impl Payload + ?Sized)) {
    if ring.put(payload) {
        doorbell.bytes();
    }
}

enum Direct {
    Done,
    Untouched,
    Torn(Vec<u8>),
}

impl Link {
    fn fail(&mut self, core: &Core, error: io::Error) {
        self.shut = true;
        core.reactor.post(Notice::Broken(self.peer.0.token, error.into()));
    }

    fn flush(&mut self, core: &Core, queue: &mut Queue, delegate: bool) -> io::Result<()> {
        let has_commands = !queue.commands.is_empty();
        let progress = queue.write(&mut self.sink, self.sealer.as_mut())?;
        self.stalled &= !progress;
        let hand_over = !queue.is_empty() && !self.delegated && (delegate || self.stalled);
        self.delegated = !queue.is_empty() && (self.delegated || hand_over);
        match &mut self.sink {
            Sink::Stream(stream) if hand_over => {
                sys::await_writable(&core.reactor.registry, stream, self.peer.0.token)?;
            }
            Sink::Stream(_) => {}
            Sink::Ring(ring, doorbell) => {
                if hand_over {
                    ring.await_room();
                    // The doorbell may come while the receiver is away.
                    core.summon();
                    if ring.open(1)? > 0 {
                        core.reactor.post(Notice::Writable(self.peer.0.token));
                    }
                }
                if has_commands {
                    doorbell.urgent_bytes();
                } else if hand_over {
                    doorbell.overflow();
                } else if ring.reader_waits() {
                    doorbell.bytes();
                }
                if ring.is_warm() {
                    core.sweep_later();
                }
            }
        }
        Ok(())
    }

    /// Writes a long message from the caller's memory.
    fn write_direct(&mut self, core: &Core, message: Outgoing<'_>, persist: bool) -> Direct {
        let mut headers = [([0; frame::LONG_HEADER], 0); DIRECT_PARTS];
        let mut pieces = [IoSlice::new(&[]); 2 * DIRECT_PARTS];
        let (mut parts, mut count) = ([&[][..]; DIRECT_PARTS], 0);
        (message.visit)(&mut |part| (parts[count], count) = (part, count + 1));
        let parts = &parts[..count];
        for (index, (part, (header, len))) in parts.iter().zip(&mut headers).enumerate() {
            let more = if index + 1 < parts.len() { frame::MORE } else { 0 };
            frame::put_header(more, part.len(), |bytes| {
                *len = bytes.len();
                header[..*len].copy_from_slice(bytes);
            });
            (pieces[2 * index], pieces[2 * index + 1]) =
                (IoSlice::new(&header[..*len]), IoSlice::new(part));
        }
        let (mut rest, mut left) = (&mut pieces[..2 * parts.len()], message.shape.wire);
        let (mut began, mut progressed) = (None, None);
        loop {
            let written = self.sink.write(rest).unwrap_or_else(|error| {
                self.fail(core, error);
                0
            });
            left -= written;
            if left == 0 {
                self.stalled = false;
                return Direct::Done;
            }
            IoSlice::advance_slices(&mut rest, written);
            if !persist || self.stalled || self.shut || began.is_none() && left <= CHUNK {
                break;
            }
            let now = Instant::now();
            let progressed =
                if written > 0 { progressed.insert(now) } else { progressed.get_or_insert(now) };
            if now - *progressed > PERSIST.0 || now - *began.get_or_insert(now) > PERSIST.1 {
                break;
            }
            std::thread::yield_now();
        }
        if left == message.shape.wire {
            return Direct::Untouched;
        }
        let mut frames = Vec::new();
        pool::reserve(&mut frames, left);
        rest.iter().for_each(|piece| frames.extend_from_slice(piece));
        Direct::Torn(frames)
    }
}
