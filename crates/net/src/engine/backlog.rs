//! How many of a peer's messages have been read and not yet received.
//!
//! Whoever reads adds, under the inbox's lock, and the receiver removes without it. The count and
//! the flags share one word, so of two sides that change it at once, the second sees the first.

use tightloop_sync::shim::Mutex;
use tightloop_sync::shim::atomic::AtomicUsize;
use tightloop_sync::shim::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::{HighWaterMark, Reason};

/// Reading has stopped, and whoever reduces the backlog must say so.
const PAUSED: usize = 1;
/// The connection has ended, so nothing more is added.
const ENDED: usize = 2;
const MESSAGE: usize = 4;

/// Why a connection ended, and how many messages for it were unsent.
pub(super) type Farewell = (Reason, usize);

#[derive(Default)]
pub(crate) struct Backlog {
    state: AtomicUsize,
    /// It changes before `state` does, which publishes it.
    bytes: AtomicUsize,
    farewell: Mutex<Option<Farewell>>,
}

/// What is left to do after a removal.
pub(super) struct Relief {
    pub resumes: bool,
    pub farewell: Option<Farewell>,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.state.load(Acquire) < MESSAGE
    }

    pub(super) fn add(&self, messages: usize, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.state.fetch_add(messages * MESSAGE, AcqRel);
    }

    /// Whether reading must stop. If so, a later removal [`resumes`](Relief::resumes) it.
    pub(super) fn must_pause(&self, mark: HighWaterMark) -> bool {
        let full = |state: usize| mark.is_reached(state / MESSAGE, self.bytes.load(Relaxed));
        full(self.state.load(Acquire)) && full(self.state.fetch_or(PAUSED, AcqRel))
    }

    /// Records that the receiver is done with some messages.
    pub(super) fn remove(&self, messages: usize, bytes: usize) -> Relief {
        self.bytes.fetch_sub(bytes, Relaxed);
        let state = self.state.fetch_sub(messages * MESSAGE, AcqRel) - messages * MESSAGE;
        let resumes = state & PAUSED != 0;
        if resumes {
            self.state.fetch_and(!PAUSED, AcqRel);
        }
        Relief { resumes, farewell: self.farewell_if_due(state) }
    }

    /// Gives the farewell back now, or else to the removal of the last message.
    pub(super) fn end(&self, farewell: Farewell) -> Option<Farewell> {
        *self.farewell.lock() = Some(farewell);
        self.farewell_if_due(self.state.fetch_or(ENDED, AcqRel) | ENDED)
    }

    fn farewell_if_due(&self, state: usize) -> Option<Farewell> {
        (state & !PAUSED == ENDED).then(|| self.farewell.lock().take()).flatten()
    }
}

#[cfg(all(test, tightloop_loom))]
mod loom_models {
    use tightloop_sync::loom;
    use tightloop_sync::shim::{Arc, thread};

    use super::*;

    /// Removes one message beside `reader`, and returns what each came to.
    fn race<T>(reader: impl FnOnce(&Backlog) -> T) -> (T, Relief) {
        let backlog = Arc::new(Backlog::default());
        backlog.add(1, 10);
        let receiver = thread::spawn({
            let backlog = backlog.clone();
            move || backlog.remove(1, 10)
        });
        (reader(&backlog), receiver.join().unwrap())
    }

    #[test]
    fn a_reader_that_pauses_is_resumed() {
        for mark in [HighWaterMark::messages(1), HighWaterMark::bytes(10)] {
            loom::model(move || {
                let (paused, relief) = race(|backlog| backlog.must_pause(mark));
                assert!(!paused || relief.resumes);
            });
        }
    }

    #[test]
    fn the_farewell_is_given_once() {
        loom::model(|| {
            let (at_once, relief) = race(|backlog| backlog.end((Reason::PeerClosed, 0)));
            assert_ne!(at_once.is_some(), relief.farewell.is_some());
        });
    }
}
