//! Settings that change while a pipeline runs.

use std::fmt;
use std::sync::Arc;

use crossbeam_utils::atomic::AtomicCell;

/// A value that any thread can change while a pipeline runs. Actors read it before each batch of
/// firings, and the latest value wins. Clones share the value, and a plain value converts to one.
///
/// Numbers and `bool` need no lock.
#[derive(Clone, Default)]
pub struct Param<T>(Arc<AtomicCell<T>>);

impl<T: Copy> Param<T> {
    /// A parameter that starts as `value`.
    pub fn new(value: T) -> Self {
        Self(Arc::new(AtomicCell::new(value)))
    }

    /// The present value.
    #[inline]
    pub fn get(&self) -> T {
        self.0.load()
    }

    /// Changes the value.
    pub fn set(&self, value: T) {
        self.0.store(value);
    }
}

impl<T: Copy> From<T> for Param<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for Param<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Param").field(&self.get()).finish()
    }
}
