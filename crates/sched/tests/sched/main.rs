//! The timer, the scheduler and pipelines, through their public API.

#[cfg(feature = "pipeline")]
mod actors;
#[cfg(feature = "pipeline")]
mod allocation;
#[cfg(feature = "pipeline")]
mod files;
#[cfg(feature = "pipeline")]
mod pipeline;
mod schedule;
mod scheduler;
#[cfg(feature = "pipeline")]
mod support;
mod timer;
