//! Actors made of actors.

use std::fmt;

use num_integer::Integer;

use crate::pipeline::{Actor, Join, MAX_FRAME, Param, Sample, Shape};
use crate::{BoxError, Rate};

/// The items that pass between the halves of a chain at a time, if its frame is shorter.
const CHAIN_BATCH: usize = 1024;

/// How many frames of `frame` items it takes to fill whole frames of `other`; 0 if either is empty.
fn frames_to_fill(frame: usize, other: usize) -> usize {
    if frame == 0 { 0 } else { other / frame.gcd(&other) }
}

/// Runs a part's `prepare`, naming it in any error.
fn prepare_part<I>(part: &mut (impl Actor<I> + ?Sized), rate: Rate) -> Result<(), BoxError> {
    part.prepare(rate).map_err(|cause| format!("{}: {cause}", part.name()).into())
}

/// `first` and then `second`, as one actor: a reusable fragment, or a mode of a [`switch`].
pub fn chain<I, A: Actor<I>, B: Actor<A::Output>>(
    first: A,
    second: B,
) -> impl Actor<I, Output = B::Output> {
    let (front, back) = (first.shape(), second.shape());
    let firings = frames_to_fill(front.produces, back.consumes);
    let shape = Shape::new(
        front.consumes.saturating_mul(firings),
        back.produces.saturating_mul(frames_to_fill(back.consumes, front.produces)),
    );
    Chain {
        first,
        second,
        shape,
        frame: front.produces.saturating_mul(firings),
        between: Vec::new(),
    }
}

struct Chain<A, B, M> {
    first: A,
    second: B,
    shape: Shape,
    /// The items between the halves in one firing.
    frame: usize,
    between: Vec<M>,
}

impl<I, A: Actor<I, Output = M>, B: Actor<M>, M: Sample> Actor<I> for Chain<A, B, M> {
    type Output = B::Output;

    fn fire(&mut self, input: &[I], output: &mut [B::Output]) -> Result<(), BoxError> {
        let firings = self.between.len() / self.frame;
        let inputs = input.chunks(firings * self.shape.consumes);
        for (input, output) in inputs.zip(output.chunks_mut(firings * self.shape.produces)) {
            let between = &mut self.between[..input.len() / self.shape.consumes * self.frame];
            self.first.fire(input, between)?;
            self.second.fire(between, output)?;
        }
        Ok(())
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn name(&self) -> String {
        format!("chain({}, {})", self.first.name(), self.second.name())
    }

    fn prepare(&mut self, input_rate: Rate) -> Result<(), BoxError> {
        let rate = input_rate.scaled(self.frame, self.shape.consumes);
        let rate = rate.filter(|_| (1..=MAX_FRAME).contains(&self.frame));
        let rate =
            rate.ok_or_else(|| format!("its halves meet in frames of {} items", self.frame))?;
        self.between = vec![M::default(); CHAIN_BATCH.next_multiple_of(self.frame)];
        prepare_part(&mut self.first, input_rate)?;
        prepare_part(&mut self.second, rate)
    }
}

/// The actors that a [`switch`] chooses between, numbered from 0. All must change the rate alike.
#[must_use]
pub struct Modes<I, O> {
    actors: Vec<Box<dyn Actor<I, Output = O>>>,
    /// A frame that every mode fills, so that a switch strands no item.
    shape: Shape,
}

impl<I: Sample, O: Sample> Modes<I, O> {
    /// Mode 0.
    pub fn new(first: impl Actor<I, Output = O>) -> Self {
        Self { shape: first.shape(), actors: vec![Box::new(first)] }
    }

    /// Adds the next mode.
    pub fn or(mut self, next: impl Actor<I, Output = O>) -> Self {
        let Shape { consumes, produces } = self.shape;
        let frames = frames_to_fill(consumes, next.shape().consumes);
        self.shape = Shape::new(consumes.saturating_mul(frames), produces.saturating_mul(frames));
        self.actors.push(Box::new(next));
        self
    }

    fn fire(&mut self, mode: usize, input: &[I], output: &mut [O]) -> Result<(), BoxError> {
        let last = self.actors.len() - 1;
        let unknown = || format!("there is no mode {mode}, only 0 to {last}");
        self.actors.get_mut(mode).ok_or_else(unknown)?.fire(input, output)
    }

    fn prepare(&mut self, input_rate: Rate) -> Result<(), BoxError> {
        let (name, first) = (self.actors[0].name(), self.actors[0].shape());
        let ratio = |shape: Shape| Rate::ratio(shape.produces as u64, shape.consumes as u64);
        for actor in &mut self.actors {
            let shape = actor.shape();
            if ratio(shape) != ratio(first) {
                let describe =
                    |shape: Shape| format!("{} items into {}", shape.consumes, shape.produces);
                let (one, other) = (describe(first), describe(shape));
                return Err(
                    format!("{name} turns {one}, but {} turns {other}", actor.name()).into()
                );
            }
            prepare_part(&mut **actor, input_rate)?;
        }
        Ok(())
    }
}

impl<I: Sample, O: Sample> fmt::Debug for Modes<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.actors.iter().map(|actor| actor.name())).finish()
    }
}

struct Switch<I, O, C> {
    modes: Modes<I, O>,
    choice: C,
}

/// Passes the stream through the mode that `choice` names at the time. The others keep their state.
pub fn switch<I: Sample, O: Sample>(
    choice: Param<usize>,
    modes: Modes<I, O>,
) -> impl Actor<I, Output = O> {
    Switch { modes, choice }
}

/// [`switch`] on a second stream, with one choice for each `frame` items of the first.
pub fn switch_by<I: Sample, O: Sample>(
    frame: usize,
    modes: Modes<I, O>,
) -> impl Join<I, usize, Output = O> {
    Switch { modes, choice: frame }
}

impl<I: Sample, O: Sample> Actor<I> for Switch<I, O, Param<usize>> {
    type Output = O;

    fn fire(&mut self, input: &[I], output: &mut [O]) -> Result<(), BoxError> {
        self.modes.fire(self.choice.get(), input, output)
    }

    fn shape(&self) -> Shape {
        self.modes.shape
    }

    fn prepare(&mut self, input_rate: Rate) -> Result<(), BoxError> {
        self.modes.prepare(input_rate)
    }
}

impl<I: Sample, O: Sample> Join<I, usize> for Switch<I, O, usize> {
    type Output = O;

    fn fire(
        &mut self,
        mut input: &[I],
        choices: &[usize],
        mut output: &mut [O],
    ) -> Result<(), BoxError> {
        let (shape, _) = self.shape();
        for run in choices.chunk_by(usize::eq) {
            let (from, to);
            (from, input) = input.split_at(run.len() * shape.consumes);
            (to, output) = output.split_at_mut(run.len() * shape.produces);
            self.modes.fire(run[0], from, to)?;
        }
        Ok(())
    }

    fn shape(&self) -> (Shape, usize) {
        let Shape { consumes, produces } = self.modes.shape;
        let frames = self.choice.checked_div(consumes).unwrap_or(0);
        (Shape::new(self.choice, produces.saturating_mul(frames)), 1)
    }

    fn prepare(&mut self, input_rate: Rate) -> Result<(), BoxError> {
        let (frame, needed) = (self.choice, self.modes.shape.consumes);
        if !frame.is_multiple_of(needed) {
            return Err(format!("its modes need a multiple of {needed} items, not {frame}").into());
        }
        self.modes.prepare(input_rate)
    }
}
