//! A call in flight.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tightloop_sync::{Wait, deadline_after};

use super::{Claim, Shared};
use crate::layout::{LINE, MAX_IN_FLIGHT, NEAR};
use crate::protocol::{State, Storage, hold_off, kind};
use crate::{Error, Message};

/// How often a caller that never sleeps asks the kernel whether the server lives.
const PROBE_EVERY: Duration = Duration::from_millis(10);

/// A call that has been sent, from [`Client::start`](crate::Client::start). Dropping it discards the reply.
#[must_use = "dropping this discards the reply"]
pub struct Pending<'a, R: Message + ?Sized = [u8]> {
    pub(super) shared: &'a Shared,
    pub(super) slot: usize,
    pub(super) request: State,
    pub(super) _reply: PhantomData<fn() -> Box<R>>,
}

impl<'a, R: Message + ?Sized> Pending<'a, R> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&self) -> bool {
        let settled = || self.shared.outcome(self.slot, self.request).is_some();
        settled() || {
            self.shared.connection.lane.probe();
            settled()
        }
    }

    /// Waits for the reply.
    #[inline(always)]
    pub fn wait(self) -> Result<R::Received<'a>, Error> {
        self.wait_until(None)
    }

    /// [`wait`](Self::wait), or [`Error::Timeout`].
    pub fn wait_timeout(self, timeout: Duration) -> Result<R::Received<'a>, Error> {
        self.wait_until(deadline_after(timeout))
    }

    /// [`wait`](Self::wait) for a tokio task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the reply is discarded.
    #[cfg(feature = "tokio")]
    pub async fn wait_async(self) -> Result<R::Received<'a>, Error> {
        let answer =
            tokio::task::coop::cooperative(self.shared.sleep_async(self.slot, self.request))
                .await?;
        self.read(answer)
    }

    #[inline(always)]
    pub(super) fn wait_until(self, deadline: Option<Instant>) -> Result<R::Received<'a>, Error> {
        let (shared, slot, request) = (self.shared, self.slot, self.request);
        let answer = || shared.connection.lane.answer(slot, request);
        let mut backoff = shared.spinner.start(deadline);
        let is_latest = shared.next_number.load(Relaxed) == request.number().wrapping_add(1);
        if is_latest && request.len() <= LINE {
            hold_off();
        }
        let spun = answer().or_else(|| match shared.spinner.wait() {
            Wait::Spin => spin_and_probe(shared, deadline, answer),
            _ => backoff.retry(answer),
        });
        let answer = spun.map_or_else(|| shared.sleep(slot, request, deadline), Ok);
        shared.spinner.finish(&backoff);
        self.read(answer?)
    }

    #[inline(always)]
    fn read(self, answer: State) -> Result<R::Received<'a>, Error> {
        let Self { shared, slot, request, .. } = *ManuallyDrop::new(self);
        let (claim, lane) = (Claim { shared, slot }, &shared.connection.lane);
        match answer.kind() {
            _ if answer.number() != request.number() => {
                Err(lane.violation("a reply is for another call"))
            }
            kind::REPLY => {
                if answer.len() > NEAR {
                    shared.note_window(slot);
                }
                let lend = slot < MAX_IN_FLIGHT;
                // SAFETY: we hold the slot, and a lent payload keeps the claim, which borrows the lane.
                R::decode(unsafe { lane.payload(slot, answer.len(), lend, Some(claim)) }?)
            }
            kind::UNANSWERED => Err(Error::Unanswered),
            kind::UNREADABLE => Err(Error::Unreadable),
            _ => Err(lane.violation("a reply is of no known kind")),
        }
    }
}

/// Spins until there is an answer, the server has gone, or the deadline.
#[inline]
fn spin_and_probe(
    shared: &Shared,
    deadline: Option<Instant>,
    answer: impl Fn() -> Option<State>,
) -> Option<State> {
    let lane = &shared.connection.lane;
    loop {
        let probe = Instant::now() + PROBE_EVERY;
        let until = deadline.map_or(probe, |deadline| deadline.min(probe));
        if let Some(answer) = shared.spinner.start(Some(until)).retry(&answer) {
            return Some(answer);
        }
        lane.probe();
        if lane.is_gone() || until < probe {
            return None;
        }
    }
}

impl<R: Message + ?Sized> Drop for Pending<'_, R> {
    fn drop(&mut self) {
        self.shared.slots.abandon(self.slot);
    }
}

impl<R: Message + ?Sized> fmt::Debug for Pending<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("number", &self.request.number()).finish()
    }
}
