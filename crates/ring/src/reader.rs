//! The reading end of a lossless ring.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, iter, mem};

use tightloop_sync::shim::Arc;
use tightloop_sync::shim::atomic::Ordering::Relaxed;
use tightloop_sync::{Spinner, Wait, prefetch};

use crate::buffer::{Access, Parts};
use crate::hub::Cursor;
use crate::shared::Shared;
use crate::wait::{self, End, Probe};
use crate::window::Window;
use crate::{Amount, Error, Filled, Flavor, Readable, Spsc, Stats, Take};

/// A reading end of an [`spsc`](crate::spsc) or [`broadcast`](crate::broadcast) ring.
///
/// Once the writer has gone, reads return what is left and then fail with [`Error::Closed`].
#[repr(align(64))] // Off the cache line of an end that is stored beside it.
pub struct Reader<T, F: Flavor = Spsc> {
    shared: Arc<Shared<T>>,
    /// The hub's cursor for `seat`, to spare each read the look-up.
    cursor: NonNull<Cursor>,
    seat: usize,
    window: Window,
    spinner: Spinner,
    _flavor: PhantomData<F>,
}

// SAFETY: `cursor` stands for a `&Cursor`, which is `Sync`, into `shared`.
unsafe impl<T: Send, F: Flavor> Send for Reader<T, F> {}
// SAFETY: as above, and `&Reader` reaches no item.
unsafe impl<T: Send, F: Flavor> Sync for Reader<T, F> {}

impl<T, F: Flavor> Reader<T, F> {
    pub(crate) fn new(shared: Arc<Shared<T>>, seat: usize, position: u64) -> Self {
        Self {
            cursor: shared.hub.cursor(seat).into(),
            window: Window::new(position, shared.buffer.capacity()),
            shared,
            seat,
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

    /// The items that this reader has yet to read.
    pub fn len(&self) -> usize {
        (self.shared.hub.head() - self.window.position()) as usize
    }

    /// Whether there is nothing to read at present.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the writer has gone. There may be items left.
    pub fn is_closed(&self) -> bool {
        self.shared.hub.writer_gone()
    }

    /// This end's counters.
    pub fn stats(&self) -> Stats {
        self.window.stats()
    }

    /// Lends `amount` items in place, or fails with [`Error::Empty`]. Once the writer has gone, it lends
    /// what is left even if that is less. Asking for more than the capacity fails with
    /// [`Error::TooLarge`].
    #[inline]
    pub fn try_peek(&mut self, amount: impl Into<Amount>) -> Result<Filled<'_, T, F>, Error> {
        self.items(amount.into()).map(|len| self.lend(len))
    }

    /// [`try_peek`](Self::try_peek), waiting for the items.
    #[inline]
    pub fn peek(&mut self, amount: impl Into<Amount>) -> Result<Filled<'_, T, F>, Error> {
        self.wait_for_items(amount.into(), None).map(|len| self.lend(len))
    }

    /// [`peek`](Self::peek), or [`Error::Timeout`].
    pub fn peek_timeout(
        &mut self,
        amount: impl Into<Amount>,
        timeout: Duration,
    ) -> Result<Filled<'_, T, F>, Error> {
        self.wait_for_items(amount.into(), Some(timeout)).map(|len| self.lend(len))
    }

    /// [`peek`](Self::peek) for a task.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn peek_async(
        &mut self,
        amount: impl Into<Amount>,
    ) -> Result<Filled<'_, T, F>, Error> {
        let amount = amount.into();
        poll_fn(|cx| self.poll_items(cx, amount)).await.map(|len| self.lend(len))
    }

    /// Waits, in a task, until [`try_peek`](Self::try_peek) would succeed, and returns the number of items.
    #[inline]
    pub fn poll_items(
        &mut self,
        cx: &mut Context<'_>,
        amount: impl Into<Amount>,
    ) -> Poll<Result<usize, Error>> {
        let amount = amount.into();
        wait::poll(self, amount.min, cx, |reader| reader.items(amount))
    }

    /// `len` must come from [`items`](Self::items).
    #[inline]
    fn lend(&mut self, len: usize) -> Filled<'_, T, F> {
        // SAFETY: `items` found that many.
        unsafe { Filled::new(self, len) }
    }

    /// On success, that many slots from the window's index hold items.
    #[inline]
    fn items(&mut self, amount: Amount) -> Result<usize, Error> {
        self.items_after(amount, move |reader| reader.find_items(amount))
    }

    #[inline]
    fn wait_for_items(
        &mut self,
        amount: Amount,
        timeout: Option<Duration>,
    ) -> Result<usize, Error> {
        self.items_after(amount, move |reader| {
            // Close behind a stream, the first look waits too, so that it finds a batch.
            let mut too_soon = reader.spinner.is_pacing()
                && (reader.window.len() + 1..=reader.capacity()).contains(&amount.min);
            wait::block(reader, amount.min, timeout, |reader| match mem::take(&mut too_soon) {
                true => Err(Error::Empty),
                false => reader.find_items(amount),
            })
        })
    }

    /// `find` is called unless the window has all of `amount` in one piece.
    #[inline]
    fn items_after(
        &mut self,
        amount: Amount,
        find: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        if self.window.has_run(amount.max) {
            return Ok(amount.max);
        }
        wait::out_of_line(|| find(self))?;
        Ok(self.window.len().min(amount.max))
    }

    #[inline]
    fn find_items(&mut self, amount: Amount) -> Result<(), Error> {
        self.window.wrap();
        if self.window.len() < amount.max {
            self.look_at_writer(amount.min)?;
        }
        if amount.max == 1
            && let Some(run) = self.window.begin_run::<T>(1)
        {
            prefetch::all_for_reading(self.shared.buffer.parts(self.window.index(), run).0);
        }
        Ok(())
    }

    #[inline]
    fn look_at_writer(&mut self, wanted: usize) -> Result<(), Error> {
        let closed = self.is_closed();
        let len = self.len();
        self.window.extend(self.window.position() + len as u64, len);
        let error = match len {
            0 if closed => Error::Closed,
            _ if wanted > self.capacity() => Error::TooLarge,
            _ if len >= wanted || closed => return Ok(()),
            _ => Error::Empty,
        };
        self.window.count_failure();
        Err(error)
    }

    #[inline]
    fn cursor(&self) -> &Cursor {
        // SAFETY: it points into `shared`, which we keep alive.
        unsafe { self.cursor.as_ref() }
    }

    #[inline]
    pub(crate) fn parts(&self, len: usize) -> Parts<T> {
        self.shared.buffer.witness(Access::Read, self.window.index(), len);
        self.shared.buffer.parts(self.window.index(), len)
    }

    /// # Safety
    ///
    /// The next `count` slots hold items that are this reader's alone, and it releases them next.
    #[inline]
    pub(crate) unsafe fn drop_items(&mut self, count: usize) {
        // SAFETY: as the caller promises.
        unsafe { self.shared.buffer.drop_items(self.window.index(), count) }
    }

    /// # Safety
    ///
    /// The next `count` slots are within the window.
    #[inline]
    pub(crate) unsafe fn release(&mut self, count: usize) {
        let position = self.window.advance(count);
        self.cursor().publish(position);
    }
}

