//! The viewer's colours, and its small recurring shapes.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding};
use tightloop_grid::{ColonyId, Colour};

use crate::paint::{self, Rgb};

pub const GROUND: Color = rgb(paint::GROUND);
pub const BAR: Color = rgb([28, 32, 44]);
pub const RULE: Color = rgb([52, 58, 76]);
pub const FAINT: Color = rgb([128, 136, 156]);
pub const INK: Color = rgb([215, 220, 230]);
pub const ACCENT: Color = rgb([122, 200, 235]);
pub const GOOD: Color = rgb([135, 215, 145]);
pub const WARNING: Color = rgb([240, 195, 105]);
pub const BAD: Color = rgb([240, 120, 120]);

const fn rgb([red, green, blue]: Rgb) -> Color {
    Color::Rgb(red, green, blue)
}

pub fn tint(colour: Colour) -> Color {
    rgb(paint::tint(colour))
}

/// The `light` of a colony, which is dimmed while another is selected.
pub fn prominence(selected: Option<ColonyId>, colony: ColonyId, light: u8) -> u8 {
    if selected.is_some_and(|selected| selected != colony) { light / 5 * 2 } else { light }
}

/// Fills `area` with half blocks: two pixels to a character, one above the other.
pub fn pixels(area: Rect, buffer: &mut Buffer, colour: impl Fn(usize, usize) -> Rgb) {
    for at in area.positions() {
        let (x, y) = (usize::from(at.x - area.x), 2 * usize::from(at.y - area.y));
        buffer[at].set_char('▀').set_fg(rgb(colour(x, y))).set_bg(rgb(colour(x, y + 1)));
    }
}

pub fn panel(title: &str) -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(RULE)
        .padding(Padding::horizontal(1))
        .title(Line::from(format!(" {title} ")).fg(FAINT))
}

/// A bar of `width` characters, of which `share` is lit.
pub fn gauge(share: f32, width: usize, colour: Color) -> [Span<'static>; 2] {
    let halves = (share.clamp(0.0, 1.0) * 2.0 * width as f32).round() as usize;
    let lit = "━".repeat(halves / 2) + &"╸".repeat(halves % 2);
    [lit.fg(colour), "─".repeat(width - halves.div_ceil(2)).fg(RULE)]
}
