//! The keyboard and the mouse.

use std::cmp::Reverse;
use std::f64::consts::SQRT_2;

use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;

use super::Viewer;
use crate::protocol::{Command, SPEEDS};

/// The help screen.
pub const KEYS: [(&str, &str); 16] = [
    ("arrows, hjkl, drag", "pan"),
    ("+  -  wheel", "zoom"),
    ("0", "show the whole world"),
    ("click", "select a colony"),
    ("tab  shift-tab", "select the next by size"),
    ("c", "centre on the selection"),
    ("page up, page down", "scroll the inspector"),
    ("esc", "select nothing"),
    ("space", "pause or resume"),
    ("[  ]", "halve or double the speed"),
    ("s  right click", "spawn a colony"),
    ("R", "reset, with the next seed"),
    ("i", "hide or show the panels"),
    ("ctrl-l", "redraw the screen"),
    ("?", "this help"),
    ("q", "quit"),
];

/// The rows that a key pans by. It pans by twice as many columns.
const STRIDE: i32 = 4;

impl Viewer {
    pub(super) fn react(&mut self, event: &Event) {
        match *event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Mouse(mouse) => self.point(mouse),
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        use KeyCode::{BackTab, Char, Down, Esc, F, Left, PageDown, PageUp, Right, Tab, Up};

        let middle = self.camera.middle();
        match key.code {
            Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => self.quit = true,
            Char('l') if key.modifiers.contains(KeyModifiers::CONTROL) => self.soiled = true,
            Char('q') => self.quit = true,
            _ if self.show_help => self.show_help = false,
            Char('?') | F(1) => self.show_help = true,
            Char('i') => self.show_panels = !self.show_panels,
            Left | Char('h') => self.camera.pan(-2 * STRIDE, 0),
            Right | Char('l') => self.camera.pan(2 * STRIDE, 0),
            Up | Char('k') => self.camera.pan(0, -STRIDE),
            Down | Char('j') => self.camera.pan(0, STRIDE),
            Char('+' | '=') => self.camera.zoom(SQRT_2, middle),
            Char('-' | '_') => self.camera.zoom(1.0 / SQRT_2, middle),
            Char('0') => self.camera.show_all(),
            Char('c') => {
                if let Some((x, y)) = self.selected.as_ref().map(|details| details.centre) {
                    self.camera.look_at((x.into(), y.into()));
                }
            }
            PageUp => self.scroll = self.scroll.saturating_sub(8),
            PageDown => self.scroll = self.scroll.saturating_add(8),
            Tab => self.select_next(false),
            BackTab => self.select_next(true),
            Esc => self.command(&Command::Select { id: None }),
            Char(' ') if self.status.paused => self.command(&Command::Resume),
            Char(' ') => self.command(&Command::Pause),
            Char('[') => self.scale_speed(0.5),
            Char(']') => self.scale_speed(2.0),
            Char('s') => self.spawn(middle),
            Char('R') => self.command(&Command::Reset { seed: None }),
            _ => {}
        }
    }

    fn point(&mut self, mouse: MouseEvent) {
        use MouseButton::{Left, Right};
        use MouseEventKind::{Down, Drag, ScrollDown, ScrollUp, Up};

        let at = Position::new(mouse.column, mouse.row);
        match (mouse.kind, self.grip) {
            (Drag(Left), Some((from, _))) => {
                let back = |from: u16, to: u16| i32::from(from) - i32::from(to);
                self.camera.pan(back(from.x, at.x), back(from.y, at.y));
                self.grip = Some((at, true));
            }
            (Up(Left), Some((_, dragged))) => {
                self.grip = None;
                if !dragged {
                    self.select_at(at);
                }
            }
            _ if !self.camera.area().contains(at) => {}
            (Down(Left), _) => self.grip = Some((at, false)),
            (Down(Right), _) => self.spawn(at),
            (ScrollUp, _) => self.camera.zoom(SQRT_2.sqrt(), at),
            (ScrollDown, _) => self.camera.zoom(1.0 / SQRT_2.sqrt(), at),
            _ => {}
        }
    }

    /// Steps through the powers of two. The speed is taken to have changed at once, so that a
    /// quick second press builds on the first.
    fn scale_speed(&mut self, by: f32) {
        let factor =
            (self.status.speed.log2().round().exp2() * by).clamp(*SPEEDS.start(), *SPEEDS.end());
        self.status.speed = factor;
        self.command(&Command::Speed { factor });
    }

    fn spawn(&mut self, at: Position) {
        if let Some((x, y)) = self.camera.cell(at) {
            self.command(&Command::Spawn { x, y, name: None });
        }
    }

    /// Selects the colony that is drawn there, even if the very cell is a hole in it.
    fn select_at(&mut self, at: Position) {
        let id = self.client.picture().zip(self.camera.cell(at)).and_then(|(picture, (x, y))| {
            let rows = Vec::from_iter(picture.rows());
            let spot = self.camera.window().look(&rows, (x.into(), y.into()));
            Some(picture.colony(spot.slot)?.id.0)
        });
        self.command(&Command::Select { id });
    }

    fn select_next(&mut self, backwards: bool) {
        let Some(picture) = self.client.picture() else { return };
        let mut ranking = Vec::from_iter(picture.colonies());
        ranking.sort_by_key(|colony| Reverse(colony.population));
        if backwards {
            ranking.reverse();
        }
        let current = self.selected.as_ref().map(|details| details.colony.profile.id);
        let next = ranking.iter().skip_while(|colony| Some(colony.id) != current).nth(1);
        let id = next.or(ranking.first()).map(|colony| colony.id.0);
        self.command(&Command::Select { id });
    }
}
