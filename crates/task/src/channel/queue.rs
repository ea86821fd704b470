//! Bounded and unbounded channels: a single-producer single-consumer queue with a lock at each end.
//!
//! The ends meet only through their published positions, and each reads the other's only when it has
//! used up what it last saw. Whoever waits is listed under the *other* end's lock, so that end finds
//! it with a plain load, and no wake-up can fall between a check and a sleep.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::task::Waker;

use tightloop_sync::shim::atomic::Ordering::{Acquire, Relaxed, Release};
use tightloop_sync::shim::atomic::{AtomicBool, AtomicUsize};

use super::error::Refusal;
use super::segment::{Cursor, Cursors, Spare};
use super::wait::{Role, Side};
use crate::lock::{Guard, Lock};
use crate::machine::{Gap, count_cores, seldom};
use crate::waiters::{Ticket, Waiters};

/// The most values that a batch moves in one turn of a lock, which keeps turns short.
const BATCH_TURN: usize = 1024;
/// How many woken threads one side may have on their way. The other cores are for the other side.
static MAX_ROUSED: LazyLock<usize> =
    LazyLock::new(|| if cfg!(tightloop_loom) { 1 } else { count_cores() / 2 });

/// Processors fetch cache lines in pairs, so what different threads write is about 128 bytes apart.
/// The line of waiters, which is seldom touched, makes up part of that.
#[repr(C)]
pub(super) struct Queue<T> {
    capacity: usize,
    spare: Spare<T>,
    _before_back: Gap<96>,
    back: Lock<End<T>>,
    _before_tail: Gap<80>,
    tail: Tail,
    _before_head: Gap<120>,
    /// The front's position.
    head: AtomicUsize,
    _before_front: Gap<120>,
    front: Lock<End<T>>,
}

#[repr(C)]
struct End<T> {
    /// Slots up to this position are in the cursor's segment and known to be ready for this end.
    stop: usize,
    cursor: Cursor<T>,
    /// Blocked threads that have been woken from `waiters` and have yet to run.
    roused: u32,
    /// So many are that more would only queue for a core. They wake the next when they do run.
    saturated: bool,
    /// Those who wait for this end to move: receivers at the back, senders at the front.
    waiters: Waiters<Waiter>,
}

/// A waker, and what a queue needs to know of its [`Role`].
struct Waiter {
    waker: Waker,
    is_blocked: bool,
    is_sure_to_act: bool,
}

/// What the back publishes, always under its lock.
struct Tail {
    position: AtomicUsize,
    /// Room that permits hold.
    reserved: AtomicUsize,
    closed: AtomicBool,
}

impl<T> End<T> {
    #[inline]
    fn new(cursor: Cursor<T>) -> Lock<Self> {
        Lock::new(Self { stop: 0, cursor, roused: 0, saturated: false, waiters: Waiters::new() })
    }

    /// Whether moving this end should wake somebody.
    #[inline(always)]
    fn is_awaited(&self) -> bool {
        if self.waiters.is_empty() {
            return false;
        }
        seldom();
        !self.saturated
    }

    #[inline(always)]
    fn next_to_wake(&mut self) -> Option<Waiter> {
        if self.saturated {
            return None;
        }
        let waiter = self.waiters.pop()?;
        if waiter.is_blocked {
            self.roused += 1;
            self.saturated = self.roused as usize >= *MAX_ROUSED;
        }
        Some(waiter)
    }

    #[inline(always)]
    fn ready(&self) -> usize {
        self.stop.wrapping_sub(self.cursor.position)
    }

    fn allow(&mut self, slots: usize) {
        self.stop = self.cursor.position.wrapping_add(slots.min(self.cursor.run()));
    }
}

