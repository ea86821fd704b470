//! Calls between processes through shared memory, on Linux 5.14 or later. Elsewhere this crate is empty.
//!
//! # Guarantees
//!
//! - A client's requests reach the server in the order in which they were started, whole or not at all.
//!   A reply reaches only the call that it answers.
//! - If either process dies, at any moment, the other gets [`Error::PeerGone`] and nothing is left behind.
//! - Waiting spins while calls are frequent, and uses no CPU while they are not.
//! - Only the same user may connect, unless [`Options::allow_user`] says otherwise.
//! - Whatever a peer writes into the segment, we stay within it. A shortage of memory is an error,
//!   never a signal.
//!
//! ```
//! use tightloop_shm::{Client, Server};
//!
//! # let name = &format!("adder-{}", std::process::id());
//! let mut server = Server::<[u64; 2], u64>::bind(name)?;
//! std::thread::spawn(move || server.serve(|[a, b]| a + b));
//!
//! // Usually in another process:
//! let client = Client::<[u64; 2], u64>::connect(name)?;
//! assert_eq!(client.call(&[2, 3])?, 5);
//! # Ok::<(), tightloop_shm::Error>(())
//! ```
//!
//! The `serde` feature adds `Serde` messages, and `tokio` adds the `_async` calls.

#![cfg(target_os = "linux")]

mod client;
pub mod descriptor;
#[cfg(feature = "serde")]
mod encoded;
mod error;
mod greeting;
mod lane;
mod layout;
#[cfg(all(test, tightloop_loom))]
mod loom_models;
mod message;
mod options;
mod payload;
mod protocol;
#[cfg(feature = "tokio")]
mod reactor;
pub mod segment;
mod server;

pub use bytemuck::{Pod, Zeroable};
pub use client::{Client, Pending};
#[cfg(feature = "serde")]
pub use encoded::Serde;
pub use error::Error;
pub use layout::{MAX_IN_FLIGHT, MAX_PAYLOAD};
pub use message::Message;
pub use options::Options;
pub use payload::Payload;
pub use server::{Event, Peer, Request, Responder, Server, Stopper};
pub use tightloop_sync::Wait;
