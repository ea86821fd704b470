//! The chart of a run: each colony's share of the world, stacked, above the number of colonies.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::*;
use tightloop_grid::{ColonyId, Profile, Stats, World};

use super::Recorder;
use super::files::Output;
use super::pictures::write_png;
use crate::history::{Census, History};
use crate::paint::{GROUND, Rgb, tint};
use crate::text::grouped;

const SIZE: (u32, u32) = (1200, 680);
/// Plotters does not smooth edges, so a PNG is drawn this much larger and then averaged.
const OVERSAMPLING: u32 = 3;
/// How many colonies get a band of their own, and how many of those are named.
const BANDS: usize = 400;
const NAMED: usize = 14;

const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(205, 210, 222);
const FAINT: RGBColor = RGBColor(128, 136, 156);
const RULE: RGBColor = RGBColor(42, 47, 62);
const OTHERS: RGBColor = RGBColor(62, 68, 86);
const ACCENT: RGBColor = RGBColor(122, 200, 235);

fn colour([red, green, blue]: Rgb) -> RGBColor {
    RGBColor(red, green, blue)
}

fn census(world: &World) -> Census {
    Census::take(world.ticks(), world.colonies().map(|colony| colony.profile))
}

pub struct Plot {
    svg: bool,
    history: History,
}

impl Plot {
    pub fn new(path: &Path) -> Self {
        let svg = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
        Self { svg, history: History::default() }
    }

    /// The colonies that grew largest, each as it was at its peak, the very largest first.
    fn champions(&self) -> Vec<Profile> {
        let mut peaks = BTreeMap::<ColonyId, Profile>::new();
        for colony in self.history.censuses.iter().flat_map(|census| &census.largest) {
            let peak = peaks.entry(colony.id).or_insert(*colony);
            if colony.population > peak.population {
                *peak = *colony;
            }
        }
        let mut champions = Vec::from_iter(peaks.into_values());
        champions.sort_by_key(|colony| Reverse(colony.population));
        champions.truncate(BANDS);
        champions
    }

