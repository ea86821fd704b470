//! Statistics that a few wild runs cannot move.

/// The middle of `values`, of which there must be some.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = sorted(values);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

/// Half the range of `values`, as a share of their median.
pub fn spread(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = sorted(values);
    (values[values.len() - 1] - values[0]) / 2.0 / median(values)
}

/// The centre of paired differences, after Hodges and Lehmann, with Wilcoxon's signed-rank bounds.
#[derive(Debug)]
pub struct Shift {
    pairs: f64,
    /// The mean of every two differences, in order.
    means: Vec<f64>,
}

impl Shift {
    /// The shift of `differences`, of which there must be some.
    pub fn of(differences: &[f64]) -> Self {
        let means = differences
            .iter()
            .enumerate()
            .flat_map(|(i, a)| differences[i..].iter().map(move |b| a.midpoint(*b)));
        Self { pairs: differences.len() as f64, means: sorted(means) }
    }

    pub fn estimate(&self) -> f64 {
        median(self.means.iter().copied())
    }

    /// The lowest and highest shifts within `z` standard errors: infinite if the pairs are too few.
    pub fn bounds(&self, z: f64) -> (f64, f64) {
        let n = self.pairs;
        let rank = n * (n + 1.0) / 4.0 - z * (n * (n + 1.0) * (2.0 * n + 1.0) / 24.0).sqrt();
        if rank < 0.5 {
            return (f64::NEG_INFINITY, f64::INFINITY);
        }
        let outside = (rank - 0.5) as usize;
        (self.means[outside], self.means[self.means.len() - 1 - outside])
    }
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_and_spread() {
        assert_eq!(median([9.0, 1.0, 2.0]), 2.0);
        assert_eq!(median([4.0, 1.0, 2.0, 9.0]), 3.0);
        assert_eq!(spread([9.0, 10.0, 11.0]), 0.1);
    }

    #[test]
    fn bounds_follow_the_signed_rank_table() {
        // The one-sided 5% critical values are none for 4 pairs, 0 for 5 and 2 for 6.
        let differences = [0.0, 2.0, 8.0, 32.0, 128.0, 512.0];
        assert_eq!(Shift::of(&differences[..4]).bounds(1.645).1, f64::INFINITY);
        assert_eq!(Shift::of(&differences[..5]).bounds(1.645), (0.0, 128.0));
        assert_eq!(Shift::of(&differences).bounds(1.645), (2.0, 272.0));
    }
}
