//! The receiving end.

use std::fmt;
use std::iter::FusedIterator;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_core::Stream;
use tightloop_sync::shim::Arc;

use super::error::{RecvError, RecvTimeoutError, Refusal, TryRecvError};
use super::shared::{Channel, handle};
use super::wait::{Place, RecvCall, Role, Side};

/// The receiving end of a channel. Clone it, or share it by reference: each value goes to one caller.
///
/// It is also a [`Stream`], which ends when the channel is closed and empty.
pub struct Receiver<T> {
    pub(crate) channel: Arc<Channel<T>>,
    stream: Place,
}

handle!(Receiver, Side::Recv);

impl<T> Receiver<T> {
    pub(super) fn new(channel: Arc<Channel<T>>) -> Self {
        Self { channel, stream: Place::default() }
    }

    /// Takes the oldest value, blocking until there is one. Fails if the channel is closed and empty.
    #[inline]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.channel.recv(None, |_| RecvError)
    }

    /// Takes the oldest value if that needs no wait.
    ///
    /// At a rendezvous it takes the value of a blocked thread. A waiting task or select keeps its
    /// value until it runs, so it is woken, and its value is there for a later call.
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.channel.try_recv(true, Refusal::of_recv)
    }

    /// [`recv`](Self::recv), giving up after `timeout`.
    #[inline]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.channel.recv(Some(timeout), |refusal| match refusal {
            Refusal::NotNow => RecvTimeoutError::Timeout,
            Refusal::Closed => RecvTimeoutError::Disconnected,
        })
    }

    /// [`recv`](Self::recv) for a task.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes has taken nothing, and if it had been woken it
    /// wakes another receiver.
    #[inline]
    pub fn recv_async(&self) -> RecvFuture<'_, T> {
        RecvFuture { call: RecvCall::new(&self.channel) }
    }

    /// Blocks until there is a value, appends up to `limit` to `into`, and returns how many. Fails if
    /// the channel is closed and empty. A limit of 0 returns 0 at once.
    pub fn recv_batch(&self, into: &mut Vec<T>, limit: usize) -> Result<usize, RecvError> {
        self.channel.try_recv_batch(into, limit, false).or_else(|_| {
            into.push(self.recv()?);
            Ok(1 + self.channel.try_recv_batch(into, limit - 1, false).unwrap_or(0))
        })
    }

    /// [`recv_batch`](Self::recv_batch) if that needs no wait.
    pub fn try_recv_batch(&self, into: &mut Vec<T>, limit: usize) -> Result<usize, TryRecvError> {
        self.channel.try_recv_batch(into, limit, true).map_err(Refusal::of_recv)
    }

    /// [`recv_batch`](Self::recv_batch) for a task.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes has taken nothing.
    pub async fn recv_batch_async(
        &self,
        into: &mut Vec<T>,
        limit: usize,
    ) -> Result<usize, RecvError> {
        let call = RecvCall::new(&*self.channel);
        call.retry(|| self.channel.try_recv_batch(into, limit, false)).await.ok_or(RecvError)
    }

    /// Blocks for each value, until the channel is closed and empty.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self)
    }

    /// Takes values for as long as that needs no wait.
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter(self)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.stream.cancel(&*self.channel, Side::Recv);
        self.channel.remove_handle(Side::Recv);
    }
}

// Values are never pinned.
impl<T> Unpin for Receiver<T> {}

impl<T> Stream for Receiver<T> {
    type Item = T;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let Self { channel, stream } = self.get_mut();
        stream.poll(&**channel, (Side::Recv, &Role::Stream), cx, || channel.attempt_recv())
    }
}

/// The future of [`Receiver::recv_async`].
#[must_use = "nothing is received until the future is polled"]
pub struct RecvFuture<'a, T> {
    call: RecvCall<'a, Channel<T>>,
}

impl<T> Future for RecvFuture<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let channel = self.call.channel;
        self.call
            .poll(
                cx,
                #[inline(always)]
                || channel.attempt_recv(),
            )
            .map(|value| value.ok_or(RecvError))
    }
}

impl<T> fmt::Debug for RecvFuture<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.channel.describe("RecvFuture", f)
    }
}

/// See [`Receiver::iter`].
#[derive(Debug)]
pub struct Iter<'a, T>(&'a Receiver<T>);

impl<T> Iterator for Iter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.recv().ok()
    }
}

impl<T> FusedIterator for Iter<'_, T> {}

/// See [`Receiver::try_iter`].
#[derive(Debug)]
pub struct TryIter<'a, T>(&'a Receiver<T>);

impl<T> Iterator for TryIter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.try_recv().ok()
    }
}

/// An [`Iter`] that owns its receiver.
#[derive(Debug)]
pub struct IntoIter<T>(Receiver<T>);

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.recv().ok()
    }
}

impl<T> FusedIterator for IntoIter<T> {}

impl<T> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter(self)
    }
}

impl<'a, T> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}
