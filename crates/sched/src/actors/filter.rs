//! Finite impulse response filters.
//!
//! A complex signal is filtered as its interleaved floats. Every output is summed in the same order
//! wherever it falls in a batch.

use std::f64::consts::PI;
use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::reduce::MAX_LANES;
use super::{Complex32, Window};
use crate::pipeline::{Actor, MAX_FRAME, Sample, Shape};
use crate::{BoxError, Rate};

/// The least number of floats that are filtered between two moves of the history.
const CHUNK: usize = 32 * UNROLL * LANES;
/// Vectors of outputs in progress at once, to hide the latency of a multiply-add.
const UNROLL: usize = 6;
/// The outputs in one of those. With wider vectors, a short filter would have no taps a vector apart.
const LANES: usize = 8;
/// [`downsample`]'s taps for each unit of its factor, which set the width of its transition band.
const TAPS_PER_FACTOR: usize = 32;

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for super::Complex32 {}
}

/// A real or complex sample: `f32` or [`Complex32`].
pub trait Signal: Sample + Pod + sealed::Sealed {}

impl Signal for f32 {}
impl Signal for Complex32 {}

const fn floats<T>() -> usize {
    size_of::<T>() / size_of::<f32>()
}

/// A filter with taps of type `C` for a signal of type `T`, from [`fir`], [`fir_decimate`] or
/// [`downsample`]. Complex taps need a complex signal.
#[derive(Clone, Debug)]
pub struct Fir<T, C = f32> {
    factor: usize,
    /// The number of taps.
    len: usize,
    /// One for real taps. Complex taps have another for their imaginary parts, fed the signal times i.
    lines: Vec<Line>,
    /// The floats of history that an output needs before its own item.
    history: usize,
    /// Where the next input goes in each line.
    end: usize,
    _types: PhantomData<(T, C)>,
}

#[derive(Clone, Debug)]
struct Line {
    /// Oldest first. When decimating, one for each float of the signal, padded to whole vectors.
    taps: Vec<f32>,
    signal: Vec<f32>,
}

/// Convolves with `taps`: one output for each input, with the history kept across batches and zero at
/// the start.
pub fn fir<T: Signal, C: Signal>(taps: &[C]) -> Fir<T, C> {
    fir_decimate(taps, 1)
}

/// [`fir`], computing only the first of each `factor` outputs.
pub fn fir_decimate<T: Signal, C: Signal>(taps: &[C], factor: usize) -> Fir<T, C> {
    let history = taps.len().saturating_sub(1) * floats::<T>();
    let frame = factor.min(MAX_FRAME) * floats::<T>();
    let line = |part: usize| {
        let oldest_first = cast_slice::<C, f32>(taps).chunks_exact(floats::<C>()).rev();
        let copies = if factor == 1 { 1 } else { floats::<T>() };
        let mut taps: Vec<_> =
            oldest_first.flat_map(|tap| [tap[part]; 2].into_iter().take(copies)).collect();
        if factor != 1 {
            taps.resize(taps.len().next_multiple_of(MAX_LANES), 0.0);
        }
        // Whole vectors are read, so there is slack beyond the last item.
        Line { taps, signal: vec![0.0; history + history.max(CHUNK).max(frame) + MAX_LANES] }
    };
    let lines = (0..floats::<C>()).map(line).collect();
    Fir { factor, len: taps.len(), lines, history, end: history, _types: PhantomData }
}

/// Lowers the rate by `factor`, after filtering out what the lower rate cannot carry. The response is
/// flat up to 65% of the new Nyquist frequency, and at least 70 dB down from that frequency on.
pub fn downsample<T: Signal>(factor: usize) -> Fir<T> {
    let len = factor.saturating_mul(TAPS_PER_FACTOR).saturating_add(1);
    // Past the limit, the pipeline refuses a filter without taps.
    let taps = if len <= MAX_FRAME { lowpass(len, 0.41 / factor as f64) } else { Vec::new() };
    fir_decimate(&taps, factor)
}

/// The `len` taps of a low-pass filter (a Blackman-windowed sinc) with a gain of 1 at 0 Hz, and of a
/// half at `cutoff`, which is a fraction of the sample rate below 0.5.
pub fn lowpass(len: usize, cutoff: f64) -> Vec<f32> {
    let tap = |index: usize| {
        let x = 2.0 * PI * cutoff * (index as f64 - (len - 1) as f64 / 2.0);
        let sinc = if x == 0.0 { 1.0 } else { x.sin() / x };
        sinc * Window::Blackman.at((index + 1) as f64 / (len + 1) as f64)
    };
    let gain: f64 = (0..len).map(tap).sum();
    (0..len).map(|index| (tap(index) / gain) as f32).collect()
}

impl<T: Signal, C: Signal> Fir<T, C> {
    #[inline(always)]
    fn filter<S: Simd>(&mut self, simd: S, mut input: &[f32], mut output: &mut [f32]) {
        let frame = self.factor * floats::<T>();
        let limit = self.lines[0].signal.len() - MAX_LANES;
        while !input.is_empty() {
            if limit - self.end < input.len() {
                for line in &mut self.lines {
                    line.signal.copy_within(self.end - self.history..self.end, 0);
                }
                self.end = self.history;
            }
            let room = limit - self.end;
            let len = if input.len() <= room { input.len() } else { room / frame * frame };
            let (chunk, results);
            (chunk, input) = input.split_at(len);
            (results, output) =
                output.split_at_mut(if self.factor == 1 { len } else { len / self.factor });
            self.append(chunk);
            let (lines, start) = (&self.lines[..floats::<C>()], self.end - self.history);
            match self.factor {
                1 => convolve::<S, T>(simd, lines, start, results),
                _ => dot_products::<S, T>(simd, lines, start, self.history, frame, results),
            }
            self.end += len;
        }
    }

