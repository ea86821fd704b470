//! A memory barrier on every running thread of this process, where the kernel offers one.
//!
//! It lets the rare side of a handshake pay for the store-to-load order that both sides need. It
//! does not reach other processes.

/// Asks the kernel for the barrier, once. That takes an RCU grace period (10 ms or more), so a
/// short-lived thread does it while callers get by with fences.
pub fn prepare() {
    imp::prepare();
}

/// Whether [`all_threads`] may be relied on.
pub fn available() -> bool {
    imp::available()
}

/// Runs the barrier. Call it only after [`available`] has been true.
pub fn all_threads() {
    imp::all_threads();
}

#[cfg(all(target_os = "linux", not(any(tightloop_loom, miri))))]
mod imp {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::thread;
    use std::time::Duration;

    use rustix::thread::{MembarrierCommand, membarrier};

    static AVAILABLE: AtomicBool = AtomicBool::new(false);

    pub(super) fn prepare() {
        static ASKED: AtomicBool = AtomicBool::new(false);
        if ASKED.load(Ordering::Relaxed) || ASKED.swap(true, Ordering::Relaxed) {
            return;
        }
        // Without a thread the barrier stays unavailable, which is only slower.
        let _ = thread::Builder::new().name("tightloop-setup".into()).spawn(|| {
            let works = membarrier(MembarrierCommand::RegisterPrivateExpedited)
                .and_then(|()| membarrier(MembarrierCommand::PrivateExpedited));
            AVAILABLE.store(works.is_ok(), Ordering::Release);
        });
    }

    pub(super) fn available() -> bool {
        AVAILABLE.load(Ordering::Acquire)
    }

    pub(super) fn all_threads() {
        if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
            // A sandbox installed since then forbids it. Nobody will rely on it again, and stores
            // that already did leave their store buffers within a scheduler tick.
            AVAILABLE.store(false, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(20));
        }
    }
}

#[cfg(not(all(target_os = "linux", not(any(tightloop_loom, miri)))))]
mod imp {
    pub(super) fn prepare() {}

    pub(super) fn available() -> bool {
        false
    }

    pub(super) fn all_threads() {
        unreachable!("the barrier is never available here")
    }
}
