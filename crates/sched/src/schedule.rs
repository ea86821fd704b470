//! Deadlines, overruns and batching, with no clock: the time is an argument.

use std::time::Duration;

use crate::rate::NANOS_PER_SECOND;
use crate::sleep::Appointment;
use crate::{Clock, Error, Overrun, Spin, Stats};

/// One wake-up. Times count from the start of the timer or scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// Its place in the sequence, from 0. Missed ticks keep their places.
    pub index: u64,
    /// How many firings it stands for: 1, unless a [`tick_rate`](Clock::tick_rate) batches them.
    pub firings: u64,
    /// The ticks skipped just before this one, under [`Overrun::Drop`].
    pub missed: u64,
    /// When it was due.
    pub deadline: Duration,
    /// How long after that it came.
    pub lateness: Duration,
}

/// The logic of a [`Timer`](crate::Timer), for a clock of your own: call [`arm`](Self::arm), wait until
/// the time that it returns, and call [`fire`](Self::fire). Times are nanoseconds since the start.
///
/// Tick `i` is due `i + 1` periods after the start, rounded up to a nanosecond.
#[derive(Clone, Debug)]
pub struct Schedule {
    overrun: Overrun,
    spin: Spin,
    firings: u64,
    /// Fractions of a nanosecond count in these parts, which makes the period exact.
    parts: u64,
    period: Time,
    next: Time,
    index: u64,
    armed: Option<Armed>,
    stats: Stats,
}

/// How the wait for the next tick began.
#[derive(Clone, Copy, Debug)]
struct Armed {
    overran: bool,
    missed: u64,
}

#[derive(Clone, Copy, Debug)]
struct Time {
    nanos: u64,
    parts: u64,
}

impl Time {
    fn from_parts(total: u128, parts: u64) -> Self {
        let nanos = (total / u128::from(parts)).try_into().unwrap_or(u64::MAX);
        Self { nanos, parts: (total % u128::from(parts)) as u64 }
    }

    fn in_parts(self, parts: u64) -> u128 {
        u128::from(self.nanos) * u128::from(parts) + u128::from(self.parts)
    }

    fn rounded_up(self) -> u64 {
        self.nanos.saturating_add(u64::from(self.parts > 0))
    }
}

impl Schedule {
    /// A schedule at its start.
    pub fn new(clock: impl Into<Clock>) -> Result<Self, Error> {
        let clock = clock.into();
        let (rate, tick_rate) = (clock.rate, clock.tick_rate.unwrap_or(clock.rate));
        if let Some(unusable) = [rate, tick_rate].into_iter().find(|rate| !rate.is_usable()) {
            return Err(Error::Rate(unusable));
        }
        let (above, below) = rate.over(tick_rate);
        let firings = u64::try_from(above.div_ceil(below)).map_err(|_| Error::Rate(tick_rate))?;
        let period = (u128::from(firings) * u128::from(rate.seconds))
            .checked_mul(NANOS_PER_SECOND.into())
            .ok_or(Error::Rate(tick_rate))?;
        let period = Time::from_parts(period, rate.events);
        Ok(Self {
            overrun: clock.overrun.unwrap_or_default(),
            spin: clock.spin,
            firings,
            parts: rate.events,
            period,
            next: period,
            index: 0,
            armed: None,
            stats: Stats::new(clock.histogram),
        })
    }

    /// The firings in each tick.
    pub fn firings(&self) -> u64 {
        self.firings
    }

    /// The time between ticks, rounded up.
    pub fn period(&self) -> Duration {
        Duration::from_nanos(self.period.rounded_up())
    }

    /// What has happened so far.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    /// Begins the wait for a tick at `now`, and returns its deadline. Until the tick fires, further
    /// calls return the same.
    #[inline]
    pub fn arm(&mut self, now: u64) -> u64 {
        if self.armed.is_none() {
            let overran = now > self.next.rounded_up();
            self.stats.overruns += u64::from(overran);
            let missed =
                if overran && self.overrun == Overrun::Drop { self.skip_to(now) } else { 0 };
            self.armed = Some(Armed { overran, missed });
        }
        self.next.rounded_up()
    }

    /// [`arm`](Self::arm), with what it takes to wait well.
    #[inline]
    pub(crate) fn appointment(&mut self, now: u64) -> Appointment {
        Appointment { deadline: self.arm(now), period: self.period.nanos, spin: self.spin }
    }

    /// Moves to the first deadline that has not passed, and returns the ticks missed.
    fn skip_to(&mut self, now: u64) -> u64 {
        let [next, period] = [self.next, self.period].map(|time| time.in_parts(self.parts));
        let missed = (u128::from(now - 1) * u128::from(self.parts) - next) / period + 1;
        self.next = Time::from_parts(next + missed * period, self.parts);
        self.index += missed as u64;
        self.stats.missed += missed as u64;
        missed as u64
    }

    /// [`arm`](Self::arm)s if need be, and gives the tick if it is due at `now`.
    #[inline]
    pub fn fire(&mut self, now: u64) -> Option<Tick> {
        let deadline = self.arm(now);
        let lateness = now.checked_sub(deadline)?;
        let armed = self.armed.take()?;
        let tick = Tick {
            index: self.index,
            firings: self.firings,
            missed: armed.missed,
            deadline: Duration::from_nanos(deadline),
            lateness: Duration::from_nanos(lateness),
        };
        if self.overrun == Overrun::Slip && armed.overran {
            self.next = Time { nanos: now, parts: 0 };
        }
        self.stats.record(lateness);
        self.index += 1;
        self.step();
        Some(tick)
    }

    #[inline]
    fn step(&mut self) {
        let until_carry = self.parts - self.period.parts;
        let (parts, carry) = match self.next.parts.checked_sub(until_carry) {
            Some(parts) => (parts, 1),
            None => (self.next.parts + self.period.parts, 0),
        };
        let nanos = self.next.nanos.saturating_add(self.period.nanos).saturating_add(carry);
        self.next = Time { nanos, parts };
    }
}
