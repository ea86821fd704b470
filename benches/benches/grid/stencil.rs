//! The baseline of a tick, since no library runs these rules: a pass over three `f32` planes with
//! one five-point blur and two multiply-adds a cell, vectorised for this processor.

use std::cell::LazyCell;
use std::time::Duration;

use fearless_simd::{Level, dispatch, prelude::*};
use tightloop::grid::Size;
use tightloop_benches::time;

use crate::fixture::pool;

/// The most lanes of any instruction set. Rows are padded to this, so that they start a cache line.
const LANES: usize = 16;

struct Planes {
    stride: usize,
    cells: usize,
    /// Each starts with enough slack to be aligned, and a row of margin lies above and below.
    storage: [Vec<f32>; 3],
}

impl Planes {
    fn new(size: Size) -> Self {
        let stride = (size.width() as usize).next_multiple_of(LANES);
        let cells = stride * size.height() as usize;
        Self {
            stride,
            cells,
            storage: std::array::from_fn(|_| vec![1.0; cells + 2 * stride + LANES]),
        }
    }

    /// Blurs the first plane into the second, relaxes the third towards it, and swaps the first two.
    fn pass(&mut self, threads: usize) {
        let Self { stride, cells, .. } = *self;
        let [from, to, field] = self.storage.each_mut().map(|plane| {
            let slack = plane.as_ptr().align_offset(4 * LANES);
            &mut plane[slack..][..cells + 2 * stride]
        });
        let (to, field) = (&mut to[stride..][..cells], &mut field[stride..][..cells]);
        let band = |from: &[f32], to: &mut [f32], field: &mut [f32]| {
            dispatch!(Level::new(), simd => blur(simd, stride, from, to, field));
        };
        if threads == 1 {
            band(from, to, field);
        } else {
            let half = (cells / 2).next_multiple_of(LANES);
            let ((top, bottom), (upper, lower)) = (to.split_at_mut(half), field.split_at_mut(half));
            rayon::join(|| band(from, top, upper), || band(&from[half..], bottom, lower));
        }
        self.storage.swap(0, 1);
    }
}

#[inline(always)]
fn blur<S: Simd>(simd: S, stride: usize, from: &[f32], to: &mut [f32], field: &mut [f32]) {
    let (lanes, len) = (S::f32s::LEN, to.len());
    let [north, west, centre, east, south] =
        [0, stride - 1, stride, stride + 1, 2 * stride].map(|offset| &from[offset..][..len]);
    let outputs = to.chunks_exact_mut(lanes).zip(field.chunks_exact_mut(lanes));
    let across = west.chunks_exact(lanes).zip(east.chunks_exact(lanes));
    let down = north.chunks_exact(lanes).zip(south.chunks_exact(lanes));
    for (((to, field), centre), ((west, east), (north, south))) in
        outputs.zip(centre.chunks_exact(lanes)).zip(across.zip(down))
    {
        let around = (S::f32s::from_slice(simd, west) + S::f32s::from_slice(simd, east))
            + (S::f32s::from_slice(simd, north) + S::f32s::from_slice(simd, south));
        let blurred = S::f32s::from_slice(simd, centre).mul_add(0.5, around * 0.125);
        blurred.mul_add(0.75, 0.25).store_slice(to);
        S::f32s::from_slice(simd, field).mul_add(0.5, blurred).store_slice(field);
    }
}

/// A contestant whose operation is `passes` passes on one or two threads.
pub fn passes(passes: u64, size: Size, threads: usize) -> impl FnMut(u64) -> Duration {
    let mut fixture = LazyCell::new(move || (pool(threads), Planes::new(size)));
    move |n| {
        let (pool, planes) = &mut *fixture;
        let elapsed = pool.install(|| time(|| (0..n * passes).for_each(|_| planes.pass(threads))));
        // A uniform plane stays as it is, and the third settles at twice that.
        let middle = planes.stride + planes.cells / 2;
        assert_eq!(planes.storage.each_ref().map(|plane| plane[middle]), [1.0, 1.0, 2.0]);
        elapsed
    }
}
