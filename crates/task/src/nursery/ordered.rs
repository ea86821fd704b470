//! A parallel map that keeps its order.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::iter::Fuse;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;

use super::handle::Nursery;
use super::join::JoinHandle;

/// The values of [`Nursery::map_ordered`], through [`next`](Self::next) or as a [`Stream`].
///
/// It ends early at a child that gave no value, which only those see who would see
/// [`Cancelled`](super::Cancelled). Dropping it starts no more children, and leaves the rest running.
#[must_use = "no child starts until it is polled"]
pub struct Ordered<'env, I, T, E> {
    nursery: Nursery<'env, E>,
    children: Fuse<I>,
    started: VecDeque<JoinHandle<T>>,
    limit: usize,
}

// Futures are pinned only after they have been spawned.
impl<I, T, E> Unpin for Ordered<'_, I, T, E> {}

impl<'env, I, T, E> Ordered<'env, I, T, E>
where
    I: Iterator<Item: Future<Output = Result<T, E>> + Send + 'env>,
    T: Send + 'env,
    E: Send + 'env,
{
    pub(super) fn new(nursery: Nursery<'env, E>, children: I, limit: usize) -> Self {
        Self { nursery, children: children.fuse(), started: VecDeque::new(), limit }
    }

    /// The next item's value, or `None` after the last.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes has taken nothing.
    #[allow(clippy::should_implement_trait, reason = "it is the async counterpart")]
    pub fn next(&mut self) -> impl Future<Output = Option<T>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx))
    }
}

impl<'env, I, T, E> Stream for Ordered<'env, I, T, E>
where
    I: Iterator<Item: Future<Output = Result<T, E>> + Send + 'env>,
    T: Send + 'env,
    E: Send + 'env,
{
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let Self { nursery, children, started, limit } = self.get_mut();
        let vacancies = *limit - started.len();
        started.extend(children.take(vacancies).map(|child| nursery.spawn(child)));
        let Some(oldest) = started.front_mut() else { return Poll::Ready(None) };
        let value = ready!(Pin::new(oldest).poll(cx)).ok();
        started.pop_front();
        if value.is_none() {
            started.clear();
            *limit = 0;
        }
        Poll::Ready(value)
    }
}

impl<I, T, E> fmt::Debug for Ordered<'_, I, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ordered").field("started", &self.started.len()).finish_non_exhaustive()
    }
}
