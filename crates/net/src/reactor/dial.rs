//! Connecting, and connecting again.

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use mio::net::TcpStream;

use super::Notice;
use super::hub::Hub;
use super::listen::resolve;
use super::timers::Timer;
use crate::endpoint::Place;
use crate::engine::{Core, LaneId, Token};
use crate::transport::Stream;
use crate::{Endpoint, Error, Event, Reason, RoutingId};

/// A connection that lasts this long was a success, and the back-off starts over.
const STABLE: Duration = Duration::from_millis(100);
/// How much of the linger time goes to a peer that is not connected.
pub(crate) const UNCONNECTED_LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) enum State {
    Waiting,
    Greeting(Token),
    Connected(Token, Instant),
}

pub(super) struct Dialer {
    pub core: Arc<Core>,
    pub endpoint: Endpoint,
    pub state: State,
    /// The queue that outlives connections.
    lane: Option<LaneId>,
    pub name: Option<RoutingId>,
    /// The host's addresses that this attempt has yet to try, last first.
    untried: Vec<SocketAddr>,
    /// Failures since the last success.
    failures: u32,
    /// Since when it has been sending only what it has, and for how long a connection may.
    retiring: Option<(Instant, Duration)>,
    /// It will not dial again.
    last_try: bool,
}

impl Dialer {
    /// What an [`Arrival`](crate::engine::Arrival) says of its dialer.
    pub fn terms(&self, token: Token) -> (Token, Option<LaneId>, Option<RoutingId>) {
        (token, self.lane, self.name.clone())
    }

    fn has_messages(&self) -> bool {
        self.lane.is_some_and(|lane| self.core.with_outbox(|outbox| outbox.queued(lane) > 0))
    }

    /// The delay before the next attempt, if there is to be one.
    fn back_off(&mut self) -> Option<Duration> {
        let (first, longest) = self.core.options.reconnect.filter(|_| !self.last_try)?;
        if self.retiring.is_some() && !self.has_messages() {
            return None;
        }
        let delay = first.saturating_mul(2u32.saturating_pow(self.failures)).min(longest);
        self.failures = self.failures.saturating_add(1);
        Some(delay.saturating_add(delay / 512 * u32::from(RandomState::new().hash_one(()) as u8)))
    }
}

impl Hub {
    pub fn connect(
        &mut self,
        core: &Arc<Core>,
        endpoint: Endpoint,
        name: Option<RoutingId>,
    ) -> Result<(), Error> {
        self.member(core)?;
        let queues = (core.kind.balances() || name.is_some()) && !core.options.immediate;
        let named = |token: &Token| {
            self.dialers[token].name == name && self.dialers[token].retiring.is_none()
        };
        if let Some(name) = &name
            && (core.with_outbox(|outbox| outbox.has_route(name))
                || !queues && self.sockets[&core.token].dialers.iter().any(named))
        {
            return Err(Error::RoutingIdTaken(name.clone()));
        }
        let lane = queues.then(|| core.with_outbox(|outbox| outbox.open_lane(true, name.clone())));
        let token = Token::fresh();
        self.sockets.entry(core.token).and_modify(|member| _ = member.dialers.insert(token));
        self.dialers.insert(
            token,
            Dialer {
                core: core.clone(),
                endpoint,
                state: State::Waiting,
                lane,
                name,
                untried: Vec::new(),
                failures: 0,
                retiring: None,
                last_try: false,
            },
        );
        self.dial(token);
        Ok(())
    }

    pub fn disconnect(&mut self, core: &Core, endpoint: Endpoint) -> Result<(), Error> {
        let own = self.member(core)?.dialers.clone();
        let there = |token: &Token| {
            self.dialers[token].endpoint == endpoint && self.dialers[token].retiring.is_none()
        };
        let found: Vec<_> = own.into_iter().filter(there).collect();
        let linger = core.options.linger;
        found
            .iter()
            .for_each(|&token| self.retire_dialer(token, linger, linger.min(UNCONNECTED_LINGER)));
        if found.is_empty() { Err(Error::UnknownEndpoint(endpoint)) } else { Ok(()) }
    }

    pub(super) fn dial(&mut self, token: Token) {
        let Some(dialer) = self.dialers.get_mut(&token) else { return };
        let stream = match (dialer.untried.pop(), &dialer.endpoint.0) {
            (Some(address), _) | (None, &Place::Tcp(address)) => {
                TcpStream::connect(address).map(Stream::Tcp)
            }
            (None, Place::Host(host, port)) => {
                let (host, port, reactor) = (host.clone(), *port, dialer.core.reactor.clone());
                let look_up = move || reactor.post(Notice::Resolved(token, resolve(&host, port)));
                match thread::Builder::new().name("tightloop-dns".into()).spawn(look_up) {
                    Ok(_) => return,
                    Err(error) => Err(error),
                }
            }
            #[cfg(unix)]
            (None, place @ (Place::Path(_) | Place::Abstract(_))) => connect_ipc(place),
            _ => return self.dial_inproc(token),
        };
        let (core, endpoint) = (dialer.core.clone(), dialer.endpoint.clone());
        match stream {
            Ok(stream) => self.begin_greeting(core, token, endpoint, stream),
            Err(error) => self.fail_dial(token, error.into()),
        }
    }

