//! Where everything goes on the screen, and the lines at its top and bottom.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Block, Clear};
use tightloop_grid::Size;

use super::chart::Populations;
use super::map::Map;
use super::theme::{ACCENT, BAD, BAR, FAINT, GOOD, GROUND, INK, WARNING};
use super::{Viewer, panels};
use crate::text::{grouped, printable};

const HINTS: [(&str, &str); 7] = [
    ("?", "help"),
    ("space", "pause"),
    ("[ ]", "speed"),
    ("+ -", "zoom"),
    ("tab", "select"),
    ("s", "spawn"),
    ("q", "quit"),
];

impl Viewer {
    pub(super) fn draw(&mut self, frame: &mut Frame<'_>) {
        frame.render_widget(Block::new().bg(GROUND), frame.area());
        let [top, body, bottom] =
            frame.area().layout(&Layout::vertical([Length(1), Fill(1), Length(1)]));
        self.draw_world(frame, body);
        frame.render_widget(self.status_line(top.width).bg(BAR), top);
        frame.render_widget(self.message_line().bg(BAR), bottom);
        if self.show_help {
            let (help, width, height) = panels::help();
            let area = body.centered(Length(width), Length(height));
            frame.render_widget(Clear, area);
            frame.render_widget(help, area);
        }
    }

    fn draw_world(&mut self, frame: &mut Frame<'_>, body: Rect) {
        let Some((picture, census)) = self.client.picture().zip(self.history.censuses.back())
        else {
            let waiting = format!("waiting for a world at {}", self.client.endpoint);
            let line = Line::from(printable(&waiting)).fg(FAINT).centered();
            return frame.render_widget(line, body.centered_vertically(Length(1)));
        };
        let [map, chart, side] = self.divide(body, picture.size());
        let selected = self.selected.as_ref().map(|details| details.colony.profile.id);

        self.camera.mount(map, picture.size());
        let window = self.camera.window();
        frame.render_widget(Map { picture, window, selected }, map);
        frame.render_widget(
            Populations { history: &self.history, size: picture.size(), selected },
            chart,
        );
        match &self.selected {
            Some(details) => {
                let (inspector, height) = panels::inspector(details, picture);
                self.scroll = self.scroll.min(height.saturating_sub(side.height));
                frame.render_widget(inspector.scroll((self.scroll, 0)), side);
            }
            None => frame.render_widget(panels::ranking(census), side),
        }
    }

    /// The areas of the map, the chart and the side panel. The chart takes the rows that the
    /// world's shape leaves over, within reason, and a small screen is all map.
    fn divide(&self, body: Rect, size: Size) -> [Rect; 3] {
        let roomy = body.width >= 3 * panels::WIDTH;
        let side = self.show_panels && (roomy || self.selected.is_some());
        let [main, side] = body
            .layout(&Layout::horizontal([Fill(1), Length(if side { panels::WIDTH } else { 0 })]));
        let needed = (u32::from(main.width) * size.height()).div_ceil(2 * size.width());
        let spare = main.height.saturating_sub(needed.try_into().unwrap_or(u16::MAX));
        let chart = match main.height {
            20.. if self.show_panels => spare.clamp(main.height / 4, main.height / 2),
            _ => 0,
        };
        let [map, chart] = main.layout(&Layout::vertical([Fill(1), Length(chart)]));
        [map, chart, side]
    }

    fn status_line(&self, width: u16) -> Line<'static> {
        let state = match (&self.offline, self.status.paused) {
            (Some(_), _) => " OFFLINE ".bg(BAD),
            (None, true) => " PAUSED ".bg(WARNING),
            (None, false) => " LIVE ".bg(GOOD),
        };
        let mut line = Line::from(state.fg(GROUND).bold());
        if let Some((picture, census)) = self.client.picture().zip(self.history.censuses.back()) {
            let occupied = 100.0 * census.occupied as f64 / f64::from(picture.size().cells());
            for (label, value) in [
                ("tick", grouped(census.tick)),
                ("colonies", grouped(census.colonies as u64)),
                ("occupied", format!("{occupied:.0}%")),
                ("speed", format!("{}×", self.status.speed)),
                ("zoom", format!("{:.1}×", self.camera.magnification())),
                ("world", picture.size().to_string()),
                ("seed", self.status.seed.to_string()),
            ] {
                let (label, value) = (format!("  {label} ").fg(FAINT), value.fg(INK));
                if line.width() + label.width() + value.width() <= width.into() {
                    line.extend([label, value]);
                }
            }
        }
        line
    }

    fn message_line(&self) -> Line<'static> {
        let say = |text: &str, colour| Line::from(format!(" {}", printable(text))).fg(colour);
        match (&self.offline, &self.answer) {
            (Some(why), _) => say(&format!("{}: {why}; retrying", self.client.endpoint), BAD),
            (None, Some((Ok(detail), _))) => say(detail, GOOD),
            (None, Some((Err(reason), _))) => say(reason, BAD),
            (None, None) => Line::from_iter(HINTS.into_iter().flat_map(|(keys, effect)| {
                [format!(" {keys} ").fg(ACCENT), format!("{effect} ").fg(FAINT)]
            })),
        }
    }
}
