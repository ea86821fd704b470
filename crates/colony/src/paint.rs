//! How a world looks, in pictures and in the terminal alike.
//!
//! A quarter of the cells are holes at any moment, which drawn black would bury the colonies in
//! noise. So a hole is a dim shade of the colony around it, and outlines follow those territories.

use std::hint::select_unpredictable;

use rayon::prelude::*;
use tightloop_grid::{Colour, Size, Slot};

pub type Rgb = [u8; 3];

/// Land that no colony is near.
pub const GROUND: Rgb = [14, 16, 23];

/// Goes `share` 255ths of the way from one colour to another.
pub fn mix(from: Rgb, to: Rgb, share: u8) -> Rgb {
    let share = u32::from(share);
    std::array::from_fn(|channel| {
        ((u32::from(from[channel]) * (255 - share) + u32::from(to[channel]) * share) / 255) as u8
    })
}

/// A colony's colour, softened so that neighbours do not clash and dark blues stay visible.
pub fn tint(colour: Colour) -> Rgb {
    mix(colour.rgb(), [235, 228, 220], 56)
}

/// What one pixel shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spot {
    /// Whose territory it is.
    pub slot: Slot,
    /// From [`GROUND`] at 0 to the colony's [`tint`] at 255.
    pub light: u8,
}

/// A rectangle of pixels laid over the world.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub width: usize,
    pub height: usize,
    /// The position of its top left corner, in cells.
    pub origin: (f64, f64),
    /// Cells to a pixel.
    pub step: f64,
}

/// The three rows that a line of pixels is judged by, which are empty outside the world.
#[derive(Clone, Copy)]
struct Strip<'a> {
    rows: [&'a [Slot]; 3],
    /// The distance between them, and between the samples along each.
    reach: i64,
}

impl Window {
    /// The whole world, at `step` cells to a pixel.
    pub fn whole(size: Size, step: f64) -> Self {
        let pixels = |cells: u32| (f64::from(cells) / step).round().max(1.0) as usize;
        Self {
            width: pixels(size.width()),
            height: pixels(size.height()),
            origin: (0.0, 0.0),
            step,
        }
    }

    /// The cell under the middle of a pixel, which may lie outside the world.
    pub fn cell(&self, x: usize, y: usize) -> (i64, i64) {
        let along = |origin: f64, pixel| (origin + (pixel as f64 + 0.5) * self.step).floor() as i64;
        (along(self.origin.0, x), along(self.origin.1, y))
    }

    /// Every pixel, row by row, given the world's `rows` of owners.
    pub fn paint<'a>(&self, rows: impl Iterator<Item = &'a [Slot]>) -> Vec<Spot> {
        let rows = Vec::from_iter(rows);
        let mut spots = vec![Spot::default(); self.width * self.height];
        if spots.is_empty() {
            return spots;
        }
        let columns = Vec::from_iter((0..self.width).map(|x| self.cell(x, 0).0));
        // A terminal's worth of pixels is not worth sharing out.
        let lines_per_job = 50_000_usize.div_ceil(self.width);
        spots.par_chunks_mut(lines_per_job * self.width).enumerate().for_each(|(job, spots)| {
            // When magnified, most pixels show the same cell as the one above or to the left.
            let mut above: Option<(i64, &[Spot])> = None;
            for (y, line) in (job * lines_per_job..).zip(spots.chunks_mut(self.width)) {
                let row = self.cell(0, y).1;
                match above {
                    Some((same, above)) if same == row => line.copy_from_slice(above),
                    _ => self.paint_line(&rows, row, &columns, line),
                }
                above = Some((row, line));
            }
        });
        self.outline(&mut spots);
        spots
    }

    fn paint_line(&self, rows: &[&[Slot]], y: i64, columns: &[i64], line: &mut [Spot]) {
        let (strip, mut last) = (self.strip(rows, y), None);
        for (spot, &x) in line.iter_mut().zip(columns) {
            *spot = match last {
                Some((same, spot)) if same == x => spot,
                _ => last.insert((x, self.judge(strip, x))).1,
            };
        }
    }

    /// The pixel whose middle is that cell.
    pub fn look(&self, rows: &[&[Slot]], (x, y): (i64, i64)) -> Spot {
        self.judge(self.strip(rows, y), x)
    }

    fn strip<'a>(&self, rows: &[&'a [Slot]], y: i64) -> Strip<'a> {
        let reach = (self.step / 3.0).ceil() as i64;
        let row = |y: i64| rows.get(y as usize).copied().unwrap_or_default();
        Strip { rows: [y - reach, y, y + reach].map(row), reach }
    }

    /// Judges a pixel by nine cells: the cell's neighbours, or cells spread across a larger pixel.
    #[inline]
    fn judge(&self, Strip { rows, reach }: Strip<'_>, x: i64) -> Spot {
        let Some(&middle) = rows[1].get(x as usize) else { return Spot::default() };

        // Boyer and Moore's vote, which an occupied middle cell wins outright when seen close up.
        let (mut slot, mut lead, mut living) = (middle, 0, 0);
        for row in rows {
            for x in [x - reach, x, x + reach] {
                let sample = row.get(x as usize).copied().unwrap_or(middle);
                let votes = u8::from(sample != Slot::EMPTY);
                slot = select_unpredictable((lead == 0) & (votes > 0), sample, slot);
                lead += select_unpredictable(sample == slot, votes as i8, -(votes as i8));
                living += votes;
            }
        }
        match (self.step < 1.5, middle) {
            (true, Slot::EMPTY) => Spot { slot, light: 22 * living },
            (true, _) => Spot { slot: middle, light: 129 + 14 * living },
            (false, _) => Spot { slot, light: 30 + 25 * living },
        }
    }

    /// Darkens the pixels that have another colony to their right or below.
    fn outline(&self, spots: &mut [Spot]) {
        let kept = if self.step < 1.0 { 90 } else { 170 };
        for at in 0..spots.len() {
            let foreign = |other: usize| {
                spots.get(other).is_some_and(|it| ![Slot::EMPTY, spots[at].slot].contains(&it.slot))
            };
            if foreign(at + self.width) || foreign(at + 1) && (at + 1) % self.width != 0 {
                spots[at].light = (u16::from(spots[at].light) * kept / 255) as u8;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tightloop_grid::{Founder, World};

    use super::*;

    #[test]
    fn colonies_are_bright_inside_outlined_where_they_meet_and_absent_elsewhere() {
        let size = Size::new(40, 20).unwrap();
        let mut world = World::builder().size(size).founders(0).build().unwrap();
        let [left, right] =
            [10, 20].map(|x| world.spawn(Founder::at(x, 10).radius(6)).unwrap().profile.slot);
        let spots = Window::whole(size, 0.5).paint(world.rows());
        let across = &spots[20 * 80..][..80];
        assert_eq!(across[20], Spot { slot: left, light: 255 });
        assert_eq!(across[40], Spot { slot: right, light: 255 });
        assert!(across[27].slot == left && across[27].light < 128);
        assert_eq!(across[70].slot, Slot::EMPTY);
    }
}
