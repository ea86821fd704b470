//! Who is at the other end of a connection.

use std::borrow::Borrow;
use std::fmt::{self, Debug, Display};
use std::hash::{Hash, Hasher};
use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tightloop_sync::CachePadded;

use crate::engine::{Backlog, LaneId, Lineage, Token};
use crate::{Endpoint, Error, Principal, SocketType};

/// A peer's name on a [`Router`](crate::Router): 1 to 255 bytes, cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RoutingId(Arc<[u8]>);

impl RoutingId {
    /// Fails unless there are 1 to 255 bytes.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        match bytes.as_ref() {
            bytes if (1..=255).contains(&bytes.len()) => Ok(Self(bytes.into())),
            bytes => Err(Error::RoutingIdLength(bytes.len())),
        }
    }

    /// The id of a peer that gave none, in libzmq's form.
    pub(crate) fn automatic(number: u32) -> Self {
        Self([&[0][..], &number.to_be_bytes()].concat().into())
    }
}

impl Deref for RoutingId {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for RoutingId {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for RoutingId {
    fn borrow(&self) -> &[u8] {
        self
    }
}

/// Bytes other than printable ASCII are escaped.
impl Display for RoutingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.escape_ascii(), f)
    }
}

impl Debug for RoutingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// Where a peer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Address {
    /// Its IP address and port.
    Tcp(SocketAddr),
    /// On this machine. On Linux, the kernel vouches for its user.
    Ipc {
        /// Its effective user id.
        uid: Option<u32>,
    },
    /// In this process.
    Inproc,
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => Display::fmt(address, f),
            Self::Ipc { uid: Some(uid) } => write!(f, "local user {uid}"),
            Self::Ipc { uid: None } => f.write_str("a local process"),
            Self::Inproc => f.write_str("this process"),
        }
    }
}

/// What carries a connection's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// A TCP connection.
    Tcp,
    /// An `ipc://` connection that stayed on its Unix socket.
    Ipc,
    /// An `ipc://` connection that moved to shared memory.
    SharedMemory,
    /// Memory within the process.
    Inproc,
}

/// The traffic on one connection. Bytes are those of the parts, without framing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Counters {
    /// Messages that the socket accepted for the peer. It lags while a burst is being gathered.
    pub messages_sent: u64,
    /// Their bytes.
    pub bytes_sent: u64,
    /// Messages that the caller took, or that the socket's type filtered out.
    pub messages_received: u64,
    /// Their bytes.
    pub bytes_received: u64,
    /// Messages that a publisher dropped because the peer was at its high-water mark.
    pub messages_dropped: u64,
}

/// A count with one writer at a time, which spares it an atomic addition.
#[derive(Debug, Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub fn add(&self, amount: usize) {
        self.0.store(self.get() + amount as u64, Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Flow {
    pub messages: Count,
    pub bytes: Count,
}

pub(crate) struct PeerState {
    pub token: Token,
    pub lineage: Arc<Lineage>,
    pub dialed: bool,
    /// Whether the routing id is the one that the peer asked for.
    pub named_itself: bool,
    pub lane: LaneId,
    pub routing_id: RoutingId,
    pub socket_type: SocketType,
    pub principal: Principal,
    pub address: Address,
    pub endpoint: Endpoint,
    pub transport: Transport,
    pub dropped: Count,
    pub backlog: Backlog,
    pub sent: CachePadded<Flow>,
    pub received: CachePadded<Flow>,
}

/// One connection, live or ended; cheap to clone. A peer that reconnects is a new one, and unequal.
#[derive(Clone)]
pub struct Peer(pub(crate) Arc<PeerState>);

impl Peer {
    /// The id that the peer gave or was given.
    #[inline]
    pub fn routing_id(&self) -> &RoutingId {
        &self.0.routing_id
    }

    /// The type of its socket.
    pub fn socket_type(&self) -> SocketType {
        self.0.socket_type
    }

    /// Who it proved to be.
    pub fn principal(&self) -> &Principal {
        &self.0.principal
    }

    /// Where it is.
    pub fn address(&self) -> Address {
        self.0.address
    }

    /// The endpoint that this socket bound or connected to.
    pub fn endpoint(&self) -> &Endpoint {
        &self.0.endpoint
    }

    /// What carries the bytes.
    pub fn transport(&self) -> Transport {
        self.0.transport
    }

    /// The traffic so far.
    pub fn counters(&self) -> Counters {
        let PeerState { sent, received, dropped, .. } = &*self.0;
        Counters {
            messages_sent: sent.messages.get(),
            bytes_sent: sent.bytes.get(),
            messages_received: received.messages.get(),
            bytes_received: received.bytes.get(),
            messages_dropped: dropped.get(),
        }
    }
}

impl PartialEq for Peer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Peer {}

impl Hash for Peer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.token.hash(state);
    }
}

impl Debug for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peer")
            .field("routing_id", self.routing_id())
            .field("socket_type", &self.socket_type())
            .field("principal", self.principal())
            .field("address", &self.address())
            .field("transport", &self.transport())
            .finish_non_exhaustive()
    }
}
