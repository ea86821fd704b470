//! Calls through the public API: between threads, between processes, and from C.

#![cfg(target_os = "linux")]

mod calls;
mod connecting;
mod garbage;
mod processes;
mod support;
#[cfg(feature = "tokio")]
mod tasks;
