//! Running a select.
//!
//! It alternates between attempting its arms, one at a time and while listed nowhere, and waiting in
//! every channel's line. So exactly one arm commits.

use std::fmt;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tightloop_sync::{Backoff, deadline_after, park_until};

use super::arms::Arms;
use super::turn::Rotation;
use crate::budget;
use crate::channel::wait::{Claim, Role, Side, in_time, thread_waker};

/// The number and output of the arm that committed.
type Chosen<A> = (usize, <A as Arms>::Output);

/// One run of a select.
pub struct Driver<A: Arms, R> {
    arms: A,
    rotation: R,
    /// The arm to attempt first.
    first: usize,
    listed: bool,
    claim: Option<Claim>,
}

impl<A: Arms, R: Rotation> Driver<A, R> {
    /// A select between `arms`.
    #[inline(always)]
    pub fn new(arms: A, mut rotation: R) -> Self {
        Self { first: rotation.first(arms.count()), arms, rotation, listed: false, claim: None }
    }

    /// Commits an arm that is ready now.
    #[inline(always)]
    pub fn now(mut self) -> Option<Chosen<A>> {
        self.attempt(false).or_else(|| self.invite())
    }

    /// Blocks until an arm commits.
    #[inline(always)]
    #[track_caller]
    pub fn block(mut self) -> Chosen<A> {
        loop {
            if let Some(chosen) = self.attempt(false) {
                return chosen;
            }
            self.check_some_arm_is_enabled();
            self.wait(None);
        }
    }

    /// [`block`](Self::block), giving up after `timeout`.
    #[inline(always)]
    pub fn block_for(mut self, timeout: Duration) -> Option<Chosen<A>> {
        let (mut deadline, mut in_time) = (None, true);
        loop {
            match self.attempt(false) {
                None if in_time => {
                    // The clock is read only if there is a wait.
                    in_time = self.wait(*deadline.get_or_insert_with(|| deadline_after(timeout)));
                }
                chosen => return chosen,
            }
        }
    }

    /// [`block`](Self::block) for a task.
    #[inline]
    pub async fn suspend(mut self) -> Chosen<A> {
        let mut resumed = false;
        poll_fn(|cx| {
            let chosen = self.poll(cx, &mut resumed);
            if chosen.is_pending() {
                self.check_some_arm_is_enabled();
            }
            chosen
        })
        .await
    }

    /// [`block_for`](Self::block_for) for a task.
    #[cfg(feature = "tokio")]
    pub async fn suspend_for(mut self, timeout: Duration) -> Option<Chosen<A>> {
        // Made only if there is a wait.
        let mut timer = std::pin::pin!(async { tokio::time::sleep(timeout).await });
        let mut resumed = false;
        poll_fn(|cx| match self.poll(cx, &mut resumed) {
            Poll::Pending if self.listed && timer.as_mut().poll(cx).is_ready() => {
                self.withdraw();
                Poll::Ready(self.attempt(false))
            }
            chosen => chosen.map(Some),
        })
        .await
    }

    #[inline(always)]
    fn poll(&mut self, cx: &Context<'_>, resumed: &mut bool) -> Poll<Chosen<A>> {
        let resumed = std::mem::replace(resumed, true);
        if !resumed && !budget::spend(cx.waker()) {
            return Poll::Pending;
        }
        loop {
            if self.listed {
                self.withdraw();
            }
            if let Some(chosen) = self.attempt(false) {
                if resumed {
                    budget::renew();
                }
                return Poll::Ready(chosen);
            }
            if self.enlist(cx.waker()) {
                return Poll::Pending;
            }
        }
    }

    #[inline(always)]
    fn attempt(&mut self, last: bool) -> Option<Chosen<A>> {
        let (count, mut arm) = (self.arms.count(), self.first);
        for _ in 0..count {
            if let Some(output) = self.arms.attempt(arm, last) {
                self.rotation.chosen(arm);
                return Some((arm, output));
            }
            arm = if arm + 1 == count { 0 } else { arm + 1 };
        }
        None
    }

