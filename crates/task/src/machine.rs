//! What the crate needs to know of the processor.

use std::mem::MaybeUninit;

/// The cores that the calling thread may use. It is slow, so callers keep the answer.
pub(crate) fn count_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Keeps its neighbours in a `repr(C)` struct out of each other's cache lines. Unlike alignment, it
/// leaves the struct on the allocator's fast path.
pub(crate) struct Gap<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

impl<const BYTES: usize> Gap<BYTES> {
    pub(crate) const NEW: Self = Self(MaybeUninit::uninit());
}
