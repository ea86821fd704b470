//! One writer and many readers. Each reader sees every item written since it joined, and the slowest
//! holds the writer back.
//!
//! The writer drops an item when it comes round to reuse the slot.
//!
//! ```
//! let (mut writer, mut first) = tightloop_ring::broadcast::ring(16, 2)?;
//! writer.push("early")?;
//! let mut second = writer.subscribe()?;
//! writer.push("late")?;
//! drop(writer);
//! assert_eq!(first.iter().collect::<Vec<_>>(), ["early", "late"]);
//! assert_eq!(second.iter().collect::<Vec<_>>(), ["late"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;

use tightloop_sync::shim::Arc;

use crate::shared::{self, Shared};
use crate::{Broadcast, CreateError, TooManyReaders};

/// The writing end.
pub type Writer<T> = crate::Writer<T, Broadcast>;
/// A reading end. Dropping it leaves the ring.
pub type Reader<T> = crate::Reader<T, Broadcast>;

/// A ring that holds exactly `capacity` items, with the first of at most `max_readers` readers.
pub fn ring<T: Sync>(
    capacity: usize,
    max_readers: usize,
) -> Result<(Writer<T>, Reader<T>), CreateError> {
    shared::create(capacity, max_readers)
}

impl<T> Writer<T> {
    /// Adds a reader, which sees what is written from now on.
    pub fn subscribe(&self) -> Result<Reader<T>, TooManyReaders> {
        self.subscriber().subscribe()
    }

    /// A handle with which other threads can add readers.
    pub fn subscriber(&self) -> Subscriber<T> {
        Subscriber(self.shared.clone())
    }

    /// The number of readers at present.
    pub fn readers(&self) -> usize {
        self.shared.hub.readers()
    }
}

/// Adds readers to a ring. It is not one itself, and holds nobody back.
pub struct Subscriber<T>(Arc<Shared<T>>);

impl<T> Subscriber<T> {
    /// Adds a reader, which sees what is written from now on.
    pub fn subscribe(&self) -> Result<Reader<T>, TooManyReaders> {
        let (seat, position) = self.0.hub.join()?;
        Ok(Reader::new(self.0.clone(), seat, position))
    }
}

impl<T> Clone for Subscriber<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Subscriber<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").field("readers", &self.0.hub.readers()).finish()
    }
}
