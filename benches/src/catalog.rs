//! What a suite tells the report about its rows. `xtask` compiles this file too.

use serde::{Deserialize, Serialize};

/// When this variable is set, a suite prints its rows as JSON instead of running them.
pub const CATALOG_VARIABLE: &str = "TIGHTLOOP_CATALOG";
/// Names a file to which a suite writes the [`Figure`]s of its run, as JSON.
pub const FIGURES_VARIABLE: &str = "TIGHTLOOP_FIGURES";
/// The name of our own contestant in every row.
pub const OURS: &str = "tightloop";

/// How a cost is shown. What is measured is always a cost, so lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Nanoseconds an operation, shown as operations a second.
    Rate,
    /// Nanoseconds a byte, shown as bytes a second.
    ByteRate,
    /// Nanoseconds.
    Time,
    /// A share, such as of one core, from 0 to 100 and beyond.
    Percent,
    /// Bytes.
    Bytes,
    /// A plain number.
    Count,
}

impl Unit {
    /// The quantity that is shown for `cost`, and the name of its unit.
    pub fn quantity(self, cost: f64) -> (f64, &'static str) {
        match self {
            Self::Rate => (1e9 / cost, "op/s"),
            Self::ByteRate => (1e9 / cost, "B/s"),
            Self::Time => (cost, "ns"),
            Self::Percent => (cost, "%"),
            Self::Bytes => (cost, "B"),
            Self::Count => (cost, ""),
        }
    }

    /// `cost` for people, to about three digits.
    pub fn show(self, cost: f64) -> String {
        let suffixes: &[&str] = match self {
            Self::Rate => &[" /s", " k/s", " M/s", " G/s"],
            Self::ByteRate => &[" B/s", " kB/s", " MB/s", " GB/s"],
            Self::Time => &[" ns", " µs", " ms", " s"],
            Self::Percent => &["%"],
            Self::Bytes => &[" B", " kB", " MB", " GB"],
            Self::Count => &["", " k", " M", " G"],
        };
        let (mut value, mut step) = (self.quantity(cost).0, 0);
        while value >= 999.5 && step + 1 < suffixes.len() {
            (value, step) = (value / 1e3, step + 1);
        }
        let decimals = match value {
            0.0 | 99.95.. => 0,
            9.995.. => 1,
            _ => 2,
        };
        format!("{value:.decimals$}{}", suffixes[step])
    }
}

/// One row of the report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowSpec {
    /// Such as `chan/1x1`.
    pub id: String,
    /// The title of the table that it belongs in.
    pub table: String,
    /// What is measured, in a few words.
    pub workload: String,
    /// How the contestants' costs are shown.
    pub unit: Unit,
    /// The ratio to the best peer that is aimed at.
    pub target: Option<f64>,
    /// Whether the quick report has it.
    pub headline: bool,
    /// What must also hold for the target to be met.
    pub condition: Option<Condition>,
    /// Everyone who should be measured.
    pub contestants: Vec<ContestantSpec>,
}

/// Our `figure` is no more than `floor` or the best peer's, whichever is larger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Condition {
    /// The name of a [`Figure`].
    pub figure: String,
    /// A value that is always good enough.
    pub floor: f64,
}

/// One cell of a row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContestantSpec {
    /// The last part of its criterion id.
    pub name: String,
    /// How it counts.
    pub role: Role,
    /// False for a peer that this build or machine lacks.
    pub available: bool,
}

/// How a contestant counts towards the ratio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// tightloop.
    Ours,
    /// The ratio is to the best of these.
    Peer,
    /// Shown for orientation only, such as a ceiling.
    Reference,
}

/// Something that a contestant measured beside its cost, such as a 99th percentile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    /// The criterion id, `ROW/CONTESTANT`.
    pub case: String,
    /// What it is.
    pub name: String,
    /// How it is shown.
    pub unit: Unit,
    /// The median over the samples.
    pub value: f64,
}
