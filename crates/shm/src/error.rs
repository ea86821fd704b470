//! What can go wrong.

use std::io;

use crate::greeting::MAX_NAME;
use crate::{MAX_IN_FLIGHT, MAX_PAYLOAD};

/// Why a bind, a connect, a call or a reply failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The other side has closed the connection, or died.
    #[error("the peer has gone")]
    PeerGone,
    /// The time ran out. A call may still be served, but its reply is discarded.
    #[error("timed out")]
    Timeout,
    /// There is no request at present.
    #[error("there is no request")]
    Empty,
    /// The server's [`Stopper`](crate::Stopper) has been used.
    #[error("the server has been stopped")]
    Stopped,
    /// Too many calls are pending, lent, or timed out and still unanswered. Nothing was sent.
    #[error("{MAX_IN_FLIGHT} calls are already pending, lent, or timed out and still unanswered")]
    Busy,
    /// The server dropped the request.
    #[error("the server dropped the request without a reply")]
    Unanswered,
    /// The server could not decode the request, or had no memory for it.
    #[error("the server could not decode the request, or had no memory for it")]
    Unreadable,
    /// A payload of this many bytes is past the limit. Nothing was sent.
    #[error("a payload of {0} bytes is past the limit of {MAX_PAYLOAD}")]
    TooLarge(usize),
    /// A value could not be encoded, or a reply decoded.
    #[error("cannot encode or decode the message: {0}")]
    Encoding(Box<str>),
    /// The name is empty or too long.
    #[error("a name has from 1 to {MAX_NAME} bytes, unlike {0:?}")]
    Name(Box<str>),
    /// A live server has this name.
    #[error("another server is bound to {0:?}")]
    NameTaken(Box<str>),
    /// No server has this name.
    #[error("no server is bound to {0:?}")]
    NoServer(Box<str>),
    /// One side does not allow the other's user, which is this one.
    #[error(
        "user {0} is not allowed on this connection: both sides must name the other in `allow_user`"
    )]
    Denied(u32),
    /// The server has another layout, version or types. The text gives both sides'.
    #[error("{0}")]
    Mismatch(Box<str>),
    /// The peer broke the protocol, and has been disconnected.
    #[error("the peer broke the protocol: {0}")]
    Protocol(&'static str),
    /// The back channel of a connection can be opened only once.
    #[error("the back channel has been opened already")]
    BackChannelTaken,
    /// The system refused memory, a descriptor or a thread, here or in the server.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
