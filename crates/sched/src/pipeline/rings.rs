//! Ring ends as sources and sinks.

use std::ops::{Deref, DerefMut};
use std::task::{Context, Poll};

use bytemuck::Pod;
use tightloop_ring::{CreateError, Error, Flavor, Reader, Writer, overwrite, spsc};

use super::{Param, Sample, Sink, Source};
use crate::{BoxError, Rate};

/// An empty or full ring only delays its stream, and a closed one ends it.
fn moved(outcome: Result<usize, Error>) -> Result<Option<usize>, BoxError> {
    match outcome {
        Ok(items) => Ok(Some(items)),
        Err(Error::Empty | Error::Full) => Ok(Some(0)),
        Err(Error::Closed) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

impl<T: Sample, F: Flavor> Source for Reader<T, F> {
    type Output = T;

    fn fill(&mut self, output: &mut [T]) -> Result<Option<usize>, BoxError> {
        moved(self.try_pop_slice(output))
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_items(cx, 1).map(drop)
    }
}

impl<T: Sample, F: Flavor> Sink<T> for Writer<T, F> {
    fn consume(&mut self, input: &[T]) -> Result<Option<usize>, BoxError> {
        moved(self.try_push_slice(input))
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_room(cx, 1).map(drop)
    }
}

impl<T: Sample + Pod> Sink<T> for overwrite::Writer<T> {
    fn consume(&mut self, input: &[T]) -> Result<Option<usize>, BoxError> {
        moved(self.push_all(input).map(|()| input.len()))
    }
}

/// A source that carries a stream of another pipeline, from [`Stream::link`](super::Stream::link).
#[derive(Debug)]
#[must_use = "a link is a source for another pipeline"]
pub struct Link<T> {
    reader: spsc::Reader<T>,
    rate: Rate,
    producer: String,
}

pub(super) fn link<T>(
    capacity: usize,
    rate: Rate,
    producer: String,
) -> Result<(spsc::Writer<T>, Link<T>), CreateError> {
    spsc::ring(capacity).map(|(writer, reader)| (writer, Link { reader, rate, producer }))
}

impl<T> Link<T> {
    /// How many items it carries a second.
    pub fn rate(&self) -> Rate {
        self.rate
    }
}

impl<T: Sample> Source for Link<T> {
    type Output = T;

    fn fill(&mut self, output: &mut [T]) -> Result<Option<usize>, BoxError> {
        self.reader.fill(output)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.reader.poll_ready(cx)
    }

    fn prepare(&mut self, rate: Rate) -> Result<(), BoxError> {
        let Self { rate: found, producer, .. } = self;
        if rate == *found {
            return Ok(());
        }
        Err(format!("items are needed at {rate}, but {producer} makes them at {found}").into())
    }
}

/// A view of a running stream, from [`Stream::probe`](super::Stream::probe). Read it as the
/// [`overwrite::Reader`] that it is: it says how many items went by unread.
#[derive(Debug)]
pub struct Probe<T> {
    reader: overwrite::Reader<T>,
    enabled: Param<bool>,
}

pub(super) struct Tap<T> {
    writer: overwrite::Writer<T>,
    enabled: Param<bool>,
}

pub(super) fn probe<T: Pod>(capacity: usize) -> Result<(Tap<T>, Probe<T>), CreateError> {
    let ((writer, reader), enabled) = (overwrite::ring(capacity, 1)?, Param::new(true));
    Ok((Tap { writer, enabled: enabled.clone() }, Probe { reader, enabled }))
}

impl<T> Probe<T> {
    /// Turns the copying on or off. A probe starts on.
    pub fn set_enabled(&self, enabled: bool) {
        self.enabled.set(enabled);
    }
}

impl<T> Deref for Probe<T> {
    type Target = overwrite::Reader<T>;

    fn deref(&self) -> &Self::Target {
        &self.reader
    }
}

impl<T> DerefMut for Probe<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.reader
    }
}

impl<T: Sample + Pod> Sink<T> for Tap<T> {
    fn consume(&mut self, input: &[T]) -> Result<Option<usize>, BoxError> {
        // Even an empty write finds out whether the probe has been dropped.
        let copied = if self.enabled.get() { input } else { &[] };
        Ok(self.writer.consume(copied)?.map(|_| input.len()))
    }

    fn name(&self) -> String {
        "probe".into()
    }
}
