//! Channels of capacity 0.
//!
//! A sender commits by putting its value in the line, and may do so only for a receiver that is
//! waiting. So a dropped send has not sent, and a dropped receive leaves its value for the next.
//! A blocked thread cannot be dropped, so it may instead leave its value as the offer, which any
//! receiver can take.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::Instant;

use tightloop_sync::shim::atomic::AtomicU32;
use tightloop_sync::shim::atomic::Ordering::Relaxed;
use tightloop_sync::{Spinner, park_until};

use super::error::Refusal;
use super::wait::{Role, Side, in_time, thread_waker};
use crate::lock::Lock;
use crate::waiters::{Ticket, Waiters};

/// What both sides write for every value comes first: for a word-sized value, it is one cache line.
#[repr(C, align(128))]
pub(super) struct Rendezvous<T> {
    /// For spinning on: see [`State::news`].
    news: AtomicU32,
    state: Lock<State<T>>,
}

#[repr(C)]
struct State<T> {
    /// The head of the line.
    first: Option<T>,
    offer: Option<T>,
    /// Counts the offers that have been taken, and wraps.
    taken: u32,
    /// Receivers that will look at the line because they are spinning.
    spinning: u32,
    /// Those that will because they are listed or just woken. A select counts only once it has been
    /// claimed.
    expected: u32,
    reserved: u32,
    /// A `try_recv` found only senders that cannot leave an offer, so one of them may commit.
    invited: bool,
    closed: bool,
    rest: VecDeque<T>,
    offerer: Option<Waker>,
    receivers: Waiters<Waiter>,
    senders: Waiters<Waiter>,
}

struct Waiter {
    waker: Waker,
    role: Role,
}

/// How a blocking send began.
enum Start<T> {
    Sent,
    Offered(u32),
    Refused(Refusal, T),
}

const HAS_VALUE: u32 = 1;
const CLOSED: u32 = 2;
const TAKEN_SHIFT: u32 = 2;

impl<T> State<T> {
    fn news(&self) -> u32 {
        let has_value = self.first.is_some() || self.offer.is_some();
        self.taken << TAKEN_SHIFT
            | if has_value { HAS_VALUE } else { 0 }
            | if self.closed { CLOSED } else { 0 }
    }

    fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }

    fn expects_more(&self) -> bool {
        self.invited
            || self.len() + (self.reserved as usize) < (self.spinning + self.expected) as usize
    }

    /// Secures a receiver for one more value.
    fn find_taker(&mut self) -> Result<(), Refusal> {
        if self.closed {
            return Err(Refusal::Closed);
        }
        if !self.expects_more() {
            let claims = |waiter: &Waiter| match &waiter.role {
                Role::Arm(claim, arm) => claim.take(*arm).is_ok(),
                _ => false,
            };
            if self.receivers.is_empty() || !self.receivers.iter().any(claims) {
                return Err(Refusal::NotNow);
            }
            self.expected += 1;
        }
        if self.invited {
            self.invited = false;
        }
        Ok(())
    }

    fn commit(&mut self, value: T) {
        match self.first {
            None => self.first = Some(value),
            Some(_) => self.rest.push_back(value),
        }
    }

    fn take(&mut self) -> Result<T, Refusal> {
        if let Some(value) = self.first.take() {
            self.first = self.rest.pop_front();
            return Ok(value);
        }
        if self.closed {
            return Err(Refusal::Closed);
        }
        let value = self.offer.take().ok_or(Refusal::NotNow)?;
        self.taken = self.taken.wrapping_add(1);
        Ok(value)
    }

    /// Whether a listed receiver is needed for what the spinning ones will not take.
    fn needs_receiver(&self) -> bool {
        !self.receivers.is_empty()
            && self.len() + usize::from(self.offer.is_some()) > self.spinning as usize
    }

    /// The next receiver to wake, and whether it is sure to look at this channel.
    fn pop_receiver(&mut self) -> Option<(Waker, bool)> {
        let waiter = self.receivers.pop()?;
        let sure = match &waiter.role {
            Role::Arm(claim, arm) => {
                let claimed = claim.take(*arm);
                self.expected += u32::from(claimed.is_ok());
                claimed.is_ok() || claimed == Err(*arm)
            }
            _ => waiter.role.is_sure_to_act(),
        };
        Some((waiter.waker, sure))
    }
}

impl<T> Rendezvous<T> {
    pub(super) fn new() -> Self {
        let state = State {
            first: None,
            offer: None,
            taken: 0,
            expected: 0,
            spinning: 0,
            reserved: 0,
            invited: false,
            closed: false,
            rest: VecDeque::new(),
            offerer: None,
            receivers: Waiters::new(),
            senders: Waiters::new(),
        };
        Self { news: AtomicU32::new(0), state: Lock::new(state) }
    }

