//! Describing a pipeline.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::{fmt, ptr};

use bytemuck::Pod;

use super::engine::{Pipeline, Role};
use super::ledger::{Account, Ledger, Port};
use super::node::{ActorKernel, Buffer, JoinKernel, Kernel, Node, Relay, SinkKernel, SourceKernel};
use super::{
    Actor, ActorError, BuildError, Join, Link, MAX_FRAME, Probe, Sample, Sink, Source, check, rings,
};
use crate::{BoxError, Clock, Error, Overrun, Rate, Schedule};

/// A batch is at most about this large, so that a few of them stay in the first-level cache.
const BATCH_BYTES: usize = 8192;
const DEFAULT_TICK_RATE: Rate = Rate::hz(10_000);

/// A pipeline in the making. Mistakes are kept until [`build`](Self::build), which returns the first.
pub struct Builder {
    name: String,
    clock: Clock,
    graph: RefCell<Graph>,
}

#[derive(Default)]
struct Graph {
    ledger: Ledger,
    nodes: Vec<Node>,
    roles: Vec<Role>,
    mistake: Option<BuildError>,
}

/// A node that is about to be added.
struct Draft<'a> {
    builder: &'a Builder,
    account: Account,
}

impl Builder {
    /// A pipeline whose sources produce at the rate of `clock`.
    pub fn new(name: impl Into<String>, clock: impl Into<Clock>) -> Self {
        let mut clock = clock.into();
        clock.tick_rate.get_or_insert(DEFAULT_TICK_RATE);
        clock.overrun.get_or_insert(Overrun::Backlog);
        let builder = Self { name: name.into(), clock, graph: RefCell::default() };
        builder.accept(Schedule::new(clock));
        builder
    }

    /// Adds a source.
    pub fn source<S: Source>(&self, source: S) -> Stream<'_, S::Output> {
        self.source_at(self.clock.rate, source)
    }

    /// Adds a source that produces at another rate than the clock's.
    pub fn source_at<S: Source>(&self, rate: Rate, mut source: S) -> Stream<'_, S::Output> {
        let draft = self.draft(source.name(), rate);
        if rate.is_usable() {
            draft.prepare(|| source.prepare(rate));
        } else {
            self.refuse(Error::Rate(rate).into());
        }
        let (above, below) = rate.over(self.clock.rate);
        let role = Role::Source { above, below, allowed: 0 };
        draft.add(role, SourceKernel(source), 1, Buffer::default())
    }

    /// A stream that can be used before it is known: [`close`](Feedback::close) it with a later one,
    /// which must have passed through a [`delay`](Stream::delay).
    pub fn feedback<T: Sample>(&self) -> (Feedback<'_, T>, Stream<'_, T>) {
        self.feedback_at(self.clock.rate)
    }

    /// [`feedback`](Self::feedback) at another rate than the clock's.
    pub fn feedback_at<T: Sample>(&self, rate: Rate) -> (Feedback<'_, T>, Stream<'_, T>) {
        let kernel = ActorKernel(Relay, PhantomData::<T>);
        let stream =
            self.draft("feedback".into(), rate).add(Role::Actor, kernel, 1, Buffer::default());
        (Feedback(stream), stream)
    }

    /// Checks the pipeline and allocates its buffers.
    pub fn build(self) -> Result<Pipeline, BuildError> {
        let Graph { mut ledger, mut nodes, roles, mistake } = self.graph.into_inner();
        mistake.map_or(Ok(()), Err)?;
        for (account, role) in ledger.0.iter().zip(&roles) {
            if matches!(role, Role::Actor) && account.inputs.is_empty() {
                return Err(BuildError::OpenFeedback(account.name.clone()));
            }
            if account.produces > 0 && account.readers.is_empty() {
                return Err(BuildError::Unused(account.name.clone()));
            }
        }
        if !roles.iter().any(|role| matches!(role, Role::Sink | Role::Probe)) {
            return Err(BuildError::NoSink);
        }
        check::paced(&ledger)?;
        check::size_streams(&mut ledger)?;
        for (node, Account { name, capacity, .. }) in nodes.iter_mut().zip(&ledger.0) {
            let short = |_| BuildError::OutOfMemory { actor: name.clone(), items: *capacity };
            node.output.allocate(*capacity).map_err(short)?;
        }
        Ok(Pipeline::new(self.name, self.clock, ledger, nodes, roles))
    }

    fn draft(&self, name: String, firing_rate: Rate) -> Draft<'_> {
        let account = Account {
            name: format!("{} #{}", name.escape_debug(), self.graph.borrow().nodes.len() + 1),
            firing_rate,
            inputs: Vec::new(),
            produces: 0,
            written: 0,
            capacity: 0,
            readers: Vec::new(),
            done: false,
        };
        Draft { builder: self, account }
    }

    fn refuse(&self, mistake: BuildError) {
        self.graph.borrow_mut().mistake.get_or_insert(mistake);
    }

    fn accept<T>(&self, outcome: Result<T, impl Into<BuildError>>) -> Option<T> {
        outcome.map_err(|mistake| self.refuse(mistake.into())).ok()
    }

    /// Makes `stream` the next input of `node`, which takes `consumes` items at each firing.
    fn connect<T>(&self, stream: Stream<'_, T>, node: usize, consumes: usize) {
        let outcome =
            self.graph.borrow_mut().connect(ptr::eq(self, stream.builder), stream, node, consumes);
        self.accept(outcome);
    }
}

