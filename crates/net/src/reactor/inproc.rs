//! Names within a context, and connecting two of its sockets.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::{io, mem};

use super::greet::handshake;
use super::hub::Hub;
use crate::endpoint::Place;
use crate::engine::{Arrival, Core, Token};
use crate::proto::handshake::Session;
use crate::transport::{Doorbell, Pages, Pipe};
use crate::{Address, Endpoint, Reason};

#[derive(Default)]
pub(super) struct Name {
    listener: Option<Token>,
    /// Dialers that connect as soon as there is one.
    waiting: BTreeSet<Token>,
}

impl Hub {
    fn name(&mut self, endpoint: &Endpoint) -> Option<&mut Name> {
        let Place::Inproc(name) = &endpoint.0 else { return None };
        Some(self.names.entry(name.clone()).or_default())
    }

    pub(super) fn claim_name(&mut self, endpoint: &Endpoint, listener: Token) -> io::Result<()> {
        if self
            .name(endpoint)
            .is_some_and(|name| *name.listener.get_or_insert(listener) != listener)
        {
            return Err(io::Error::new(io::ErrorKind::AddrInUse, "another socket has the name"));
        }
        Ok(())
    }

    /// Removes a listener's or a dialer's interest in a name.
    pub(super) fn release_name(&mut self, endpoint: &Endpoint, token: Token) {
        if let Place::Inproc(text) = &endpoint.0
            && let Some(name) = self.names.get_mut(text)
        {
            name.listener.take_if(|listener| *listener == token);
            name.waiting.remove(&token);
            if name.listener.is_none() && name.waiting.is_empty() {
                self.names.remove(text);
            }
        }
    }

    pub(super) fn meet_waiting(&mut self, endpoint: &Endpoint) {
        let waiting = self.name(endpoint).map(|name| mem::take(&mut name.waiting));
        waiting.into_iter().flatten().for_each(|dialer| self.dial_inproc(dialer));
    }

    pub(super) fn dial_inproc(&mut self, dialer: Token) {
        let Some(near) = self.dialers.get(&dialer) else { return };
        let (near, endpoint, terms) =
            (near.core.clone(), near.endpoint.clone(), near.terms(dialer));
        let Some(name) = self.name(&endpoint) else { return };
        let Some(listener) = name.listener else {
            name.waiting.insert(dialer);
            return;
        };
        let far = self.listeners[&listener].core.clone();
        let rings = match Pages::private().and_then(|there| Ok([there, Pages::private()?])) {
            Ok(rings) => rings,
            Err(error) => return self.fail_dial(dialer, error.into()),
        };
        let sessions = shake_hands([&far, &near], terms.2.is_some());
        let tokens = [Token::fresh(), Token::fresh()];
        let sides = [(&far, listener, None), (&near, dialer, Some(terms))];
        let mut established = None;
        for (side, ((core, origin, terms), session)) in sides.into_iter().zip(sessions).enumerate()
        {
            let doorbell = Doorbell::Local(Arc::downgrade([&near, &far][side]), tokens[1 - side]);
            // SAFETY: the rings are new, and each side reads the one that the other writes.
            let pipe =
                unsafe { Pipe::rings(rings[side].clone(), rings[1 - side].clone(), doorbell) };
            let (token, address, early) = (tokens[side], Address::Inproc, Vec::new());
            let outcome = session.and_then(|session| match established {
                None if side == 1 => Err(Reason::PeerClosed),
                _ => {
                    let endpoint = endpoint.clone();
                    self.establish(
                        core,
                        origin,
                        Arrival { token, endpoint, address, session, pipe, early, dialer: terms },
                    )
                }
            });
            match outcome {
                Ok(()) => established = Some(token),
                Err(reason) => {
                    established.into_iter().for_each(|other| self.end(other, Reason::PeerClosed));
                    self.fail_handshake(core, origin, endpoint.clone(), address, reason);
                }
            }
        }
    }
}

/// Runs the handshakes of a bound socket and a connecting one against each other, so that security
/// and socket types mean here what they mean on the wire.
fn shake_hands(cores: [&Core; 2], named: bool) -> [Result<Session, Reason>; 2] {
    let mut handshakes = [handshake(cores[0], false, false), handshake(cores[1], true, false)];
    let mut outcomes = [None, None];
    while handshakes.iter().any(|handshake| !handshake.output.is_empty()) {
        let outputs = handshakes.each_mut().map(|handshake| mem::take(&mut handshake.output));
        for (side, mut input) in outputs.into_iter().rev().enumerate() {
            let admit =
                &mut |remote: &_| cores[side].admit(remote, Address::Inproc, named && side == 1);
            if outcomes[side].is_none() {
                outcomes[side] = handshakes[side].receive(&mut input, admit).transpose();
            }
        }
    }
    outcomes.map(|outcome| outcome.unwrap_or(Err(Reason::PeerClosed)))
}
