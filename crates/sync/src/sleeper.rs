//! Who is asleep, and how a thread sleeps.

use std::task::Waker;
#[cfg(not(tightloop_loom))]
use std::thread::{self, Thread};
use std::time::Instant;

#[cfg(tightloop_loom)]
use self::modelled::{self as thread, Thread};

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

/// Loom's own `unpark` also wakes a thread from `join` or a lock, and then panics there.
#[cfg(tightloop_loom)]
mod modelled {
    use std::sync::Arc;

    #[derive(Clone, Debug, Default)]
    pub struct Thread(Arc<loom::sync::Notify>);

    loom::thread_local! {
        static CURRENT: Thread = Thread::default();
    }

    pub fn current() -> Thread {
        CURRENT.with(Thread::clone)
    }

    pub fn park() {
        current().0.wait();
    }

    impl Thread {
        pub fn unpark(&self) {
            self.0.notify();
        }
    }
}
