//! A nursery's options, and its life from the first poll to the verdict.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use tightloop_sync::shim::Mutex;
use tokio::time::Instant;

use super::child::Child;
use super::error::Error;
use super::handle::Nursery;
use super::join::is_doomed;
use super::schedule::Role;
use super::scope::{Cause, Scope};
use super::shield::Hold;

/// A [`nursery`](super::nursery()) with options.
///
/// ```
/// use std::time::Duration;
/// use tightloop_task::nursery::{Builder, Error};
///
/// let outcome = Builder::new().limit(8).timeout(Duration::from_millis(10)).block_on(async |n| {
///     n.spawn(std::future::pending::<Result<(), ()>>());
///     Ok(())
/// });
/// assert_eq!(outcome, Err(Error::DeadlineExceeded));
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder<'env> {
    limit: Option<usize>,
    deadline: Option<Instant>,
    timeout: Option<Duration>,
    triggers: Vec<Pin<Box<dyn Future<Output = ()> + Send + 'env>>>,
}

impl<'env> Builder<'env> {
    /// No limit, deadline or trigger.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets at most `children` have started and not ended. The rest start in the order of spawning, so
    /// children that wait for a later one can use up the limit and wait for ever.
    ///
    /// # Panics
    ///
    /// If it is 0.
    #[track_caller]
    pub fn limit(self, children: usize) -> Self {
        assert!(children > 0, "a nursery needs a limit of at least 1");
        Self { limit: Some(children), ..self }
    }

    /// Cancels the nursery at this instant, the standard library's or tokio's. It needs tokio's timer.
    pub fn deadline(self, deadline: impl Into<Instant>) -> Self {
        Self { deadline: Some(deadline.into()), ..self }
    }

    /// A [`deadline`](Self::deadline) this long after the nursery starts. With both, the earlier holds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Cancels the nursery when `trigger` completes: a signal, a message, a token. There may be several.
    pub fn cancel_on(mut self, trigger: impl Future + Send + 'env) -> Self {
        self.triggers.push(Box::pin(async { drop(trigger.await) }));
        self
    }

    /// See [`nursery`](super::nursery()).
    pub async fn run<T, E, Body>(
        self,
        body: impl FnOnce(Nursery<'env, E>) -> Body,
    ) -> Result<T, Error<E>>
    where
        Body: Future<Output = Result<T, E>> + Send + 'env,
        T: Send + 'env,
        E: Send + 'env,
    {
        if Child::current().is_some_and(is_doomed) {
            // Or a cancelled child that makes nurseries in a loop would never wait, and never end.
            tokio::task::yield_now().await;
        }
        let hold = Hold::current();
        let timeout = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let deadline = self.deadline.into_iter().chain(timeout).min();
        let errors = Mutex::new(Vec::new());
        let limit = self.limit.unwrap_or(usize::MAX);
        let scope = Scope::new(&errors, limit, deadline, hold.as_ref().map(Hold::place));
        // SAFETY: this future holds a `Running<'env>`, and drops it before `errors`.
        let running = Running(unsafe { Nursery::new(scope) });

        if let Some(deadline) = deadline {
            running.watch(Cause::Deadline, async move { tokio::time::sleep_until(deadline).await });
        }
        if let Some((parent, role)) = hold.as_ref().map(Hold::place) {
            running.watch(Cause::Cancellation, async move { parent.cancelled(role).await });
        }
        self.triggers.into_iter().for_each(|trigger| running.watch(Cause::Cancellation, trigger));
        let mut body = running.0.spawn_as(Role::Body, body(running.0.clone()));

        // SAFETY: this is the nursery's future.
        poll_fn(|cx| unsafe { running.0.scope().poll(cx) }).await;
        let cause = running.0.scope().schedule.with(|schedule| schedule.cause);
        drop(running);
        let errors = std::mem::take(&mut *errors.lock());
        match (cause, body.detach()) {
            _ if !errors.is_empty() => Err(Error::Failed(errors)),
            (None, Some(value)) => Ok(value),
            (Some(Cause::Deadline), _) => Err(Error::DeadlineExceeded),
            _ => Err(Error::Cancelled),
        }
    }

    /// [`run`](Self::run) for a plain `main`: it blocks, on a tokio runtime of its own.
    ///
    /// # Panics
    ///
    /// If called within a tokio runtime, or if the system refuses to start one.
    #[track_caller]
    pub fn block_on<T, E, Body>(
        self,
        body: impl FnOnce(Nursery<'env, E>) -> Body,
    ) -> Result<T, Error<E>>
    where
        Body: Future<Output = Result<T, E>> + Send + 'env,
        T: Send + 'env,
        E: Send + 'env,
    {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
        runtime.expect("cannot start a tokio runtime").block_on(self.run(body))
    }
}

impl fmt::Debug for Builder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("limit", &self.limit)
            .field("deadline", &self.deadline)
            .field("timeout", &self.timeout)
            .field("triggers", &self.triggers.len())
            .finish()
    }
}

/// Ends the nursery when dropped, and resumes a child's panic.
struct Running<'env, E>(Nursery<'env, E>);

impl<'env, E: Send + 'env> Running<'env, E> {
    fn watch(&self, cause: Cause, event: impl Future<Output = ()> + Send + 'env) {
        let scope = self.0.scope().clone();
        self.0.spawn_as(Role::Watcher, async move {
            event.await;
            scope.cancel_while_polled(cause);
            Ok(())
        });
    }
}

impl<E> Drop for Running<'_, E> {
    fn drop(&mut self) {
        let scope = self.0.scope();
        // SAFETY: this is the nursery's future, at its end.
        unsafe { scope.end() };
        let first = std::mem::take(&mut *scope.panics.lock()).into_iter().next();
        if let Some(panic) = first.filter(|_| !std::thread::panicking()) {
            std::panic::resume_unwind(panic);
        }
    }
}
