//! The gate: helpers run children only while it is open, and the nursery's poll does not return until
//! it is shut and they have left. So nothing runs once the nursery is dropped or forgotten.
//!
//! A helper cannot leave in the middle of a child's poll. Rather than hold every sibling back for a
//! slow one, the polling thread opens the gate again and leaves the siblings to the pool until the
//! stragglers are done. Each such round it waits longer first, so that overlapping slow polls cannot
//! keep it for ever.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tightloop_sync::Spinner;

use super::child::{Child, Order, Outcome};
use super::pace::{Pace, Timesheet, Verdict};
use super::pool::{self, Urgency};
use super::schedule::Schedule;
use super::scope::{Cause, Scope};

/// How long helpers first get to leave. Loom has no clock, so there they all are stragglers.
const FIRST_GRACE: Duration = Duration::from_micros(if cfg!(tightloop_loom) { 0 } else { 50 });

#[derive(Default)]
#[repr(C)]
pub(super) struct Gate {
    open: bool,
    /// The polling thread is held up, so a child that wakes needs a helper.
    held_up: bool,
    /// A helper has left during this poll because the children are too quick to share.
    overstaffed: bool,
    /// Counts the children that the polling thread has readied while it seemed held up, and wraps.
    signs_of_life: u8,
    /// The last poll was on a thread where tokio may have held wake-ups back.
    may_have_deferred: bool,
    /// Counts the times that the gate has opened again for stragglers, and wraps.
    round: u32,
    helpers: u32,
    /// Helpers that were in a child's poll when the round began, and still are.
    stragglers: u32,
    /// Helpers on their way.
    invited: u32,
    parent: Option<Waker>,
}

/// Shows the monitor that a nursery is moving. It is written under the lock and read without, which
/// would depose the lock's owner. It wraps.
#[derive(Default)]
pub(super) struct Progress(AtomicU32);

impl Progress {
    /// A child that spawns this many between two inspections is doing nothing else. A helper would
    /// only contend with it for the lock.
    const STEP: u32 = 2048;

    #[inline]
    pub(super) fn count_spawn(&self) {
        self.add(1);
    }