    #[inline(always)]
    fn append(&mut self, chunk: &[f32]) {
        self.lines[0].signal[self.end..][..chunk.len()].copy_from_slice(chunk);
        if floats::<C>() == 2 {
            let turned = self.lines[1].signal[self.end..].as_chunks_mut().0;
            for (turned, &[re, im]) in turned.iter_mut().zip(chunk.as_chunks().0) {
                *turned = [-im, re];
            }
        }
    }
}

/// Neighbouring outputs side by side in the lanes.
#[inline(always)]
fn convolve<S: Simd, T>(simd: S, lines: &[Line], mut start: usize, output: &mut [f32]) {
    let (blocks, rest) = output.as_chunks_mut::<{ UNROLL * LANES }>();
    for block in blocks {
        let sums = sums::<S, T, UNROLL>(simd, lines, start);
        for (sum, results) in sums.iter().zip(block.chunks_exact_mut(LANES)) {
            sum.store_slice(results);
        }
        start += UNROLL * LANES;
    }
    for results in rest.chunks_mut(LANES) {
        let [sum] = sums::<S, T, 1>(simd, lines, start);
        if results.len() == LANES {
            sum.store_slice(results);
        } else {
            results.copy_from_slice(&sum.as_slice()[..results.len()]);
        }
        start += LANES;
    }
}

/// Loads are the limit, since most straddle two cache lines. So taps go in pairs that are a vector
/// apart: what one needs for a vector of outputs, the other needs for the vector before.
#[inline(always)]
fn sums<S: Simd, T, const N: usize>(simd: S, lines: &[Line], start: usize) -> [f32x8<S>; N] {
    let apart = LANES / floats::<T>();
    let load = |items: &[f32], vector| f32x8::from_slice(simd, &items[vector * LANES..][..LANES]);
    // A pair's taps are summed apart, which halves the wait for a lone vector.
    let [mut near, mut far] = [[f32x8::splat(simd, 0.0); N]; 2];
    for line in lines {
        let mut signal = &line.signal[start..];
        for taps in line.taps.chunks(2 * apart) {
            let (firsts, seconds) = taps.split_at(apart.min(taps.len()));
            for (index, (&first, &second)) in firsts.iter().zip(seconds).enumerate() {
                let items = &signal[index * floats::<T>()..][..(N + 1) * LANES];
                for vector in 0..N {
                    near[vector] = load(items, vector).mul_add(first, near[vector]);
                    far[vector] = load(items, vector + 1).mul_add(second, far[vector]);
                }
            }
            for (index, &tap) in firsts.iter().enumerate().skip(seconds.len()) {
                let items = &signal[index * floats::<T>()..][..N * LANES];
                for (vector, sum) in near.iter_mut().enumerate() {
                    *sum = load(items, vector).mul_add(tap, *sum);
                }
            }
            signal = &signal[taps.len() * floats::<T>()..];
        }
    }
    for (near, far) in near.iter_mut().zip(far) {
        *near += far;
    }
    near
}

/// One output at a time, with its taps side by side in the lanes.
#[inline(always)]
fn dot_products<S: Simd, T>(
    simd: S,
    lines: &[Line],
    start: usize,
    history: usize,
    frame: usize,
    output: &mut [f32],
) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let whole = history / lanes * lanes;
    // What lies beyond the last tap is stale, and may be a NaN that a zero tap would not cancel.
    let last = history + floats::<T>() - whole;
    let wanted = S::f32s::from_fn(simd, |lane| lane as f32).simd_lt(last as f32);
    for (number, result) in output.chunks_exact_mut(floats::<T>()).enumerate() {
        let mut sum = zero;
        for line in lines {
            let signal = &line.signal[start + number * frame..][..whole + lanes];
            let taps = &line.taps[..whole + lanes];
            for (items, taps) in signal[..whole].chunks_exact(lanes).zip(taps.chunks_exact(lanes)) {
                sum =
                    S::f32s::from_slice(simd, items).mul_add(S::f32s::from_slice(simd, taps), sum);
            }
            let items = wanted.select(S::f32s::from_slice(simd, &signal[whole..]), zero);
            sum = items.mul_add(S::f32s::from_slice(simd, &taps[whole..]), sum);
        }
        if let [re, im] = result {
            let (even, odd) = sum.deinterleave(zero);
            (*re, *im) = (even.reduce_sum(), odd.reduce_sum());
        } else {
            result[0] = sum.reduce_sum();
        }
    }
}

impl<T: Signal + From<C>, C: Signal> Actor<T> for Fir<T, C> {
    type Output = T;

    fn fire(&mut self, input: &[T], output: &mut [T]) -> Result<(), BoxError> {
        vectorised!(simd => self.filter(simd, cast_slice(input), cast_slice_mut(output)));
        Ok(())
    }

    fn shape(&self) -> Shape {
        Shape::new(self.factor, 1)
    }

    fn name(&self) -> String {
        match self.factor {
            1 => format!("fir({})", self.len),
            factor => format!("fir_decimate({}, {factor})", self.len),
        }
    }

    fn prepare(&mut self, _: Rate) -> Result<(), BoxError> {
        if (1..=MAX_FRAME).contains(&self.len) {
            return Ok(());
        }
        Err(format!("a filter has from 1 to {MAX_FRAME} taps").into())
    }
}