    pub(super) fn resolved(&mut self, token: Token, addresses: io::Result<Vec<SocketAddr>>) {
        let Some(dialer) = self.dialers.get_mut(&token) else { return };
        match addresses {
            Ok(addresses) if !addresses.is_empty() => {
                dialer.untried = addresses.into_iter().rev().collect();
                self.dial(token);
            }
            Ok(_) => self.fail_dial(token, io::Error::other("the host has no address").into()),
            Err(error) => self.fail_dial(token, error.into()),
        }
    }

    /// Handles a failure to reach the peer at all.
    pub(super) fn fail_dial(&mut self, token: Token, reason: Reason) {
        let Some(dialer) = self.dialers.get_mut(&token) else { return };
        dialer.state = State::Waiting;
        if !dialer.untried.is_empty() {
            return self.dial(token);
        }
        dialer
            .core
            .events
            .emit(|| Event::ConnectFailed { endpoint: dialer.endpoint.clone(), reason });
        self.disconnected(token);
    }

    pub(super) fn connected(&mut self, token: Token, connection: Token) {
        let Some(dialer) = self.dialers.get_mut(&token) else { return };
        dialer.state = State::Connected(connection, Instant::now());
        if let Some((since, linger)) = dialer.retiring {
            self.retire(connection, linger.saturating_sub(since.elapsed()));
        }
    }

    /// Has a dialer that has no connection try again later, or give up.
    pub(super) fn disconnected(&mut self, token: Token) {
        let Some(dialer) = self.dialers.get_mut(&token) else { return };
        if matches!(dialer.state, State::Connected(_, since) if since.elapsed() >= STABLE) {
            dialer.failures = 0;
        }
        (dialer.state, dialer.untried) = (State::Waiting, Vec::new());
        match dialer.back_off() {
            Some(delay) => self.timers.after(Timer::Dial(token), delay),
            None => self.remove_dialer(token),
        }
    }

    pub(super) fn retire_dialer(
        &mut self,
        token: Token,
        connected: Duration,
        unconnected: Duration,
    ) {
        let Some(dialer) = self.dialers.get_mut(&token) else { return };
        dialer.retiring = Some((Instant::now(), connected));
        if let Some(lane) = dialer.lane {
            dialer.core.with_outbox(|outbox| outbox.retire(&dialer.core, lane));
        }
        self.timers.after(Timer::Linger(token), unconnected);
        match dialer.state {
            State::Connected(connection, _) => self.retire(connection, connected),
            _ if !dialer.has_messages() => self.remove_dialer(token),
            State::Greeting(_) => {}
            // The peer may have come up since the last attempt.
            State::Waiting => {
                dialer.failures = 0;
                self.timers.hasten(Timer::Dial(token));
            }
        }
    }

    /// Stops a retiring dialer from waiting for a connection.
    pub(super) fn lose_patience(&mut self, token: Token) {
        match self.dialers.get_mut(&token) {
            Some(Dialer { state: State::Connected(..), last_try, .. }) => *last_try = true,
            _ => self.remove_dialer(token),
        }
    }

    fn remove_dialer(&mut self, token: Token) {
        let Some(Dialer { core, endpoint, state, lane, .. }) = self.dialers.remove(&token) else {
            return;
        };
        self.timers.cancel(Timer::Dial(token));
        self.timers.cancel(Timer::Linger(token));
        self.release_name(&endpoint, token);
        if let State::Greeting(greeting) = state {
            self.fail_greeting(greeting, Reason::Closed);
        }
        let unsent =
            lane.map_or(0, |lane| core.with_outbox(|outbox| outbox.close_lane(&core, lane)));
        if unsent > 0 {
            core.events.emit(|| Event::Abandoned { endpoint, unsent });
        }
        self.sockets.entry(core.token).and_modify(|member| _ = member.dialers.remove(&token));
        self.finish_closing(core.token);
    }
}

#[cfg(unix)]
fn connect_ipc(place: &Place) -> io::Result<Stream> {
    let socket = socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.connect(&place.unix_address()?)?;
    Ok(Stream::Unix(std::os::fd::OwnedFd::from(socket).into()))
}
