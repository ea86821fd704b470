//! Rows as tables.

use crate::catalog::{OURS, Role, Unit};
use crate::results::{Contestant, Entry, Row, Status};
use crate::table::Table;

/// The rows under each table's title, in their first order.
pub fn grouped(rows: &[Row]) -> Vec<(&str, Vec<&Row>)> {
    let mut tables: Vec<(&str, Vec<&Row>)> = Vec::new();
    for row in rows {
        match tables.iter_mut().find(|(title, _)| *title == row.table) {
            Some((_, rows)) => rows.push(row),
            None => tables.push((&row.table, vec![row])),
        }
    }
    tables
}

/// A column for each contestant.
pub fn detailed(rows: &[&Row]) -> Table {
    let mut names: Vec<&str> = Vec::new();
    for role in [Role::Ours, Role::Peer, Role::Reference] {
        for contestant in rows.iter().flat_map(|row| &row.contestants) {
            if contestant.role == role && !names.contains(&contestant.name.as_str()) {
                names.push(&contestant.name);
            }
        }
    }
    let mut table = Table::new([&["workload"], &names[..], &VERDICT_HEADINGS].concat());
    for row in rows {
        let values = names.iter().map(|name| cell(row.kind, row.contestant(name)));
        table.tall_row([label(row)].into_iter().chain(values).chain(verdict(row)).collect());
    }
    table
}

/// tightloop beside the best peer alone.
pub fn summary<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Table {
    let mut table = Table::new([&["workload", OURS, "best peer"][..], &VERDICT_HEADINGS].concat());
    for row in rows {
        let name = row.best_peer.as_deref().unwrap_or_default();
        let mut peer = cell(row.kind, row.contestant(name));
        peer.insert(1, name.into());
        let values = [label(row), cell(row.kind, row.contestant(OURS)), peer];
        table.tall_row(values.into_iter().chain(verdict(row)).collect());
    }
    table
}

/// How many targets were met.
pub fn tally(rows: &[Row]) -> String {
    let count = |status| rows.iter().filter(|row| row.status == status).count();
    let [met, missed, incomplete, other] =
        [Status::Met, Status::Missed, Status::Incomplete, Status::Measured].map(count);
    format!(
        "Of the report's {} rows, {met} met their target, {missed} missed it, {incomplete} are \
         incomplete and {other} have none.",
        rows.len()
    )
}

const VERDICT_HEADINGS: [&str; 4] = ["ratio", "spread", "target", "result"];

fn verdict(row: &Row) -> [Vec<String>; 4] {
    let result = match (row.status, &row.failed_condition) {
        (Status::Met, _) => "met".into(),
        (Status::Missed, None) => "missed".into(),
        (Status::Missed, Some(figure)) => format!("missed ({figure})"),
        (Status::Incomplete, _) => "incomplete".into(),
        (Status::Measured, _) => NOTHING.into(),
    };
    [
        row.ratio.map(ratio),
        row.spread.map(|spread| format!("±{:.0}%", spread * 100.0)),
        row.target.map(|target| format!("{target}×")),
        Some(result),
    ]
    .map(|text| vec![text.unwrap_or_else(|| NOTHING.into())])
}

/// A ratio to three digits, rounded down so that a near miss does not read as the target.
pub fn ratio(ratio: f64) -> String {
    let decimals = 2 - (ratio.log10().floor() as i32).clamp(0, 2);
    let scale = 10f64.powi(decimals);
    format!("{:.*}×", decimals as usize, (ratio * scale).floor() / scale)
}

/// Stands where a column does not apply to a row.
const NOTHING: &str = "–";

fn label(row: &Row) -> Vec<String> {
    vec![row.id.clone(), row.workload.clone()]
}

fn cell(kind: Unit, contestant: Option<&Contestant>) -> Vec<String> {
    match contestant.map(|contestant| &contestant.entry) {
        None => vec![NOTHING.into()],
        Some(Entry::NotRun) => vec!["not run".into()],
        Some(Entry::Failed) => vec!["failed".into()],
        Some(Entry::Measured(measured)) => {
            let figures = measured.figures.iter().map(|figure| {
                format!(
                    "{} {}",
                    figure.name,
                    figure.kind.show(figure.kind.quantity(figure.value).0)
                )
            });
            [kind.show(measured.cost(kind))].into_iter().chain(figures).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ratios_have_three_digits_and_never_round_up() {
        assert_eq!(
            [0.999, 1.999, 19.99, 3612.7].map(super::ratio),
            ["0.99×", "1.99×", "19.9×", "3612×"]
        );
    }
}
