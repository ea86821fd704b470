//! Comparing the working tree with a revision.

use anyhow::{Context, Result};
use cargo_metadata::Package;
use regex::Regex;

use super::checkout::{Checkout, KeptFile};
use super::{Args, Finding, Line, pair_up};
use crate::bench::Case;
use crate::catalog::{OURS, Unit};
use crate::compare;
use crate::project::{self, Project};
use crate::suites::{self, Peers};

type Cases = Vec<(String, (Case, Unit))>;

pub fn compare(revision: &str, filter: Option<&Regex>, args: &Args) -> Result<Vec<Line>> {
    let project = args.manifest_path.as_deref().map_or_else(Project::ours, Project::open)?;
    let checkout = Checkout::new(&project, revision)?;
    let features = args.features.as_deref();
    let lock_file = KeptFile::new(project.root().join("Cargo.lock"));
    eprintln!("Building the working tree");
    let after = cases(&project, filter, features)?;
    eprintln!("Building {}", revision.escape_debug());
    let before = (checkout.project(&project).and_then(|old| cases(&old, filter, features)))
        .with_context(|| format!("cannot build the benchmarks of {revision:?}"))?;
    drop(lock_file);

    let pairs = pair_up(before, after);
    let duels = pairs.iter().filter_map(|(_, [old, new])| Some([old.clone()?.0, new.clone()?.0]));
    let duels: Vec<_> = duels.collect();
    let mut outcomes = compare::all(&duels, args.threshold, args.scale)?.into_iter();
    let line = |(id, sides): (String, [Option<(Case, Unit)>; 2])| {
        let finding = match sides {
            [Some(_), Some((_, unit))] => {
                Finding::Compared(outcomes.next().expect("each duel has an outcome"), unit)
            }
            [Some(_), None] => Finding::Removed,
            [None, _] => Finding::Added,
        };
        Line { id, finding }
    };
    Ok(pairs.into_iter().map(line).collect())
}

fn cases(project: &Project, filter: Option<&Regex>, features: Option<&str>) -> Result<Cases> {
    let features = Vec::from_iter(features.into_iter().flat_map(|list| ["--features", list]));
    match project.metadata.packages.iter().find(|package| *package.name == suites::PACKAGE) {
        Some(benches) => our_cases(project, benches, filter, &features),
        None => criterion_cases(project, filter, &features),
    }
}

/// tightloop's side of the rows that match, or without a filter of those that have a target.
fn our_cases(
    project: &Project,
    benches: &Package,
    filter: Option<&Regex>,
    features: &[&str],
) -> Result<Cases> {
    let mut suites = suites::matching(filter);
    suites.retain(|suite| benches.targets.iter().any(|target| target.name == *suite));
    let mut bench = suites::bench(project, &suites, Peers::Without);
    let mut cases = Vec::new();
    for program in project::build(bench.args(features))?.programs {
        for row in program.catalog()? {
            let has_ours = row.contestants.iter().any(|c| c.name == OURS && c.available);
            if has_ours && filter.map_or(row.target.is_some(), |filter| filter.is_match(&row.id)) {
                let case = program.case(format!("{}/{OURS}", row.id));
                cases.push((row.id, (case, row.unit)));
            }
        }
    }
    Ok(cases)
}

/// The criterion benchmarks of any other project.
fn criterion_cases(project: &Project, filter: Option<&Regex>, features: &[&str]) -> Result<Cases> {
    let mut cases = Vec::new();
    for program in project::build(project.cargo("bench").arg("--benches").args(features))?.programs
    {
        let Some(found) = program.cases()? else {
            eprintln!("Leaving out {}, which is not a criterion benchmark", program.name);
            continue;
        };
        // Two programs may use one id, so a row is named after both.
        let package = project.metadata.packages.iter().find(|package| {
            package.manifest_path.parent().is_some_and(|directory| directory == program.directory)
        });
        let package = package.filter(|package| package.manifest_path != project.manifest);
        let prefix = package.map(|package| format!("{}/", package.name)).unwrap_or_default();
        for case in found.into_iter().filter(|case| filter.is_none_or(|f| f.is_match(&case.id))) {
            cases.push((format!("{prefix}{}: {}", program.name, case.id), (case, Unit::Time)));
        }
    }
    Ok(cases)
}
