//! Nurseries: groups of tasks that borrow from their caller and end before it goes on.
//!
//! ```
//! use tightloop_task::nursery::{self, Cancelled};
//!
//! let pages = ["a short one", "and a rather longer one"];
//! let words = nursery::block_on(async |n| {
//!     let counts = pages.each_ref().map(|page| n.spawn(async { Ok(page.split(' ').count()) }));
//!     let mut total = 0;
//!     for count in counts {
//!         total += count.await?;
//!     }
//!     Ok::<_, Cancelled>(total)
//! });
//! assert_eq!(words, Ok(8));
//! ```
//!
//! # Where children run
//!
//! Children run only while the nursery's future is being polled, which is why they may borrow. The
//! polling thread runs them. When they are slow enough to gain from it, or one holds that thread up,
//! threads from a shared pool join in, with the caller's tokio runtime entered. The caller's
//! task-locals follow them there if they have been named to [`inherit`].
//!
//! # Cancellation
//!
//! A nursery is cancelled by the first error or panic, by [`Nursery::cancel`], by its
//! [deadline](Builder::deadline) or [trigger](Builder::cancel_on), or with the child that it is
//! nested in. Each child is then dropped where it next waits, unless that is inside a [`shield`] or a
//! nested nursery; one that has not started never does. The body counts as a child.
//!
//! Dropping the nursery's future drops every child at once, shielded or not.

mod blocks;
mod builder;
mod child;
mod combine;
mod error;
mod gate;
mod handle;
mod join;
mod locals;
mod ordered;
mod pace;
mod pool;
mod schedule;
mod scope;
mod shield;

pub use builder::Builder;
pub use combine::{first_ok, join_all, race};
pub use error::{Cancelled, Error};
pub use handle::Nursery;
pub use join::JoinHandle;
pub use locals::inherit;
pub use ordered::Ordered;
pub use shield::shield;

/// Runs `body` and all the children that it spawns, and returns the body's value once all have ended.
///
/// Children can borrow whatever outlives this call. See [`Builder`] for options.
///
/// # Errors
///
/// [`Error::Failed`] with every error that the body and the children returned, or the reason for
/// which the nursery was cancelled.
///
/// # Panics
///
/// If a child panics, that panic resumes here once all have ended.
///
/// # Cancel safety
///
/// Dropping the future drops the children where they are waiting, without async clean-up.
pub fn nursery<'env, T, E, Body>(
    body: impl FnOnce(Nursery<'env, E>) -> Body,
) -> impl Future<Output = Result<T, Error<E>>>
where
    Body: Future<Output = Result<T, E>> + Send + 'env,
    T: Send + 'env,
    E: Send + 'env,
{
    Builder::new().run(body)
}

/// [`nursery`] for a plain `main`: it blocks, on a tokio runtime of its own.
///
/// # Panics
///
/// As [`Builder::block_on`].
#[track_caller]
pub fn block_on<'env, T, E, Body>(
    body: impl FnOnce(Nursery<'env, E>) -> Body,
) -> Result<T, Error<E>>
where
    Body: Future<Output = Result<T, E>> + Send + 'env,
    T: Send + 'env,
    E: Send + 'env,
{
    Builder::new().block_on(body)
}
