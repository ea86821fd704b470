//! Flushing for senders that have gathered messages and gone away.

use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use mio::Registry;
use tightloop_sync::shim::Mutex;
use tightloop_sync::shim::atomic::AtomicU8;
use tightloop_sync::shim::atomic::Ordering::{AcqRel, Acquire, Release};

use super::{Core, Token};
use crate::sys::Ticker;

/// The backstop flushes at the second tick that finds a burst untouched.
const TICK: Duration = Duration::from_micros(100);

/// The backstop's view of a burst. It moves a stage on at each tick, without the outbox's lock, and
/// senders move it back, with it.
#[derive(Default)]
pub(super) struct Stage(AtomicU8);

/// What the backstop is to do about a socket.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Duty {
    Watch,
    Flush,
    Forget,
}

impl Stage {
    const UNWATCHED: u8 = 0;
    const QUIET: u8 = 1;
    const FLUSHED: u8 = 2;
    const WRITING: u8 = 3;
    const DUE: u8 = 4;
    const FRESH: u8 = 5;

    /// Begins a burst, and returns whether the backstop must be told to watch.
    pub fn begin(&self) -> bool {
        self.0.swap(Self::FRESH, AcqRel) == Self::UNWATCHED
    }

    pub fn pause(&self) {
        self.0.store(Self::WRITING, Release);
    }

    pub fn resume(&self) {
        self.0.store(Self::FRESH, Release);
    }

    pub fn end(&self) {
        self.0.store(Self::FLUSHED, Release);
    }

    pub fn is_gathering(&self) -> bool {
        self.0.load(Acquire) >= Self::WRITING
    }

    fn tick(&self) -> Duty {
        let next =
            |stage| matches!(stage, Self::FRESH | Self::FLUSHED | Self::QUIET).then(|| stage - 1);
        match self.0.fetch_update(AcqRel, Acquire, next) {
            Err(Self::DUE) => Duty::Flush,
            Ok(Self::QUIET) => Duty::Forget,
            _ => Duty::Watch,
        }
    }
}

/// It ticks only while there are bursts.
pub(crate) struct Backstop {
    pub ticker: Ticker,
    watched: Mutex<Watched>,
}

#[derive(Default)]
struct Watched {
    cores: Vec<Arc<Core>>,
    ticking: bool,
}

impl Backstop {
    pub fn new(registry: &Registry) -> io::Result<Self> {
        Ok(Self { ticker: Ticker::new(registry, Token::TICKER)?, watched: Mutex::default() })
    }

    pub(super) fn watch(&self, core: &Core) {
        let mut watched = self.watched.lock();
        watched.cores.extend(core.me.upgrade());
        if !mem::replace(&mut watched.ticking, true) {
            self.ticker.set(Some(TICK), &core.reactor.waker);
        }
    }

    pub fn tick(&self, waker: &mio::Waker) {
        let mut cores = mem::take(&mut self.watched.lock().cores);
        cores.retain(|core| {
            let duty = core.stage.tick();
            if duty == Duty::Flush {
                core.with_outbox(|outbox| outbox.end_burst(core));
            }
            duty != Duty::Forget
        });
        let mut watched = self.watched.lock();
        cores.append(&mut watched.cores);
        watched.cores = cores;
        if watched.cores.is_empty() && mem::take(&mut watched.ticking) {
            self.ticker.set(None, waker);
        }
    }

    /// Lets go of the sockets, which refer to the reactor in turn.
    pub fn clear(&self) {
        drop(mem::take(&mut self.watched.lock().cores));
    }
}

#[cfg(all(test, tightloop_loom))]
mod loom_models {
    use tightloop_sync::loom;
    use tightloop_sync::shim::{Arc, thread};

    use super::*;

    #[derive(Default)]
    struct Socket {
        stage: Stage,
        /// The outbox.
        gathering: Mutex<bool>,
        /// How many times it is on the backstop's list.
        watched: Mutex<usize>,
    }

    impl Socket {
        fn send(&self) {
            let mut gathering = self.gathering.lock();
            if !mem::replace(&mut *gathering, true) && self.stage.begin() {
                *self.watched.lock() += 1;
            }
        }

        fn flush(&self) {
            let mut gathering = self.gathering.lock();
            if mem::take(&mut *gathering) {
                self.stage.end();
            }
        }

        fn tick(&self) {
            if *self.watched.lock() > 0 {
                match self.stage.tick() {
                    Duty::Watch => {}
                    Duty::Flush => self.flush(),
                    Duty::Forget => *self.watched.lock() -= 1,
                }
            }
        }
    }

    #[test]
    fn a_burst_that_begins_as_the_backstop_loses_interest_is_flushed() {
        loom::model(|| {
            let socket = Arc::new(Socket::default());
            socket.send();
            socket.flush();
            let backstop = thread::spawn({
                let socket = socket.clone();
                move || (0..3).for_each(|_| socket.tick())
            });
            socket.send();
            backstop.join().unwrap();
            (0..4).for_each(|_| socket.tick());
            assert_eq!((*socket.gathering.lock(), *socket.watched.lock()), (false, 0));
        });
    }
}
