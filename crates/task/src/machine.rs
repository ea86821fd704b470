//! What the crate needs to know of the processor and the compiler.

use std::mem::MaybeUninit;
use std::sync::Arc;

/// The cores that the calling thread may use. It is slow, so callers keep the answer.
pub(crate) fn count_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Keeps its neighbours in a `repr(C)` struct out of each other's cache lines. Unlike alignment, it
/// leaves the struct on the allocator's fast path.
pub(crate) struct Gap<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

impl<const BYTES: usize> Gap<BYTES> {
    /// Not a constant, which the compiler would copy.
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(MaybeUninit::uninit())
    }
}

/// `Arc::new(make())`, allocating first so that a large value is built in place and not copied.
#[inline(always)]
pub(crate) fn arc_in_place<T>(make: impl FnOnce() -> T) -> Arc<T> {
    let arc = Arc::<T>::new_uninit();
    // SAFETY: nobody else has the allocation, and the write initialises it.
    unsafe {
        Arc::as_ptr(&arc).cast::<T>().cast_mut().write(make());
        arc.assume_init()
    }
}

/// Has the compiler lay the calling branch out of the usual path.
#[cold]
#[inline(always)]
pub(crate) fn seldom() {}