impl<T> Queue<T> {
    #[inline(always)]
    pub(super) fn new(capacity: usize, (back, front, spare): Cursors<T>) -> Self {
        let (position, reserved) = (AtomicUsize::new(0), AtomicUsize::new(0));
        Self {
            capacity,
            spare,
            _before_back: Gap::new(),
            back: End::new(back),
            _before_tail: Gap::new(),
            tail: Tail { position, reserved, closed: AtomicBool::new(false) },
            _before_head: Gap::new(),
            // With a constant 0, the compiler would copy it and both gaps from the stack.
            head: AtomicUsize::new(front.position),
            _before_front: Gap::new(),
            front: End::new(front),
        }
    }

    /// Holds the back, if there is room.
    #[inline(always)]
    pub(super) fn vacant(&self) -> Result<Vacant<'_, T>, Refusal> {
        let mut back = self.back.lock();
        self.find_room(&mut back)?;
        Ok(Vacant { queue: self, back })
    }

    /// Holds the front, if there is a value.
    #[inline(always)]
    pub(super) fn filled(&self) -> Result<Filled<'_, T>, Refusal> {
        let mut front = self.front.lock();
        self.find_values(&mut front)?;
        let alarm = Alarm(front.is_awaited().then_some(self));
        Ok(Filled { head: &self.head, front, _alarm: alarm })
    }

    /// Sends at least one of `values`, which is not empty.
    pub(super) fn try_send_some(&self, values: &mut VecDeque<T>) -> Result<usize, Refusal> {
        let (count, awaited) = self.back.with(|back| {
            self.find_room(back)?;
            let count = back.ready().min(values.len()).min(BATCH_TURN);
            // SAFETY: `count` slots are ready.
            values.drain(..count).for_each(|value| _ = unsafe { back.cursor.write(value) });
            self.tail.position.store(back.cursor.position, Release);
            Ok((count, back.is_awaited()))
        })?;
        if awaited {
            self.wake(Side::Recv, count);
        }
        Ok(count)
    }

    /// Receives from one value to `limit`, which is not 0.
    pub(super) fn try_recv_some(&self, into: &mut Vec<T>, limit: usize) -> Result<usize, Refusal> {
        let (count, awaited) = self.front.with(|front| {
            self.find_values(front)?;
            let count = front.ready().min(limit).min(BATCH_TURN);
            // SAFETY: `count` slots are ready.
            into.extend((0..count).map(|_| unsafe { front.cursor.read() }));
            self.head.store(front.cursor.position, Release);
            Ok((count, front.is_awaited()))
        })?;
        if awaited {
            self.wake(Side::Send, count);
        }
        Ok(count)
    }

    /// Holds both ends, so that the room that eviction makes goes to this value and no other.
    pub(super) fn send_evicting(&self, value: T) -> Result<Option<T>, T> {
        let mut back = self.back.lock();
        let evicted = match self.find_room(&mut back) {
            Ok(()) => None,
            Err(Refusal::Closed) => return Err(value),
            Err(Refusal::NotNow) => {
                let mut front = self.front.lock();
                match self.find_room(&mut back) {
                    Ok(()) => None,
                    // Permits hold all the room, so the new value is also the oldest.
                    Err(_) if self.find_values(&mut front).is_err() => return Ok(Some(value)),
                    Err(_) => Filled { head: &self.head, front, _alarm: Alarm(None) }.take(Some),
                }
            }
        };
        self.find_room(&mut back).expect("there was room, or eviction made some");
        Vacant { queue: self, back }.fill(value);
        Ok(evicted)
    }

    pub(super) fn try_reserve(&self) -> Result<(), Refusal> {
        self.back.with(|back| {
            self.find_room(back)?;
            back.allow(back.ready() - 1);
            self.add_reserved(1);
            Ok(())
        })
    }

    pub(super) fn send_reserved(&self, value: T) -> Result<(), T> {
        let mut back = self.back.lock();
        // First, or `available` could count this value twice and let a sender sleep beside room.
        self.add_reserved(-1);
        if self.find_room(&mut back).is_err() {
            return Err(value);
        }
        Vacant { queue: self, back }.fill(value);
        Ok(())
    }

    pub(super) fn release(&self) {
        self.back.with(|_| self.add_reserved(-1));
        self.wake(Side::Send, 1);
    }

    fn add_reserved(&self, change: isize) {
        let reserved = &self.tail.reserved;
        reserved.store(reserved.load(Relaxed).wrapping_add_signed(change), Relaxed);
    }

    /// On success a slot is ready.
    #[inline(always)]
    fn find_room(&self, back: &mut End<T>) -> Result<(), Refusal> {
        if back.ready() == 0 { self.look_at_front(back) } else { Ok(()) }
    }

    #[cold]
    fn look_at_front(&self, back: &mut End<T>) -> Result<(), Refusal> {
        if self.tail.closed.load(Relaxed) {
            return Err(Refusal::Closed);
        }
        let queued = back.cursor.position.wrapping_sub(self.head.load(Acquire));
        let room = self.capacity - queued - self.tail.reserved.load(Relaxed);
        if room == 0 {
            return Err(Refusal::NotNow);
        }
        if back.cursor.run() == 0 {
            back.cursor.extend(&self.spare);
        }
        // SAFETY: the front's position shows this much room.
        let run = unsafe { back.cursor.claim(room) };
        back.allow(run);
        Ok(())
    }

    /// On success a slot is ready.
    #[inline(always)]
    fn find_values(&self, front: &mut End<T>) -> Result<(), Refusal> {
        if front.ready() == 0 { self.look_at_back(front) } else { Ok(()) }
    }

    #[inline(always)]
    fn look_at_back(&self, front: &mut End<T>) -> Result<(), Refusal> {
        let position = front.cursor.position;
        let look = || self.tail.position.load(Acquire).wrapping_sub(position);
        let mut queued = look();
        if queued == 0 {
            seldom();
            if !self.is_closed() {
                return Err(Refusal::NotNow);
            }
            // The last value is published before the channel closes, but maybe since that look.
            queued = look();
            if queued == 0 {
                return Err(Refusal::Closed);
            }
        }
        if front.cursor.run() == 0 {
            seldom();
            // SAFETY: the back has published this position.
            unsafe { front.cursor.follow(&self.spare) };
        }
        front.allow(front.cursor.fetch(queued));
        Ok(())
    }

    /// Returns whether it was open.
    pub(super) fn close(&self) -> bool {
        let was_open = self.close_back();
        if was_open {
            wake_all(&self.front);
        }
        was_open
    }

    /// [`close`](Self::close) when no sender can be waiting.
    pub(super) fn close_back(&self) -> bool {
        if self.is_closed() {
            return false;
        }
        let (was_open, awaited) = self.back.with(|back| {
            back.allow(0);
            let was_open = !self.tail.closed.load(Relaxed);
            self.tail.closed.store(true, Release);
            (was_open, !back.waiters.is_empty())
        });
        if awaited {
            wake_all(&self.back);
        }
        was_open
    }

    pub(super) fn is_closed(&self) -> bool {
        self.tail.closed.load(Acquire)
    }

    pub(super) fn len(&self) -> usize {
        let head = self.head.load(Acquire);
        self.tail.position.load(Acquire).wrapping_sub(head).min(self.capacity)
    }

    /// How many attempts on `side` would succeed; at least 1 once closed. Under the lock of that
    /// side's waiters it is never too low, unless a wake-up is on its way.
    #[inline]
    pub(super) fn available(&self, side: Side) -> usize {
        let found = match side {
            Side::Recv => self.len(),
            Side::Send => {
                (self.capacity - self.len()).saturating_sub(self.tail.reserved.load(Relaxed))
            }
        };
        if found == 0 { self.is_closed().into() } else { found }
    }

    #[inline]
    fn awaited_by(&self, side: Side) -> &Lock<End<T>> {
        match side {
            Side::Recv => &self.back,
            Side::Send => &self.front,
        }
    }

    /// Whether the end that `side` waits for seems to be in full flow on another thread.
    #[inline]
    pub(super) fn is_streaming_to(&self, side: Side) -> bool {
        self.awaited_by(side).is_busy_elsewhere()
    }

    #[inline(always)]
    pub(super) fn enlist(&self, side: Side, waker: Waker, role: &Role) -> Option<Ticket> {
        // A waker that is refused is dropped after this guard, since that may run any code.
        let mut end = self.awaited_by(side).lock();
        if self.available(side) > 0 {
            return None;
        }
        let is_blocked = matches!(role, Role::Blocked);
        Some(end.waiters.push(Waiter { waker, is_blocked, is_sure_to_act: role.is_sure_to_act() }))
    }

    /// Returns whether the waiter had been woken.
    #[inline]
    pub(super) fn withdraw(&self, side: Side, ticket: Ticket) -> bool {
        self.awaited_by(side).with(|end| end.waiters.remove(ticket)).is_none()
    }

    /// [`withdraw`](Self::withdraw) for [`Role::Blocked`]. The caller will take one of what is there,
    /// and this makes up for the wake-ups that were held back for the rest.
    pub(super) fn unblock(&self, side: Side, ticket: Ticket) {
        let owed = self.awaited_by(side).with(|end| {
            if end.waiters.remove(ticket).is_some() {
                return 0;
            }
            // Closing wakes threads without counting them.
            end.roused = end.roused.saturating_sub(1);
            let held_back = std::mem::take(&mut end.saturated) && end.is_awaited();
            if held_back { self.available(side).saturating_sub(1) } else { 0 }
        });
        self.wake(side, owed);
    }

    /// Wakes waiters on `side` until `count` of them are sure to act, or will see to that.
    #[cold]
    #[inline(never)]
    pub(super) fn wake(&self, side: Side, mut count: usize) {
        while count > 0
            && let Some(waiter) = self.awaited_by(side).with(End::next_to_wake)
        {
            count -= usize::from(waiter.is_sure_to_act);
            waiter.waker.wake();
        }
    }
}

