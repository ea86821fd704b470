//! Flushing for senders that have gathered messages and gone away.
//!
//! A context has one timer for this. Waking its thread takes a core from the senders, so those that
//! are still at work keep putting the timer off.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mio::{Registry, Waker};
use tightloop_sync::CachePadded;
use tightloop_sync::shim::Mutex;

use super::{Core, Token};
use crate::sys::Countdown;

/// How long messages may stay gathered.
const PATIENCE: Duration = Duration::from_micros(160);
/// A sender flushes by itself at this age.
pub(super) const RIPE: Duration = Duration::from_micros(80);
/// The lateness of a sender's own flush, and the least that is worth setting the timer for.
const SLACK: Duration = Duration::from_micros(20);

/// Counts the beginnings and ends of a socket's gathering, so it is odd during one.
///
/// It changes under the outbox's lock. An old value can only cause a needless flush.
pub(super) struct Stage {
    count: CachePadded<AtomicU64>,
    core: Weak<Core>,
}

impl Stage {
    pub fn new(core: Weak<Core>) -> Arc<Self> {
        Arc::new(Self { count: CachePadded::default(), core })
    }

    pub fn is_gathering(&self) -> bool {
        self.count.load(Relaxed) % 2 == 1
    }

    /// Ends any gathering, and returns the count.
    pub fn end(&self) -> u64 {
        let count = self.count.load(Relaxed).next_multiple_of(2);
        self.count.store(count, Relaxed);
        count
    }
}

struct Gathering {
    stage: Arc<Stage>,
    count: u64,
    due: Instant,
}

#[derive(Default)]
struct Agenda {
    /// Oldest first. Some have ended.
    gatherings: VecDeque<Gathering>,
    /// When the timer goes off, or went off if the reactor has yet to act on that.
    timer: Option<Instant>,
}

impl Agenda {
    fn next_due(&mut self) -> Option<Instant> {
        let ended = |first: &mut Gathering| first.stage.count.load(Relaxed) != first.count;
        while self.gatherings.pop_front_if(ended).is_some() {}
        self.gatherings.front().map(|first| first.due)
    }
}

pub(crate) struct Backstop {
    pub countdown: Countdown,
    agenda: Mutex<Agenda>,
}

impl Backstop {
    pub fn new(registry: &Registry) -> io::Result<Self> {
        let countdown = Countdown::new(registry, Token::BACKSTOP)?;
        Ok(Self { countdown, agenda: Mutex::default() })
    }

    /// Sees to it that what a socket gathers from `now` on is flushed.
    pub(super) fn watch(&self, core: &Core, now: Instant) {
        let (stage, count) = (core.stage.clone(), core.stage.end() + 1);
        stage.count.store(count, Relaxed);
        let mut agenda = self.agenda.lock();
        agenda.gatherings.push_back(Gathering { stage, count, due: now + PATIENCE });
        self.put_off(&mut agenda, now, &core.reactor.waker);
    }

    /// Leaves alone a socket that is about to write, and will then gather again.
    pub(super) fn excuse(&self, core: &Core) {
        core.stage.end();
        self.put_off(&mut self.agenda.lock(), Instant::now(), &core.reactor.waker);
    }

    /// Starts the timer, or moves it if it would go off before the caller's next flush.
    fn put_off(&self, agenda: &mut Agenda, now: Instant, waker: &Waker) {
        if agenda.timer.is_none_or(|timer| timer < now + RIPE + SLACK) {
            let due = agenda.next_due().unwrap_or(now + PATIENCE);
            if agenda.timer.is_none_or(|timer| timer + SLACK < due) {
                self.countdown.start(*agenda.timer.insert(due), waker);
            }
        }
    }

    /// Flushes what is due, once the timer has gone off.
    pub fn flush(&self, waker: &Waker) {
        let horizon = Instant::now() + SLACK;
        let take_due = || {
            let mut agenda = self.agenda.lock();
            let next = agenda.next_due();
            if next.is_some_and(|due| due <= horizon) {
                return agenda.gatherings.pop_front();
            }
            agenda.timer = next.inspect(|&due| self.countdown.start(due, waker));
            None
        };
        for core in std::iter::from_fn(take_due).filter_map(|due| due.stage.core.upgrade()) {
            core.with_outbox(|outbox| outbox.end_burst(&core));
        }
    }
}
