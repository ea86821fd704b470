//! What can go wrong, in a call and on a connection.

use std::io;
use std::path::PathBuf;

use crate::{Endpoint, RoutingId, SocketType};

/// A failure to set a socket up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not an endpoint, or not one for this call.
    #[error("bad endpoint {endpoint:?}: {problem}")]
    Endpoint {
        /// The text as given.
        endpoint: String,
        /// The part at fault, and what is wrong with it.
        problem: String,
    },
    /// The endpoint could not be bound.
    #[error("cannot bind {endpoint}: {cause}")]
    Bind {
        /// The endpoint as given.
        endpoint: Endpoint,
        /// Why not. Its kind is `AddrInUse` if another socket has the endpoint.
        cause: io::Error,
    },
    /// The socket is not bound or connected there.
    #[error("the socket has no endpoint {0}")]
    UnknownEndpoint(Endpoint),
    /// A routing id has 1 to 255 bytes, and this one had the given number.
    #[error("a routing id has 1 to 255 bytes, not {0}")]
    RoutingIdLength(usize),
    /// Another peer has the routing id.
    #[error("the routing id {0} is in use")]
    RoutingIdTaken(RoutingId),
    /// An option has a value that cannot work.
    #[error("bad option: {0}")]
    Option(&'static str),
    /// The text is not a CURVE key. It is left out, since it may be most of a secret.
    #[error("bad CURVE key: {0}")]
    Key(String),
    /// A key file could not be read or written.
    #[error("key file {path:?}: {cause}")]
    KeyFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: io::Error,
    },
    /// The socket has been closed.
    #[error("the socket is closed")]
    Closed,
    /// The system refused a descriptor or a thread.
    #[error("cannot create a socket: {0}")]
    System(io::Error),
}

/// Why a message was not accepted. None of it was sent, and the caller still has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The peer is at its high-water mark, or there is no peer yet. Only `try_` calls fail so.
    #[error("no peer has room for the message")]
    Full,
    /// No room was made in time.
    #[error("timed out waiting for room for the message")]
    Timeout,
    /// No peer has that routing id, or the peer has left.
    #[error("the peer is unknown or has left")]
    UnknownPeer,
    /// The message has no parts.
    #[error("a message needs at least one part")]
    NoParts,
    /// The message is over [`Options::max_message_size`](crate::Options::max_message_size).
    #[error("the message is over the socket's max_message_size")]
    TooLarge,
    /// The message is over [`Options::max_parts`](crate::Options::max_parts).
    #[error("the message is over the socket's max_parts")]
    TooManyParts,
    /// The socket has been closed.
    #[error("the socket is closed")]
    Closed,
}

/// Why nothing was received.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum RecvError {
    /// Nothing is waiting. Only `try_` calls fail so.
    #[error("nothing is waiting")]
    Empty,
    /// Nothing came in time.
    #[error("timed out waiting to receive")]
    Timeout,
    /// A [`Req`](crate::Req) has no request outstanding, so nothing will come.
    #[error("no request is waiting for a reply")]
    NoRequest,
    /// The socket has been closed.
    #[error("the socket is closed")]
    Closed,
}

/// Why a request got no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum RequestError {
    /// The request was not sent.
    #[error(transparent)]
    Send(#[from] SendError),
    /// The request was accepted, and may have been served.
    #[error(transparent)]
    Recv(#[from] RecvError),
}

/// Why a connection ended or never began. Text from the peer is escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// The peer closed the connection, or its process ended.
    #[error("the peer closed the connection")]
    PeerClosed,
    /// This socket was closed, or told to disconnect.
    #[error("closed on this side")]
    Closed,
    /// A newer connection took the routing id over.
    #[error("a newer connection took the routing id over")]
    Replaced,
    /// The system reported an error.
    #[error("{message}")]
    Io {
        /// Its kind.
        kind: io::ErrorKind,
        /// Its description.
        message: String,
    },
    /// The peer broke the protocol by sending this.
    #[error("the peer sent {0}")]
    Protocol(&'static str),
    /// The peer sent a message over the size limit.
    #[error("the peer sent a message of more than {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The peer sent a message over the limit on parts.
    #[error("the peer sent a message of more than {limit} parts")]
    TooManyParts {
        /// The limit.
        limit: usize,
    },
    /// The peer's subscriptions are over their size limit.
    #[error("the peer's subscriptions take more than {limit} bytes")]
    TooManySubscriptions {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The two sides use different security mechanisms.
    #[error("the peer uses {theirs} security, and this socket {ours}")]
    WrongMechanism {
        /// This socket's.
        ours: &'static str,
        /// The peer's.
        theirs: String,
    },
    /// The two socket types do not go together.
    #[error("a {ours} socket cannot talk to a {theirs}")]
    WrongSocketType {
        /// This socket's.
        ours: SocketType,
        /// The peer's.
        theirs: SocketType,
    },
    /// The peer failed authentication or authorisation here.
    #[error("the peer was denied access")]
    Denied,
    /// The peer turned us away with this text; `400` means that it denied us access.
    #[error("the peer refused the connection: {0}")]
    Refused(String),
    /// The peer asked for a routing id that it may not take over.
    #[error("the routing id belongs to someone else")]
    RoutingIdTaken,
    /// A [`Pair`](crate::Pair) has its peer already.
    #[error("the PAIR socket has a peer already")]
    AlreadyPaired,
    /// The handshake took too long.
    #[error("the handshake timed out")]
    HandshakeTimeout,
    /// The handshake was the slowest, and a newer connection needed its place.
    #[error("too many handshakes are pending")]
    TooManyHandshakes,
    /// The peer went silent.
    #[error("the peer missed its heartbeat")]
    HeartbeatTimeout,
}

impl Reason {
    /// Reads the body of an ERROR command.
    pub(crate) fn refused(error: &[u8]) -> Self {
        let text = error.get(1..error.len().min(256)).unwrap_or_default();
        Self::Refused(text.escape_ascii().to_string())
    }
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        match error.kind() {
            BrokenPipe | ConnectionReset | UnexpectedEof => Self::PeerClosed,
            kind => Self::Io { kind, message: error.to_string() },
        }
    }
}
