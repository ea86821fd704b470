//! What the handles share: one kind of channel or the other, and how many handles there are.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{self, AssertUnwindSafe, RefUnwindSafe, UnwindSafe};
use std::task::Waker;
use std::time::Duration;

use tightloop_sync::shim::Arc;
use tightloop_sync::shim::atomic::AtomicUsize;
use tightloop_sync::shim::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use tightloop_sync::{Spinner, Wait, deadline_after};

use super::error::Refusal;
use super::queue::Queue;
use super::rendezvous::Rendezvous;
use super::segment::Cursor;
use super::wait::{self, Role, Side, Waitable};
use crate::machine::{Gap, arc_in_place, seldom};
use crate::waiters::Ticket;

#[repr(C)]
pub(crate) struct Channel<T> {
    pub(super) capacity: Option<usize>,
    flavor: Flavor<T>,
    sides: [Handles; 2],
}

/// With a tag of its own, since a niche could be in a cache line that one end keeps writing.
#[allow(clippy::large_enum_variant, reason = "a box would add a load to every call")]
#[repr(u8)]
enum Flavor<T> {
    Queue(Queue<T>),
    Rendezvous(Box<Rendezvous<T>>),
}

#[repr(C)]
struct Handles {
    _gap: Gap<56>,
    count: AtomicUsize,
    spinner: Spinner,
}

// No foreign code runs while the channel is being changed.
impl<T> UnwindSafe for Channel<T> {}
impl<T> RefUnwindSafe for Channel<T> {}

/// Calls a method that both kinds have.
macro_rules! either {
    ($channel:ident.$method:ident($($argument:expr),*)) => {
        match &$channel.flavor {
            Flavor::Queue(queue) => queue.$method($($argument),*),
            Flavor::Rendezvous(rendezvous) => rendezvous.$method($($argument),*),
        }
    };
}

impl<T> Channel<T> {
    pub(super) fn new(capacity: Option<usize>, wait: Wait) -> Arc<Self> {
        let handles = || Handles {
            _gap: Gap::new(),
            count: AtomicUsize::new(1),
            spinner: Spinner::new(wait),
        };
        // Joining the branches any earlier would copy the queue.
        let channel = match capacity {
            Some(0) => arc_in_place(|| {
                let flavor = Flavor::Rendezvous(Box::new(Rendezvous::new()));
                Self { sides: [handles(), handles()], capacity, flavor }
            }),
            _ => {
                let limit = capacity.unwrap_or(usize::MAX);
                let cursors = Cursor::pair(limit);
                arc_in_place(move || Self {
                    sides: [handles(), handles()],
                    capacity,
                    flavor: Flavor::Queue(Queue::new(limit, cursors)),
                })
            }
        };
        #[cfg(tightloop_loom)]
        let channel = Arc::from_std(channel);
        channel
    }

    /// Sends `value`, or gives it to `refused`.
    #[inline(always)]
    pub(super) fn try_send<E>(
        &self,
        value: T,
        refused: impl FnOnce(Refusal, T) -> E,
    ) -> Result<(), E> {
        let (refusal, value) = match &self.flavor {
            Flavor::Queue(queue) => match queue.vacant() {
                Ok(slot) => {
                    slot.fill(value);
                    return Ok(());
                }
                Err(refusal) => (refusal, value),
            },
            Flavor::Rendezvous(rendezvous) => match rendezvous.try_send(value) {
                Ok(()) => return Ok(()),
                Err(failure) => failure,
            },
        };
        Err(refused(refusal, value))
    }

    /// Sends what is in `value`, or leaves it there.
    #[inline(always)]
    pub(super) fn attempt_send(&self, value: &mut Option<T>) -> Result<(), Refusal> {
        let take =
            |value: &mut Option<T>| value.take().expect("a send was polled after it completed");
        match &self.flavor {
            Flavor::Queue(queue) => queue.vacant()?.fill(take(value)),
            Flavor::Rendezvous(rendezvous) => {
                seldom();
                if let Err((refusal, back)) = rendezvous.try_send(take(value)) {
                    *value = Some(back);
                    return Err(refusal);
                }
            }
        }
        Ok(())
    }

    /// An attempt by a caller that will wait if it fails.
    #[inline(always)]
    pub(super) fn attempt_recv(&self) -> Result<T, Refusal> {
        self.try_recv(false, |refusal| refusal)
    }

    /// `last` is for a caller that will not wait.
    #[inline(always)]
    pub(crate) fn try_recv<E>(&self, last: bool, error: impl FnOnce(Refusal) -> E) -> Result<T, E> {
        match &self.flavor {
            Flavor::Queue(queue) => match queue.filled() {
                Ok(slot) => slot.take(Ok),
                Err(refusal) => Err(error(refusal)),
            },
            Flavor::Rendezvous(rendezvous) => {
                seldom();
                rendezvous.try_recv(last).map_err(error)
            }
        }
    }

