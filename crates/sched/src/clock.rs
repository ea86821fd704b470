//! The settings that timers, tickers, tasks and pipelines share.

use std::time::Duration;

use crate::Rate;

/// What to do when a tick's deadline has passed before the wait for it begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Overrun {
    /// Skip the late ticks, report them as [`missed`](crate::Tick::missed), and keep the grid.
    #[default]
    Drop,
    /// Tick now, and count later deadlines from now.
    Slip,
    /// Run every late tick once, at once, and keep the grid.
    Backlog,
}

/// How long before a deadline to stop sleeping and start spinning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Spin {
    /// Just long enough to cover nearly all of the late wake-ups that this machine has shown, short of
    /// burning the core for rare ones.
    #[default]
    Auto,
    /// Always this long.
    Fixed(Duration),
    /// Never spin. The least CPU, and as late as the kernel is.
    Off,
}

impl Spin {
    /// The margin, unless it is learnt.
    #[inline]
    pub(crate) fn fixed_nanos(self) -> Option<u64> {
        match self {
            Self::Auto => None,
            Self::Fixed(margin) => Some(margin.as_nanos().try_into().unwrap_or(u64::MAX)),
            Self::Off => Some(0),
        }
    }
}

/// When something fires. A [`Rate`] or a period converts to a clock with default settings.
///
/// ```
/// use tightloop_sched::{Clock, Overrun, Rate};
///
/// // 48 firings at each of 1000 wake-ups a second, and none is ever skipped.
/// let clock = Clock::new(Rate::hz(48_000)).tick_rate(Rate::hz(1000)).overrun(Overrun::Backlog);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Clock {
    pub(crate) rate: Rate,
    pub(crate) tick_rate: Option<Rate>,
    pub(crate) overrun: Option<Overrun>,
    pub(crate) spin: Spin,
    pub(crate) histogram: bool,
}

impl Clock {
    /// A clock that fires at `rate`.
    pub fn new(rate: Rate) -> Self {
        Self { rate, tick_rate: None, overrun: None, spin: Spin::Auto, histogram: false }
    }

    /// Wakes at most this often, with as many [`firings`](crate::Tick::firings) at each tick as that
    /// takes. By default each firing is a tick, except in a pipeline, which ticks at up to 10 kHz.
    pub fn tick_rate(self, tick_rate: Rate) -> Self {
        Self { tick_rate: Some(tick_rate), ..self }
    }

    /// Sets the policy for late ticks: by default [`Overrun::Drop`], and in a pipeline
    /// [`Overrun::Backlog`].
    pub fn overrun(self, overrun: Overrun) -> Self {
        Self { overrun: Some(overrun), ..self }
    }

    /// Sets how much CPU is traded for punctuality.
    pub fn spin(self, spin: Spin) -> Self {
        Self { spin, ..self }
    }

    /// Records every tick's lateness, for [`Stats::lateness_at`](crate::Stats::lateness_at).
    pub fn histogram(self) -> Self {
        Self { histogram: true, ..self }
    }
}

impl From<Rate> for Clock {
    fn from(rate: Rate) -> Self {
        Self::new(rate)
    }
}

impl From<Duration> for Clock {
    fn from(period: Duration) -> Self {
        Self::new(period.into())
    }
}
