//! A bar for each row's ratio, with a mark at its target.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::tables;
use crate::results::{Row, Status};

const MET: RGBColor = RGBColor(38, 139, 110);
const AHEAD: RGBColor = RGBColor(222, 165, 60);
const BEHIND: RGBColor = RGBColor(200, 70, 60);
const INK: RGBColor = RGBColor(50, 50, 50);

/// An SVG of the `rows` that have a ratio and a target. Bars start at 1×, on a logarithmic axis.
pub fn svg(rows: &[&Row]) -> Result<String> {
    let bars: Vec<_> = rows.iter().filter_map(|row| Some((row, row.ratio?, row.target?))).collect();
    let ends = || bars.iter().flat_map(|&(_, ratio, target)| [ratio.log2(), target.log2()]);
    let (left, right) = (ends().fold(-0.25, f64::min), ends().fold(1.0, f64::max) + 0.1);
    let mut svg = String::new();
    {
        let size = (760, 24 * (bars.len() as u32 + 1) + 16);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        let bottom = bars.len() as f64;
        let mut frame = ChartBuilder::on(&page);
        frame.margin(8).margin_left(250).margin_right(24);
        let chart = frame.build_cartesian_2d(left..right, bottom + 1.0..0.0)?;
        let area = chart.plotting_area();
        let text = |text: String, at: (f64, f64), shift: i32, side: HPos| {
            let style =
                ("sans-serif", 16).into_font().color(&INK).pos(Pos::new(side, VPos::Center));
            let (x, y) = chart.backend_coord(&at);
            page.draw(&Text::new(text, (x + shift, y), style))
        };
        for power in left.ceil() as i32..=right as i32 {
            let (x, shade) = (f64::from(power), if power == 0 { 1.0 } else { 0.15 });
            area.draw(&PathElement::new([(x, 0.0), (x, bottom)], INK.mix(shade)))?;
            text(format!("{}×", x.exp2()), (x, bottom + 0.6), 0, HPos::Center)?;
        }
        for (line, &(row, ratio, target)) in bars.iter().enumerate() {
            let colour = match row.status {
                Status::Met => MET,
                _ if ratio >= 1.0 => AHEAD,
                _ => BEHIND,
            };
            let (y, goal) = (line as f64 + 0.5, target.log2());
            area.draw(&Rectangle::new([(0.0, y - 0.3), (ratio.log2(), y + 0.3)], colour.filled()))?;
            area.draw(&PathElement::new(
                [(goal, y - 0.42), (goal, y + 0.42)],
                INK.stroke_width(3),
            ))?;
            text(row.id.clone(), (left, y), -240, HPos::Left)?;
            text(tables::ratio(ratio), (left, y), -10, HPos::Right)?;
        }
        page.present()?;
    }
    Ok(svg)
}
