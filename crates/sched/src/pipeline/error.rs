//! Why a pipeline is refused, or fails.

use tightloop_ring::CreateError;

use super::{MAX_FRAME, MAX_ITERATION};
use crate::{BoxError, Rate};

/// An actor's error, with its name.
#[derive(Debug, thiserror::Error)]
#[error("{actor}: {cause}")]
pub struct ActorError {
    /// The actor's name and its number in the order of adding.
    pub actor: String,
    /// What it returned.
    pub cause: BoxError,
}

/// Why a pipeline was refused. Actors are named with their number in the order of adding.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say what each field is")]
pub enum BuildError {
    /// The clock, or a source's rate, is zero, infinite or absurd.
    #[error(transparent)]
    Clock(#[from] crate::Error),
    /// A link's or probe's ring could not be made.
    #[error(transparent)]
    Ring(#[from] CreateError),
    /// An actor refused its settings.
    #[error(transparent)]
    Actor(#[from] ActorError),
    /// An actor's frame is empty or too long, or a delay is too long.
    #[error("{actor} works on {items} items at a time, which must be from 1 to {MAX_FRAME}")]
    Frame { actor: String, items: usize },
    /// An input comes faster or slower than it is needed.
    #[error("{actor} needs items at {needed}, but {producer} makes them at {found}")]
    Mismatch { actor: String, needed: Rate, producer: String, found: Rate },
    /// A cycle can never fire.
    #[error(
        "the cycle {} has too little delay: {actor} needs {needed} items, and only {found} reach it",
        cycle.join(" -> ")
    )]
    Cycle { cycle: Vec<String>, actor: String, needed: usize, found: usize },
    /// A feedback was never closed.
    #[error("{0} is never closed")]
    OpenFeedback(String),
    /// A stream goes nowhere.
    #[error("nothing uses the output of {0}")]
    Unused(String),
    /// There is no sink.
    #[error("a pipeline needs a sink")]
    NoSink,
    /// A cycle feeds only on itself, so nothing sets its pace.
    #[error("no source feeds {0}")]
    NoSource(String),
    /// The frames and rates have no common period of a reasonable length.
    #[error("the frames and rates up to {0} repeat only after more than {MAX_ITERATION} firings")]
    Period(String),
    /// A stream of one builder was given to another.
    #[error("{0} was given a stream of another pipeline: connect pipelines with a link")]
    Foreign(String),
    /// A stream's buffer could not be had.
    #[error("cannot allocate {items} items for the output of {actor}")]
    OutOfMemory { actor: String, items: usize },
}
