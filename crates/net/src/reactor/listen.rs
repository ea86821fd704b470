//! Binding, and accepting connections.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use mio::Interest;
use mio::net::TcpListener;
use socket2::{Domain, Socket, Type};

use super::hub::Hub;
use super::timers::Timer;
use crate::endpoint::Place;
use crate::engine::{Core, Token};
use crate::transport::Stream;
use crate::{Endpoint, Error, Event, Reason};

#[cfg(unix)]
mod ipc;

const BACKLOG: i32 = 4096;
/// How many connections are accepted before the reactor sees to its other work.
const TURN: usize = 64;
/// The pause after a failure to accept, which is nearly always a lack of descriptors.
const BACK_OFF: Duration = Duration::from_millis(100);
/// How long a handshake is safe from newcomers when too many are pending.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) enum Acceptor {
    Tcp(TcpListener),
    #[cfg(unix)]
    Ipc(ipc::Listener),
    Inproc,
}

impl Acceptor {
    /// Also returns the endpoint with its wildcard port and host name filled in.
    pub fn bind(endpoint: &Endpoint) -> io::Result<(Self, Endpoint)> {
        let listener = match &endpoint.0 {
            Place::Tcp(address) => bind_tcp(*address)?,
            Place::Host(host, port) => {
                let mut addresses = resolve(host, *port)?.into_iter().map(bind_tcp);
                let unusable = |outcome: &io::Result<_>| {
                    outcome
                        .as_ref()
                        .is_err_and(|error| error.kind() == io::ErrorKind::AddrNotAvailable)
                };
                addresses
                    .find(|outcome| !unusable(outcome))
                    .ok_or(io::ErrorKind::AddrNotAvailable)??
            }
            #[cfg(unix)]
            Place::Path(_) | Place::Abstract(_) => {
                return Ok((Self::Ipc(ipc::Listener::bind(&endpoint.0)?), endpoint.clone()));
            }
            _ => return Ok((Self::Inproc, endpoint.clone())),
        };
        let bound = Endpoint(Place::Tcp(listener.local_addr()?));
        Ok((Self::Tcp(listener), bound))
    }

    fn accept(&self) -> io::Result<Stream> {
        match self {
            Self::Tcp(listener) => listener.accept().map(|(stream, _)| Stream::Tcp(stream)),
            #[cfg(unix)]
            Self::Ipc(listener) => listener.socket.accept().map(|(stream, _)| Stream::Unix(stream)),
            Self::Inproc => Err(io::ErrorKind::WouldBlock.into()),
        }
    }
}

/// A host's addresses, IPv4 first, since that is all that libzmq listens on by default.
pub(super) fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let mut addresses: Vec<_> = (host, port).to_socket_addrs()?.collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    Ok(addresses)
}

fn bind_tcp(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows this would let others steal the port.
    socket.set_reuse_address(cfg!(unix))?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(TcpListener::from_std(socket.into()))
}

pub(super) struct Listener {
    pub core: Arc<Core>,
    pub endpoint: Endpoint,
    as_given: Endpoint,
    acceptor: Acceptor,
    /// It has stopped accepting because too many handshakes are pending.
    pub held_up: bool,
}

impl Listener {
    pub fn answers_to(&self, endpoint: &Endpoint) -> bool {
        [&self.endpoint, &self.as_given].contains(&endpoint)
    }
}

impl Hub {
    pub fn listen(
        &mut self,
        core: &Arc<Core>,
        as_given: Endpoint,
        (mut acceptor, endpoint): (Acceptor, Endpoint),
    ) -> Result<Endpoint, Error> {
        self.member(core)?;
        let (token, registry) = (Token::fresh(), &core.reactor.registry);
        let registered = match &mut acceptor {
            Acceptor::Tcp(socket) => {
                registry.register(socket, mio::Token(token.0), Interest::READABLE)
            }
            #[cfg(unix)]
            Acceptor::Ipc(ipc) => {
                registry.register(&mut ipc.socket, mio::Token(token.0), Interest::READABLE)
            }
            Acceptor::Inproc => self.claim_name(&endpoint, token),
        };
        registered.map_err(|cause| Error::Bind { endpoint: as_given.clone(), cause })?;
        self.member(core).into_iter().for_each(|member| member.listeners.push(token));
        let listener = Listener {
            core: core.clone(),
            endpoint: endpoint.clone(),
            as_given,
            acceptor,
            held_up: false,
        };
        self.listeners.insert(token, listener);
        self.meet_waiting(&endpoint);
        Ok(endpoint)
    }

    pub(super) fn stop_listening(&mut self, token: Token) {
        let Some(Listener { core, endpoint, .. }) = self.listeners.remove(&token) else { return };
        self.timers.cancel(Timer::Accept(token));
        self.release_name(&endpoint, token);
        let Some(member) = self.sockets.get_mut(&core.token) else { return };
        member.listeners.retain(|&other| other != token);
        let own = member.pending.iter().filter(|pending| self.greetings[pending].origin == token);
        for pending in own.copied().collect::<Vec<_>>() {
            self.fail_greeting(pending, Reason::Closed);
        }
    }

    pub(super) fn accept(&mut self, token: Token) {
        for _ in 0..TURN {
            let Some(listener) = self.listeners.get_mut(&token) else { return };
            let (core, endpoint) = (listener.core.clone(), listener.endpoint.clone());
            let pending = &self.sockets[&core.token].pending;
            let oldest = pending
                .first()
                .copied()
                .filter(|_| pending.len() >= core.options.max_pending_handshakes);
            let safe_for = oldest
                .and_then(|oldest| GRACE.checked_sub(self.greetings[&oldest].began.elapsed()));
            listener.held_up = safe_for.is_some();
            if let Some(delay) = safe_for {
                return self.timers.after(Timer::Accept(token), delay);
            }
            match listener.acceptor.accept() {
                Ok(stream) => {
                    oldest
                        .into_iter()
                        .for_each(|oldest| self.fail_greeting(oldest, Reason::TooManyHandshakes));
                    self.begin_greeting(core, token, endpoint, stream);
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    core.events.emit(|| Event::AcceptFailed { endpoint, reason: error.into() });
                    return self.timers.after(Timer::Accept(token), BACK_OFF);
                }
            }
        }
        self.timers.after(Timer::Accept(token), Duration::ZERO);
    }
}
