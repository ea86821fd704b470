//! Carrying tokio's task-locals to the pool's threads.

use std::ptr;
use std::sync::OnceLock;

use tokio::task::LocalKey;

/// Makes the caller's value of a tokio task-local visible to the body and children of every nursery
/// that starts from now on, whichever thread runs them. Calling it again changes nothing.
///
/// Tokio cannot list or hide task-locals. So one that was set outside a nursery and is not named here
/// must not be read inside: it is there only while a child happens to run on the polling thread. One
/// that a child sets for itself needs nothing.
///
/// ```
/// use tightloop_task::nursery;
///
/// tokio::task_local!(static REQUEST: u32);
/// nursery::inherit(&REQUEST);
///
/// let seen = REQUEST.sync_scope(7, || {
///     nursery::block_on(async |n| n.spawn(async { Ok(REQUEST.get()) }).await)
/// });
/// assert_eq!(seen, Ok(7));
/// ```
pub fn inherit<T: Clone + Send + Sync>(key: &'static LocalKey<T>) {
    let mut link = &KEYS;
    loop {
        let entry = link.get_or_init(|| Box::new(Entry { key, next: OnceLock::new() }));
        if ptr::addr_eq(entry.key, key) {
            return;
        }
        link = &entry.next;
    }
}

/// A list that only grows, so that reading it takes no lock.
static KEYS: OnceLock<Box<Entry>> = OnceLock::new();

struct Entry {
    key: &'static dyn Key,
    next: OnceLock<Box<Entry>>,
}

/// Runs its argument with one task-local set.
type Setter = Box<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

trait Key: Sync {
    /// `None` if it is not set here.
    fn capture(&'static self) -> Option<Setter>;
}

impl<T: Clone + Send + Sync> Key for LocalKey<T> {
    fn capture(&'static self) -> Option<Setter> {
        let value = self.try_with(T::clone).ok()?;
        Some(Box::new(move |work| self.sync_scope(value.clone(), work)))
    }
}

/// The inherited task-locals of one nursery.
pub(super) struct Locals(Vec<Setter>);

impl Locals {
    #[inline]
    pub(super) fn capture() -> Self {
        let entries = std::iter::successors(KEYS.get(), |entry| entry.next.get());
        Self(entries.filter_map(|entry| entry.key.capture()).collect())
    }

    /// Runs `work` with all of them set.
    pub(super) fn within(&self, work: &mut dyn FnMut()) {
        fn nest(setters: &[Setter], work: &mut dyn FnMut()) {
            match setters.split_first() {
                Some((set, rest)) => set(&mut || nest(rest, work)),
                None => work(),
            }
        }
        nest(&self.0, work);
    }
}
