//! One wait, for a thread or a task, over any number of sources.

use std::time::Instant;

use tightloop_sync::{Backoff, Signal, Sleeper, Spinner, Ticket, park_until};

use super::{Core, burst};
use crate::sys::Alarm;

/// How hard a source is to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// At memory only.
    Peek,
    /// With system calls too.
    Read,
    /// At memory, and if there is nothing, so that the source's signal or descriptor will tell.
    Last,
}

/// A socket whose descriptors a waiter should watch itself.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "no user can name it")]
pub struct Direct<'a>(pub(crate) &'a Core);

/// Something to wait for.
pub trait Source {
    fn is_ready(&mut self, effort: Effort) -> bool;

    fn signal(&self) -> &Signal;

    fn spinner(&self) -> Option<&Spinner> {
        None
    }

    fn direct(&self) -> Option<Direct<'_>> {
        None
    }

    /// Has the task woken when the descriptors are readable, and returns whether they have been.
    #[cfg(feature = "tokio")]
    fn poll_direct(&mut self, _: &mut std::task::Context<'_>) -> bool {
        false
    }

    /// Whether [`poll_direct`](Self::poll_direct) has a runtime to do that for it.
    #[cfg(feature = "tokio")]
    fn is_polled_directly(&self) -> bool {
        false
    }
}

/// Names the calling thread.
#[inline(always)]
pub(crate) fn this_thread() -> usize {
    thread_local!(static MARK: usize = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// Names the calling task.
#[cfg(feature = "tokio")]
#[inline(always)]
pub(crate) fn this_task(context: &std::task::Context<'_>) -> usize {
    context.waker().data().addr()
}

/// Sources, and a waiter's places in their queues.
pub(crate) struct Waiting<'a, 'b, S: ?Sized + Source> {
    sources: &'a mut [&'b mut S],
    /// One for each source while the waiter is enlisted.
    tickets: Vec<Ticket>,
    /// Takes the index of each source that is ready.
    found: &'a mut (dyn FnMut(usize) + Send),
}

impl<'a, 'b, S: ?Sized + Source> Waiting<'a, 'b, S> {
    pub fn new(sources: &'a mut [&'b mut S], found: &'a mut (dyn FnMut(usize) + Send)) -> Self {
        Self { sources, tickets: Vec::new(), found }
    }

    fn scan(&mut self, effort: Effort) -> bool {
        let ready =
            |(index, source): (usize, &mut &mut S)| source.is_ready(effort).then_some(index);
        self.sources.iter_mut().enumerate().filter_map(ready).map(&mut self.found).count() > 0
    }

    /// Looks once. This thread's bursts are flushed unless something is ready in memory.
    pub fn look(&mut self) -> bool {
        self.scan(Effort::Peek) || {
            burst::before_waiting();
            self.scan(Effort::Read)
        }
    }

    fn enlist(&mut self, sleeper: &Sleeper, directly: impl Fn(&S) -> bool) {
        self.tickets.resize_with(self.sources.len(), Ticket::default);
        for (source, ticket) in self.sources.iter().zip(&mut self.tickets) {
            source.signal().enlist(ticket, sleeper.clone());
            match source.direct() {
                Some(Direct(core)) if directly(source) => core.attendance.note_waiting(true),
                Some(Direct(core)) => core.summon(),
                None => {}
            }
        }
    }

    fn withdraw(&mut self) {
        for (source, mut ticket) in self.sources.iter().zip(self.tickets.drain(..)) {
            source.signal().withdraw(&mut ticket);
            source
                .direct()
                .into_iter()
                .for_each(|Direct(core)| core.attendance.note_waiting(false));
        }
    }

    /// Returns `false` at the deadline.
    pub fn block(&mut self, backoff: &mut Backoff, deadline: Option<Instant>) -> bool {
        if self.look() {
            return true;
        }
        loop {
            if !backoff.snooze() {
                if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    return false;
                }
                if self.sleep(deadline) {
                    return true;
                }
            }
            if self.scan(Effort::Read) {
                return true;
            }
        }
    }

    /// Returns whether something was ready without a sleep.
    fn sleep(&mut self, deadline: Option<Instant>) -> bool {
        let has_descriptors = self.sources.iter().any(|source| source.direct().is_some());
        let alarm = has_descriptors.then(Alarm::current).flatten();
        self.enlist(&alarm.as_ref().map_or_else(Sleeper::current_thread, Alarm::sleeper), |_| {
            alarm.is_some()
        });
        let ready = self.scan(Effort::Last);
        if let Some(alarm) = alarm.filter(|_| !ready) {
            let direct = self.sources.iter().filter_map(|source| source.direct());
            alarm.sleep(direct.map(|Direct(core)| &*core.watch), deadline);
        } else if !ready {
            park_until(deadline);
        }
        self.withdraw();
        ready
    }

    #[cfg(feature = "tokio")]
    pub async fn suspend(&mut self) {
        use std::task::{Poll, ready};

        std::future::poll_fn(|context| {
            let budget = ready!(tokio::task::coop::poll_proceed(context));
            let mut readable = |this: &mut Self| {
                this.sources.iter_mut().fold(false, |any, source| source.poll_direct(context) | any)
            };
            // Readiness is cleared before the read and asked for after it, so that none is lost.
            if !self.tickets.is_empty() {
                self.withdraw();
                readable(self);
            }
            let mut found = self.look();
            if !found {
                let again = readable(self);
                self.enlist(&Sleeper::Task(context.waker().clone()), S::is_polled_directly);
                found = self.scan(Effort::Last);
                if again && !found {
                    context.waker().wake_by_ref();
                }
            }
            if !found {
                return Poll::Pending;
            }
            budget.made_progress();
            Poll::Ready(())
        })
        .await;
    }
}

impl<S: ?Sized + Source> Drop for Waiting<'_, '_, S> {
    fn drop(&mut self) {
        self.withdraw();
    }
}
