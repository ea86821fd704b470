//! Declaring rows, and running them under criterion.

use std::time::Duration;
use std::{env, fmt, fs};

use criterion::{Criterion, SamplingMode, Throughput};

use crate::catalog::{
    CATALOG_VARIABLE, Condition, ContestantSpec, FIGURES_VARIABLE, Figure, OURS, Role, RowSpec,
};
use crate::measurement::Reported;
use crate::{Sample, Unit, percentile};

/// Criterion's minimum. The report gets its precision from alternating rounds instead.
const SAMPLES: usize = 10;

type Routine = Box<dyn FnMut(u64) -> Sample>;

/// The rows of one benchmark program.
#[derive(Debug, Default)]
pub struct Suite {
    table: String,
    rows: Vec<Row>,
}

impl Suite {
    /// A suite without rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts the rows that follow in the table with this title. A table has a column for each
    /// contestant of any of its rows, so group rows that share peers.
    pub fn table(&mut self, title: &str) -> &mut Self {
        self.table = title.into();
        self
    }

    /// Adds a row.
    pub fn row(
        &mut self,
        id: impl Into<String>,
        workload: impl Into<String>,
        unit: Unit,
    ) -> &mut Row {
        let id = id.into();
        assert!(self.rows.iter().all(|row| row.spec.id != id), "two rows are called {id}");
        assert!(!self.table.is_empty(), "{id} is in no table");
        let spec = RowSpec {
            id,
            table: self.table.clone(),
            workload: workload.into(),
            unit,
            target: None,
            headline: false,
            condition: None,
            contestants: Vec::new(),
        };
        self.rows.push(Row { spec, batch: 1, routines: Vec::new() });
        self.rows.last_mut().expect("a row was just added")
    }

    /// Runs the cases that the command line selects, or prints the catalog.
    pub fn run(self) {
        if env::var_os(CATALOG_VARIABLE).is_some() {
            let specs: Vec<_> = self.rows.iter().map(|row| &row.spec).collect();
            return println!("{}", serde_json::to_string(&specs).expect("rows serialise"));
        }
        let figures: Vec<_> = self.rows.into_iter().flat_map(Row::run).collect();
        if let Some(path) = env::var_os(FIGURES_VARIABLE) {
            let json = serde_json::to_vec(&figures).expect("figures serialise");
            fs::write(&path, json).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        }
    }
}

/// A workload and its contestants.
pub struct Row {
    spec: RowSpec,
    batch: u64,
    routines: Vec<(String, Routine)>,
}

impl Row {
    /// Makes every `n` a multiple of `operations`: enough to dwarf a call's set-up and to fill its
    /// queues many times, but no more than the slowest contestant does in about 30 ms.
    pub fn batch(&mut self, operations: u64) -> &mut Self {
        self.batch = operations;
        self
    }

    /// Sets the ratio to the best peer that is aimed at. Such rows are also the default set of
    /// `cargo xtask check`.
    pub fn target(&mut self, ratio: f64) -> &mut Self {
        self.spec.target = Some(ratio);
        self
    }

    /// Puts the row in the quick report.
    pub fn headline(&mut self) -> &mut Self {
        self.spec.headline = true;
        self
    }

    /// The target is met only if our `figure` is at most `floor` or the best peer's.
    pub fn provided(&mut self, figure: &str, floor: f64) -> &mut Self {
        self.spec.condition = Some(Condition { figure: figure.into(), floor });
        self
    }

    /// Names peers that the row needs, whether or not this build has them.
    pub fn peers<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> &mut Self {
        for name in names {
            self.contestant(name, Role::Peer);
        }
        self
    }

    /// Adds tightloop.
    pub fn ours<S: Into<Sample>>(&mut self, routine: impl FnMut(u64) -> S + 'static) -> &mut Self {
        self.enter(OURS, Role::Ours, routine)
    }

    /// Adds a peer.
    pub fn peer<S: Into<Sample>>(
        &mut self,
        name: &str,
        routine: impl FnMut(u64) -> S + 'static,
    ) -> &mut Self {
        self.enter(name, Role::Peer, routine)
    }

    /// Adds a contestant that is shown but takes no part in the ratio, such as a ceiling.
    pub fn reference<S: Into<Sample>>(
        &mut self,
        name: &str,
        routine: impl FnMut(u64) -> S + 'static,
    ) -> &mut Self {
        self.enter(name, Role::Reference, routine)
    }

    fn enter<S: Into<Sample>>(
        &mut self,
        name: &str,
        role: Role,
        mut routine: impl FnMut(u64) -> S + 'static,
    ) -> &mut Self {
        let contestant = self.contestant(name, role);
        assert!(!contestant.available, "{name} is entered twice");
        contestant.available = true;
        self.routines.push((name.into(), Box::new(move |n| routine(n).into())));
        self
    }

    fn contestant(&mut self, name: &str, role: Role) -> &mut ContestantSpec {
        let all = &mut self.spec.contestants;
        let index = all.iter().position(|known| known.name == name).unwrap_or_else(|| {
            all.push(ContestantSpec { name: name.into(), role, available: false });
            all.len() - 1
        });
        &mut all[index]
    }

    fn run(self) -> Vec<Figure> {
        let Self { spec, batch, routines } = self;
        let mut criterion = Criterion::default()
            .with_measurement(Reported(spec.unit))
            .sample_size(SAMPLES)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_millis(1500))
            .configure_from_args();
        let mut group = criterion.benchmark_group(&spec.id);
        group.sampling_mode(SamplingMode::Flat);
        match spec.unit {
            Unit::Rate => group.throughput(Throughput::Elements(1)),
            Unit::ByteRate => group.throughput(Throughput::BytesDecimal(1)),
            _ => &mut group,
        };
        let mut figures = Vec::new();
        // Each routine is dropped when it is done, and with it any threads that it keeps.
        for (name, mut routine) in routines {
            let mut samples = Vec::new();
            group.bench_function(&name, |bencher| {
                bencher.iter_custom(|batches| {
                    let sample = routine(batches * batch);
                    // Criterion divides by `batches`, and so records the cost of one operation.
                    let total = sample.cost_of_one(batches * batch) * batches as f64;
                    samples.push(sample);
                    total
                });
            });
            let after_warm_up = &samples[samples.len().saturating_sub(SAMPLES)..];
            for figure in median_figures(&format!("{}/{name}", spec.id), after_warm_up) {
                println!("{:24}{}: {}", "", figure.name, figure.unit.show(figure.value));
                figures.push(figure);
            }
        }
        figures
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}

fn median_figures(case: &str, samples: &[Sample]) -> Vec<Figure> {
    let first = samples.first().map_or(&[][..], |sample| &sample.figures);
    let median = |&(name, unit, _): &(&str, Unit, f64)| {
        let all = samples.iter().flat_map(|sample| &sample.figures);
        let mut values: Vec<_> =
            all.filter(|figure| figure.0 == name).map(|figure| figure.2).collect();
        Figure { case: case.into(), name: name.into(), unit, value: percentile(&mut values, 0.5) }
    };
    first.iter().map(median).collect()
}
