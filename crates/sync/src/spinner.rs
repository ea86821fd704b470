//! What a thread does between a failed attempt and going to sleep.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16};
use std::time::{Duration, Instant};

use crate::shim::{spin_loop, thread};

/// How a blocking call waits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Wait {
    /// Spin, yield, then sleep, spending less on whatever has stopped paying off.
    #[default]
    Adaptive,
    /// Never sleep. The lowest latency, for a thread that has a core to itself.
    Spin,
    /// Sleep at once. The least CPU.
    Park,
}

/// Long enough for a reply from another core, and well under the cost of a sleep.
const MAX_SPIN_NANOS: u16 = 4096;
/// A shorter spin is over before a cache line has crossed between cores and back.
const MIN_SPIN_NANOS: u16 = 256;
/// About 50 µs on an idle core: the time that a sleeping peer needs to wake and answer.
const MAX_YIELDS: u8 = 128;
/// Reading the clock costs about as much as one pause.
const PAUSES_PER_CLOCK_READ: u32 = 8;
/// The longest gap between polls of a stream, which bounds the latency that batching adds.
const MAX_PACE: u8 = 128;
/// A yield this long ran another thread, which spinning would only have kept from the core.
const SHARED_CORE: Duration = Duration::from_nanos(1500);
/// A yield this long gave a whole time slice to a thread that does not wait. Sleeping is better
/// then, since the scheduler favours a thread that wakes.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// Every so many waits use the full budgets, to find out whether they pay again.
const PROBE_EVERY: u16 = 64;
const PROBE_EVERY_BESIDE_HOG: u16 = 2048;
/// While threads take turns on a core, only one wait in so many times its first yield.
const TIME_EVERY: u16 = 8;

/// A [`Wait`] policy with a memory of what worked. Keep one for each place that waits.
///
/// ```
/// # use tightloop_sync::{Spinner, Wait};
/// # let (try_it, sleep) = (|| Some(1), || ());
/// let spinner = Spinner::new(Wait::Adaptive);
/// let mut backoff = spinner.start(None);
/// let value = loop {
///     match try_it() {
///         Some(value) => break value,
///         None if backoff.snooze() => {}
///         None => sleep(),
///     }
/// };
/// spinner.finish(&backoff);
/// ```
#[derive(Debug)]
pub struct Spinner {
    wait: Wait,
    // These are hints, so a shared spinner may lose updates, and loom is spared them.
    spin_nanos: AtomicU16,
    until_probe: AtomicU16,
    yields: AtomicU8,
    pace: AtomicU8,
    last_found: AtomicU16,
}

impl Spinner {
    /// A spinner with full budgets.
    pub const fn new(wait: Wait) -> Self {
        Self {
            wait,
            spin_nanos: AtomicU16::new(MAX_SPIN_NANOS),
            until_probe: AtomicU16::new(PROBE_EVERY),
            yields: AtomicU8::new(MAX_YIELDS),
            pace: AtomicU8::new(1),
            last_found: AtomicU16::new(0),
        }
    }

    /// The policy.
    pub const fn wait(&self) -> Wait {
        self.wait
    }

    /// Begins one wait.
    #[inline]
    pub fn start(&self, deadline: Option<Instant>) -> Backoff {
        let until_probe = self.until_probe.load(Relaxed);
        let (spin_nanos, yields) = match until_probe {
            0 => (MAX_SPIN_NANOS, MAX_YIELDS),
            _ => (self.spin_nanos.load(Relaxed), self.yields.load(Relaxed)),
        };
        let yields_pay = spin_nanos == 0 && yields == MAX_YIELDS;
        Backoff {
            phase: match self.wait {
                Wait::Spin => Phase::SpinForever,
                Wait::Adaptive if !cfg!(tightloop_loom) => Phase::Spin,
                _ => Phase::Sleep,
            },
            deadline,
            since: None,
            spin_nanos,
            yields,
            pace: self.pace.load(Relaxed),
            polls: 0,
            pauses: 0,
            shared_core: false,
            untimed: yields_pay && deadline.is_none() && !until_probe.is_multiple_of(TIME_EVERY),
        }
    }

