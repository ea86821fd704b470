//! Turning attempts into blocking and async calls, once for both sides and every kind of channel.
//!
//! Each value or free slot wakes one waiter. A waiter that was woken either makes an attempt after
//! leaving the line, or passes the wake-up on.

use std::task::{Context, Poll};
use std::time::Instant;

use tightloop_sync::shim::Arc;
use tightloop_sync::shim::atomic::AtomicUsize;
use tightloop_sync::shim::atomic::Ordering::{AcqRel, Acquire};
use tightloop_sync::{Sleeper, Spinner, park_until};

use super::error::Refusal;
use crate::budget;
use crate::waiters::Ticket;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Send,
    Recv,
}

pub(crate) struct Waiter {
    pub(crate) sleeper: Sleeper,
    pub(crate) role: Role,
}

pub(crate) enum Role {
    /// A single call.
    Call,
    /// A stream, which cannot tell when its caller has lost interest.
    Stream,
    /// An arm of a select that has a rendezvous among its channels.
    Arm(Claim, usize),
}

impl Waiter {
    pub(super) fn is_sure_to_act(&self) -> bool {
        !matches!(self.role, Role::Stream)
    }

    pub(super) fn claim(&self) -> Option<&Claim> {
        match &self.role {
            Role::Arm(claim, _) => Some(claim),
            _ => None,
        }
    }
}

/// Lets at most one rendezvous sender hand a value to a waiting select.
#[derive(Clone)]
pub(crate) struct Claim(Arc<AtomicUsize>);

impl Claim {
    const OPEN: usize = usize::MAX;
    const SETTLED: usize = usize::MAX - 1;

    pub(crate) fn new() -> Self {
        Self(Arc::new(AtomicUsize::new(Self::OPEN)))
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.load(Acquire) == Self::OPEN
    }

    /// Fails with what the claim already holds.
    pub(super) fn take(&self, arm: usize) -> Result<usize, usize> {
        self.0.compare_exchange(Self::OPEN, arm, AcqRel, Acquire)
    }

    /// Refuses later claims, and returns the arm that was claimed. Call it once.
    pub(crate) fn settle(&self) -> Option<usize> {
        self.take(Self::SETTLED).err()
    }
}

/// A channel, as its waiters see it.
pub(crate) trait Waitable {
    /// A guess, without locking, at how many attempts would succeed.
    fn available(&self, side: Side) -> usize;

    /// The side's spinner, and the capacity, which is 0 for a rendezvous.
    fn pacing(&self, side: Side) -> (&Spinner, usize);

    /// Joins the line, unless it is time for another attempt.
    fn enlist(&self, side: Side, waiter: Waiter) -> Option<Ticket>;

    /// Leaves the line, and returns whether this waiter had been woken. `expected` is false only for
    /// a select's arm that no sender has claimed.
    fn withdraw(&self, side: Side, ticket: Ticket, expected: bool) -> bool;

    /// Hands on a wake-up that will not be used.
    fn pass_on(&self, side: Side);
}

/// Blocks until an attempt is worth making. Returns `false` if that attempt is the last in time.
fn block(channel: &impl Waitable, side: Side, deadline: Option<Instant>) -> bool {
    let (spinner, capacity) = channel.pacing(side);
    let mut backoff = spinner.start(deadline);
    // At a rendezvous, only a listed waiter can be met.
    let found = (capacity > 0)
        .then(|| backoff.retry(|| Some(channel.available(side)).filter(|&found| found > 0)))
        .flatten();
    if found.is_none() {
        sleep(channel, side, deadline);
    }
    spinner.finish_batch(&backoff, found.unwrap_or(0), capacity);
    in_time(deadline)
}

pub(crate) fn in_time(deadline: Option<Instant>) -> bool {
    deadline.is_none_or(|deadline| Instant::now() < deadline)
}

pub(super) fn sleep(channel: &impl Waitable, side: Side, deadline: Option<Instant>) {
    let waiter = Waiter { sleeper: Sleeper::current_thread(), role: Role::Call };
    if let Some(ticket) = channel.enlist(side, waiter) {
        park_until(deadline);
        channel.withdraw(side, ticket, true);
    }
}

/// After a failed attempt: waits and repeats it, while it says "not now" and there is time.
#[inline]
pub(super) fn retry<R>(
    channel: &impl Waitable,
    side: Side,
    deadline: Option<Instant>,
    mut attempt: impl FnMut() -> Result<R, Refusal>,
) -> Result<R, Refusal> {
    loop {
        let in_time = block(channel, side, deadline);
        match attempt() {
            Err(Refusal::NotNow) if in_time => {}
            outcome => return outcome,
        }
    }
}

/// Where an async call stands between polls.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Place {
    #[default]
    Fresh,
    Yielded,
    Listed(Ticket),
}

impl Place {
    /// [`retry`] for a task. `None` means closed.
    #[inline(always)]
    pub(super) fn poll<R>(
        &mut self,
        channel: &impl Waitable,
        (side, role): (Side, impl Fn() -> Role),
        cx: &Context<'_>,
        mut attempt: impl FnMut() -> Result<R, Refusal>,
    ) -> Poll<Option<R>> {
        let resumed = !matches!(self, Self::Fresh);
        if let Self::Listed(ticket) = std::mem::take(self) {
            channel.withdraw(side, ticket, true);
        } else if !resumed && !budget::spend(cx.waker()) {
            *self = Self::Yielded;
            return Poll::Pending;
        }
        loop {
            match attempt() {
                Err(Refusal::NotNow) => {}
                outcome => {
                    if resumed {
                        budget::renew();
                    }
                    return Poll::Ready(outcome.ok());
                }
            }
            let waiter = Waiter { sleeper: Sleeper::Task(cx.waker().clone()), role: role() };
            if let Some(ticket) = channel.enlist(side, waiter) {
                *self = Self::Listed(ticket);
                return Poll::Pending;
            }
        }
    }

    /// Gives up the wait.
    #[inline]
    pub(super) fn cancel(&mut self, channel: &impl Waitable, side: Side) {
        if let Self::Listed(ticket) = std::mem::take(self)
            && channel.withdraw(side, ticket, true)
        {
            channel.pass_on(side);
        }
    }
}

/// A [`Place`] that is given up when dropped.
pub(super) struct Call<'a, C: Waitable> {
    pub(super) channel: &'a C,
    side: Side,
    place: Place,
}

impl<'a, C: Waitable> Call<'a, C> {
    #[inline]
    pub(super) fn new(channel: &'a C, side: Side) -> Self {
        Self { channel, side, place: Place::Fresh }
    }

    #[inline(always)]
    pub(super) fn poll<R>(
        &mut self,
        cx: &Context<'_>,
        attempt: impl FnMut() -> Result<R, Refusal>,
    ) -> Poll<Option<R>> {
        self.place.poll(self.channel, (self.side, || Role::Call), cx, attempt)
    }

    pub(super) async fn retry<R>(
        mut self,
        mut attempt: impl FnMut() -> Result<R, Refusal>,
    ) -> Option<R> {
        std::future::poll_fn(|cx| self.poll(cx, &mut attempt)).await
    }
}

impl<C: Waitable> Drop for Call<'_, C> {
    #[inline]
    fn drop(&mut self) {
        self.place.cancel(self.channel, self.side);
    }
}