    #[inline]
    fn add(&self, amount: u32) {
        self.0.store(self.0.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    fn has_stalled_since(&self, before: &mut Option<u32>) -> bool {
        let now = self.0.load(Relaxed);
        before.replace(now).is_some_and(|before| now.wrapping_sub(before) < Self::STEP)
    }
}

/// Who has to be told that a child is ready.
pub(super) enum Call {
    Nobody,
    Parent(Waker),
    Helper,
}

impl Gate {
    #[inline]
    pub(super) fn needs_runner(&self) -> bool {
        self.held_up || self.parent.is_some()
    }

    pub(super) fn take_parent(&mut self) -> Option<Waker> {
        self.parent.take()
    }

    /// Brings a helper that last saw `round` up to date. Returns whether it was a straggler.
    fn catch_up(&mut self, round: &mut u32) -> bool {
        let straggled = std::mem::replace(round, self.round) != self.round;
        if straggled {
            self.stragglers -= 1;
            // The last one shuts the gate, before anybody starts another slow poll.
            self.open &= self.stragglers > 0;
        }
        straggled
    }

    /// Whether a helper may take another child. One that is `wasted` stays only if nobody else can.
    fn keeps_helper(&mut self, wasted: bool) -> bool {
        if wasted && !self.held_up {
            self.overstaffed = true;
            return false;
        }
        self.open
    }

    /// `by_poller` says that the caller is a child on the polling thread. If that readies very many,
    /// it is spawning rather than computing.
    pub(super) fn call(&mut self, by_poller: bool) -> Call {
        if by_poller && self.held_up {
            self.signs_of_life = self.signs_of_life.wrapping_add(1);
            self.held_up = self.signs_of_life != 0;
        }
        match self.parent.take() {
            Some(waker) => Call::Parent(waker),
            None if self.held_up => Call::Helper,
            None => Call::Nobody,
        }
    }
}

/// Why a runner stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    /// Nothing is ready, or the gate is shut. A helper has then left.
    Idle,
    /// Its time or tokio's budget is used up.
    Spent,
}

/// Unwinding past a running helper would end the borrows that its child is using. Foreign code is
/// run under `catch`, so only a fault here could do that.
struct NoUnwinding;

impl Drop for NoUnwinding {
    fn drop(&mut self) {
        if !cfg!(tightloop_loom) {
            std::process::abort();
        }
    }
}

impl Scope {
    /// Runs children, and is ready once all have ended.
    ///
    /// # Safety
    ///
    /// Only the nursery's future calls this.
    pub(super) unsafe fn poll(self: &Arc<Self>, cx: &mut Context<'_>) -> Poll<()> {
        let on_pool = pool::is_helper();
        let stale = self.schedule.with(|schedule| {
            // The thread that polled us last may be waiting for a straggler of an outer nursery.
            if std::mem::replace(&mut schedule.gate.may_have_deferred, !on_pool) && on_pool {
                schedule.wake_parked_by_poller();
            }
            schedule.forget_poller();
            (schedule.gate.open, schedule.gate.overstaffed) = (true, false);
            schedule.gate.parent.take()
        });
        let (no_unwinding, watch) = (NoUnwinding, pool::watch(self));
        let (mut pace, mut waker) = (Pace::new(), stale);
        let (done, stop) = loop {
            // SAFETY: this is the nursery's poll.
            let stop = unsafe { self.run(Some(&mut pace)) };
            if self.shut() {
                break (true, stop);
            }
            if self.schedule.with(|schedule| schedule.finished && !schedule.onlookers.is_empty()) {
                // A trigger that is left over may be a nested nursery, waiting to hear of this.
                self.catch(|| self.cancel_while_polled(Cause::Dismissal));
            }
            if !waker.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
                self.catch(|| waker = Some(cx.waker().clone()));
            }
            let leaves = self.schedule.with(|schedule| {
                if schedule.ready() == 0 {
                    schedule.gate.parent = waker.take();
                    return Some(Stop::Idle);
                }
                schedule.gate.open = stop == Stop::Idle;
                (stop == Stop::Spent).then_some(stop)
            });
            if let Some(stop) = leaves {
                break (false, stop);
            }
        };
        drop(watch);
        std::mem::forget(no_unwinding);
        if done {
            return Poll::Ready(());
        }
        if stop == Stop::Spent {
            // Unlike waking ourselves, this lets tokio look at its timers and sockets first.
            let _ = std::pin::pin!(tokio::task::yield_now()).poll(cx);
        }
        Poll::Pending
    }

    /// Drops the children that are left.
    ///
    /// # Safety
    ///
    /// Only the nursery's future calls this, when it is done or dropped.
    pub(super) unsafe fn end(self: &Arc<Self>) {
        if self.catch(|| self.cancel_while_polled(Cause::End)) != Some(false) {
            // SAFETY: what the children borrow is still alive.
            unsafe { self.run(None) };
        }
        self.release_share();
    }

    /// Runs ready children on the polling thread. Without a pace it goes on until there are none.
    ///
    /// # Safety
    ///
    /// The caller is the nursery's future.
    unsafe fn run(self: &Arc<Self>, mut pace: Option<&mut Pace>) -> Stop {
        let (mut last, mut spent, mut ready) = (None, false, 0);
        while let Some((child, order)) = self.exchange(last, true, |schedule| {
            let next = if spent { None } else { schedule.next() };
            ready = schedule.ready();
            next
        }) {
            match pace.as_deref_mut().map(|pace| pace.count(child.kind(), ready)) {
                None | Some(Verdict::GoOn) => {}
                Some(Verdict::Share(helpers)) => self.invite(helpers, Urgency::Speed),
                Some(Verdict::Yield) => spent = true,
            }
            // SAFETY: the schedule gave us the order, and the caller is within the gate.
            let left = unsafe { child.run(order) };
            last = Some((child, left));
            spent |= pace.is_some() && is_out_of_budget(left);
        }
        if spent { Stop::Spent } else { Stop::Idle }
    }

    /// Settles the child that a runner ran last, and then lets it `choose` the next.
    #[inline(always)]
    fn exchange(
        &self,
        last: Option<(Child, Outcome)>,
        by_poller: bool,
        choose: impl FnOnce(&mut Schedule) -> Option<(Child, Order)>,
    ) -> Option<(Child, Order)> {
        let mut schedule = self.schedule.lock();
        if let Some(joiner) = last.and_then(|(child, left)| schedule.settle(child, left, by_poller))
        {
            drop(schedule);
            self.catch(|| joiner.wake());
            schedule = self.schedule.lock();
        }
        self.progress.add(Progress::STEP);
        choose(&mut schedule)
    }

