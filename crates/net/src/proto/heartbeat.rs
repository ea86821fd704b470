//! When to send a heartbeat, and when to give a silent peer up.

use std::time::{Duration, Instant};

/// How often a peer that expects traffic gets some while its PINGs lie unread behind messages.
const REASSURE_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub interval: Duration,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Beat {
    Rest,
    Ping,
    /// An unasked PONG: traffic that needs no answer.
    Pong,
    Expired,
}

#[derive(Debug)]
pub(crate) struct Heartbeat {
    schedule: Option<Schedule>,
    /// What the peer's latest PING allows it, where zero is for ever.
    ttl: Option<Duration>,
    heard: bool,
    last_heard: Instant,
    last_ping: Instant,
    unanswered_since: Option<Instant>,
}

impl Heartbeat {
    pub fn new(schedule: Option<Schedule>, now: Instant) -> Self {
        Self {
            schedule,
            ttl: None,
            heard: false,
            last_heard: now,
            last_ping: now,
            unanswered_since: None,
        }
    }

    /// Records that bytes have arrived. It takes no time, to keep the clock off the hot path.
    pub fn hear(&mut self) {
        self.heard = true;
    }

    pub fn hear_ping(&mut self, ttl: Duration) {
        self.ttl = Some(ttl);
    }

    /// How soon [`poll`](Self::poll) should be called, if at all. `paused` says that back-pressure
    /// has stopped our reads.
    pub fn period(&self, paused: bool) -> Option<Duration> {
        let ours = self.schedule.map(|schedule| schedule.interval.min(schedule.timeout) / 4);
        let theirs = self.ttl.filter(|ttl| !ttl.is_zero()).map(|ttl| ttl / 4);
        let reassure = self.ttl.filter(|_| paused).map(|_| REASSURE_EVERY);
        let period = [ours, theirs, reassure].into_iter().flatten().min()?;
        Some(period.max(Duration::from_millis(1)))
    }

    pub fn poll(&mut self, now: Instant, paused: bool) -> Beat {
        // Silence proves nothing while we are not listening.
        if std::mem::take(&mut self.heard) || paused {
            (self.last_heard, self.unanswered_since) = (now, None);
        }
        if self.ttl.is_some_and(|ttl| !ttl.is_zero() && now - self.last_heard >= ttl) {
            return Beat::Expired;
        }
        if let Some(Schedule { interval, timeout }) = self.schedule {
            if self.unanswered_since.is_some_and(|since| now - since >= timeout) {
                return Beat::Expired;
            }
            if now - self.last_ping >= interval {
                self.last_ping = now;
                self.unanswered_since.get_or_insert(now);
                return Beat::Ping;
            }
        }
        if paused && self.ttl.is_some() { Beat::Pong } else { Beat::Rest }
    }
}
