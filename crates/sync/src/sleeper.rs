//! Who is asleep, and how a thread sleeps.

use std::task::Waker;
use std::time::Instant;

use crate::shim::thread::{self, Thread};

/// A thread or task to wake.
#[derive(Clone, Debug)]
pub enum Sleeper {
    /// A thread in [`park_until`].
    Thread(Thread),
    /// A task that returned `Pending`.
    Task(Waker),
}

impl Sleeper {
    /// The calling thread.
    pub fn current_thread() -> Self {
        Self::Thread(thread::current())
    }

    /// Wakes it. For a thread this neither locks nor blocks.
    pub fn wake(self) {
        match self {
            Self::Thread(thread) => thread.unpark(),
            Self::Task(waker) => waker.wake(),
        }
    }
}

/// Sleeps until the thread is woken, the deadline passes, or for no reason. Returns `false`, without
/// sleeping, if the deadline had already passed.
///
/// Loom has no clock: there, a deadline that has not passed yet never does.
pub fn park_until(deadline: Option<Instant>) -> bool {
    match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
        Some(left) if left.is_zero() => return false,
        #[cfg(not(tightloop_loom))]
        Some(left) => thread::park_timeout(left),
        _ => thread::park(),
    }
    true
}
