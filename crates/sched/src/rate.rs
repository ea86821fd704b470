//! Exact frequencies.

use std::fmt;
use std::time::Duration;

use num_integer::Integer;

pub(crate) const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A frequency, kept as a fraction so that 44.1 kHz never drifts.
///
/// Any value can be made; whatever takes a rate refuses zero and infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    pub(crate) events: u64,
    pub(crate) seconds: u64,
}

impl Rate {
    /// So many a second.
    pub const fn hz(hertz: u64) -> Self {
        Self { events: hertz, seconds: 1 }
    }

    /// `events` every `seconds`: NTSC's 29.97 Hz is `ratio(30_000, 1001)`.
    pub fn ratio(events: u64, seconds: u64) -> Self {
        let common = events.gcd(&seconds).max(1);
        Self { events: events / common, seconds: seconds / common }
    }

    /// Once a `period`.
    pub fn every(period: Duration) -> Self {
        Self::ratio(NANOS_PER_SECOND, period.as_nanos().try_into().unwrap_or(u64::MAX))
    }

    /// The nearest floating-point value, in hertz.
    pub fn as_hz(self) -> f64 {
        self.events as f64 / self.seconds as f64
    }

    /// Whether this is between one event in 2³² seconds and 10¹² a second.
    pub(crate) fn is_usable(self) -> bool {
        (1.0 / u32::MAX as f64..=1e12).contains(&self.as_hz())
    }

    /// This rate times `up / down`, if the fraction fits.
    #[cfg(feature = "pipeline")]
    pub(crate) fn scaled(self, up: usize, down: usize) -> Option<Self> {
        let events = u128::from(self.events) * up as u128;
        let seconds = u128::from(self.seconds) * down as u128;
        let common = events.gcd(&seconds).max(1);
        let fit = |value: u128| (value / common).try_into().ok();
        Some(Self { events: fit(events)?, seconds: fit(seconds)? })
    }

    /// This rate over `other`, as a numerator and a denominator in lowest terms.
    pub(crate) fn over(self, other: Self) -> (u128, u128) {
        let above = u128::from(self.events) * u128::from(other.seconds);
        let below = u128::from(self.seconds) * u128::from(other.events);
        let common = above.gcd(&below).max(1);
        (above / common, below / common)
    }
}

impl From<Duration> for Rate {
    fn from(period: Duration) -> Self {
        Self::every(period)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Hz", self.as_hz())
    }
}
