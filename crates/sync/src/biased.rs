//! A lock that costs no atomic read-modify-write while one thread keeps taking it.
//!
//! Normally it is a spin lock on `word`. A thread that takes it many times in a row becomes its
//! `owner`, and from then on enters by writing the lock's address in its own [`Seat`] and checking
//! that it still is. Any other thread takes `word`, clears `owner`, runs a process-wide barrier, and
//! waits for that seat to change. The barrier orders the owner's store before its load, so either the
//! owner sees that it was deposed or the other thread sees it inside. Without such a barrier nobody
//! becomes owner.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::atomic::AtomicU16;
use std::time::Duration;
use std::{fmt, ptr};

use crate::membarrier;
use crate::shim::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::shim::atomic::{AtomicPtr, AtomicUsize, fence};
use crate::shim::{spin_loop, thread};

/// Deposing an owner costs about as much as the first number of unowned turns. With the second,
/// barriers cost well under a nanosecond a turn.
const PATIENCE: RangeInclusive<u16> = 256..=8192;
/// Turns in a row that show a thread to be busy with a lock.
const BUSY_STREAK: u16 = 128;
const FREE: usize = 0;

/// The address of the lock that a thread is in as the owner, or [`FREE`]. Seats are never freed,
/// since locks keep pointing at them.
#[repr(align(128))]
struct Seat(AtomicUsize);

/// A lock for short sections, which is nearly free for a thread that seldom has to share it.
///
/// It is not fair and is never poisoned. A waiter spins, yields and then naps, so do not block while
/// holding it. Taking it twice on one thread deadlocks.
///
/// ```
/// let count = tightloop_sync::BiasedLock::new(0);
/// std::thread::scope(|scope| {
///     scope.spawn(|| *count.lock() += 1);
///     count.with(|count| *count += 1);
/// });
/// assert_eq!(*count.lock(), 2);
/// ```
#[repr(C)]
pub struct BiasedLock<T> {
    word: AtomicUsize,
    streak: Streak,
    value: UnsafeCell<T>,
    /// Changes only under `word`, and is null for as long as a guard holds that. It comes last, so
    /// that reading it does not fetch the cache line that others may be contending for.
    owner: AtomicPtr<Seat>,
}

/// Written under `word`. These are hints, so loom is spared them.
struct Streak {
    /// See [`thread_tag`].
    thread: AtomicU16,
    turns: AtomicU16,
    patience: AtomicU16,
    max_patience: u16,
}

// SAFETY: the lock hands `value` to one thread at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

impl<T> BiasedLock<T> {
    /// An unlocked lock, which grows slower to take an owner the more often one is deposed.
    #[inline]
    pub fn new(value: T) -> Self {
        Self::with_patience(value, PATIENCE)
    }

    /// [`new`](Self::new), with the turns in a row that make an owner: at first, and at most.
    #[inline]
    pub fn with_patience(value: T, turns: RangeInclusive<u16>) -> Self {
        let (patience, max_patience) = turns.into_inner();
        Self {
            owner: AtomicPtr::new(ptr::null_mut()),
            word: AtomicUsize::new(FREE),
            streak: Streak {
                thread: 0.into(),
                turns: 0.into(),
                patience: patience.into(),
                max_patience,
            },
            value: value.into(),
        }
    }