impl Graph {
    fn connect<T>(
        &mut self,
        ours: bool,
        stream: Stream<'_, T>,
        node: usize,
        consumes: usize,
    ) -> Result<(), BuildError> {
        let accounts = &mut self.ledger.0;
        let (actor, port) = (accounts[node].name.clone(), accounts[node].inputs.len());
        if !ours {
            return Err(BuildError::Foreign(actor));
        }
        if stream.node == node {
            return Err(BuildError::Cycle {
                cycle: vec![actor.clone()],
                actor,
                needed: 1,
                found: 0,
            });
        }
        let needed = scale(accounts[node].firing_rate, consumes, 1, &actor)?;
        if needed != stream.rate {
            let producer = accounts[stream.node].name.clone();
            return Err(BuildError::Mismatch { actor, needed, producer, found: stream.rate });
        }
        accounts[node].inputs.push(Port { from: stream.node, consumes, read: 0 });
        let producer = &mut accounts[stream.node];
        producer.readers.push((node, port));
        producer.capacity = producer.capacity.max(consumes);
        Ok(())
    }
}

/// `rate` times one frame over another.
fn scale(rate: Rate, up: usize, down: usize, actor: &str) -> Result<Rate, BuildError> {
    match [up, down].into_iter().find(|frame| !(1..=MAX_FRAME).contains(frame)) {
        Some(items) => Err(BuildError::Frame { actor: actor.into(), items }),
        None => rate.scaled(up, down).ok_or_else(|| BuildError::Period(actor.into())),
    }
}

impl<'a> Draft<'a> {
    /// The firing rate, scaled. After a mistake any rate will do.
    fn rate(&self, up: usize, down: usize) -> Rate {
        let Account { name, firing_rate, .. } = &self.account;
        self.builder.accept(scale(*firing_rate, up, down, name)).unwrap_or(*firing_rate)
    }

    /// Skipped after a mistake, so that no actor allocates for an absurd frame.
    fn prepare(&self, prepare: impl FnOnce() -> Result<(), BoxError>) {
        if self.builder.graph.borrow().mistake.is_none() {
            let named = |cause| ActorError { actor: self.account.name.clone(), cause };
            self.builder.accept(prepare().map_err(named));
        }
    }

    fn add<T: Sample>(
        mut self,
        role: Role,
        kernel: impl Kernel + 'static,
        produces: usize,
        output: Buffer<T>,
    ) -> Stream<'a, T> {
        let mut rate = self.account.firing_rate;
        if !matches!(role, Role::Sink | Role::Probe) {
            rate = self.rate(produces, 1);
            self.account.produces = produces;
            let batch = produces.max(BATCH_BYTES / size_of::<T>().max(1));
            self.account.capacity = batch.saturating_add(self.account.written as usize);
        }
        let mut graph = self.builder.graph.borrow_mut();
        graph.ledger.0.push(self.account);
        graph.nodes.push(Node { kernel: Some(Box::new(kernel)), output: Box::new(output) });
        graph.roles.push(role);
        Stream { builder: self.builder, node: graph.nodes.len() - 1, rate, _items: PhantomData }
    }
}

