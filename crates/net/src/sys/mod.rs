//! What differs between systems.
//!
//! On Linux each socket has its own epoll set, so a caller can wait for its connections directly.
//! Elsewhere the context's thread waits for all of them and wakes the caller.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod imp;

pub(crate) use imp::*;
