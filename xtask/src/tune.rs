//! `cargo xtask tune`: experiments against a baseline.
//!
//! In the `tune` suite, each contestant of a row is a variant of that row's first. Build flags are
//! tried on [`HOT_ROWS`].

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::bench::{Case, Program};
use crate::catalog::{OURS, Unit};
use crate::compare::{self, Verdict};
use crate::machine::Machine;
use crate::project::{self, Project};
use crate::suites::{self, Peers};
use crate::table::Table;
use crate::{positive, process};

const SUITES: [&str; 3] = ["tune", "ring", "task"];
const HOT_ROWS: [&str; 5] =
    ["tune/ping-pong", "ring/spsc/1", "chan/1x1", "task/nursery", "tune/events"];
/// The gain that is worth a change.
const THRESHOLD: f64 = 0.05;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only experiments whose name matches this regular expression, such as LTO or pinned
    filter: Option<Regex>,
    /// Makes each measurement, and the time allowed for reruns, N times as long
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive)]
    scale: f64,
}

struct Experiment {
    name: String,
    row: String,
    unit: Unit,
    /// The baseline and the variant.
    cases: [Case; 2],
}

/// A hot row's id, unit and our case.
type HotRow = (String, Unit, Case);
type Rebuild = fn(&Project) -> Result<Vec<HotRow>>;

pub fn run(args: &Args) -> Result<()> {
    let project = Project::ours()?;
    let wanted = |name: &str| args.filter.as_ref().is_none_or(|filter| filter.is_match(name));
    let baseline = project::build(&mut suites::bench(&project, &SUITES, Peers::Without))?.programs;
    let mut experiments = variants(&baseline)?;
    experiments.retain(|experiment| wanted(&experiment.name));

    let hot = hot_rows(&baseline)?;
    let mut not_run = Vec::new();
    let builds: [(&str, Rebuild); 3] = [("target-cpu=native", native), ("LTO", lto), ("PGO", pgo)];
    for (name, build) in builds.into_iter().filter(|(name, _)| wanted(name)) {
        if let ("PGO", Err(reason)) = (name, profdata()) {
            not_run.push(format!("PGO: not run, since {reason}"));
            continue;
        }
        eprintln!("Building with {name}");
        for ((row, unit, old), (.., new)) in hot.iter().cloned().zip(build(&project)?) {
            experiments.push(Experiment { name: name.into(), row, unit, cases: [old, new] });
        }
    }
    ensure!(experiments.len() + not_run.len() > 0, "no experiment matches the filter");

    let duels: Vec<_> = experiments.iter().map(|experiment| experiment.cases.clone()).collect();
    let outcomes = compare::all(&duels, THRESHOLD, args.scale)?;
    let mut table =
        Table::new(["experiment", "row", "baseline", "result", "change in cost", "advice"]);
    for (experiment, outcome) in experiments.iter().zip(outcomes) {
        let advice = match outcome.verdict {
            Verdict::Faster => "adopt",
            Verdict::Same if outcome.change < -THRESHOLD => "inconclusive",
            Verdict::Same | Verdict::Slower => "reject",
            Verdict::Inconclusive => "inconclusive",
        };
        let [before, after, change] = outcome.show(experiment.unit);
        table.row([&experiment.name, &experiment.row, &before, &after, &change, advice]);
    }
    print!("{}\n\n{table}", Machine::this()?);
    not_run.iter().for_each(|line| println!("{line}"));
    Ok(())
}

fn variants(programs: &[Program]) -> Result<Vec<Experiment>> {
    let program =
        programs.iter().find(|program| program.name == "tune").context("no tune suite")?;
    let mut experiments = Vec::new();
    for row in program.catalog()? {
        let case =
            |index: usize| program.case(format!("{}/{}", row.id, row.contestants[index].name));
        experiments.extend((1..row.contestants.len()).map(|index| Experiment {
            name: row.contestants[index].name.clone(),
            row: row.id.clone(),
            unit: row.unit,
            cases: [case(0), case(index)],
        }));
    }
    Ok(experiments)
}

fn hot_rows(programs: &[Program]) -> Result<Vec<HotRow>> {
    let mut rows = Vec::new();
    for program in programs {
        for row in program.catalog()?.into_iter().filter(|row| HOT_ROWS.contains(&&*row.id)) {
            let case = program.case(format!("{}/{OURS}", row.id));
            rows.push((row.id, row.unit, case));
        }
    }
    Ok(rows)
}

/// Builds the suites apart from the baseline, with `flags` for rustc and `settings` for cargo.
fn rebuild(project: &Project, name: &str, flags: &str, settings: &[&str]) -> Result<Vec<HotRow>> {
    let mut bench = suites::bench(project, &SUITES, Peers::Without);
    bench.env("CARGO_TARGET_DIR", project.target.join("tune").join(name));
    bench.env("CARGO_ENCODED_RUSTFLAGS", flags);
    bench.args(settings.iter().flat_map(|setting| ["--config", setting]));
    hot_rows(&project::build(&mut bench)?.programs)
}

fn native(project: &Project) -> Result<Vec<HotRow>> {
    rebuild(project, "native", "-Ctarget-cpu=native", &[])
}

fn lto(project: &Project) -> Result<Vec<HotRow>> {
    rebuild(project, "lto", "", &["profile.bench.lto='fat'", "profile.bench.codegen-units=1"])
}

fn pgo(project: &Project) -> Result<Vec<HotRow>> {
    let raw = project.target.join("tune/profiles");
    let training =
        rebuild(project, "train", &format!("-Cprofile-generate={}", raw.display()), &[])?;
    // Build scripts and earlier runs have left profiles here.
    fs::remove_dir_all(&raw)?;
    for (.., case) in training {
        case.run(0.5)?;
    }
    let merged = raw.with_extension("profdata");
    process::run(Command::new(profdata()?).arg("merge").arg("--output").arg(&merged).arg(&raw))?;
    rebuild(project, "pgo", &format!("-Cprofile-use={}", merged.display()), &[])
}

/// An `llvm-profdata` of rustc's own LLVM version, since the raw format changes between versions.
fn profdata() -> Result<PathBuf> {
    let rustc = |arguments: &[&str]| process::output(Command::new("rustc").args(arguments));
    let about = rustc(&["--version", "--verbose"])?;
    let version = about.split_once("LLVM version: ").and_then(|(_, rest)| rest.split('.').next());
    let major = version.context("rustc names no LLVM version")?;
    let bundled = Path::new(&rustc(&["--print", "target-libdir"])?).with_file_name("bin");
    let fits = |tool: &PathBuf| {
        let about = process::output(Command::new(tool).args(["merge", "--version"]));
        about.is_ok_and(|about| about.contains(&format!("version {major}.")))
    };
    [bundled.join("llvm-profdata"), "llvm-profdata".into()].into_iter().find(fits).with_context(
        || format!("there is no llvm-profdata {major} (try `rustup component add llvm-tools`)"),
    )
}
