//! The rings, through their public API.
#![cfg(not(tightloop_loom))]

mod drops;
mod model;
mod real_time;
mod threads;
