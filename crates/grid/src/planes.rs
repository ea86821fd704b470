//! How cells are laid out in memory.
//!
//! Each property of the cells is one flat array, a *plane*. Rows follow each other with one wall
//! cell between them, and a margin of walls lies above and below. So a neighbour is always a fixed
//! offset away, and vectors run across the ends of rows whatever the width.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use bytemuck::{Pod, Zeroable};

use crate::colony::Slot;
use crate::size::Size;

/// Cells that go through all phases together, few enough to stay in the first-level cache.
pub(crate) const CHUNK: usize = 1024;

/// One plane's values for one chunk.
pub(crate) type Chunk<T> = [T; CHUNK];

/// The eight headings as steps in x and y, in the order of a genome's weights. The first four are
/// the cardinal ones, and `heading ^ 1` is the opposite.
pub(crate) const HEADINGS: [(i32, i32); 8] =
    [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (-1, 1), (1, -1)];

/// Converts between positions and indices into a plane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub size: Size,
    /// The distance between vertical neighbours.
    pub stride: usize,
    /// The index of the top left cell, which is also the length of each margin.
    pub origin: usize,
    /// How many chunks cover the cells.
    pub chunks: usize,
    /// The offset of the neighbour in each of the [`HEADINGS`].
    pub steps: [isize; 8],
    /// 2⁴⁰ / `stride`, rounded up: exact division for indices below 2⁴⁰ / `stride`.
    reciprocal: u64,
}

impl Layout {
    pub fn new(size: Size) -> Self {
        let stride = size.width() as usize + 1;
        Self {
            size,
            stride,
            origin: (stride + 1).next_multiple_of(size_of::<Line>()),
            chunks: (stride * size.height() as usize).div_ceil(CHUNK),
            steps: HEADINGS.map(|(dx, dy)| dx as isize + dy as isize * stride as isize),
            reciprocal: (1_u64 << 40).div_ceil(stride as u64),
        }
    }

    /// The indices that the chunks cover.
    pub fn body(&self) -> Range<usize> {
        self.origin..self.origin + self.chunks * CHUNK
    }

    #[inline(always)]
    pub fn index(&self, x: u32, y: u32) -> usize {
        self.origin + y as usize * self.stride + x as usize
    }

    #[inline(always)]
    pub fn position(&self, index: usize) -> (u32, u32) {
        let offset = index - self.origin;
        let y = ((offset as u64 * self.reciprocal) >> 40) as usize;
        ((offset - y * self.stride) as u32, y as u32)
    }

    /// The indices of row `y`.
    pub fn row(&self, y: u32) -> Range<usize> {
        self.index(0, y)..self.index(self.size.width(), y)
    }

    /// The indices of each row, from the top.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + use<> {
        let layout = *self;
        (0..self.size.height()).map(move |y| layout.row(y))
    }

    /// The indices of the cells within `radius` of (`x`, `y`), a row at a time.
    pub fn disc(&self, x: u32, y: u32, radius: u32) -> impl Iterator<Item = Range<usize>> + use<> {
        let layout = *self;
        let radius = radius.min(2 * Size::MAX_SIDE);
        (y.saturating_sub(radius)..(y + radius + 1).min(self.size.height())).map(move |row| {
            let half = (radius.pow(2) - row.abs_diff(y).pow(2)).isqrt();
            let end = (x + half + 1).min(layout.size.width());
            layout.index(x.saturating_sub(half), row)..layout.index(end, row)
        })
    }

    /// The chunk of `plane` that starts at `start`, as seen one step along `heading`.
    #[inline(always)]
    pub fn beside<'a, T>(&self, plane: &'a [T], start: usize, heading: usize) -> &'a Chunk<T> {
        chunk_at(plane, start.wrapping_add_signed(self.steps[heading]))
    }

    /// That chunk's neighbours to the east, west, south and north.
    #[inline(always)]
    pub fn cardinals<'a, T>(&self, plane: &'a [T], start: usize) -> [&'a Chunk<T>; 4] {
        let beside = |heading| self.beside(plane, start, heading);
        [beside(0), beside(1), beside(2), beside(3)]
    }
}

