//! The lock and the thread-locals that the crate is built on, and their stand-ins under loom.

#[cfg(tightloop_loom)]
pub(crate) use tightloop_sync::shim::MutexGuard as Guard;
#[cfg(not(tightloop_loom))]
pub(crate) use tightloop_sync::{BiasedGuard as Guard, BiasedLock as Lock};

/// Loom explores a mutex in far fewer steps than a spinning lock, which has its own models.
#[cfg(tightloop_loom)]
pub(crate) struct Lock<T>(tightloop_sync::shim::Mutex<T>);

#[cfg(tightloop_loom)]
impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(tightloop_sync::shim::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.0.lock()
    }

    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        section(&mut self.lock())
    }

    pub(crate) fn get_mut(&mut self) -> Guard<'_, T> {
        self.lock()
    }

    pub(crate) fn is_busy_elsewhere(&self) -> bool {
        false
    }
}

/// A constant-initialised thread-local. Loom's macro has no `const` form.
#[cfg(feature = "tokio")]
macro_rules! local {
    ($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(tightloop_loom))]
        std::thread_local!($(#[$attribute])* static $name: $type = const { $value });
        #[cfg(tightloop_loom)]
        tightloop_sync::loom::thread_local!(static $name: $type = $value);
    };
}
#[cfg(feature = "tokio")]
pub(crate) use local;
