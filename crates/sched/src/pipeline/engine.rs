//! Running a pipeline. Each pass fires every node as often as its inputs and its room allow.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use tightloop_sync::{Sleeper, Spinner, park_until};

use super::ActorError;
use super::ledger::Ledger;
use super::node::{Batch, Node};
use crate::scheduler::{Job, Work};
use crate::{BoxError, Clock, Flow, Stopper, Task, Tick};

pub(super) enum Role {
    /// It produces `above / below` items for each firing of the clock, `allowed` in all so far.
    Source {
        above: u128,
        below: u128,
        allowed: u64,
    },
    Actor,
    Sink,
    /// A sink that does not keep the pipeline going.
    Probe,
}

/// A checked pipeline. Give it to a [`Scheduler`](crate::Scheduler) to run on its clock, or use
/// [`on_data`](Self::on_data), [`run`](Self::run) or [`advance`](Self::advance).
///
/// It is done when every sink has had all that it ever can, or wants no more.
#[must_use = "a pipeline does nothing until it is run"]
pub struct Pipeline {
    name: String,
    clock: Clock,
    ledger: Ledger,
    nodes: Vec<Node>,
    roles: Vec<Role>,
    /// The firings of the clock so far.
    firings: u64,
    /// Some node is done, so others may be.
    ending: bool,
    /// The sources and sinks that could not get on in the last pass.
    stalled: Vec<usize>,
}

impl Pipeline {
    pub(super) fn new(
        name: String,
        clock: Clock,
        ledger: Ledger,
        nodes: Vec<Node>,
        roles: Vec<Role>,
    ) -> Self {
        let stalled = Vec::with_capacity(nodes.len());
        Self { name, clock, ledger, nodes, roles, firings: 0, ending: false, stalled }
    }

    /// Runs `firings` more firings of the clock, as a tick does, and never waits. What an empty or full
    /// ring holds up is made up by a later call.
    pub fn advance(&mut self, firings: u64) -> Result<Flow, ActorError> {
        self.firings = self.firings.saturating_add(firings);
        for role in &mut self.roles {
            if let Role::Source { above, below, allowed } = role {
                let due = u128::from(self.firings).saturating_mul(*above);
                let due = if *below > 1 { due / *below } else { due };
                *allowed = due.try_into().unwrap_or(u64::MAX);
            }
        }
        while self.pass()? {}
        Ok(self.flow())
    }

    /// Runs on this thread, without the clock, until it is done.
    pub fn run(self) -> Result<(), ActorError> {
        self.run_until(&Stopper::default())
    }

    /// A task with a thread of its own that runs whenever data arrives, in place of the clock. Use it
    /// behind a sound card, whose clock is not quite this machine's.
    pub fn on_data(self) -> Task {
        let name = self.name.clone();
        Task::of(name, Work::Unclocked(Box::new(|stopper| Ok(self.run_until(stopper)?))))
    }

    /// Ends the pipeline where it is, and lets its sinks [`finish`](super::Sink::finish).
    pub fn finish(&mut self) -> Result<(), ActorError> {
        // A sink's failure must not cost the others their data.
        (0..self.nodes.len()).map(|node| self.retire(node)).fold(Ok(()), Result::and)
    }

    fn run_until(mut self, stopper: &Stopper) -> Result<(), ActorError> {
        for role in &mut self.roles {
            if let Role::Source { allowed, .. } = role {
                *allowed = u64::MAX;
            }
        }
        let waker = Waker::from(Arc::new(Unparker(Sleeper::current_thread())));
        let (spinner, mut stop) = (Spinner::default(), stopper.signal().listener());
        while !stopper.is_stopped() && self.flow() == Flow::Continue {
            let mut backoff = spinner.start(None);
            while !self.pass()? && !stopper.is_stopped() {
                if !backoff.snooze()
                    && stop.poll(&waker, || stopper.is_stopped().then_some(())).is_pending()
                    && !self.is_ready(&waker)
                {
                    park_until(None);
                }
            }
            spinner.finish(&backoff);
        }
        self.finish()
    }

    /// Whether a stalled source or sink can get on. If none can, `waker` is woken when one does.
    fn is_ready(&mut self, waker: &Waker) -> bool {
        let mut cx = Context::from_waker(waker);
        self.stalled.iter().any(|&node| {
            self.nodes[node].kernel.as_mut().is_some_and(|end| end.poll_ready(&mut cx).is_ready())
        })
    }