    #[inline]
    fn update<R>(&self, change: impl FnOnce(&mut State<T>) -> R) -> R {
        self.state.with(|state| {
            let outcome = change(state);
            if !cfg!(tightloop_loom) {
                self.news.store(state.news(), Relaxed);
            }
            outcome
        })
    }

    /// An update by a sender, which wakes a receiver if it leaves one something to take.
    #[inline]
    fn as_sender<R>(&self, change: impl FnOnce(&mut State<T>) -> R) -> R {
        let (outcome, awaited) = self.update(|state| (change(state), state.needs_receiver()));
        if awaited {
            self.wake(Side::Recv);
        }
        outcome
    }

    /// An update by a receiver, which wakes the sender whose offer it took, and one that can go on.
    #[inline]
    fn as_receiver<R>(&self, change: impl FnOnce(&mut State<T>) -> R) -> R {
        let (outcome, offerer, awaited) = self.update(|state| {
            let taken = state.taken;
            let outcome = change(state);
            let vacated = state.taken != taken;
            let offerer =
                if vacated && state.offerer.is_some() { state.offerer.take() } else { None };
            (outcome, offerer, !state.senders.is_empty() && (vacated || state.expects_more()))
        });
        if let Some(offerer) = offerer {
            offerer.wake();
        }
        if awaited {
            self.wake(Side::Send);
        }
        outcome
    }

    #[inline(never)]
    pub(super) fn try_send(&self, value: T) -> Result<(), (Refusal, T)> {
        self.as_sender(|state| match state.find_taker() {
            Ok(()) => {
                state.commit(value);
                Ok(())
            }
            Err(refusal) => Err((refusal, value)),
        })
    }

    /// With `invite`, an empty-handed caller lets a waiting sender commit, for its next try.
    #[inline(never)]
    pub(super) fn try_recv(&self, invite: bool) -> Result<T, Refusal> {
        self.as_receiver(|state| {
            let value = state.take();
            if invite && value.is_err() && !state.senders.is_empty() {
                state.invited = true;
            }
            value
        })
    }

    /// A blocking send. `sleep` waits in the senders' line, while another's offer is in the way.
    #[inline(never)]
    pub(super) fn send(
        &self,
        mut value: T,
        spinner: &Spinner,
        deadline: Option<Instant>,
        sleep: impl Fn(),
    ) -> Result<(), (Refusal, T)> {
        let mut backoff = spinner.start(deadline);
        let outcome = loop {
            let start = self.as_sender(|state| match state.find_taker() {
                Ok(()) => {
                    state.commit(value);
                    Start::Sent
                }
                Err(Refusal::NotNow) if state.offer.is_none() => {
                    state.offer = Some(value);
                    Start::Offered(state.taken)
                }
                Err(refusal) => Start::Refused(refusal, value),
            });
            match start {
                Start::Sent => break Ok(()),
                Start::Offered(turn) => {
                    let taken =
                        |news: u32| news >> TAKEN_SHIFT != turn << TAKEN_SHIFT >> TAKEN_SHIFT;
                    let seen = backoff.retry(|| self.news_if(taken));
                    break if seen.is_some_and(taken) {
                        Ok(())
                    } else {
                        self.stand_by(turn, deadline)
                    };
                }
                Start::Refused(Refusal::NotNow, back) if in_time(deadline) => value = back,
                Start::Refused(refusal, value) => break Err((refusal, value)),
            }
            if backoff.retry(|| self.news_if(|news| news & HAS_VALUE == 0)).is_none() {
                sleep();
            }
        };
        spinner.finish(&backoff);
        outcome
    }

    /// The news, if they are `wanted` or the channel has closed.
    fn news_if(&self, wanted: impl Fn(u32) -> bool) -> Option<u32> {
        #[cfg(tightloop_loom)]
        let news = self.state.with(|state| state.news());
        #[cfg(not(tightloop_loom))]
        let news = self.news.load(Relaxed);
        (wanted(news) || news & CLOSED != 0).then_some(news)
    }

    /// Sleeps until the offer made in `turn` is taken, or takes it back.
    fn stand_by(&self, turn: u32, deadline: Option<Instant>) -> Result<(), (Refusal, T)> {
        let mut in_time = true;
        loop {
            let thread = thread_waker();
            let outcome = self.update(|state| {
                if state.taken != turn {
                    return Some(Ok(()));
                }
                state.offerer = (in_time && !state.closed).then_some(thread);
                let refusal = if state.closed { Refusal::Closed } else { Refusal::NotNow };
                let value = state.offer.take_if(|_| state.offerer.is_none())?;
                Some(Err((refusal, value)))
            });
            match outcome {
                Some(outcome) => return outcome.inspect_err(|_| self.wake(Side::Send)),
                None => in_time = park_until(deadline),
            }
        }
    }

