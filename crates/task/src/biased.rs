//! A lock that costs no atomic read-modify-write while one thread keeps taking it.
//!
//! Normally it is a spin lock on `word`. A thread that takes it many times in a row becomes its
//! `owner`, and from then on enters by raising its own [`Busy`] flag and checking that it still is.
//! Any other thread takes `word`, clears `owner`, runs a process-wide barrier, and waits for that
//! flag to fall. The barrier orders the owner's store before its load, so either the owner sees that
//! it was deposed or the other thread sees its flag. Without such a barrier nobody becomes owner.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::time::Duration;

use tightloop_sync::membarrier;
use tightloop_sync::shim::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use tightloop_sync::shim::atomic::{AtomicBool, AtomicPtr, fence};
use tightloop_sync::shim::{UnsafeCell, spin_loop, thread};

use crate::lock::local;

/// Turns in a row that make an owner. Deposing one costs about as much as this many unowned turns.
const FIRST_PATIENCE: u16 = if cfg!(tightloop_loom) { 1 } else { 256 };
/// Patience grows with each deposing, until barriers cost well under a nanosecond a turn.
const MAX_PATIENCE: u16 = if cfg!(tightloop_loom) { 1 } else { 8192 };

/// Raised while its thread is in a lock as the owner. Never freed, since locks keep pointing at it.
#[derive(Default)]
#[repr(align(128))]
struct Busy(AtomicBool);

local! {
    /// This thread's flag. Until it has one, an address that no lock's `owner` ever holds.
    static FLAG: Cell<*mut Busy> = Cell::new(ptr::dangling_mut());
}

/// Guards short sections that run no foreign code: no waker, destructor or callback.
#[repr(C)]
pub(crate) struct BiasedLock<T> {
    owner: AtomicPtr<Busy>,
    word: AtomicBool,
    /// Guarded by `word`.
    streak: UnsafeCell<Streak>,
    value: std::cell::UnsafeCell<T>,
}

struct Streak {
    /// Only tells threads apart for counting, so it need not be unique.
    thread: u16,
    turns: u16,
    patience: u16,
}

// SAFETY: the lock hands `value` to one thread at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

