//! A client, as its server sees it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::greeting::Connection;
use crate::lane::Lane;
use crate::layout::SLOTS;
use crate::{Client, Error, Message};

/// One connection to a server. Clones are equal, and other connections are not.
#[derive(Clone)]
pub struct Peer(Arc<Link>);

struct Link {
    id: u64,
    connection: Connection,
    /// The slots of the requests that are not answered yet, whatever the client writes into them.
    held: [AtomicBool; SLOTS],
}

impl Peer {
    pub(super) fn new(id: u64, connection: Connection) -> Self {
        Self(Arc::new(Link { id, connection, held: [const { AtomicBool::new(false) }; SLOTS] }))
    }

    /// A number that no other connection to this server has had.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The id of the process that connected; 0 if it is in a namespace that we cannot see into.
    pub fn process(&self) -> u32 {
        self.0.connection.peer.process
    }

    /// The effective user id with which it connected.
    pub fn user(&self) -> u32 {
        self.0.connection.peer.user
    }

    /// Whether it is still there.
    pub fn is_connected(&self) -> bool {
        !self.lane().is_gone()
    }

    /// Ends the connection. Its calls fail with [`Error::PeerGone`].
    pub fn disconnect(&self) {
        self.lane().disconnect();
    }

    /// A client with which to call this peer, once that has opened its
    /// [`back_channel`](Client::back_channel). This waits for it, for up to the connect timeout.
    pub fn connect<Q: Message + ?Sized, R: Message + ?Sized>(&self) -> Result<Client<Q, R>, Error> {
        let connection = &self.0.connection;
        Client::over(connection.take_back_channel()?, connection.peer, &connection.options)
    }

    #[inline]
    pub(super) fn lane(&self) -> &Lane {
        &self.0.connection.lane
    }

    #[inline]
    pub(super) fn held(&self, slot: usize) -> &AtomicBool {
        &self.0.held[slot]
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
        self.id().hash(state);
    }
}

impl fmt::Debug for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut peer = f.debug_struct("Peer");
        peer.field("id", &self.id())
            .field("process", &self.process())
            .field("user", &self.user())
            .finish()
    }
}