    /// Shuts the gate and waits until no helper is inside. Returns whether every child has ended.
    #[inline]
    fn shut(self: &Arc<Self>) -> bool {
        let mut grace = FIRST_GRACE;
        loop {
            let shut = |schedule: &mut Schedule| {
                (schedule.gate.open, schedule.gate.held_up) = (false, false);
                (schedule.gate.helpers == 0).then(|| schedule.is_empty())
            };
            let done = self.schedule.with(shut);
            if let Some(done) = done.or_else(|| self.wait(Some(Instant::now() + grace), shut)) {
                return done;
            }
            self.outwait_stragglers();
            grace *= 4;
        }
    }

    #[cold]
    fn outwait_stragglers(self: &Arc<Self>) {
        self.schedule.with(|schedule| {
            schedule.wake_parked_by_poller();
            let gate = &mut schedule.gate;
            (gate.open, gate.held_up, gate.stragglers) = (true, true, gate.helpers);
            gate.round = gate.round.wrapping_add(1);
        });
        self.relieve();
        self.wait(None, |schedule| (schedule.gate.stragglers == 0).then_some(()));
    }

    #[cold]
    fn wait<R>(
        &self,
        deadline: Option<Instant>,
        attempt: impl Fn(&mut Schedule) -> Option<R>,
    ) -> Option<R> {
        self.helpers_moved.wait(&Spinner::default(), deadline, || self.schedule.with(&attempt))
    }

    /// A pool thread's visit: it runs children for as long as the gate is open and some are ready.
    pub(super) fn help(self: &Arc<Self>) {
        self.schedule.with(|schedule| schedule.gate.invited -= 1);
        // Cloning or dropping a task-local can panic, and does so outside the gate.
        if self.catch(|| self.locals.within(&mut || self.visit_in_runtime())).is_none() {
            self.find_runner();
        }
    }

    fn visit_in_runtime(self: &Arc<Self>) {
        match &self.runtime {
            // Each poll gets a fresh budget from tokio, so that a busy socket does not keep a child
            // from ever being suspended.
            Some(runtime) => runtime.block_on(std::future::poll_fn(|cx| match self.visit() {
                Stop::Idle => Poll::Ready(()),
                Stop::Spent => {
                    cx.waker().wake_by_ref();
                    Poll::Pending
                }
            })),
            None => drop(self.visit()),
        }
    }

    fn visit(self: &Arc<Self>) -> Stop {
        let entered = self.schedule.with(|Schedule { gate, .. }| {
            gate.helpers += u32::from(gate.open);
            gate.open.then_some(gate.round)
        });
        let Some(mut round) = entered else { return Stop::Idle };
        let (no_unwinding, mut timesheet) = (NoUnwinding, Timesheet::default());
        let (mut last, mut spent, mut wasted) = (None, false, false);
        loop {
            let mut caught_up = false;
            let next = self.exchange(last, false, |schedule| {
                caught_up = schedule.gate.catch_up(&mut round);
                let stays = schedule.gate.keeps_helper(wasted) && !spent;
                let next = if stays { schedule.next() } else { None };
                schedule.gate.helpers -= u32::from(next.is_none());
                next
            });
            if caught_up || next.is_none() {
                self.helpers_moved.notify_all();
            }
            let Some((child, order)) = next else { break };
            let start = timesheet.times_next().then(Instant::now);
            // SAFETY: the schedule gave us the order, and we have entered and not left.
            let left = unsafe { child.run(order) };
            last = Some((child, left));
            wasted = start.is_some_and(|start| timesheet.shows_waste(start, Instant::now()));
            spent = is_out_of_budget(left);
        }
        std::mem::forget(no_unwinding);
        if spent { Stop::Spent } else { Stop::Idle }
    }

    /// The monitor's look at a nursery that is being polled. Returns whether no child has been taken
    /// since the last, in which case the runners are held up.
    pub(super) fn inspect(self: &Arc<Self>, progress: &mut Option<u32>) -> bool {
        let held_up = self.progress.has_stalled_since(progress)
            && self.schedule.with(|schedule| {
                if schedule.gate.open && !std::mem::replace(&mut schedule.gate.held_up, true) {
                    schedule.wake_parked_by_poller();
                }
                schedule.gate.open
            });
        if held_up {
            self.relieve();
        }
        held_up
    }

