//! Generated signals.

use std::f32::consts::PI;
use std::marker::PhantomData;
use std::task::{Context, Poll};

use crate::pipeline::{Param, Sample, Source};
use crate::{BoxError, Rate};

/// A source that is a name and the code that fills a slice.
struct Generator<F, T>(&'static str, F, PhantomData<T>);

fn generator<T: Sample>(
    name: &'static str,
    fill: impl FnMut(&mut [T]) -> Option<usize> + Send + 'static,
) -> impl Source<Output = T> {
    Generator(name, fill, PhantomData)
}

impl<T: Sample, F: FnMut(&mut [T]) -> Option<usize> + Send + 'static> Source for Generator<F, T> {
    type Output = T;

    fn fill(&mut self, output: &mut [T]) -> Result<Option<usize>, BoxError> {
        Ok(self.1(output))
    }

    fn name(&self) -> String {
        self.0.into()
    }
}

/// The items of an iterator, such as a `Vec` or [`std::iter::repeat_with`].
pub fn samples<T: Sample>(
    items: impl IntoIterator<Item = T, IntoIter: Send + 'static>,
) -> impl Source<Output = T> {
    let mut items = items.into_iter().fuse();
    generator("samples", move |output| {
        let filled = output.iter_mut().zip(&mut items).map(|(slot, item)| *slot = item).count();
        (filled > 0).then_some(filled)
    })
}

/// `value` for ever, or the present value of a [`Param`].
pub fn constant<T: Sample>(value: impl Into<Param<T>>) -> impl Source<Output = T> {
    let value = value.into();
    generator("constant", move |output| {
        output.fill(value.get());
        Some(output.len())
    })
}

/// 1 at the first item and every `period` items after it, and 0 between. With a period of 0 there is
/// only the first.
pub fn impulse(period: usize) -> impl Source<Output = f32> {
    let (mut next, period) = (0_u64, if period == 0 { u64::MAX } else { period as u64 });
    generator("impulse", move |output| {
        output.fill(0.0);
        while next < output.len() as u64 {
            output[next as usize] = 1.0;
            next = next.saturating_add(period);
        }
        next -= output.len() as u64;
        Some(output.len())
    })
}

/// White noise, uniform from `-amplitude` to `amplitude`. The same `seed` gives the same noise.
pub fn noise(amplitude: impl Into<Param<f32>>, seed: u64) -> impl Source<Output = f32> {
    /// SplitMix64, in which each number depends only on a counter.
    #[inline(always)]
    fn mix(counter: u64) -> u64 {
        let x = (counter ^ counter >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb)
    }
    let (amplitude, mut counter) = (amplitude.into(), mix(seed));
    generator("noise", move |output| {
        counter =
            sweep(output, counter, 0x9e37_79b9_7f4a_7c15, amplitude.get(), |at| signed(mix(at)));
        Some(output.len())
    })
}

/// A phase, in 2⁻⁶⁴ of a cycle, as a number that rises from 0 to 1, jumps to -1 and rises again.
#[inline(always)]
fn signed(phase: u64) -> f32 {
    (phase >> 32) as i32 as f32 / (1_u64 << 31) as f32
}

/// Fills `output` with `shape` at phases `step` apart, and returns the next phase.
#[inline]
fn sweep(
    output: &mut [f32],
    phase: u64,
    step: u64,
    amplitude: f32,
    shape: impl Fn(u64) -> f32,
) -> u64 {
    vectorised!(_ => output.iter_mut().fold(phase, |phase, item| {
        *item = amplitude * shape(phase);
        phase.wrapping_add(step)
    }))
}

const HALF_CYCLE: u64 = 1 << 63;

/// The phase is an integer, so it never loses precision, and stays continuous when the frequency changes.
struct Oscillator<F> {
    name: &'static str,
    shape: F,
    frequency: Param<f64>,
    amplitude: Param<f32>,
    rate: Rate,
    phase: u64,
    /// A frequency, and the phase that it adds with each item.
    step: (f64, u64),
}