    #[inline(always)]
    pub(super) fn send<E>(
        &self,
        value: T,
        timeout: Option<Duration>,
        refused: impl FnOnce(Refusal, T) -> E,
    ) -> Result<(), E> {
        if let Flavor::Queue(queue) = &self.flavor
            && let Ok(slot) = queue.vacant()
        {
            slot.fill(value);
            return Ok(());
        }
        self.send_waiting((timeout, value)).map_err(|(refusal, value)| refused(refusal, value))
    }

    /// The tuple makes this path copy a large value, so that the quick one may build it in its slot.
    #[cold]
    #[inline(never)]
    fn send_waiting(&self, (timeout, value): (Option<Duration>, T)) -> Result<(), (Refusal, T)> {
        let deadline = timeout.and_then(deadline_after);
        match &self.flavor {
            Flavor::Queue(queue) => {
                match wait::retry(self, Side::Send, deadline, || queue.vacant()) {
                    Ok(slot) => {
                        slot.fill(value);
                        Ok(())
                    }
                    Err(refusal) => Err((refusal, value)),
                }
            }
            Flavor::Rendezvous(rendezvous) => {
                let sleep = || wait::sleep(self, Side::Send, deadline);
                rendezvous.send(value, self.pacing(Side::Send).0, deadline, sleep)
            }
        }
    }

    #[inline(always)]
    pub(super) fn recv<E>(
        &self,
        timeout: Option<Duration>,
        error: impl FnOnce(Refusal) -> E,
    ) -> Result<T, E> {
        if let Flavor::Queue(queue) = &self.flavor
            && let Ok(slot) = queue.filled()
        {
            return slot.take(Ok);
        }
        self.recv_waiting(timeout, error)
    }

    #[cold]
    #[inline(never)]
    fn recv_waiting<E>(
        &self,
        timeout: Option<Duration>,
        error: impl FnOnce(Refusal) -> E,
    ) -> Result<T, E> {
        let deadline = timeout.and_then(deadline_after);
        match &self.flavor {
            Flavor::Queue(queue) => {
                match wait::retry(self, Side::Recv, deadline, || queue.filled()) {
                    Ok(slot) => slot.take(Ok),
                    Err(refusal) => Err(error(refusal)),
                }
            }
            Flavor::Rendezvous(at) => match at.recv_spinning(self.pacing(Side::Recv).0, deadline) {
                Err(Refusal::NotNow) => {
                    wait::retry(self, Side::Recv, deadline, || at.try_recv(false))
                }
                outcome => outcome,
            }
            .map_err(error),
        }
    }

    /// Sends as many of `values` as there is room for, and fails only if that is none of them.
    pub(super) fn try_send_batch(&self, values: &mut VecDeque<T>) -> Result<usize, Refusal> {
        in_turns(values.len(), |_| match &self.flavor {
            Flavor::Queue(queue) => queue.try_send_some(values),
            Flavor::Rendezvous(rendezvous) => {
                let value = values.pop_front().expect("a value is left");
                rendezvous.try_send(value).map(|()| 1).map_err(|(refusal, value)| {
                    values.push_front(value);
                    refusal
                })
            }
        })
    }

    /// Receives what is there, up to `limit`, and fails only if that is nothing.
    pub(super) fn try_recv_batch(
        &self,
        into: &mut Vec<T>,
        limit: usize,
        last: bool,
    ) -> Result<usize, Refusal> {
        in_turns(limit, |left| match &self.flavor {
            Flavor::Queue(queue) => queue.try_recv_some(into, left),
            Flavor::Rendezvous(rendezvous) => {
                into.push(rendezvous.try_recv(last && left == limit)?);
                Ok(1)
            }
        })
    }

    pub(super) fn send_evicting(&self, value: T) -> Result<Option<T>, T> {
        match (self.try_send(value, |refusal, value| (refusal, value)), &self.flavor) {
            (Ok(()), _) => Ok(None),
            (Err((Refusal::Closed, value)), _) => Err(value),
            (Err((_, value)), Flavor::Queue(queue)) => queue.send_evicting(value),
            (Err((_, value)), Flavor::Rendezvous(_)) => Ok(Some(value)),
        }
    }

    #[inline]
    pub(crate) fn try_reserve(&self) -> Result<(), Refusal> {
        either!(self.try_reserve())
    }

    #[inline]
    pub(super) fn send_reserved(&self, value: T) -> Result<(), T> {
        either!(self.send_reserved(value))
    }

    pub(super) fn release(&self) {
        either!(self.release())
    }

    pub(super) fn close(&self) -> bool {
        either!(self.close())
    }

    pub(super) fn is_closed(&self) -> bool {
        either!(self.is_closed())
    }

    pub(super) fn len(&self) -> usize {
        either!(self.len())
    }

