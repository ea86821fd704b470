//! A queue's memory: one segment that follows itself, which is a ring, or a chain of them.
//!
//! Positions count values since the channel was made, and wrap.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use tightloop_sync::prefetch;
use tightloop_sync::shim::UnsafeCell;
use tightloop_sync::shim::atomic::AtomicPtr;
use tightloop_sync::shim::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::machine::seldom;

/// A larger bounded channel takes its memory as it fills.
const MAX_RING_BYTES: usize = 4 << 20;
/// Spare room in a ring, so that the two ends of a full one do not share cache lines.
const SLACK_BYTES: usize = if cfg!(tightloop_loom) { 0 } else { 256 };
/// A chain's segments double in size between these. Loom gets to see their ends.
const FIRST_BYTES: usize = if cfg!(tightloop_loom) { 0 } else { 256 };
const MAX_BYTES: usize = if cfg!(tightloop_loom) { 0 } else { 32 << 10 };
/// From this size on, a segment is worth the slower allocation that starts its slots on a cache line.
const ALIGNED_BYTES: usize = 4096;
/// How much one end takes from the other's cache at a time.
const RUN_BYTES: usize = 4096;

type Slot<T> = UnsafeCell<MaybeUninit<T>>;

/// The start of an allocation, whose slots follow.
struct Segment<T> {
    /// Written before the first position beyond this segment is published.
    next: AtomicPtr<Segment<T>>,
    slots: NonNull<[Slot<T>]>,
}

impl<T> Segment<T> {
    fn slots_in(bytes: usize) -> usize {
        bytes / size_of::<T>().max(1)
    }

    /// That of a segment of `len` slots, and where in it they start.
    fn layout(len: usize) -> (Layout, usize) {
        Layout::array::<Slot<T>>(len)
            .and_then(|slots| slots.align_to(if slots.size() < ALIGNED_BYTES { 1 } else { 64 }))
            .and_then(|slots| Layout::new::<Self>().extend(slots))
            .expect("a segment is a few megabytes, or one value")
    }

    fn allocate(len: usize) -> NonNull<Self> {
        let len = len.max(1);
        let (layout, offset) = Self::layout(len);
        // SAFETY: the layout is not empty, and holds a `Self` and then `len` slots at `offset`.
        unsafe {
            let block = NonNull::new(alloc::alloc(layout));
            let block = block.unwrap_or_else(|| alloc::handle_alloc_error(layout));
            let first = block.add(offset).cast::<Slot<T>>();
            // Only loom's cells hold anything when they are vacant.
            if cfg!(tightloop_loom) {
                (0..len).for_each(|index| first.add(index).write(Slot::new(MaybeUninit::uninit())));
            }
            let slots = NonNull::slice_from_raw_parts(first, len);
            block.cast().write(Self { next: AtomicPtr::new(ptr::null_mut()), slots });
            block.cast()
        }
    }

    /// # Safety
    ///
    /// `segment` is null, or came from `allocate` and is not used again.
    unsafe fn free(segment: *mut Self) {
        if !segment.is_null() {
            // SAFETY: the caller's promise. Neither the header nor a slot needs dropping.
            unsafe { alloc::dealloc(segment.cast(), Self::layout((*segment).slots.len()).0) };
        }
    }
}

/// The segment that the reader left last, for the writer to use again.
pub(super) struct Spare<T>(AtomicPtr<Segment<T>>);

impl<T> Drop for Spare<T> {
    fn drop(&mut self) {
        // SAFETY: neither cursor refers to the spare.
        unsafe { Segment::free(self.0.load(Acquire)) }
    }
}

/// The writer's cursor, the reader's, and their spare.
pub(super) type Cursors<T> = (Cursor<T>, Cursor<T>, Spare<T>);

/// The writer's or the reader's place.
#[repr(C)]
pub(super) struct Cursor<T> {
    pub(super) position: usize,
    /// Where position 0 would be if this segment reached back that far.
    origin: *const Slot<T>,
    /// The first position beyond this segment.
    end: usize,
    segment: NonNull<Segment<T>>,
}

// SAFETY: a cursor only moves values of `T` in or out.
unsafe impl<T: Send> Send for Cursor<T> {}

impl<T> Cursor<T> {
    /// The two cursors of a new queue that never holds more than `capacity`.
    #[inline]
    pub(super) fn pair(capacity: usize) -> Cursors<T> {
        let ring = capacity <= Segment::<T>::slots_in(MAX_RING_BYTES);
        let segment = Segment::allocate(match ring {
            true => capacity + Segment::<T>::slots_in(SLACK_BYTES),
            false => Segment::<T>::slots_in(FIRST_BYTES),
        });
        if ring {
            // SAFETY: it was just allocated.
            unsafe { segment.as_ref() }.next.store(segment.as_ptr(), Relaxed);
        }
        (Self::at(segment, 0), Self::at(segment, 0), Spare(AtomicPtr::new(ptr::null_mut())))
    }

