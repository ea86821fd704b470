//! Filters a WAV file, or a generated chord in noise, and draws its spectrum as it plays.
//!
//! `cargo run --release -p tightloop-examples --example spectrum -- [FILE.wav]`

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write as _};
use std::path::Path;

use anyhow::Context;
use hound::{SampleFormat, WavReader};
use tightloop::ring::spsc;
use tightloop::sched::actors::{
    Window, add, fft, fir, lowpass, mag, mul, noise, samples, sine, square, take, window,
};
use tightloop::sched::pipeline::{Builder, Stream};
use tightloop::sched::{Clock, Rate, Scheduler};

const BINS: usize = 2048;
const COLUMNS: usize = 72;
const ROWS: usize = 12;
const FLOOR_DB: f32 = -84.0;

fn main() -> anyhow::Result<()> {
    let wav = std::env::args_os()
        .nth(1)
        .map(|path| read_wav(path.as_ref()).with_context(|| format!("cannot read {path:?}")));
    let (hertz, recording) = wav.transpose()?.map_or((48_000, None), |wav| (wav.0, Some(wav.1)));

    let clock = Clock::new(Rate::hz(hertz.into())).tick_rate(Rate::hz(1000)).histogram();
    let analyser = Builder::new("analyser", clock);
    let (spectra, mut display) = spsc::ring(4 * BINS)?;
    recording
        .map_or_else(|| chord(&analyser), |recording| analyser.source(samples(recording)))
        .then(fir(&lowpass(63, 0.2)))
        .then(window(Window::Hann, BINS))
        .then(fft(BINS))
        .then(mag())
        .then(mul(4.0 / BINS as f32)) // A sine of amplitude 1 peaks at 1.
        .sink(spectra);
    let running = Scheduler::new().task(analyser.build()?).start()?;

    let (mut out, mut picture) = (io::stdout(), String::new());
    while let Ok(spectrum) = display.peek(BINS) {
        // The ring holds whole spectra, so none wraps round its end.
        let next = draw(&spectrum.as_slices().0[..BINS / 2], hertz as f32 / BINS as f32);
        spectrum.consume_all();
        if out.is_terminal() {
            let rewind =
                if picture.is_empty() { String::new() } else { format!("\x1b[{}F", ROWS + 1) };
            write!(out, "{rewind}{next}")?;
        }
        picture = next;
    }
    if !out.is_terminal() {
        write!(out, "{picture}")?;
    }
    Ok(writeln!(out, "{}", running.join()?[0])?)
}

/// Three seconds.
fn chord(builder: &Builder) -> Stream<'_, f32> {
    let hiss = builder.source(take(3 * 48_000, noise(0.05, 1)));
    let tones = builder.source(sine(1500.0, 0.5)).join(builder.source(square(220.0, 0.1)), add());
    tones.join(hiss, add())
}

/// The sample rate, and the mean of the channels.
fn read_wav(path: &Path) -> hound::Result<(u32, Vec<f32>)> {
    let mut wav = WavReader::open(path)?;
    let spec = wav.spec();
    let full_scale = 2_f32.powi(i32::from(spec.bits_per_sample) - 1);
    let interleaved: Vec<f32> = match spec.sample_format {
        SampleFormat::Float => wav.samples().collect::<Result<_, _>>()?,
        SampleFormat::Int => wav
            .samples()
            .map(|item| item.map(|x: i32| x as f32 / full_scale))
            .collect::<Result<_, _>>()?,
    };
    let mix = |frame: &[f32]| frame.iter().sum::<f32>() / frame.len() as f32;
    Ok((spec.sample_rate, interleaved.chunks(spec.channels.into()).map(mix).collect()))
}

/// Bars on logarithmic axes, over a line that names the peak.
fn draw(levels: &[f32], hertz_per_bin: f32) -> String {
    let edge =
        |column| (2.0 * (levels.len() as f32 / 2.0).powf(column as f32 / COLUMNS as f32)) as usize;
    let heights: [f32; COLUMNS] = std::array::from_fn(|column| {
        let bins = &levels[edge(column)..edge(column + 1).max(edge(column) + 1)];
        ROWS as f32 * (1.0 - 20.0 * bins.iter().copied().fold(0.0, f32::max).log10() / FLOOR_DB)
    });
    let mut picture = String::new();
    for row in (0..ROWS).rev() {
        let eighths = heights.map(|height| (8.0 * (height - row as f32)).clamp(0.0, 8.0) as usize);
        picture
            .extend(eighths.map(|eighths| [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][eighths]));
        picture.push('\n');
    }
    let peak = (0..levels.len()).max_by(|&a, &b| levels[a].total_cmp(&levels[b])).unwrap_or(0);
    let (hertz, decibels) = (peak as f32 * hertz_per_bin, 20.0 * levels[peak].log10());
    let _ = writeln!(picture, "peak {hertz:6.0} Hz {decibels:6.1} dB");
    picture
}
