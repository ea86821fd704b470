//! Waiting for a deadline: sleep until just before it, then spin.

use std::hint;
use std::time::{Duration, Instant};

use crate::margin::Margin;
use crate::{Spin, Stopper};

/// The share of wake-ups that may come after the deadline: low enough for a punctual 99th percentile.
const SHARE_LATE: f64 = 0.003;

/// The instant from which a timer or scheduler counts its nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Epoch(pub(crate) Instant);

impl Epoch {
    #[inline]
    pub(crate) fn now(self) -> u64 {
        self.0.elapsed().as_nanos() as u64
    }

    /// `None` is never.
    pub(crate) fn instant(self, nanos: u64) -> Option<Instant> {
        self.0.checked_add(Duration::from_nanos(nanos))
    }
}

/// One thread's precise sleeps.
#[derive(Debug)]
pub(crate) struct Alarm {
    pub(crate) epoch: Epoch,
    pub(crate) stopper: Stopper,
    margin: Margin,
}

impl Alarm {
    pub(crate) fn new(epoch: Epoch, stopper: Stopper) -> Self {
        Self { epoch, stopper, margin: Margin::new(SHARE_LATE) }
    }

    /// Waits from `now` until `deadline`, and returns the time then; or `None` on a stop, or once
    /// `roused`. Whoever makes that true must unpark this thread.
    #[inline]
    pub(crate) fn wait(
        &mut self,
        mut now: u64,
        deadline: u64,
        spin: Spin,
        roused: impl Fn() -> bool,
    ) -> Option<u64> {
        if now >= deadline {
            return Some(now);
        }
        let wake = deadline.saturating_sub(self.margin.nanos(spin));
        let mut oversleep = 0;
        if now < wake {
            now = self.sleep(wake, &roused)?;
            oversleep = now - wake;
        }
        self.margin.learn(oversleep);
        while now < deadline {
            if self.stopper.is_stopped() || roused() {
                return None;
            }
            hint::spin_loop();
            now = self.epoch.now();
        }
        Some(now)
    }

    /// [`wait`](Self::wait) without the spin.
    pub(crate) fn sleep(&self, wake: u64, roused: &dyn Fn() -> bool) -> Option<u64> {
        let interrupted = || (self.stopper.is_stopped() || roused()).then_some(());
        let wake = self.epoch.instant(wake);
        let interruption = without_slack(|| self.stopper.signal().sleep(wake, interrupted));
        interruption.is_none().then(|| self.epoch.now())
    }
}

/// Linux lets a sleep run 50 µs over by default, to batch wake-ups. The thread is the caller's, so
/// the setting is put back each time.
#[cfg(target_os = "linux")]
fn without_slack<T>(sleep: impl FnOnce() -> T) -> T {
    use std::num::NonZeroU64;

    use rustix::thread::{current_timer_slack, set_current_timer_slack};

    // A refusal only makes the sleep less exact.
    let slack = current_timer_slack().ok().filter(|&slack| slack > 1).and_then(NonZeroU64::new);
    let changed = slack.is_some() && set_current_timer_slack(Some(NonZeroU64::MIN)).is_ok();
    let outcome = sleep();
    if changed {
        let _ = set_current_timer_slack(slack);
    }
    outcome
}

#[cfg(not(target_os = "linux"))]
fn without_slack<T>(sleep: impl FnOnce() -> T) -> T {
    sleep()
}
