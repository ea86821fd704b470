//! Deadlines, at most one of each name.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::engine::Token;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Timer {
    /// See whether a socket's receiver is still reading.
    Attend(Token),
    Sweep(Token),
    Accept(Token),
    Dial(Token),
    Handshake(Token),
    Beat(Token),
    /// Reading a full ring for a receiver that is away.
    Drain(Token),
    /// Stop waiting for a connection or a dialer to send what it has.
    Linger(Token),
}

#[derive(Default)]
pub(super) struct Timers {
    by_time: BTreeSet<(Instant, Timer)>,
    by_name: HashMap<Timer, Instant>,
}

impl Timers {
    /// Sets a timer, unless it is already set for sooner.
    pub fn set(&mut self, timer: Timer, at: Instant) {
        if self.by_name.get(&timer).is_none_or(|&set| at < set) {
            self.cancel(timer);
            self.by_name.insert(timer, at);
            self.by_time.insert((at, timer));
        }
    }

    /// A delay that the clock cannot represent never ends.
    pub fn after(&mut self, timer: Timer, delay: Duration) {
        if let Some(at) = Instant::now().checked_add(delay) {
            self.set(timer, at);
        }
    }

    /// Makes a timer due now, if it is set.
    pub fn hasten(&mut self, timer: Timer) {
        if self.by_name.contains_key(&timer) {
            self.set(timer, Instant::now());
        }
    }

    pub fn cancel(&mut self, timer: Timer) {
        if let Some(at) = self.by_name.remove(&timer) {
            self.by_time.remove(&(at, timer));
        }
    }

    pub fn next(&self) -> Option<Instant> {
        self.by_time.first().map(|&(at, _)| at)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Timer> {
        let &(_, timer) = self.by_time.first().filter(|(at, _)| *at < now)?;
        self.cancel(timer);
        Some(timer)
    }
}
