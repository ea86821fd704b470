//! Sending: the fast path, and the waits around the slow one.

use std::time::Instant;

use tightloop_sync::{Signal, Spinner};

use super::outbox::{Manner, Refusal, Target};
use super::wait::{self, Effort, Source};
use super::{Core, burst};
use crate::payload::{Outgoing, Shape};
use crate::{Payload, SendError};

/// One socket's sending side, and how its caller waits.
#[derive(Clone, Copy)]
pub(crate) struct Sending<'a> {
    pub core: &'a Core,
    pub spinner: &'a Spinner,
    pub target: Target<'a>,
}

impl Source for Sending<'_> {
    fn is_ready(&mut self, effort: Effort) -> bool {
        if effort == Effort::Last {
            self.delegate();
        }
        self.core.with_outbox(|outbox| outbox.is_writable(self.core, self.target))
    }

    fn signal(&self) -> &Signal {
        &self.core.room
    }
}

impl Sending<'_> {
    /// Returns whether the fast path took the message.
    #[inline(always)]
    pub fn gather(self, payload: &(impl Payload + ?Sized)) -> bool {
        let (shape, limits) = (Shape::of(payload), self.core.options.limits);
        (shape.parts == 1 || (2..=limits.parts).contains(&shape.parts))
            && shape.bytes <= limits.message_size
            && self.core.outbox.lock().gather(self.target, shape, payload)
    }

    fn offer(self, message: Outgoing<'_>, manner: Manner) -> Result<(), Refusal> {
        let (shape, limits) = (message.shape, self.core.options.limits);
        let error = match shape.parts {
            0 => SendError::NoParts,
            parts if parts > limits.parts => SendError::TooManyParts,
            _ if shape.bytes > limits.message_size => SendError::TooLarge,
            _ => {
                return self
                    .core
                    .with_outbox(|outbox| outbox.offer(self.core, self.target, message, manner));
            }
        };
        Err(error.into())
    }

    /// `None` means that the message has to wait.
    fn attempt(self, message: Outgoing<'_>, manner: Manner) -> Option<Result<(), SendError>> {
        match self.offer(message, manner) {
            Ok(()) => Some(Ok(())),
            Err(Refusal::Crowded | Refusal::Error(SendError::Full)) => None,
            Err(Refusal::Error(error)) => Some(Err(error)),
        }
    }

    /// The last attempt before a sleep, which leaves the flushing to the reactor.
    fn last_attempt(self, message: Outgoing<'_>, caller: usize) -> Option<Result<(), SendError>> {
        let outcome = self.attempt(message, Manner::Wait { caller });
        if outcome.is_none() {
            self.delegate();
        }
        outcome
    }

    fn delegate(self) {
        burst::before_waiting();
        self.core.with_outbox(|outbox| outbox.end_burst(self.core));
        self.core.summon();
    }

    /// Sends without waiting.
    #[inline(always)]
    pub fn now(self, payload: &(impl Payload + ?Sized), manner: Manner) -> Result<(), SendError> {
        if self.gather(payload) {
            return Ok(());
        }
        Outgoing::with(payload, move |message| self.attempt(message, manner))
            .unwrap_or(Err(SendError::Full))
    }

    /// `deadline` is called only if there is a wait.
    #[inline(always)]
    pub fn block(
        self,
        payload: &(impl Payload + ?Sized),
        deadline: impl FnOnce() -> Option<Instant>,
    ) -> Result<(), SendError> {
        if self.gather(payload) {
            return Ok(());
        }
        Outgoing::with(payload, move |message| self.block_slowly(message, deadline()))
    }

    fn block_slowly(
        self,
        message: Outgoing<'_>,
        deadline: Option<Instant>,
    ) -> Result<(), SendError> {
        let caller = wait::this_thread();
        let attempt =
            || self.attempt(message, Manner::Patient { caller, unhurried: deadline.is_none() });
        if let Some(outcome) = attempt() {
            return outcome;
        }
        let mut backoff = self.spinner.start(deadline);
        let outcome = backoff.retry(attempt).or_else(|| {
            self.core
                .with_outbox(|outbox| outbox.give_up_on_crowded(self.core, message.shape.wire));
            self.core.room.sleep(deadline, || self.last_attempt(message, caller))
        });
        self.spinner.finish(&backoff);
        outcome.unwrap_or(Err(SendError::Timeout))
    }

    /// The slow path alone. Callers try [`gather`](Self::gather) first, since making this future
    /// costs more than that does.
    #[cfg(feature = "tokio")]
    pub async fn suspend(self, payload: &(impl Payload + ?Sized)) -> Result<(), SendError> {
        tokio::task::coop::consume_budget().await;
        let mut listener = self.core.room.listener();
        std::future::poll_fn(|context| {
            let caller = wait::this_task(context);
            listener.poll(context.waker(), || {
                Outgoing::with(payload, |message| self.last_attempt(message, caller))
            })
        })
        .await
    }
}
