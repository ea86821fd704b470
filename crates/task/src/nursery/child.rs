//! A child's memory: a header, and then its future or, later, its value.
//!
//! The future is polled and dropped only by a runner inside the gate, or by the nursery's own drop.
//! The value is dropped by a runner or by the join handle. So wakers, which may outlive everything
//! that a child borrows, only ever free memory.

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::{ManuallyDrop, offset_of};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use tightloop_sync::shim::UnsafeCell;

use super::blocks;
use super::schedule::{Record, Role};
use super::scope::Scope;
use crate::lock::local;

local! {
    /// The child that this thread is running, unless it is inside a shield.
    static CURRENT: Cell<Option<Child>> = Cell::new(None);
}

/// A pointer to a child, valid for as long as whoever has it is counted in its [`Record`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Child(NonNull<Header>);

// SAFETY: futures and values are `Send`, and the schedule gives them to one thread at a time.
unsafe impl Send for Child {}
// SAFETY: as above.
unsafe impl Sync for Child {}

struct Header {
    kind: &'static Kind,
    /// Kept alive by its children, through the schedule's count of them.
    scope: *const Scope,
    /// Guarded by the scope's lock.
    record: std::cell::UnsafeCell<Record>,
}

#[repr(C)]
struct Typed<F, T> {
    header: Header,
    stage: UnsafeCell<Stage<F, T>>,
}

#[repr(C)]
union Stage<F, T> {
    future: ManuallyDrop<F>,
    value: ManuallyDrop<T>,
}

/// What depends on the type of the future.
struct Kind {
    layout: Layout,
    run: unsafe fn(Child, Order) -> Outcome,
    take_value: unsafe fn(Child, *mut ()),
}

/// What a runner is to do with a child.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Poll,
    /// As `Poll`, but no handle will take the value.
    PollDetached,
    DropFuture,
    DropValue,
}

/// What the child holds afterwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Future,
    Value,
    Nothing,
}

impl Child {
    #[inline(always)]
    pub(super) fn new<F, T, E>(scope: *const Scope, role: Role, future: F) -> Self
    where
        F: Future<Output = Result<T, E>> + Send,
        T: Send,
    {
        let kind = &const {
            let layout = Layout::new::<Typed<F, T>>();
            Kind { layout, run: run::<F, T, E>, take_value: take_value::<F, T> }
        };
        let (block, origin) = blocks::allocate(kind.layout);
        let header = Header { kind, scope, record: Record::new(role, origin).into() };
        let stage = UnsafeCell::new(Stage { future: ManuallyDrop::new(future) });
        // SAFETY: the block is fresh, and has this type's layout.
        unsafe { block.cast::<Typed<F, T>>().write(Typed { header, stage }) };
        Self(block.cast())
    }

    /// The child that this thread is running, unless it is inside a shield.
    #[inline]
    pub(super) fn current() -> Option<Self> {
        CURRENT.with(Cell::get)
    }

    /// Runs `work` with `child` as the current one.
    #[inline(always)]
    pub(super) fn with_current<R>(child: Option<Self>, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Child>);

        impl Drop for Restore {
            #[inline(always)]
            fn drop(&mut self) {
                CURRENT.with(|current| current.set(self.0));
            }
        }

