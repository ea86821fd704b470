//! Which slots a client's calls hold. This is private to the client's process.

use tightloop_sync::Signal;
use tightloop_sync::shim::atomic::AtomicU64;
use tightloop_sync::shim::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::layout::{MAX_IN_FLIGHT, SLOTS};

const WORDS: usize = SLOTS / 64;

#[derive(Debug, Default)]
pub(crate) struct Slots {
    taken: [AtomicU64; WORDS],
    /// Taken slots whose callers have given up. Each stays so until it is answered, so that a late
    /// reply cannot reach a later call.
    abandoned: [AtomicU64; WORDS],
    /// Notified when a slot may have become free.
    pub(super) vacancy: Signal,
}

fn place(slot: usize) -> (usize, u64) {
    (slot / 64, 1 << (slot % 64))
}

impl Slots {
    /// Takes the first free slot if it is below `limit`, so that calls in turn reuse one cache line.
    #[inline]
    pub(crate) fn claim(&self, limit: usize) -> Option<usize> {
        for (word, taken) in self.taken.iter().enumerate() {
            let mut seen = taken.load(Relaxed);
            while seen != u64::MAX {
                let slot = word * 64 + seen.trailing_ones() as usize;
                if slot >= limit {
                    return None;
                }
                match taken.compare_exchange(seen, seen | place(slot).1, Acquire, Relaxed) {
                    Ok(_) => return Some(slot),
                    Err(now) => seen = now,
                }
            }
        }
        None
    }

    /// Takes `slot` if it is free.
    pub(super) fn claim_exactly(&self, slot: usize) -> bool {
        let (word, bit) = place(slot);
        self.taken[word].fetch_or(bit, Acquire) & bit == 0
    }

    #[inline]
    pub(crate) fn release(&self, slot: usize) {
        let (word, bit) = place(slot);
        self.taken[word].fetch_and(!bit, Release);
        self.vacancy.notify_one();
    }

    pub(crate) fn abandon(&self, slot: usize) {
        let (word, bit) = place(slot);
        self.abandoned[word].fetch_or(bit, Release);
        self.vacancy.notify_all();
    }

    #[inline]
    pub(super) fn any_abandoned(&self) -> bool {
        self.abandoned.iter().any(|word| word.load(Relaxed) != 0)
    }

    /// Whether no slot is sure to be released: the others may be held for as long as their callers like.
    pub(super) fn spare_are_abandoned(&self) -> bool {
        let (word, first) = place(MAX_IN_FLIGHT);
        self.abandoned[word].load(Relaxed) | (first - 1) == u64::MAX
    }

    /// Frees the abandoned slots that are `answered`.
    #[cold]
    pub(crate) fn reclaim(&self, answered: impl Fn(usize) -> bool) {
        for (word, abandoned) in self.abandoned.iter().enumerate() {
            let seen = abandoned.load(Acquire);
            for slot in (word * 64..).take(64).filter(|&slot| seen & place(slot).1 != 0) {
                let bit = place(slot).1;
                if answered(slot) && abandoned.fetch_and(!bit, AcqRel) & bit != 0 {
                    // Since the first look, the slot may have been freed, used and abandoned again.
                    if answered(slot) { self.release(slot) } else { self.abandon(slot) }
                }
            }
        }
    }
}