    /// The first part of a blocking receive: it counts as waiting while it spins.
    #[inline(never)]
    pub(super) fn recv_spinning(
        &self,
        spinner: &Spinner,
        deadline: Option<Instant>,
    ) -> Result<T, Refusal> {
        let mut outcome = self.as_receiver(|state| {
            state.take().inspect_err(|&refusal| {
                state.spinning += u32::from(refusal == Refusal::NotNow);
            })
        });
        let mut backoff = spinner.start(deadline);
        let mut spinning = true;
        while spinning && matches!(outcome, Err(Refusal::NotNow)) {
            spinning = backoff.retry(|| self.news_if(|news| news & HAS_VALUE != 0)).is_some();
            outcome = self.as_receiver(|state| {
                let outcome = state.take();
                let leaves = u32::from(!spinning || !matches!(outcome, Err(Refusal::NotNow)));
                state.spinning -= leaves;
                outcome
            });
        }
        spinner.finish(&backoff);
        outcome
    }

    pub(super) fn try_reserve(&self) -> Result<(), Refusal> {
        self.update(|state| state.find_taker().map(|()| state.reserved += 1))
    }

    pub(super) fn send_reserved(&self, value: T) -> Result<(), T> {
        self.update(|state| {
            state.reserved -= 1;
            if state.closed {
                return Err(value);
            }
            state.commit(value);
            Ok(())
        })?;
        // Even beside a spinning receiver: the permit may have claimed a select.
        self.wake(Side::Recv);
        Ok(())
    }

    /// All receivers start again, so that a select that the permit had claimed is free once more.
    pub(super) fn release(&self) {
        let receivers = self.as_receiver(|state| {
            state.reserved -= 1;
            state.receivers.take_all()
        });
        receivers.for_each(|waiter| waiter.waker.wake());
    }

    pub(super) fn close(&self) -> bool {
        let (was_open, offerer, waiters) = self.update(|state| {
            let waiters = state.receivers.take_all().chain(state.senders.take_all());
            (!std::mem::replace(&mut state.closed, true), state.offerer.take(), waiters)
        });
        waiters.map(|waiter| waiter.waker).chain(offerer).for_each(Waker::wake);
        was_open
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.with(|state| state.closed)
    }

    pub(super) fn len(&self) -> usize {
        self.state.with(|state| state.len())
    }

    pub(super) fn available(&self, side: Side) -> usize {
        match side {
            Side::Recv => self.news_if(|news| news & HAS_VALUE != 0).is_some().into(),
            Side::Send => self.state.with(|state| state.closed || state.expects_more()).into(),
        }
    }

    #[inline(never)]
    pub(super) fn enlist(&self, side: Side, waker: Waker, role: &Role) -> Option<Ticket> {
        // A waker that is refused is handed out of the lock, since dropping it may run any code.
        match side {
            Side::Recv => self.enlist_receiver(waker, role),
            Side::Send => self.state.with(|state| {
                // A select cannot meet itself.
                let claimable = |other: &Waiter| {
                    let is_own = |claim| role.claim().is_some_and(|own| own.is(claim));
                    other.role.claim().is_some_and(|claim| claim.is_open() && !is_own(claim))
                };
                if state.closed || state.expects_more() || state.receivers.iter().any(claimable) {
                    return Err(waker);
                }
                Ok(state.senders.push(Waiter { waker, role: role.clone() }))
            }),
        }
        .ok()
    }

    fn enlist_receiver(&self, waker: Waker, role: &Role) -> Result<Ticket, Waker> {
        let (ticket, awaited) = self.state.with(|state| {
            if state.news() & (HAS_VALUE | CLOSED) != 0 {
                return Err(waker);
            }
            state.expected += u32::from(role.claim().is_none());
            let waiter = Waiter { waker, role: role.clone() };
            Ok((state.receivers.push(waiter), !state.senders.is_empty()))
        })?;
        if awaited {
            self.wake(Side::Send);
        }
        Ok(ticket)
    }

    /// Returns whether the waiter had been woken.
    pub(super) fn withdraw(&self, side: Side, ticket: Ticket, expected: bool) -> bool {
        let listed = self.state.with(|state| match side {
            Side::Send => state.senders.remove(ticket),
            Side::Recv => {
                state.expected -= u32::from(expected);
                state.receivers.remove(ticket)
            }
        });
        listed.is_none()
    }

    pub(super) fn pass_on(&self, side: Side) {
        if side == Side::Send {
            self.state.with(|state| state.invited &= !state.senders.is_empty());
        } else if self.state.with(|state| state.news() & HAS_VALUE == 0) {
            return;
        }
        self.wake(side);
    }

    #[cold]
    fn wake(&self, side: Side) {
        let next = |state: &mut State<T>| match side {
            Side::Send => state.senders.pop().map(|waiter| (waiter.waker, true)),
            Side::Recv => state.pop_receiver(),
        };
        while let Some((waker, sure)) = self.state.with(next) {
            waker.wake();
            if sure {
                return;
            }
        }
    }
}
