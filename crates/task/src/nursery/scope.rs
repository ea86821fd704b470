//! What a nursery's future, handles, children and runners share, with the types erased.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Poll, Waker};

use tightloop_sync::Signal;
use tightloop_sync::shim::Mutex;
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::child::Child;
use super::gate::{Call, Progress};
use super::join::JoinHandle;
use super::locals::Locals;
use super::pool;
use super::schedule::{Reach, Role, Schedule};
use crate::lock::Lock;
use crate::machine::arc_in_place;
use crate::waiters::Ticket;

pub(super) type Panic = Box<dyn Any + Send>;

#[repr(C)]
pub(super) struct Scope {
    pub(super) progress: Progress,
    pub(super) schedule: Lock<Schedule>,
    /// Tells the polling thread that helpers have left or caught up.
    pub(super) helpers_moved: Signal,
    /// The schedule's [`Reach`] as of the last cancellation, to be read without the lock.
    reach: AtomicU8,
    pub(super) runtime: Option<Handle>,
    pub(super) locals: Locals,
    /// The scope and role of the child that this nursery is nested in.
    parent: Option<(Arc<Scope>, Role)>,
    deadline: Option<Instant>,
    /// A `Mutex<Vec<E>>` in the nursery's future.
    errors: *const (),
    pub(super) panics: Mutex<Vec<Panic>>,
}

// SAFETY: only `errors` stands in the way. It points at a mutex of `Send` errors, and is followed only
// by runners, while the nursery's future is alive.
unsafe impl Send for Scope {}
// SAFETY: as above.
unsafe impl Sync for Scope {}

/// Why a nursery is cancelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// The body does not need its children any more.
    Dismissal,
    /// A failure, or a request.
    Cancellation,
    Deadline,
    /// Its future has completed or is being dropped.
    End,
}

impl Scope {
    /// The caller must eventually call [`release_share`](Self::release_share).
    pub(super) fn new<E>(
        errors: &Mutex<Vec<E>>,
        limit: usize,
        deadline: Option<Instant>,
        parent: Option<(Arc<Self>, Role)>,
    ) -> Arc<Self> {
        let (runtime, locals) = (Handle::try_current().ok(), Locals::capture());
        let helpers_moved = Signal::new();
        let scope = arc_in_place(|| Self {
            progress: Progress::default(),
            schedule: Lock::new(Schedule::new(limit)),
            helpers_moved,
            reach: AtomicU8::new(Reach::Nobody as u8),
            runtime,
            locals,
            parent,
            deadline,
            errors: ptr::from_ref(errors).cast(),
            panics: Mutex::default(),
        });
        // The count that the children share.
        std::mem::forget(scope.clone());
        scope
    }

    /// Gives up the nursery's future's part in the count that the children share.
    pub(super) fn release_share(self: &Arc<Self>) {
        let (_parent, was_last) =
            self.schedule.with(|schedule| (schedule.gate.take_parent(), schedule.release_share()));
        if was_last {
            // SAFETY: `new` leaked that count, and it is given up once.
            unsafe { Arc::decrement_strong_count(Arc::as_ptr(self)) };
        }
    }

    /// The scope of `child`.
    pub(super) fn of(child: Child) -> Arc<Self> {
        // SAFETY: the pointer came from an `Arc`, which the child keeps alive.
        unsafe {
            Arc::increment_strong_count(child.scope_ptr());
            Arc::from_raw(child.scope_ptr())
        }
    }

    /// # Safety
    ///
    /// `E` is the type that the scope was made with, and `F` and `T` outlive the nursery's future.
    #[inline(always)]
    pub(super) unsafe fn spawn<F, T, E>(self: &Arc<Self>, role: Role, future: F) -> JoinHandle<T>
    where
        F: Future<Output = Result<T, E>> + Send,
        T: Send,
    {
        let child = Child::new(Arc::as_ptr(self), role, future);
        if self.admit(child, role) {
            // SAFETY: the record counts a handle, and the child gives a `T`.
            return unsafe { JoinHandle::new(Some(child)) };
        }
        // SAFETY: the schedule never saw the child, so it is ours, and its future has not been pinned.
        unsafe {
            drop(child.into_future::<F, T>());
            JoinHandle::new(None)
        }
    }

    #[inline]
    fn admit(self: &Arc<Self>, child: Child, role: Role) -> bool {
        let needs_runner = self.schedule.with(|schedule| {
            (!schedule.finished).then(|| {
                schedule.admit(child, role);
                self.progress.count_spawn();
                schedule.gate.needs_runner()
            })
        });
        if needs_runner == Some(true) {
            self.find_runner();
        }
        needs_runner.is_some()
    }

    /// A waker's work. With `consume`, it also gives up the waker's reference.
    #[inline]
    pub(super) fn wake(child: Child, consume: bool) {
        let unusual = child.scope().schedule.with(|schedule| {
            if schedule.wake(child) && schedule.gate.needs_runner() {
                return Some(true);
            }
            // Any but the last reference can go now. The last must outlive this borrow of the scope.
            (consume && !schedule.release_if_shared(child)).then_some(false)
        });
        let Some(needs_runner) = unusual else { return };
        if needs_runner {
            Self::of(child).find_runner();
        }
        if consume {
            Self::release(child, |_| ());
        }
    }