    /// A select that gives up treats a rendezvous as `try_recv` does, but only once no arm is ready.
    #[inline(never)]
    fn invite(&mut self) -> Option<Chosen<A>> {
        self.has_rendezvous().then(|| self.attempt(true)).flatten()
    }

    fn has_rendezvous(&mut self) -> bool {
        (0..self.arms.count()).any(|arm| self.arms.seat(arm).is_some_and(|at| at.is_rendezvous()))
    }

    fn first_enabled(&mut self) -> Option<usize> {
        (0..self.arms.count()).find(|&arm| self.arms.seat(arm).is_some())
    }

    #[cold]
    #[track_caller]
    fn check_some_arm_is_enabled(&mut self) {
        assert!(self.first_enabled().is_some(), "a select with no enabled arm would never end");
    }

    /// Blocks until the arms are worth attempting. Returns `false` if that is the last time.
    #[cold]
    fn wait(&mut self, deadline: Option<Instant>) -> bool {
        let Some(pacer) = self.first_enabled() else { return park_until(deadline) };
        let seat = self.arms.seat(pacer).expect("it is enabled");
        let mut backoff = seat.channel.pacing(seat.side).0.start(deadline);
        // At a rendezvous, only a listed waiter can be met.
        let mut found = if self.has_rendezvous() { None } else { self.spin(&mut backoff) };
        if found.is_none() {
            if self.enlist(&thread_waker()) {
                found = self.spin(&mut backoff);
                if found.is_none() {
                    park_until(deadline);
                }
            }
            self.withdraw();
        }
        let seat = self.arms.seat(pacer).expect("it is enabled");
        let (spinner, capacity) = seat.channel.pacing(seat.side);
        spinner.finish_batch(&backoff, found.unwrap_or(0), capacity);
        in_time(deadline)
    }

    fn spin(&mut self, backoff: &mut Backoff) -> Option<usize> {
        backoff.retry(|| {
            (0..self.arms.count()).find_map(|arm| {
                let seat = self.arms.seat(arm)?;
                Some(seat.channel.available(seat.side)).filter(|&found| found > 0)
            })
        })
    }

    /// Joins every line, or stops and returns `false` at an arm that is worth attempting.
    #[inline(never)]
    fn enlist(&mut self, waker: &Waker) -> bool {
        self.listed = true;
        self.claim = self.has_rendezvous().then(Claim::new);
        // Receiving arms go first, since listing one wakes a sender, which must not be ourselves.
        for side in [Side::Recv, Side::Send] {
            for arm in 0..self.arms.count() {
                let Some(seat) = self.arms.seat(arm).filter(|seat| seat.side == side) else {
                    continue;
                };
                let role = self.claim.clone().map_or(Role::Call, |claim| Role::Arm(claim, arm));
                *seat.ticket = seat.channel.enlist(side, waker.clone(), &role);
                if seat.ticket.is_none() {
                    return false;
                }
            }
        }
        true
    }
}

impl<A: Arms, R> Driver<A, R> {
    /// Leaves every line. One wake-up is kept and returned, and its arm is attempted first; the rest
    /// are passed on.
    #[inline(never)]
    fn withdraw(&mut self) -> Option<usize> {
        self.listed = false;
        let claimed = self.claim.take().and_then(|claim| claim.settle());
        let mut kept = claimed;
        for arm in (self.first..self.arms.count()).chain(0..self.first) {
            if let Some(seat) = self.arms.seat(arm)
                && let Some(ticket) = seat.ticket.take()
                && seat.channel.withdraw(seat.side, ticket, claimed == Some(arm))
                && *kept.get_or_insert(arm) != arm
            {
                seat.channel.pass_on(seat.side);
            }
        }
        self.first = kept.unwrap_or(self.first);
        kept
    }

    #[cold]
    fn cancel(&mut self) {
        if let Some(seat) = self.withdraw().and_then(|arm| self.arms.seat(arm)) {
            seat.channel.pass_on(seat.side);
        }
    }
}

impl<A: Arms, R> Drop for Driver<A, R> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.listed {
            self.cancel();
        }
    }
}

impl<A: Arms, R> fmt::Debug for Driver<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").field("arms", &self.arms.count()).finish_non_exhaustive()
    }
}
