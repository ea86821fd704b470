//! Deciding whether one case is slower than another, on a noisy machine.
//!
//! The two run back to back, in alternating order, so that a change in the machine's mood hits both.
//! Only the ratio within each pair counts, and undecided cases get more pairs.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::bench::Case;
use crate::catalog::Unit;
use crate::progress::Progress;
use crate::stats::{self, Shift};

/// How long one run measures. Short runs keep the two halves of a pair close together.
const SECONDS: f64 = 0.06;
/// The fewest pairs that bound a shift at [`LIKELY`].
const LEAST_PAIRS: usize = 5;
const MOST_PAIRS: usize = 200;
/// After this long no more reruns start.
const PATIENCE: Duration = Duration::from_secs(6 * 60);
/// Standard errors for ruling a change out: one-sided 95%.
const LIKELY: f64 = 1.645;
/// Standard errors for claiming a change: one-sided 99.9%, since many rows are looked at many times.
const CERTAIN: f64 = 3.09;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Faster,
    /// A regression past the threshold is ruled out, and no such gain is shown.
    Same,
    Slower,
    Inconclusive,
}

/// How the second of two cases compares with the first.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub before: f64,
    pub after: f64,
    /// The rise in cost, as a share.
    pub change: f64,
    pub verdict: Verdict,
}

impl Outcome {
    /// Before, after and the change, for people.
    pub fn show(&self, unit: Unit) -> [String; 3] {
        [unit.show(self.before), unit.show(self.after), format!("{:+.1}%", self.change * 100.0)]
    }
}

/// Compares each pair of cases. `threshold` is the share by which a cost must rise to be slower.
pub fn all(duels: &[[Case; 2]], threshold: f64, scale: f64) -> Result<Vec<Outcome>> {
    let progress = Progress::new(duels.len() * LEAST_PAIRS);
    let give_up = Instant::now() + PATIENCE.mul_f64(scale);
    let mut costs = vec![Vec::new(); duels.len()];
    for round in 0..MOST_PAIRS {
        let is_rerun = round >= LEAST_PAIRS;
        for (duel, pairs) in duels.iter().zip(&mut costs) {
            if is_rerun && (pairs.len() < round || is_settled(pairs, threshold)) {
                continue;
            }
            if is_rerun && Instant::now() > give_up {
                break;
            }
            progress.step(&format!("{} (pair {})", duel[1].id, round + 1));
            let mut pair = [0.0; 2];
            for side in [round % 2, 1 - round % 2] {
                pair[side] = duel[side].run(SECONDS * scale)?.cost;
            }
            pairs.push(pair);
        }
    }
    Ok(costs.iter().map(|pairs| judge(pairs, threshold)).collect())
}

fn is_settled(pairs: &[[f64; 2]], threshold: f64) -> bool {
    let outcome = judge(pairs, threshold);
    match outcome.verdict {
        Verdict::Faster | Verdict::Slower => true,
        Verdict::Same => outcome.change.ln_1p() > -threshold.ln_1p(),
        Verdict::Inconclusive => false,
    }
}

fn judge(pairs: &[[f64; 2]], threshold: f64) -> Outcome {
    let log_ratios: Vec<_> = pairs.iter().map(|[before, after]| (after / before).ln()).collect();
    let (shift, limit) = (Shift::of(&log_ratios), threshold.ln_1p());
    let (estimate, (least, most)) = (shift.estimate(), shift.bounds(CERTAIN));
    let verdict = if estimate > limit && least > limit / 2.0 {
        Verdict::Slower
    } else if estimate < -limit && most < -limit / 2.0 {
        Verdict::Faster
    } else if shift.bounds(LIKELY).1 < limit {
        Verdict::Same
    } else {
        Verdict::Inconclusive
    };
    let median = |side: usize| stats::median(pairs.iter().map(|pair| pair[side]));
    Outcome { before: median(0), after: median(1), change: estimate.exp_m1(), verdict }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges a row whose runs vary by 15% and are now and then three times slower.
    fn noisy_verdict(seed: u64, slowdown: f64) -> Verdict {
        let mut state = seed;
        let mut uniform = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 11) as f64 / (1u64 << 53) as f64
        };
        let mut cost = || (0.85 + 0.3 * uniform()) * if uniform() < 0.1 { 3.0 } else { 1.0 };
        let mut pairs = Vec::new();
        while pairs.len() < LEAST_PAIRS || (pairs.len() < MOST_PAIRS && !is_settled(&pairs, 0.1)) {
            pairs.push([cost(), cost() * slowdown]);
        }
        judge(&pairs, 0.1).verdict
    }

    #[test]
    fn noise_alone_raises_no_alarm() {
        for seed in 0..300 {
            assert_eq!(noisy_verdict(seed, 1.0), Verdict::Same, "seed {seed}");
        }
    }

    #[test]
    fn changes_are_found_through_noise() {
        for seed in 0..30 {
            assert_eq!(noisy_verdict(seed, 1.3), Verdict::Slower, "seed {seed}");
            assert_eq!(noisy_verdict(seed, 0.6), Verdict::Faster, "seed {seed}");
        }
    }

    #[test]
    fn a_change_under_the_threshold_is_the_same() {
        let outcome = judge(&[[100.0, 105.0]; 20], 0.1);
        assert_eq!(outcome.verdict, Verdict::Same);
        assert!((outcome.change - 0.05).abs() < 1e-9);
        assert_eq!(judge(&[[100.0, 105.0]; 20], 0.03).verdict, Verdict::Slower);
    }

    #[test]
    fn a_few_wild_pairs_are_inconclusive() {
        let pairs = [[1.0, 2.0], [2.0, 1.0], [1.0, 1.0], [1.0, 3.0], [3.0, 1.0]];
        assert_eq!(judge(&pairs, 0.1).verdict, Verdict::Inconclusive);
    }
}