    /// Learns from a wait that has ended: what worked gets its full budget back, and what failed
    /// gets less.
    #[inline]
    pub fn finish(&self, backoff: &Backoff) {
        if backoff.polls == 0 {
            return;
        }
        if let Phase::Spin | Phase::SpinForever = backoff.phase {
            return self.spin_nanos.store(MAX_SPIN_NANOS, Relaxed);
        }
        let spin_nanos = self.spin_nanos.load(Relaxed) / 2;
        let futile = backoff.shared_core || spin_nanos < MIN_SPIN_NANOS;
        self.spin_nanos.store(if futile { 0 } else { spin_nanos }, Relaxed);
        let (yields, probe_every) = match (backoff.phase, self.yields.load(Relaxed)) {
            (Phase::Yield, _) => (MAX_YIELDS, PROBE_EVERY),
            (Phase::LostSlice, ..16) => (0, PROBE_EVERY_BESIDE_HOG),
            (Phase::LostSlice, yields) => (yields / 4, PROBE_EVERY),
            (_, yields) => (yields / 2, PROBE_EVERY),
        };
        self.yields.store(yields, Relaxed);
        let until_probe = match self.until_probe.load(Relaxed) {
            _ if probe_every == PROBE_EVERY_BESIDE_HOG => probe_every,
            0 => probe_every,
            left => left - 1,
        };
        self.until_probe.store(until_probe, Relaxed);
    }

    /// [`finish`](Self::finish) for a wait on a queue of `capacity` that turned up `found` items (or
    /// free slots).
    ///
    /// Every poll takes cache lines from the other side. While that side streams, polls are spread
    /// out so that each finds a batch; when it sends one message at a time, they close up again.
    #[inline]
    pub fn finish_batch(&self, backoff: &Backoff, found: usize, capacity: usize) {
        self.finish(backoff);
        if backoff.polls == 0 {
            return;
        }
        // Equal amounts mean that waiting longer does not bring more.
        let varies = found as u16 != self.last_found.load(Relaxed);
        self.last_found.store(found as u16, Relaxed);
        let pace = backoff.pace;
        let pace = if found <= 1 || found > capacity / 2 || !varies || backoff.polls > 8 {
            pace - pace.div_ceil(4).min(pace - 1)
        } else if found < capacity / 4 {
            pace.saturating_mul(2).min(MAX_PACE)
        } else {
            pace
        };
        self.pace.store(pace, Relaxed);
    }

    /// Whether polls are spread out at present. A reader that keeps up with a stream never has to wait,
    /// so while this holds it should wait anyway before it looks for more.
    #[inline]
    pub fn is_pacing(&self) -> bool {
        self.pace.load(Relaxed) > 1 && self.spin_nanos.load(Relaxed) > 0 && self.wait != Wait::Park
    }
}

impl Clone for Spinner {
    /// The same policy, with a fresh memory.
    fn clone(&self) -> Self {
        Self::new(self.wait)
    }
}

