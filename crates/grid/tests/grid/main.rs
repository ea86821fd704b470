//! The colony world, through its public API.

mod determinism;
mod frames;
mod limits;
mod liveliness;
mod phases;
mod snapshots;
mod support;
mod traits;
