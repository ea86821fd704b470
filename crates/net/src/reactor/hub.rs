//! A context's sockets, their endpoints and connections, and how they end.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::Notice;
use super::dial::Dialer;
use super::greet::Greeting;
use super::inproc::Name;
use super::listen::Listener;
use super::timers::{Timer, Timers};
use crate::engine::{Arrival, Core, LaneId, Token};
use crate::{Endpoint, Error, Reason, sys};

/// How long a receiver may stay away from the kernel before the reactor reads for it.
const AWAY: Duration = Duration::from_millis(10);
/// How long the reactor leaves a trickle of messages to add up, or a full ring to its receiver.
const RESPITE: Duration = Duration::from_millis(2);
/// A ring that is quiet for this long, or up to twice that, gives its pages back.
const SWEEP_EVERY: Duration = Duration::from_millis(500);

pub(super) struct Member {
    pub core: Arc<Core>,
    pub listeners: Vec<Token>,
    pub dialers: HashSet<Token>,
    pub connections: HashSet<Token>,
    /// Accepted connections in their handshake, oldest first.
    pub pending: BTreeSet<Token>,
    closing: bool,
}

/// An established connection.
pub(super) struct Established {
    core: Arc<Core>,
    lane: LaneId,
    /// Its listener or dialer.
    origin: Token,
}

#[derive(Default)]
pub(crate) struct Hub {
    pub(super) sockets: HashMap<Token, Member>,
    pub(super) listeners: HashMap<Token, Listener>,
    pub(super) dialers: HashMap<Token, Dialer>,
    pub(super) greetings: HashMap<Token, Greeting>,
    connections: HashMap<Token, Established>,
    pub(super) names: HashMap<String, Name>,
    pub(super) timers: Timers,
    stopping: bool,
}

impl Hub {
    pub fn join(&mut self, core: &Arc<Core>) {
        let member = Member {
            core: core.clone(),
            listeners: Vec::new(),
            dialers: HashSet::default(),
            connections: HashSet::default(),
            pending: BTreeSet::new(),
            closing: false,
        };
        self.sockets.insert(core.token, member);
    }

    pub(super) fn member(&mut self, core: &Core) -> Result<&mut Member, Error> {
        self.sockets.get_mut(&core.token).filter(|_| !core.is_closed()).ok_or(Error::Closed)
    }

    pub(super) fn is_finished(&self) -> bool {
        self.stopping && self.sockets.is_empty()
    }

    pub(super) fn on_event(&mut self, event: &mio::event::Event) {
        let token = Token(event.token().0);
        if let Some(Member { core, .. }) = self.sockets.get(&token) {
            let attended = core.attendance.review() || core.attendance.is_waiting();
            self.attend(token, attended);
        } else if let Some(Established { core, lane, .. }) = self.connections.get(&token) {
            if event.is_writable() || event.is_error() || event.is_write_closed() {
                core.with_outbox(|outbox| outbox.resume(core, *lane));
            }
            match event.is_read_closed() {
                _ if sys::DIRECT => {}
                true => core.serve_hung_up(token),
                false => core.serve(token),
            }
        } else if self.listeners.contains_key(&token) {
            self.accept(token);
        } else {
            self.greet(token);
        }
    }

    /// Leaves a socket's connections to its receiver for a while, or reads them and watches again.
    fn attend(&mut self, token: Token, attended: bool) {
        let Some(Member { core, .. }) = self.sockets.get(&token) else { return };
        let rests = (attended || core.serve_all()) && core.attendance.try_rest();
        if rests || core.watch.delegate(&core.reactor.registry, token).is_err() {
            self.timers.after(Timer::Attend(token), if attended { AWAY } else { RESPITE });
        }
    }

    pub(super) fn on_notice(&mut self, notice: Notice) {
        let connection = |token| self.connections.get(&token).into_iter();
        match notice {
            Notice::Readable(token) => connection(token).for_each(|known| known.core.serve(token)),
            // A receiver that is at work has the ring fill again, which puts this off.
            Notice::Overflowing(token) => {
                self.timers.cancel(Timer::Drain(token));
                self.timers.after(Timer::Drain(token), RESPITE);
            }
            Notice::HungUp(token) => {
                connection(token).for_each(|known| known.core.serve_hung_up(token))
            }
            Notice::Writable(token) => {
                connection(token).for_each(|Established { core, lane, .. }| {
                    core.with_outbox(|outbox| outbox.resume(core, *lane));
                })
            }
            Notice::Broken(token, reason) => self.end(token, reason),
            Notice::Ended(token) => self.forget(token),
            Notice::Beat(token, at) if self.connections.contains_key(&token) => {
                self.timers.set(Timer::Beat(token), at);
            }
            Notice::Beat(..) => {}
            Notice::Sweep(token) => self.timers.after(Timer::Sweep(token), SWEEP_EVERY),
            Notice::Resolved(token, addresses) => self.resolved(token, addresses),
            Notice::Close(token, connected, unconnected) => {
                self.close(token, connected, unconnected)
            }
            Notice::Stop => self.stopping = true,
        }
    }