    pub(super) fn add_handle(&self, side: Side) {
        // The handle's `Arc` aborts long before this could overflow.
        self.sides[side as usize].count.fetch_add(1, Relaxed);
    }

    /// The last handle of either side closes the channel, and the last receiver empties it.
    pub(super) fn remove_handle(&self, side: Side) {
        let count = &self.sides[side as usize].count;
        // Nobody can clone a handle that is being dropped, so a count of 1 is final.
        if count.load(Acquire) > 1 && count.fetch_sub(1, AcqRel) > 1 {
            return;
        }
        match (&self.flavor, side) {
            (Flavor::Queue(queue), Side::Send) => _ = queue.close_back(),
            _ => _ = self.close(),
        }
        if side == Side::Recv && self.len() > 0 {
            self.discard();
        }
    }

    /// Drops every queued value, and then resumes the first panic of their destructors.
    fn discard(&self) {
        let mut first_panic = None;
        let drop_all = || while self.attempt_recv().is_ok() {};
        while let Err(panic) = panic::catch_unwind(AssertUnwindSafe(drop_all)) {
            first_panic.get_or_insert(panic);
        }
        if let Some(panic) = first_panic.filter(|_| !std::thread::panicking()) {
            panic::resume_unwind(panic);
        }
    }

    pub(super) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("len", &self.len())
            .field("capacity", &self.capacity)
            .field("closed", &self.is_closed())
            .finish()
    }
}

/// Repeats `turn`, which is told how much is left, until `total` is done or it fails.
fn in_turns(
    total: usize,
    mut turn: impl FnMut(usize) -> Result<usize, Refusal>,
) -> Result<usize, Refusal> {
    let mut done = 0;
    while done < total {
        match turn(total - done) {
            Ok(count) => done += count,
            Err(refusal) if done == 0 => return Err(refusal),
            Err(_) => break,
        }
    }
    Ok(done)
}

impl<T> Waitable for Channel<T> {
    #[inline]
    fn available(&self, side: Side) -> usize {
        either!(self.available(side))
    }

    #[inline]
    fn pacing(&self, side: Side) -> (&Spinner, usize) {
        (&self.sides[side as usize].spinner, self.capacity.unwrap_or(usize::MAX))
    }

    #[inline]
    fn is_streaming_to(&self, side: Side) -> bool {
        matches!(&self.flavor, Flavor::Queue(queue) if queue.is_streaming_to(side))
    }

    #[inline(never)]
    fn enlist(&self, side: Side, waker: Waker, role: &Role) -> Option<Ticket> {
        let ticket = either!(self.enlist(side, waker, role));
        // Loom would otherwise let the caller retry for ever on a stale view of the other end.
        #[cfg(tightloop_loom)]
        if ticket.is_none() {
            tightloop_sync::shim::thread::yield_now();
        }
        ticket
    }

    #[inline(never)]
    fn withdraw(&self, side: Side, ticket: Ticket, expected: bool) -> bool {
        match &self.flavor {
            Flavor::Queue(queue) => queue.withdraw(side, ticket),
            Flavor::Rendezvous(rendezvous) => rendezvous.withdraw(side, ticket, expected),
        }
    }

    fn unblock(&self, side: Side, ticket: Ticket) {
        match &self.flavor {
            Flavor::Queue(queue) => queue.unblock(side, ticket),
            Flavor::Rendezvous(rendezvous) => _ = rendezvous.withdraw(side, ticket, true),
        }
    }

    fn pass_on(&self, side: Side) {
        match &self.flavor {
            Flavor::Queue(queue) => queue.wake(side, queue.available(side).min(1)),
            Flavor::Rendezvous(rendezvous) => rendezvous.pass_on(side),
        }
    }
}

/// The methods and traits that both handles have.
macro_rules! handle {
    ($handle:ident, $side:expr) => {
        impl<T> $handle<T> {
            /// Closes the channel for every handle. Returns whether it was open.
            ///
            /// Sends fail from now on, and receives once the queued values have been taken.
            pub fn close(&self) -> bool {
                self.channel.close()
            }

            /// Whether the channel is closed. Values may still be queued.
            pub fn is_closed(&self) -> bool {
                self.channel.is_closed()
            }

            /// How many values are queued.
            pub fn len(&self) -> usize {
                self.channel.len()
            }

            /// Whether no value is queued.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// How many values can be queued, or `None` if there is no limit.
            pub fn capacity(&self) -> Option<usize> {
                self.channel.capacity
            }

            /// Whether both handles belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                Arc::ptr_eq(&self.channel, &other.channel)
            }
        }

        impl<T> Clone for $handle<T> {
            fn clone(&self) -> Self {
                let clone = Self::new(self.channel.clone());
                self.channel.add_handle($side);
                clone
            }
        }

        impl<T> std::fmt::Debug for $handle<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.channel.describe(stringify!($handle), f)
            }
        }
    };
}
pub(super) use handle;
