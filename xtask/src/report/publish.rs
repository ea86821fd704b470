//! The performance page, its charts and the README's table, from one full run.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{ROUNDS, SECONDS, chart, tables};
use crate::results::{Results, Row, Status};
use crate::suites::SYSTEMS;
use crate::table::markdown_text;

const START: &str = "<!-- headline: written by `cargo xtask report --write` -->\n";
const END: &str = "<!-- headline: end -->";

pub fn write(root: &Path, results: &Results) -> Result<()> {
    ensure!(results.full, "only a full run can be published, not a quick or filtered one");
    let readme = root.join("README.md");
    let old = fs::read_to_string(&readme).context("cannot read README.md")?;
    fs::write(&readme, with_headline(&old, results)?)?;
    fs::create_dir_all(root.join("docs/charts"))?;
    let mut charts = String::new();
    for (system, _) in SYSTEMS {
        let rows: Vec<_> = results.rows.iter().filter(|row| row.system() == system).collect();
        fs::write(root.join(format!("docs/charts/{system}.svg")), chart::svg(&rows)?)?;
        writeln!(charts, "![The {system} rows' ratios and targets](charts/{system}.svg)\n")?;
    }
    fs::write(root.join("docs/performance.md"), page(results, &charts)?)?;
    eprintln!("Wrote docs/performance.md, docs/charts and README.md");
    Ok(())
}

fn with_headline(readme: &str, results: &Results) -> Result<String> {
    let lacks = |marker: &str| format!("README.md lacks the line {}", marker.trim());
    let (before, rest) = readme.split_once(START.trim_end()).with_context(|| lacks(START))?;
    let (_, after) = rest.split_once(END).with_context(|| lacks(END))?;
    let table = tables::summary(results.rows.iter().filter(|row| row.headline)).markdown();
    let (origin, tally) = (markdown_text(&results.origin()), tables::tally(&results.rows));
    Ok(format!("{before}{START}{table}\nMeasured on {origin}.\n{tally}\n{END}{after}"))
}

fn page(results: &Results, charts: &str) -> Result<String> {
    let versions = results.peer_versions.iter().map(|(name, version)| format!("{name} {version}"));
    let is_loss = |row: &&Row| row.ratio.is_some_and(|ratio| ratio < 1.0);
    let mut losses: Vec<_> = results.rows.iter().filter(is_loss).collect();
    losses.sort_by(|a, b| a.ratio.unwrap_or_default().total_cmp(&b.ratio.unwrap_or_default()));
    let is_short = |row: &&Row| matches!(row.status, Status::Missed | Status::Incomplete);
    let short = results.rows.iter().filter(is_short).filter(|row| !is_loss(row));
    let mut page = format!(
        include_str!("performance.md.in"),
        origin = markdown_text(&results.origin()),
        tally = tables::tally(&results.rows),
        target_rounds = ROUNDS[0],
        other_rounds = ROUNDS[1],
        seconds = SECONDS * results.scale,
        versions = markdown_text(&versions.collect::<Vec<_>>().join(", ")),
        charts = charts.trim_end(),
        losses = tables::summary(losses).markdown(),
        short = tables::summary(short).markdown(),
    );
    for (title, rows) in tables::grouped(&results.rows) {
        write!(page, "\n### {}\n\n{}", markdown_text(title), tables::detailed(&rows).markdown())?;
    }
    Ok(page)
}
