//! `cargo xtask`: the report, the regression check, the tuning experiments and the tests.

mod bench;
#[path = "../../benches/src/catalog.rs"]
mod catalog;
mod check;
mod compare;
mod machine;
mod process;
mod progress;
mod project;
mod report;
mod results;
mod stats;
mod suites;
mod table;
mod test;
mod tune;

use std::process::ExitCode;

use clap::Parser;

/// tightloop's development commands. Any error exits with 2.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measures tightloop beside its rivals, and prints a table for each system
    Report(report::Args),
    /// Compares the working tree's benchmarks with a revision's, or two saved reports
    Check(check::Args),
    /// Tries build flags and low-level variants, and says which are worth adopting
    Tune(tune::Args),
    /// Runs every test: unit, integration, doc, example, interop, loom and sanitizer
    Test,
    /// Runs only the loom models
    Loom,
}

fn main() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    let outcome = match Task::parse() {
        Task::Report(args) => report::run(&args).map(done),
        Task::Check(args) => check::run(&args),
        Task::Tune(args) => tune::run(&args).map(done),
        Task::Test => test::everything().map(done),
        Task::Loom => test::loom().map(done),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

/// Parses a command-line number that must be above zero.
fn positive(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| *number > 0.0 && *number <= 1000.0);
    number.ok_or("expected a number above 0 and up to 1000")
}