    /// Returns whether anything happened.
    fn pass(&mut self) -> Result<bool, ActorError> {
        self.stalled.clear();
        let mut progress = false;
        for node in 0..self.nodes.len() {
            match self.fire(node) {
                Ok(fired) => progress |= fired,
                Err(error) => return Err(self.fail(node, error)),
            }
        }
        Ok(progress)
    }

    /// Ends the pipeline. What `node` produced before its error still reaches the sinks if it can.
    #[cold]
    fn fail(&mut self, node: usize, error: ActorError) -> ActorError {
        let _ = self.retire(node);
        for role in &mut self.roles {
            if let Role::Source { allowed, .. } = role {
                *allowed = 0;
            }
        }
        // Later failures are likely to be echoes of the first.
        while self.pass().unwrap_or(false) {}
        let _ = self.finish();
        error
    }

    #[inline]
    fn fire(&mut self, node: usize) -> Result<bool, ActorError> {
        let account = &self.ledger.0[node];
        if account.done {
            return Ok(false);
        }
        if self.ending && self.is_spent(node) {
            return self.retire(node).map(|()| true);
        }
        let wanted = match self.roles[node] {
            Role::Source { allowed, .. } => {
                allowed.saturating_sub(account.written).try_into().unwrap_or(usize::MAX)
            }
            _ => self.ledger.supplied(node),
        };
        if wanted == 0 {
            return Ok(false);
        }
        let unread = self.ledger.unread(node);
        let firings = wanted.min(self.ledger.room(node, unread));
        let (before, rest) = self.nodes.split_at_mut(node);
        let ([Node { kernel: Some(kernel), output }, after @ ..], 1..) = (rest, firings) else {
            return Ok(false);
        };
        let batch = Batch { firings, unread, account, before, after };
        let cause = match kernel.fire(&batch, &mut **output) {
            Ok(None) => return self.retire(node).map(|()| true),
            Ok(Some(0)) => {
                self.stalled.push(node);
                return Ok(false);
            }
            Ok(Some(fired)) if fired <= firings => {
                self.ledger.record(node, fired);
                return Ok(true);
            }
            Ok(Some(fired)) => format!("it claims {fired} items out of {firings}").into(),
            Err(cause) => cause,
        };
        Err(ActorError { actor: account.name.clone(), cause })
    }

    /// Whether `node` lacks an input that will never come, or nobody is left to read its output.
    fn is_spent(&self, node: usize) -> bool {
        let accounts = &self.ledger.0;
        self.ledger.starved(node).any(|port| accounts[port.from].done)
            || accounts[node].produces > 0 && accounts[node].readers.is_empty()
    }

    /// Finishes `node` and drops its actor, which closes any ring that it holds.
    #[cold]
    fn retire(&mut self, node: usize) -> Result<(), ActorError> {
        self.ending = true;
        self.ledger.retire(node);
        let outcome = self.nodes[node].kernel.take().map_or(Ok(()), |mut kernel| kernel.finish());
        outcome.map_err(|cause| ActorError { actor: self.ledger.0[node].name.clone(), cause })
    }

    fn flow(&self) -> Flow {
        let states = |is_wanted: fn(&Role) -> bool| {
            let nodes = self.roles.iter().zip(&self.ledger.0);
            nodes.filter(move |(role, _)| is_wanted(role)).map(|(_, account)| account.done)
        };
        let done = self.ending
            && match states(|role| matches!(role, Role::Sink)).min() {
                Some(every_sink) => every_sink,
                None => states(|role| matches!(role, Role::Probe)).all(|done| done),
            };
        if done { Flow::Done } else { Flow::Continue }
    }
}

struct Unparker(Sleeper);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.clone().wake();
    }
}

impl Job for Pipeline {
    fn tick(&mut self, tick: &Tick) -> Result<Flow, BoxError> {
        Ok(self.advance(tick.firings)?)
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        Ok(Pipeline::finish(self)?)
    }
}

impl From<Pipeline> for Task {
    fn from(pipeline: Pipeline) -> Self {
        Self::of(pipeline.name.clone(), Work::Clocked(pipeline.clock, Box::new(pipeline)))
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let actors: Vec<_> = self.ledger.0.iter().map(|account| &account.name).collect();
        f.debug_struct("Pipeline").field("name", &self.name).field("actors", &actors).finish()
    }
}
