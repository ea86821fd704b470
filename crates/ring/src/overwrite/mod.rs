//! One writer that never waits, and many readers. A reader that falls a whole ring behind is skipped
//! forward, and told how many items it missed.
//!
//! Readers copy items out and then check that the writer had not reached them, so items are plain data
//! ([`Pod`]) and cannot be lent.
//!
//! ```
//! use tightloop_ring::overwrite::{self, Received};
//!
//! let (mut writer, mut reader) = overwrite::ring::<u32>(2, 1)?;
//! writer.push_all(&[1, 2, 3, 4, 5])?;
//! assert_eq!(reader.pop()?, Received { missed: 3, value: 4 });
//! assert_eq!(reader.pop()?, Received { missed: 0, value: 5 });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cells;
mod reader;

use std::{fmt, slice};

pub use bytemuck::Pod;
use tightloop_sync::CachePadded;
use tightloop_sync::shim::Arc;
use tightloop_sync::shim::atomic::Ordering::Release;
use tightloop_sync::shim::atomic::{AtomicU64, fence};

use self::cells::Cells;
pub use self::reader::{Reader, Received};
use crate::hub::Hub;
use crate::{CreateError, Error, TooManyReaders};

struct Shared<T> {
    hub: Hub,
    /// The writer may be writing up to here, over the items a capacity earlier.
    claimed: CachePadded<AtomicU64>,
    cells: Cells<T>,
    capacity: usize,
}

/// A ring that keeps the last `capacity` items, with the first of at most `max_readers` readers.
pub fn ring<T: Pod>(
    capacity: usize,
    max_readers: usize,
) -> Result<(Writer<T>, Reader<T>), CreateError> {
    let (hub, cells) = (Hub::new(max_readers)?, Cells::new(capacity)?);
    let shared = Arc::new(Shared { hub, claimed: CachePadded::default(), cells, capacity });
    Ok((Writer { shared: shared.clone(), head: 0, index: 0 }, Reader::new(shared, 0, 0)))
}

/// The writing end. Writes never block, and fail only with [`Error::Closed`], while there is no reader.
#[repr(align(64))] // Off the cache line of a reader that is stored beside it.
pub struct Writer<T> {
    shared: Arc<Shared<T>>,
    head: u64,
    index: usize,
}

impl<T: Pod> Writer<T> {
    /// Writes `item`, over the oldest if the ring is full.
    #[inline]
    pub fn push(&mut self, item: T) -> Result<(), Error> {
        self.push_all(slice::from_ref(&item))
    }

    /// Writes all of `items`, however many.
    #[inline]
    pub fn push_all(&mut self, mut items: &[T]) -> Result<(), Error> {
        let Shared { hub, claimed, cells, capacity } = &*self.shared;
        hub.check_readers()?;
        while !items.is_empty() {
            let run;
            (run, items) = items.split_at(items.len().min(capacity - self.index));
            self.head += run.len() as u64;
            claimed.store(self.head, Release);
            // A reader that sees any of the new words sees the claim too.
            fence(Release);
            cells.store(self.index, run);
            hub.publish(self.head);
            self.index =
                if self.index + run.len() == *capacity { 0 } else { self.index + run.len() };
        }
        Ok(())
    }

    /// Adds a reader, which starts with what is written from now on.
    pub fn subscribe(&self) -> Result<Reader<T>, TooManyReaders> {
        self.subscriber().subscribe()
    }

    /// A handle with which other threads can add readers.
    pub fn subscriber(&self) -> Subscriber<T> {
        Subscriber(self.shared.clone())
    }
}

impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        self.shared.hub.close_writer();
    }
}

impl<T> fmt::Debug for Writer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("position", &self.head).finish()
    }
}

/// Adds readers to a ring, without being one.
#[derive(Clone)]
pub struct Subscriber<T>(Arc<Shared<T>>);

impl<T: Pod> Subscriber<T> {
    /// Adds a reader, which starts with what is written from now on.
    pub fn subscribe(&self) -> Result<Reader<T>, TooManyReaders> {
        self.0.hub.join().map(|(seat, position)| Reader::new(self.0.clone(), seat, position))
    }
}

impl<T> fmt::Debug for Subscriber<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").field("readers", &self.0.hub.readers()).finish()
    }
}
