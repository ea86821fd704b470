//! The state that a socket's handles and the reactor share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::{io, mem};

use tightloop_sync::shim::Mutex;
use tightloop_sync::{BiasedLock, CachePadded, Signal};

use super::Token;
use super::attendance::Attendance;
use super::backstop::Stage;
use super::inbox::Inbox;
use super::outbox::Outbox;
use crate::events::Broadcast;
use crate::reactor::{Notice, Reactor};
use crate::sys::Watch;
use crate::{Options, RoutingId, SocketType};

pub(crate) struct Core {
    pub me: Weak<Self>,
    pub token: Token,
    pub kind: SocketType,
    pub options: Options,
    pub routing_id: Option<RoutingId>,
    pub reactor: Arc<Reactor>,
    pub events: Broadcast,
    closed: AtomicBool,
    /// How many messages were unsent, once closing is over.
    pub outcome: OnceLock<usize>,

    /// A mutex would cost more than the rest of a small send.
    pub(super) outbox: CachePadded<BiasedLock<Outbox>>,
    pub(super) stage: Arc<Stage>,
    pub(super) sweeping: AtomicBool,
    /// Wakes those who wait to send, or for closing to end.
    pub room: Signal,

    pub inbox: CachePadded<Mutex<Inbox>>,
    /// Connections that the next reader should look at.
    pub(super) nudged: Mutex<Vec<Token>>,
    /// The receiver must leave its fast path and look at the inbox.
    pub(super) news: CachePadded<AtomicBool>,
    pub arrival: Signal,
    pub watch: Arc<Watch>,
    pub attendance: Attendance,
}

impl Core {
    pub fn new(
        kind: SocketType,
        options: Options,
        routing_id: Option<RoutingId>,
        reactor: Arc<Reactor>,
    ) -> io::Result<Arc<Self>> {
        let (watch, token) = (Arc::new(Watch::new()?), Token::fresh());
        watch.delegate(&reactor.registry, token)?;
        Ok(Arc::new_cyclic(|me| Self {
            me: me.clone(),
            token,
            kind,
            options,
            routing_id,
            reactor,
            events: Broadcast::default(),
            closed: false.into(),
            outcome: OnceLock::new(),
            outbox: BiasedLock::new(Outbox::default()).into(),
            stage: Stage::new(me.clone()),
            sweeping: false.into(),
            room: Signal::new(),
            inbox: Mutex::new(Inbox::new(kind)).into(),
            nudged: Mutex::default(),
            news: CachePadded::default(),
            arrival: Signal::new(),
            watch,
            attendance: Attendance::default(),
        }))
    }

    pub fn with_outbox<R>(&self, work: impl FnOnce(&mut Outbox) -> R) -> R {
        let (result, roomier) =
            self.outbox.with(|outbox| (work(outbox), mem::take(&mut outbox.roomier)));
        if roomier {
            self.room.notify_all();
        }
        result
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    /// Fails every later call. Returns `false` if that was done before.
    pub fn mark_closed(&self) -> bool {
        let first = !self.closed.swap(true, SeqCst);
        self.with_outbox(|outbox| {
            outbox.end_burst(self);
            outbox.clear_rotation();
        });
        self.announce();
        first
    }

    /// Tells the receiver that something has changed.
    pub fn announce(&self) {
        self.news.store(true, Release);
        self.arrival.notify_all();
    }

    /// Tells the receiver to look at one connection.
    pub fn nudge(&self, token: Token) {
        let mut nudged = self.nudged.lock();
        // With the receiver away, the reactor's reads would have one ring add itself without end.
        if nudged.len().is_power_of_two() {
            nudged.sort_unstable();
            nudged.dedup();
        }
        nudged.push(token);
        drop(nudged);
        self.announce();
    }

    /// Has the reactor watch the connections now, for a caller that is going to rely on it.
    pub fn summon(&self) {
        if self.attendance.summon() {
            // If this fails, the reactor's own timer is still running.
            let _ = self.watch.delegate(&self.reactor.registry, self.token);
        }
    }

    /// Has the reactor give idle rings' pages back in due course.
    pub(super) fn sweep_later(&self) {
        if !self.sweeping.load(Relaxed) {
            self.sweeping.store(true, Relaxed);
            self.reactor.post(Notice::Sweep(self.token));
        }
    }
}
