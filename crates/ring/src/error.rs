//! What can go wrong.

use std::{error, fmt, io};

use crate::{MAX_BYTES, MAX_READERS};

/// Why nothing was read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Error {
    /// A `try_` call found too little room.
    Full,
    /// A `try_` call found too few items.
    Empty,
    /// A `_timeout` call ran out of time.
    Timeout,
    /// No reader is left; or the writer has gone and everything has been read.
    Closed,
    /// More was asked for at once than the ring can hold.
    TooLarge,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the ring is full",
            Self::Empty => "the ring is empty",
            Self::Timeout => "timed out waiting on the ring",
            Self::Closed => "the other side of the ring has gone",
            Self::TooLarge => "more items were asked for than the ring's capacity",
        })
    }
}

impl error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Full | Error::Empty => io::ErrorKind::WouldBlock,
            Error::Timeout => io::ErrorKind::TimedOut,
            Error::Closed => io::ErrorKind::BrokenPipe,
            Error::TooLarge => io::ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}

/// A failed write, with what was not written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PushError<T> {
    /// What was not written.
    pub value: T,
    /// Why.
    pub cause: Error,
}

impl<T> fmt::Debug for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushError").field("cause", &self.cause).finish_non_exhaustive()
    }
}

impl<T> fmt::Display for PushError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl<T> error::Error for PushError<T> {}

impl<T> From<PushError<T>> for Error {
    fn from(error: PushError<T>) -> Self {
        error.cause
    }
}

/// Why a ring could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CreateError {
    /// This capacity is zero, or needs more than [`MAX_BYTES`].
    Capacity(usize),
    /// This maximum of readers is zero, or more than [`MAX_READERS`].
    Readers(usize),
    /// The allocator refused this many bytes.
    OutOfMemory(usize),
}

impl fmt::Display for CreateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Capacity(items) => write!(
                f,
                "a ring holds from 1 item to {} GiB, so its capacity cannot be {items}",
                MAX_BYTES >> 30
            ),
            Self::Readers(readers) => {
                write!(f, "a ring has room for 1 to {MAX_READERS} readers, not {readers}")
            }
            Self::OutOfMemory(bytes) => write!(f, "cannot allocate a ring of {bytes} bytes"),
        }
    }
}

impl error::Error for CreateError {}

/// The ring already has as many readers as it was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooManyReaders {
    /// That number.
    pub max_readers: usize,
}

impl fmt::Display for TooManyReaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the ring already has the {} readers that it was made for", self.max_readers)
    }
}

impl error::Error for TooManyReaders {}
