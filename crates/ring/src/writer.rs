//! The writing end of a lossless ring.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, mem};

use tightloop_sync::shim::Arc;
use tightloop_sync::shim::atomic::Ordering::Relaxed;
use tightloop_sync::{Spinner, Wait, prefetch};

use crate::buffer::{Access, Parts};
use crate::shared::Shared;
use crate::wait::{self, End, Probe};
use crate::window::Window;
use crate::{Amount, Error, Flavor, PushError, Spsc, Stats, Vacant};

/// The writing end of an [`spsc`](crate::spsc) or [`broadcast`](crate::broadcast) ring.
///
/// Every write fails with [`Error::Closed`] while the ring has no reader.
#[repr(align(64))] // Off the cache line of a reader that is stored beside it.
pub struct Writer<T, F: Flavor = Spsc> {
    pub(crate) shared: Arc<Shared<T>>,
    window: Window,
    /// Every reader has passed this position. In a broadcast, the items before it have been dropped.
    tail: u64,
    /// Slots before this one have held a `T`.
    initialised: usize,
    spinner: Spinner,
    _flavor: PhantomData<F>,
}

impl<T, F: Flavor> Writer<T, F> {
    pub(crate) fn new(shared: Arc<Shared<T>>) -> Self {
        let window = Window::new(0, shared.buffer.capacity());
        Self {
            shared,
            window,
            tail: 0,
            initialised: 0,
            spinner: Spinner::default(),
            _flavor: PhantomData,
        }
    }

    /// Sets how blocking calls wait.
    pub fn set_wait(&mut self, wait: Wait) {
        self.spinner = Spinner::new(wait);
    }

