//! How punctual a clock has been.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;

/// Later ticks are recorded as this late. A fixed range keeps recording free of allocation.
const LONGEST_NANOS: u64 = 60_000_000_000;

/// What a timer or task has counted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stats {
    /// Ticks that ran.
    pub ticks: u64,
    /// Waits that began after their deadline.
    pub overruns: u64,
    /// Ticks skipped under [`Overrun::Drop`](crate::Overrun::Drop).
    pub missed: u64,
    total_lateness: u128,
    max_lateness: u64,
    histogram: Option<Box<Histogram<u64>>>,
}

impl Stats {
    pub(crate) fn new(histogram: bool) -> Self {
        let create = || Histogram::new_with_max(LONGEST_NANOS, 2).expect("the bounds are valid");
        Self { histogram: histogram.then(create).map(Box::new), ..Self::default() }
    }

    #[inline]
    pub(crate) fn record(&mut self, lateness: u64) {
        self.ticks += 1;
        self.total_lateness += u128::from(lateness);
        self.max_lateness = self.max_lateness.max(lateness);
        if let Some(histogram) = &mut self.histogram {
            histogram.saturating_record(lateness);
        }
    }

    /// A copy that leaves out the histogram, and so allocates nothing.
    pub(crate) fn counters(&self) -> Self {
        Self { histogram: None, ..*self }
    }

    /// The mean lateness of a tick.
    pub fn mean_lateness(&self) -> Duration {
        Duration::from_nanos((self.total_lateness / u128::from(self.ticks.max(1))) as u64)
    }

    /// The greatest lateness of any tick.
    pub fn max_lateness(&self) -> Duration {
        Duration::from_nanos(self.max_lateness)
    }

    /// The lateness that `quantile` (0 to 1) of the ticks did not exceed, to within 1%, if the clock
    /// keeps a [`histogram`](crate::Clock::histogram).
    pub fn lateness_at(&self, quantile: f64) -> Option<Duration> {
        Some(Duration::from_nanos(self.histogram.as_ref()?.value_at_quantile(quantile)))
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ticks, overruns, missed, .. } = self;
        write!(f, "{ticks} ticks, {overruns} overruns, {missed} missed; ")?;
        write!(f, "lateness: mean {:.1?}", self.mean_lateness())?;
        if let Some(p99) = self.lateness_at(0.99) {
            write!(f, ", p99 {p99:.1?}")?;
        }
        write!(f, ", max {:.1?}", self.max_lateness())
    }
}