fn wake_all<T>(end: &Lock<End<T>>) {
    while let Some(waiter) = end.with(|end| end.waiters.pop()) {
        waiter.waker.wake();
    }
}

/// The back, with a slot ready.
///
/// This and [`Filled`] keep values out of the results that are passed about, where the compiler would
/// copy a large one several times.
pub(super) struct Vacant<'a, T> {
    queue: &'a Queue<T>,
    back: Guard<'a, End<T>>,
}

impl<T> Vacant<'_, T> {
    #[inline(always)]
    pub(super) fn fill(self, value: T) {
        let Self { queue, mut back } = self;
        // SAFETY: a slot is ready.
        let position = unsafe { back.cursor.write(value) };
        queue.tail.position.store(position, Release);
        let awaited = back.is_awaited();
        drop(back);
        if awaited {
            queue.wake(Side::Recv, 1);
        }
    }
}

/// The front, with a slot ready. Dropping it publishes the position, unlocks, and then wakes.
pub(super) struct Filled<'a, T> {
    head: &'a AtomicUsize,
    front: Guard<'a, End<T>>,
    _alarm: Alarm<'a, T>,
}

impl<T> Filled<'_, T> {
    /// Gives the value to `wrap`, a constructor such as `Ok`.
    #[inline(always)]
    pub(super) fn take<R>(mut self, wrap: impl FnOnce(T) -> R) -> R {
        // SAFETY: a slot is ready.
        wrap(unsafe { self.front.cursor.read() })
    }
}

impl<T> Drop for Filled<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.head.store(self.front.cursor.position, Release);
    }
}

/// Wakes a sender when dropped.
struct Alarm<'a, T>(Option<&'a Queue<T>>);

impl<T> Drop for Alarm<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(queue) = self.0 {
            queue.wake(Side::Send, 1);
        }
    }
}

impl<T> Drop for Queue<T> {
    /// The last receiver has dropped the values.
    fn drop(&mut self) {
        // SAFETY: the queue is not used again.
        unsafe { self.front.get_mut().cursor.free_all() };
    }
}