    /// The most items that the ring holds.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.shared.buffer.capacity()
    }

    /// The items that the slowest reader has yet to read.
    pub fn len(&self) -> usize {
        let head = self.window.position();
        (head - self.shared.hub.slowest().unwrap_or(head).max(self.tail)) as usize
    }

    /// Whether every reader has read everything.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether no reader is left.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.shared.hub.check_readers().is_err()
    }

    /// This end's counters.
    pub fn stats(&self) -> Stats {
        self.window.stats()
    }

    /// Writes `value`, or fails with [`Error::Full`].
    #[inline]
    pub fn try_push(&mut self, value: T) -> Result<(), PushError<T>> {
        self.push_after(value, |writer| writer.room(1.into()))
    }

    /// Writes `value`, waiting for room.
    #[inline]
    pub fn push(&mut self, value: T) -> Result<(), PushError<T>> {
        self.push_after(value, |writer| writer.wait_for_room(1.into(), None))
    }

    /// [`push`](Self::push), or [`Error::Timeout`].
    #[inline]
    pub fn push_timeout(&mut self, value: T, timeout: Duration) -> Result<(), PushError<T>> {
        self.push_after(value, |writer| writer.wait_for_room(1.into(), Some(timeout)))
    }

    /// [`push`](Self::push) for a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, `value` is dropped unsent. To keep it, wait with
    /// [`poll_room`](Self::poll_room) and then [`try_push`](Self::try_push).
    #[inline]
    pub async fn push_async(&mut self, value: T) -> Result<(), PushError<T>> {
        let room = match self.has_room(1) {
            true => Ok(1),
            false => poll_fn(|cx| self.poll_room(cx, 1)).await,
        };
        self.push_after(value, |_| room)
    }

    /// Waits, in a task, until `amount` slots are vacant, and returns their number.
    #[inline]
    pub fn poll_room(
        &mut self,
        cx: &mut Context<'_>,
        amount: impl Into<Amount>,
    ) -> Poll<Result<usize, Error>> {
        let amount = amount.into();
        wait::poll(self, amount.min, cx, |writer| writer.room(amount))
    }

    /// `make_room` must succeed only if the next slot is vacant.
    #[inline]
    fn push_after(
        &mut self,
        value: T,
        make_room: impl FnOnce(&mut Self) -> Result<usize, Error>,
    ) -> Result<(), PushError<T>> {
        if let Err(cause) = make_room(self) {
            return Err(PushError { value, cause });
        }
        // The window moves first, or the compiler would load it again after the write.
        let (shared, index, head) = (&*self.shared, self.window.index(), self.window.advance(1));
        shared.buffer.witness(Access::Write, index, 1);
        // SAFETY: the slot was within the window, so it is vacant and no reader looks at it.
        unsafe { shared.buffer.slot(index).write(value) };
        shared.hub.publish(head);
        Ok(())
    }

    /// On success, that many slots from the window's index are vacant.
    #[inline]
    fn room(&mut self, amount: Amount) -> Result<usize, Error> {
        self.room_after(amount, move |writer| writer.find_room(amount))
    }

    #[inline]
    fn wait_for_room(&mut self, amount: Amount, timeout: Option<Duration>) -> Result<usize, Error> {
        self.room_after(amount, move |writer| {
            wait::block(writer, amount.min, timeout, |writer| writer.find_room(amount))
        })
    }

    /// `find` is called unless the window has all of `amount` in one piece.
    #[inline]
    fn room_after(
        &mut self,
        amount: Amount,
        find: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        if self.has_room(amount.max) {
            return Ok(amount.max);
        }
        wait::out_of_line(|| find(self))?;
        Ok(self.window.len().min(amount.max))
    }

    #[inline]
    fn has_room(&self, len: usize) -> bool {
        self.window.has_run(len) && !self.is_closed()
    }

    #[inline]
    fn find_room(&mut self, amount: Amount) -> Result<(), Error> {
        self.shared.hub.check_readers()?;
        self.window.wrap();
        if self.window.len() < amount.max {
            self.look_at_readers(amount.min)?;
        }
        if let Some(run) = self.window.begin_run::<T>(amount.max) {
            // SAFETY: the slots are within the window, so no reader looks at them.
            unsafe { prefetch::claim(self.shared.buffer.parts(self.window.index(), run).0) };
        }
        Ok(())
    }

    #[inline]
    fn look_at_readers(&mut self, wanted: usize) -> Result<(), Error> {
        let hub = &self.shared.hub;
        let slowest = if F::SHARED { hub.slowest_or_joining() } else { hub.slowest() };
        let tail = slowest.ok_or(Error::Closed)?.max(self.tail);
        let passed = mem::replace(&mut self.tail, tail);
        if F::SHARED && mem::needs_drop::<T>() {
            // SAFETY: every reader, present or future, is past these items, and `tail` has moved on
            // already in case one panics.
            unsafe { self.shared.drop_between(passed, tail) };
        }
        self.window.extend(tail + self.capacity() as u64, (self.window.position() - tail) as usize);
        if self.window.len() >= wanted {
            return Ok(());
        }
        self.window.count_failure();
        Err(if wanted > self.capacity() { Error::TooLarge } else { Error::Full })
    }

    #[inline]
    pub(crate) fn parts(&self, len: usize) -> Parts<T> {
        self.shared.buffer.witness(Access::Write, self.window.index(), len);
        self.shared.buffer.parts(self.window.index(), len)
    }

    /// # Safety
    ///
    /// The next `count` slots are within the window and initialised.
    #[inline]
    pub(crate) unsafe fn commit(&mut self, count: usize) {
        self.shared.hub.publish(self.window.advance(count));
    }
}

/// Bulk copies. Each call but [`push_all`](Self::push_all) writes as many items as fit, at least one,
/// and returns their number.
impl<T: Copy, F: Flavor> Writer<T, F> {
    /// Writes some of `items`, or fails with [`Error::Full`].
    #[inline]
    pub fn try_push_slice(&mut self, items: &[T]) -> Result<usize, Error> {
        let count = self.room(Amount::some(items.len()))?;
        let (first, second) = self.parts(count);
        let (front, back) = items[..count].split_at(first.len());
        // SAFETY: `room` found these slots vacant, and the copies fill them.
        unsafe {
            first.cast::<T>().copy_from_nonoverlapping(front.as_ptr(), front.len());
            if !back.is_empty() {
                second.cast::<T>().copy_from_nonoverlapping(back.as_ptr(), back.len());
            }
            self.commit(count);
        }
        Ok(count)
    }

    /// Writes some of `items`, waiting for room.
    #[inline]
    pub fn push_slice(&mut self, items: &[T]) -> Result<usize, Error> {
        wait::block(self, 1, None, |writer| writer.try_push_slice(items))
    }

