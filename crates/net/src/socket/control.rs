//! Endpoints, events and closing, which every handle offers.

use std::sync::Arc;
use std::time::Duration;

use super::{Outlet, Receiver, Sender, Socket};
use crate::engine::Core;
use crate::kind::{self, Kind};
use crate::reactor::{Acceptor, Notice, Reactor, UNCONNECTED_LINGER};
use crate::{Context, Endpoint, Error, Events, Peer, RoutingId};

/// Keeps a socket open.
pub(super) struct Lease {
    pub core: Arc<Core>,
    pub _context: Context,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let linger = self.core.options.linger;
        if self.core.begin_closing(linger, linger.min(UNCONNECTED_LINGER)) {
            self.core.await_closing();
        }
    }
}

impl Core {
    /// Returns `false` if it had begun before.
    fn begin_closing(&self, connected: Duration, unconnected: Duration) -> bool {
        let first = self.mark_closed();
        if first {
            self.reactor.post(Notice::Close(self.token, connected, unconnected));
        }
        first
    }

    fn await_closing(&self) -> usize {
        // The reactor itself may drop a socket, along with a callback or a waker that owned it.
        let outcome = || self.outcome.get().copied().or(Reactor::is_calling().then_some(0));
        self.room.sleep(None, outcome).unwrap_or_default()
    }
}

impl Outlet {
    fn bind(&self, endpoint: &str) -> Result<Endpoint, Error> {
        let endpoint: Endpoint = endpoint.parse()?;
        match Acceptor::bind(&endpoint) {
            Ok(bound) => self.core.reactor.with_hub(|hub| hub.listen(&self.core, endpoint, bound)),
            Err(cause) => Err(Error::Bind { endpoint, cause }),
        }
    }

    fn connect(&self, endpoint: &str, name: Option<RoutingId>) -> Result<(), Error> {
        let endpoint = Endpoint::remote(endpoint)?;
        self.core.reactor.with_hub(|hub| hub.connect(&self.core, endpoint, name))
    }
}

macro_rules! control {
    ($($handle:ident),*) => {$(
        impl<K: Kind> $handle<K> {
            /// Accepts peers at `endpoint`, and returns it with any wildcard port filled in.
            ///
            /// An ipc file that nothing listens on is replaced. A live one, or any other kind of
            /// file, is an error and is left alone.
            pub fn bind(&self, endpoint: impl ToString) -> Result<Endpoint, Error> {
                self.outlet.bind(&endpoint.to_string())
            }

            /// Connects to `endpoint` in the background, now or once something is bound there, and
            /// again whenever the connection ends.
            pub fn connect(&self, endpoint: impl ToString) -> Result<(), Error> {
                self.outlet.connect(&endpoint.to_string(), None)
            }

            /// Undoes a `bind`. Its connections end once they have sent what was queued for them.
            pub fn unbind(&self, endpoint: impl ToString) -> Result<(), Error> {
                let (core, endpoint) = (&self.outlet.core, endpoint.to_string().parse()?);
                core.reactor.with_hub(|hub| hub.unbind(core, endpoint))
            }

            /// Undoes a `connect`. The connection ends once it has sent what was queued for it.
            pub fn disconnect(&self, endpoint: impl ToString) -> Result<(), Error> {
                let (core, endpoint) = (&self.outlet.core, endpoint.to_string().parse()?);
                core.reactor.with_hub(|hub| hub.disconnect(core, endpoint))
            }

            /// The socket's events from now on. Call it before binding or connecting to see them all.
            pub fn events(&self) -> Events {
                self.outlet.core.events.subscribe()
            }

            /// The peers that are connected now.
            pub fn peers(&self) -> Vec<Peer> {
                self.outlet.core.with_outbox(|outbox| outbox.peers().cloned().collect())
            }

            /// Closes the socket, for all of its handles. Waits at most `timeout` for peers to take
            /// what was sent, and returns how many messages were left unsent.
            pub fn close(self, timeout: Duration) -> usize {
                self.begin_closing(timeout).await_closing()
            }

            /// [`close`](Self::close), in a task. Dropping a socket would block the task's thread.
            ///
            /// # Cancel safety
            ///
            /// Closing begins with the call, and goes on in the background if the future is dropped.
            #[cfg(feature = "tokio")]
            pub fn close_async(self, timeout: Duration) -> impl Future<Output = usize> + Send {
                let core = self.begin_closing(timeout);
                async move {
                    let mut listener = core.room.listener();
                    std::future::poll_fn(|task| listener.poll(task.waker(), || core.outcome.get().copied())).await
                }
            }

            fn begin_closing(self, timeout: Duration) -> Arc<Core> {
                let outlet = self.outlet.clone();
                drop(self);
                outlet.core.begin_closing(timeout, timeout);
                outlet.core
            }
        }

        impl $handle<kind::Router> {
            /// [`connect`](Self::connect)s to a peer that is to be known as `routing_id`. Messages for
            /// it are accepted at once, and wait for the connection.
            pub fn connect_as(&self, endpoint: impl ToString, routing_id: impl AsRef<[u8]>) -> Result<(), Error> {
                self.outlet.connect(&endpoint.to_string(), Some(RoutingId::new(routing_id)?))
            }
        }
    )*};
}

control!(Socket, Sender, Receiver);
