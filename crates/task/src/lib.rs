//! Channels and select for threads and tasks alike, and nurseries whose children borrow.
//!
//! # Guarantees
//!
//! - A [`channel`] is first-in first-out across all of its senders. Blocking, timed, batch and async
//!   calls share one queue, and need no runtime.
//! - Every value is received, handed back or dropped exactly once, even if a destructor panics.
//!   Receivers drain a closed channel first, and the last one to go drops what is left.
//! - Every async call is cancel-safe: a dropped receive has taken nothing, and a dropped send has not
//!   sent. A task whose calls never have to wait still yields to others.
//! - In a [`select!`], [`select_async!`] or [`Select`], exactly one arm commits, and ready arms take
//!   turns.
//! - A `nursery` (feature `tokio`) returns only when all of its children have ended. The first error
//!   or panic cancels the rest. Dropping or forgetting its future is sound.
//! - Whoever waits uses no CPU, unless it asks for [`Wait::Spin`].
//! - Under `--cfg tightloop_loom`, channels and select run on loom, also in a dependency.
//!
//! ```
//! use std::time::Duration;
//! use tightloop_task::{channel, select};
//!
//! let (job, jobs) = channel::bounded(64);
//! let (result, results) = channel::unbounded();
//! let worker = std::thread::spawn(move || jobs.iter().try_for_each(|n: u64| result.send(n * n)));
//!
//! job.send(12).unwrap();
//! select! {
//!     recv(results) -> square => assert_eq!(square, Ok(144)),
//!     timeout(Duration::from_secs(60)) => panic!("the worker is stuck"),
//! }
//! job.close();
//! assert_eq!(worker.join().unwrap(), Ok(()));
//! ```

mod budget;
pub mod channel;
mod lock;
mod machine;
#[cfg(feature = "tokio")]
pub mod nursery;
mod select;
mod waiters;

#[cfg(feature = "tokio")]
pub use nursery::{Nursery, nursery};
pub use select::Select;
#[doc(hidden)]
pub use select::support as __select_support;
pub use tightloop_sync::Wait;
