//! One output for each input, or pair of inputs.

use std::ops::{Add, Mul, Sub};

use super::Complex32;
use super::closures::{batched, each, named_map, named_zip};
use crate::pipeline::{Actor, Join, Param, Sample, Shape};

/// Each item times `gain`, a value or a [`Param`] of the items' type: real, complex or integer.
pub fn mul<T: Sample + Mul<Output = T>>(gain: impl Into<Param<T>>) -> impl Actor<T, Output = T> {
    let gain = gain.into();
    batched("mul", Shape::ONE_TO_ONE, move |input, output| {
        let gain = gain.get();
        each(input, output, move |x: T| x * gain);
    })
}

/// 1 where an item is strictly greater than `level`, and 0 elsewhere.
pub fn threshold(level: impl Into<Param<f32>>) -> impl Actor<f32, Output = f32> {
    let level = level.into();
    batched("threshold", Shape::ONE_TO_ONE, move |input, output| {
        let level = level.get();
        each(input, output, move |x: f32| f32::from(x > level));
    })
}

/// Absolute values.
pub fn abs() -> impl Actor<f32, Output = f32> {
    named_map("abs", f32::abs)
}

/// Square roots; NaN for negative items.
pub fn sqrt() -> impl Actor<f32, Output = f32> {
    named_map("sqrt", f32::sqrt)
}

/// Widens each item without loss, as from `i16` to `f32` or from `f32` to complex.
pub fn convert<I: Sample, O: Sample + From<I>>() -> impl Actor<I, Output = O> {
    named_map("convert", O::from)
}

/// Squares in double precision, where they neither overflow nor vanish.
#[inline(always)]
fn magnitude(z: Complex32) -> f32 {
    let (re, im) = (f64::from(z.re), f64::from(z.im));
    (re * re + im * im).sqrt() as f32
}

/// Magnitudes.
pub fn mag() -> impl Actor<Complex32, Output = f32> {
    named_map("mag", magnitude)
}

/// Complex to real by magnitude: another name for [`mag`]. For the real part, see [`real`].
pub fn c2r() -> impl Actor<Complex32, Output = f32> {
    named_map("c2r", magnitude)
}

/// Real parts.
pub fn real() -> impl Actor<Complex32, Output = f32> {
    named_map("real", |z: Complex32| z.re)
}

/// Sums.
pub fn add<T: Sample + Add<Output = T>>() -> impl Join<T, T, Output = T> {
    named_zip("add", T::add)
}

/// The first input less the second.
pub fn sub<T: Sample + Sub<Output = T>>() -> impl Join<T, T, Output = T> {
    named_zip("sub", T::sub)
}

/// Products, as in a mixer.
pub fn product<A: Sample + Mul<B, Output = A>, B: Sample>() -> impl Join<A, B, Output = A> {
    named_zip("product", A::mul)
}

/// The first input over the second; NaN where that is zero.
pub fn div() -> impl Join<f32, f32, Output = f32> {
    named_zip("div", |a: f32, b: f32| if b == 0.0 { f32::NAN } else { a / b })
}
