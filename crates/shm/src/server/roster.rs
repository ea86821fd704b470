//! Finding the next request among many clients.
//!
//! Only clients that have called lately are polled. The others have been asked to write to their
//! sockets when they next call, so that they cost nothing until then.

use std::collections::HashMap;
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

use super::Peer;
use crate::lane::time_left;
use crate::layout::{LINE, Side};
use crate::protocol::{Cursor, State, Storage};

/// How often a server that stays awake asks the kernel about its idle clients.
const LISTEN_EVERY: Duration = Duration::from_micros(20);
/// A client that made none of so many requests is no longer polled.
const SWEEP_EVERY: u32 = 4096;
/// Wake-ups are edges, so their bytes need reading only before the socket fills. The smallest
/// buffer that Linux allows takes six.
const DRAIN_EVERY: u32 = 4;
const BATCH: usize = 64;

#[derive(Debug)]
struct Member {
    peer: Peer,
    cursor: Cursor,
    called_lately: bool,
    arms: u32,
}

impl Member {
    #[inline]
    fn peek(&self) -> Option<(usize, State)> {
        self.peer.lane().peek_request(&self.cursor, |slot| self.peer.held(slot).load(Acquire))
    }

    /// Asks for a wake-up, and returns whether there is nothing to do until it comes.
    fn doze(&mut self) -> bool {
        let lane = self.peer.lane();
        self.arms = (self.arms + 1) % DRAIN_EVERY;
        if self.arms == 0 {
            lane.drain();
        }
        lane.arm(Side::Server);
        !lane.is_gone() && self.peek().is_none()
    }
}

pub(super) enum Found<'a> {
    /// The slot is not held.
    Request(&'a Peer, usize, State),
    /// Its requests have all been found.
    Gone(Peer),
}

#[derive(Debug)]
pub(super) struct Roster {
    active: Vec<Member>,
    /// Whose turn it is among the active.
    turn: usize,
    served: u32,
    last_was_short: bool,
    idle: HashMap<u64, Member>,
    listened: Instant,
    pub(super) epoll: Arc<OwnedFd>,
}

impl Roster {
    pub(super) fn new() -> io::Result<Self> {
        let (epoll, listened) = (Arc::new(epoll::create(CreateFlags::CLOEXEC)?), Instant::now());
        Ok(Self {
            active: Vec::new(),
            turn: 0,
            served: 0,
            last_was_short: false,
            idle: HashMap::new(),
            listened,
            epoll,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.active.len() + self.idle.len()
    }

    pub(super) fn add(&mut self, peer: Peer) {
        let events = EventFlags::IN | EventFlags::RDHUP | EventFlags::ET;
        if epoll::add(&self.epoll, peer.lane().socket(), EventData::new_u64(peer.id()), events)
            .is_err()
        {
            peer.disconnect();
        }
        self.active.push(Member { peer, cursor: Cursor::default(), called_lately: true, arms: 0 });
    }

    /// Whether the last request was short, and the next can only come in the same line.
    #[inline]
    pub(super) fn take_quick_exchange(&mut self) -> bool {
        let one_slot = |member: &Member| member.peer.lane().slots_used().load(Relaxed) == 1;
        mem::take(&mut self.last_was_short) && matches!(&self.active[..], [only] if one_slot(only))
    }

    /// Gives each active client a turn, until one has something.
    #[inline]
    pub(super) fn next(&mut self) -> Option<Found<'_>> {
        if self.served >= SWEEP_EVERY || !self.idle.is_empty() {
            self.tend();
        }
        for _ in 0..self.active.len() {
            let index = if self.turn < self.active.len() { self.turn } else { 0 };
            self.turn = index + 1;
            let gone = self.active[index].peer.lane().is_gone();
            if let Some((slot, state)) = self.active[index].peek() {
                let member = &mut self.active[index];
                member.cursor.advance(slot);
                member.called_lately = true;
                self.served += 1;
                self.last_was_short = state.len() <= LINE;
                return Some(Found::Request(&member.peer, slot, state));
            }
            if gone {
                return Some(Found::Gone(self.remove(index)));
            }
        }
        None
    }

    #[cold]
    fn remove(&mut self, index: usize) -> Peer {
        let peer = self.active.swap_remove(index).peer;
        let _ = epoll::delete(&self.epoll, peer.lane().socket());
        peer
    }

    fn tend(&mut self) {
        if self.served >= SWEEP_EVERY {
            self.served = 0;
            self.retire(|member| !mem::take(&mut member.called_lately));
        }
        if self.listened.elapsed() >= LISTEN_EVERY {
            self.listen_now();
        }
    }

    /// Stops polling the `chosen` clients, unless they turn out to have something.
    fn retire(&mut self, chosen: impl Fn(&mut Member) -> bool) {
        let dozing = self.active.extract_if(.., |member| chosen(member) && member.doze());
        self.idle.extend(dozing.map(|member| (member.peer.id(), member)));
    }

    /// Returns whether every client is now idle, so that the server may sleep.
    pub(super) fn retire_all(&mut self) -> bool {
        self.retire(|_| true);
        self.active.is_empty()
    }

    /// [`listen`](Self::listen) without waiting, if any client is idle.
    pub(super) fn listen_now(&mut self) {
        while !self.idle.is_empty() && !self.listen(Some(Instant::now())) {}
    }

    /// Waits for wake-ups until the deadline, and polls their clients again. Returns whether that was all.
    pub(super) fn listen(&mut self, deadline: Option<Instant>) -> bool {
        // Longer timeouts need a system call that older kernels lack.
        let timeout =
            time_left(deadline).map(|left| Timespec { tv_sec: left.tv_sec.min(86_400), ..left });
        let mut events = [MaybeUninit::uninit(); BATCH];
        let Ok((events, _)) = epoll::wait(&self.epoll, &mut events, timeout.as_ref()) else {
            return false;
        };
        for &mut event in &mut *events {
            if let Some(member) = self.idle.remove(&event.data.u64()) {
                if { event.flags }.intersects(EventFlags::RDHUP | EventFlags::HUP) {
                    member.peer.disconnect();
                }
                self.active.push(member);
            }
        }
        self.listened = Instant::now();
        events.len() < BATCH
    }
}
