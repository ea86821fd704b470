//! What can go wrong with timers and tasks.

use std::io;

use crate::Rate;

/// Any error, as tasks and actors return them.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a timer or scheduler could not start, or why its tasks were stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The rate is zero, infinite or absurd.
    #[error("cannot tick at {0}: a rate is between one in 2^32 seconds and 10^12 a second")]
    Rate(Rate),
    /// A thread could not be held to a core.
    #[error(
        "cannot pin thread {thread:?} to core {core}: there is no such core, or it is not ours"
    )]
    Pin {
        /// The thread's name.
        thread: String,
        /// The core asked for.
        core: usize,
    },
    /// A thread was refused real-time priority.
    #[error(
        "cannot give thread {thread:?} real-time priority {priority}, which must be from 1 to 99 \
         and needs CAP_SYS_NICE or a high enough `ulimit -r`"
    )]
    RealTime {
        /// The thread's name.
        thread: String,
        /// The priority asked for.
        priority: u8,
        /// What the system said.
        source: io::Error,
    },
    /// The system had no thread or timer to give.
    #[error("the system refused a thread or a timer")]
    Io(#[from] io::Error),
    /// A task returned an error.
    #[error("task {task:?} failed")]
    Failed {
        /// The task's name.
        task: String,
        /// What it returned.
        source: BoxError,
    },
    /// A task panicked.
    #[error("task {task:?} panicked: {message}")]
    Panicked {
        /// The task's name.
        task: String,
        /// The panic's message, if it was text.
        message: String,
    },
}
