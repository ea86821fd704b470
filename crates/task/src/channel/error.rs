//! The errors are the standard library's own, apart from one that it has not stabilised.

use std::fmt;
pub use std::sync::mpsc::{RecvError, RecvTimeoutError, SendError, TryRecvError, TrySendError};

/// Why [`send_timeout`](super::Sender::send_timeout) failed, with the value.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SendTimeoutError<T> {
    /// There was no room in time.
    #[error("timed out sending on a full channel")]
    Timeout(T),
    /// The channel is closed.
    #[error("sending on a closed channel")]
    Disconnected(T),
}

impl<T> SendTimeoutError<T> {
    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Timeout(value) | Self::Disconnected(value)) = self;
        value
    }
}

impl<T> fmt::Debug for SendTimeoutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Timeout(_) => "Timeout(..)",
            Self::Disconnected(_) => "Disconnected(..)",
        })
    }
}

/// Why an attempt did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The channel is full or empty.
    NotNow,
    Closed,
}

impl Refusal {
    #[inline]
    pub(super) fn of_send<T>(self, value: T) -> TrySendError<T> {
        match self {
            Self::NotNow => TrySendError::Full(value),
            Self::Closed => TrySendError::Disconnected(value),
        }
    }

    #[inline]
    pub(super) fn of_recv(self) -> TryRecvError {
        match self {
            Self::NotNow => TryRecvError::Empty,
            Self::Closed => TryRecvError::Disconnected,
        }
    }
}
