//! Keeping a cancelled child alive for a while.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use super::child::Child;
use super::schedule::Role;
use super::scope::Scope;

/// Runs `future` to its end even if the calling child is cancelled. The child is then dropped where
/// it next waits. Nurseries inside `future` are not cancelled with it, and can have their own deadline.
///
/// To clean up *because of* cancellation, wait for it inside the shield:
///
/// ```
/// use std::future::pending;
/// use tightloop_task::{channel, nursery::{self, shield}};
///
/// let (log, lines) = channel::unbounded();
/// let outcome = nursery::block_on(async |n| {
///     shield(async {
///         n.cancel();
///         n.until_cancelled(pending::<()>()).await;
///         log.send_async("goodbye").await
///     })
///     .await
/// });
/// assert_eq!((outcome, lines.recv()), (Err(nursery::Error::Cancelled), Ok("goodbye")));
/// ```
///
/// Outside a nursery it changes nothing.
///
/// # Cancel safety
///
/// The shield holds from its first poll until it completes or is dropped. It does not stop the child
/// from dropping it, nor the nursery's own future from being dropped.
pub async fn shield<F: IntoFuture>(future: F) -> F::Output {
    let _hold = Hold::current();
    let mut future = pin!(future.into_future());
    poll_fn(|cx| Child::with_current(None, || future.as_mut().poll(cx))).await
}

/// Keeps a child from being dropped by cancellation.
pub(super) struct Hold {
    child: Child,
    role: Role,
}

impl Hold {
    /// A hold on the child that is running, unless that is already inside a shield.
    pub(super) fn current() -> Option<Self> {
        let child = Child::current()?;
        child.scope().schedule.with(|schedule| {
            schedule.retain(child);
            let record = schedule.record(child);
            record.shields += 1;
            Some(Self { child, role: record.role })
        })
    }

    pub(super) fn place(&self) -> (Arc<Scope>, Role) {
        (Scope::of(self.child), self.role)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let child = self.child;
        let doomed = child.scope().schedule.with(|schedule| {
            schedule.record(child).shields -= 1;
            schedule.is_doomed(child)
        });
        if doomed {
            // The hold may have been moved to another task, while the child is parked.
            Scope::wake(child, true);
        } else {
            Scope::release(child, |_| ());
        }
    }
}