    /// Finds helpers for the ready children of a nursery whose runners are held up.
    pub(super) fn relieve(self: &Arc<Self>) {
        let workers = self.runtime.as_ref().map_or(0, |runtime| runtime.metrics().num_workers());
        let width = workers.max(pool::cores());
        self.invite(width, Urgency::HeldUp { width });
    }

    /// Invites helpers until there are `wanted`, or one on its way for each ready child.
    #[inline(never)]
    fn invite(self: &Arc<Self>, wanted: usize, urgency: Urgency) {
        while pool::has_room(urgency)
            && self.schedule.with(|schedule| {
                let (ready, gate) = (schedule.ready(), &mut schedule.gate);
                let (inside, invited) = (gate.helpers as usize, gate.invited as usize);
                let welcome = !gate.overstaffed || matches!(urgency, Urgency::HeldUp { .. });
                let invites = gate.open && welcome && inside + invited < wanted && invited < ready;
                gate.invited += u32::from(invites);
                invites
            })
        {
            if !pool::send_helper(self.clone()) {
                return self.schedule.with(|schedule| schedule.gate.invited -= 1);
            }
        }
    }
}

/// Whether a child that is `left` so may have been suspended by tokio, as the next one then would be.
#[inline]
fn is_out_of_budget(left: Outcome) -> bool {
    left == Outcome::Future && !tokio::task::coop::has_budget_remaining()
}

#[cfg(all(test, tightloop_loom))]
mod loom_models {
    use std::future::ready;

    use tightloop_sync::loom::{self, future::block_on};
    use tightloop_sync::shim::{UnsafeCell, thread};

    use super::*;
    use crate::channel;
    use crate::nursery::{Error, Nursery, nursery};

    /// Something for children to borrow. Loom reports any two uses that are not ordered.
    struct Borrowed(UnsafeCell<u8>);

    // SAFETY: that uses never overlap is what the models check.
    unsafe impl Sync for Borrowed {}

    impl Borrowed {
        fn bump(&self) -> u8 {
            // SAFETY: as above.
            self.0.with_mut(|count| unsafe { count.replace(*count + 1) })
        }
    }

    fn model(body: impl Fn() + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(body);
    }

    /// A pool thread that may turn up at any time, also after the end.
    fn helper(n: &Nursery<'_, ()>) {
        let scope = n.scope().clone();
        thread::spawn(move || scope.visit());
    }

    /// Loom reports a race on the borrowed value if `shut` does not wait for helpers.
    #[test]
    fn nothing_runs_once_poll_has_returned() {
        for forget in [false, true] {
            model(move || {
                let borrowed = Borrowed(UnsafeCell::new(0));
                let mut waker = None;
                let child = std::future::poll_fn(|cx| {
                    borrowed.bump();
                    waker = Some(cx.waker().clone());
                    Poll::<Result<(), ()>>::Pending
                });
                let mut run = Box::pin(nursery(|n| {
                    helper(&n);
                    n.spawn(child);
                    ready(Ok(()))
                }));
                assert!(run.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
                if forget {
                    std::mem::forget(run)
                } else {
                    drop(run)
                }
                waker.expect("the child was polled").wake();
                assert!(matches!(borrowed.bump(), 1 | 2));
            });
        }
    }

    #[test]
    fn a_wake_up_from_outside_is_never_lost() {
        model(|| {
            let (sender, receiver) = channel::bounded(1);
            thread::spawn(move || sender.send(7));
            let received = block_on(nursery(|n| {
                helper(&n);
                async { receiver.recv_async().await.map_err(drop) }
            }));
            assert_eq!(received, Ok(7));
        });
    }

    #[test]
    fn a_value_reaches_its_handle_or_a_failure_cancels_the_joiner() {
        for outcome in [Ok(0), Err(())] {
            model(move || {
                let borrowed = Borrowed(UnsafeCell::new(0));
                let joined = block_on(nursery(|n| {
                    helper(&n);
                    let child = n.spawn(async { outcome.map(|_| borrowed.bump()) });
                    async { Ok(child.await.unwrap() + borrowed.bump()) }
                }));
                assert_eq!(joined, outcome.map(|_| 1).map_err(|()| Error::Failed(vec![()])));
            });
        }
    }
}
