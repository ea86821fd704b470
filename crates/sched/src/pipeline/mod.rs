//! Typed dataflow pipelines of [`actors`](crate::actors), clocked or not.
//!
//! ```
//! use tightloop_sched::actors::{fir, for_each, lowpass, mul, rms, sine, take};
//! use tightloop_sched::pipeline::{Builder, Param};
//! use tightloop_sched::{Rate, Scheduler};
//!
//! let gain = Param::new(0.5);
//! let meter = Builder::new("meter", Rate::hz(48_000));
//! meter
//!     .source(take(4800, sine(440.0, 1.0)))
//!     .then(mul(gain.clone()))
//!     .then(fir(&lowpass(31, 0.1)))
//!     .then(rms(480))
//!     .sink(for_each(|level: f32| println!("{level:.3}")));
//!
//! let running = Scheduler::new().task(meter.build()?).start()?;
//! gain.set(0.25);
//! running.join()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod actor;
mod builder;
mod check;
mod engine;
mod error;
mod ledger;
mod node;
mod param;
mod rings;

pub use actor::{Actor, Join, Sample, Shape, Sink, Source};
pub use builder::{Builder, Feedback, Stream};
pub use engine::Pipeline;
pub use error::{ActorError, BuildError};
pub use param::Param;
pub use rings::{Link, Probe};

/// The most items in one firing of an actor, or in a delay.
pub const MAX_FRAME: usize = 1 << 26;
/// The most firings of any actor before all of a pipeline's frames line up again.
pub const MAX_ITERATION: usize = 1 << 30;
