//! How a nursery or a child can fail to give a value.

use std::{fmt, io};

/// Why a nursery gave no value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error<E> {
    /// Every error that was returned, in that order. There is at least one.
    Failed(Vec<E>),
    /// It was cancelled by its handle, by a trigger, or with the child that it is nested in.
    Cancelled,
    /// Its deadline passed.
    DeadlineExceeded,
    /// [`race`](super::race) or [`first_ok`](super::first_ok) was given no children.
    NoChildren,
}

// Not derived, since `E` must be free to lack `Display`.
impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(errors) if errors.len() == 1 => errors[0].fmt(f),
            Self::Failed(errors) => {
                write!(f, "{} children failed", errors.len())?;
                errors.iter().try_for_each(|error| write!(f, "; {error}"))
            }
            Self::Cancelled => f.write_str("the nursery was cancelled"),
            Self::DeadlineExceeded => f.write_str("the nursery's deadline passed"),
            Self::NoChildren => f.write_str("there were no children to choose from"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> std::error::Error for Error<E> {}

/// A child ended without a value: it failed, and its error went to the nursery, or it was cancelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, thiserror::Error)]
#[error("the child ended without a value")]
pub struct Cancelled;

impl From<Cancelled> for io::Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::other(cancelled)
    }
}