    /// Draws with every length multiplied by `zoom`.
    fn draw<B>(&self, world: &World, page: &DrawingArea<B, Shift>, zoom: u32) -> Result<()>
    where
        B: DrawingBackend<ErrorType: 'static>,
    {
        let font = |size: u32, ink| (FONT, size * zoom).into_font().color(ink);
        let at = |x: u32, y: u32| ((x * zoom) as i32, (y * zoom) as i32);
        let censuses = &self.history.censuses;
        let ticks = censuses[0].tick..world.ticks().max(censuses[0].tick + 1);
        let percent = |cells: u32| 100.0 * f64::from(cells) / f64::from(world.size().cells());

        page.fill(&colour(GROUND))?;
        let title = format!("Populations of a {} world, seed {}", world.size(), world.seed());
        page.draw_text(&title, &font(24, &INK), at(90, 22))?;
        let (charts, legend) = page.margin(60 * zoom, 0, 0, 0).split_horizontally(950 * zoom);
        let (upper, lower) = charts.split_vertically(450 * zoom);
        // Only the lower panel labels its ticks. Plotters loops for ever if asked for no labels,
        // or no light lines, so those are made invisible instead.
        let panel = |area, top: f64, unit: &str, name: &str, labelled: bool| -> Result<_> {
            let mut chart = ChartBuilder::on(area)
                .margin_top(8 * zoom)
                .margin_left(18 * zoom)
                .margin_right(25 * zoom)
                .x_label_area_size(if labelled { 52 * zoom } else { 12 * zoom })
                .y_label_area_size(72 * zoom)
                .build_cartesian_2d(ticks.clone(), 0.0..top)?;
            chart
                .configure_mesh()
                .disable_x_mesh()
                .y_labels(if labelled { 4 } else { 6 })
                .max_light_lines(1)
                .light_line_style(TRANSPARENT)
                .bold_line_style(RULE.stroke_width(zoom))
                .axis_style(TRANSPARENT)
                .set_all_tick_mark_size(4 * zoom)
                .label_style(font(15, &FAINT))
                .x_label_formatter(&|&tick| if labelled { grouped(tick) } else { String::new() })
                .y_label_formatter(&|value| format!("{value:.0}{unit}"))
                .x_desc(if labelled { "tick" } else { "" })
                .y_desc(name)
                .draw()?;
            Ok(chart)
        };

        let mut champions = self.champions();
        legend.draw_text("Largest, at their peaks", &font(15, &FAINT), at(0, 8))?;
        for (row, colony) in (0..).zip(champions.iter().take(NAMED)) {
            let (y, swatch) = (38 + 29 * row, colour(tint(colony.colour)).filled());
            legend.draw(&Rectangle::new([at(0, y), at(13, y + 13)], swatch))?;
            legend.draw_text(colony.name.as_str(), &font(15, &INK), at(22, y + 2))?;
        }

        // Each band is laid over the last, from the top down, so that no seams show between them.
        let mut shares = panel(&upper, 100.0, "%", "cells", false)?;
        let mut tops = Vec::from_iter(censuses.iter().map(|census| census.occupied as u32));
        let mut band = |tops: &[u32], span: std::ops::RangeInclusive<usize>, fill: RGBColor| {
            let floor = [span.end(), span.start()].map(|&nth| (censuses[nth].tick, 0.0));
            let edge = span.map(|nth| (censuses[nth].tick, percent(tops[nth])));
            shares.draw_series([Polygon::new(Vec::from_iter(edge.chain(floor)), fill)]).map(drop)
        };
        band(&tops, 0..=censuses.len() - 1, OTHERS)?;
        champions.sort_by_key(|colony| Reverse(colony.id));
        let series = Vec::from_iter(champions.iter().map(|colony| {
            Vec::from_iter(censuses.iter().map(|census| census.population(colony.id).unwrap_or(0)))
        }));
        for (nth, top) in tops.iter_mut().enumerate() {
            *top = series.iter().map(|populations| populations[nth]).sum();
        }
        for (colony, populations) in champions.iter().zip(&series) {
            let first = populations.iter().position(|&cells| cells > 0).unwrap_or(0);
            let last = populations.iter().rposition(|&cells| cells > 0).unwrap_or(0);
            let span = first.saturating_sub(1)..=(last + 1).min(censuses.len() - 1);
            band(&tops, span, colour(tint(colony.colour)))?;
            tops.iter_mut().zip(populations).for_each(|(top, cells)| *top -= cells);
        }

        let counts = censuses.iter().map(|census| (census.tick, census.colonies as f64));
        let most = counts.clone().fold(4.0, |most, (_, count)| count.max(most));
        panel(&lower, 1.1 * most, "", "colonies", true)?
            .draw_series(LineSeries::new(counts, ACCENT.stroke_width(1 + zoom)))?;
        Ok(page.present()?)
    }
}

impl Recorder for Plot {
    fn begin(&mut self, world: &World, _: &mut Output) -> Result<()> {
        self.history.slide(census(world));
        Ok(())
    }

    fn record(&mut self, world: &World, _: &Stats, _: &mut Output) -> Result<()> {
        self.history.span(world.ticks(), || census(world));
        Ok(())
    }

    fn finish(&mut self, world: &World, out: &mut Output) -> Result<()> {
        self.history.slide(census(world));
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| anyhow!("the built-in font is unreadable"))?;
        if self.svg {
            let mut svg = String::new();
            self.draw(world, &SVGBackend::with_string(&mut svg, SIZE).into_drawing_area(), 1)?;
            return Ok(out.write_all(svg.as_bytes())?);
        }
        let large = (SIZE.0 * OVERSAMPLING, SIZE.1 * OVERSAMPLING);
        let mut pixels = vec![[0; 3]; (large.0 * large.1) as usize];
        let backend = BitMapBackend::with_buffer(pixels.as_flattened_mut(), large);
        self.draw(world, &backend.into_drawing_area(), OVERSAMPLING)?;
        write_png(out, SIZE, shrink(&pixels, large.0 as usize).as_flattened())
    }
}

/// Averages each square of [`OVERSAMPLING`] pixels a side.
fn shrink(pixels: &[Rgb], width: usize) -> Vec<Rgb> {
    let side = OVERSAMPLING as usize;
    let average = |rows: &[Rgb], x: usize, channel: usize| {
        let square = rows.chunks(width).flat_map(|row| &row[x..x + side]);
        (square.map(|pixel| usize::from(pixel[channel])).sum::<usize>() / side.pow(2)) as u8
    };
    let mut small = Vec::new();
    for rows in pixels.chunks(width * side) {
        small.extend((0..width).step_by(side).map(|x| [0, 1, 2].map(|it| average(rows, x, it))));
    }
    small
}