impl Default for Spinner {
    fn default() -> Self {
        Self::new(Wait::default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    SpinForever,
    Spin,
    Yield,
    LostSlice,
    Sleep,
}

/// One wait in progress, from [`Spinner::start`].
#[derive(Clone, Debug)]
pub struct Backoff {
    phase: Phase,
    deadline: Option<Instant>,
    /// When the spin began or ended, or the last yield ended.
    since: Option<Instant>,
    spin_nanos: u16,
    yields: u8,
    pace: u8,
    polls: u32,
    pauses: u32,
    shared_core: bool,
    /// The next yield is not worth two readings of the clock.
    untimed: bool,
}

impl Backoff {
    /// Lets a little time pass. Returns `false`, from then on, once the caller should sleep instead
    /// or the deadline has passed.
    #[inline]
    pub fn snooze(&mut self) -> bool {
        self.polls = self.polls.saturating_add(1);
        let spinning = match self.phase {
            Phase::SpinForever => true,
            Phase::Spin => self.spin_nanos > 0,
            _ => false,
        };
        if !spinning {
            return self.yield_now();
        }
        for _ in 0..if cfg!(tightloop_loom) { 1 } else { self.pace } {
            spin_loop();
        }
        self.pauses += u32::from(self.pace);
        self.pauses < PAUSES_PER_CLOCK_READ || self.check_clock()
    }

    /// [`snooze`](Self::snooze)s between attempts until one succeeds, or `None` when it is time to sleep.
    #[inline]
    pub fn retry<T>(&mut self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        while self.snooze() {
            if let Some(value) = attempt() {
                return Some(value);
            }
        }
        None
    }

    fn check_clock(&mut self) -> bool {
        self.pauses = 0;
        let now = Instant::now();
        if now - *self.since.get_or_insert(now) >= Duration::from_nanos(self.spin_nanos.into()) {
            (self.spin_nanos, self.since) = (0, Some(now));
        }
        self.in_time(now)
    }

    fn yield_now(&mut self) -> bool {
        match self.phase {
            Phase::LostSlice | Phase::Sleep => return false,
            _ if self.yields == 0 => {
                self.phase = Phase::Sleep;
                return false;
            }
            _ => self.phase = Phase::Yield,
        }
        if std::mem::take(&mut self.untimed) {
            thread::yield_now();
            return true;
        }
        let before = self.since.unwrap_or_else(Instant::now);
        if !self.in_time(before) {
            return false;
        }
        self.yields -= 1;
        thread::yield_now();
        let away = *self.since.insert(Instant::now()) - before;
        self.shared_core |= away >= SHARED_CORE;
        if away >= LOST_SLICE {
            self.phase = Phase::LostSlice;
        }
        true
    }

    fn in_time(&mut self, now: Instant) -> bool {
        let expired = self.deadline.is_some_and(|deadline| now >= deadline);
        if expired {
            self.phase = Phase::Sleep;
        }
        !expired
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use super::*;

    fn fail_once(spinner: &Spinner) -> u32 {
        let mut backoff = spinner.start(None);
        assert_eq!(backoff.retry(|| None::<()>), None);
        spinner.finish(&backoff);
        backoff.polls - 1
    }

    #[test]
    fn budgets_shrink_to_nothing_and_are_probed_again() {
        let spinner = Spinner::default();
        let polls: Vec<_> =
            (0..PROBE_EVERY_BESIDE_HOG + 100).map(|_| fail_once(&spinner)).collect();
        assert!(polls[0] > 0);
        assert_eq!(polls[20..40], [0; 20]);
        assert!(polls[40..].iter().any(|&polls| polls > 0));
    }

    #[test]
    fn a_spent_spin_does_not_count_as_time_away_from_the_core() {
        let mut backoff = Spinner::default().start(None);
        backoff.check_clock();
        thread::sleep(Duration::from_micros(10));
        let ended = Instant::now();
        backoff.check_clock();
        assert!(backoff.spin_nanos == 0 && backoff.since >= Some(ended));
    }

    #[test]
    fn park_never_spins_and_spin_ends_only_at_the_deadline() {
        assert_eq!(fail_once(&Spinner::new(Wait::Park)), 0);
        let deadline = Instant::now() + Duration::from_millis(2);
        Spinner::new(Wait::Spin).start(Some(deadline)).retry(|| None::<()>);
        assert!(Instant::now() >= deadline);
    }

    #[test]
    fn polls_spread_out_for_a_stream_and_close_up_for_single_messages() {
        let spinner = Spinner::default();
        let pace_after = |found: fn(usize) -> usize| {
            for round in 0..32 {
                let mut backoff = spinner.start(None);
                backoff.snooze();
                spinner.finish_batch(&backoff, found(round), 4096);
            }
            (spinner.pace.load(Relaxed), spinner.is_pacing())
        };
        assert_eq!(pace_after(|round| 10 + round), (MAX_PACE, true));
        assert_eq!(pace_after(|_| 1), (1, false));
    }
}
