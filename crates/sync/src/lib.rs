//! How tightloop waits and wakes, written once for every crate.
//!
//! A waiter spins briefly, yields, then sleeps ([`Spinner`]). It sleeps on a [`Signal`], or on a
//! [`Bell`] where the waking side must never lock. Both wake threads and tasks alike.
//!
//! # Guarantees
//!
//! - No wake-up is lost: if a condition is made true before a notification, a waiter either sees it
//!   or is woken. No timed poll covers for that, so an idle waiter uses no CPU.
//! - Notifying costs one load while nobody has slept for a while (on Linux; elsewhere a fence too).
//! - Tasks never spin on an executor's thread.
//! - Under `--cfg tightloop_loom`, everything in [`shim`] is loom's, also in a dependency.
//!
//! ```
//! use std::sync::atomic::{AtomicBool, Ordering};
//! use tightloop_sync::{Signal, Spinner, Wait};
//!
//! let (ready, signal) = (AtomicBool::new(false), Signal::new());
//! std::thread::scope(|scope| {
//!     scope.spawn(|| {
//!         ready.store(true, Ordering::Release);
//!         signal.notify_all();
//!     });
//!     let spinner = Spinner::new(Wait::Adaptive);
//!     signal.wait(&spinner, None, || ready.load(Ordering::Acquire).then_some(()));
//! });
//! ```

mod bell;
mod biased;
mod handshake;
pub mod membarrier;
pub mod prefetch;
pub mod shim;
mod signal;
mod sleeper;
mod spinner;

use std::time::{Duration, Instant};

pub use bell::Bell;
pub use biased::{BiasedGuard, BiasedLock};
pub use crossbeam_utils::CachePadded;
#[cfg(tightloop_loom)]
pub use loom;
pub use signal::{Listener, Signal, Ticket};
pub use sleeper::{Sleeper, park_until};
pub use spinner::{Backoff, Spinner, Wait};

/// The instant `timeout` from now, or `None` (no deadline) if the clock cannot represent it.
pub fn deadline_after(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}
