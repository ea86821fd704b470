//! When a message is written at once, when it is gathered, and who flushes what was.
//!
//! A send is gathered if its thread wrote to the same socket a moment ago and has not waited since.
//! What is gathered goes out when the buffer is full or old, when the thread would wait, or else by
//! the reactor's backstop.

use std::cell::{Cell, RefCell};
use std::mem;
use std::sync::Weak;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Core;
use super::backstop::RIPE;

/// Sends further apart than this are not a burst: each can afford a system call.
const GAP: Duration = Duration::from_micros(15);
/// For this long after a burst, the next send is taken to begin another.
const HABIT: Duration = Duration::from_millis(5);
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
    while let Ok(Some(core)) = BURSTS.try_with(|bursts| bursts.borrow_mut().pop()) {
        if let Some(core) = core.upgrade().filter(|core| core.stage.is_gathering()) {
            core.with_outbox(|outbox| outbox.end_burst(&core));
        }
    }
    SPELL.set(spell() + 1);
}

/// The last flush.
#[derive(Clone, Copy)]
struct Written {
    at: Instant,
    spell: u64,
    /// It had several messages, so the next probably will.
    dense: bool,
}

/// One socket's view of its sends, under its outbox's lock.
#[derive(Default)]
pub(super) struct Burst {
    /// When the oldest gathered message came.
    since: Option<Instant>,
    written: Option<Written>,
    /// Whether more than one message has been gathered.
    pub dense: bool,
    /// The spell whose thread remembers this socket.
    remembered: u64,
}

impl Burst {
    /// Decides on the message that has just been accepted.
    pub fn gathers(&mut self, core: &Core) -> bool {
        let spell = spell();
        if self.since.is_none() {
            let Some(Written { at, spell: then, dense }) = self.written else { return false };
            if then != spell && !dense {
                return false;
            }
            let now = Instant::now();
            if now - at > if dense { HABIT } else { GAP } {
                return false;
            }
            self.since = Some(now);
            core.reactor.backstop.watch(core, now);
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

    /// Keeps the backstop away from a sender that is writing and is not done.
    pub fn pause(&self, core: &Core) {
        if self.is_gathering() {
            core.reactor.backstop.excuse(core);
        }
    }

    /// Goes on gathering after a flush.
    pub fn resume(&mut self, core: &Core) {
        if self.is_gathering() {
            core.reactor.backstop.watch(core, *self.since.insert(Instant::now()));
        }
    }

    /// Records that everything has been flushed.
    pub fn end(&mut self) {
        self.since = None;
        self.written =
            Some(Written { at: Instant::now(), spell: spell(), dense: mem::take(&mut self.dense) });
    }
}
