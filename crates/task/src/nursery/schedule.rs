//! Which children are waiting, ready and running. Everything here is under the scope's lock.
//!
//! ```text
//! Backlog → Ready → Running → Ended
//!             ↑ ↑     ↓   ↓
//!             │ └ Parked  Rewoken
//!             └─────────────┘
//! ```

use std::task::Waker;

use super::blocks::Origin;
use super::child::{Child, Order, Outcome};
use super::gate::Gate;
use super::scope::Cause;
use crate::waiters::Waiters;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Child,
    Body,
    /// Waits for a reason to cancel. The nursery does not wait for it.
    Watcher,
}

/// Who is cancelled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Nobody,
    Children,
    Everyone,
    /// Everyone, shielded or not, because the nursery is being dropped.
    Abandoned,
}

impl Role {
    /// The least reach that cancels it.
    pub(super) fn reached_at(self) -> Reach {
        if self == Self::Child { Reach::Children } else { Reach::Everyone }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Backlog,
    Ready,
    Running,
    /// Woken while running.
    Rewoken,
    Parked,
    Ended,
}

/// What the schedule knows of one child.
pub(super) struct Record {
    previous: Option<Child>,
    next: Option<Child>,
    pub(super) joiner: Option<Waker>,
    /// Its wakers, shields and join handle, and the schedule until it ends.
    references: u32,
    pub(super) shields: u32,
    state: State,
    pub(super) role: Role,
    pub(super) detached: bool,
    pub(super) has_value: bool,
    /// Of its memory. It is here because the record has room to spare.
    pub(super) origin: Origin,
}

impl Record {
    /// For a child that is about to be admitted, and has a join handle.
    #[inline]
    pub(super) fn new(role: Role, origin: Origin) -> Self {
        Self {
            previous: None,
            next: None,
            joiner: None,
            references: 2,
            shields: 0,
            state: State::Ready,
            role,
            detached: false,
            has_value: false,
            origin,
        }
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.state == State::Ended
    }
}

/// What both runners touch for every child comes first, to share as few cache lines as possible.
#[repr(C)]
pub(super) struct Schedule {
    ready: List,
    /// Children in memory, and one for the nursery's future. Together they own one count of the scope.
    allocated: usize,
    /// Children that have not ended, of every role.
    live: usize,
    /// How many more children may start.
    vacancies: usize,
    pub(super) reach: Reach,
    /// The body and every child have ended, so no more are admitted.
    pub(super) finished: bool,
    pub(super) gate: Gate,
    watchers: usize,
    backlog: List,
    /// Those that the polling thread parked last are in front.
    parked: List,
    parked_by_poller: usize,
    /// Waiting for cancellation.
    pub(super) onlookers: Waiters<Waker>,
    /// What first cancelled the body, if anything did in time.
    pub(super) cause: Option<Cause>,
}

impl Schedule {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            ready: List::default(),
            allocated: 1,
            live: 0,
            vacancies: limit,
            reach: Reach::Nobody,
            finished: false,
            gate: Gate::default(),
            watchers: 0,
            backlog: List::default(),
            parked: List::default(),
            parked_by_poller: 0,
            onlookers: Waiters::new(),
            cause: None,
        }
    }

    /// `child` belongs to this schedule.
    #[inline(always)]
    pub(super) fn record(&mut self, child: Child) -> &mut Record {
        // SAFETY: `&mut self` shows that the lock is held, and that no other record is borrowed.
        unsafe { &mut *child.record() }
    }

    #[inline]
    pub(super) fn ready(&self) -> usize {
        self.ready.len
    }

    pub(super) fn is_empty(&self) -> bool {
        self.live == 0
    }

    #[inline]
    pub(super) fn admit(&mut self, child: Child, role: Role) {
        self.allocated += 1;
        self.live += 1;
        match role {
            Role::Child if self.vacancies == 0 => {
                self.record(child).state = State::Backlog;
                return self.backlog.push_back(child);
            }
            Role::Child => self.vacancies -= 1,
            Role::Body => {}
            Role::Watcher => self.watchers += 1,
        }
        self.ready.push_back(child);
    }

    /// Returns whether this made the child ready.
    #[inline]
    pub(super) fn wake(&mut self, child: Child) -> bool {
        let record = self.record(child);
        match record.state {
            State::Running => record.state = State::Rewoken,
            State::Parked => {
                self.parked.remove(child);
                self.make_ready(child);
                return true;
            }
            _ => {}
        }
        false
    }

    #[inline]
    fn make_ready(&mut self, child: Child) {
        self.record(child).state = State::Ready;
        self.ready.push_back(child);
    }

    /// Whether the child is to be dropped rather than polled again.
    #[inline]
    pub(super) fn is_doomed(&mut self, child: Child) -> bool {
        let reach = self.reach;
        if reach == Reach::Nobody {
            return false;
        }
        let record = self.record(child);
        reach == Reach::Abandoned || (record.shields == 0 && reach >= record.role.reached_at())
    }

    /// Takes the next ready child, which the caller must run and then [`settle`](Self::settle).
    #[inline]
    pub(super) fn next(&mut self) -> Option<(Child, Order)> {
        let child = self.ready.pop_front()?;
        let doomed = self.is_doomed(child);
        let record = self.record(child);
        record.state = State::Running;
        let order = match record {
            Record { has_value: true, .. } => Order::DropValue,
            _ if doomed => Order::DropFuture,
            Record { detached: true, .. } => Order::PollDetached,
            _ => Order::Poll,
        };
        Some((child, order))
    }

    /// Records what running `child` left, and returns a joiner that is to be woken.
    #[inline(always)]
    pub(super) fn settle(&mut self, child: Child, left: Outcome, by_poller: bool) -> Option<Waker> {
        let record = self.record(child);
        record.has_value = left == Outcome::Value;
        match left {
            Outcome::Future if record.state == State::Running => self.park(child, by_poller),
            Outcome::Future => self.make_ready(child),
            // Its handle was dropped while it ran.
            Outcome::Value if record.detached => self.make_ready(child),
            _ => return self.end(child),
        }
        None
    }

    #[inline]
    fn park(&mut self, child: Child, by_poller: bool) {
        if self.is_doomed(child) {
            return self.make_ready(child);
        }
        self.record(child).state = State::Parked;
        if by_poller {
            self.parked_by_poller += 1;
            self.parked.push_front(child);
        } else {
            self.parked.push_back(child);
        }
    }

    #[inline]
    fn end(&mut self, child: Child) -> Option<Waker> {
        let record = self.record(child);
        record.state = State::Ended;
        let (role, mut joiner) = (record.role, record.joiner.take());
        if let Some(sibling) = joiner.as_ref().and_then(|waker| child.sibling_behind(waker)) {
            // What its waker would do, without taking the lock again.
            std::mem::forget(joiner.take());
            self.wake(sibling);
            self.release(sibling);
        }
        self.release(child);
        self.live -= 1;
        match role {
            Role::Child => match self.backlog.pop_front() {
                Some(next) => self.make_ready(next),
                None => self.vacancies += 1,
            },
            Role::Body => {}
            Role::Watcher => self.watchers -= 1,
        }
        if self.live == self.watchers {
            self.finished = true;
            self.cancel(Reach::Everyone);
        }
        joiner
    }

    /// Has runners drop whoever this reaches. The backlog follows as vacancies open.
    pub(super) fn cancel(&mut self, reach: Reach) {
        if reach > self.reach {
            self.reach = reach;
            self.wake_parked(usize::MAX);
        }
    }

    /// Wakes the children that the polling thread has parked since [`forget_poller`](Self::forget_poller).
    ///
    /// Tokio holds back the wake-up of a child that yields there until that thread's task returns.
    pub(super) fn wake_parked_by_poller(&mut self) {
        let count = std::mem::take(&mut self.parked_by_poller);
        self.wake_parked(count);
    }

    #[inline]
    pub(super) fn forget_poller(&mut self) {
        self.parked_by_poller = 0;
    }

    fn wake_parked(&mut self, count: usize) {
        for _ in 0..count {
            let Some(child) = self.parked.pop_front() else { return };
            self.make_ready(child);
        }
    }

    #[inline]
    pub(super) fn retain(&mut self, child: Child) {
        let references = &mut self.record(child).references;
        // As `Arc` does when clones are leaked without end.
        *references = references.checked_add(1).unwrap_or_else(|| std::process::abort());
    }

    /// Gives up one reference. Returns whether the caller must give up the children's count of the scope.
    #[inline]
    pub(super) fn release(&mut self, child: Child) -> bool {
        let record = self.record(child);
        record.references -= 1;
        if record.references > 0 {
            return false;
        }
        // SAFETY: the schedule's reference has gone, so the future has; and the handle's, so the value
        // and the joiner have.
        unsafe { child.free() };
        self.release_share()
    }

    /// Gives up one reference unless it is the last, and returns whether it did.
    #[inline]
    pub(super) fn release_if_shared(&mut self, child: Child) -> bool {
        let references = &mut self.record(child).references;
        let shared = *references > 1;
        *references -= u32::from(shared);
        shared
    }

    /// As [`release`](Self::release), for the nursery's future.
    #[inline]
    pub(super) fn release_share(&mut self) -> bool {
        self.allocated -= 1;
        self.allocated == 0
    }
}

