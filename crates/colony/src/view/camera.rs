//! Which part of the world is on the screen. A character is two pixels, one above the other.

use ratatui::layout::{Position, Rect};
use tightloop_grid::Size;

use crate::paint::Window;

/// The fewest cells to a pixel.
const CLOSEST: f64 = 1.0 / 8.0;

#[derive(Debug, Default)]
pub struct Camera {
    area: Rect,
    size: Size,
    /// In cells.
    centre: (f64, f64),
    /// Cells to a pixel, unless the whole world is shown.
    step: Option<f64>,
}

impl Camera {
    /// Says where on the screen the map is, and how large the world is.
    pub fn mount(&mut self, area: Rect, size: Size) {
        (self.area, self.size) = (area, size);
        self.look_at(self.centre);
    }

    pub fn area(&self) -> Rect {
        self.area
    }

    fn pixels(&self) -> (f64, f64) {
        (f64::from(self.area.width.max(1)), 2.0 * f64::from(self.area.height.max(1)))
    }

    /// The step at which the whole world just fits.
    fn widest(&self) -> f64 {
        let (across, down) = self.pixels();
        (f64::from(self.size.width()) / across).max(f64::from(self.size.height()) / down)
    }

    fn step(&self) -> f64 {
        self.step.map_or(self.widest(), |step| step.min(self.widest()))
    }

    /// How much larger things look than when the whole world is shown.
    pub fn magnification(&self) -> f64 {
        self.widest() / self.step()
    }

    pub fn window(&self) -> Window {
        let (step, (across, down)) = (self.step(), self.pixels());
        Window {
            width: self.area.width.into(),
            height: 2 * usize::from(self.area.height),
            origin: (self.centre.0 - across * step / 2.0, self.centre.1 - down * step / 2.0),
            step,
        }
    }

    /// The cell under a character, if it shows one.
    pub fn cell(&self, at: Position) -> Option<(u32, u32)> {
        let inside = self.area.contains(at).then(|| (at.x - self.area.x, at.y - self.area.y))?;
        let (x, y) = self.window().cell(inside.0.into(), 2 * usize::from(inside.1));
        let (x, y) = (x.try_into().ok()?, y.try_into().ok()?);
        self.size.contains(x, y).then_some((x, y))
    }

    pub fn middle(&self) -> Position {
        Position::new(self.area.x + self.area.width / 2, self.area.y + self.area.height / 2)
    }

    /// Centres on a place, or as near to it as keeps the world on the screen.
    pub fn look_at(&mut self, (x, y): (f64, f64)) {
        let (step, (across, down)) = (self.step(), self.pixels());
        let within = |wanted: f64, pixels: f64, cells: u32| {
            let margin = (pixels * step).min(cells.into()) / 2.0;
            wanted.clamp(margin, f64::from(cells) - margin)
        };
        self.centre = (within(x, across, self.size.width()), within(y, down, self.size.height()));
    }

    /// Moves by so many characters.
    pub fn pan(&mut self, columns: i32, rows: i32) {
        let (step, (x, y)) = (self.step(), self.centre);
        self.look_at((x + f64::from(columns) * step, y + 2.0 * f64::from(rows) * step));
    }

    /// Magnifies by `factor`, keeping still what is under `pivot`.
    pub fn zoom(&mut self, factor: f64, pivot: Position) {
        let middle = self.middle();
        let offset = |pivot: u16, middle: u16| i32::from(pivot) - i32::from(middle);
        let (columns, rows) = (offset(pivot.x, middle.x), offset(pivot.y, middle.y));
        let (before, wanted) = (self.step(), (self.step() / factor).max(CLOSEST));
        self.step = (wanted < self.widest()).then_some(wanted);
        let (closer, (x, y)) = (before - self.step(), self.centre);
        self.look_at((x + f64::from(columns) * closer, y + 2.0 * f64::from(rows) * closer));
    }

    pub fn show_all(&mut self) {
        self.step = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn camera() -> Camera {
        let mut camera = Camera::default();
        camera.mount(Rect::new(0, 1, 100, 25), Size::default());
        camera
    }

    #[test]
    fn zooming_keeps_the_pivot_still() {
        let (mut camera, pivot) = (camera(), Position::new(80, 6));
        assert_eq!(camera.cell(pivot), Some((322, 42)));
        camera.zoom(4.0, pivot);
        assert_eq!((camera.cell(pivot), camera.magnification()), (Some((320, 43)), 4.0));
        camera.zoom(0.01, pivot);
        assert_eq!(camera.magnification(), 1.0);
    }

    #[test]
    fn panning_stops_at_the_edge() {
        let mut camera = camera();
        camera.zoom(4.0, camera.middle());
        camera.pan(-1000, 1000);
        assert_eq!(camera.cell(Position::new(0, 25)), Some((0, 198)));
        assert_eq!(camera.cell(Position::new(0, 0)), None);
    }
}
