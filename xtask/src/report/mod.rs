//! `cargo xtask report`: every row, measured beside its peers.

mod chart;
mod publish;
mod tables;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::bench::{Program, Run};
use crate::catalog::{ContestantSpec, Role, RowSpec};
use crate::machine::{self, Machine};
use crate::progress::Progress;
use crate::project::{self, Project};
use crate::results::{self, Entry, Results, Rounds, Row};
use crate::suites::{self, Peers};
use crate::table::printable;
use crate::{positive, process};

/// Rounds for a row with a target, and for one without.
const ROUNDS: [usize; 2] = [5, 3];
/// How long a contestant is measured in each round.
const SECONDS: f64 = 0.12;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only rows whose id matches this regular expression, such as chan/1x1 or net/tcp
    filter: Option<Regex>,
    /// Only the headline rows
    #[arg(long)]
    quick: bool,
    /// Makes each measurement N times as long
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive)]
    scale: f64,
    /// Regenerates docs/performance.md, its charts and the README's table
    #[arg(long, conflicts_with_all = ["filter", "quick"])]
    write: bool,
    /// Shows (or writes) a saved results file instead of measuring
    #[arg(long, value_name = "FILE", conflicts_with_all = ["filter", "quick", "scale"])]
    from: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let project = Project::ours()?;
    let results = match &args.from {
        Some(file) => Results::read(file)?,
        None => measure_and_save(&project, args)?,
    };
    println!("{}", printable(&results.origin()));
    for (title, rows) in tables::grouped(&results.rows) {
        println!("\n{}\n\n{}", printable(title), tables::detailed(&rows).to_string().trim_end());
    }
    println!("\n{}", tables::tally(&results.rows));
    let failed = results.rows.iter().flat_map(|row| {
        let failed = row.contestants.iter().filter(|c| matches!(c.entry, Entry::Failed));
        failed.map(|contestant| printable(&format!("{}/{}", row.id, contestant.name)))
    });
    let failed: Vec<_> = failed.collect();
    ensure!(failed.is_empty(), "no result for {}", failed.join(", "));
    if args.write {
        publish::write(project.root(), &results)?;
    }
    Ok(())
}

fn measure_and_save(project: &Project, args: &Args) -> Result<Results> {
    let directory = project.root().join("target/report");
    let file = directory.join("results.json");
    fs::create_dir_all(&directory)?;
    // If this run fails, nobody should take an older one's numbers for its own.
    if file.exists() {
        fs::remove_file(&file)?;
    }
    let (commit, dirty) = machine::commit(project);
    let suites = suites::matching(args.filter.as_ref());
    let mut build = project::build(&mut suites::bench(project, &suites, Peers::With))?;
    build.programs.sort_by_key(|program| suites.iter().position(|suite| *suite == program.name));
    let mut rows = Vec::new();
    for program in &build.programs {
        let wanted = program.catalog()?.into_iter().filter(|spec| {
            (spec.headline || !args.quick)
                && args.filter.as_ref().is_none_or(|f| f.is_match(&spec.id))
        });
        rows.extend(wanted.map(|spec| (program, spec)));
    }
    ensure!(!rows.is_empty(), "no row matches the filter; docs/performance.md lists their ids");
    let results = Results {
        format: results::FORMAT,
        commit,
        dirty,
        machine: Machine::this()?,
        full: !args.quick && args.filter.is_none(),
        scale: args.scale,
        peer_versions: peer_versions(project, build.versions),
        rows: measure(rows, SECONDS * args.scale),
    };
    fs::write(&file, serde_json::to_string_pretty(&results)? + "\n")
        .with_context(|| format!("cannot write {}", file.display()))?;
    eprintln!("Wrote {}", file.display());
    Ok(results)
}

/// Goes through all rows once a round, so that a row's rounds are minutes apart while its contestants
/// are side by side.
fn measure(rows: Vec<(&Program, RowSpec)>, seconds: f64) -> Vec<Row> {
    let rounds_of = |spec: &RowSpec| ROUNDS[usize::from(spec.target.is_none())];
    let progress = Progress::new(rows.iter().map(|(_, spec)| rounds_of(spec)).sum());
    let mut runs: Vec<Vec<Rounds>> =
        rows.iter().map(|(_, spec)| vec![Some(Vec::new()); spec.contestants.len()]).collect();
    for round in 0..ROUNDS[0] {
        for ((program, spec), runs) in rows.iter().zip(&mut runs) {
            if round >= rounds_of(spec) {
                continue;
            }
            progress.step(&format!("{} (round {})", spec.id, round + 1));
            let mut order: Vec<_> = spec.contestants.iter().zip(runs).collect();
            order.retain(|(contestant, _)| contestant.available);
            if round % 2 == 1 {
                order.reverse();
            }
            for (contestant, rounds) in order {
                *rounds = rounds.take().and_then(|mut runs| {
                    runs.push(run_once(program, spec, contestant, seconds, &progress)?);
                    Some(runs)
                });
            }
        }
    }
    rows.into_iter().zip(&runs).map(|((_, spec), runs)| Row::new(spec, runs)).collect()
}

/// A failure is printed and costs only its own cell. A peer gets a second try, and we do not.
fn run_once(
    program: &Program,
    row: &RowSpec,
    contestant: &ContestantSpec,
    seconds: f64,
    progress: &Progress,
) -> Option<Run> {
    let case = program.case(format!("{}/{}", row.id, contestant.name));
    let tries = if contestant.role == Role::Peer { 2 } else { 1 };
    (0..tries).find_map(|_| {
        case.run(seconds).inspect_err(|error| progress.note(&format!("error: {error:#}"))).ok()
    })
}

/// The versions of the crates that the `peers` features bring in, and of Go.
fn peer_versions(
    project: &Project,
    mut built: BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let benches =
        project.metadata.packages.iter().filter(|package| *package.name == suites::PACKAGE);
    let peers: Vec<_> = (benches.flat_map(|package| &package.features))
        .filter(|(feature, _)| feature.starts_with("peers-") || *feature == "libzmq")
        .flat_map(|(_, enables)| enables.iter().filter_map(|entry| entry.strip_prefix("dep:")))
        .collect();
    // The crate that builds libzmq is versioned OWN+LIBZMQ.
    let libzmq = built.get("zeromq-src").and_then(|both| Some(both.split_once('+')?.1.to_owned()));
    let go = process::output(Command::new("go").args(["env", "GOVERSION"])).ok();
    built.retain(|name, _| peers.contains(&name.as_str()));
    built.extend(libzmq.map(|version| ("libzmq".into(), version)));
    built.extend(go.map(|version| ("Go".into(), version.trim_start_matches("go").into())));
    built
}
