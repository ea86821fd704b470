//! When a message is written at once, when it is gathered, and who flushes what was.
//!
//! A send is gathered if its thread wrote to the same socket a moment ago and has not waited since.
//! What is gathered goes out when the buffer is full or old, when the thread would wait, or else by
//! the reactor's backstop.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, mem};

use mio::Registry;
use tightloop_sync::shim::Mutex;

use super::{Core, Token};
use crate::sys::Ticker;

/// Sends further apart than this are not a burst: each can afford a system call.
const GAP: Duration = Duration::from_micros(15);
/// The backstop flushes at the second tick that finds a burst untouched.
const TICK: Duration = Duration::from_micros(100);
/// A sender flushes by itself at this age, which keeps the backstop off its lock.
const RIPE: Duration = Duration::from_micros(85);
/// A thread that never waits forgets its bursts, and leaves them to the backstop, at this many.
const MAX_REMEMBERED: usize = 1024;

thread_local! {
    /// Changes whenever the thread would wait, and is unique among threads.
    static SPELL: Cell<u64> = const { Cell::new(0) };
    static BURSTS: RefCell<Vec<Weak<Core>>> = const { RefCell::new(Vec::new()) };
}

fn spell() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(1);
    if SPELL.get() == 0 {
        SPELL.set(THREADS.fetch_add(1 << 40, Relaxed));
    }
    SPELL.get()
}

/// Flushes the sockets on which this thread has gathered messages, since it is about to wait.
pub(super) fn before_waiting() {
    SPELL.set(spell() + 1);
    while let Ok(Some(core)) = BURSTS.try_with(|bursts| bursts.borrow_mut().pop()) {
        if let Some(core) = core.upgrade().filter(|core| core.stage.is_gathering()) {
            core.with_outbox(|outbox| outbox.end_burst(&core));
        }
    }
}

/// One socket's view of its sends, under its outbox's lock.
#[derive(Default)]
pub(super) struct Burst {
    /// When the oldest gathered message came.
    since: Option<Instant>,
    /// When the last write ended, and in which spell.
    written: Option<(Instant, u64)>,
    /// The spell whose thread remembers this socket.
    remembered: u64,
}

impl Burst {
    /// Decides on the message that has just been accepted.
    pub fn gathers(&mut self, core: &Core) -> bool {
        let spell = spell();
        if self.since.is_none() {
            let Some((written, _)) = self.written.filter(|&(_, then)| then == spell) else {
                return false;
            };
            let now = Instant::now();
            if now - written > GAP {
                return false;
            }
            self.since = Some(now);
            if core.stage.0.swap(Stage::FRESH, AcqRel) == Stage::UNWATCHED {
                core.reactor.backstop.watch(core);
            }
        }
        if mem::replace(&mut self.remembered, spell) != spell {
            let _ = BURSTS.try_with(|bursts| {
                let mut bursts = bursts.borrow_mut();
                if bursts.len() == MAX_REMEMBERED {
                    bursts.clear();
                }
                bursts.push(core.me.clone());
            });
        }
        true
    }

    pub fn is_gathering(&self) -> bool {
        self.since.is_some()
    }

    pub fn is_ripe(&self) -> bool {
        self.since.is_some_and(|since| since.elapsed() >= RIPE)
    }

    /// Keeps the backstop away from a sender that is writing.
    pub fn pause(&self, core: &Core) {
        if self.is_gathering() {
            core.stage.0.store(Stage::WRITING, Release);
        }
    }

    /// Goes on gathering after a flush.
    pub fn resume(&mut self, core: &Core) {
        if self.is_gathering() {
            self.since = Some(Instant::now());
            core.stage.0.store(Stage::FRESH, Release);
        }
    }

    /// Records that everything has been flushed. Unless `busy`, the next send is written at once.
    pub fn end(&mut self, core: &Core, busy: bool) {
        if self.since.take().is_some() {
            core.stage.0.store(Stage::FLUSHED, Release);
        }
        self.written = busy.then(|| (Instant::now(), spell()));
    }
}

/// The backstop's view of a burst. It moves a stage on at each tick, and senders move it back.
#[derive(Default)]
pub(super) struct Stage(AtomicU8);

impl Stage {
    const UNWATCHED: u8 = 0;
    const QUIET: u8 = 1;
    const FLUSHED: u8 = 2;
    const WRITING: u8 = 3;
    const DUE: u8 = 4;
    const FRESH: u8 = 5;

    fn is_gathering(&self) -> bool {
        self.0.load(Acquire) >= Self::WRITING
    }

    /// Returns the stage that the tick found.
    fn tick(&self) -> u8 {
        let next =
            |stage| matches!(stage, Self::FRESH | Self::FLUSHED | Self::QUIET).then(|| stage - 1);
        self.0.fetch_update(AcqRel, Acquire, next).unwrap_or_else(|stage| stage)
    }
}

/// Flushes for senders that have gone away. It ticks only while there are bursts.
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

    fn watch(&self, core: &Core) {
        let mut watched = self.watched.lock();
        watched.cores.extend(core.me.upgrade());
        if !mem::replace(&mut watched.ticking, true) {
            self.ticker.set(Some(TICK), &core.reactor.waker);
        }
    }

    pub fn tick(&self, waker: &mio::Waker) {
        let mut cores = mem::take(&mut self.watched.lock().cores);
        cores.retain(|core| {
            let stage = core.stage.tick();
            if stage == Stage::DUE {
                core.with_outbox(|outbox| outbox.end_burst(core));
            }
            stage != Stage::QUIET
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
