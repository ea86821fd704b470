//! Running one criterion case, and reading what it measured.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::catalog::{CATALOG_VARIABLE, FIGURES_VARIABLE, Figure, RowSpec};
use crate::{process, stats};

/// A built benchmark target.
#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    pub executable: PathBuf,
    /// Its package's directory, where cargo would run it.
    pub directory: PathBuf,
}

/// One criterion benchmark.
#[derive(Clone, Debug)]
pub struct Case {
    pub program: Program,
    /// Criterion's full id.
    pub id: String,
}

/// One run of a case.
#[derive(Clone, Debug)]
pub struct Run {
    /// The median cost of one operation.
    pub cost: f64,
    pub figures: Vec<Figure>,
}

impl Program {
    /// The rows of one of our suites.
    pub fn catalog(&self) -> Result<Vec<RowSpec>> {
        let json = process::output(self.command().env(CATALOG_VARIABLE, "1"))?;
        serde_json::from_str(&json).with_context(|| format!("{} printed no catalog", self.name))
    }

    /// The cases of any criterion program, or `None` if it uses the built-in test harness.
    pub fn cases(&self) -> Result<Option<Vec<Case>>> {
        let home = tempfile::tempdir()?;
        let list = match process::output(self.criterion(home.path()).arg("--list")) {
            Err(error) if error.to_string().contains("Unrecognized option") => return Ok(None),
            list => list?,
        };
        let ids = list.lines().filter_map(|line| line.rsplit_once(": bench"));
        Ok(Some(ids.map(|(id, _)| self.case(id)).collect()))
    }

    pub fn case(&self, id: impl Into<String>) -> Case {
        Case { program: self.clone(), id: id.into() }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.executable);
        command.current_dir(&self.directory).env("CARGO_MANIFEST_DIR", &self.directory);
        command
    }

    fn criterion(&self, home: &Path) -> Command {
        let mut command = self.command();
        command.env("CRITERION_HOME", home).args(["--bench", "--noplot"]);
        command
    }
}

impl Case {
    /// Measures for about `seconds`, in a process and a criterion directory of its own, so that
    /// neither another case's threads nor an older result can reach it.
    pub fn run(&self, seconds: f64) -> Result<Run> {
        let home = tempfile::Builder::new().prefix("criterion-").tempdir()?;
        let figures = home.path().join("figures.json");
        let mut command = self.program.criterion(home.path());
        command.env(FIGURES_VARIABLE, &figures);
        command.args(["--sample-size", "10", "--nresamples", "1001"]);
        command.arg("--warm-up-time").arg((seconds / 4.0).to_string());
        command.arg("--measurement-time").arg(seconds.to_string());
        command.arg(format!("^{}$", regex::escape(&self.id)));
        let hang_guard = Duration::from_secs_f64(120.0 + 20.0 * seconds);
        let run = process::run_within(&mut command, hang_guard).and_then(|()| {
            // Only our own suites write figures.
            let figures = if figures.exists() { read_json(&figures)? } else { Vec::new() };
            Ok(Run { cost: median_cost(home.path(), &self.id)?, figures })
        });
        run.with_context(|| format!("no result for {}", self.id.escape_debug()))
    }
}

/// Reads a JSON file, naming it in any error.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || -> Result<T> {
        Ok(serde_json::from_reader(BufReader::new(DecodeReaderBytes::new(File::open(path)?)))?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Criterion's `sample.json`.
#[derive(Deserialize)]
struct Samples {
    iters: Vec<f64>,
    times: Vec<f64>,
}

fn median_cost(home: &Path, id: &str) -> Result<f64> {
    // Criterion shortens and escapes directory names, but only one case has run in `home`.
    let mut files = WalkDir::new(home).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let path = files.find(|path| path.ends_with("new/sample.json"));
    let path = path.unwrap_or_else(|| home.join(id).join("new/sample.json"));
    let Samples { iters, times } = read_json(&path)?;
    let costs: Vec<_> = times.iter().zip(&iters).map(|(time, iters)| time / iters).collect();
    let usable = !costs.is_empty() && costs.iter().all(|cost| cost.is_finite() && *cost > 0.0);
    ensure!(usable, "{} has no usable samples", path.display());
    Ok(stats::median(costs))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn cost_of(sample: Option<&str>) -> Result<f64> {
        let home = tempfile::tempdir()?;
        if let Some(sample) = sample {
            fs::create_dir_all(home.path().join("a_b/c/new"))?;
            fs::write(home.path().join("a_b/c/new/sample.json"), sample)?;
        }
        median_cost(home.path(), "a/b/c")
    }

    #[test]
    fn the_cost_is_the_median_sample() {
        let sample = r#"{"iters": [1, 2, 4], "times": [10, 60, 80]}"#;
        assert_eq!(cost_of(Some(sample)).unwrap(), 20.0);
    }

    #[test]
    fn a_missing_or_unreadable_result_names_its_file() {
        let empty = r#"{"iters": [], "times": []}"#;
        for sample in [None, Some("{"), Some(empty), Some(r#"{"iters": [0], "times": [1]}"#)] {
            assert!(cost_of(sample).unwrap_err().to_string().contains("sample.json"), "{sample:?}");
        }
    }
}
