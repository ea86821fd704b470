//! A fixed set of waiters that can be woken without a lock.

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crate::handshake::Handshake;
use crate::shim::atomic::AtomicU8;
use crate::shim::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::shim::{UnsafeCell, thread};
use crate::{Sleeper, park_until};

/// A [`Signal`](crate::Signal) for real-time notifiers: each waiter has a numbered seat, and
/// [`ring`](Self::ring) never allocates, locks or blocks.
///
/// A seat holds one waiter; a second displaces the first, which is then not woken. Methods panic on
/// a seat number that the bell does not have.
#[derive(Debug)]
pub struct Bell {
    handshake: Handshake,
    seats: Box<[Seat]>,
}

impl Bell {
    /// A bell with seats `0..seats`.
    pub fn new(seats: usize) -> Self {
        let seat = |_| Seat { state: AtomicU8::new(IDLE), sleeper: UnsafeCell::new(None) };
        Self { handshake: Handshake::new(), seats: (0..seats).map(seat).collect() }
    }

    /// Wakes every waiter. Make the condition true first, with release ordering.
    ///
    /// Waking a task runs its executor's waker, which makes its own promises about locks.
    #[inline]
    pub fn ring(&self) {
        if self.handshake.has_sleepers() {
            self.wake_all();
        }
    }

    #[cold]
    fn wake_all(&self) {
        self.handshake.disarm();
        self.seats.iter().filter_map(Seat::rouse).for_each(Sleeper::wake);
    }

    /// Sleeps in `seat` until `attempt` gives a value, or returns `None` at the deadline.
    pub fn sleep<T>(
        &self,
        seat: usize,
        deadline: Option<Instant>,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let value = loop {
            self.enlist(seat);
            match attempt() {
                None if park_until(deadline) => {}
                outcome => break outcome,
            }
            if let Some(value) = attempt() {
                break Some(value);
            }
        };
        self.seats[seat].stand();
        value
    }

    /// Runs `attempt`, and if it fails has `waker` woken by the next ring.
    #[inline]
    pub fn poll<T>(
        &self,
        seat: usize,
        waker: &Waker,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Poll<T> {
        let value = attempt().or_else(|| {
            if !self.sit(seat, Sleeper::Task(waker.clone())) {
                #[cfg(tightloop_loom)]
                thread::yield_now();
                waker.wake_by_ref();
            }
            attempt()
        });
        value.map_or(Poll::Pending, Poll::Ready)
    }

    /// Has the next ring wake the calling thread, which may then wait for several bells at once. Check
    /// the condition after this and before [`park_until`].
    pub fn enlist(&self, seat: usize) {
        while !self.sit(seat, Sleeper::current_thread()) {
            let_notifier_finish();
        }
    }

    /// Forgets the waiter in `seat`, so that its task's memory is not kept alive.
    pub fn vacate(&self, seat: usize) {
        self.seats[seat].replace(None, IDLE);
    }

    fn sit(&self, seat: usize, sleeper: Sleeper) -> bool {
        let seated = self.seats[seat].replace(Some(sleeper), ASLEEP);
        if seated {
            self.handshake.arm();
        }
        seated
    }
}

/// Waits for a notifier that was interrupted while it held our seat. A yield would not let it run if
/// this thread has real-time priority.
fn let_notifier_finish() {
    if cfg!(tightloop_loom) {
        thread::yield_now();
    } else {
        std::thread::sleep(Duration::from_micros(1));
    }
}

const IDLE: u8 = 0;
const ASLEEP: u8 = 1;
/// Somebody has exclusive access to `sleeper`, for a few instructions.
const HELD: u8 = 2;

#[derive(Debug)]
struct Seat {
    state: AtomicU8,
    sleeper: UnsafeCell<Option<Sleeper>>,
}

// SAFETY: `sleeper` is `Send`, and is touched only by whoever moved `state` to `HELD`.
unsafe impl Sync for Seat {}

impl Seat {
    /// Fails if the seat is held.
    fn replace(&self, sleeper: Option<Sleeper>, state: u8) -> bool {
        if self.state.fetch_update(Acquire, Relaxed, |now| (now != HELD).then_some(HELD)).is_err() {
            return false;
        }
        // SAFETY: the update gave us the seat.
        let previous = self.sleeper.with_mut(|slot| unsafe { slot.replace(sleeper) });
        self.state.store(state, Release);
        drop(previous);
        true
    }

    fn stand(&self) {
        let _ = self.state.compare_exchange(ASLEEP, IDLE, Relaxed, Relaxed);
    }

    /// A held seat is skipped: either another notifier is waking it, or its waiter has yet to arm the
    /// handshake and check the condition.
    fn rouse(&self) -> Option<Sleeper> {
        self.state.compare_exchange(ASLEEP, HELD, Acquire, Relaxed).ok()?;
        // SAFETY: the exchange gave us the seat.
        let sleeper = self.sleeper.with_mut(|slot| match unsafe { &mut *slot } {
            // The seat keeps a handle, so that the notifier's is not the last and frees nothing.
            Some(Sleeper::Thread(thread)) => Some(Sleeper::Thread(thread.clone())),
            task => task.take(),
        });
        self.state.store(IDLE, Release);
        sleeper
    }
}
