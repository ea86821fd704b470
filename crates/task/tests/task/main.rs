//! The behaviour of channels, select and nurseries, through the public API.
#![cfg(not(tightloop_loom))]

mod channel;
mod channel_async;
#[cfg(feature = "tokio")]
mod fairness;
mod memory;
#[cfg(feature = "tokio")]
mod nursery;
mod rendezvous;
mod select;
#[path = "../support/mod.rs"]
mod support;
