//! ZeroMQ sockets over `tcp://`, `ipc://` and `inproc://` that talk to libzmq and lose nothing in
//! silence.
//!
//! # Guarantees
//!
//! - A message arrives whole or not at all, at most once, and in order with its sender's others.
//! - What a send accepted goes out with no flush and no further call, within about 200 µs on Linux.
//!   Dropping the socket waits, for a bounded time, until connected peers have it.
//! - A send that fails has sent nothing, and the caller still has the message. A [`Router`] reports
//!   an unknown peer and waits for a full one; only a [`Pub`] drops, and it counts what it drops.
//! - A peer that is slow, silent or malformed costs only its own connection, and an [`Event`] says why
//!   it ended. Memory follows the bytes that have arrived, up to the limits in [`Options`].
//! - Small messages are sent and received without allocating or taking a contended lock.
//! - Every async call (feature `tokio`) is cancel-safe.
//!
//! A connection that breaks loses the messages that the transport had taken and the peer had not
//! read. ZMTP has no acknowledgements, so nobody can count those; [`Event::Disconnected`] counts
//! the rest.
//!
//! ```
//! use tightloop_net::{Dealer, Router};
//!
//! let mut server = Router::new()?;
//! let endpoint = server.bind("tcp://127.0.0.1:*")?;
//! let mut client = Dealer::new()?;
//! client.connect(&endpoint)?;
//!
//! client.send(&["greet", "world"])?;
//! let request = server.recv()?;
//! request.reply(&("hello", &request[1]))?;
//! assert_eq!(client.recv()?, ["hello", "world"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each type has only the methods that make sense for it:
//!
//! ```compile_fail,E0599
//! tightloop_net::Pull::new().unwrap().send("a PULL socket cannot send");
//! ```

mod context;
mod endpoint;
mod engine;
mod error;
mod events;
mod keys;
pub mod kind;
mod message;
mod options;
mod payload;
mod peer;
mod poll;
mod pool;
mod proto;
mod proxy;
mod reactor;
mod security;
mod socket;
mod sys;
mod transport;

pub use context::Context;
pub use endpoint::Endpoint;
pub use error::{Error, Reason, RecvError, RequestError, SendError};
pub use events::{Event, Events};
pub use keys::{PublicKey, SecretKey};
pub use kind::SocketType;
pub use message::{Iter, Message, Parts};
pub use options::{HighWaterMark, Options};
pub use payload::Payload;
pub use peer::{Address, Counters, Peer, RoutingId, Transport};
#[cfg(feature = "tokio")]
pub use poll::poll_async;
pub use poll::{Pollable, Ready, Stop, poll, poll_timeout, try_poll};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use proto::fuzz;
pub use proxy::{Proxy, ProxyCounters};
pub use security::{Applicant, Principal, Security};
pub use socket::{
    Dealer, Pair, Pub, Pull, Push, Received, Receiver, Rep, Req, Router, Sender, Socket, Sub, XPub,
    XSub,
};
pub use tightloop_sync::Wait;
