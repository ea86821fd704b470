//! Where things are in a connection's file. `docs/shm-layout.md` specifies this.

use std::ops::Range;

/// Changes with anything here, in `protocol` or in `greeting` that another build would notice.
pub(crate) const VERSION: u32 = 1;

/// The longest request or reply, in bytes.
pub const MAX_PAYLOAD: usize = 256 << 20;
/// The most calls of one client that can be [`Pending`](crate::Pending) at once.
pub const MAX_IN_FLIGHT: usize = 96;
/// The slots beyond [`MAX_IN_FLIGHT`] are for whole calls, so that those always get on.
pub(crate) const SLOTS: usize = 128;

/// Each flag has two cache lines to itself, since processors fetch lines in pairs.
pub(crate) const ASLEEP: [usize; 2] = [0, 128];
pub(crate) const SLOTS_USED: usize = 256;
pub(crate) const TRIMS: usize = 264;
const HEADER: usize = 384;

pub(crate) const LINE: usize = 64;
/// The longest payload that shares the state's cache line.
pub(crate) const INLINE: usize = 56;
/// The longest payload that stays within its slot.
pub(crate) const NEAR: usize = 4096;
/// An odd number of lines, which spreads the slots over the cache's sets.
const SLOT: usize = LINE + 2 * NEAR;

/// The part of the file that is always mapped. Windows for longer payloads follow it.
pub(crate) const MAPPED: usize = line(SLOTS);
/// The file is sparse: it takes memory only where it is used.
pub(crate) const FILE_LEN: u64 = windows(SLOTS).start;

/// One end of a connection. The client writes requests, and the server replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Client,
    Server,
}

impl Side {
    pub(crate) fn other(self) -> Self {
        if self == Self::Client { Self::Server } else { Self::Client }
    }
}

pub(crate) const fn line(slot: usize) -> usize {
    HEADER + slot * SLOT
}

pub(crate) const fn near(slot: usize, writer: Side) -> usize {
    line(slot) + LINE + writer as usize * NEAR
}

pub(crate) const fn window(slot: usize, writer: Side) -> u64 {
    (1 + 2 * slot as u64 + writer as u64) * MAX_PAYLOAD as u64
}

/// Both of a slot's windows.
pub(crate) const fn windows(slot: usize) -> Range<u64> {
    window(slot, Side::Client)..window(slot + 1, Side::Client)
}
