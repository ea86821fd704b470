//! Long inproc messages, which are handed over beside the ring in buffers of their own.
//!
//! The writer leaves a gap in the ring for each, which keeps it in order with the other messages and
//! limits how many are on their way. The reader sends a spare buffer back for each that it takes.

use std::collections::VecDeque;

use tightloop_sync::shim::Mutex;
use tightloop_sync::shim::atomic::AtomicU64;
use tightloop_sync::shim::atomic::Ordering::Relaxed;

use crate::pool;

/// From this size, handing a buffer over costs less than copying it out of the ring.
pub(super) const PARCEL_FROM: usize = 6 << 10;
/// The most that the spare buffers may hold, unless there is only one.
const MAX_SPARE: usize = 1 << 20;

pub(crate) struct Parcels {
    /// Where the first parcel's gap starts, or `u64::MAX`. The ring's tail publishes it.
    next: AtomicU64,
    shelves: Mutex<Shelves>,
}

#[derive(Default)]
struct Shelves {
    waiting: VecDeque<(u64, Vec<u8>)>,
    spare: Vec<Vec<u8>>,
}

impl Default for Parcels {
    fn default() -> Self {
        Self { next: AtomicU64::new(u64::MAX), shelves: Mutex::default() }
    }
}

impl Parcels {
    /// Adds a parcel whose gap will start at `position`.
    pub(super) fn post(&self, position: u64, frames: Vec<u8>) {
        let mut shelves = self.shelves.lock();
        if shelves.waiting.is_empty() {
            self.next.store(position, Relaxed);
        }
        shelves.waiting.push_back((position, frames));
        let spare = shelves.spare.pop();
        drop(shelves);
        spare.into_iter().for_each(pool::recycle);
    }

    pub(super) fn next(&self) -> u64 {
        self.next.load(Relaxed)
    }

    pub(super) fn collect(&self) -> Vec<u8> {
        let mut shelves = self.shelves.lock();
        let (_, frames) = shelves.waiting.pop_front().unwrap_or_default();
        self.next
            .store(shelves.waiting.front().map_or(u64::MAX, |(position, _)| *position), Relaxed);
        if shelves.spare.len() * frames.capacity() < MAX_SPARE {
            shelves.spare.extend(pool::spare(frames.capacity()));
        }
        frames
    }

    pub(super) fn drop_spares(&self) {
        self.shelves.lock().spare = Vec::new();
    }
}
