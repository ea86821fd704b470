//! Times the polling thread's work, to tell when helpers would pay and when to give the thread back.

use std::time::{Duration, Instant};

/// How long one poll of the nursery keeps its thread from tokio.
const SLICE: Duration = Duration::from_micros(500);
/// The same with helpers, whom every return stops. Slow children stretch it, up to the second value.
const SHARED_SLICE: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(50));
/// A quicker child costs more to hand to another core than to run.
const WORTH_SHARING: Duration = Duration::from_nanos(400);
/// The ready work that pays for waking one helper.
const WORTH_A_HELPER: Duration = Duration::from_micros(20);
/// A shorter measurement may be one cache miss or page fault.
const TELLING: Duration = Duration::from_micros(4);
/// Polls between looks at the clock grow until they take about this long, or number 256.
const STRIDE: Duration = Duration::from_micros(10);
const MAX_STRIDE: u32 = 256;

pub(super) enum Verdict {
    GoOn,
    /// There is work for this many helpers.
    Share(usize),
    Yield,
}

pub(super) struct Pace {
    until_look: u32,
    stride: u32,
    /// The first and the last look.
    looks: Option<(Instant, Instant)>,
    slice: Duration,
}

impl Pace {
    #[inline]
    pub(super) fn new() -> Self {
        // The usual poll runs one child, and never reads the clock.
        Self { until_look: 2, stride: 1, looks: None, slice: SLICE }
    }

    /// Counts a child's poll, at whose start `ready` others were.
    #[inline]
    pub(super) fn count(&mut self, ready: usize) -> Verdict {
        self.until_look -= 1;
        if self.until_look > 0 { Verdict::GoOn } else { self.look(Instant::now(), ready) }
    }

    #[inline(never)]
    fn look(&mut self, now: Instant, ready: usize) -> Verdict {
        let (first, last) = self.looks.unwrap_or((now, now));
        let (elapsed, is_first) = (now - last, self.looks.replace((first, now)).is_none());
        let each = elapsed / self.stride;
        if !is_first {
            let fitting = STRIDE.as_nanos() as u64 / (each.as_nanos() as u64).max(1);
            self.stride = fitting.clamp(1, u64::from(MAX_STRIDE.min(16 * self.stride))) as u32;
        }
        self.until_look = self.stride;
        if cfg!(tightloop_loom) {
            return Verdict::GoOn;
        }
        let helpers = match elapsed >= TELLING && each >= WORTH_SHARING {
            true => (each.as_nanos() * ready as u128 / WORTH_A_HELPER.as_nanos()) as usize,
            false => 0,
        };
        if helpers > 0 {
            self.slice = (16 * each).clamp(SHARED_SLICE.0, SHARED_SLICE.1);
        }
        match helpers {
            _ if now - first >= self.slice => Verdict::Yield,
            0 => Verdict::GoOn,
            _ => Verdict::Share(helpers),
        }
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use super::*;

    /// The polls until the first `Share`, if any, and the time until `Yield`.
    fn simulate(each: Duration, ready: usize) -> (Option<u32>, Duration) {
        let (mut pace, start, mut polls, mut shared) = (Pace::new(), Instant::now(), 0, None);
        loop {
            polls += pace.until_look;
            match pace.look(start + each * polls, ready) {
                Verdict::GoOn => {}
                Verdict::Share(_) => shared = shared.or(Some(polls)),
                Verdict::Yield => return (shared, each * polls),
            }
        }
    }

    #[test]
    fn only_enough_slow_children_are_shared_and_every_run_ends() {
        let (nanos, micros) = (Duration::from_nanos, Duration::from_micros);
        assert!(matches!(simulate(nanos(20), 1 << 20), (None, time) if time < micros(520)));
        assert!(matches!(simulate(micros(2), 3), (None, time) if time < micros(520)));
        assert!(matches!(simulate(micros(2), 1000), (Some(..10), time) if time < micros(2100)));
        assert!(matches!(simulate(micros(9000), 1), (Some(3), time) if time < micros(80_000)));
    }
}
