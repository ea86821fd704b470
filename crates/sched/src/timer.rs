//! The periodic timer for a thread.

use std::time::{Duration, Instant};

use crate::sleep::{Alarm, Epoch};
use crate::{Clock, Error, Schedule, Stats, Stopper, Tick};

/// A periodic timer that never drifts and is never early. It is also an iterator of its ticks.
#[derive(Debug)]
pub struct Timer {
    schedule: Schedule,
    alarm: Alarm,
}

impl Timer {
    /// Starts a timer. Its first tick is due one period from now.
    pub fn new(clock: impl Into<Clock>) -> Result<Self, Error> {
        Self::starting_at(Instant::now(), clock)
    }

    /// A timer whose first tick is due one period after `start`, so that several can share a grid.
    pub fn starting_at(start: Instant, clock: impl Into<Clock>) -> Result<Self, Error> {
        let alarm = Alarm::new(Epoch(start), Stopper::default());
        Ok(Self { schedule: Schedule::new(clock)?, alarm })
    }

    /// Waits for the next tick, or returns `None` once the timer is stopped.
    #[inline]
    pub fn tick(&mut self) -> Option<Tick> {
        if self.alarm.stopper.is_stopped() {
            return None;
        }
        let now = self.alarm.epoch.now();
        let now = self.alarm.wait(now, self.schedule.appointment(now), || false)?;
        self.schedule.fire(now)
    }

    /// The next tick, if it is due and the timer is not stopped. The first call after a tick begins the
    /// wait for the next, which then stays due until it is taken.
    #[inline]
    pub fn try_tick(&mut self) -> Option<Tick> {
        if self.alarm.stopper.is_stopped() {
            return None;
        }
        self.schedule.fire(self.alarm.epoch.now())
    }

    /// A handle that stops this timer.
    pub fn stopper(&self) -> Stopper {
        self.alarm.stopper.clone()
    }

    /// The instant from which [`Tick::deadline`] counts.
    pub fn start(&self) -> Instant {
        self.alarm.epoch.0
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.schedule.period()
    }

    /// What has happened so far.
    pub fn stats(&self) -> &Stats {
        self.schedule.stats()
    }
}

impl Iterator for Timer {
    type Item = Tick;

    #[inline]
    fn next(&mut self) -> Option<Tick> {
        self.tick()
    }
}
