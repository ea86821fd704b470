//! `results.json`: what a report measured, and what follows from it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::bench::{Run, read_json};
use crate::catalog::{Condition, ContestantSpec, Role, RowSpec, Unit};
use crate::machine::Machine;
use crate::stats;

/// The version of this file's format.
pub const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub commit: String,
    /// Whether the tree differed from the commit.
    pub dirty: bool,
    pub machine: Machine,
    /// Whether every row was run.
    pub full: bool,
    /// The `--scale` of the run.
    pub scale: f64,
    pub peer_versions: BTreeMap<String, String>,
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    pub table: String,
    pub workload: String,
    pub headline: bool,
    /// The best peer's cost over ours: higher is better.
    pub ratio: Option<f64>,
    pub best_peer: Option<String>,
    /// Half the range of the rounds' ratios (without a peer, of our values), as a share.
    pub spread: Option<f64>,
    pub target: Option<f64>,
    pub status: Status,
    /// The figure that is worse than the row allows, whatever its ratio.
    pub failed_condition: Option<String>,
    pub kind: Unit,
    /// The unit of the contestants' values.
    pub unit: String,
    pub contestants: Vec<Contestant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Met,
    Missed,
    /// tightloop or a named peer has no result.
    Incomplete,
    /// The row has no target.
    Measured,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Contestant {
    pub name: String,
    pub role: Role,
    #[serde(flatten)]
    pub entry: Entry,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Entry {
    Measured(Measured),
    /// This machine lacks it.
    NotRun,
    Failed,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Measured {
    /// The median of the rounds, in the row's unit.
    pub value: f64,
    /// Half the range of the rounds, as a share of their median.
    pub spread: f64,
    pub figures: Vec<Figure>,
}

/// Something measured beside the value, such as a 99th percentile.
#[derive(Debug, Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub kind: Unit,
    pub value: f64,
}

/// A contestant's run in each round, or `None` if one of them failed.
pub type Rounds = Option<Vec<Run>>;

impl Results {
    pub fn read(path: &Path) -> Result<Self> {
        let results: Self = read_json(path)?;
        let (path, format) = (path.display(), results.format);
        ensure!(format == FORMAT, "{path} has format {format}, and this xtask reads {FORMAT}");
        for row in &results.rows {
            let mut values = row.contestants.iter().filter_map(Contestant::measured);
            ensure!(values.all(|m| m.value > 0.0), "{path}: {:?} has a value of 0 or less", row.id);
        }
        Ok(results)
    }

    /// The machine and the commit, in a line.
    pub fn origin(&self) -> String {
        let changes = if self.dirty { " with uncommitted changes" } else { "" };
        format!("{}, commit {:.10}{changes}", self.machine, self.commit)
    }
}

impl Row {
    /// Sums up the `rounds` of each of the row's contestants.
    pub fn new(spec: RowSpec, rounds: &[Rounds]) -> Self {
        let costs = |index: usize| rounds[index].iter().flatten().map(|run| run.cost);
        let contestants: Vec<_> = (spec.contestants.into_iter().zip(rounds))
            .map(|(contestant, rounds)| Contestant::new(contestant, spec.unit, rounds))
            .collect();
        let best = |role| {
            let entrants = contestants.iter().enumerate().filter(|(_, c)| c.role == role);
            let measured = entrants.filter_map(|(index, c)| Some((index, c.measured()?)));
            let with_cost = measured.map(|(index, m)| (index, m.cost(spec.unit), m));
            with_cost.min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let (ours, peer) = (best(Role::Ours), best(Role::Peer));
        let duel = ours.zip(peer);
        let ratio = duel.map(|(ours, peer)| peer.1 / ours.1);
        let spread = duel
            .map(|(ours, peer)| stats::spread(costs(peer.0).zip(costs(ours.0)).map(|(p, o)| p / o)))
            .or(ours.map(|ours| ours.2.spread));
        let failed_condition = (spec.condition.zip(duel))
            .filter(|(condition, (ours, peer))| !holds(condition, ours.2, peer.2))
            .map(|(condition, _)| condition.figure);
        let lacking =
            contestants.iter().any(|c| c.role != Role::Reference && c.measured().is_none());
        let status = match (spec.target, ratio) {
            _ if lacking => Status::Incomplete,
            (None, _) => Status::Measured,
            (Some(_), None) => Status::Incomplete,
            (Some(target), Some(ratio)) if ratio >= target && failed_condition.is_none() => {
                Status::Met
            }
            (Some(_), Some(_)) => Status::Missed,
        };
        Self {
            id: spec.id,
            table: spec.table,
            workload: spec.workload,
            headline: spec.headline,
            ratio,
            best_peer: peer.map(|peer| contestants[peer.0].name.clone()),
            spread,
            target: spec.target,
            status,
            failed_condition,
            kind: spec.unit,
            unit: spec.unit.quantity(1.0).1.into(),
            contestants,
        }
    }

    pub fn contestant(&self, name: &str) -> Option<&Contestant> {
        self.contestants.iter().find(|contestant| contestant.name == name)
    }

    /// The first part of the id.
    pub fn system(&self) -> &str {
        self.id.split('/').next().unwrap_or_default()
    }
}

fn holds(condition: &Condition, ours: &Measured, peer: &Measured) -> bool {
    let figure = |of: &Measured| {
        let figure = of.figures.iter().find(|figure| figure.name == condition.figure)?;
        Some(figure.kind.quantity(figure.value).0)
    };
    let allowed = figure(peer).map_or(condition.floor, |theirs| theirs.max(condition.floor));
    figure(ours).is_some_and(|ours| ours <= allowed)
}

impl Contestant {
    fn new(spec: ContestantSpec, kind: Unit, rounds: &Rounds) -> Self {
        let entry = match rounds.as_deref() {
            None => Entry::Failed,
            Some([]) => Entry::NotRun,
            Some(runs) => Entry::Measured(Measured::new(kind, runs)),
        };
        Self { name: spec.name, role: spec.role, entry }
    }

    pub fn measured(&self) -> Option<&Measured> {
        match &self.entry {
            Entry::Measured(measured) => Some(measured),
            Entry::NotRun | Entry::Failed => None,
        }
    }
}

impl Measured {
    fn new(kind: Unit, runs: &[Run]) -> Self {
        let values = || runs.iter().map(|run| kind.quantity(run.cost).0);
        let figures = runs[0].figures.iter().map(|first| {
            let all = runs.iter().flat_map(|run| &run.figures).filter(|f| f.name == first.name);
            let value = stats::median(all.map(|figure| first.unit.quantity(figure.value).0));
            Figure { name: first.name.clone(), kind: first.unit, value }
        });
        let (value, spread) = (stats::median(values()), stats::spread(values()));
        Self { value, spread, figures: figures.collect() }
    }

    /// The value as a cost, where lower is better. Converting a cost twice gives it back.
    pub fn cost(&self, kind: Unit) -> f64 {
        kind.quantity(self.value).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog;

    /// A row with a target of 2, from the cost and the p99 of tightloop, two peers and a ceiling.
    fn row(condition: Option<f64>, entrants: [Option<(f64, f64)>; 4]) -> Row {
        let roles = [Role::Ours, Role::Peer, Role::Peer, Role::Reference];
        let contestants = (["tightloop", "a", "b", "ceiling"].into_iter().zip(roles))
            .map(|(name, role)| ContestantSpec { name: name.into(), role, available: true });
        let spec = RowSpec {
            id: "chan/1x1".into(),
            table: "Channels".into(),
            workload: "test".into(),
            unit: Unit::Rate,
            target: Some(2.0),
            headline: false,
            condition: condition.map(|floor| Condition { figure: "p99".into(), floor }),
            contestants: contestants.collect(),
        };
        let run = |(cost, value)| {
            let p99 = catalog::Figure {
                case: String::new(),
                name: "p99".into(),
                unit: Unit::Time,
                value,
            };
            Run { cost, figures: vec![p99] }
        };
        Row::new(spec, &entrants.map(|entrant| Some(entrant.map(run).into_iter().collect())))
    }

    #[test]
    fn the_ratio_is_to_the_best_peer() {
        let met = row(None, [10.0, 50.0, 25.0, 1.0].map(|cost| Some((cost, 1.0))));
        assert_eq!((met.ratio, met.best_peer.as_deref()), (Some(2.5), Some("b")));
        assert_eq!(met.status, Status::Met);
        assert_eq!(met.contestants[0].measured().unwrap().value, 1e8);
        let missed = row(None, [10.0, 19.0, 25.0, 1.0].map(|cost| Some((cost, 1.0))));
        assert_eq!(missed.status, Status::Missed);
    }

    #[test]
    fn a_row_that_lacks_a_peer_is_never_met() {
        let row = row(None, [Some((1.0, 1.0)), Some((9.0, 1.0)), None, None]);
        assert_eq!((row.ratio, row.status), (Some(9.0), Status::Incomplete));
    }

    #[test]
    fn a_condition_allows_the_floor_or_the_peers_figure() {
        let status = |ours, peers| {
            row(Some(1000.0), [Some((1.0, ours)), Some((9.0, peers)), Some((20.0, 1e9)), None])
                .status
        };
        assert_eq!(status(900.0, 10.0), Status::Met);
        assert_eq!(status(1500.0, 2000.0), Status::Met);
        assert_eq!(status(1500.0, 10.0), Status::Missed);
    }
}
