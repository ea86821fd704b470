//! The operations that a select chooses between.

use std::convert::Infallible;
use std::fmt;

use crate::channel::wait::{Side, Waitable};
use crate::channel::{Permit, Receiver, RecvError, Refusal, SendError, Sender};
use crate::waiters::Ticket;

/// One operation.
pub trait Arm {
    /// What it gives when chosen.
    type Output;

    /// Does it if that needs no wait. `last` says that the select will not wait either.
    fn attempt(&mut self, last: bool) -> Option<Self::Output>;

    /// Where it waits, or `None` if it is disabled.
    fn seat(&mut self) -> Option<Seat<'_>>;
}

/// Operations numbered from 0.
pub trait Arms {
    /// What the chosen one gives.
    type Output;

    /// How many there are.
    fn count(&self) -> usize;

    /// See [`Arm::attempt`].
    fn attempt(&mut self, arm: usize, last: bool) -> Option<Self::Output>;

    /// See [`Arm::seat`].
    fn seat(&mut self, arm: usize) -> Option<Seat<'_>>;
}

/// An arm's place in a channel's line.
pub struct Seat<'a> {
    pub(super) channel: &'a dyn Waitable,
    pub(super) side: Side,
    pub(super) ticket: &'a mut Option<Ticket>,
}

impl Seat<'_> {
    pub(super) fn is_rendezvous(&self) -> bool {
        self.channel.pacing(self.side).1 == 0
    }
}

impl fmt::Debug for Seat<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Seat").field("side", &self.side).finish_non_exhaustive()
    }
}

/// Receives a value.
#[derive(Debug)]
pub struct RecvArm<'a, T> {
    receiver: Option<&'a Receiver<T>>,
    ticket: Option<Ticket>,
}

impl<'a, T> RecvArm<'a, T> {
    /// An arm that takes part if `enabled`.
    #[inline]
    pub fn new(receiver: &'a Receiver<T>, enabled: bool) -> Self {
        Self { receiver: enabled.then_some(receiver), ticket: None }
    }
}

impl<T> Arm for RecvArm<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline(always)]
    fn attempt(&mut self, last: bool) -> Option<Self::Output> {
        ready(self.receiver?.channel.try_recv(last, |refusal| refusal), RecvError)
    }

    fn seat(&mut self) -> Option<Seat<'_>> {
        Some(Seat { channel: &*self.receiver?.channel, side: Side::Recv, ticket: &mut self.ticket })
    }
}

/// Reserves room, so that a value is given up only by the arm that is chosen.
#[derive(Debug)]
pub struct SendArm<'a, T> {
    sender: Option<&'a Sender<T>>,
    ticket: Option<Ticket>,
}

impl<'a, T> SendArm<'a, T> {
    /// An arm that takes part if `enabled`.
    #[inline]
    pub fn new(sender: &'a Sender<T>, enabled: bool) -> Self {
        Self { sender: enabled.then_some(sender), ticket: None }
    }
}

impl<'a, T> Arm for SendArm<'a, T> {
    type Output = Result<Permit<'a, T>, SendError<()>>;

    #[inline(always)]
    fn attempt(&mut self, _: bool) -> Option<Self::Output> {
        ready(self.sender?.attempt_reserve(), SendError(()))
    }

    fn seat(&mut self) -> Option<Seat<'_>> {
        Some(Seat { channel: &*self.sender?.channel, side: Side::Send, ticket: &mut self.ticket })
    }
}

/// A closed channel counts as ready.
#[inline(always)]
fn ready<T, E>(attempt: Result<T, Refusal>, closed: E) -> Option<Result<T, E>> {
    match attempt {
        Ok(value) => Some(Ok(value)),
        Err(Refusal::Closed) => Some(Err(closed)),
        Err(Refusal::NotNow) => None,
    }
}

/// Completes a [`SendArm`].
#[inline]
pub fn send<T>(room: Result<Permit<'_, T>, SendError<()>>, value: T) -> Result<(), SendError<T>> {
    match room {
        Ok(permit) => permit.send(value),
        Err(_) => Err(SendError(value)),
    }
}

/// The output of the list `(first, rest)`.
#[derive(Debug)]
pub enum Either<First, Rest> {
    /// The first arm was chosen.
    First(First),
    /// A later one was.
    Rest(Rest),
}

impl<First: Arm, Rest: Arms> Arms for (First, Rest) {
    type Output = Either<First::Output, Rest::Output>;

    #[inline(always)]
    fn count(&self) -> usize {
        1 + self.1.count()
    }

    #[inline(always)]
    fn attempt(&mut self, arm: usize, last: bool) -> Option<Self::Output> {
        match arm.checked_sub(1) {
            None => self.0.attempt(last).map(Either::First),
            Some(arm) => self.1.attempt(arm, last).map(Either::Rest),
        }
    }

    fn seat(&mut self, arm: usize) -> Option<Seat<'_>> {
        match arm.checked_sub(1) {
            None => self.0.seat(),
            Some(arm) => self.1.seat(arm),
        }
    }
}

impl Arms for () {
    type Output = Infallible;

    #[inline(always)]
    fn count(&self) -> usize {
        0
    }

    #[inline(always)]
    fn attempt(&mut self, _: usize, _: bool) -> Option<Infallible> {
        None
    }

    fn seat(&mut self, _: usize) -> Option<Seat<'_>> {
        None
    }
}
