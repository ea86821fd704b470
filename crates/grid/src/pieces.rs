//! Finds the connected pieces of one colony, by joining the runs of its cells from row to row.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use crate::colony::Slot;
use crate::planes::{Bounds, Layout, prefetch};
use crate::simd::{InstructionSet, MAX_LANES};

/// How many rows ahead a survey fetches. The pass over the cells has left them in no near cache.
const ROWS_AHEAD: usize = 6;

/// Cells of one row that follow each other.
#[derive(Clone, Copy, Debug)]
struct Run {
    start: u32,
    len: u16,
    /// Who is to have these cells.
    heir: Slot,
    /// An earlier run of the same piece, or for a piece's first run, minus its number of cells.
    link: i32,
}

impl Run {
    fn end(self) -> u32 {
        self.start + u32::from(self.len)
    }
}

/// The runs of the last colony that was surveyed.
#[derive(Debug, Default)]
pub(crate) struct Pieces {
    runs: Vec<Run>,
}

impl Pieces {
    /// Reserves room for the worst case, a chessboard. Pages that are never used cost nothing.
    pub fn new(layout: &Layout) -> Self {
        let (width, height) = layout.size.into();
        Self { runs: Vec::with_capacity((u32::div_ceil(width, 2) * height) as usize) }
    }

    /// Finds the 8-connected pieces of `slot`, whose cells all lie within `bounds`.
    pub fn survey(
        &mut self,
        layout: &Layout,
        owners: &[u16],
        slot: Slot,
        bounds: Bounds,
        instructions: InstructionSet,
    ) {
        self.runs.clear();
        let mut above = 0..0;
        dispatch!(instructions.level, simd => {
            for row in bounds.rows(layout) {
                let first = self.runs.len();
                let ahead = row.start + ROWS_AHEAD * layout.stride;
                prefetch(owners, ahead, row.len() + MAX_LANES);
                self.find_runs(simd, owners, slot, row);
                self.join_rows(above, first..self.runs.len(), layout.stride as u32);
                above = first..self.runs.len();
            }
        });
    }

    /// Asks `heir` who is to have each piece, given its size and whether it is the largest.
    pub fn allot(&mut self, mut heir: impl FnMut(u32, bool) -> Slot) {
        let largest = self.runs.iter().min_by_key(|run| run.link).map(|run| run.start);
        for index in 0..self.runs.len() {
            let run = self.runs[index];
            self.runs[index].heir = match usize::try_from(run.link) {
                Ok(earlier) => self.runs[earlier].heir,
                Err(_) => heir(run.link.unsigned_abs(), Some(run.start) == largest),
            };
        }
    }

    /// The cells of each run, and who is to have them.
    pub fn runs(&self) -> impl Iterator<Item = (Range<usize>, Slot)> {
        self.runs.iter().map(|run| (run.start as usize..run.end() as usize, run.heir))
    }

    #[inline(always)]
    fn find_runs<S: Simd>(&mut self, simd: S, owners: &[u16], slot: Slot, row: Range<usize>) {
        let lanes = S::u16s::LEN;
        let (mut inside, mut start) = (0, 0);
        // The scan includes the cell after the row, which is not the colony's and ends any run.
        for at in (row.start..=row.end).step_by(lanes) {
            let owned =
                S::u16s::from_slice(simd, &owners[at..at + lanes]).simd_eq(slot.0).to_bitmask();
            let within = (1 << (row.end + 1 - at).min(lanes)) - 1;
            let mut edges = (owned ^ (owned << 1 | inside)) & within;
            while edges != 0 {
                let edge = at as u32 + edges.trailing_zeros();
                if inside == 1 {
                    let len = (edge - start) as u16;
                    self.runs.push(Run { start, len, heir: slot, link: -i32::from(len) });
                }
                (inside, start) = (inside ^ 1, edge);
                edges &= edges - 1;
            }
        }
    }

    /// Joins the runs of two successive rows wherever they touch, even by a corner.
    fn join_rows(&mut self, mut above: Range<usize>, mut below: Range<usize>, stride: u32) {
        while !above.is_empty() && !below.is_empty() {
            let (upper, lower) = (self.runs[above.start], self.runs[below.start]);
            if upper.start + stride <= lower.end() && lower.start <= upper.end() + stride {
                self.join(above.start, below.start);
            }
            let upper_ends_first = upper.end() + stride < lower.end();
            above.start += usize::from(upper_ends_first);
            below.start += usize::from(!upper_ends_first);
        }
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b {
            let (first, later) = (a.min(b), a.max(b));
            self.runs[first].link += self.runs[later].link;
            self.runs[later].link = first as i32;
        }
    }

    /// The first run of the piece, halving the path to it on the way.
    fn root(&mut self, mut run: usize) -> usize {
        while let Ok(parent) = usize::try_from(self.runs[run].link) {
            let Ok(grandparent) = usize::try_from(self.runs[parent].link) else { return parent };
            self.runs[run].link = grandparent as i32;
            run = grandparent;
        }
        run
    }
}
