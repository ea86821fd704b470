//! A memory barrier on every running thread of this process, where the kernel offers one.

pub(crate) use imp::{all_threads, available, prepare};

#[cfg(all(target_os = "linux", not(any(tightloop_loom, miri))))]
mod imp {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::thread;
    use std::time::Duration;

    use rustix::thread::{MembarrierCommand, membarrier};

    static AVAILABLE: AtomicBool = AtomicBool::new(false);

    /// Asks the kernel for the barrier, once. That takes an RCU grace period (10 ms or more), so
    /// a short-lived thread does it while callers get by with fences.
    pub(crate) fn prepare() {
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

    pub(crate) fn available() -> bool {
        AVAILABLE.load(Ordering::Acquire)
    }

    /// Call only after [`available`] has been true.
    pub(crate) fn all_threads() {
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
    pub(crate) fn prepare() {}

    pub(crate) fn available() -> bool {
        false
    }

    pub(crate) fn all_threads() {
        unreachable!("the barrier is never available here")
    }
}
