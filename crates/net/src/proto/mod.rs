//! ZMTP 3.0 and 3.1 as state machines that know no socket and no clock.

pub(crate) mod curve;
pub(crate) mod decoder;
pub(crate) mod frame;
#[cfg(any(all(test, not(tightloop_loom)), feature = "fuzzing"))]
pub mod fuzz;
pub(crate) mod handshake;
pub(crate) mod heartbeat;
#[cfg(all(test, not(tightloop_loom)))]
pub(crate) mod tests;
