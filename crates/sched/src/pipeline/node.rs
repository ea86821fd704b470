//! Actors of every type behind one interface, each with the buffer of its output.

use std::any::Any;
use std::collections::TryReserveError;
use std::marker::PhantomData;
use std::task::{Context, Poll};

use super::ledger::Account;
use super::{Actor, Join, Sample, Sink, Source};
use crate::BoxError;

/// Vectors load fastest from the start of a cache line.
const ALIGNMENT: usize = 64;

/// The recent items of a stream, in one piece.
#[derive(Default)]
pub(super) struct Buffer<T> {
    items: Vec<T>,
    /// The first aligned index.
    front: usize,
    /// The position in the stream of the item at `front`.
    base: u64,
    /// What a delay starts with.
    initial: T,
}

impl<T: Sample> Buffer<T> {
    pub(super) fn starting_with(initial: T) -> Self {
        Self { initial, ..Self::default() }
    }

    #[inline]
    fn index(&self, position: u64) -> usize {
        self.front + (position - self.base) as usize
    }

    /// Where the output of a batch goes.
    #[inline]
    fn vacant(&mut self, batch: &Batch<'_>) -> &mut [T] {
        let (written, len) = (batch.account.written, batch.firings * batch.account.produces);
        let end = self.index(written);
        if batch.unread == 0 {
            self.base = written;
        } else if end + len > self.items.len() {
            self.items.copy_within(end - batch.unread..end, self.front);
            self.base = written - batch.unread as u64;
        }
        let start = self.index(written);
        &mut self.items[start..start + len]
    }
}

/// A [`Buffer`] of any type.
pub(super) trait Storage: Any + Send {
    fn allocate(&mut self, capacity: usize) -> Result<(), TryReserveError>;
}

impl<T: Sample> Storage for Buffer<T> {
    /// With twice the capacity, moving the unread items to the front costs less than writing them did.
    fn allocate(&mut self, capacity: usize) -> Result<(), TryReserveError> {
        let slack = ALIGNMENT / size_of::<T>().max(1);
        let len = capacity.saturating_mul(2).saturating_add(slack);
        self.items.try_reserve_exact(len)?;
        self.items.resize(len, self.initial);
        self.front = self.items.as_ptr().align_offset(ALIGNMENT).min(slack);
        Ok(())
    }
}

pub(super) struct Node {
    pub(super) kernel: Option<Box<dyn Kernel>>,
    pub(super) output: Box<dyn Storage>,
}

/// Some firings of one node, and what it needs to find their items.
pub(super) struct Batch<'a> {
    pub(super) firings: usize,
    pub(super) unread: usize,
    pub(super) account: &'a Account,
    pub(super) before: &'a [Node],
    pub(super) after: &'a [Node],
}

impl<'a> Batch<'a> {
    #[inline]
    fn input<T: Sample>(&self, port: usize) -> &'a [T] {
        let port = &self.account.inputs[port];
        let after = || &self.after[port.from - self.before.len() - 1];
        let storage: &dyn Any = &*self.before.get(port.from).unwrap_or_else(after).output;
        let buffer = storage.downcast_ref::<Buffer<T>>().expect("streams are typed");
        &buffer.items[buffer.index(port.read)..][..self.firings * port.consumes]
    }

    #[inline]
    fn output<'b, T: Sample>(&self, storage: &'b mut dyn Any) -> &'b mut [T] {
        storage.downcast_mut::<Buffer<T>>().expect("streams are typed").vacant(self)
    }
}

pub(super) trait Kernel: Send {
    /// Returns how many of the firings took place, or `None` if none ever will again.
    fn fire(&mut self, batch: &Batch<'_>, output: &mut dyn Any) -> Result<Option<usize>, BoxError>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

pub(super) struct SourceKernel<S>(pub(super) S);

impl<S: Source> Kernel for SourceKernel<S> {
    fn fire(&mut self, batch: &Batch<'_>, output: &mut dyn Any) -> Result<Option<usize>, BoxError> {
        self.0.fill(batch.output(output))
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_ready(cx)
    }
}

pub(super) struct ActorKernel<A, I>(pub(super) A, pub(super) PhantomData<I>);

impl<A: Actor<I>, I: Sample> Kernel for ActorKernel<A, I> {
    fn fire(&mut self, batch: &Batch<'_>, output: &mut dyn Any) -> Result<Option<usize>, BoxError> {
        self.0.fire(batch.input(0), batch.output(output)).map(|()| Some(batch.firings))
    }
}

pub(super) struct JoinKernel<J, A, B>(pub(super) J, pub(super) PhantomData<(A, B)>);

impl<J: Join<A, B>, A: Sample, B: Sample> Kernel for JoinKernel<J, A, B> {
    fn fire(&mut self, batch: &Batch<'_>, output: &mut dyn Any) -> Result<Option<usize>, BoxError> {
        self.0.fire(batch.input(0), batch.input(1), batch.output(output))?;
        Ok(Some(batch.firings))
    }
}

pub(super) struct SinkKernel<S, I>(pub(super) S, pub(super) PhantomData<I>);

impl<S: Sink<I>, I: Sample> Kernel for SinkKernel<S, I> {
    fn fire(&mut self, batch: &Batch<'_>, _: &mut dyn Any) -> Result<Option<usize>, BoxError> {
        self.0.consume(batch.input(0))
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_ready(cx)
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.0.finish()
    }
}

/// The actor of a delay or a feedback, which only passes items on.
pub(super) struct Relay;

impl<T: Sample> Actor<T> for Relay {
    type Output = T;

    fn fire(&mut self, input: &[T], output: &mut [T]) -> Result<(), BoxError> {
        output.copy_from_slice(input);
        Ok(())
    }
}
