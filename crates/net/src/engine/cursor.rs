//! The receiver's own side of the inbox: the messages that it lends out, and whose turn it is.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use foldhash::HashMap;

use super::wait::Effort;
use super::{Core, Token};
use crate::proto::decoder::Run;
use crate::proto::frame;
use crate::{Parts, Peer, Transport, pool};

/// With several rings about, the others are looked at after this many messages from one.
const QUOTA: usize = 32;
/// A batch of fewer bytes does not pay for the look that found it.
const CLOSE_BEHIND: usize = 16 << 10;
/// Well under what a kernel buffers for a connection.
const TRICKLE: usize = 64 << 10;

/// Messages from one read of one peer.
pub(super) struct Batch {
    peer: Peer,
    frames: Vec<u8>,
    messages: usize,
    /// Where the next message starts, and how many are left.
    at: usize,
    left: usize,
    /// The connection probably has more to read.
    more: bool,
}

impl Batch {
    pub fn new(peer: Peer, run: Run, more: bool) -> Self {
        Self { peer, frames: run.frames, messages: run.messages, at: 0, left: run.messages, more }
    }

    #[inline(never)]
    pub fn finish(&self, core: &Core) {
        core.relieve(&self.peer, self.messages, self.frames.len());
    }

    fn is_from_ring(&self) -> bool {
        matches!(self.peer.transport(), Transport::Inproc | Transport::SharedMemory)
    }

    pub fn is_trickle(&self) -> bool {
        !self.is_from_ring() && self.frames.len() < TRICKLE
    }

    fn is_gated(&self) -> bool {
        self.peer.0.lineage.is_gated()
    }
}

pub(crate) struct Cursor {
    pub core: Arc<Core>,
    current: Option<Batch>,
    /// How many messages may be taken from `current` before it is somebody else's turn.
    streak: usize,
    /// The first batch of each other peer, in turn.
    others: VecDeque<Batch>,
    /// The first batch of each peer whose requests are held back.
    held: Vec<Batch>,
    /// The later batches of every peer that has a first one.
    later: HashMap<Token, VecDeque<Batch>>,
    /// Messages until the next look at the rings.
    quota: usize,
    /// The last look found bytes, so a sleep might not be ended by the rest.
    unsettled: bool,
    pub has_descriptors: bool,
    nudged: Vec<Token>,
}

impl Cursor {
    pub fn new(core: Arc<Core>) -> Self {
        Self {
            core,
            current: None,
            streak: 0,
            others: VecDeque::new(),
            held: Vec::new(),
            later: HashMap::default(),
            quota: usize::MAX,
            unsettled: false,
            has_descriptors: false,
            nudged: Vec::new(),
        }
    }

    /// Whether a message can be taken with no more ado.
    #[inline(always)]
    pub fn has_next(&self) -> bool {
        self.streak > 0 && !self.core.news.load(Relaxed)
    }

    /// Whether the last [`advance`](Self::advance) found a message that is yet to be taken.
    #[inline(always)]
    pub fn is_loaded(&self) -> bool {
        self.streak > 0
    }

    /// Whether it is close behind a ring's writer, from which every look takes a cache line.
    pub fn is_tailing(&self) -> bool {
        let close = |batch: &Batch| {
            batch.is_from_ring()
                && batch.left == 0
                && batch.messages > 1
                && batch.frames.len() < CLOSE_BEHIND
        };
        self.others.is_empty() && self.current.as_ref().is_some_and(close)
    }

    /// How many messages of the current batch are left.
    pub fn left(&self) -> usize {
        self.current.as_ref().map_or(0, |batch| batch.left)
    }

    #[inline(always)]
    pub fn peek(&self) -> (&Parts, &Peer) {
        let batch = self.current.as_ref().expect("a message was found");
        (Parts::new(frame::first_message(&batch.frames[batch.at..]).0), &batch.peer)
    }

    /// Takes the next message. A `taker` is recorded, so that its reply can be told from other sends.
    #[inline(always)]
    pub fn take(&mut self, taker: Option<usize>) -> (&Parts, &Peer) {
        let batch = self.current.as_mut().expect("a message was found");
        let (message, bytes) = frame::first_message(&batch.frames[batch.at..]);
        (batch.at, batch.left, self.streak) =
            (batch.at + message.len(), batch.left - 1, self.streak - 1);
        let received = &*batch.peer.0.received;
        received.messages.add(1);
        received.bytes.add(bytes);
        if let Some(taker) = taker {
            batch.peer.0.lineage.taken_by(taker);
        }
        if batch.left == 0 {
            batch.finish(&self.core);
        }
        (Parts::new(message), &batch.peer)
    }

    /// Looks for the next message.
    pub fn advance(&mut self, mut effort: Effort) -> bool {
        let starved = self.put_back();
        if self.core.is_closed() {
            return false;
        }
        if starved && !self.others.is_empty() {
            effort = Effort::Read;
        }
        if self.others.is_empty() || starved || self.quota == 0 || self.core.news.load(Relaxed) {
            self.refill(effort);
        }
        while let Some(batch) = self.others.pop_front() {
            if batch.is_gated() {
                self.held.push(batch);
                continue;
            }
            self.streak = if self.others.is_empty() { batch.left.min(self.quota) } else { 1 };
            self.quota -= self.streak;
            self.current = Some(batch);
            return true;
        }
        if effort == Effort::Last && mem::take(&mut self.unsettled) {
            self.core.announce();
        }
        false
    }

    /// Ends the current batch's turn. Returns whether its peer has run dry with more to be read.
    fn put_back(&mut self) -> bool {
        let Some(batch) = self.current.take() else { return false };
        if mem::take(&mut self.streak) > 0 {
            self.others.push_front(batch);
        } else if batch.left > 0 {
            self.others.push_back(batch);
        } else {
            pool::recycle(batch.frames);
            if let Entry::Occupied(mut later) = self.later.entry(batch.peer.0.lineage.token) {
                match later.get_mut().pop_front() {
                    Some(next) => self.others.push_back(next),
                    None => return later.remove().is_empty() && batch.more,
                }
            }
        }
        false
    }

    fn refill(&mut self, effort: Effort) {
        let core = &*self.core;
        if core.news.load(Relaxed) && core.news.swap(false, Acquire) {
            mem::swap(&mut self.nudged, &mut core.nudged.lock());
            self.others.extend(self.held.extract_if(.., |batch| !batch.is_gated()));
        }
        let mut inbox = core.inbox.lock();
        let survey = inbox.refill(core, effort, &self.nudged, !self.others.is_empty());
        for batch in inbox.batches.drain(..) {
            match self.later.entry(batch.peer.0.lineage.token) {
                Entry::Occupied(later) => later.into_mut().push_back(batch),
                Entry::Vacant(none) => {
                    none.insert(VecDeque::new());
                    self.others.push_back(batch);
                }
            }
        }
        self.nudged.clear();
        self.unsettled = survey.progress || self.unsettled && effort != Effort::Read;
        self.has_descriptors = survey.has_descriptors;
        self.quota = if survey.rivals { QUOTA.max(self.others.len()) } else { usize::MAX };
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        let current = self.current.take().filter(|batch| batch.left > 0);
        let first = current.iter().chain(&self.others).chain(&self.held);
        first.chain(self.later.values().flatten()).for_each(|batch| batch.finish(&self.core));
        self.core.stop_receiving();
    }
}
