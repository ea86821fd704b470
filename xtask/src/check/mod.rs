//! `cargo xtask check`: has anything become slower?

mod checkout;
mod live;
mod saved;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use crate::catalog::Unit;
use crate::compare::{Outcome, Verdict};
use crate::positive;
use crate::table::Table;

#[derive(Debug, clap::Args)]
#[command(
    override_usage = "cargo xtask check [OPTIONS] --against <REV> [FILTER]\n       \
                      cargo xtask check [OPTIONS] <BEFORE.json> <AFTER.json> [FILTER]",
    after_help = "Exit status: 0 no regression, 1 a regression, 2 an error, 3 rows still inconclusive."
)]
pub struct Args {
    /// The revision that the working tree, uncommitted edits included, is compared with
    #[arg(long, value_name = "REV")]
    against: Option<String>,
    /// Two results files unless --against is given; then a regular expression for the rows' ids
    /// (default: tightloop's rows with a target, or all of another project's)
    #[arg(value_name = "ARGUMENTS")]
    arguments: Vec<String>,
    /// The rise in time, in percent, that counts as a regression
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = percent)]
    threshold: f64,
    /// Checks this project's criterion benchmarks instead of tightloop's
    #[arg(long, value_name = "PATH", requires = "against")]
    manifest_path: Option<PathBuf>,
    /// Cargo features that the benchmarks need
    #[arg(long, requires = "against")]
    features: Option<String>,
    /// Makes each measurement, and the time allowed for reruns, N times as long
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive)]
    scale: f64,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    Ok(positive(text.trim_end_matches('%'))? / 100.0)
}

/// One row of the answer.
#[derive(Debug)]
struct Line {
    id: String,
    finding: Finding,
}

#[derive(Debug)]
enum Finding {
    Compared(Outcome, Unit),
    Added,
    Removed,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let filter = |words: &[String]| match words {
        [] => Ok(None),
        [filter] => Regex::new(filter).map(Some).context("the filter is no regular expression"),
        _ => bail!("give one filter; join several with |"),
    };
    let lines = match (&args.against, &args.arguments[..]) {
        (Some(revision), rest) => live::compare(revision, filter(rest)?.as_ref(), args)?,
        (None, [before, after, rest @ ..]) => {
            let files = [before, after].map(Path::new);
            saved::compare(files, filter(rest)?.as_ref(), args.threshold)?
        }
        (None, _) => bail!("give --against REV, or two results files"),
    };
    ensure!(!lines.is_empty(), "there is no benchmark to compare: check the filter");
    print!("{}", table(&lines));
    let count = |verdict| {
        let has =
            |line: &&Line| matches!(line.finding, Finding::Compared(o, _) if o.verdict == verdict);
        lines.iter().filter(has).count()
    };
    let [faster, same, slower, inconclusive] =
        [Verdict::Faster, Verdict::Same, Verdict::Slower, Verdict::Inconclusive].map(count);
    println!("\n{faster} faster, {same} same, {slower} slower, {inconclusive} inconclusive.");
    Ok(ExitCode::from(match (slower, inconclusive) {
        (1.., _) => 1,
        (0, 1..) => 3,
        (0, 0) => 0,
    }))
}

/// Pairs up the entries of two sides by id: the later side's in order, then those it has lost.
fn pair_up<T>(before: Vec<(String, T)>, after: Vec<(String, T)>) -> Vec<(String, [Option<T>; 2])> {
    let mut before: std::collections::BTreeMap<_, _> = before.into_iter().collect();
    let mut pairs: Vec<_> =
        after.into_iter().map(|(id, new)| (id.clone(), [before.remove(&id), Some(new)])).collect();
    pairs.extend(before.into_iter().map(|(id, old)| (id, [Some(old), None])));
    pairs
}

fn table(lines: &[Line]) -> Table {
    let mut table = Table::new(["row", "before", "after", "change in cost", "verdict"]);
    for Line { id, finding } in lines {
        match finding {
            Finding::Added => table.row([id, "–", "–", "–", "added"]),
            Finding::Removed => table.row([id, "–", "–", "–", "removed"]),
            Finding::Compared(outcome, unit) => {
                let verdict = match outcome.verdict {
                    Verdict::Faster => "faster",
                    Verdict::Same => "same",
                    Verdict::Slower => "slower",
                    Verdict::Inconclusive => "inconclusive",
                };
                let [before, after, change] = outcome.show(*unit);
                table.row([id, &before, &after, &change, verdict]);
            }
        }
    }
    table
}