fn oscillator(
    name: &'static str,
    frequency: Param<f64>,
    amplitude: Param<f32>,
    shape: impl Fn(u64) -> f32 + Send + 'static,
) -> impl Source<Output = f32> {
    Oscillator { name, shape, frequency, amplitude, rate: Rate::hz(1), phase: 0, step: (0.0, 0) }
}

/// Rounded up, so that an edge which falls exactly on an item is not put off to the next.
fn phase_step(frequency: f64, rate: Rate) -> u64 {
    let cycles = (frequency * rate.seconds as f64).rem_euclid(rate.events as f64);
    ((cycles * 2_f64.powi(64)) as u128).div_ceil(rate.events.into()) as u64
}

impl<F: Fn(u64) -> f32 + Send + 'static> Source for Oscillator<F> {
    type Output = f32;

    fn fill(&mut self, output: &mut [f32]) -> Result<Option<usize>, BoxError> {
        let frequency = self.frequency.get();
        if frequency != self.step.0 {
            if !frequency.is_finite() {
                return Err(format!("the frequency is {frequency}").into());
            }
            self.step = (frequency, phase_step(frequency, self.rate));
        }
        self.phase = sweep(output, self.phase, self.step.1, self.amplitude.get(), &self.shape);
        Ok(Some(output.len()))
    }

    fn name(&self) -> String {
        self.name.into()
    }

    fn prepare(&mut self, rate: Rate) -> Result<(), BoxError> {
        self.rate = rate;
        self.fill(&mut []).map(drop)
    }
}

/// A sine wave of `frequency` hertz, which starts at 0 and rises.
pub fn sine(
    frequency: impl Into<Param<f64>>,
    amplitude: impl Into<Param<f32>>,
) -> impl Source<Output = f32> {
    oscillator("sine", frequency.into(), amplitude.into(), |phase| {
        // Folded into a quarter cycle, where six terms of the series are as exact as an `f32`.
        let turn = signed(phase);
        let x = PI * turn.abs().min(1.0 - turn.abs()).copysign(turn);
        let terms =
            [-1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
        x * terms.into_iter().fold(0.0, |sum: f32, term: f32| sum * (x * x) + term)
    })
}

/// A square wave of `frequency` hertz, which starts at `amplitude`.
pub fn square(
    frequency: impl Into<Param<f64>>,
    amplitude: impl Into<Param<f32>>,
) -> impl Source<Output = f32> {
    let shape = |phase| if phase < HALF_CYCLE { 1.0 } else { -1.0 };
    oscillator("square", frequency.into(), amplitude.into(), shape)
}

/// A sawtooth wave of `frequency` hertz, which starts at `-amplitude` and rises.
pub fn sawtooth(
    frequency: impl Into<Param<f64>>,
    amplitude: impl Into<Param<f32>>,
) -> impl Source<Output = f32> {
    oscillator("sawtooth", frequency.into(), amplitude.into(), |phase| signed(phase ^ HALF_CYCLE))
}

/// A triangle wave of `frequency` hertz, which starts at `amplitude` and falls.
pub fn triangle(
    frequency: impl Into<Param<f64>>,
    amplitude: impl Into<Param<f32>>,
) -> impl Source<Output = f32> {
    let shape = |phase| 1.0 - 2.0 * signed(phase).abs();
    oscillator("triangle", frequency.into(), amplitude.into(), shape)
}

/// The first `items` of `source`.
pub fn take<S: Source>(items: u64, source: S) -> impl Source<Output = S::Output> {
    Take { left: items, source }
}

struct Take<S> {
    left: u64,
    source: S,
}

impl<S: Source> Source for Take<S> {
    type Output = S::Output;

    fn fill(&mut self, output: &mut [S::Output]) -> Result<Option<usize>, BoxError> {
        let filled = match self.left.min(output.len() as u64) {
            0 => None,
            len => self.source.fill(&mut output[..len as usize])?,
        };
        self.left = self.left.saturating_sub(filled.unwrap_or(0) as u64);
        Ok(filled)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.source.poll_ready(cx)
    }

    fn name(&self) -> String {
        self.source.name()
    }

    fn prepare(&mut self, rate: Rate) -> Result<(), BoxError> {
        self.source.prepare(rate)
    }
}
