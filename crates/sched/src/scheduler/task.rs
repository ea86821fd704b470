//! What the scheduler runs.

use std::fmt;
use std::time::Duration;

use super::Thread;
use crate::{BoxError, Clock, Stats, Stopper, Tick};

/// Whether a task goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flow {
    /// Run it at the next tick.
    Continue,
    /// It has finished. The other tasks go on.
    Done,
}

/// Work that is done in steps.
pub(crate) trait Job: Send {
    /// Does one tick's work.
    fn tick(&mut self, tick: &Tick) -> Result<Flow, BoxError>;

    /// Called once after the last tick, unless that failed.
    fn finish(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<F: FnMut(&Tick) -> Result<Flow, BoxError> + Send> Job for F {
    fn tick(&mut self, tick: &Tick) -> Result<Flow, BoxError> {
        self(tick)
    }
}

/// Work that keeps a thread until it is done or stopped.
pub(crate) type Unclocked = Box<dyn FnOnce(&Stopper) -> Result<(), BoxError> + Send>;

pub(crate) enum Work {
    Clocked(Clock, Box<dyn Job>),
    #[cfg_attr(not(feature = "pipeline"), expect(dead_code))]
    Unclocked(Unclocked),
}

/// Named work for a [`Scheduler`](crate::Scheduler).
#[must_use = "a task does nothing until a scheduler runs it"]
pub struct Task {
    pub(super) name: String,
    pub(super) work: Work,
    pub(super) thread: Option<Thread>,
}

impl Task {
    /// A task that calls `work` at each tick of `clock`.
    pub fn new(
        name: impl Into<String>,
        clock: impl Into<Clock>,
        work: impl FnMut(&Tick) -> Result<Flow, BoxError> + Send + 'static,
    ) -> Self {
        Self::of(name.into(), Work::Clocked(clock.into(), Box::new(work)))
    }

    pub(crate) fn of(name: String, work: Work) -> Self {
        Self { name, work, thread: None }
    }

    /// Gives the task a thread to itself, as one that blocks or must be the most punctual needs.
    pub fn own_thread(self, thread: Thread) -> Self {
        Self { thread: Some(thread), ..self }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("name", &self.name).field("thread", &self.thread).finish()
    }
}

/// What one task has done. A task without a clock counts nothing.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TaskStats {
    /// The task's name.
    pub name: String,
    /// Its ticks and their lateness.
    pub timing: Stats,
    /// The time spent in its ticks.
    pub busy: Duration,
    /// Its longest tick.
    pub longest: Duration,
}

impl fmt::Display for TaskStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, timing, busy, longest } = self;
        write!(f, "{}: {timing}; busy {busy:.1?}, longest {longest:.1?}", name.escape_debug())
    }
}
