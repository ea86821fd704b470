//! The standard library's concurrency primitives, or loom's under `--cfg tightloop_loom`.
//!
//! Build your own atomics from here and a loom model sees them together with tightloop's.

#[cfg(tightloop_loom)]
use loom as imp;
#[cfg(not(tightloop_loom))]
use std as imp;

pub use imp::hint::spin_loop;
pub use imp::sync::{Arc, MutexGuard, atomic};
pub use imp::{thread, thread_local};

use std::sync::PoisonError;

/// A mutex without poisoning, for state that is consistent wherever a panic can start.
#[derive(Debug, Default)]
pub struct Mutex<T>(imp::sync::Mutex<T>);

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub fn new(value: T) -> Self {
        Self(imp::sync::Mutex::new(value))
    }

    /// Blocks until the lock is held.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An `UnsafeCell` whose accesses have an extent, so that loom can check them for races.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct UnsafeCell<T>(imp::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    /// A cell holding `value`.
    #[inline]
    pub fn new(value: T) -> Self {
        Self(imp::cell::UnsafeCell::new(value))
    }

    /// Runs `read` with a pointer to the value.
    #[inline(always)]
    #[cfg_attr(tightloop_loom, track_caller)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        #[cfg(tightloop_loom)]
        return self.0.with(read);
        #[cfg(not(tightloop_loom))]
        read(self.0.get())
    }

    /// Runs `write` with a mutable pointer to the value.
    #[inline(always)]
    #[cfg_attr(tightloop_loom, track_caller)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        #[cfg(tightloop_loom)]
        return self.0.with_mut(write);
        #[cfg(not(tightloop_loom))]
        write(self.0.get())
    }
}
