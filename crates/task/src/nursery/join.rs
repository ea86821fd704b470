//! Waiting for one child.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use super::child::Child;
use super::error::Cancelled;
use super::schedule::Record;
use super::scope::Scope;

/// A future for a child's value. Dropping it leaves the child running.
///
/// A child's error goes to the nursery, which then cancels everyone else. So a sibling that awaits a
/// failed child is normally dropped there, and sees [`Cancelled`] only if it is shielded, or is the
/// body and has [dismissed](super::Nursery::dismiss) its children.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` can be abandoned and resumed without losing the value.
pub struct JoinHandle<T> {
    /// `None` once there is nothing more to get.
    child: Option<Child>,
    value: PhantomData<T>,
}

// The value is only ever moved.
impl<T> Unpin for JoinHandle<T> {}

// SAFETY: a shared handle gives no access to the value.
unsafe impl<T: Send> Sync for JoinHandle<T> {}

impl<T> JoinHandle<T> {
    /// # Safety
    ///
    /// `child` gives a `T`, and its record counts this handle.
    #[inline]
    pub(super) unsafe fn new(child: Option<Child>) -> Self {
        Self { child, value: PhantomData }
    }

    /// Whether the child has ended, with a value or without.
    pub fn is_finished(&self) -> bool {
        self.child.is_none_or(has_ended)
    }

    /// Lets go of the child, and takes its value if it has ended with one.
    #[inline(always)]
    pub(super) fn detach(&mut self) -> Option<T> {
        let child = self.child.take()?;
        let (value, _joiner) = Scope::release(child, |schedule| {
            let record = schedule.record(child);
            record.detached = true;
            // SAFETY: this is the child's handle, which is giving up.
            (unsafe { take_value(child, record) }, record.joiner.take())
        });
        value
    }

    /// [`detach`](Self::detach) if the child has ended, and otherwise has `waker` woken when it does.
    #[inline(always)]
    fn poll_end(&mut self, waker: &Waker) -> Poll<Option<T>> {
        let Some(child) = self.child else { return Poll::Ready(None) };
        // Any other waker is foreign code, to be cloned and dropped outside the lock.
        let sibling = child.sibling_behind(waker);
        let mut joiner = (sibling.is_none() && !has_ended(child)).then(|| waker.clone());
        Scope::release_if(child, |schedule| {
            let record = schedule.record(child);
            if record.has_ended() {
                self.child = None;
                // SAFETY: this is the child's handle, which is giving up.
                return (Poll::Ready(unsafe { take_value(child, record) }), true);
            }
            if let Some(sibling) = sibling {
                schedule.retain(sibling);
                // SAFETY: it has just been counted.
                joiner = Some(unsafe { sibling.waker() });
            }
            std::mem::swap(&mut schedule.record(child).joiner, &mut joiner);
            (Poll::Pending, false)
        })
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, Cancelled>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match ready!(self.poll_end(cx.waker())) {
            Some(value) => Poll::Ready(Ok(value)),
            // Otherwise what a sibling saw of a failure would depend on which thread got there first.
            None if Child::current().is_some_and(is_doomed) => Poll::Pending,
            None => Poll::Ready(Err(Cancelled)),
        }
    }
}

/// # Safety
///
/// The caller is `child`'s handle, to which the value of a child that has ended belongs, and it does
/// not ask again.
#[inline(always)]
unsafe fn take_value<T>(child: Child, record: &Record) -> Option<T> {
    // SAFETY: the caller's promise.
    (record.has_ended() && record.has_value).then(|| unsafe { child.take_value() })
}

#[inline]
fn has_ended(child: Child) -> bool {
    child.scope().schedule.with(|schedule| schedule.record(child).has_ended())
}

/// Whether `child`, which is running, will be dropped as soon as it waits.
pub(super) fn is_doomed(child: Child) -> bool {
    child.scope().schedule.with(|schedule| schedule.is_doomed(child))
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        self.detach();
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("finished", &self.is_finished()).finish()
    }
}