    /// Takes the lock. A thread that holds several enters at most one of them as its owner.
    #[inline(always)]
    pub fn lock(&self) -> BiasedGuard<'_, T> {
        let held = self.enter_as_owner().unwrap_or_else(|| self.take_word());
        BiasedGuard { value: self.value.get(), held, borrow: PhantomData }
    }

    /// Runs `section` under the lock.
    #[inline(always)]
    pub fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        section(&mut self.lock())
    }

    /// The value, which needs no locking while the lock is borrowed exclusively.
    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// A guess at whether another thread has just taken the lock many times in a row. Taking it now
    /// would then slow that thread down.
    #[inline]
    pub fn is_busy_elsewhere(&self) -> bool {
        self.streak.turns.load(Relaxed) >= BUSY_STREAK
            && self.streak.thread.load(Relaxed) != thread_tag()
    }

    #[inline(always)]
    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    #[inline(always)]
    fn enter_as_owner(&self) -> Option<&AtomicUsize> {
        let seat = seat::current();
        if seat.0.load(Relaxed) != FREE {
            return None;
        }
        // Release, since a thread that sees this in place of our last exit must see that work too.
        seat.0.store(self.address(), Release);
        if cfg!(tightloop_loom) {
            fence(SeqCst);
        } else {
            std::sync::atomic::compiler_fence(SeqCst);
        }
        if ptr::eq(self.owner.load(Relaxed), seat) {
            return Some(&seat.0);
        }
        seat.0.store(FREE, Release);
        None
    }

    #[cold]
    #[inline(never)]
    fn take_word(&self) -> &AtomicUsize {
        if !self.try_word() {
            return self.wait_for_word();
        }
        self.begin_turn()
    }

    #[inline]
    fn try_word(&self) -> bool {
        self.word.compare_exchange(FREE, 1, Acquire, Relaxed).is_ok()
    }

    #[cold]
    #[inline(never)]
    fn wait_for_word(&self) -> &AtomicUsize {
        wait_until(|| self.word.load(Relaxed) == FREE && self.try_word());
        self.begin_turn()
    }

    /// What follows taking `word`.
    #[inline(always)]
    fn begin_turn(&self) -> &AtomicUsize {
        // SAFETY: seats are never freed.
        match unsafe { self.owner.load(Relaxed).as_ref() } {
            Some(owner) => self.depose(owner),
            None if self.streak.count_turn() => self.become_owner(),
            None => &self.word,
        }
    }

    #[cold]
    #[inline(never)]
    fn depose(&self, owner: &Seat) -> &AtomicUsize {
        self.owner.store(ptr::null_mut(), Relaxed);
        if !ptr::eq(owner, seat::current()) {
            fence(SeqCst);
            if !cfg!(tightloop_loom) {
                membarrier::all_threads();
            }
            self.streak.grow_patience();
        }
        wait_until(|| owner.0.load(Acquire) != self.address());
        self.begin_turn()
    }

    /// Exchanges `word` for this thread's seat, if it has one that is free.
    #[cold]
    #[inline(never)]
    fn become_owner(&self) -> &AtomicUsize {
        seat::claim();
        let seat = seat::current();
        if seat.0.load(Relaxed) != FREE {
            return &self.word;
        }
        seat.0.store(self.address(), Release);
        self.owner.store(ptr::from_ref(seat).cast_mut(), Relaxed);
        self.word.store(FREE, Release);
        &seat.0
    }
}

impl Streak {
    /// Returns whether this thread has earned the lock.
    #[inline]
    fn count_turn(&self) -> bool {
        let thread = thread_tag();
        let turns =
            if self.thread.load(Relaxed) == thread { self.turns.load(Relaxed) + 1 } else { 1 };
        let earned = turns >= self.patience.load(Relaxed);
        self.thread.store(thread, Relaxed);
        self.turns.store(if earned { turns / 2 } else { turns }, Relaxed);
        earned
    }

    fn grow_patience(&self) {
        let grown = self.patience.load(Relaxed).saturating_mul(4);
        self.patience.store(grown.min(self.max_patience), Relaxed);
    }
}

/// Only tells threads apart for counting, so it need not be unique.
#[inline]
fn thread_tag() -> u16 {
    if cfg!(tightloop_loom) {
        return 0;
    }
    let place = SEAT.with(|seat| ptr::from_ref(seat).addr());
    ((place as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}

impl<T: Default> Default for BiasedLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> fmt::Debug for BiasedLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BiasedLock").finish_non_exhaustive()
    }
}

/// A held [`BiasedLock`].
#[must_use = "dropping it releases the lock"]
pub struct BiasedGuard<'a, T> {
    value: *mut T,
    /// The owner's seat or the lock's word.
    held: &'a AtomicUsize,
    borrow: PhantomData<&'a mut T>,
}

impl<T> Deref for BiasedGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for BiasedGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.held.store(FREE, Release);
    }
}

impl<T: fmt::Debug> fmt::Debug for BiasedGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