    pub(super) fn on_time(&mut self, now: Instant) {
        while let Some(timer) = self.timers.pop_due(now) {
            match timer {
                Timer::Attend(token) => {
                    let member = self.sockets.get(&token);
                    self.attend(
                        token,
                        member.is_some_and(|member| member.core.attendance.review()),
                    );
                }
                Timer::Sweep(token) => {
                    let sweep = |Member { core, .. }: &Member| {
                        core.with_outbox(|outbox| outbox.sweep(core))
                    };
                    if self.sockets.get(&token).is_some_and(sweep) {
                        self.timers.after(timer, SWEEP_EVERY);
                    }
                }
                Timer::Drain(token) => self.on_notice(Notice::Readable(token)),
                Timer::Accept(token) => self.accept(token),
                Timer::Dial(token) => self.dial(token),
                Timer::Handshake(token) => self.fail_greeting(token, Reason::HandshakeTimeout),
                Timer::Beat(token) => self
                    .connections
                    .get(&token)
                    .into_iter()
                    .for_each(|known| known.core.beat(token)),
                Timer::Linger(token) => {
                    self.end(token, Reason::Closed);
                    self.lose_patience(token);
                }
            }
        }
    }

    /// Hands a connection to its socket.
    pub(super) fn establish(
        &mut self,
        core: &Arc<Core>,
        origin: Token,
        arrival: Arrival,
    ) -> Result<(), Reason> {
        let token = arrival.token;
        let lane = core.establish(arrival)?.0.lane;
        self.connections.insert(token, Established { core: core.clone(), lane, origin });
        if let Some(member) = self.sockets.get_mut(&core.token) {
            member.connections.insert(token);
        }
        self.connected(origin, token);
        Ok(())
    }

    pub(super) fn end(&mut self, token: Token, reason: Reason) {
        if let Some(Established { core, .. }) = self.connections.get(&token) {
            core.end(token, reason);
        }
    }

    fn forget(&mut self, token: Token) {
        let Some(Established { core, origin, .. }) = self.connections.remove(&token) else {
            return;
        };
        self.timers.cancel(Timer::Beat(token));
        self.timers.cancel(Timer::Linger(token));
        if let Some(member) = self.sockets.get_mut(&core.token) {
            member.connections.remove(&token);
        }
        self.disconnected(origin);
        self.finish_closing(core.token);
    }

    /// Lets a connection send what it has, for so long, and then ends it.
    pub(super) fn retire(&mut self, token: Token, linger: Duration) {
        if let Some(Established { core, lane, .. }) = self.connections.get(&token) {
            core.with_outbox(|outbox| outbox.retire(core, *lane));
            self.timers.after(Timer::Linger(token), linger);
        }
    }

    pub fn unbind(&mut self, core: &Core, endpoint: Endpoint) -> Result<(), Error> {
        let own = self.member(core)?.listeners.clone();
        let found = own.into_iter().find(|token| self.listeners[token].answers_to(&endpoint));
        let listener = found.ok_or(Error::UnknownEndpoint(endpoint))?;
        self.stop_listening(listener);
        let accepted = self.connections.iter().filter(|(_, known)| known.origin == listener);
        for token in accepted.map(|(&token, _)| token).collect::<Vec<_>>() {
            self.retire(token, core.options.linger);
        }
        Ok(())
    }

    fn close(&mut self, socket: Token, connected: Duration, unconnected: Duration) {
        let Some(member) = self.sockets.get_mut(&socket) else { return };
        member.core.stop_receiving();
        member.core.summon();
        let (listeners, dialers, connections) =
            (member.listeners.clone(), member.dialers.clone(), member.connections.clone());
        listeners.into_iter().for_each(|token| self.stop_listening(token));
        dialers.into_iter().for_each(|token| self.retire_dialer(token, connected, unconnected));
        connections.into_iter().for_each(|token| self.retire(token, connected));
        self.sockets.entry(socket).and_modify(|member| member.closing = true);
        self.finish_closing(socket);
    }

    pub(super) fn finish_closing(&mut self, socket: Token) {
        let done = |member: &Member| {
            member.closing && member.connections.is_empty() && member.dialers.is_empty()
        };
        if self.sockets.get(&socket).is_some_and(done)
            && let Some(Member { core, .. }) = self.sockets.remove(&socket)
        {
            self.timers.cancel(Timer::Attend(socket));
            self.timers.cancel(Timer::Sweep(socket));
            let _ = core.outcome.set(core.with_outbox(|outbox| outbox.unsent));
            core.events.close();
            core.room.notify_all();
        }
    }
}
