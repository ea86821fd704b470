//! Inproc messages that are longer than the ring, and are handed over beside it in their own buffers.
//!
//! The writer leaves a gap of one byte in the ring for each, which keeps it in order with the others.

use std::collections::VecDeque;

use tightloop_sync::shim::Mutex;
use tightloop_sync::shim::atomic::AtomicU64;
use tightloop_sync::shim::atomic::Ordering::Relaxed;

/// One to be read while the next is written.
const MAX_WAITING: usize = 2;

pub(crate) struct Parcels {
    /// Where the first parcel's gap is, or `u64::MAX`. The ring's tail publishes it.
    next: AtomicU64,
    waiting: Mutex<VecDeque<(u64, Vec<u8>)>>,
}

impl Default for Parcels {
    fn default() -> Self {
        Self { next: AtomicU64::new(u64::MAX), waiting: Mutex::default() }
    }
}

impl Parcels {
    pub(super) fn has_place(&self) -> bool {
        self.waiting.lock().len() < MAX_WAITING
    }

    /// Adds a parcel whose gap will be at `position`.
    pub(super) fn post(&self, position: u64, frames: Vec<u8>) {
        let mut waiting = self.waiting.lock();
        waiting.push_back((position, frames));
        self.next.store(waiting[0].0, Relaxed);
    }

    pub(super) fn next(&self) -> u64 {
        self.next.load(Relaxed)
    }

    pub(super) fn collect(&self) -> Vec<u8> {
        let mut waiting = self.waiting.lock();
        let (_, frames) = waiting.pop_front().unwrap_or_default();
        self.next.store(waiting.front().map_or(u64::MAX, |(position, _)| *position), Relaxed);
        frames
    }
}
