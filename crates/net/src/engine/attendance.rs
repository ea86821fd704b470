//! Who watches a socket's connections: its receiver, or the reactor.
//!
//! The reactor stops watching for a while when the receiver seems to be reading for itself, so that
//! each message does not wake both. A caller that is about to rely on the reactor summons it back.

use tightloop_sync::shim::atomic::Ordering::{AcqRel, Relaxed};
use tightloop_sync::shim::atomic::{AtomicBool, AtomicU8};

const WATCHING: u8 = 0;
/// Since the reactor's last review.
const SUMMONED: u8 = 1;
const RESTING: u8 = 2;

#[derive(Default)]
pub(crate) struct Attendance {
    reactor: AtomicU8,
    /// The receiver has read from the kernel since the last review.
    has_read: AtomicBool,
    /// The receiver is waiting on the connections itself.
    is_waiting: AtomicBool,
}

impl Attendance {
    pub(super) fn note_read(&self) {
        self.has_read.store(true, Relaxed);
    }

    pub(super) fn note_waiting(&self, is_waiting: bool) {
        self.is_waiting.store(is_waiting, Relaxed);
    }

    /// Returns whether the reactor was resting, in which case the caller must have it watch again.
    pub(super) fn summon(&self) -> bool {
        self.has_read.store(false, Relaxed);
        self.reactor.swap(SUMMONED, AcqRel) == RESTING
    }

    /// Begins the reactor's decision, and returns whether the receiver has read since the last.
    pub fn review(&self) -> bool {
        self.reactor.swap(WATCHING, AcqRel);
        self.has_read.swap(false, Relaxed)
    }

    pub fn is_waiting(&self) -> bool {
        self.is_waiting.load(Relaxed)
    }

    /// Lets the reactor stop watching, unless it has been summoned since its review.
    pub fn try_rest(&self) -> bool {
        self.reactor.compare_exchange(WATCHING, RESTING, AcqRel, Relaxed).is_ok()
    }
}

#[cfg(all(test, tightloop_loom))]
mod loom_models {
    use tightloop_sync::loom;
    use tightloop_sync::shim::{Arc, thread};

    use super::*;

    #[test]
    fn a_summons_never_leaves_the_connections_unwatched() {
        loom::model(|| {
            let attendance = Arc::new(Attendance::default());
            attendance.note_read();
            let shared = attendance.clone();
            let reactor = thread::spawn(move || shared.review() && shared.try_rest());
            let recalled = attendance.summon();
            let rested = reactor.join().unwrap();
            assert_eq!(rested, recalled);
        });
    }
}
