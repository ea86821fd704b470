//! The sending end.

use std::collections::VecDeque;
use std::fmt;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tightloop_sync::shim::Arc;

use super::error::{Refusal, SendError, SendTimeoutError, TrySendError};
use super::shared::{Channel, handle};
use super::wait::{self, SendCall, Side};

/// The sending end of a channel. Clone it, or share it by reference.
pub struct Sender<T> {
    pub(crate) channel: Arc<Channel<T>>,
}

handle!(Sender, Side::Send);

impl<T> Sender<T> {
    pub(super) fn new(channel: Arc<Channel<T>>) -> Self {
        Self { channel }
    }

    /// Sends `value`, blocking while the channel is full. Fails if it is closed.
    #[inline]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        self.channel.send(value, None, |_, value| SendError(value))
    }

    /// Sends `value` if that needs no wait.
    #[inline]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.channel.try_send(value, Refusal::of_send)
    }

    /// [`send`](Self::send), giving up after `timeout`.
    #[inline]
    pub fn send_timeout(&self, value: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.channel.send(value, Some(timeout), |refusal, value| match refusal {
            Refusal::NotNow => SendTimeoutError::Timeout(value),
            Refusal::Closed => SendTimeoutError::Disconnected(value),
        })
    }

    /// [`send`](Self::send) for a task.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes has not sent, and drops the value. To keep the
    /// value, use [`reserve_async`](Self::reserve_async).
    #[inline]
    pub fn send_async(&self, value: T) -> SendFuture<'_, T> {
        SendFuture { call: SendCall::new(&self.channel), value: Some(value) }
    }

    /// Sends `value` without waiting. If the channel is full, its oldest value makes room and is
    /// returned. Fails if it is closed.
    ///
    /// When there is neither room nor a queued value, as at a rendezvous without a waiting receiver,
    /// `value` itself is the one returned.
    ///
    /// ```
    /// let (sender, receiver) = tightloop_task::channel::bounded(1);
    /// assert_eq!(sender.send_evicting("stale"), Ok(None));
    /// assert_eq!(sender.send_evicting("fresh"), Ok(Some("stale")));
    /// assert_eq!(receiver.recv(), Ok("fresh"));
    /// ```
    pub fn send_evicting(&self, value: T) -> Result<Option<T>, SendError<T>> {
        self.channel.send_evicting(value).map_err(SendError)
    }

    /// Sends all of `values` from the front, blocking for room as often as it takes. If the channel
    /// closes, the rest stay in `values`. Other senders' values may come between.
    pub fn send_batch(&self, values: &mut VecDeque<T>) -> Result<(), SendError<()>> {
        loop {
            // Whatever stopped the batch, the single send waits for it or reports it.
            let _ = self.channel.try_send_batch(values);
            let Some(next) = values.pop_front() else { return Ok(()) };
            if let Err(SendError(next)) = self.send(next) {
                values.push_front(next);
                return Err(SendError(()));
            }
        }
    }

    /// Sends as many of `values` as there is room for, from the front, and returns how many. Fails if
    /// there were some and none was sent.
    pub fn try_send_batch(&self, values: &mut VecDeque<T>) -> Result<usize, TrySendError<()>> {
        self.channel.try_send_batch(values).map_err(|refusal| refusal.of_send(()))
    }

    /// [`send_batch`](Self::send_batch) for a task.
    ///
    /// # Cancel safety
    ///
    /// Whatever has not been sent is still in `values`.
    pub async fn send_batch_async(&self, values: &mut VecDeque<T>) -> Result<(), SendError<()>> {
        while !values.is_empty() {
            let call = SendCall::new(&*self.channel);
            call.retry(|| self.channel.try_send_batch(values)).await.ok_or(SendError(()))?;
        }
        Ok(())
    }

    /// Blocks until there is room for one value, and holds it. Fails if the channel is closed.
    pub fn reserve(&self) -> Result<Permit<'_, T>, SendError<()>> {
        let attempt = || self.attempt_reserve();
        attempt()
            .or_else(|_| wait::retry(&*self.channel, Side::Send, None, attempt))
            .map_err(|_| SendError(()))
    }

    /// Holds room for one value if that needs no wait.
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.attempt_reserve().map_err(|refusal| refusal.of_send(()))
    }

    /// [`reserve`](Self::reserve) for a task.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped holds no room, and the caller still has its value.
    pub async fn reserve_async(&self) -> Result<Permit<'_, T>, SendError<()>> {
        let call = SendCall::new(&*self.channel);
        call.retry(|| self.attempt_reserve()).await.ok_or(SendError(()))
    }

    #[inline]
    pub(crate) fn attempt_reserve(&self) -> Result<Permit<'_, T>, Refusal> {
        self.channel.try_reserve().map(|()| Permit { channel: &self.channel })
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.channel.remove_handle(Side::Send);
    }
}

/// Room for one value. Dropping it gives the room back.
///
/// At a rendezvous it stands for a receiver that was waiting. If that one has left by the time of
/// the send, the value stays first in line for the next.
#[must_use]
pub struct Permit<'a, T> {
    channel: &'a Channel<T>,
}

impl<T> Permit<'_, T> {
    /// Sends `value` without waiting. Fails if the channel has closed meanwhile.
    #[inline]
    pub fn send(self, value: T) -> Result<(), SendError<T>> {
        ManuallyDrop::new(self).channel.send_reserved(value).map_err(SendError)
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.channel.release();
    }
}

impl<T> fmt::Debug for Permit<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.channel.describe("Permit", f)
    }
}

/// The future of [`Sender::send_async`].
#[must_use = "nothing is sent until the future is polled"]
pub struct SendFuture<'a, T> {
    call: SendCall<'a, Channel<T>>,
    value: Option<T>,
}

// The value is only ever moved.
impl<T> Unpin for SendFuture<'_, T> {}

impl<T> Future for SendFuture<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { call, value } = self.get_mut();
        let channel = call.channel;
        call.poll(
            cx,
            #[inline(always)]
            || channel.attempt_send(value),
        )
        .map(|sent| {
            sent.ok_or_else(|| SendError(value.take().expect("a send was polled after it failed")))
        })
    }
}

impl<T> fmt::Debug for SendFuture<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.channel.describe("SendFuture", f)
    }
}
