//! The world itself, in half blocks.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;
use tightloop_grid::ColonyId;
use tightloop_grid::frame::Picture;

use super::theme;
use crate::paint::{GROUND, Spot, Window, mix, tint};

pub struct Map<'a> {
    pub picture: &'a Picture,
    pub window: Window,
    /// The colony that stands out.
    pub selected: Option<ColonyId>,
}

impl Widget for Map<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let spots = self.window.paint(self.picture.rows());
        theme::pixels(area, buffer, |x, y| {
            let Spot { slot, light } = spots[y * self.window.width + x];
            self.picture.colony(slot).map_or(GROUND, |colony| {
                mix(GROUND, tint(colony.colour), theme::prominence(self.selected, colony.id, light))
            })
        });
    }
}