#[inline(always)]
pub(crate) fn chunk_at<T>(plane: &[T], start: usize) -> &Chunk<T> {
    plane[start..].first_chunk().expect("the margins cover every neighbour")
}

/// Starts to fetch `len` values from `start` into the cache. They may lie beyond the end of `plane`.
#[inline(always)]
pub(crate) fn prefetch<T>(plane: &[T], start: usize, len: usize) {
    for offset in (0..len).step_by(size_of::<Line>() / size_of::<T>()) {
        tightloop_sync::prefetch::for_reading(plane.as_ptr().wrapping_add(start + offset).cast());
    }
}

/// A cache line.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// One value for each cell and wall, aligned so that every chunk starts a cache line.
#[derive(Clone, Debug)]
pub(crate) struct Plane<T>(Box<[Line]>, PhantomData<T>);

impl<T: Pod> Plane<T> {
    pub fn filled(layout: &Layout, value: T) -> Self {
        let mut line = Line::zeroed();
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut line)).fill(value);
        let bytes = (layout.body().end + layout.origin) * size_of::<T>();
        Self(vec![line; bytes / size_of::<Line>()].into(), PhantomData)
    }

    /// A plane that has `inside` for every cell and `wall` everywhere else.
    pub fn walled(layout: &Layout, inside: T, wall: T) -> Self {
        let mut plane = Self::filled(layout, wall);
        layout.rows().for_each(|row| plane[row].fill(inside));
        plane
    }

    pub fn chunks_mut(&mut self, layout: &Layout) -> &mut [Chunk<T>] {
        self[layout.body()].as_chunks_mut().0
    }
}

impl<T: Pod> Deref for Plane<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Plane<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// The state of every cell at one tick. Levels run from 0 to 255.
///
/// Walls have no toxin and no scent. Their other values are never used.
#[derive(Clone, Debug)]
pub(crate) struct Planes {
    pub owner: Plane<u16>,
    /// The slot whose scent is strongest. It is only ever compared, so it may outlive its colony.
    pub source: Plane<u16>,
    pub age: Plane<u8>,
    pub nutrient: Plane<u8>,
    pub toxin: Plane<u8>,
    pub scent: Plane<u8>,
}

impl Planes {
    /// Empty land, full of nutrient.
    pub fn new(layout: &Layout) -> Self {
        Self {
            owner: Plane::walled(layout, Slot::EMPTY.0, Slot::WALL.0),
            source: Plane::filled(layout, Slot::EMPTY.0),
            age: Plane::filled(layout, 0),
            nutrient: Plane::filled(layout, u8::MAX),
            toxin: Plane::filled(layout, 0),
            scent: Plane::filled(layout, 0),
        }
    }
}

/// A rectangle of cells, stored as left, top, -right and -bottom so that a union is one minimum.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds([i16; 4]);

impl Default for Bounds {
    /// No cells.
    fn default() -> Self {
        Self([i16::MAX; 4])
    }
}

impl Bounds {
    #[inline(always)]
    pub fn cell((x, y): (u32, u32)) -> Self {
        Self([x as i16, y as i16, -(x as i16), -(y as i16)])
    }

    /// The cells of `span`, which lies within one row.
    pub fn span(layout: &Layout, span: &Range<usize>) -> Self {
        Self::cell(layout.position(span.start)).union(Self::cell(layout.position(span.end - 1)))
    }

    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|side| self.0[side].min(other.0[side])))
    }

    /// The indices of the rectangle's cells, a row at a time.
    pub fn rows(self, layout: &Layout) -> impl Iterator<Item = Range<usize>> + use<> {
        let (layout, [left, top, right, bottom]) = (*layout, self.0);
        (top..=-bottom).map(move |y| {
            layout.index(left as u32, y as u32)..layout.index(-right as u32 + 1, y as u32)
        })
    }
}
