//! The settings of a world and a run, from the command line and a TOML file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::{Deserialize, Deserializer};
use tightloop_grid::{Rules, Size, World};

const DEFAULT_SEED: u64 = 1;
const MAX_THREADS: usize = 1024;
const MAX_SCALE: u32 = 64;
const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// The flags that describe a world.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "World")]
pub struct WorldArgs {
    /// Width and height, each from 1 to 8192 [default: 400x200]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// Number of founders [default: one for every 1,600 cells]
    #[arg(long, value_name = "N")]
    colonies: Option<u32>,
    /// Decides everything that is left to chance [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Most threads to tick on, which never changes the result [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Continue from a snapshot
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Read settings and rules from a TOML file; flags take precedence
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// The flags of a headless run.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Run")]
pub struct RunArgs {
    /// Ticks to run, after any in the snapshot [default: 500]
    #[arg(long, value_name = "N")]
    ticks: Option<u64>,
    /// Write CSV, a row a tick
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write a snapshot at the end, even after Ctrl-C
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Draw the final world
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Draw the run as an animation of about 100 frames
    #[arg(long, value_name = "FILE")]
    gif: Option<PathBuf>,
    /// Chart the populations: as SVG if FILE ends in .svg, otherwise as PNG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Pixels a cell in --png and --gif, from 1 to 64 [default: to suit a screen]
    #[arg(long, value_name = "N")]
    scale: Option<u32>,
}

/// Everything that can be set. The fields are the keys of the TOML file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "size_from_text")]
    pub size: Option<Size>,
    pub colonies: Option<u32>,
    pub seed: Option<u64>,
    pub threads: Option<usize>,
    pub resume: Option<PathBuf>,
    pub ticks: Option<u64>,
    pub stats: Option<PathBuf>,
    pub save: Option<PathBuf>,
    pub png: Option<PathBuf>,
    pub gif: Option<PathBuf>,
    pub plot: Option<PathBuf>,
    pub scale: Option<u32>,
    pub rules: Option<Rules>,
    /// The file that they came from.
    #[serde(skip)]
    pub config: Option<PathBuf>,
}

fn size_from_text<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Size>, D::Error> {
    String::deserialize(text)?.parse().map(Some).map_err(serde::de::Error::custom)
}

impl Settings {
    /// Lays the flags over the file that they name, if any.
    pub fn gather(world: WorldArgs, run: RunArgs) -> Result<Self> {
        let file = match &world.config {
            Some(path) => Self::read(path).with_context(|| path.display().to_string())?,
            None => Self::default(),
        };
        let settings = Self {
            size: world.size.or(file.size),
            colonies: world.colonies.or(file.colonies),
            seed: world.seed.or(file.seed),
            threads: world.threads.or(file.threads),
            resume: world.resume.or(file.resume),
            ticks: run.ticks.or(file.ticks),
            stats: run.stats.or(file.stats),
            save: run.save.or(file.save),
            png: run.png.or(file.png),
            gif: run.gif.or(file.gif),
            plot: run.plot.or(file.plot),
            scale: run.scale.or(file.scale),
            rules: file.rules,
            config: world.config,
        };
        settings.check()?;
        Ok(settings)
    }

    fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_CONFIG_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_CONFIG_BYTES, "a settings file can be at most 1 MiB");
        let text = String::from_utf8(bytes).context("the file is not UTF-8, as TOML must be")?;
        let settings: Self = toml::from_str(&text)?;
        settings.check()?;
        Ok(settings)
    }

    fn check(&self) -> Result<()> {
        let (threads, scale) = (self.threads.unwrap_or(1), self.scale.unwrap_or(1));
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            "`threads` is {threads}, but must be from 1 to {MAX_THREADS}"
        );
        ensure!(
            (1..=MAX_SCALE).contains(&scale),
            "`scale` is {scale}, but must be from 1 to {MAX_SCALE}"
        );
        Ok(self.rules.as_ref().map_or(Ok(()), Rules::check)?)
    }

    /// The threads to tick on. More than there are cores would only keep waking each other.
    pub fn pool(&self) -> Result<ThreadPool> {
        let cores = std::thread::available_parallelism().ok().map(usize::from);
        let threads = self.threads.into_iter().chain(cores).min().unwrap_or(1);
        ThreadPoolBuilder::new().num_threads(threads).build().context("cannot start the threads")
    }

    /// Builds the world, or loads it. A snapshot must agree with whatever else is set.
    pub fn world(&self) -> Result<World> {
        let Some(path) = &self.resume else {
            let (size, rules) = (self.size.unwrap_or_default(), self.rules.unwrap_or_default());
            return self.found(size, rules, self.seed.unwrap_or(DEFAULT_SEED));
        };
        let context = || format!("cannot resume from {}", path.display());
        let world = World::load(path).with_context(context)?;
        self.check_against(&world).with_context(context)?;
        Ok(world)
    }

    /// A new world with the number of founders that is set.
    pub fn found(&self, size: Size, rules: Rules, seed: u64) -> Result<World> {
        let builder = World::builder().size(size).rules(rules).seed(seed);
        Ok(self.colonies.map_or(builder, |founders| builder.founders(founders)).build()?)
    }

    fn check_against(&self, saved: &World) -> Result<()> {
        let (size, seed) = (self.size.unwrap_or(saved.size()), self.seed.unwrap_or(saved.seed()));
        ensure!(size == saved.size(), "its `size` is {}, not {size}", saved.size());
        ensure!(seed == saved.seed(), "its `seed` is {}, not {seed}", saved.seed());
        ensure!(
            self.rules.is_none_or(|rules| rules == *saved.rules()),
            "it was run under other `rules` than those in the settings file"
        );
        Ok(())
    }
}
