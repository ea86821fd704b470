//! Slots lent in place.

use std::marker::PhantomData;
use std::ops::{RangeFrom, RangeInclusive};
use std::{fmt, mem};

use crate::buffer::Parts;
use crate::{Flavor, Reader, Spsc, Writer};

/// How many slots to lend: exactly `64`, as many as there are of `16..=64`, or all there are of `1..`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub(crate) min: usize,
    pub(crate) max: usize,
}

impl Amount {
    /// Whatever there is, up to `max`.
    #[inline]
    pub(crate) fn some(max: usize) -> Self {
        Self { min: max.min(1), max }
    }
}

impl From<usize> for Amount {
    #[inline]
    fn from(exactly: usize) -> Self {
        Self { min: exactly, max: exactly }
    }
}

impl From<RangeInclusive<usize>> for Amount {
    /// An empty range means its end.
    #[inline]
    fn from(range: RangeInclusive<usize>) -> Self {
        let (min, max) = range.into_inner();
        Self { min: min.min(max), max }
    }
}

impl From<RangeFrom<usize>> for Amount {
    #[inline]
    fn from(range: RangeFrom<usize>) -> Self {
        Self { min: range.start, max: usize::MAX }
    }
}

/// Vacant slots to write in place, from [`Writer::reserve`]. They hold defaults or old items. Nothing
/// is sent unless it is committed.
#[must_use = "nothing is sent unless it is committed"]
pub struct Vacant<'a, T, F: Flavor> {
    writer: &'a mut Writer<T, F>,
    len: usize,
}

impl<'a, T: Copy, F: Flavor> Vacant<'a, T, F> {
    /// # Safety
    ///
    /// The writer's next `len` slots are vacant and initialised.
    #[inline]
    pub(crate) unsafe fn new(writer: &'a mut Writer<T, F>, len: usize) -> Self {
        Self { writer, len }
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The slots, in order. The second part is empty unless they wrap round the ring's end.
    #[inline]
    pub fn as_mut_slices(&mut self) -> (&mut [T], &mut [T]) {
        // SAFETY: no reader looks at vacant slots, and we borrow the only writer.
        unsafe { lend_mut(self.writer.parts(self.len)) }
    }

    /// Sends the first `count` slots.
    ///
    /// # Panics
    ///
    /// If that is more than there are.
    #[inline]
    pub fn commit(self, count: usize) {
        assert!(count <= self.len, "cannot commit {count} of {} slots", self.len);
        // SAFETY: they are vacant and initialised.
        unsafe { self.writer.commit(count) }
    }

    /// Sends every slot.
    #[inline]
    pub fn commit_all(self) {
        let count = self.len;
        self.commit(count);
    }
}

/// Items to read in place, from [`Reader::peek`]. They stay in the ring unless they are consumed.
#[must_use = "the items stay in the ring unless they are consumed"]
pub struct Filled<'a, T, F: Flavor> {
    reader: &'a mut Reader<T, F>,
    len: usize,
    /// Sharing this shares the items.
    _items: PhantomData<&'a mut [T]>,
}

impl<'a, T, F: Flavor> Filled<'a, T, F> {
    /// # Safety
    ///
    /// The reader's next `len` slots hold items.
    #[inline]
    pub(crate) unsafe fn new(reader: &'a mut Reader<T, F>, len: usize) -> Self {
        Self { reader, len, _items: PhantomData }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The items, in order. The second part is empty unless they wrap round the ring's end.
    #[inline]
    pub fn as_slices(&self) -> (&[T], &[T]) {
        let (first, second) = self.reader.parts(self.len);
        // SAFETY: the writer leaves them alone until this reader, which we borrow, has consumed them.
        unsafe { (&*first, &*second) }
    }

    /// [`as_slices`](Self::as_slices), for as long as the reader is borrowed.
    pub(crate) fn into_slices(self) -> (&'a [T], &'a [T]) {
        let (first, second) = self.reader.parts(self.len);
        // SAFETY: as in `as_slices`.
        unsafe { (&*first, &*second) }
    }

    /// The items, in order.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        let (first, second) = self.as_slices();
        first.iter().chain(second)
    }

    /// Moves past the first `count` items.
    ///
    /// # Panics
    ///
    /// If that is more than there are.
    #[inline]
    pub fn consume(self, count: usize) {
        /// Moves on even if a destructor panics, so that nothing is dropped again.
        struct Release<'a, T, F: Flavor>(&'a mut Reader<T, F>, usize);
        impl<T, F: Flavor> Drop for Release<'_, T, F> {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: the slots held items, which have been dropped if they were ours.
                unsafe { self.0.release(self.1) }
            }
        }

        assert!(count <= self.len, "cannot consume {count} of {} items", self.len);
        let release = Release(self.reader, count);
        if !F::SHARED && mem::needs_drop::<T>() {
            // SAFETY: the only reader owns its items, and releases these next.
            unsafe { release.0.drop_items(count) }
        }
    }

    /// Moves past every item.
    #[inline]
    pub fn consume_all(self) {
        let count = self.len;
        self.consume(count);
    }
}

impl<T> Filled<'_, T, Spsc> {
    /// [`as_slices`](Self::as_slices), to change the items in place.
    #[inline]
    pub fn as_mut_slices(&mut self) -> (&mut [T], &mut [T]) {
        // SAFETY: as in `as_slices`, and there is no other reader.
        unsafe { lend_mut(self.reader.parts(self.len)) }
    }
}

/// # Safety
///
/// The slots are initialised, and the caller's alone for `'a`.
#[inline]
unsafe fn lend_mut<'a, T>((first, second): Parts<T>) -> (&'a mut [T], &'a mut [T]) {
    // SAFETY: as the caller promises; the parts never overlap.
    unsafe { (&mut *first, &mut *second) }
}

impl<T, F: Flavor> fmt::Debug for Vacant<'_, T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vacant").field("len", &self.len).finish()
    }
}

impl<T: fmt::Debug, F: Flavor> fmt::Debug for Filled<'_, T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
