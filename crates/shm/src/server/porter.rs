//! A server's background thread. It greets clients and notices their deaths, so that neither waits
//! for a handler, and the serving thread makes no system call while calls are frequent.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;
use rustix::net::{SocketFlags, accept_with};
use tightloop_sync::shim::Mutex;

use super::Peer;
use crate::Options;
use crate::greeting::{self, Connection, Contract, Credentials};

/// The pause after an accept that found no descriptor to spare.
const BACK_OFF: Duration = Duration::from_millis(20);
const LISTENER: u64 = u64::MAX;
const QUIT: u64 = u64::MAX - 1;

/// A descriptor that turns readable, as an edge, each time that it is rung.
#[derive(Debug)]
pub(super) struct Buzzer(OwnedFd);

impl Buzzer {
    pub(super) fn new(epoll: impl AsFd, key: u64) -> io::Result<Self> {
        let counter = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        epoll::add(epoll, &counter, EventData::new_u64(key), EventFlags::IN | EventFlags::ET)?;
        Ok(Self(counter))
    }

    fn ring(&self) {
        // It fails only when a 64-bit count is full.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }
}

/// What other threads have to tell the serving one.
#[derive(Debug)]
pub(super) struct Inbox {
    has_news: AtomicBool,
    news: Mutex<News>,
    buzzer: Buzzer,
}

#[derive(Debug, Default)]
pub(super) struct News {
    pub(super) arrivals: VecDeque<Peer>,
    pub(super) stopped: bool,
}

impl Inbox {
    pub(super) fn new(buzzer: Buzzer) -> Self {
        Self { has_news: AtomicBool::new(false), news: Mutex::default(), buzzer }
    }

    pub(super) fn tell(&self, add: impl FnOnce(&mut News)) {
        let mut news = self.news.lock();
        add(&mut news);
        self.has_news.store(true, Release);
        drop(news);
        self.buzzer.ring();
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.has_news.load(Acquire)
    }

    /// After [`has_news`](Self::has_news): the next arrival, or `None` for a stop.
    pub(super) fn take(&self) -> Option<Peer> {
        let mut news = self.news.lock();
        let arrival = if news.stopped { None } else { news.arrivals.pop_front() };
        self.has_news.store(news.stopped || !news.arrivals.is_empty(), Relaxed);
        arrival
    }
}

/// Where a server's clients come from.
pub(super) enum Door {
    Listener(OwnedFd, Box<Contract>, Options),
    /// A back channel has one client.
    Only(Connection),
}

#[derive(Debug)]
pub(super) struct Porter {
    quit: Buzzer,
    thread: Option<JoinHandle<()>>,
}

struct Desk {
    epoll: OwnedFd,
    inbox: Arc<Inbox>,
    peers: HashMap<u64, Peer>,
    admitted: u64,
}

impl Porter {
    pub(super) fn start(door: Door, inbox: Arc<Inbox>) -> io::Result<Self> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        let quit = Buzzer::new(&epoll, QUIT)?;
        let mut desk = Desk { epoll, inbox, peers: HashMap::new(), admitted: 0 };
        let listener = match door {
            Door::Listener(listener, contract, options) => {
                epoll::add(&desk.epoll, &listener, EventData::new_u64(LISTENER), EventFlags::IN)?;
                Some((listener, contract, options))
            }
            Door::Only(connection) => desk.admit(connection).map(|_| None)?,
        };
        let work = move || {
            while desk.wait() {
                if let Some((listener, contract, options)) = &listener {
                    desk.accept(listener, contract, options);
                }
            }
            desk.peers.values().for_each(Peer::disconnect);
        };
        let thread = thread::Builder::new().name("tightloop-shm".into()).spawn(work)?;
        Ok(Self { quit, thread: Some(thread) })
    }
}

impl Drop for Porter {
    fn drop(&mut self) {
        self.quit.ring();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Desk {
    /// Waits for something to happen, sees off those who have gone, and returns whether to go on.
    fn wait(&mut self) -> bool {
        let mut events = [MaybeUninit::uninit(); 64];
        let events =
            epoll::wait(&self.epoll, &mut events, None).map_or(&mut [][..], |(ready, _)| ready);
        for peer in events.iter().filter_map(|event| self.peers.remove(&event.data.u64())) {
            let _ = epoll::delete(&self.epoll, peer.lane().socket());
            peer.disconnect();
        }
        events.iter().all(|event| event.data.u64() != QUIT)
    }

    fn accept(&mut self, listener: &OwnedFd, contract: &Contract, options: &Options) {
        match accept_with(listener, SocketFlags::CLOEXEC) {
            Ok(socket) => {
                // A failure is that client's alone, and it is told or sees the socket close.
                if let Ok(peer) = Credentials::of(&socket)
                    && let Ok((connection, welcome)) =
                        greeting::greet(socket, peer, contract, options)
                    && let Ok(peer) = self.admit(connection)
                    && welcome.send(peer.lane()).is_err()
                {
                    peer.disconnect();
                }
            }
            Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED) => {}
            Err(_) => thread::sleep(BACK_OFF),
        }
    }

    fn admit(&mut self, connection: Connection) -> io::Result<Peer> {
        let peer = Peer::new(self.admitted, connection);
        self.admitted += 1;
        epoll::add(
            &self.epoll,
            peer.lane().socket(),
            EventData::new_u64(peer.id()),
            EventFlags::RDHUP,
        )?;
        self.peers.insert(peer.id(), peer.clone());
        self.inbox.tell(|news| news.arrivals.push_back(peer.clone()));
        Ok(peer)
    }
}
