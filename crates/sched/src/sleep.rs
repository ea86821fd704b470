//! Waiting for a deadline: sleep until just before it, then spin.

use std::hint;
use std::time::{Duration, Instant};

use crate::margin::Margins;
use crate::pilot::Pilot;
use crate::{Spin, Stopper};

/// Where the typical oversleep is shorter than this, timers are cheap and need no pilot.
const SLOW_TIMER: u64 = 10_000;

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

/// What a wait is for, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Appointment {
    pub(crate) deadline: u64,
    pub(crate) period: u64,
    pub(crate) spin: Spin,
}

/// One thread's precise sleeps.
#[derive(Debug)]
pub(crate) struct Alarm {
    pub(crate) epoch: Epoch,
    pub(crate) stopper: Stopper,
    margins: Margins,
    pilot: Pilot,
}

impl Alarm {
    pub(crate) fn new(epoch: Epoch, stopper: Stopper) -> Self {
        Self { epoch, stopper, margins: Margins::new(), pilot: Pilot::default() }
    }

    /// When to end a sleep that begins `now`, or `None` to spin.
    #[inline]
    fn wake(&self, now: u64, Appointment { deadline, period, spin }: Appointment) -> Option<u64> {
        match spin.fixed_nanos() {
            Some(margin) => Some(deadline.saturating_sub(margin)).filter(|&wake| wake > now),
            None => self.margins.wake(now, deadline, period),
        }
    }

    /// Tells the pilot of the sleep that will follow the one until `wake`.
    fn look_ahead(&mut self, wake: u64, appointment: Appointment) {
        let Appointment { deadline, period, .. } = appointment;
        let next_tick = Appointment { deadline: deadline.saturating_add(period), ..appointment };
        let next = self.wake(wake.saturating_add(self.margins.typical()), appointment);
        if let Some(next) =
            next.or(self.wake(deadline, next_tick)).and_then(|next| self.epoch.instant(next))
        {
            self.pilot.announce(next);
        }
    }

    /// Waits from `now` until the deadline, and returns the time then; or `None` on a stop, or once
    /// `roused`. Whoever makes that true must unpark this thread.
    #[inline]
    pub(crate) fn wait(
        &mut self,
        mut now: u64,
        appointment: Appointment,
        roused: impl Fn() -> bool,
    ) -> Option<u64> {
        let (began, deadline) = (now, appointment.deadline);
        if now >= deadline {
            return Some(now);
        }
        while let Some(wake) = self.wake(now, appointment) {
            if self.margins.typical() >= SLOW_TIMER {
                self.look_ahead(wake, appointment);
            }
            let left = deadline - now;
            now = self.sleep(wake, &roused)?;
            self.margins.learn(left, now - wake);
        }
        if now == began {
            self.margins.fade();
        }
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
