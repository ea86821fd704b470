//! Turning attempts into blocking and async calls, once for both sides and every kind of channel.
//!
//! Each value or free slot wakes one waiter. A waiter that was woken either makes an attempt after
//! leaving the line, or passes the wake-up on.

use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use tightloop_sync::shim::atomic::AtomicUsize;
use tightloop_sync::shim::atomic::Ordering::{AcqRel, Acquire};
use tightloop_sync::shim::{Arc, spin_loop};
use tightloop_sync::{Sleeper, Spinner, Wait, park_until};

use super::error::Refusal;
use crate::budget;
use crate::machine::seldom;
use crate::waiters::Ticket;

/// A task lingers for up to about 2 µs in all before it interrupts an end that is busy on another
/// thread. The interruption alone costs as much, and being woken by that end much more.
const LINGER_LOOKS: u32 = 4;
const LINGER_PAUSES: u32 = 32;
/// A smaller gain from lingering means that the other end is too slow to be worth it.
const WORTH_LINGERING: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Send,
    Recv,
}

/// Wakes the calling thread from [`park_until`]. Lines hold wakers rather than sleepers, because the
/// compiler passes a waker in registers, and a task's wait is short enough for that to show.
pub(crate) fn thread_waker() -> Waker {
    struct Parked(Sleeper);

    impl Wake for Parked {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.clone().wake();
        }
    }

    std::sync::Arc::new(Parked(Sleeper::current_thread())).into()
}

#[derive(Clone)]
pub(crate) enum Role {
    /// A thread in a single call, which is certain to run once woken.
    Blocked,
    /// A task's single call, or an arm of a select without a rendezvous.
    Call,
    /// A stream, which cannot tell when its caller has lost interest.
    Stream,
    /// An arm of a select that has a rendezvous among its channels.
    Arm(Claim, usize),
}

impl Role {
    #[inline]
    pub(super) fn is_sure_to_act(&self) -> bool {
        !matches!(self, Self::Stream)
    }

    pub(super) fn claim(&self) -> Option<&Claim> {
        match self {
            Self::Arm(claim, _) => Some(claim),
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

    /// A guess at whether the other side is in full flow on another thread.
    fn is_streaming_to(&self, side: Side) -> bool;

    /// Joins the line, unless it is time for another attempt.
    fn enlist(&self, side: Side, waker: Waker, role: &Role) -> Option<Ticket>;

    /// Leaves the line, and returns whether this waiter had been woken. `expected` is false only for
    /// a select's arm that no sender has claimed.
    fn withdraw(&self, side: Side, ticket: Ticket, expected: bool) -> bool;

    /// [`withdraw`](Self::withdraw) for [`Role::Blocked`], which must then make an attempt.
    fn unblock(&self, side: Side, ticket: Ticket);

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
    if let Some(ticket) = channel.enlist(side, thread_waker(), &Role::Blocked) {
        park_until(deadline);
        channel.unblock(side, ticket);
    }
}

/// A task's counterpart of [`block`]: its place in the line, unless an attempt is worth making.
#[inline(never)]
fn suspend(channel: &impl Waitable, side: Side, role: &Role, cx: &Context<'_>) -> Option<Ticket> {
    if channel.is_streaming_to(side) && channel.pacing(side).0.wait() != Wait::Park {
        for _ in 0..LINGER_LOOKS {
            (0..LINGER_PAUSES).for_each(|_| spin_loop());
            if channel.available(side) >= WORTH_LINGERING {
                return None;
            }
        }
    }
    channel.enlist(side, cx.waker().clone(), role)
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

/// Where an async call stands between polls: not begun, yielded ([`Ticket::NONE`]) or listed. It is
/// one word, so that futures are passed in registers.
#[derive(Debug, Default)]
pub(super) struct Place(Option<Ticket>);

impl Place {
    /// [`retry`] for a task. `None` means closed.
    #[inline(always)]
    pub(super) fn poll<R>(
        &mut self,
        channel: &impl Waitable,
        (side, role): (Side, &Role),
        cx: &Context<'_>,
        mut attempt: impl FnMut() -> Result<R, Refusal>,
    ) -> Poll<Option<R>> {
        let resumed = self.0.is_some();
        if resumed {
            seldom();
            self.leave(channel, side);
        } else if !budget::spend(cx.waker()) {
            self.0 = Some(Ticket::NONE);
            return Poll::Pending;
        }
        let outcome = match attempt() {
            Err(Refusal::NotNow) => {
                seldom();
                self.0 = suspend(channel, side, role, cx);
                if self.0.is_some() {
                    return Poll::Pending;
                }
                return self.poll_again(channel, (side, role), cx, attempt);
            }
            outcome => outcome.ok(),
        };
        if resumed {
            budget::renew();
        }
        Poll::Ready(outcome)
    }

    /// [`poll`](Self::poll), when it turns out not to have to wait. A loop there would crowd the caller's.
    #[cold]
    #[inline(never)]
    fn poll_again<R>(
        &mut self,
        channel: &impl Waitable,
        (side, role): (Side, &Role),
        cx: &Context<'_>,
        mut attempt: impl FnMut() -> Result<R, Refusal>,
    ) -> Poll<Option<R>> {
        loop {
            match attempt() {
                Err(Refusal::NotNow) => self.0 = suspend(channel, side, role, cx),
                outcome => return Poll::Ready(outcome.ok()),
            }
            if self.0.is_some() {
                return Poll::Pending;
            }
        }
    }

    /// Returns whether the channel had woken this call.
    #[inline(always)]
    fn leave(&mut self, channel: &impl Waitable, side: Side) -> bool {
        self.0
            .take()
            .is_some_and(|ticket| ticket != Ticket::NONE && channel.withdraw(side, ticket, true))
    }

    /// Gives up the wait.
    #[inline(always)]
    pub(super) fn cancel(&mut self, channel: &impl Waitable, side: Side) {
        if self.0.is_some() {
            self.abandon(channel, side);
        }
    }

    #[cold]
    fn abandon(&mut self, channel: &impl Waitable, side: Side) {
        if self.leave(channel, side) {
            channel.pass_on(side);
        }
    }
}

/// A [`Place`] that is given up when dropped.
pub(super) struct Call<'a, C: Waitable, const SENDS: bool> {
    pub(super) channel: &'a C,
    place: Place,
}

pub(super) type SendCall<'a, C> = Call<'a, C, true>;
pub(super) type RecvCall<'a, C> = Call<'a, C, false>;

impl<'a, C: Waitable, const SENDS: bool> Call<'a, C, SENDS> {
    const SIDE: Side = if SENDS { Side::Send } else { Side::Recv };

    #[inline]
    pub(super) fn new(channel: &'a C) -> Self {
        Self { channel, place: Place::default() }
    }

    #[inline(always)]
    pub(super) fn poll<R>(
        &mut self,
        cx: &Context<'_>,
        attempt: impl FnMut() -> Result<R, Refusal>,
    ) -> Poll<Option<R>> {
        self.place.poll(self.channel, (Self::SIDE, &Role::Call), cx, attempt)
    }

    pub(super) async fn retry<R>(
        mut self,
        mut attempt: impl FnMut() -> Result<R, Refusal>,
    ) -> Option<R> {
        std::future::poll_fn(|cx| self.poll(cx, &mut attempt)).await
    }
}

impl<C: Waitable, const SENDS: bool> Drop for Call<'_, C, SENDS> {
    #[inline(always)]
    fn drop(&mut self) {
        self.place.cancel(self.channel, Self::SIDE);
    }
}
