//! What the ends of a lossless ring own together.

use tightloop_sync::shim::Arc;
use tightloop_sync::shim::atomic::AtomicU64;
use tightloop_sync::shim::atomic::Ordering::Relaxed;

use crate::buffer::Buffer;
use crate::hub::Hub;
use crate::{CreateError, Flavor, Reader, Writer};

pub(crate) struct Shared<T> {
    pub(crate) hub: Hub,
    pub(crate) buffer: Buffer<T>,
    /// The first item that nobody has dropped or taken, recorded as it goes by the end that does so.
    pub(crate) undropped: AtomicU64,
}

/// A ring's writer and first reader.
pub(crate) type Ends<T, F> = (Writer<T, F>, Reader<T, F>);

pub(crate) fn create<T, F: Flavor>(
    capacity: usize,
    max_readers: usize,
) -> Result<Ends<T, F>, CreateError> {
    let (hub, buffer) = (Hub::new(max_readers)?, Buffer::new(capacity)?);
    let shared = Arc::new(Shared { hub, buffer, undropped: AtomicU64::new(0) });
    Ok((Writer::new(shared.clone()), Reader::new(shared, 0, 0)))
}

impl<T> Shared<T> {
    /// # Safety
    ///
    /// The items from position `from` to `to` are the caller's alone, and count as dropped afterwards.
    pub(crate) unsafe fn drop_between(&self, from: u64, to: u64) {
        let index = from % self.buffer.capacity() as u64;
        // SAFETY: as the caller promises.
        unsafe { self.buffer.drop_items(index as usize, (to - from) as usize) }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // SAFETY: every end has gone, and has left `undropped` and the head exact.
        unsafe { self.drop_between(self.undropped.load(Relaxed), self.hub.head()) }
    }
}
