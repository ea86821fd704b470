//! A queue of any number of waiting threads and tasks.

use std::collections::BTreeMap;
use std::mem;
use std::num::NonZeroU64;
use std::task::{Poll, Waker};
use std::time::Instant;

use crate::handshake::Handshake;
use crate::shim::Mutex;
use crate::{Sleeper, Spinner, park_until};

/// Wakes threads and tasks that wait for a condition, longest waiting first.
///
/// Make the condition true, with release ordering or under a lock, and then notify. Notifying takes
/// a lock only if somebody is asleep.
#[derive(Debug)]
pub struct Signal {
    handshake: Handshake,
    queue: Mutex<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    sleepers: BTreeMap<NonZeroU64, Sleeper>,
    issued: u64,
}

/// A waiter's place in one [`Signal`]'s queue; empty by default.
///
/// Give it to [`Signal::cancel`] when the wait is abandoned, or use a [`Listener`], which does.
#[derive(Debug, Default)]
pub struct Ticket(Option<NonZeroU64>);

impl Signal {
    /// A signal with no waiters.
    pub fn new() -> Self {
        Self { handshake: Handshake::new(), queue: Mutex::default() }
    }

    /// Wakes the waiter that has waited longest, if any.
    #[inline]
    pub fn notify_one(&self) {
        if self.handshake.has_sleepers() {
            self.wake_first();
        }
    }

    /// Wakes every waiter.
    #[inline]
    pub fn notify_all(&self) {
        if self.handshake.has_sleepers() {
            self.wake_all();
        }
    }

    #[cold]
    fn wake_first(&self) {
        if let Some((_, sleeper)) = self.remove(BTreeMap::pop_first) {
            sleeper.wake();
        }
    }

    #[cold]
    fn wake_all(&self) {
        self.remove(mem::take).into_values().for_each(Sleeper::wake);
    }

    /// Takes sleepers out, to be woken or dropped after the lock is released: a waker can run any code.
    fn remove<T>(&self, take: impl FnOnce(&mut BTreeMap<NonZeroU64, Sleeper>) -> T) -> T {
        let mut queue = self.queue.lock();
        let taken = take(&mut queue.sleepers);
        if queue.sleepers.is_empty() {
            self.handshake.disarm();
        }
        taken
    }

    /// Queues `sleeper`, or replaces the one that `ticket` has queued. Check the condition after this
    /// and before sleeping.
    pub fn enlist(&self, ticket: &mut Ticket, sleeper: Sleeper) {
        let mut queue = self.queue.lock();
        let id = *ticket.0.get_or_insert_with(|| {
            queue.issued += 1;
            NonZeroU64::MIN.saturating_add(queue.issued)
        });
        let replaced = queue.sleepers.insert(id, sleeper);
        self.handshake.arm();
        drop(queue);
        drop(replaced);
    }

    /// Leaves the queue. Returns `true` if this waiter had been notified, in which case it must check
    /// the condition or notify another.
    #[inline]
    pub fn withdraw(&self, ticket: &mut Ticket) -> bool {
        ticket.0.take().is_some_and(|id| self.remove(|sleepers| sleepers.remove(&id)).is_none())
    }

    /// Leaves the queue, and passes on a notification that this waiter will not use.
    #[inline]
    pub fn cancel(&self, ticket: &mut Ticket) {
        if self.withdraw(ticket) {
            self.wake_first();
        }
    }

    /// Blocks until `attempt` gives a value, or returns `None` at the deadline.
    pub fn wait<T>(
        &self,
        spinner: &Spinner,
        deadline: Option<Instant>,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let mut backoff = spinner.start(deadline);
        let value = attempt()
            .or_else(|| backoff.retry(&mut attempt))
            .or_else(|| self.sleep(deadline, attempt));
        spinner.finish(&backoff);
        value
    }

    /// [`wait`](Self::wait) without spinning first.
    pub fn sleep<T>(
        &self,
        deadline: Option<Instant>,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let mut listener = self.listener();
        loop {
            match self.attempt(&mut listener.ticket, Sleeper::current_thread, &mut attempt) {
                None if park_until(deadline) => {}
                outcome => return outcome,
            }
        }
    }

    /// Runs `attempt`, and if it fails has `waker` woken by a later notification. Polling again with
    /// the same ticket adds no second waiter.
    #[inline]
    pub fn poll<T>(
        &self,
        ticket: &mut Ticket,
        waker: &Waker,
        attempt: impl FnMut() -> Option<T>,
    ) -> Poll<T> {
        self.attempt(ticket, || Sleeper::Task(waker.clone()), attempt)
            .map_or(Poll::Pending, Poll::Ready)
    }

    /// A [`Ticket`] that cancels itself when dropped.
    #[inline]
    pub fn listener(&self) -> Listener<'_> {
        Listener { signal: self, ticket: Ticket::default() }
    }

    #[inline]
    fn attempt<T>(
        &self,
        ticket: &mut Ticket,
        sleeper: impl FnOnce() -> Sleeper,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        self.withdraw(ticket);
        attempt().or_else(|| {
            self.enlist(ticket, sleeper());
            // A notification since `enlist` may be for something that this attempt did not take.
            attempt().inspect(|_| self.cancel(ticket))
        })
    }
}

impl Default for Signal {
    fn default() -> Self {
        Self::new()
    }
}

/// A task's wait on a [`Signal`]. Dropping it passes an unused notification on.
#[derive(Debug)]
pub struct Listener<'a> {
    signal: &'a Signal,
    ticket: Ticket,
}

impl Listener<'_> {
    /// See [`Signal::poll`].
    #[inline]
    pub fn poll<T>(&mut self, waker: &Waker, attempt: impl FnMut() -> Option<T>) -> Poll<T> {
        self.signal.poll(&mut self.ticket, waker, attempt)
    }
}

impl Drop for Listener<'_> {
    #[inline]
    fn drop(&mut self) {
        self.signal.cancel(&mut self.ticket);
    }
}
