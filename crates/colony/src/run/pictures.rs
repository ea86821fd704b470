//! The world as a PNG, and its run as a GIF.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tightloop_grid::{Size, Slot, Stats, World};

use super::Recorder;
use super::files::Output;
use crate::history::Census;
use crate::paint::{GROUND, Rgb, Window, mix, tint};

/// The longest side of any picture, in pixels.
const MAX_SIDE: u32 = 16_384;

/// The whole world at `scale` pixels a cell, or else as many as fit into `side` pixels.
fn magnified(size: Size, scale: Option<u32>, side: u32) -> Result<Window> {
    let longest = size.width().max(size.height());
    let scale = scale.unwrap_or((side / longest).clamp(1, 32));
    ensure!(
        longest * scale <= MAX_SIDE,
        "`scale` is {scale}, but a picture can be at most {MAX_SIDE} pixels a side"
    );
    Ok(Window::whole(size, 1.0 / f64::from(scale)))
}

/// Writes a PNG of `pixels`, which are given row by row.
pub fn write_png(out: impl Write, (width, height): (u32, u32), pixels: &[u8]) -> Result<()> {
    let mut encoder = png::Encoder::new(out, width, height);
    encoder.set_color(png::ColorType::Rgb);
    // Flat colours repeat exactly, which filters would hide from the compressor.
    encoder.set_filter(png::Filter::NoFilter);
    encoder.set_deflate_compression(png::DeflateCompression::Level(if pixels.len() < 1 << 23 {
        6
    } else {
        1
    }));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}

/// A picture of the end of the run.
pub struct Still(Window);

impl Still {
    pub fn new(size: Size, scale: Option<u32>) -> Result<Self> {
        magnified(size, scale, 1200).map(Self)
    }
}

impl Recorder for Still {
    fn finish(&mut self, world: &World, out: &mut Output) -> Result<()> {
        let mut tints = vec![GROUND; 1 << 16];
        for colony in world.colonies() {
            tints[colony.profile.slot.index()] = tint(colony.profile.colour);
        }
        let spots = self.0.paint(world.rows()).into_iter();
        let pixels = Vec::from_iter(spots.map(|it| mix(GROUND, tints[it.slot.index()], it.light)));
        write_png(out, (self.0.width as u32, self.0.height as u32), pixels.as_flattened())
    }
}

/// An animation of the run.
pub struct Film {
    window: Window,
    /// Ticks from one frame to the next.
    interval: u64,
    /// The tick of the last frame.
    shot: u64,
    /// Frames that wait to be compressed together, one on each thread.
    pending: Vec<gif::Frame<'static>>,
    /// Encodes into memory, from where each frame is moved to the file.
    encoder: gif::Encoder<Vec<u8>>,
}

impl Film {
    const FRAMES: u64 = 100;
    const SIDE: u32 = 800;
    /// The pixels that may wait to be compressed.
    const BACKLOG: usize = 1 << 24;
    /// The lights that a colony is drawn in. With the ground, 51 colonies fill a palette.
    const LIGHTS: [u8; 5] = [51, 102, 153, 204, 255];
    const TINTS: usize = 255 / Self::LIGHTS.len();
    /// Hundredths of a second.
    const DELAY: u16 = 8;
    const LAST_DELAY: u16 = 150;

    pub fn new(size: Size, scale: Option<u32>, ticks: u64) -> Result<Self> {
        let window = match (scale, size.width().max(size.height()).div_ceil(Self::SIDE)) {
            (None, step @ 2..) => Window::whole(size, step.into()),
            _ => magnified(size, scale, Self::SIDE)?,
        };
        let (width, height) = (window.width as u16, window.height as u16);
        let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[])?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        Ok(Self {
            window,
            interval: ticks.div_ceil(Self::FRAMES),
            shot: 0,
            pending: Vec::new(),
            encoder,
        })
    }

    /// The largest colonies get their own tints, and the others the nearest of those.
    fn shoot(&mut self, world: &World, delay: u16, out: &mut Output) -> Result<()> {
        let census = Census::take(world.ticks(), world.colonies().map(|colony| colony.profile));
        let tints = census.largest.iter().take(Self::TINTS).map(|colony| tint(colony.colour));
        let tints = Vec::from_iter(tints);
        let mut nearest = vec![0; 1 << 16];
        for colony in world.colonies() {
            let own = tint(colony.profile.colour);
            let distance = |other: Rgb| -> u32 {
                own.into_iter().zip(other).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
            };
            let best = (0..tints.len()).min_by_key(|&index| distance(tints[index]));
            nearest[colony.profile.slot.index()] = best.unwrap_or(0) as u8;
        }
        let shades = tints.iter().flat_map(|&it| Self::LIGHTS.map(|light| mix(GROUND, it, light)));
        let indices = self.window.paint(world.rows()).into_iter().map(|spot| {
            match spot.light.saturating_add(Self::LIGHTS[0] / 2) / Self::LIGHTS[0] {
                shade if shade == 0 || spot.slot == Slot::EMPTY => 0,
                shade => nearest[spot.slot.index()] * Self::LIGHTS.len() as u8 + shade,
            }
        });
        self.pending.push(gif::Frame {
            width: self.window.width as u16,
            height: self.window.height as u16,
            delay,
            palette: Some([GROUND].into_iter().chain(shades).flatten().collect()),
            buffer: Cow::Owned(indices.collect()),
            ..gif::Frame::default()
        });
        self.shot = world.ticks();
        let room = Self::BACKLOG / (self.window.width * self.window.height);
        if self.pending.len() >= room.min(rayon::current_num_threads()) {
            self.write_pending(out)?;
        }
        Ok(())
    }

    fn write_pending(&mut self, out: &mut Output) -> Result<()> {
        self.pending.par_iter_mut().for_each(gif::Frame::make_lzw_pre_encoded);
        for frame in self.pending.drain(..) {
            self.encoder.write_lzw_pre_encoded_frame(&frame)?;
        }
        Ok(out.write_all(&std::mem::take(self.encoder.get_mut()))?)
    }
}

impl Recorder for Film {
    fn begin(&mut self, world: &World, out: &mut Output) -> Result<()> {
        self.shoot(world, Self::DELAY, out)
    }

    fn record(&mut self, world: &World, _: &Stats, out: &mut Output) -> Result<()> {
        if world.ticks() - self.shot < self.interval {
            return Ok(());
        }
        self.shoot(world, Self::DELAY, out)
    }

    /// Lingers on the end before the animation repeats.
    fn finish(&mut self, world: &World, out: &mut Output) -> Result<()> {
        const TRAILER: u8 = 0x3b;
        self.shoot(world, Self::LAST_DELAY, out)?;
        self.write_pending(out)?;
        Ok(out.write_all(&[TRAILER])?)
    }
}
