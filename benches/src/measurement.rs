//! Costs, and criterion's view of them.

use std::time::{Duration, Instant};

use criterion::Throughput;
use criterion::measurement::{Measurement, ValueFormatter, WallTime};

use crate::Unit;

/// How long `work` takes.
pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The value that `share` (0 to 1) of `values` do not exceed. Reorders them.
///
/// # Panics
///
/// If there are none.
pub fn percentile(values: &mut [f64], share: f64) -> f64 {
    let rank = ((values.len() as f64 * share).ceil() as usize).max(1);
    *values.select_nth_unstable_by(rank - 1, f64::total_cmp).1
}

/// What one call of a contestant measured. A `Duration` converts to the total for its operations.
#[derive(Clone, Debug)]
pub struct Sample {
    cost: Cost,
    pub(crate) figures: Vec<(&'static str, Unit, f64)>,
}

#[derive(Clone, Copy, Debug)]
enum Cost {
    Total(Duration),
    Each(f64),
}

impl Sample {
    /// A positive cost in the row's unit that does not grow with the number of operations: a median
    /// latency, a share of a core, bytes a task.
    pub fn each(cost: f64) -> Self {
        Self { cost: Cost::Each(cost), figures: Vec::new() }
    }

    /// Adds a figure to show beside the cost.
    #[must_use]
    pub fn with(mut self, name: &'static str, unit: Unit, value: f64) -> Self {
        self.figures.push((name, unit, value));
        self
    }

    pub(crate) fn cost_of_one(&self, operations: u64) -> f64 {
        match self.cost {
            Cost::Total(total) => total.as_nanos() as f64 / operations as f64,
            Cost::Each(cost) => cost,
        }
    }
}

impl From<Duration> for Sample {
    fn from(total: Duration) -> Self {
        Self { cost: Cost::Total(total), figures: Vec::new() }
    }
}

/// A criterion measurement whose values come from the contestants, in any unit.
pub(crate) struct Reported(pub(crate) Unit);

impl Measurement for Reported {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("contestants run under `iter_custom`")
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        match self.0 {
            Unit::Rate | Unit::ByteRate | Unit::Time => WallTime.formatter(),
            Unit::Percent | Unit::Bytes | Unit::Count => self,
        }
    }
}

impl ValueFormatter for Reported {
    fn scale_values(&self, typical: f64, _: &mut [f64]) -> &'static str {
        self.0.quantity(typical).1
    }

    fn scale_throughputs(&self, typical: f64, _: &Throughput, values: &mut [f64]) -> &'static str {
        self.scale_values(typical, values)
    }

    fn scale_for_machines(&self, values: &mut [f64]) -> &'static str {
        self.scale_values(1.0, values)
    }
}
