//! One writer and one reader, which takes each item.

use crate::{CreateError, Spsc, shared};

/// The writing end.
pub type Writer<T> = crate::Writer<T, Spsc>;
/// The reading end.
pub type Reader<T> = crate::Reader<T, Spsc>;

/// A ring that holds exactly `capacity` items.
///
/// Its ends can go to other threads only if the items can:
///
/// ```compile_fail,E0277
/// let (writer, _) = tightloop_ring::spsc::ring::<std::rc::Rc<u8>>(1).unwrap();
/// std::thread::spawn(move || drop(writer));
/// ```
pub fn ring<T>(capacity: usize) -> Result<(Writer<T>, Reader<T>), CreateError> {
    shared::create(capacity, 1)
}
