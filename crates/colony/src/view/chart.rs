//! Each colony's share of the world over the last while, stacked with the oldest at the bottom.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Widget;
use tightloop_grid::{ColonyId, Size};

use super::theme::{self, FAINT};
use crate::history::{Census, History};
use crate::paint::{GROUND, Rgb, mix, tint};
use crate::text::grouped;

/// The colonies that are too small to be listed.
const OTHERS: Rgb = [62, 68, 86];

pub struct Populations<'a> {
    pub history: &'a History,
    pub size: Size,
    /// The colony that stands out.
    pub selected: Option<ColonyId>,
}

impl Populations<'_> {
    /// One column of pixels, from the bottom. Bands thinner than a pixel blend.
    fn column(&self, census: &Census, height: usize) -> Vec<Rgb> {
        let mut colonies = Vec::from_iter(&census.largest);
        colonies.sort_unstable_by_key(|colony| colony.id);
        let listed: u64 = colonies.iter().map(|colony| u64::from(colony.population)).sum();
        let bands = colonies.into_iter().map(|colony| {
            let light = theme::prominence(self.selected, colony.id, u8::MAX);
            (colony.population.into(), mix(GROUND, tint(colony.colour), light))
        });

        let mut pixels = vec![GROUND.map(f32::from); height];
        let mut floor = 0.0;
        for (cells, colour) in bands.chain([(census.occupied - listed, OTHERS)]) {
            let ceiling = floor + cells as f32 / self.size.cells() as f32 * height as f32;
            let touched = pixels.iter_mut().enumerate().take(ceiling.ceil() as usize);
            for (y, pixel) in touched.skip(floor as usize) {
                let cover = ceiling.min(y as f32 + 1.0) - floor.max(y as f32);
                for channel in 0..3 {
                    pixel[channel] +=
                        cover * (f32::from(colour[channel]) - f32::from(GROUND[channel]));
                }
            }
            floor = ceiling;
        }
        pixels.into_iter().map(|pixel| pixel.map(|channel| channel as u8)).collect()
    }
}

impl Widget for Populations<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let censuses = &self.history.censuses;
        let Some((first, last)) = censuses.front().zip(censuses.back()) else { return };
        let label = |tick: u64| Line::from(format!(" tick {} ", grouped(tick))).fg(FAINT);
        let frame = theme::panel("Populations, as shares of the world")
            .title_bottom(label(first.tick))
            .title_bottom(label(last.tick).right_aligned());
        let inner = frame.inner(area);
        frame.render(area, buffer);

        let (width, height) = (usize::from(inner.width), 2 * usize::from(inner.height));
        let census = |x: usize| &censuses[((x + 1) * censuses.len() - 1) / width];
        let columns = Vec::from_iter((0..width).map(|x| self.column(census(x), height)));
        theme::pixels(inner, buffer, |x, y| columns[x][height - 1 - y]);
    }
}
