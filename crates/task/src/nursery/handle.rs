//! The handle through which children are spawned and cancelled.

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use super::join::JoinHandle;
use super::ordered::Ordered;
use super::schedule::Role;
use super::scope::{Cause, Scope};
use super::shield::shield;

/// Neither may be exchanged for a longer or a shorter one.
type Invariant<'env, E> = PhantomData<fn(&'env (), E) -> (&'env (), E)>;

/// A handle to a running [`nursery`](super::nursery()), whose children may borrow for `'env` and
/// fail with an `E`. Give a child a clone, and it can spawn siblings.
///
/// A child cannot borrow what ends before the nursery does, such as the body's own variables:
///
/// ```compile_fail,E0373
/// tightloop_task::nursery::block_on(async |n| {
///     let local = String::new();
///     n.spawn(async { Ok(local.len()) });
///     Ok::<_, ()>(())
/// });
/// ```
///
/// ```compile_fail,E0521
/// # use tightloop_task::nursery::Nursery;
/// fn shorten<'short>(n: Nursery<'static, ()>, text: &'short str) {
///     n.spawn(async move { Ok(text.len()) });
/// }
/// ```
///
/// A borrowed value cannot outlive its owner by leaving through a join handle:
///
/// ```compile_fail,E0597
/// let escaped = {
///     let text = String::new();
///     let text = &text;
///     tightloop_task::nursery::block_on(|n| async move { Ok::<_, ()>(n.spawn(async move { Ok(text) })) })
/// };
/// ```
///
/// Two children cannot change the same thing:
///
/// ```compile_fail,E0499
/// let mut count = 0;
/// tightloop_task::nursery::block_on(|n| {
///     n.spawn(async { Ok(count += 1) });
///     n.spawn(async { Ok(count += 1) });
///     async { Ok::<_, ()>(()) }
/// });
/// ```
///
/// Children, their values and their errors must be `Send`:
///
/// ```compile_fail
/// # use tightloop_task::nursery::Nursery;
/// fn share<'env>(n: Nursery<'env, ()>, cell: &'env std::cell::Cell<u8>) {
///     n.spawn(async move { Ok(cell.set(1)) });
/// }
/// ```
///
/// ```compile_fail,E0277
/// # use tightloop_task::nursery::Nursery;
/// fn count(n: Nursery<'_, ()>) {
///     n.spawn(async { Ok(std::rc::Rc::new(1)) });
/// }
/// ```
///
/// ```compile_fail,E0277
/// tightloop_task::nursery::block_on(async |_| Err::<(), _>(std::rc::Rc::new(1)));
/// ```
pub struct Nursery<'env, E> {
    scope: Arc<Scope>,
    types: Invariant<'env, E>,
}

