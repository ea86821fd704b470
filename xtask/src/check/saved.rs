//! Comparing two results files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::{Finding, Line, pair_up};
use crate::catalog::{OURS, Unit};
use crate::compare::{Outcome, Verdict};
use crate::results::Results;
use crate::table::printable;

/// Our cost in one row of one file.
#[derive(Clone, Copy, Debug)]
struct Reading {
    unit: Unit,
    cost: f64,
    spread: f64,
}

pub fn compare(files: [&Path; 2], filter: Option<&Regex>, threshold: f64) -> Result<Vec<Line>> {
    let (before, after) = (Results::read(files[0])?, Results::read(files[1])?);
    println!("before: {}\nafter:  {}", printable(&before.origin()), printable(&after.origin()));
    if before.machine != after.machine {
        println!("warning: the machines differ, so a change may not be the code's");
    }
    println!();
    let pairs = pair_up(readings(files[0], &before, filter)?, readings(files[1], &after, filter)?);
    let line = |(id, sides): (String, [Option<Reading>; 2])| {
        let finding = match sides {
            [Some(old), Some(new)] => {
                ensure!(old.unit == new.unit, "the files measure {id:?} in different units");
                Finding::Compared(judge(old, new, threshold), new.unit)
            }
            [Some(_), None] => Finding::Removed,
            [None, _] => Finding::Added,
        };
        Ok(Line { id, finding })
    };
    pairs.into_iter().map(line).collect()
}

fn readings(
    file: &Path,
    results: &Results,
    filter: Option<&Regex>,
) -> Result<Vec<(String, Reading)>> {
    let rows =
        results.rows.iter().filter(|row| filter.is_none_or(|filter| filter.is_match(&row.id)));
    // A row of ceilings alone says nothing about our code.
    let ours = rows.filter_map(|row| Some((row, row.contestant(OURS)?)));
    ours.map(|(row, ours)| {
        let measured = ours
            .measured()
            .with_context(|| format!("{} has no result for {:?}", file.display(), row.id))?;
        let reading =
            Reading { unit: row.kind, cost: measured.cost(row.kind), spread: measured.spread };
        Ok((row.id.clone(), reading))
    })
    .collect()
}

/// Saved runs are not paired and cannot be repeated, so a change counts once it exceeds both spreads.
fn judge(before: Reading, after: Reading, threshold: f64) -> Outcome {
    let shift = (after.cost / before.cost).ln();
    let is_clear = shift.abs() > before.spread.ln_1p() + after.spread.ln_1p();
    let verdict = match (shift.abs() > threshold.ln_1p(), shift > 0.0, is_clear) {
        (true, true, true) => Verdict::Slower,
        (true, true, false) => Verdict::Inconclusive,
        (true, false, true) => Verdict::Faster,
        _ => Verdict::Same,
    };
    Outcome { before: before.cost, after: after.cost, change: shift.exp_m1(), verdict }
}