/// Single items: moved out of an SPSC ring, and cloned from a broadcast.
impl<T, F: Take<T>> Reader<T, F> {
    /// Reads an item, or fails with [`Error::Empty`].
    #[inline]
    pub fn try_pop(&mut self) -> Result<T, Error> {
        self.pop_after(|reader| reader.items(1.into()))
    }

    /// Reads an item, waiting for it.
    #[inline]
    pub fn pop(&mut self) -> Result<T, Error> {
        self.pop_after(|reader| reader.wait_for_items(1.into(), None))
    }

    /// [`pop`](Self::pop), or [`Error::Timeout`].
    #[inline]
    pub fn pop_timeout(&mut self, timeout: Duration) -> Result<T, Error> {
        self.pop_after(|reader| reader.wait_for_items(1.into(), Some(timeout)))
    }

    /// [`pop`](Self::pop) for a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was read.
    #[inline]
    pub async fn pop_async(&mut self) -> Result<T, Error> {
        poll_fn(|cx| wait::poll(self, 1, cx, Self::try_pop)).await
    }

    /// [`pop`](Self::pop)s until the ring is closed.
    pub fn iter(&mut self) -> impl Iterator<Item = T> {
        iter::from_fn(|| self.pop().ok())
    }

    /// `find_item` must succeed only if the next slot holds one.
    #[inline]
    fn pop_after(
        &mut self,
        find_item: impl FnOnce(&mut Self) -> Result<usize, Error>,
    ) -> Result<T, Error> {
        find_item(self)?;
        let buffer = &self.shared.buffer;
        buffer.witness(Access::Read, self.window.index(), 1);
        // SAFETY: the slot is within the window, and we step past it next.
        let item = unsafe { F::take(buffer.slot(self.window.index())) };
        let position = self.window.advance(1);
        self.cursor().publish(position);
        Ok(item)
    }
}

/// Bulk copies. Each call reads as many items as there are and as fit, at least one, and returns
/// their number.
impl<T: Copy, F: Flavor> Reader<T, F> {
    /// Reads into `out`, or fails with [`Error::Empty`].
    #[inline]
    pub fn try_pop_slice(&mut self, out: &mut [T]) -> Result<usize, Error> {
        let filled = self.try_peek(Amount::some(out.len()))?;
        let (count, (first, second)) = (filled.len(), filled.as_slices());
        out[..first.len()].copy_from_slice(first);
        if !second.is_empty() {
            out[first.len()..count].copy_from_slice(second);
        }
        filled.consume_all();
        Ok(count)
    }

    /// Reads into `out`, waiting for an item.
    #[inline]
    pub fn pop_slice(&mut self, out: &mut [T]) -> Result<usize, Error> {
        wait::block(self, 1, None, |reader| reader.try_pop_slice(out))
    }

    /// [`pop_slice`](Self::pop_slice), or [`Error::Timeout`].
    pub fn pop_slice_timeout(&mut self, out: &mut [T], timeout: Duration) -> Result<usize, Error> {
        wait::block(self, 1, Some(timeout), |reader| reader.try_pop_slice(out))
    }

    /// [`pop_slice`](Self::pop_slice) for a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was read.
    pub async fn pop_slice_async(&mut self, out: &mut [T]) -> Result<usize, Error> {
        poll_fn(|cx| wait::poll(self, 1, cx, |reader| reader.try_pop_slice(out))).await
    }
}

impl<T, F: Flavor> End for Reader<T, F> {
    #[inline]
    fn probe(&self, wanted: usize) -> Probe<'_> {
        self.shared.hub.probe_data(self.seat, self.window.position(), wanted)
    }

    fn pacing(&self) -> (&Spinner, usize) {
        (&self.spinner, self.capacity())
    }
}

impl<T, F: Flavor> Readable for Reader<T, F> {}

impl<T, F: Flavor> Drop for Reader<T, F> {
    fn drop(&mut self) {
        if !F::SHARED {
            self.shared.undropped.store(self.window.position(), Relaxed);
        }
        self.shared.hub.leave(self.seat);
    }
}

impl<T, F: Flavor> fmt::Debug for Reader<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("len", &self.len())
            .field("capacity", &self.capacity())
            .finish()
    }
}