        let _restore = Restore(CURRENT.with(|current| current.replace(child)));
        work()
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the type's invariant.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn scope_ptr(self) -> *const Scope {
        self.header().scope
    }

    #[inline]
    pub(super) fn scope(&self) -> &Scope {
        // SAFETY: a scope outlives its children.
        unsafe { &*self.scope_ptr() }
    }

    /// The child that `waker` wakes, if that is in the same nursery.
    #[inline]
    pub(super) fn sibling_behind(self, waker: &Waker) -> Option<Self> {
        let child = std::ptr::eq(waker.vtable(), &WAKER).then(|| child_at(waker.data()))?;
        (child.scope_ptr() == self.scope_ptr()).then_some(child)
    }

    /// # Safety
    ///
    /// The child's record counts the waker, or it is never dropped.
    #[inline]
    pub(super) unsafe fn waker(self) -> Waker {
        // SAFETY: the caller's promise.
        unsafe { Waker::new(self.0.as_ptr().cast(), &WAKER) }
    }

    /// Equal for children made from one type of future, though not always.
    #[inline]
    pub(super) fn kind(self) -> usize {
        std::ptr::from_ref(self.header().kind).addr()
    }

    #[inline]
    pub(super) fn record(self) -> *mut Record {
        self.header().record.get()
    }

    /// Never unwinds.
    ///
    /// # Safety
    ///
    /// The schedule has given the caller this order, within the nursery's poll or drop.
    #[inline]
    pub(super) unsafe fn run(self, order: Order) -> Outcome {
        // SAFETY: the caller's promise.
        Self::with_current(Some(self), || unsafe { (self.header().kind.run)(self, order) })
    }

    /// # Safety
    ///
    /// The child holds a `T`, which the caller is alone in taking.
    #[inline]
    pub(super) unsafe fn take_value<T>(self) -> T {
        let mut value = std::mem::MaybeUninit::<T>::uninit();
        // SAFETY: the caller's promise.
        unsafe {
            (self.header().kind.take_value)(self, value.as_mut_ptr().cast());
            value.assume_init()
        }
    }

    /// Undoes [`new`](Self::new).
    ///
    /// # Safety
    ///
    /// The child was made from an `F`, and nobody else has seen it.
    pub(super) unsafe fn into_future<F, T>(self) -> F {
        // SAFETY: the caller's promise.
        unsafe {
            let future = self.with_stage::<F, T, _>(|stage| stage.cast::<F>().read());
            self.free();
            future
        }
    }

    /// # Safety
    ///
    /// The child holds nothing that needs dropping, and nobody else refers to it.
    #[inline]
    pub(super) unsafe fn free(self) {
        // SAFETY: the caller's promise.
        unsafe { blocks::free(self.0.cast(), (*self.record()).origin, self.header().kind.layout) }
    }

    /// # Safety
    ///
    /// The child was made from an `F`, and the caller has its stage to itself.
    #[inline(always)]
    unsafe fn with_stage<F, T, R>(self, access: impl FnOnce(*mut Stage<F, T>) -> R) -> R {
        // SAFETY: the caller's promise.
        let stage = unsafe { self.0.byte_add(offset_of!(Typed<F, T>, stage)).cast().as_ref() };
        UnsafeCell::with_mut(stage, access)
    }
}

/// [`Child::run`] for a child made from an `F`.
unsafe fn run<F: Future<Output = Result<T, E>>, T, E>(child: Child, order: Order) -> Outcome {
    let scope = child.scope();
    let carry_out = |stage: *mut Stage<F, T>| {
        let (future, value) = (stage.cast::<F>(), stage.cast::<T>());
        let polled = match order {
            Order::DropValue => {
                // SAFETY: the order says that there is a value.
                scope.catch(|| unsafe { value.drop_in_place() });
                return Outcome::Nothing;
            }
            Order::DropFuture => None,
            Order::Poll | Order::PollDetached => {
                // SAFETY: it borrows the schedule's count, and so is never dropped.
                let waker = ManuallyDrop::new(unsafe { child.waker() });
                // SAFETY: the order says that there is a future, and it is dropped in place.
                let future = unsafe { Pin::new_unchecked(&mut *future) };
                match scope.catch(|| future.poll(&mut Context::from_waker(&waker))) {
                    Some(Poll::Pending) => return Outcome::Future,
                    Some(Poll::Ready(Ok(output))) => Some(output),
                    Some(Poll::Ready(Err(error))) => {
                        // SAFETY: a handle spawns only futures with its nursery's type of error.
                        scope.catch(|| unsafe { scope.fail(error) });
                        None
                    }
                    None => None,
                }
            }
        };
        // SAFETY: the future is still there, and no outcome below says so.
        scope.catch(|| unsafe { future.drop_in_place() });
        match polled {
            Some(output) if order == Order::Poll => {
                // SAFETY: the stage is vacant.
                unsafe { value.write(output) };
                Outcome::Value
            }
            unwanted => {
                scope.catch(|| drop(unwanted));
                Outcome::Nothing
            }
        }
    };
    // SAFETY: an order gives its runner the stage.
    unsafe { child.with_stage(carry_out) }
}

/// [`Child::take_value`] for a child made from an `F`.
unsafe fn take_value<F, T>(child: Child, into: *mut ()) {
    // SAFETY: the caller's promise.
    unsafe { child.with_stage::<F, T, _>(|stage| into.cast::<T>().write(stage.cast::<T>().read())) }
}

#[inline]
fn child_at(data: *const ()) -> Child {
    Child(NonNull::new(data.cast_mut().cast()).expect("wakers point at children"))
}

static WAKER: RawWakerVTable = RawWakerVTable::new(
    |data| {
        let child = child_at(data);
        child.scope().schedule.with(|schedule| schedule.retain(child));
        RawWaker::new(data, &WAKER)
    },
    |data| Scope::wake(child_at(data), true),
    |data| Scope::wake(child_at(data), false),
    |data| Scope::release(child_at(data), |_| ()),
);
