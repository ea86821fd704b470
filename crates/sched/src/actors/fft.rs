//! Fourier transforms, on rustfft.

use std::f64::consts::PI;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use rustfft::{FftDirection, FftPlanner};

use super::closures::batched;
use super::{Complex32, Signal};
use crate::BoxError;
use crate::pipeline::{Actor, MAX_FRAME, Shape};

/// Shorter real frames are faster widened than untangled.
const LEAST_HALVED: usize = 64;

/// A complex transform of one length, and its scratch space.
struct Plan {
    transform: Arc<dyn rustfft::Fft<f32>>,
    scratch: Vec<Complex32>,
}

impl Plan {
    /// A length past the limit is refused by the pipeline, so nothing is spent on it.
    fn new(len: usize, direction: FftDirection) -> Self {
        let transform =
            FftPlanner::new().plan_fft(if len <= MAX_FRAME { len } else { 0 }, direction);
        let scratch =
            transform.get_immutable_scratch_len().max(transform.get_inplace_scratch_len());
        Self { scratch: vec![Complex32::ZERO; scratch], transform }
    }

    #[inline]
    fn run(&mut self, input: &[Complex32], output: &mut [Complex32]) {
        self.transform.process_immutable_with_scratch(input, output, &mut self.scratch);
    }
}

/// The forward transform of a real or complex signal, from [`fft`].
pub struct Fft<T> {
    len: usize,
    plan: Plan,
    /// The half-length spectrum of a real frame that is halved.
    work: Vec<Complex32>,
    /// For real frames that are halved, the real and imaginary parts of `-i/2 · e^(-2πik/len)`.
    twiddles: Option<[Vec<f32>; 2]>,
    _input: PhantomData<T>,
}

/// Transforms each `len` items, real or complex, into `len` bins, unscaled. Any length works.
pub fn fft<T: Signal>(len: usize) -> Fft<T> {
    let real = size_of::<T>() == size_of::<f32>() && len <= MAX_FRAME;
    // Pairs of reals pass for complex items, which halves the work.
    let halved = real && len.is_multiple_of(2) && len >= LEAST_HALVED;
    let plan = Plan::new(if halved { len / 2 } else { len }, FftDirection::Forward);
    let part = |of_angle: fn(f64) -> f64| {
        (0..len / 2).map(|k| (-0.5 * of_angle(2.0 * PI * k as f64 / len as f64)) as f32).collect()
    };
    Fft {
        len,
        work: vec![Complex32::ZERO; if halved { len / 2 + 1 } else { 0 }],
        twiddles: halved.then(|| [part(f64::sin), part(f64::cos)]),
        plan,
        _input: PhantomData,
    }
}

/// Transforms each `len` bins back into `len` items, scaled so that it undoes [`fft`].
pub fn ifft(len: usize) -> impl Actor<Complex32, Output = Complex32> {
    let (mut plan, scale) = (Plan::new(len, FftDirection::Inverse), 1.0 / len as f32);
    batched(format!("ifft({len})"), Shape::new(len, len), move |input, output| {
        plan.run(input, output);
        vectorised!(_ => output.iter_mut().for_each(|item| *item *= scale));
    })
}

impl<T: Signal> Actor<T> for Fft<T> {
    type Output = Complex32;

    fn fire(&mut self, input: &[T], mut output: &mut [Complex32]) -> Result<(), BoxError> {
        if size_of::<T>() == size_of::<Complex32>() {
            self.plan.run(cast_slice(input), output);
            return Ok(());
        }
        // Zipping the chunks would divide twice, which shows in a short transform.
        for frame in cast_slice::<T, f32>(input).chunks(self.len) {
            let bins;
            (bins, output) = output.split_at_mut(self.len);
            if let Some(twiddles) = &self.twiddles {
                let half = self.len / 2;
                self.plan.run(cast_slice(frame), &mut self.work[..half]);
                self.work[half] = self.work[0];
                vectorised!(simd => untangle(simd, &self.work, twiddles, bins));
            } else {
                bins.iter_mut().zip(frame).for_each(|(bin, &x)| *bin = x.into());
                self.plan.transform.process_with_scratch(bins, &mut self.plan.scratch);
            }
        }
        Ok(())
    }

    fn shape(&self) -> Shape {
        Shape::new(self.len, self.len)
    }

    fn name(&self) -> String {
        format!("fft({})", self.len)
    }
}

/// Turns `packed`, the spectrum Z of a frame's pairs with its first bin repeated at the end, into the
/// frame's. With H half the length, the even items' spectrum is E = (Z[k] + Z*[H-k]) / 2, the odd
/// items' turned one is O = (Z[k] - Z*[H-k]) · twiddle[k], and bins k and k + H are E + O and E - O.
#[inline(always)]
fn untangle<S: Simd>(
    simd: S,
    packed: &[Complex32],
    twiddles: &[Vec<f32>; 2],
    bins: &mut [Complex32],
) {
    let (lanes, half) = (S::f32s::LEN, bins.len() / 2);
    let (low, high) = bins.split_at_mut(half);
    let whole = half / lanes * lanes;
    for k in (0..whole).step_by(lanes) {
        let (re, im) = load(simd, &packed[k..]);
        let (mirror_re, mirror_im) = load(simd, &packed[half + 1 - k - lanes..]);
        let (mirror_re, mirror_im) = (mirror_re.reverse(), mirror_im.reverse());
        let turn_re = S::f32s::from_slice(simd, &twiddles[0][k..][..lanes]);
        let turn_im = S::f32s::from_slice(simd, &twiddles[1][k..][..lanes]);
        let (even_re, even_im) = ((re + mirror_re) * 0.5, (im - mirror_im) * 0.5);
        let (apart_re, apart_im) = (re - mirror_re, im + mirror_im);
        let odd_re = apart_re.mul_sub(turn_re, apart_im * turn_im);
        let odd_im = apart_re.mul_add(turn_im, apart_im * turn_re);
        store::<S>(even_re + odd_re, even_im + odd_im, &mut low[k..]);
        store::<S>(even_re - odd_re, even_im - odd_im, &mut high[k..]);
    }
    for k in whole..half {
        let (bin, mirror) = (packed[k], packed[half - k].conj());
        let even = (bin + mirror) * 0.5;
        let odd = (bin - mirror) * Complex32::new(twiddles[0][k], twiddles[1][k]);
        (low[k], high[k]) = (even + odd, even - odd);
    }
}

/// The real and the imaginary parts of the first items.
#[inline(always)]
fn load<S: Simd>(simd: S, items: &[Complex32]) -> (S::f32s, S::f32s) {
    let (first, second) = cast_slice(&items[..S::f32s::LEN]).split_at(S::f32s::LEN);
    S::f32s::from_slice(simd, first).deinterleave(S::f32s::from_slice(simd, second))
}

#[inline(always)]
fn store<S: Simd>(re: S::f32s, im: S::f32s, items: &mut [Complex32]) {
    let (first, second) = cast_slice_mut(&mut items[..S::f32s::LEN]).split_at_mut(S::f32s::LEN);
    let (low, high) = re.interleave(im);
    low.store_slice(first);
    high.store_slice(second);
}

impl<T> fmt::Debug for Fft<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fft").field("len", &self.len).finish()
    }
}
