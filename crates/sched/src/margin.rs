//! How early to wake, so that a late wake-up is still in time. Times are nanoseconds.

const LEAST: f64 = 1_000.0;
/// Wake-ups later than this mean that the core was taken, which more spinning only makes likelier.
const MOST: u64 = 220_000;
/// The relative growth after a value above the estimate.
const GROWTH: f64 = 0.125;

/// Tracks a quantile of the oversleep: it grows at each value above it and shrinks at each below, and
/// so settles where those above have the share that it was asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantile {
    estimate: f64,
    decay: f64,
}

impl Quantile {
    pub(crate) fn new(initial: u64, share_above: f64) -> Self {
        let decay = (1.0 + GROWTH).powf(-share_above / (1.0 - share_above));
        Self { estimate: initial as f64, decay }
    }

    #[inline]
    pub(crate) fn nanos(&self) -> u64 {
        self.estimate as u64
    }

    #[inline]
    pub(crate) fn learn(&mut self, oversleep: u64) {
        let factor = if oversleep > self.nanos() { 1.0 + GROWTH } else { self.decay };
        self.estimate = (self.estimate * factor).clamp(LEAST, MOST as f64);
    }
}

/// The share of wake-ups that may come after the deadline: low enough for a punctual 99th percentile.
const SHARE_LATE: f64 = 0.003;
/// A core that is idle for longer than this sleeps more deeply, or loses its place on the host.
const LONG_SLEEP: u64 = 250_000;

/// Plans the sleeps of [`Spin::Auto`](crate::Spin::Auto). A long sleep ends less punctually than a short
/// one, so where the difference is worth it, a short one follows it before the spin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Margins {
    typical: Quantile,
    short: Quantile,
    long: Quantile,
}

impl Margins {
    pub(crate) fn new() -> Self {
        Self {
            typical: Quantile::new(10_000, 0.5),
            short: Quantile::new(25_000, SHARE_LATE),
            long: Quantile::new(150_000, SHARE_LATE),
        }
    }

    /// The median oversleep, which is also about what a sleep costs.
    pub(crate) fn typical(&self) -> u64 {
        self.typical.nanos()
    }

    /// When to end a sleep that begins `now`, or `None` to spin.
    #[inline]
    pub(crate) fn wake(&self, now: u64, deadline: u64, period: u64) -> Option<u64> {
        let left = deadline.checked_sub(now)?;
        // Where stray wake-ups are later than this, covering them would burn the core.
        let affordable = (self.typical() * 3 / 2).max(period.min(LONG_SLEEP / 2) / 4);
        let margin =
            if left > LONG_SLEEP { self.long.nanos() } else { self.short.nanos().min(affordable) };
        (left > margin + self.typical() / 2).then(|| deadline - margin)
    }

    /// Records a sleep that began with `left` to the deadline.
    pub(crate) fn learn(&mut self, left: u64, oversleep: u64) {
        self.typical.learn(oversleep);
        if left > LONG_SLEEP { &mut self.long } else { &mut self.short }.learn(oversleep);
    }

    /// Records a wait that was all spin. Without this, margins that once outgrew the period would stay.
    #[inline]
    pub(crate) fn fade(&mut self) {
        self.short.learn(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shares of ticks that are late and of time that is spun, on a machine with this oversleep.
    fn simulate(period: u64, mut oversleep: impl FnMut(u64) -> u64) -> (f64, f64) {
        let (mut margins, mut late, mut spun) = (Margins::new(), 0, 0);
        for _ in 0..100_000 {
            let mut now = 0;
            while let Some(wake) = margins.wake(now, period, period) {
                let over = oversleep(wake - now);
                margins.learn(period - now, over);
                now = wake + over;
            }
            late += u32::from(now > period);
            spun += period.saturating_sub(now);
        }
        (f64::from(late) / 1e5, spun as f64 / 1e5 / period as f64)
    }

    #[test]
    fn a_quiet_machine_is_punctual_for_little_spin() {
        let mut random = fastrand::Rng::with_seed(1);
        let (late, spun) = simulate(100_000, |_| random.u64(4000..9000));
        assert!(late < 0.005 && spun < 0.05, "{late} late, {spun} spun");
    }

    #[test]
    fn a_deep_sleep_is_followed_by_a_short_one() {
        let mut random = fastrand::Rng::with_seed(2);
        let (late, spun) = simulate(1_000_000, |sleep| {
            random.u64(4000..if sleep > 250_000 { 180_000 } else { 9000 })
        });
        assert!(late < 0.01 && spun < 0.01, "{late} late, {spun} spun");
    }

    #[test]
    fn stray_wake_ups_do_not_make_it_burn_the_core() {
        let mut random = fastrand::Rng::with_seed(3);
        let (late, spun) =
            simulate(100_000, |_| if random.u8(..50) == 0 { 150_000 } else { 17_000 });
        assert!(late < 0.025 && spun < 0.12, "{late} late, {spun} spun");
    }
}
