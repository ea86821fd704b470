//! Times the runners' work, to tell when helpers pay and when to give the polling thread back.

use std::cell::Cell;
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

thread_local! {
    /// The kind of child that this thread last found worth sharing, and how long each took. It lets
    /// the next nursery of a few such children call for help before it has timed one.
    static SLOW: Cell<Option<(usize, Duration)>> = const { Cell::new(None) };
}

pub(super) enum Verdict {
    GoOn,
    /// There is work for this many helpers.
    Share(usize),
    Yield,
}

pub(super) struct Pace {
    until_look: u32,
    stride: u32,
    first_look: Option<Instant>,
    /// The time from the first look to the last.
    spent: Duration,
    /// That of the child that began at the last look.
    kind: usize,
    slice: Duration,
}

impl Pace {
    #[inline]
    pub(super) fn new() -> Self {
        // The usual poll runs one child, and never reads the clock.
        Self {
            until_look: 2,
            stride: 1,
            first_look: None,
            spent: Duration::ZERO,
            kind: 0,
            slice: SLICE,
        }
    }

    /// Counts a child of this `kind` that is about to be polled, while `ready` others wait.
    #[inline]
    pub(super) fn count(&mut self, kind: usize, ready: usize) -> Verdict {
        self.until_look -= 1;
        if self.until_look > 0 { Verdict::GoOn } else { self.look(Instant::now(), kind, ready) }
    }

    #[inline(never)]
    fn look(&mut self, now: Instant, kind: usize, ready: usize) -> Verdict {
        let is_first = self.first_look.is_none();
        let spent = now - *self.first_look.get_or_insert(now);
        let elapsed = spent - std::mem::replace(&mut self.spent, spent);
        let each = elapsed / self.stride;
        if !is_first {
            let fitting = STRIDE.as_nanos() as u64 / (each.as_nanos() as u64).max(1);
            self.stride = fitting.clamp(1, u64::from(MAX_STRIDE.min(16 * self.stride))) as u32;
        }
        self.until_look = self.stride;
        if cfg!(tightloop_loom) {
            return Verdict::GoOn;
        }
        let timed = std::mem::replace(&mut self.kind, kind);
        let slow = if is_first {
            SLOW.get().filter(|slow| slow.0 == kind)
        } else {
            let slow = (elapsed >= TELLING && each >= WORTH_SHARING).then_some((timed, each));
            SLOW.set(slow);
            slow
        };
        let mut helpers = 0;
        if let Some((_, each)) = slow {
            helpers = (each.as_nanos() * ready as u128 / WORTH_A_HELPER.as_nanos()) as usize;
            if helpers > 0 {
                self.slice = (16 * each).clamp(SHARED_SLICE.0, SHARED_SLICE.1);
            }
        }
        match helpers {
            _ if spent >= self.slice => Verdict::Yield,
            0 => Verdict::GoOn,
            _ => Verdict::Share(helpers),
        }
    }
}

/// A helper's account of its time.
#[derive(Default)]
pub(super) struct Timesheet {
    /// When the first poll of this series started.
    since: Option<Instant>,
    in_children: Duration,
    polls: u32,
    /// Polls until the next series.
    untimed: u32,
}

impl Timesheet {
    const POLLS: u32 = 32;
    /// After a series that paid, so many polls are spared the clock.
    const TRUSTED_POLLS: u32 = 7 * Self::POLLS;

    /// Whether to time the poll that is about to start. Call it once for each.
    pub(super) fn times_next(&mut self) -> bool {
        let is_due = self.untimed == 0;
        self.untimed = self.untimed.saturating_sub(1);
        is_due
    }

    /// Counts a timed poll. Returns whether it ends a series in which getting children took longer
    /// than running them. The other runners then lose as much to the helper as it gains.
    pub(super) fn shows_waste(&mut self, start: Instant, end: Instant) -> bool {
        let since = *self.since.get_or_insert(start);
        self.in_children += end - start;
        self.polls += 1;
        if self.polls < Self::POLLS {
            return false;
        }
        let series = std::mem::take(self);
        let wasted = 2 * series.in_children < end - since;
        self.untimed = if wasted { 0 } else { Self::TRUSTED_POLLS };
        wasted
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use super::*;

    /// The polls until the first `Share`, if any, and the time until `Yield`.
    fn simulate(kind: usize, each: Duration, ready: usize) -> (Option<u32>, Duration) {
        let (mut pace, start, mut polls, mut shared) = (Pace::new(), Instant::now(), 0, None);
        loop {
            polls += pace.until_look;
            match pace.look(start + each * polls, kind, ready) {
                Verdict::GoOn => {}
                Verdict::Share(_) => shared = shared.or(Some(polls)),
                Verdict::Yield => return (shared, each * polls),
            }
        }
    }

    #[test]
    fn only_enough_slow_children_are_shared_and_every_run_ends() {
        let (nanos, micros) = (Duration::from_nanos, Duration::from_micros);
        assert!(matches!(simulate(1, nanos(20), 1 << 20), (None, time) if time < micros(520)));
        assert!(matches!(simulate(2, micros(2), 3), (None, time) if time < micros(520)));
        assert!(matches!(simulate(3, micros(2), 1000), (Some(..10), time) if time < micros(2100)));
        assert!(matches!(simulate(4, micros(9000), 1), (Some(3), time) if time < micros(80_000)));
    }

    #[test]
    fn a_helper_is_wasted_on_children_that_are_quicker_than_fetching_them() {
        // Each poll takes 1000 ns with its fetching, and all but the first 100 run for `running`.
        let wasted = |running: u64| {
            let start = Instant::now();
            let (mut sheet, at) = (Timesheet::default(), |t| start + Duration::from_nanos(t));
            (1..=1000).any(|poll| {
                let start = at(1000 * poll - if poll <= 100 { 900 } else { running });
                sheet.times_next() && sheet.shows_waste(start, at(1000 * poll))
            })
        };
        assert_eq!([400, 600].map(wasted), [true, false]);
    }

    #[test]
    fn a_kind_that_was_slow_is_shared_at_once_until_it_is_quick() {
        let shared_at = |nanos| simulate(1, Duration::from_nanos(nanos), 5).0;
        assert_eq!([90_000, 90_000, 20, 20].map(shared_at), [Some(3), Some(2), Some(2), None]);
    }
}
