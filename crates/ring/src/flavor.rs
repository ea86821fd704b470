//! The one way in which the two lossless rings differ: who owns an item once it is written.

mod sealed {
    pub trait Sealed {
        /// Readers only borrow items, and the writer drops them when all have moved on.
        const SHARED: bool;
    }
}

/// [`Spsc`] or [`Broadcast`].
pub trait Flavor: sealed::Sealed + Send + Sync + Unpin + 'static {}

/// The one reader takes each item.
#[derive(Debug)]
pub enum Spsc {}

/// Every reader borrows or clones each item.
#[derive(Debug)]
pub enum Broadcast {}

impl sealed::Sealed for Spsc {
    const SHARED: bool = false;
}

impl sealed::Sealed for Broadcast {
    const SHARED: bool = true;
}

impl Flavor for Spsc {}
impl Flavor for Broadcast {}

/// A flavor whose readers can get a `T` by value: always for [`Spsc`], and for [`Broadcast`] if `T` is
/// `Clone`.
pub trait Take<T>: Flavor {
    /// # Safety
    ///
    /// `slot` holds an item that this reader has not consumed, and consumes if this returns.
    #[doc(hidden)]
    unsafe fn take(slot: *const T) -> T;
}

impl<T> Take<T> for Spsc {
    #[inline]
    unsafe fn take(slot: *const T) -> T {
        // SAFETY: the item is there, and consuming it means that nobody reads or drops it again.
        unsafe { slot.read() }
    }
}

impl<T: Clone> Take<T> for Broadcast {
    #[inline]
    unsafe fn take(slot: *const T) -> T {
        // SAFETY: the item is there, and others only read it until this reader has consumed it.
        unsafe { (*slot).clone() }
    }
}
