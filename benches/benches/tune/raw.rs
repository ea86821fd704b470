//! A ping-pong over bare counters, with the knobs that the library does not have.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use memmap2::{MmapMut, MmapRaw};
use tightloop_benches::time;

/// A little more than a page, so that the places spread over the cache's sets.
const STRIDE: usize = 4096 + 256;

#[derive(Clone, Copy)]
pub struct Variant {
    /// Bytes from the request's counter to the reply's.
    pub gap: usize,
    pub loads_per_pause: usize,
    /// How many pairs of counters the round trips go through.
    pub places: usize,
    pub huge_pages: bool,
    /// Whether a side touches its next counter before it waits on this one.
    pub prefetch: bool,
}

impl Default for Variant {
    fn default() -> Self {
        Self { gap: 128, loads_per_pause: 1, places: 1, huge_pages: false, prefetch: false }
    }
}

impl Variant {
    pub fn contestant(self) -> impl FnMut(u64) -> Duration {
        move |round_trips| self.run(round_trips)
    }

    fn run(self, round_trips: u64) -> Duration {
        let mut memory = MmapMut::map_anon(self.places * STRIDE).unwrap();
        #[cfg(target_os = "linux")]
        {
            use memmap2::Advice::{HugePage, NoHugePage};
            memory.advise(if self.huge_pages { HugePage } else { NoHugePage }).unwrap();
        }
        memory.fill(0);
        let memory = MmapRaw::from(memory);
        let counter = |turn: u64, side: usize| {
            let offset = turn as usize % self.places * STRIDE + side * self.gap;
            // SAFETY: the offset is aligned and within the mapping, which is only used atomically.
            unsafe { AtomicU64::from_ptr(memory.as_mut_ptr().add(offset).cast()) }
        };
        let wait = |turn: u64, side: usize| {
            if self.prefetch {
                black_box(counter(turn + 1, side).load(Relaxed));
            }
            let counter = counter(turn, side);
            while !(0..self.loads_per_pause).any(|_| counter.load(Acquire) == turn) {
                spin_loop();
            }
        };
        let ask = |turn| {
            counter(turn, 0).store(turn, Release);
            wait(turn, 1);
        };
        let answer = |turn| {
            wait(turn, 0);
            counter(turn, 1).store(turn, Release);
        };
        let ping = || {
            ask(1);
            time(|| (2..round_trips + 2).for_each(ask))
        };
        super::pair(true, ping, || (1..round_trips + 2).for_each(answer))
    }
}