    /// Runs `last_use` under the lock, and gives up one reference to `child`.
    #[inline(always)]
    pub(super) fn release<R>(child: Child, last_use: impl FnOnce(&mut Schedule) -> R) -> R {
        Self::release_if(child, |schedule| (last_use(schedule), true))
    }

    /// [`release`](Self::release), if `section` also returns `true`.
    #[inline(always)]
    pub(super) fn release_if<R>(
        child: Child,
        section: impl FnOnce(&mut Schedule) -> (R, bool),
    ) -> R {
        let scope = child.scope_ptr();
        // SAFETY: the children's count keeps the scope alive until whoever frees the last child gives
        // it up, and that thread first waits for this lock.
        let mut schedule = unsafe { &(*scope).schedule }.lock();
        let (outcome, done) = section(&mut schedule);
        let was_last = done && schedule.release(child);
        drop(schedule);
        if was_last {
            // SAFETY: `new` leaked that count, and it is given up once.
            unsafe { Arc::decrement_strong_count(scope) };
        }
        outcome
    }

    /// Sees to it that somebody will run the ready children.
    #[inline(never)]
    pub(super) fn find_runner(self: &Arc<Self>) {
        let inside = Child::current().is_some_and(|child| child.scope_ptr() == Arc::as_ptr(self));
        match self.schedule.with(|schedule| schedule.gate.call(inside && !pool::is_helper())) {
            Call::Parent(waker) => waker.wake(),
            // A child that wakes a sibling is usually about to make way for it.
            Call::Helper if !inside => self.relieve(),
            _ => {}
        }
    }

    /// Runs foreign code. A panic is kept for the nursery's caller, and cancels the children.
    #[inline(always)]
    pub(super) fn catch<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        panic::catch_unwind(AssertUnwindSafe(work)).map_err(|panic| self.keep_panic(panic)).ok()
    }

    #[cold]
    fn keep_panic(&self, panic: Panic) {
        self.panics.lock().push(panic);
        self.catch(|| self.cancel_while_polled(Cause::Cancellation));
    }

    /// # Safety
    ///
    /// The caller is a runner, and `E` is the type that the scope was made with.
    #[cold]
    pub(super) unsafe fn fail<E>(&self, error: E) {
        // SAFETY: the caller's promise.
        unsafe { &*self.errors.cast::<Mutex<Vec<E>>>() }.lock().push(error);
        self.cancel_while_polled(Cause::Cancellation);
    }

    pub(super) fn cancel(self: &Arc<Self>, cause: Cause) {
        self.cancel_while_polled(cause);
        self.find_runner();
    }

    /// [`cancel`](Self::cancel) for a runner, which will itself find the children that this readies.
    /// Returns whether any child has yet to end.
    pub(super) fn cancel_while_polled(&self, cause: Cause) -> bool {
        let (onlookers, any_live) = self.schedule.with(|schedule| {
            if matches!(cause, Cause::Cancellation | Cause::Deadline) && !schedule.finished {
                schedule.cause.get_or_insert(cause);
            }
            schedule.finished |= cause == Cause::End;
            schedule.cancel(match cause {
                Cause::Dismissal => Reach::Children,
                Cause::Cancellation | Cause::Deadline => Reach::Everyone,
                Cause::End => Reach::Abandoned,
            });
            self.reach.store(schedule.reach as u8, Release);
            let awaited = !schedule.onlookers.is_empty();
            (awaited.then(|| schedule.onlookers.take_all()), !schedule.is_empty())
        });
        if let Some(onlookers) = onlookers {
            onlookers.for_each(Waker::wake);
        }
        any_live
    }

    /// Whether those in `role` are cancelled. It looks at the deadline and the parents itself, because
    /// a child that computes may be keeping their watchers from running.
    pub(super) fn has_cancelled(self: &Arc<Self>, role: Role) -> bool {
        if self.reach.load(Acquire) >= role.reached_at() as u8 {
            return true;
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.cancel(Cause::Deadline);
        } else if self.parent.as_ref().is_some_and(|(parent, role)| parent.has_cancelled(*role)) {
            self.cancel(Cause::Cancellation);
        } else {
            return false;
        }
        true
    }

    /// Completes once those in `role` are cancelled.
    pub(super) async fn cancelled(&self, role: Role) {
        struct Onlooker<'a>(&'a Scope, Option<Ticket>);

        impl Onlooker<'_> {
            fn leave(&mut self) {
                if let Some(ticket) = self.1.take() {
                    drop(self.0.schedule.with(|schedule| schedule.onlookers.remove(ticket)));
                }
            }
        }

        impl Drop for Onlooker<'_> {
            fn drop(&mut self) {
                self.leave();
            }
        }

        let mut onlooker = Onlooker(self, None);
        std::future::poll_fn(|cx| {
            onlooker.leave();
            let waker = cx.waker().clone();
            let listed = self.schedule.with(|schedule| match schedule.reach < role.reached_at() {
                true => Ok(schedule.onlookers.push(waker)),
                false => Err(waker),
            });
            onlooker.1 = listed.ok();
            if onlooker.1.is_some() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }
}
