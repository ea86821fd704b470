//! What happens to a socket's connections.

use std::collections::VecDeque;
use std::fmt::{self, Debug, Display};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tightloop_sync::shim::Mutex;
use tightloop_sync::{Signal, deadline_after};

use crate::engine::wait::{Effort, Source};
use crate::{Address, Endpoint, Peer, Pollable, Reason, RecvError};

/// How many events wait for a reader before newer ones are only counted.
const CAPACITY: usize = 16_384;

/// Something that happened to a socket. It displays as one line for a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A peer has finished its handshake. It comes before the peer's first message.
    Connected(Peer),
    /// A connection has ended, and its last message has been received.
    Disconnected {
        /// The connection, with its routing id and final counters.
        peer: Peer,
        /// Why it ended.
        reason: Reason,
        /// Messages for it that were accepted and will never be sent.
        unsent: usize,
    },
    /// A connection ended before its handshake did.
    HandshakeFailed {
        /// The endpoint that this socket bound or connected to.
        endpoint: Endpoint,
        /// Where the other side is.
        address: Address,
        /// Why it ended.
        reason: Reason,
    },
    /// An attempt to connect has failed. Unless reconnecting is off, another follows.
    ConnectFailed {
        /// The endpoint.
        endpoint: Endpoint,
        /// Why it failed.
        reason: Reason,
    },
    /// A connection could not be accepted, as when descriptors have run out. The socket keeps trying.
    AcceptFailed {
        /// The bound endpoint.
        endpoint: Endpoint,
        /// Why it failed.
        reason: Reason,
    },
    /// The socket has stopped connecting to an endpoint for which it still had messages.
    Abandoned {
        /// The endpoint.
        endpoint: Endpoint,
        /// How many.
        unsent: usize,
    },
    /// This many events were left out here, since 16,384 were waiting to be read.
    Missed(usize),
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connected(peer) => {
                write!(
                    f,
                    "{:?} at {} connected ({:?})",
                    peer.routing_id(),
                    peer.address(),
                    peer.transport()
                )
            }
            Self::Disconnected { peer, reason, unsent } => {
                write!(
                    f,
                    "{:?} at {} left, {unsent} unsent: {reason}",
                    peer.routing_id(),
                    peer.address()
                )
            }
            Self::HandshakeFailed { address, reason, .. } => {
                write!(f, "no handshake with {address}: {reason}")
            }
            Self::ConnectFailed { endpoint, reason } => {
                write!(f, "cannot connect to {endpoint}: {reason}")
            }
            Self::AcceptFailed { endpoint, reason } => {
                write!(f, "cannot accept on {endpoint}: {reason}")
            }
            Self::Abandoned { endpoint, unsent } => {
                write!(f, "gave up on {endpoint}, {unsent} unsent")
            }
            Self::Missed(count) => write!(f, "{count} events were missed"),
        }
    }
}

#[derive(Default)]
struct Mailbox {
    /// The events, and whether the socket has closed.
    state: Mutex<(VecDeque<Event>, bool)>,
    signal: Signal,
}

/// A socket's side of its [`Events`]. `None` once it has closed.
pub(crate) struct Broadcast(Mutex<Option<Vec<Weak<Mailbox>>>>);

impl Default for Broadcast {
    fn default() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }
}

impl Broadcast {
    pub fn subscribe(&self) -> Events {
        let mailbox = Arc::new(Mailbox::default());
        match &mut *self.0.lock() {
            Some(mailboxes) => {
                mailboxes.retain(|mailbox| mailbox.strong_count() > 0);
                mailboxes.push(Arc::downgrade(&mailbox));
            }
            None => mailbox.state.lock().1 = true,
        }
        Events(mailbox)
    }

    pub fn emit(&self, event: impl FnOnce() -> Event) {
        let mailboxes: Vec<_> = self.0.lock().iter().flatten().filter_map(Weak::upgrade).collect();
        let event = std::cell::LazyCell::new(event);
        for mailbox in mailboxes {
            {
                let events = &mut mailbox.state.lock().0;
                match (events.len() < CAPACITY, events.back_mut()) {
                    (true, _) => events.push_back(Event::clone(&event)),
                    (false, Some(Event::Missed(count))) => *count += 1,
                    (false, _) => events.push_back(Event::Missed(1)),
                }
            }
            mailbox.signal.notify_all();
        }
    }

    pub fn close(&self) {
        let mailboxes = self.0.lock().take();
        for mailbox in mailboxes.iter().flatten().filter_map(Weak::upgrade) {
            mailbox.state.lock().1 = true;
            mailbox.signal.notify_all();
        }
    }
}

/// A socket's events from the moment that [`events`](crate::Socket::events) was called.
///
/// It does not keep the socket open. After the socket's last event, receiving fails with
/// [`RecvError::Closed`].
pub struct Events(Arc<Mailbox>);

impl Events {
    fn next(&self) -> Option<Result<Event, RecvError>> {
        let (events, closed) = &mut *self.0.state.lock();
        events.pop_front().map(Ok).or(closed.then_some(Err(RecvError::Closed)))
    }

    fn recv_until(&self, deadline: Option<Instant>) -> Result<Event, RecvError> {
        self.0.signal.sleep(deadline, || self.next()).unwrap_or(Err(RecvError::Timeout))
    }

    /// Waits for the next event.
    pub fn recv(&mut self) -> Result<Event, RecvError> {
        self.recv_until(None)
    }

    /// The next event, if there is one.
    pub fn try_recv(&mut self) -> Result<Event, RecvError> {
        self.next().unwrap_or(Err(RecvError::Empty))
    }

    /// Waits so long for the next event.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Event, RecvError> {
        self.recv_until(deadline_after(timeout))
    }

    /// Waits for the next event.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no event.
    #[cfg(feature = "tokio")]
    pub async fn recv_async(&mut self) -> Result<Event, RecvError> {
        let mut listener = self.0.signal.listener();
        std::future::poll_fn(|context| listener.poll(context.waker(), || self.next())).await
    }
}

impl Source for Events {
    fn is_ready(&mut self, _: Effort) -> bool {
        let (events, closed) = &*self.0.state.lock();
        !events.is_empty() || *closed
    }

    fn signal(&self) -> &Signal {
        &self.0.signal
    }
}

impl Pollable for Events {}

impl Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
