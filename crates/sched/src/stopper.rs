//! Stopping from outside.

use tightloop_sync::Signal;
use tightloop_sync::shim::Arc;
use tightloop_sync::shim::atomic::AtomicBool;
use tightloop_sync::shim::atomic::Ordering::{Acquire, Release};

/// Stops a timer or a scheduler for good, from any thread, even in the middle of a long sleep.
#[derive(Clone, Debug, Default)]
pub struct Stopper(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    stopped: AtomicBool,
    signal: Signal,
}

impl Stopper {
    /// Stops it.
    pub fn stop(&self) {
        self.0.stopped.store(true, Release);
        self.0.signal.notify_all();
    }

    /// Whether [`stop`](Self::stop) has been called.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.0.stopped.load(Acquire)
    }

    /// Notified on a stop.
    pub(crate) fn signal(&self) -> &Signal {
        &self.0.signal
    }
}
