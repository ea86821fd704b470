//! A kernel connection from its first byte to the end of its handshake.

use std::io::IoSlice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::Interest;

use super::dial::State;
use super::hub::Hub;
use super::timers::Timer;
use super::upgrade::{self, Upgrade};
use crate::engine::{Arrival, Core, Token};
use crate::proto::handshake::{Handshake, Properties, Session};
use crate::transport::{Pipe, Stream};
use crate::{Address, Endpoint, Event, Reason};

pub(super) struct Greeting {
    core: Arc<Core>,
    /// Its listener or dialer.
    pub origin: Token,
    dialed: bool,
    /// Whether this side has chosen the peer's routing id.
    named: bool,
    endpoint: Endpoint,
    pub began: Instant,
    stream: Stream,
    /// Known once the stream is connected.
    talk: Option<Talk>,
}

struct Talk {
    address: Address,
    handshake: Handshake,
    input: Vec<u8>,
    session: Option<Session>,
    upgrade: Option<Upgrade>,
}

/// This socket's opening of a handshake.
pub(super) fn handshake(core: &Core, dialed: bool, upgrade: bool) -> Handshake {
    let ours = Properties { socket_type: core.kind, routing_id: core.routing_id.clone(), upgrade };
    Handshake::new(core.options.security.0.clone(), ours, !dialed && core.is_selective())
}

impl Greeting {
    /// Goes as far as the stream allows, and returns whether that is the end.
    fn advance(&mut self) -> Result<bool, Reason> {
        let Self { core, stream, named, .. } = self;
        if self.talk.is_none()
            && let Some(address) = stream.prepare(&core.options)?
        {
            let upgrade = upgrade::consider(&core.options, address);
            let handshake = handshake(core, self.dialed, upgrade.is_some());
            self.talk =
                Some(Talk { address, handshake, input: Vec::new(), session: None, upgrade });
        }
        let Some(Talk { address, handshake, input, session, upgrade }) = &mut self.talk else {
            return Ok(false);
        };
        loop {
            // A peer that refuses us may be gone already, and its reason is still there to be read.
            let flushed = flush(stream, &mut handshake.output);
            if let Some(session) = session {
                upgrade.take_if(|_| !session.remote.properties.upgrade);
                if !flushed? {
                    return Ok(false);
                }
                if upgrade.as_mut().map_or(Ok(true), |upgrade| upgrade.advance(stream, input))? {
                    return Ok(true);
                }
            }
            let before = input.len();
            match upgrade {
                Some(upgrade) => upgrade.read(stream, input)?,
                None => stream.read(input, 1024)?,
            }
            if input.len() == before {
                return Ok(false);
            }
            if session.is_none() {
                let outcome =
                    handshake.receive(input, &mut |remote| core.admit(remote, *address, *named));
                *session = outcome.inspect_err(|_| _ = flush(stream, &mut handshake.output))?;
            }
        }
    }
}

/// Returns whether all of `output` has gone.
fn flush(stream: &Stream, output: &mut Vec<u8>) -> Result<bool, Reason> {
    if !output.is_empty() {
        let written = stream.write(&[IoSlice::new(output)])?;
        output.drain(..written);
    }
    Ok(output.is_empty())
}

impl Hub {
    pub(super) fn begin_greeting(
        &mut self,
        core: Arc<Core>,
        origin: Token,
        endpoint: Endpoint,
        mut stream: Stream,
    ) {
        let (token, interest) = (Token::fresh(), Interest::READABLE | Interest::WRITABLE);
        let registered =
            core.reactor.registry.register(stream.source(), mio::Token(token.0), interest);
        let dialer = self.dialers.get_mut(&origin);
        let (dialed, named) =
            (dialer.is_some(), dialer.as_ref().is_some_and(|dialer| dialer.name.is_some()));
        match dialer {
            Some(dialer) => dialer.state = State::Greeting(token),
            None => {
                _ = self
                    .sockets
                    .entry(core.token)
                    .and_modify(|member| _ = member.pending.insert(token))
            }
        }
        self.timers.after(Timer::Handshake(token), core.options.handshake_timeout);
        let began = Instant::now();
        self.greetings.insert(
            token,
            Greeting { core, origin, dialed, named, endpoint, began, stream, talk: None },
        );
        if let Err(error) = registered {
            self.fail_greeting(token, error.into());
        }
    }

    pub(super) fn greet(&mut self, token: Token) {
        match self.greetings.get_mut(&token).map(Greeting::advance) {
            None | Some(Ok(false)) => return,
            Some(Err(reason)) => return self.fail_greeting(token, reason),
            Some(Ok(true)) => {}
        }
        let Some(Greeting { core, origin, endpoint, stream, talk: Some(talk), .. }) =
            self.remove_greeting(token)
        else {
            return;
        };
        let Talk { address, input: early, session: Some(session), upgrade, .. } = talk else {
            return;
        };
        let pipe = match upgrade {
            Some(upgrade) => upgrade.finish(stream),
            None => Pipe::stream(stream),
        };
        let dialer = self.dialers.get(&origin).map(|dialer| dialer.terms(origin));
        let arrival =
            Arrival { token, endpoint: endpoint.clone(), address, session, pipe, early, dialer };
        if let Err(reason) = self.establish(&core, origin, arrival) {
            self.fail_handshake(&core, origin, endpoint, address, reason);
        }
    }

    fn remove_greeting(&mut self, token: Token) -> Option<Greeting> {
        let greeting = self.greetings.remove(&token)?;
        self.timers.cancel(Timer::Handshake(token));
        if let Some(member) = self.sockets.get_mut(&greeting.core.token)
            && member.pending.remove(&token)
        {
            for &listener in
                member.listeners.iter().filter(|listener| self.listeners[listener].held_up)
            {
                self.timers.after(Timer::Accept(listener), Duration::ZERO);
            }
        }
        Some(greeting)
    }

    pub(super) fn fail_greeting(&mut self, token: Token, reason: Reason) {
        match self.remove_greeting(token) {
            Some(Greeting { core, origin, endpoint, talk: Some(talk), .. }) => {
                self.fail_handshake(&core, origin, endpoint, talk.address, reason);
            }
            Some(Greeting { origin, dialed: true, .. }) => self.fail_dial(origin, reason),
            Some(Greeting { core, endpoint, .. }) => {
                core.events.emit(|| Event::AcceptFailed { endpoint, reason })
            }
            None => {}
        }
    }

    pub(super) fn fail_handshake(
        &mut self,
        core: &Core,
        origin: Token,
        endpoint: Endpoint,
        address: Address,
        reason: Reason,
    ) {
        core.events.emit(|| Event::HandshakeFailed { endpoint, address, reason });
        self.disconnected(origin);
    }
}
