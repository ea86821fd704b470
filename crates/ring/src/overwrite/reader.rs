//! Copying out, then validating.

use std::future::poll_fn;
use std::time::Duration;
use std::{fmt, mem, slice};

use bytemuck::Pod;
use tightloop_sync::shim::Arc;
use tightloop_sync::shim::atomic::Ordering::Acquire;
use tightloop_sync::shim::atomic::fence;
use tightloop_sync::{Spinner, Wait};

use super::Shared;
use crate::wait::{self, End, Probe};
use crate::{Error, Readable};

/// The result of a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received<T> {
    /// Items that were overwritten between the previous read and this one's first.
    pub missed: u64,
    /// The item; or, for a slice, the number of items read.
    pub value: T,
}

/// A reading end. Once the writer has gone, reads return what is left and then fail with
/// [`Error::Closed`]. Dropping it leaves the ring.
#[repr(align(64))] // Off the cache line of an end that is stored beside it.
pub struct Reader<T> {
    shared: Arc<Shared<T>>,
    seat: usize,
    position: u64,
    /// Skipped, and not yet reported.
    missed: u64,
    spinner: Spinner,
}

impl<T: Pod> Reader<T> {
    pub(super) fn new(shared: Arc<Shared<T>>, seat: usize, position: u64) -> Self {
        Self { shared, seat, position, missed: 0, spinner: Spinner::default() }
    }

    /// Sets how blocking calls wait.
    pub fn set_wait(&mut self, wait: Wait) {
        self.spinner = Spinner::new(wait);
    }

    /// Reads the oldest item there is, or fails with [`Error::Empty`].
    #[inline]
    pub fn try_pop(&mut self) -> Result<Received<T>, Error> {
        let mut value = T::zeroed();
        let Received { missed, .. } = self.try_pop_slice(slice::from_mut(&mut value))?;
        Ok(Received { missed, value })
    }

    /// Reads an item, waiting for it.
    #[inline]
    pub fn pop(&mut self) -> Result<Received<T>, Error> {
        wait::block(self, 1, None, Self::try_pop)
    }

    /// [`pop`](Self::pop), or [`Error::Timeout`].
    pub fn pop_timeout(&mut self, timeout: Duration) -> Result<Received<T>, Error> {
        wait::block(self, 1, Some(timeout), Self::try_pop)
    }

    /// [`pop`](Self::pop) for a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was read.
    pub async fn pop_async(&mut self) -> Result<Received<T>, Error> {
        poll_fn(|cx| wait::poll(self, 1, cx, Self::try_pop)).await
    }

    /// Reads consecutive items into the front of `out`, at least one, or fails with [`Error::Empty`]. The
    /// rest of `out` may be overwritten too.
    #[inline]
    pub fn try_pop_slice(&mut self, out: &mut [T]) -> Result<Received<usize>, Error> {
        if out.is_empty() {
            return Ok(Received { missed: 0, value: 0 });
        }
        let capacity = self.shared.capacity;
        // If the writer overtakes every item that we copy, the oldest is hopeless: leave it room.
        for kept in [capacity, capacity.div_ceil(2), 1] {
            let closed = self.shared.hub.writer_gone();
            let head = self.shared.hub.head();
            if head <= self.position {
                return Err(if closed { Error::Closed } else { Error::Empty });
            }
            self.skip_to(head.saturating_sub(kept as u64));
            let value = self.copy_out(out, (head - self.position) as usize);
            if value > 0 {
                return Ok(Received { missed: mem::take(&mut self.missed), value });
            }
        }
        Err(Error::Empty)
    }

    /// [`try_pop_slice`](Self::try_pop_slice), waiting for an item.
    pub fn pop_slice(&mut self, out: &mut [T]) -> Result<Received<usize>, Error> {
        wait::block(self, 1, None, |reader| reader.try_pop_slice(out))
    }

    /// [`pop_slice`](Self::pop_slice), or [`Error::Timeout`].
    pub fn pop_slice_timeout(
        &mut self,
        out: &mut [T],
        timeout: Duration,
    ) -> Result<Received<usize>, Error> {
        wait::block(self, 1, Some(timeout), |reader| reader.try_pop_slice(out))
    }

    /// [`pop_slice`](Self::pop_slice) for a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was read.
    pub async fn pop_slice_async(&mut self, out: &mut [T]) -> Result<Received<usize>, Error> {
        poll_fn(|cx| wait::poll(self, 1, cx, |reader| reader.try_pop_slice(out))).await
    }

    /// Returns how many items were skipped.
    #[inline]
    fn skip_to(&mut self, position: u64) -> u64 {
        let skipped = position.saturating_sub(self.position);
        self.position += skipped;
        self.missed += skipped;
        skipped
    }

    /// Copies up to `available` items, and keeps and counts those that the writer left alone meanwhile.
    #[inline]
    fn copy_out(&mut self, out: &mut [T], available: usize) -> usize {
        let Shared { claimed, cells, capacity, .. } = &*self.shared;
        let (len, index) = (available.min(out.len()), (self.position % *capacity as u64) as usize);
        let (first, second) = out[..len].split_at_mut(len.min(capacity - index));
        cells.load(index, first);
        cells.load(0, second);
        fence(Acquire);
        let oldest_intact = claimed.load(Acquire).saturating_sub(*capacity as u64);
        let torn = self.skip_to(oldest_intact).min(len as u64) as usize;
        if torn > 0 {
            out.copy_within(torn..len, 0);
        }
        self.position += (len - torn) as u64;
        len - torn
    }
}

impl<T> End for Reader<T> {
    fn probe(&self, wanted: usize) -> Probe<'_> {
        self.shared.hub.probe_data(self.seat, self.position, wanted)
    }

    fn pacing(&self) -> (&Spinner, usize) {
        (&self.spinner, self.shared.capacity)
    }
}

impl<T> Readable for Reader<T> {}

impl<T> Drop for Reader<T> {
    fn drop(&mut self) {
        self.shared.hub.leave(self.seat);
    }
}

impl<T> fmt::Debug for Reader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("position", &self.position).finish()
    }
}
