//! The slots. This knows nothing of which hold items.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use tightloop_sync::CachePadded;

use crate::{CreateError, MAX_BYTES};

/// The layout of `capacity` items, starting on a cache line, if that is within the limits.
pub(crate) fn layout<T>(capacity: usize) -> Result<Layout, CreateError> {
    Layout::array::<T>(capacity)
        .and_then(|array| array.align_to(align_of::<CachePadded<u8>>()))
        .ok()
        .filter(|layout| capacity > 0 && layout.size().max(capacity) as u64 <= MAX_BYTES)
        .ok_or(CreateError::Capacity(capacity))
}

/// A run of slots that may wrap round the end.
pub(crate) type Parts<T> = (*mut [T], *mut [T]);

pub(crate) struct Buffer<T> {
    start: NonNull<T>,
    capacity: usize,
    layout: Layout,
    /// Loom's cells cannot be lent as a slice, so one stands beside each slot to record its accesses.
    #[cfg(tightloop_loom)]
    witnesses: Box<[tightloop_sync::shim::UnsafeCell<()>]>,
    /// Invariant, or a writer could put in a shorter-lived value than a reader takes out.
    _invariant: PhantomData<*mut T>,
}

// SAFETY: a buffer only moves items between threads. Where readers share them, the constructor
// demands `T: Sync`.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as above; `&Buffer` gives out nothing but raw pointers.
unsafe impl<T: Send> Sync for Buffer<T> {}

impl<T> Buffer<T> {
    pub(crate) fn new(capacity: usize) -> Result<Self, CreateError> {
        let layout = layout::<T>(capacity)?;
        let start = if layout.size() == 0 {
            NonNull::dangling()
        } else {
            // SAFETY: the size is not zero.
            let start = NonNull::new(unsafe { alloc::alloc(layout) })
                .ok_or(CreateError::OutOfMemory(layout.size()))?;
            // Fault the pages in now rather than in somebody's audio callback.
            for offset in (0..layout.size()).step_by(4096).chain([layout.size() - 1]) {
                // SAFETY: the offset is within the new allocation.
                unsafe { start.add(offset).write_volatile(0) };
            }
            start.cast()
        };
        Ok(Self {
            start,
            capacity,
            layout,
            #[cfg(tightloop_loom)]
            witnesses: (0..capacity).map(|_| Default::default()).collect(),
            _invariant: PhantomData,
        })
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub(crate) fn slot(&self, index: usize) -> *mut T {
        self.start.as_ptr().wrapping_add(index)
    }

    /// The `len` slots from `index`. Neither may exceed the capacity.
    #[inline]
    pub(crate) fn parts(&self, index: usize, len: usize) -> Parts<T> {
        let first = len.min(self.capacity - index);
        (
            ptr::slice_from_raw_parts_mut(self.slot(index), first),
            ptr::slice_from_raw_parts_mut(self.slot(0), len - first),
        )
    }

    /// Drops the items in `len` slots from `index`: all of them, even if one panics.
    ///
    /// # Safety
    ///
    /// The slots hold items that are the caller's alone, and count as vacant afterwards.
    #[inline]
    pub(crate) unsafe fn drop_items(&self, index: usize, len: usize) {
        struct Part<T>(*mut [T]);
        impl<T> Drop for Part<T> {
            fn drop(&mut self) {
                // SAFETY: the caller of `drop_items` owns these items.
                unsafe { self.0.drop_in_place() }
            }
        }
        self.witness(Access::Write, index, len);
        let (first, second) = self.parts(index, len);
        drop((Part(first), Part(second)));
    }

    /// Tells loom of an access to `len` slots from `index`.
    #[inline(always)]
    #[cfg_attr(not(tightloop_loom), expect(unused_variables))]
    pub(crate) fn witness(&self, access: Access, index: usize, len: usize) {
        #[cfg(tightloop_loom)]
        for cell in self.witnesses.iter().cycle().skip(index).take(len) {
            match access {
                Access::Read => cell.with(|_| ()),
                Access::Write => cell.with_mut(|_| ()),
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Read,
    Write,
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.layout.size() != 0 {
            // SAFETY: `new` allocated it with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr().cast(), self.layout) }
        }
    }
}
