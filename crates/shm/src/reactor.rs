//! Waiting for a descriptor in tokio.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::task::{Context, Poll, ready};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// A descriptor's registration, made by the first wait and again if that runtime shuts down.
#[derive(Debug, Default)]
pub(crate) struct Reactor(Option<AsyncFd<OwnedFd>>);

impl Reactor {
    /// Once `source` is readable, calls `read`, which returns whether it has emptied it.
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        source: BorrowedFd<'_>,
        read: impl FnOnce() -> bool,
    ) -> Poll<io::Result<()>> {
        let fresh = self.0.is_none();
        let registered = match &mut self.0 {
            Some(registered) => registered,
            vacant => {
                let copy = source.try_clone_to_owned()?;
                // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is owned.
                vacant.insert(unsafe { AsyncFd::register_with_interest(copy, Interest::READABLE) }?)
            }
        };
        match ready!(registered.poll_read_ready(cx)) {
            Ok(mut readiness) => {
                if read() {
                    readiness.clear_ready();
                }
            }
            Err(error) if fresh => return Poll::Ready(Err(error)),
            Err(_) => self.0 = None,
        }
        Poll::Ready(Ok(()))
    }
}