impl<'env, E: Send + 'env> Nursery<'env, E> {
    /// # Safety
    ///
    /// The scope was made with `E`, by a future that cannot be polled or dropped after `'env`.
    pub(super) unsafe fn new(scope: Arc<Scope>) -> Self {
        Self { scope, types: PhantomData }
    }

    /// Starts a child. If it returns an error, the nursery is cancelled and reports it.
    ///
    /// Beyond the [limit](super::Builder::limit) it waits its turn. If the nursery has been cancelled
    /// or has ended, it is dropped without running.
    #[inline]
    pub fn spawn<T: Send + 'env>(
        &self,
        child: impl Future<Output = Result<T, E>> + Send + 'env,
    ) -> JoinHandle<T> {
        self.spawn_as(Role::Child, child)
    }

    #[inline(always)]
    pub(super) fn spawn_as<T: Send + 'env>(
        &self,
        role: Role,
        child: impl Future<Output = Result<T, E>> + Send + 'env,
    ) -> JoinHandle<T> {
        // SAFETY: the promise made to `new`.
        unsafe { self.scope.spawn(role, child) }
    }

    /// Starts a child that blocks, on tokio's pool for such work. Once it has been handed over it
    /// cannot be cancelled, and the nursery waits for it.
    ///
    /// It cannot borrow, because it would go on running if the nursery were dropped:
    ///
    /// ```compile_fail,E0521
    /// # use tightloop_task::nursery::Nursery;
    /// fn measure<'env>(n: Nursery<'env, ()>, text: &'env str) {
    ///     n.spawn_blocking(move || Ok(text.len()));
    /// }
    /// ```
    pub fn spawn_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> JoinHandle<T>
    where
        E: 'static,
    {
        self.spawn(shield(async {
            tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| {
                let panic = error.try_into_panic().expect("the runtime outlasts its nursery");
                std::panic::resume_unwind(panic)
            })
        }))
    }

    /// Runs `map` on each of `items` as a child, and yields the values in the items' order. At most
    /// `limit` are running or waiting to be taken, so a slow one holds back those after it.
    ///
    /// ```
    /// let lengths = tightloop_task::nursery::block_on(async |n| {
    ///     let mut results = n.map_ordered(["a", "bcd", "ef"], 2, async |word| Ok(word.len()));
    ///     let mut lengths = Vec::new();
    ///     while let Some(length) = results.next().await {
    ///         lengths.push(length);
    ///     }
    ///     Ok::<_, ()>(lengths)
    /// });
    /// assert_eq!(lengths, Ok(vec![1, 3, 2]));
    /// ```
    ///
    /// # Panics
    ///
    /// If `limit` is 0.
    #[track_caller]
    pub fn map_ordered<I: IntoIterator, T: Send + 'env, Child, Map>(
        &self,
        items: I,
        limit: usize,
        map: Map,
    ) -> Ordered<'env, std::iter::Map<I::IntoIter, Map>, T, E>
    where
        Map: FnMut(I::Item) -> Child,
        Child: Future<Output = Result<T, E>> + Send + 'env,
    {
        assert!(limit > 0, "an ordered map needs a limit of at least 1");
        Ordered::new(self.clone(), items.into_iter().map(map), limit)
    }
}

impl<E> Nursery<'_, E> {
    /// Cancels the children and the body. The nursery gives [`Error::Cancelled`](super::Error),
    /// unless something fails or all have already ended. Any thread may call this.
    pub fn cancel(&self) {
        self.scope.cancel(Cause::Cancellation);
    }

    /// Cancels the children, present and future, because they are no longer needed. The body goes on,
    /// and the nursery gives its value.
    pub fn dismiss(&self) {
        self.scope.cancel(Cause::Dismissal);
    }

    /// Whether the children have been cancelled, or the nursery has ended. A child that computes
    /// without waiting can check this to stop early.
    pub fn is_cancelled(&self) -> bool {
        self.scope.has_cancelled(Role::Child)
    }

    /// Completes once [`is_cancelled`](Self::is_cancelled) holds. A child gets to see that only inside
    /// a [`shield`], since it is otherwise dropped.
    ///
    /// # Cancel safety
    ///
    /// It has no effect, so it can be dropped at any time.
    pub async fn cancelled(&self) {
        self.scope.cancelled(Role::Child).await;
    }

    /// Runs `work`, or drops it and gives `None` once the children are cancelled.
    ///
    /// # Cancel safety
    ///
    /// That of `work`.
    pub async fn until_cancelled<F: IntoFuture>(&self, work: F) -> Option<F::Output> {
        let (mut cancelled, mut work) = (pin!(self.cancelled()), pin!(work.into_future()));
        poll_fn(|cx| {
            if self.is_cancelled() {
                return Poll::Ready(None);
            }
            match work.as_mut().poll(cx) {
                Poll::Pending => cancelled.as_mut().poll(cx).map(|()| None),
                output => output.map(Some),
            }
        })
        .await
    }

    pub(super) fn scope(&self) -> &Arc<Scope> {
        &self.scope
    }
}

impl<E> Clone for Nursery<'_, E> {
    fn clone(&self) -> Self {
        Self { scope: self.scope.clone(), types: PhantomData }
    }
}

impl<E> fmt::Debug for Nursery<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Nursery").finish_non_exhaustive()
    }
}
