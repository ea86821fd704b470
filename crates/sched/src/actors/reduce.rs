//! One output for each frame.
//!
//! A frame's items are folded in the same order whether it comes alone or in a batch.

use fearless_simd::prelude::*;

use super::closures::batched;
use crate::pipeline::{Actor, Sample, Shape};

/// The most `f32` lanes that any instruction set has.
pub(super) const MAX_LANES: usize = 16;
/// Long frames are summed in runs of this many items, so that small items are not rounded away.
const RUN: usize = 2048;

trait Reduction: 'static {
    const NAME: &str;
    /// An item, and a partial result, that changes nothing.
    const NEUTRAL: f32;

    fn merge<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s;

    #[inline(always)]
    fn absorb<S: Simd>(partial: S::f32s, items: S::f32s) -> S::f32s {
        Self::merge::<S>(partial, items)
    }

    #[inline(always)]
    fn conclude<S: Simd>(total: S::f32s, _frame: f32) -> S::f32s {
        total
    }
}

enum Mean {}
enum Rms {}
enum Min {}
enum Max {}

impl Reduction for Mean {
    const NAME: &str = "mean";
    const NEUTRAL: f32 = 0.0;

    #[inline(always)]
    fn merge<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
        a + b
    }

    #[inline(always)]
    fn conclude<S: Simd>(total: S::f32s, frame: f32) -> S::f32s {
        total / frame
    }
}

impl Reduction for Rms {
    const NAME: &str = "rms";
    const NEUTRAL: f32 = 0.0;

    #[inline(always)]
    fn merge<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
        a + b
    }

    #[inline(always)]
    fn absorb<S: Simd>(partial: S::f32s, items: S::f32s) -> S::f32s {
        items.mul_add(items, partial)
    }

    #[inline(always)]
    fn conclude<S: Simd>(total: S::f32s, frame: f32) -> S::f32s {
        (total / frame).sqrt()
    }
}

impl Reduction for Min {
    const NAME: &str = "min";
    const NEUTRAL: f32 = f32::NAN;

    #[inline(always)]
    fn merge<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
        a.min_precise(b)
    }
}

impl Reduction for Max {
    const NAME: &str = "max";
    const NEUTRAL: f32 = f32::NAN;

    #[inline(always)]
    fn merge<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
        a.max_precise(b)
    }
}

/// Folds neighbouring lanes: those of `a` into the low half, and those of `b` into the high.
#[inline(always)]
fn fold<S: Simd, R: Reduction>(a: S::f32s, b: S::f32s) -> S::f32s {
    let (even, odd) = a.deinterleave(b);
    R::merge::<S>(even, odd)
}

/// Each lane's partial result, for `N` runs of `len` items that start `stride` apart.
#[inline(always)]
fn partials<S: Simd, R: Reduction, const N: usize>(
    simd: S,
    items: &[f32],
    stride: usize,
    len: usize,
) -> [S::f32s; N] {
    let lanes = S::f32s::LEN;
    let neutral = S::f32s::splat(simd, R::NEUTRAL);
    let mut partials = [neutral; N];
    let mut runs = [items; N];
    for (number, run) in runs.iter_mut().enumerate() {
        *run = &items[number * stride..][..len];
    }
    for vector in 0..len / lanes {
        for (partial, run) in partials.iter_mut().zip(runs) {
            let items = S::f32s::from_slice(simd, &run[vector * lanes..][..lanes]);
            *partial = R::absorb::<S>(*partial, items);
        }
    }
    let rest = len % lanes;
    if rest > 0 {
        let wanted = S::f32s::from_fn(simd, |lane| lane as f32).simd_lt(rest as f32);
        for (number, partial) in partials.iter_mut().enumerate() {
            let tail = load_padded(simd, &items[number * stride + len - rest..]);
            *partial = R::absorb::<S>(*partial, wanted.select(tail, neutral));
        }
    }
    partials
}

/// The first vector of `items`, with zeros where they run out.
#[inline(always)]
pub(super) fn load_padded<S: Simd>(simd: S, items: &[f32]) -> S::f32s {
    if let Some(whole) = items.get(..S::f32s::LEN) {
        return S::f32s::from_slice(simd, whole);
    }
    let mut vector = S::f32s::splat(simd, 0.0);
    vector.as_mut_slice()[..items.len()].copy_from_slice(items);
    vector
}

