//! Tapering frames before a transform.

use std::f64::consts::TAU;
use std::ops::Mul;

use super::closures::batched;
use crate::pipeline::{Actor, MAX_FRAME, Sample, Shape};

/// The shape of a [`window`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Window {
    /// The usual choice.
    Hann,
    /// A lower first side lobe than Hann's, but higher far ones.
    Hamming,
    /// Low side lobes, and a wider peak.
    Blackman,
}

impl Window {
    /// The weight at `place`, from 0 to 1 across the frame.
    pub(super) fn at(self, place: f64) -> f64 {
        let [level, first, second] = match self {
            Self::Hann => [0.5, 0.5, 0.0],
            Self::Hamming => [0.54, 0.46, 0.0],
            Self::Blackman => [0.42, 0.5, 0.08],
        };
        level - first * (TAU * place).cos() + second * (2.0 * TAU * place).cos()
    }
}

/// Weights each frame of `len` items, real or complex, in the periodic form that suits a transform.
pub fn window<T: Sample + Mul<f32, Output = T>>(
    shape: Window,
    len: usize,
) -> impl Actor<T, Output = T> {
    // A length past the limit is refused by the pipeline, so nothing is spent on it.
    let places = 0..if len <= MAX_FRAME { len } else { 0 };
    let weights: Vec<_> = places.map(|index| shape.at(index as f64 / len as f64) as f32).collect();
    batched(format!("window({len})"), Shape::new(len, len), move |input: &[T], output: &mut [T]| {
        vectorised!(_ => for (from, to) in input.chunks_exact(len).zip(output.chunks_exact_mut(len)) {
            to.iter_mut().zip(from).zip(&weights).for_each(|((y, &x), &weight)| *y = x * weight);
        });
    })
}
