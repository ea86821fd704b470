//! How early to wake, so that a late wake-up is still in time. Times are nanoseconds.

use crate::Spin;

const INITIAL: f64 = 30_000.0;
const LEAST: f64 = 1_000.0;
/// Wake-ups later than this mean that the core was taken, which more spinning only makes likelier.
const MOST: f64 = 250_000.0;
/// The relative growth after a wake-up that the margin did not cover.
const GROWTH: f64 = 0.125;

/// Tracks a quantile of the oversleep: it grows at each miss and shrinks a little at each hit, and so
/// settles where misses have the share that it was asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Margin {
    estimate: f64,
    decay: f64,
}

impl Margin {
    pub(crate) fn new(share_of_misses: f64) -> Self {
        let decay = (1.0 + GROWTH).powf(-share_of_misses / (1.0 - share_of_misses));
        Self { estimate: INITIAL, decay }
    }

    #[inline]
    pub(crate) fn nanos(&self, spin: Spin) -> u64 {
        match spin {
            Spin::Auto => self.estimate as u64,
            Spin::Fixed(margin) => margin.as_nanos().try_into().unwrap_or(u64::MAX),
            Spin::Off => 0,
        }
    }

    /// Records a wake-up that came `oversleep` after the time asked for. A wait that was too short
    /// to sleep counts as zero, or a margin that once outgrew the period would stay so.
    #[inline]
    pub(crate) fn learn(&mut self, oversleep: u64) {
        let factor = match oversleep as f64 {
            MOST.. => 1.0,
            oversleep if oversleep > self.estimate => 1.0 + GROWTH,
            _ => self.decay,
        };
        self.estimate = (self.estimate * factor).clamp(LEAST, MOST);
    }
}