impl<T> BiasedLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            owner: AtomicPtr::new(ptr::null_mut()),
            word: AtomicBool::new(false),
            streak: UnsafeCell::new(Streak { thread: 0, turns: 0, patience: FIRST_PATIENCE }),
            value: value.into(),
        }
    }

    /// Takes the lock. No other may be taken meanwhile, because a thread has only one flag.
    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.guard(self.enter_as_owner().unwrap_or_else(|| self.take_word()))
    }

    /// [`lock`](Self::lock) for holding two locks at once, both through this method.
    pub(crate) fn lock_nestable(&self) -> Guard<'_, T> {
        self.guard(self.take_word())
    }

    #[inline(always)]
    fn guard<'a>(&'a self, raised: &'a AtomicBool) -> Guard<'a, T> {
        Guard { value: self.value.get(), raised }
    }

    #[inline(always)]
    fn enter_as_owner(&self) -> Option<&AtomicBool> {
        let mine = FLAG.with(Cell::get);
        if self.owner.load(Relaxed) != mine {
            return None;
        }
        // SAFETY: `owner` is null, which `FLAG` never is, or points at a flag, which is never freed.
        let busy = unsafe { &(*mine).0 };
        debug_assert!(!busy.load(Relaxed), "sections must not nest");
        busy.store(true, Relaxed);
        if cfg!(tightloop_loom) {
            fence(SeqCst);
        } else {
            std::sync::atomic::compiler_fence(SeqCst);
        }
        if self.owner.load(Relaxed) == mine {
            return Some(busy);
        }
        busy.store(false, Release);
        None
    }

    #[cold]
    #[inline(never)]
    fn take_word(&self) -> &AtomicBool {
        let take = || self.word.compare_exchange(false, true, Acquire, Relaxed).is_ok();
        if !take() {
            wait_until(|| !self.word.load(Relaxed) && take());
        }
        // SAFETY: we hold `word`.
        self.streak.with_mut(|streak| self.count_turn(unsafe { &mut *streak }));
        &self.word
    }

    #[inline]
    fn count_turn(&self, streak: &mut Streak) {
        let (mine, place) = FLAG.with(|flag| (flag.get(), ptr::from_ref(flag).addr()));
        let owner = self.owner.load(Relaxed);
        if !owner.is_null() && owner != mine {
            self.depose(owner, streak);
        }
        let thread = ((place as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16;
        streak.turns = if streak.thread == thread { streak.turns + 1 } else { 1 };
        streak.thread = thread;
        if streak.turns >= streak.patience {
            streak.turns = 0;
            if let Some(flag) = own_flag() {
                self.owner.store(flag, Relaxed);
            }
        }
    }

    #[cold]
    fn depose(&self, owner: *mut Busy, streak: &mut Streak) {
        self.owner.store(ptr::null_mut(), Relaxed);
        fence(SeqCst);
        if !cfg!(tightloop_loom) {
            membarrier::all_threads();
        }
        // SAFETY: flags are never freed.
        wait_until(|| !unsafe { &(*owner).0 }.load(Acquire));
        streak.patience = (streak.patience * 4).min(MAX_PATIENCE);
    }
}

/// A held lock.
pub(crate) struct Guard<'a, T> {
    value: *mut T,
    /// The owner's flag or the lock's word.
    raised: &'a AtomicBool,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.raised.store(false, Release);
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

/// This thread's flag, unless it cannot be an owner.
#[cold]
#[cfg(not(tightloop_loom))]
fn own_flag() -> Option<*mut Busy> {
    use tightloop_sync::shim::Mutex;

    /// The flags of threads that have ended. Whoever takes one inherits its locks.
    static RETIRED: std::sync::LazyLock<Mutex<Vec<&Busy>>> =
        std::sync::LazyLock::new(Mutex::default);

    struct Lease(&'static Busy);

    impl Drop for Lease {
        fn drop(&mut self) {
            FLAG.set(ptr::dangling_mut());
            RETIRED.lock().push(self.0);
        }
    }

    thread_local! {
        static LEASE: Lease = Lease(RETIRED.lock().pop().unwrap_or_else(|| Box::leak(Box::default())));
    }

    membarrier::prepare();
    if !membarrier::available() {
        return None;
    }
    let flag = LEASE.try_with(|lease| ptr::from_ref(lease.0).cast_mut()).ok()?;
    FLAG.set(flag);
    Some(flag)
}

#[cfg(tightloop_loom)]
fn own_flag() -> Option<*mut Busy> {
    FLAG.with(|flag| {
        if flag.get() == ptr::dangling_mut() {
            flag.set(Box::into_raw(Box::default()));
        }
        Some(flag.get())
    })
}

#[cfg(all(test, tightloop_loom))]
mod loom_models {
    use tightloop_sync::loom;
    use tightloop_sync::shim::Arc;

    use super::*;

    /// Every turn through the word makes an owner here, so this deposes in both directions. Loom
    /// reports a race on the value if either fence is removed.
    #[test]
    fn an_owner_and_a_newcomer_exclude_each_other() {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(|| {
            // SAFETY: the lock is held, which is what loom checks.
            let count =
                |held: Guard<'_, UnsafeCell<u8>>| held.with_mut(|n| unsafe { n.replace(*n + 1) });
            let lock = Arc::new(BiasedLock::new(UnsafeCell::new(0)));
            count(lock.lock());
            let other = lock.clone();
            let newcomer = thread::spawn(move || {
                count(other.lock_nestable());
                count(other.lock());
            });
            count(lock.lock());
            count(lock.lock());
            newcomer.join().unwrap();
            assert_eq!(count(lock.lock()), 5);
        });
    }
}