/// An actor's output. Using it more than once forks it: each use gets every item.
#[must_use = "a stream must end in a sink"]
pub struct Stream<'a, T> {
    builder: &'a Builder,
    node: usize,
    rate: Rate,
    _items: PhantomData<fn(T) -> T>,
}

impl<'a, T: Sample> Stream<'a, T> {
    /// How many items it carries a second.
    pub fn rate(self) -> Rate {
        self.rate
    }

    /// Passes the stream through `actor`.
    pub fn then<A: Actor<T>>(self, mut actor: A) -> Stream<'a, A::Output> {
        let shape = actor.shape();
        let draft = self.reader(actor.name(), shape.consumes);
        draft.prepare(|| actor.prepare(self.rate));
        let kernel = ActorKernel(actor, PhantomData);
        let output = draft.add(Role::Actor, kernel, shape.produces, Buffer::default());
        self.builder.connect(self, output.node, shape.consumes);
        output
    }

    /// Passes this stream and `second` through `actor`.
    pub fn join<B: Sample, J: Join<T, B>>(
        self,
        second: Stream<'_, B>,
        mut actor: J,
    ) -> Stream<'a, J::Output> {
        let (shape, consumes_second) = actor.shape();
        let draft = self.reader(actor.name(), shape.consumes);
        draft.prepare(|| actor.prepare(self.rate));
        let kernel = JoinKernel(actor, PhantomData);
        let output = draft.add(Role::Actor, kernel, shape.produces, Buffer::default());
        self.builder.connect(self, output.node, shape.consumes);
        self.builder.connect(second, output.node, consumes_second);
        output
    }

    /// The stream after `items` copies of `initial`.
    pub fn delay(self, items: usize, initial: T) -> Self {
        let mut draft = self.reader(format!("delay({items})"), 1);
        if items > MAX_FRAME {
            self.builder.refuse(BuildError::Frame { actor: draft.account.name.clone(), items });
        }
        draft.account.written = items as u64;
        let kernel = ActorKernel(Relay, PhantomData::<T>);
        let output = draft.add(Role::Actor, kernel, 1, Buffer::starting_with(initial));
        self.builder.connect(self, output.node, 1);
        output
    }

    /// Ends the stream in `sink`.
    pub fn sink(self, sink: impl Sink<T>) {
        self.end(Role::Sink, sink);
    }

    /// Ends the stream in a ring of `capacity` items, from which another pipeline can take it as a
    /// source. That one is refused unless it takes items at this stream's rate.
    pub fn link(self, capacity: usize) -> Result<Link<T>, BuildError> {
        let producer = self.builder.graph.borrow().ledger.0[self.node].name.clone();
        let producer = format!("{producer} of {:?}", self.builder.name);
        let (writer, link) = rings::link(capacity, self.rate, producer)?;
        self.sink(writer);
        Ok(link)
    }

    /// A view of the stream's latest `capacity` items, which never holds the pipeline back.
    pub fn probe(self, capacity: usize) -> Result<Probe<T>, BuildError>
    where
        T: Pod,
    {
        let (sink, probe) = rings::probe(capacity)?;
        self.end(Role::Probe, sink);
        Ok(probe)
    }

    fn end(self, role: Role, sink: impl Sink<T>) {
        let draft = self.reader(sink.name(), 1);
        let nothing = draft.add(role, SinkKernel(sink, PhantomData), 0, Buffer::<()>::default());
        self.builder.connect(self, nothing.node, 1);
    }

    /// A node that fires once for each `consumes` items of this stream.
    fn reader(self, name: String, consumes: usize) -> Draft<'a> {
        let mut draft = self.builder.draft(name, self.rate);
        draft.account.firing_rate = draft.rate(1, consumes);
        draft
    }
}

/// The far end of a [`Builder::feedback`].
#[must_use = "a feedback must be closed"]
pub struct Feedback<'a, T>(Stream<'a, T>);

impl<T> Feedback<'_, T> {
    /// Makes `stream` the one that is fed back.
    pub fn close(self, stream: Stream<'_, T>) {
        self.0.builder.connect(stream, self.0.node, 1);
    }
}

impl<T> Clone for Stream<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Stream<'_, T> {}

impl<T> fmt::Debug for Stream<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("actor", &(self.node + 1)).field("rate", &self.rate).finish()
    }
}

impl<T> fmt::Debug for Feedback<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Feedback").field(&self.0).finish()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).field("clock", &self.clock).finish()
    }
}