/// Sections are short, so a long wait means that the holder is off its core. Yielding lets it run,
/// and sleeping does so even if this thread has real-time priority.
#[cold]
fn wait_until(mut free: impl FnMut() -> bool) {
    let mut round = 0u32;
    while !free() {
        match round {
            _ if cfg!(tightloop_loom) => thread::yield_now(),
            ..6 => (0..2 << round).for_each(|_| spin_loop()),
            6..64 => thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        round = round.saturating_add(1);
    }
}

#[cfg(not(tightloop_loom))]
thread_local! {
    static SEAT: Cell<&'static Seat> = const { Cell::new(&seat::NONE) };
}

#[cfg(tightloop_loom)]
loom::thread_local! {
    static SEAT: Cell<&'static Seat> = Cell::new(Box::leak(Box::new(Seat(AtomicUsize::new(FREE)))));
}

mod seat {
    use super::*;

    /// For threads that have no seat. It is never free, so nobody enters by it.
    #[cfg(not(tightloop_loom))]
    pub(super) static NONE: Seat = Seat(AtomicUsize::new(1));

    #[inline(always)]
    pub(super) fn current() -> &'static Seat {
        SEAT.with(Cell::get)
    }

    #[cfg(tightloop_loom)]
    pub(super) fn claim() {}

    /// Gets this thread a seat, unless there is no barrier or the thread is ending.
    #[cfg(not(tightloop_loom))]
    pub(super) fn claim() {
        use std::sync::LazyLock;

        use crate::shim::Mutex;

        /// The seats of threads that have ended. Whoever takes one inherits its locks.
        static RETIRED: LazyLock<Mutex<Vec<&Seat>>> = LazyLock::new(Mutex::default);

        struct Lease(&'static Seat);

        impl Drop for Lease {
            fn drop(&mut self) {
                SEAT.set(&NONE);
                // A guard in another thread-local may still be using it.
                if self.0.0.load(Relaxed) == FREE {
                    RETIRED.lock().push(self.0);
                }
            }
        }

        thread_local! {
            static LEASE: Lease = {
                let retired = RETIRED.lock().pop();
                Lease(retired.unwrap_or_else(|| Box::leak(Box::new(Seat(AtomicUsize::new(FREE))))))
            };
        }

        membarrier::prepare();
        let leased = membarrier::available().then(|| LEASE.try_with(|lease| lease.0).ok());
        SEAT.set(leased.flatten().unwrap_or(&NONE));
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_while_ownership_changes_hands() {
        let locks = [(); 2].map(|()| BiasedLock::with_patience(0u64, 16..=64));
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for turn in 0..300_000 {
                        let outer = (turn % 1000 < 500).then(|| locks[0].lock());
                        locks[1].with(|count| *count += 1);
                        outer.into_iter().for_each(|mut count| *count += 1);
                    }
                });
            }
        });
        assert_eq!(locks.map(|mut lock| *lock.get_mut()), [450_000, 900_000]);
    }
}

#[cfg(all(test, tightloop_loom))]
mod loom_models {
    use super::*;
    use crate::shim::{Arc, UnsafeCell};

    type Counter = BiasedLock<UnsafeCell<u8>>;

    /// Every turn through the word makes an owner, so the models depose in both directions.
    fn counter() -> Counter {
        BiasedLock::with_patience(UnsafeCell::new(0), 1..=1)
    }

    fn count(lock: &Counter) -> u8 {
        // SAFETY: the lock is held, which is what loom checks.
        lock.with(|cell| cell.with_mut(|count| unsafe { count.replace(*count + 1) }))
    }

    fn model(body: impl Fn() + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(body);
    }

    /// Loom reports a race on the value if either fence is removed.
    #[test]
    fn an_owner_and_a_newcomer_exclude_each_other() {
        model(|| {
            let lock = Arc::new(counter());
            count(&lock);
            let other = lock.clone();
            let newcomer = thread::spawn(move || [count(&other), count(&other)]);
            count(&lock);
            count(&lock);
            newcomer.join().unwrap();
            assert_eq!(count(&lock), 5);
        });
    }

    #[test]
    fn an_owner_of_two_locks_may_nest_them() {
        model(|| {
            let locks = Arc::new([counter(), counter()]);
            assert_eq!(locks.each_ref().map(count), [0, 0]);
            let others = locks.clone();
            let newcomer = thread::spawn(move || count(&others[1]));
            count(&locks[1]);
            locks[0].with(|_| count(&locks[1]));
            newcomer.join().unwrap();
            assert_eq!(count(&locks[1]), 4);
        });
    }
}
