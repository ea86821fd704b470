//! The non-blocking core that every socket type and both APIs drive.
//!
//! Callers do their own reads and writes. The context's thread (the reactor) steps in for a caller
//! that is away. Locks are taken in the order hub, inbox, outbox, and the rest are leaves.

mod attendance;
mod backlog;
mod backstop;
mod burst;
mod connection;
mod core;
mod cursor;
mod inbox;
mod lane;
mod lineage;
mod outbox;
mod queue;
mod send;
mod topics;
pub(crate) mod wait;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::backlog::Backlog;
pub(crate) use self::backstop::Backstop;
pub(crate) use self::connection::Arrival;
pub(crate) use self::core::Core;
pub(crate) use self::cursor::Cursor;
pub(crate) use self::lane::LaneId;
pub(crate) use self::lineage::Lineage;
pub(crate) use self::outbox::{Manner, Target};
pub(crate) use self::send::Sending;
pub(crate) use self::topics::Prefixes;

/// Names a socket, listener, dialer or connection. None is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Token(pub usize);

impl Token {
    pub const WAKER: Self = Self(0);
    pub const BACKSTOP: Self = Self(1);

    pub fn fresh() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(2);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}
