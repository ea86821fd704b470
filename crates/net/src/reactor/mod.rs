//! A context's thread, which does what no caller is there to do: it accepts, dials, shakes hands,
//! keeps heartbeats, and reads and flushes for sockets that are left alone.

mod dial;
mod greet;
mod hub;
mod inproc;
mod listen;
mod timers;
#[cfg_attr(not(target_os = "linux"), path = "no_upgrade.rs")]
mod upgrade;

use std::cell::Cell;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use mio::{Events, Poll, Registry, Waker};
use tightloop_sync::shim::Mutex;

pub(crate) use self::dial::UNCONNECTED_LINGER;
use self::hub::Hub;
pub(crate) use self::listen::Acceptor;
use crate::Reason;
use crate::engine::{Backstop, Token};

thread_local! {
    /// Whether this thread holds a hub, and so cannot wait for a reactor.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// A request to the reactor from a thread that may hold any lock.
pub(crate) enum Notice {
    Readable(Token),
    Writable(Token),
    /// The other end of an inproc connection has filled its ring.
    Overflowing(Token),
    /// The other end of an inproc connection will send no more.
    HungUp(Token),
    /// A connection is to be ended.
    Broken(Token, Reason),
    /// A connection has been removed from its socket.
    Ended(Token),
    Beat(Token, Instant),
    Sweep(Token),
    Resolved(Token, io::Result<Vec<SocketAddr>>),
    /// A socket is to be closed, with so long for connected peers and so long for the others.
    Close(Token, Duration, Duration),
    /// No socket is left and none can be made.
    Stop,
}

pub(crate) struct Reactor {
    pub registry: Registry,
    pub waker: Waker,
    pub backstop: Backstop,
    notices: Mutex<Vec<Notice>>,
    hub: Mutex<Hub>,
}

impl Reactor {
    pub fn start() -> io::Result<Arc<Self>> {
        let poll = Poll::new()?;
        let registry = poll.registry().try_clone()?;
        let reactor = Arc::new(Self {
            waker: Waker::new(&registry, mio::Token(Token::WAKER.0))?,
            backstop: Backstop::new(&registry)?,
            registry,
            notices: Mutex::default(),
            hub: Mutex::default(),
        });
        let running = reactor.clone();
        thread::Builder::new().name("tightloop-net".into()).spawn(move || running.run(poll))?;
        Ok(reactor)
    }

    pub fn post(&self, notice: Notice) {
        let mut notices = self.notices.lock();
        notices.push(notice);
        if notices.len() == 1 {
            drop(notices);
            let _ = self.waker.wake();
        }
    }

    /// Whether the calling thread is one that a reactor depends on.
    pub fn is_calling() -> bool {
        INSIDE.get()
    }

    /// Runs `work` on the hub, for a caller.
    ///
    /// # Panics
    ///
    /// In an authorisation callback, where it would deadlock.
    pub fn with_hub<R>(&self, work: impl FnOnce(&mut Hub) -> R) -> R {
        assert!(!INSIDE.replace(true), "an authorisation callback must not set sockets up");
        let mut hub = self.hub.lock();
        let before = hub.timers.next();
        let result = work(&mut hub);
        INSIDE.set(false);
        if hub.timers.next() != before {
            let _ = self.waker.wake();
        }
        result
    }

    fn run(&self, mut poll: Poll) {
        INSIDE.set(true);
        let (mut events, mut notices) = (Events::with_capacity(1024), Vec::new());
        let mut next_timer: Option<Instant> = None;
        loop {
            let timer = next_timer.map(|at| at.saturating_duration_since(Instant::now()));
            match poll
                .poll(&mut events, timer.into_iter().chain(self.backstop.countdown.timeout()).min())
            {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                    panic!("cannot poll: {error}")
                }
                _ => {}
            }
            let signalled = events.iter().any(|event| event.token().0 == Token::BACKSTOP.0);
            if self.backstop.countdown.has_ended(signalled) {
                self.backstop.flush(&self.waker);
            }
            let mut hub = self.hub.lock();
            events.iter().for_each(|event| hub.on_event(event));
            mem::swap(&mut notices, &mut self.notices.lock());
            notices.drain(..).for_each(|notice| hub.on_notice(notice));
            hub.on_time(Instant::now());
            if hub.is_finished() {
                return;
            }
            next_timer = hub.timers.next();
        }
    }
}
