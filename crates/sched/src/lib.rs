//! A precise periodic [`Timer`], a [`Scheduler`] for clocked tasks, and signal pipelines that run on it.
//!
//! # Guarantees
//!
//! - A tick is never early, and deadlines never drift: rates are exact fractions.
//! - Every tick that does not run is reported, and under [`Overrun::Backlog`] each runs exactly once.
//! - A timer leaves its thread's settings as it found them, and a stop interrupts any sleep.
//! - A task's error or panic stops the others between their ticks, and is returned.
//! - A pipeline loses no sample by default, and allocates nothing once it is built. Its output does
//!   not depend on how its firings are batched.
//!
//! ```
//! use tightloop_sched::{Rate, Timer};
//!
//! let mut timer = Timer::new(Rate::hz(10_000))?;
//! for tick in timer.by_ref().take(100) {
//!     if tick.missed > 0 {
//!         println!("skipped {} ticks before tick {}", tick.missed, tick.index);
//!     }
//! }
//! assert_eq!(timer.stats().ticks, 100);
//! # Ok::<(), tightloop_sched::Error>(())
//! ```
//!
//! The `pipeline` feature (on by default) adds the `pipeline` and `actors` modules, and `tokio` adds
//! `Ticker`.

#[cfg(feature = "pipeline")]
pub mod actors;
mod clock;
mod error;
mod margin;
mod pilot;
#[cfg(feature = "pipeline")]
pub mod pipeline;
mod rate;
mod schedule;
mod scheduler;
mod sleep;
mod stats;
mod stopper;
#[cfg(feature = "tokio")]
mod ticker;
mod timer;

pub use clock::{Clock, Overrun, Spin};
pub use error::{BoxError, Error};
pub use rate::Rate;
pub use schedule::{Schedule, Tick};
pub use scheduler::{Flow, Running, Scheduler, Task, TaskStats, Thread};
pub use stats::Stats;
pub use stopper::Stopper;
#[cfg(feature = "tokio")]
pub use ticker::Ticker;
pub use timer::Timer;