#[inline(always)]
fn reduce<S: Simd, R: Reduction>(simd: S, frame: usize, mut input: &[f32], mut output: &mut [f32]) {
    let lanes = S::f32s::LEN;
    // As many frames as there are lanes share one tree, and fill one vector of results.
    while frame <= RUN && output.len() >= lanes {
        let mut tree = [S::f32s::splat(simd, 0.0); MAX_LANES / 4];
        for (number, branch) in tree[..lanes / 4].iter_mut().enumerate() {
            let [a, b, c, d] =
                partials::<S, R, 4>(simd, &input[4 * number * frame..], frame, frame);
            *branch = fold::<S, R>(fold::<S, R>(a, b), fold::<S, R>(c, d));
        }
        for level in (0..(lanes / 4).ilog2()).rev() {
            for pair in 0..1 << level {
                tree[pair] = fold::<S, R>(tree[2 * pair], tree[2 * pair + 1]);
            }
        }
        R::conclude::<S>(tree[0], frame as f32).store_slice(&mut output[..lanes]);
        (input, output) = (&input[lanes * frame..], &mut output[lanes..]);
    }
    for (number, result) in output.iter_mut().enumerate() {
        let (start, end) = (number * frame, (number + 1) * frame);
        let mut total = S::f32s::splat(simd, R::NEUTRAL);
        for run in (start..end).step_by(RUN) {
            let [partial] = partials::<S, R, 1>(simd, &input[run..], 0, RUN.min(end - run));
            total = R::merge::<S>(total, partial);
        }
        for _ in 0..lanes.ilog2() {
            total = fold::<S, R>(total, total);
        }
        *result = R::conclude::<S>(total, frame as f32).as_slice()[0];
    }
}

/// For frames that would fill little of a vector: each lane takes one frame, an item at a time.
#[inline(always)]
fn reduce_across<S: Simd, R: Reduction, const FRAME: usize>(
    simd: S,
    input: &[f32],
    output: &mut [f32],
) {
    let lanes = S::f32s::LEN;
    let mut padded = [[0.0; FRAME]; MAX_LANES];
    for (frames, results) in
        input.as_chunks::<FRAME>().0.chunks(lanes).zip(output.chunks_mut(lanes))
    {
        if frames.len() < lanes {
            padded[..frames.len()].copy_from_slice(frames);
        }
        let frames = frames.get(..lanes).unwrap_or(&padded[..lanes]);
        let mut total = S::f32s::splat(simd, R::NEUTRAL);
        #[expect(clippy::needless_range_loop, reason = "it indexes each frame, not the frames")]
        for item in 0..FRAME {
            total = R::absorb::<S>(total, S::f32s::from_fn(simd, |lane| frames[lane][item]));
        }
        let total = R::conclude::<S>(total, FRAME as f32);
        if results.len() == lanes {
            total.store_slice(results);
        } else {
            results.copy_from_slice(&total.as_slice()[..results.len()]);
        }
    }
}

fn reduction<R: Reduction>(frame: usize) -> impl Actor<f32, Output = f32> {
    batched(format!("{}({frame})", R::NAME), Shape::new(frame, 1), move |input, output| {
        // Short frames spend more on their loops than in them, unless the length is a constant.
        match frame {
            1 => vectorised!(simd => reduce_across::<_, R, 1>(simd, input, output)),
            2 => vectorised!(simd => reduce_across::<_, R, 2>(simd, input, output)),
            3 => vectorised!(simd => reduce_across::<_, R, 3>(simd, input, output)),
            4 => vectorised!(simd => reduce_across::<_, R, 4>(simd, input, output)),
            5 => vectorised!(simd => reduce_across::<_, R, 5>(simd, input, output)),
            16 => vectorised!(simd => reduce::<_, R>(simd, 16, input, output)),
            32 => vectorised!(simd => reduce::<_, R>(simd, 32, input, output)),
            64 => vectorised!(simd => reduce::<_, R>(simd, 64, input, output)),
            128 => vectorised!(simd => reduce::<_, R>(simd, 128, input, output)),
            _ => vectorised!(simd => reduce::<_, R>(simd, frame, input, output)),
        }
    })
}

/// The mean of each `frame` items.
pub fn mean(frame: usize) -> impl Actor<f32, Output = f32> {
    reduction::<Mean>(frame)
}

/// The root mean square of each `frame` items.
pub fn rms(frame: usize) -> impl Actor<f32, Output = f32> {
    reduction::<Rms>(frame)
}

/// The least of each `frame` items, ignoring NaNs.
pub fn min(frame: usize) -> impl Actor<f32, Output = f32> {
    reduction::<Min>(frame)
}

/// The greatest of each `frame` items, ignoring NaNs.
pub fn max(frame: usize) -> impl Actor<f32, Output = f32> {
    reduction::<Max>(frame)
}

/// The first of each `factor` items, unfiltered. [`downsample`](super::downsample) avoids aliasing.
pub fn decimate<T: Sample>(factor: usize) -> impl Actor<T, Output = T> {
    batched(format!("decimate({factor})"), Shape::new(factor, 1), move |input: &[T], output| {
        output.iter_mut().zip(input.chunks_exact(factor)).for_each(|(y, frame)| *y = frame[0]);
    })
}
