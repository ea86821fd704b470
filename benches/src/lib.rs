//! The harness that the suites in `benches/` share.
//!
//! A suite declares rows. A row is one workload with its contestants, each a closure that performs
//! `n` operations, checks their result and says what they cost. Criterion measures each as
//! `ROW/CONTESTANT`, and `cargo xtask report` finds the rows by asking the suite for its [`catalog`].
//!
//! ```no_run
//! use tightloop_benches::{Suite, Unit, time};
//!
//! let mut suite = Suite::new();
//! suite.table("Sums");
//! let row = suite.row("sum/u64", "adding integers", Unit::Rate).batch(100_000).target(2.0);
//! row.peers(["fold", "rival"]); // a row that lacks one of these is incomplete
//! row.ours(|n| time(|| assert_eq!((1..=n).sum::<u64>(), n * (n + 1) / 2)));
//! row.peer("fold", |n| time(|| assert_eq!((1..=n).fold(0, |a, b| a + b), n * (n + 1) / 2)));
//! suite.run();
//! ```
//!
//! Declaring must be cheap, since every run declares all rows: set up inside the closure, outside
//! the timed part, or lazily.

pub mod catalog;
pub mod child;
pub mod go;
pub mod machine;
mod measurement;
mod suite;

pub use catalog::Unit;
pub use measurement::{Sample, percentile, time};
pub use suite::{Row, Suite};