    fn at(segment: NonNull<Segment<T>>, position: usize) -> Self {
        // SAFETY: callers pass a segment that the reader has yet to leave.
        let slots = unsafe { segment.as_ref() }.slots;
        let origin = slots.cast::<Slot<T>>().as_ptr().cast_const().wrapping_sub(position);
        Self { position, origin, end: position.wrapping_add(slots.len()), segment }
    }

    fn segment(&self) -> &Segment<T> {
        // SAFETY: a segment is freed only after the reader, and so the writer too, has left it.
        unsafe { self.segment.as_ref() }
    }

    /// Slots between here and the end of the segment.
    #[inline]
    pub(super) fn run(&self) -> usize {
        self.end.wrapping_sub(self.position)
    }

    /// The first of `ready` slots, if they are worth taking from the other end's cache together.
    #[inline(always)]
    fn next_run(&self, ready: usize) -> Option<*mut [Slot<T>]> {
        // A large value is a run by itself.
        let is_small = size_of::<T>() < prefetch::SHORTEST_RUN;
        let is_long = ready.saturating_mul(size_of::<T>()) >= prefetch::SHORTEST_RUN;
        (is_small && is_long && !cfg!(tightloop_loom)).then(|| {
            seldom();
            let len = ready.min(self.run()).min(Segment::<T>::slots_in(RUN_BYTES));
            ptr::slice_from_raw_parts_mut(self.origin.wrapping_add(self.position).cast_mut(), len)
        })
    }

    /// Gets the first of `vacant` slots ready for writing, and returns how many that is.
    ///
    /// # Safety
    ///
    /// This is the writer, and the reader has published that it is done with that many slots.
    pub(super) unsafe fn claim(&self, vacant: usize) -> usize {
        let Some(run) = self.next_run(vacant) else { return vacant };
        // SAFETY: the slots are within the segment, vacant and ours alone.
        unsafe { prefetch::claim(run) };
        run.len()
    }

    /// Gets the first of `filled` slots ready for reading, and returns how many that is.
    #[inline(always)]
    pub(super) fn fetch(&self, filled: usize) -> usize {
        let Some(run) = self.next_run(filled) else { return filled };
        prefetch::all_for_reading(run);
        run.len()
    }

    /// Returns the new position.
    ///
    /// # Safety
    ///
    /// [`run`](Self::run) is not 0, and the reader has published that it is done with the slot.
    #[inline(always)]
    pub(super) unsafe fn write(&mut self, value: T) -> usize {
        let slot = self.origin.wrapping_add(self.position);
        self.position = self.position.wrapping_add(1);
        let position = self.position;
        // SAFETY: the slot is within the segment, vacant and ours alone.
        unsafe { (*slot).with_mut(|slot| slot.cast::<T>().write(value)) };
        position
    }

    /// # Safety
    ///
    /// [`run`](Self::run) is not 0, and the writer has published this position.
    #[inline(always)]
    pub(super) unsafe fn read(&mut self) -> T {
        let slot = self.origin.wrapping_add(self.position);
        self.position = self.position.wrapping_add(1);
        // SAFETY: the slot is within the segment and filled, and moving on gives up its value.
        unsafe { (*slot).with(|slot| slot.cast::<T>().read()) }
    }

    /// Moves the writer from the end of its segment to the next, adding one to a chain.
    pub(super) fn extend(&mut self, spare: &Spare<T>) {
        let segment = self.segment();
        let next = NonNull::new(segment.next.load(Relaxed)).unwrap_or_else(|| {
            let next = NonNull::new(spare.0.swap(ptr::null_mut(), AcqRel)).unwrap_or_else(|| {
                Segment::allocate((2 * segment.slots.len()).min(Segment::<T>::slots_in(MAX_BYTES)))
            });
            segment.next.store(next.as_ptr(), Relaxed);
            next
        });
        *self = Self::at(next, self.position);
    }

    /// Moves the reader from the end of its segment to the next, retiring one of a chain.
    ///
    /// # Safety
    ///
    /// The writer has published this position, and so has left the segment.
    pub(super) unsafe fn follow(&mut self, spare: &Spare<T>) {
        let (left, segment) = (self.segment, self.segment());
        let next = NonNull::new(segment.next.load(Relaxed)).expect("the writer has gone ahead");
        if next != left {
            let mut surplus = left.as_ptr();
            if segment.slots.len() >= Segment::<T>::slots_in(MAX_BYTES) {
                segment.next.store(ptr::null_mut(), Relaxed);
                surplus = spare.0.swap(surplus, AcqRel);
            }
            // SAFETY: both cursors have left it, and it is not the spare.
            unsafe { Segment::free(surplus) };
        }
        *self = Self::at(next, self.position);
    }

    /// Frees this segment and those after it, but no values.
    ///
    /// # Safety
    ///
    /// This is the reader's cursor, and neither is used again.
    pub(super) unsafe fn free_all(&mut self) {
        let mut segment = self.segment.as_ptr();
        while !segment.is_null() {
            // SAFETY: the reader has not left these segments, and each is visited once.
            unsafe {
                let next = (*segment).next.load(Relaxed);
                Segment::free(segment);
                segment = if next == segment { ptr::null_mut() } else { next };
            }
        }
    }
}