    /// [`push_slice`](Self::push_slice), or [`Error::Timeout`].
    pub fn push_slice_timeout(&mut self, items: &[T], timeout: Duration) -> Result<usize, Error> {
        wait::block(self, 1, Some(timeout), |writer| writer.try_push_slice(items))
    }

    /// [`push_slice`](Self::push_slice) for a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was written.
    pub async fn push_slice_async(&mut self, items: &[T]) -> Result<usize, Error> {
        poll_fn(|cx| wait::poll(self, 1, cx, |writer| writer.try_push_slice(items))).await
    }

    /// Writes all of `items`, however many, waiting for room. An error holds those not written.
    #[inline]
    pub fn push_all<'a>(&mut self, mut items: &'a [T]) -> Result<(), PushError<&'a [T]>> {
        while !items.is_empty() {
            let count =
                self.push_slice(items).map_err(|cause| PushError { value: items, cause })?;
            items = &items[count..];
        }
        Ok(())
    }
}

/// Writing in place. Asking for more than the capacity fails with [`Error::TooLarge`].
impl<T: Copy + Default, F: Flavor> Writer<T, F> {
    /// Lends `amount` vacant slots, or fails with [`Error::Full`].
    #[inline]
    pub fn try_reserve(&mut self, amount: impl Into<Amount>) -> Result<Vacant<'_, T, F>, Error> {
        self.room(amount.into()).map(|len| self.lend(len))
    }

    /// Lends `amount` vacant slots, waiting for them.
    #[inline]
    pub fn reserve(&mut self, amount: impl Into<Amount>) -> Result<Vacant<'_, T, F>, Error> {
        self.wait_for_room(amount.into(), None).map(|len| self.lend(len))
    }

    /// [`reserve`](Self::reserve), or [`Error::Timeout`].
    pub fn reserve_timeout(
        &mut self,
        amount: impl Into<Amount>,
        timeout: Duration,
    ) -> Result<Vacant<'_, T, F>, Error> {
        self.wait_for_room(amount.into(), Some(timeout)).map(|len| self.lend(len))
    }

    /// [`reserve`](Self::reserve) for a task.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn reserve_async(
        &mut self,
        amount: impl Into<Amount>,
    ) -> Result<Vacant<'_, T, F>, Error> {
        let amount = amount.into();
        poll_fn(|cx| self.poll_room(cx, amount)).await.map(|len| self.lend(len))
    }

    /// `len` must come from [`room`](Self::room).
    #[inline]
    fn lend(&mut self, len: usize) -> Vacant<'_, T, F> {
        if self.initialised < self.capacity() {
            self.initialise(len);
        }
        // SAFETY: the slots are vacant, and each has held a `T`, which being `Copy` is still valid.
        unsafe { Vacant::new(self, len) }
    }

    /// Fills those of the next `len` slots that the first lap has not reached.
    #[cold]
    fn initialise(&mut self, len: usize) {
        let slots_before = |position: u64| position.min(self.capacity() as u64) as usize;
        let head = self.window.position();
        let (written, end) = (slots_before(head), slots_before(head + len as u64));
        for index in self.initialised.max(written)..end {
            // SAFETY: the slot is in the buffer and beyond the head, so no reader looks at it.
            unsafe { self.shared.buffer.slot(index).write(T::default()) };
        }
        self.initialised = self.initialised.max(end);
    }
}

impl<T, F: Flavor> End for Writer<T, F> {
    #[inline]
    fn probe(&self, wanted: usize) -> Probe<'_> {
        let needed =
            (self.window.position() + wanted as u64).saturating_sub(self.capacity() as u64);
        self.shared.hub.probe_room(needed).map(|beyond| beyond.saturating_add(wanted))
    }

    fn pacing(&self) -> (&Spinner, usize) {
        (&self.spinner, self.capacity())
    }
}

impl<T, F: Flavor> Drop for Writer<T, F> {
    fn drop(&mut self) {
        if F::SHARED {
            self.shared.undropped.store(self.tail, Relaxed);
        }
        self.shared.hub.close_writer();
    }
}

impl<T, F: Flavor> fmt::Debug for Writer<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer")
            .field("len", &self.len())
            .field("capacity", &self.capacity())
            .finish()
    }
}
