//! A lock that costs its usual holder no atomic read-modify-write.
//!
//! One thread nearly always sends on a socket, but any other may have to flush for it. A mutex would
//! cost more than the rest of a small send, and would stall on every store that is still on its way
//! to another core. So a thread that takes the lock many times running becomes its owner. The owner
//! announces that it is inside and then checks that it still is the owner; anybody else takes the
//! mutex, clears the owner, and then waits until it is outside. The store-to-load order that both
//! need is paid for by the second alone, with a process-wide barrier.

use std::ptr;
use std::sync::atomic::compiler_fence;

use tightloop_sync::shim::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use tightloop_sync::shim::atomic::{AtomicUsize, fence};
use tightloop_sync::shim::{Arc, Mutex, UnsafeCell, thread, thread_local};
use tightloop_sync::{CachePadded, membarrier};

/// Enough turns that the barrier which ends an ownership is cheap beside them.
const STREAK: u32 = if cfg!(tightloop_loom) { 1 } else { 1024 };
const NOBODY: usize = 0;

/// The address of the lock that a thread is inside as its owner, or [`NOBODY`].
type Seat = CachePadded<AtomicUsize>;

thread_local! {
    static SEAT: Arc<Seat> = Arc::new(CachePadded::new(AtomicUsize::new(NOBODY)));
}

pub(crate) struct Biased<T> {
    /// The address of the owner's seat, or [`NOBODY`]. It changes only under the mutex.
    owner: AtomicUsize,
    history: Mutex<History>,
    value: UnsafeCell<T>,
}

#[derive(Default)]
struct History {
    /// Keeps the seat that `owner` names alive.
    owner: Option<Arc<Seat>>,
    last: usize,
    streak: u32,
}

// SAFETY: `with` gives one thread at a time access to the value.
unsafe impl<T: Send> Sync for Biased<T> {}

/// Leaves the lock, even in a panic.
struct Inside<'a>(&'a Seat);

impl Drop for Inside<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(NOBODY, Release);
    }
}

impl<T> Biased<T> {
    pub fn new(value: T) -> Self {
        membarrier::prepare();
        Self {
            owner: AtomicUsize::new(NOBODY),
            history: Mutex::default(),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let inside = self.enter_as_owner();
        let _history = inside.is_none().then(|| self.enter_by_mutex());
        // SAFETY: we are the owner and have announced it, which whoever holds the mutex waits out; or
        // we hold the mutex, and any other owner has been dismissed and is outside.
        self.value.with_mut(
            #[inline(always)]
            |value| work(unsafe { &mut *value }),
        )
    }

    #[inline(always)]
    fn enter_as_owner(&self) -> Option<Inside<'_>> {
        let seat = SEAT.try_with(|seat| ptr::from_ref::<Seat>(seat)).ok()?;
        // SAFETY: the thread keeps its seat until it ends, which is not during `with`.
        let seat = unsafe { &*seat };
        let is_owner = || self.owner.load(Relaxed) == address(seat);
        if !is_owner() || seat.load(Relaxed) != NOBODY {
            return None;
        }
        // Release, since a thread that sees this in place of our last exit must see that work too.
        seat.store(address(self), Release);
        let inside = Inside(seat);
        if cfg!(tightloop_loom) {
            fence(SeqCst)
        } else {
            compiler_fence(SeqCst)
        }
        is_owner().then_some(inside)
    }

    #[inline(never)]
    fn enter_by_mutex(&self) -> Held<'_, T> {
        let mut history = self.history.lock();
        if let Some(owner) = history.owner.take() {
            self.owner.store(NOBODY, Relaxed);
            if cfg!(tightloop_loom) {
                fence(SeqCst)
            } else {
                membarrier::all_threads()
            }
            let mut polls = 0;
            while owner.load(Acquire) == address(self) {
                polls += 1;
                if polls < 64 || cfg!(tightloop_loom) {
                    thread::yield_now();
                } else {
                    // It is in a long write, or has lost its core.
                    std::thread::sleep(std::time::Duration::from_micros(20));
                }
            }
        }
        Held { lock: self, history }
    }
}

/// The mutex, which on release makes an owner of a thread that keeps coming back.
struct Held<'a, T> {
    lock: &'a Biased<T>,
    history: tightloop_sync::shim::MutexGuard<'a, History>,
}

impl<T> Drop for Held<'_, T> {
    #[inline(never)]
    fn drop(&mut self) {
        let history = &mut *self.history;
        let _ = SEAT.try_with(|seat| {
            let me = address::<Seat>(seat);
            history.streak = if history.last == me { history.streak + 1 } else { 1 };
            history.last = me;
            if history.streak >= STREAK {
                history.streak = 0;
                if cfg!(tightloop_loom) || membarrier::available() {
                    history.owner = Some(seat.clone());
                    self.lock.owner.store(me, Relaxed);
                }
            }
        });
    }
}

#[inline(always)]
fn address<T>(place: &T) -> usize {
    ptr::from_ref(place).addr()
}

#[cfg(all(test, tightloop_loom))]
mod loom_models {
    use tightloop_sync::loom;

    use super::*;

    #[test]
    fn an_owner_and_a_visitor_never_overlap() {
        loom::model(|| {
            let lock = Arc::new(Biased::new(0));
            lock.with(|count| *count += 1);
            let visitor = thread::spawn({
                let lock = lock.clone();
                move || (0..2).for_each(|_| lock.with(|count| *count += 1))
            });
            (0..2).for_each(|_| lock.with(|count| *count += 1));
            visitor.join().unwrap();
            assert_eq!(lock.with(|count| *count), 5);
        });
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_while_ownership_changes_hands() {
        let lock = Biased::new(0u64);
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| (0..300_000).for_each(|_| lock.with(|count| *count += 1)));
            }
        });
        assert_eq!(lock.with(|count| *count), 900_000);
    }
}
