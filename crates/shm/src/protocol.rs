//! The slot protocol, over any storage: a mapping in use, and loom's atomics in its models.
//!
//! A slot's state and a short payload share one cache line, and the reply overwrites the request, so a
//! call moves that line twice and nothing else. Requests are numbered, and the server takes them in
//! that order, so it need not write to a slot to mark it as taken.

use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use crate::layout::{INLINE, SLOTS, Side};

pub(crate) type Inline = [u64; INLINE / 8];

pub(crate) trait Word {
    fn load(&self, order: Ordering) -> u64;
    fn store(&self, value: u64, order: Ordering);
    fn swap(&self, value: u64, order: Ordering) -> u64;
    fn fetch_max(&self, value: u64, order: Ordering) -> u64;
    /// Orders earlier stores before later loads.
    fn fence();
}

macro_rules! impl_word {
    ($($module:ident)::+) => {
        impl Word for $($module)::+::AtomicU64 {
            #[inline]
            fn load(&self, order: Ordering) -> u64 {
                self.load(order)
            }
            #[inline]
            fn store(&self, value: u64, order: Ordering) {
                self.store(value, order);
            }
            fn swap(&self, value: u64, order: Ordering) -> u64 {
                self.swap(value, order)
            }
            fn fetch_max(&self, value: u64, order: Ordering) -> u64 {
                self.fetch_max(value, order)
            }
            #[inline]
            fn fence() {
                $($module)::+::fence(Ordering::SeqCst);
            }
        }
    };
}

impl_word!(std::sync::atomic);
#[cfg(all(test, tightloop_loom))]
impl_word!(tightloop_sync::shim::atomic);

#[derive(Default)]
#[repr(C)]
pub(crate) struct Line<W> {
    state: W,
    inline: [W; INLINE / 8],
}

/// A slot's state: a kind in 3 bits, the payload's length in 29, and the call's number in 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State(u64);

pub(crate) mod kind {
    pub(crate) const REQUEST: u8 = 1;
    pub(crate) const REPLY: u8 = 2;
    pub(crate) const UNANSWERED: u8 = 3;
    pub(crate) const UNREADABLE: u8 = 4;
}

impl State {
    #[inline]
    pub(crate) fn new(kind: u8, len: usize, number: u32) -> Self {
        Self(u64::from(kind) | (len as u64) << 3 | u64::from(number) << 32)
    }

    #[inline]
    pub(crate) fn kind(self) -> u8 {
        self.0 as u8 & 7
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        (self.0 as u32 >> 3) as usize
    }

    #[inline]
    pub(crate) fn number(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// Leaves a line that was just posted to the peer alone, for about as long as the quickest answer takes.
/// A look before then would fetch the line back, and the answer would have to fetch it again.
#[inline]
pub(crate) fn hold_off() {
    std::hint::spin_loop();
    std::hint::spin_loop();
}

/// How far the server has come with one client.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    number: u32,
    /// Where the next request most likely is.
    slot: usize,
}

pub(crate) trait Storage {
    type Word: Word;

    fn line(&self, slot: usize) -> &Line<Self::Word>;
    /// Non-zero while `side` wants to be woken.
    fn asleep(&self, side: Side) -> &Self::Word;
    /// No slot from this one on has ever held a request.
    fn slots_used(&self) -> &Self::Word;

    /// A hint that the peer's next message may be in `slot`.
    fn anticipate(&self, _slot: usize) {}

    /// Has the server look at `slot` from now on.
    fn announce(&self, slot: usize) {
        self.slots_used().fetch_max(slot as u64 + 1, Relaxed);
    }

    /// Publishes a message whose longer payload, if any, is in place. Returns whether `reader` must be
    /// woken.
    #[inline]
    fn post(&self, slot: usize, state: State, inline: &Inline, reader: Side) -> bool {
        let line = self.line(slot);
        if state.len() <= INLINE {
            line.inline.iter().zip(inline).for_each(|(word, &value)| word.store(value, Relaxed));
        }
        line.state.store(state.0, Release);
        // A process-wide barrier would not reach the peer, so both sides fence.
        Self::Word::fence();
        let asleep = self.asleep(reader);
        asleep.load(Relaxed) != 0 && asleep.swap(0, Relaxed) != 0
    }

    /// Asks to be woken by the next message. Look for one after this, and before sleeping.
    fn arm(&self, side: Side) {
        self.asleep(side).swap(1, Relaxed);
        Self::Word::fence();
    }

    #[inline]
    fn state(&self, slot: usize) -> State {
        State(self.line(slot).state.load(Acquire))
    }

    #[inline]
    fn inline(&self, slot: usize) -> Inline {
        self.line(slot).inline.each_ref().map(|word| word.load(Relaxed))
    }

    /// What has replaced `request` in `slot`, if anything has.
    #[inline]
    fn answer(&self, slot: usize, request: State) -> Option<State> {
        self.anticipate(slot);
        Some(self.state(slot)).filter(|&state| state != request)
    }

    /// The slot and state of the request that is next in order, unless that slot `is_held`.
    #[inline]
    fn peek_request(
        &self,
        cursor: &Cursor,
        is_held: impl Fn(usize) -> bool,
    ) -> Option<(usize, State)> {
        let used = self.slots_used().load(Relaxed).min(SLOTS as u64) as usize;
        let mut slot = cursor.slot;
        for _ in 0..used {
            if slot >= used {
                slot = 0;
            }
            self.anticipate(slot);
            let state = self.state(slot);
            if state.kind() == kind::REQUEST && state.number() == cursor.number && !is_held(slot) {
                return Some((slot, state));
            }
            slot += 1;
        }
        None
    }
}

impl Cursor {
    /// Moves past the request that was found in `slot`.
    #[inline]
    pub(crate) fn advance(&mut self, slot: usize) {
        (self.number, self.slot) = (self.number.wrapping_add(1), slot + 1);
    }
}