/// Children linked through their records. Each is in at most one list.
///
/// The first one's `previous` and the last one's `next` mean nothing, so taking the first child does
/// not touch the second.
#[derive(Default)]
struct List {
    first: Option<Child>,
    last: Option<Child>,
    len: usize,
}

impl List {
    #[inline(always)]
    fn links(&mut self, child: Child) -> &mut Record {
        // SAFETY: lists are reached through `&mut Schedule` only, so as in `Schedule::record`.
        unsafe { &mut *child.record() }
    }

    #[inline]
    fn push_back(&mut self, child: Child) {
        self.links(child).previous = self.last;
        match self.last.replace(child) {
            Some(last) => self.links(last).next = Some(child),
            None => self.first = Some(child),
        }
        self.len += 1;
    }

    #[inline]
    fn push_front(&mut self, child: Child) {
        self.links(child).next = self.first;
        match self.first.replace(child) {
            Some(first) => self.links(first).previous = Some(child),
            None => self.last = Some(child),
        }
        self.len += 1;
    }

    #[inline]
    fn pop_front(&mut self) -> Option<Child> {
        let child = self.first?;
        self.remove(child);
        Some(child)
    }

    #[inline(always)]
    fn remove(&mut self, child: Child) {
        let &mut Record { previous, next, .. } = self.links(child);
        self.len -= 1;
        if self.len == 0 {
            (self.first, self.last) = (None, None);
        } else if self.first == Some(child) {
            self.first = next;
        } else if self.last == Some(child) {
            self.last = previous;
        } else if let (Some(before), Some(after)) = (previous, next) {
            self.links(before).next = next;
            self.links(after).previous = previous;
        }
    }
}
