//! The sleep handshake.
//!
//! A notifier stores its data and then loads "is anybody asleep?"; a sleeper stores "I am" and then
//! loads the data. Unless both order their store before their load, both can miss. Acquire and
//! release do not give that order, so the handshake has two modes that do:
//!
//! - **Fenced**: both sides run a sequentially consistent fence.
//! - **Light** (the state is zero): the notifier runs no fence, and the next sleeper pays for both
//!   with a process-wide barrier. That is slow and interrupts busy threads, so the sleeper also
//!   switches to fenced, and only a long run of notifications without a sleeper switches back.

use std::sync::atomic::compiler_fence;

use crate::membarrier;
use crate::shim::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use crate::shim::atomic::{AtomicU32, fence};

/// Somebody may be asleep.
const ARMED: u32 = 1;
/// Every notifier is known to be fencing.
const FENCED: u32 = 2;
/// One sleeper between leaving light mode and the end of its barrier; the upper bits count them.
const SWITCHING: u32 = 4;

/// Idle notifications before light mode: about as many fences as one barrier costs.
const QUIET_RUN: u32 = 2048;

#[derive(Debug)]
pub(crate) struct Handshake {
    state: AtomicU32,
    /// Notifications since the last sleeper. Only a hint, so updates may race and loom is spared it.
    quiet: std::sync::atomic::AtomicU32,
}

impl Handshake {
    pub(crate) fn new() -> Self {
        membarrier::prepare();
        Self { state: AtomicU32::new(FENCED), quiet: 0.into() }
    }

    /// The notifier's half, after storing its data: whether to look for sleepers.
    ///
    /// On `true` the caller must synchronise with [`arm`](Self::arm) through a lock or
    /// [`disarm`](Self::disarm).
    #[inline]
    pub(crate) fn has_sleepers(&self) -> bool {
        compiler_fence(SeqCst);
        (cfg!(tightloop_loom) || self.state.load(Relaxed) != 0) && self.has_sleepers_fenced()
    }

    #[cold]
    fn has_sleepers_fenced(&self) -> bool {
        fence(SeqCst);
        if self.state.load(Relaxed) & ARMED != 0 {
            self.quiet.store(0, Relaxed);
            return true;
        }
        let quiet = self.quiet.load(Relaxed);
        if quiet < QUIET_RUN {
            self.quiet.store(quiet + 1, Relaxed);
        } else if membarrier::available() {
            self.quiet.store(0, Relaxed);
            // Fails, as it must, if a sleeper has come meanwhile.
            let _ = self.state.compare_exchange(FENCED, 0, AcqRel, Relaxed);
        }
        false
    }

    /// The sleeper's half, after recording how to wake it. It must check the data afterwards.
    pub(crate) fn arm(&self) {
        let mut state = self.state.fetch_or(ARMED, AcqRel);
        if state & FENCED == 0 {
            // The count keeps the state non-zero even if a notifier disarms it, so that every
            // notification that begins after the barrier does fence.
            self.state.fetch_add(SWITCHING, SeqCst);
            membarrier::all_threads();
            state = self.state.load(Acquire);
            while let Err(seen) =
                self.state.compare_exchange(state, (state - SWITCHING) | FENCED, AcqRel, Acquire)
            {
                state = seen;
            }
        }
        fence(SeqCst);
    }

    /// Records that nobody is asleep, or that the caller is about to wake all who are.
    pub(crate) fn disarm(&self) {
        self.state.fetch_and(!ARMED, AcqRel);
    }
}
