//! Calls between processes through shared memory.

#![cfg(target_os = "linux")]

pub mod descriptor;
pub mod segment;
