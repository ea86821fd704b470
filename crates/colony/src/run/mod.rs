//! `colony run`: a headless run and the files that it writes.

mod files;
mod pictures;
mod plot;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tightloop_grid::{Stats, World};

use self::files::{Output, writing};
use self::pictures::{Film, Still};
use self::plot::Plot;
use crate::interrupt;
use crate::settings::Settings;
use crate::text::grouped;

const DEFAULT_TICKS: u64 = 500;

/// Something that follows a run, and writes to a file.
trait Recorder: Send {
    /// Sees the world at the start.
    fn begin(&mut self, _: &World, _: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Sees the world after each tick.
    fn record(&mut self, _: &World, _: &Stats, _: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Sees the world at the end.
    fn finish(&mut self, _: &World, _: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// The figures of each tick, as CSV.
struct Table;

impl Recorder for Table {
    fn begin(&mut self, _: &World, out: &mut Output) -> Result<()> {
        let events = "births,deaths,captures,speciations,divisions,immigrants,merges";
        Ok(writeln!(out, "tick,occupied,colonies,changed,{events}")?)
    }

    fn record(&mut self, _: &World, stats: &Stats, out: &mut Output) -> Result<()> {
        let Stats { tick, occupied, colonies, changed, births, deaths, captures, .. } = stats;
        let Stats { speciations, divisions, immigrants, merges, .. } = stats;
        write!(out, "{tick},{occupied},{colonies},{changed},{births},{deaths},{captures},")?;
        Ok(writeln!(out, "{speciations},{divisions},{immigrants},{merges}")?)
    }
}

/// Runs the world that `settings` describe.
pub fn run(settings: &Settings) -> Result<ExitCode> {
    files::check(settings)?;
    let mut world = settings.world()?;
    let (pool, ticks) = (settings.pool()?, settings.ticks.unwrap_or(DEFAULT_TICKS));
    let mut recorders = recorders(settings, &world, ticks)?;
    let stop = interrupt::catch()?;

    let (first, start) = (world.ticks(), Instant::now());
    let ran = pool.install(|| advance(&mut world, ticks, &mut recorders, stop));
    let (done, elapsed) = (world.ticks() - first, start.elapsed());

    // One file that cannot be written must not cost the others, least of all the snapshot.
    let saved = settings.save.iter().try_for_each(|path| writing(path, || Ok(world.save(path)?)));
    let finished = pool.install(|| {
        let finish = |(mut recorder, mut out): Recording| {
            out.attempt(|out| recorder.finish(&world, out).and_then(|()| Ok(out.flush()?)))
        };
        recorders.into_iter().map(finish).fold(Ok(()), Result::and)
    });
    saved.and(ran).and(finished)?;

    let occupied: u32 = world.colonies().map(|colony| colony.profile.population).sum();
    let mut stdout = io::stdout().lock();
    writeln!(
        stdout,
        "{} {} ticks in {elapsed:.2?}; at tick {}, {} colonies hold {:.1}% of {}",
        if done < ticks { "interrupted after" } else { "ran" },
        grouped(done),
        grouped(world.ticks()),
        grouped(world.colonies().count() as u64),
        100.0 * f64::from(occupied) / f64::from(world.size().cells()),
        world.size(),
    )?;
    writeln!(stdout, "hash {:016x}", world.hash())?;
    Ok(if done < ticks { interrupt::EXIT_CODE.into() } else { ExitCode::SUCCESS })
}

type Recording = (Box<dyn Recorder>, Output);

/// Creates the files only once every recorder has accepted its settings.
fn recorders(settings: &Settings, world: &World, ticks: u64) -> Result<Vec<Recording>> {
    let mut wanted: Vec<(Box<dyn Recorder>, _)> = Vec::new();
    if let Some(path) = &settings.stats {
        wanted.push((Box::new(Table), path));
    }
    if let Some(path) = &settings.png {
        wanted.push((Box::new(Still::new(world.size(), settings.scale)?), path));
    }
    if let Some(path) = &settings.gif {
        wanted.push((Box::new(Film::new(world.size(), settings.scale, ticks)?), path));
    }
    if let Some(path) = &settings.plot {
        wanted.push((Box::new(Plot::new(path)), path));
    }
    wanted.into_iter().map(|(recorder, path)| Ok((recorder, Output::create(path)?))).collect()
}

fn advance(
    world: &mut World,
    ticks: u64,
    recorders: &mut [Recording],
    stop: &AtomicBool,
) -> Result<()> {
    // The bar draws itself only if the standard error is a terminal.
    let style = ProgressStyle::with_template("{bar:40.cyan/blue} {human_pos}/{human_len} {eta}")?;
    let bar = ProgressBar::new(ticks)
        .with_style(style.progress_chars("━╸─"))
        .with_finish(ProgressFinish::AndClear);

    for (recorder, out) in &mut *recorders {
        out.attempt(|out| recorder.begin(world, out))?;
    }
    for _ in (0..ticks).take_while(|_| !stop.load(Ordering::Relaxed)) {
        let stats = world.tick();
        for (recorder, out) in &mut *recorders {
            out.attempt(|out| recorder.record(world, &stats, out))?;
        }
        bar.inc(1);
    }
    Ok(())
}
