//! Actors made of closures. The loops round them are vectorised where the closure allows.

use std::marker::PhantomData;

use crate::BoxError;
use crate::pipeline::{Actor, Join, Sample, Shape, Sink};

/// An actor that is a name, a shape and the code for a batch of firings.
pub(super) struct Batched<F, O> {
    name: String,
    shape: Shape,
    code: F,
    _output: PhantomData<O>,
}

pub(super) fn batched<I, O, F: FnMut(&[I], &mut [O])>(
    name: impl Into<String>,
    shape: Shape,
    code: F,
) -> Batched<F, O> {
    Batched { name: name.into(), shape, code, _output: PhantomData }
}

impl<I, O: Sample, F: FnMut(&[I], &mut [O]) + Send + 'static> Actor<I> for Batched<F, O> {
    type Output = O;

    #[inline]
    fn fire(&mut self, input: &[I], output: &mut [O]) -> Result<(), BoxError> {
        (self.code)(input, output);
        Ok(())
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn name(&self) -> String {
        self.name.clone()
    }
}

#[inline]
pub(super) fn each<I: Copy, O>(input: &[I], output: &mut [O], mut function: impl FnMut(I) -> O) {
    vectorised!(_ => output.iter_mut().zip(input).for_each(|(y, &x)| *y = function(x)));
}

pub(super) fn named_map<I: Sample, O: Sample>(
    name: &'static str,
    mut function: impl FnMut(I) -> O + Send + 'static,
) -> impl Actor<I, Output = O> {
    batched(name, Shape::ONE_TO_ONE, move |input, output| each(input, output, &mut function))
}

/// `function` of each item.
pub fn map<I: Sample, O: Sample>(
    function: impl FnMut(I) -> O + Send + 'static,
) -> impl Actor<I, Output = O> {
    named_map("map", function)
}

/// Calls `function` with each frame of `consumes` items, to fill one of `produces`.
pub fn frames<I: Sample, O: Sample>(
    consumes: usize,
    produces: usize,
    mut function: impl FnMut(&[I], &mut [O]) + Send + 'static,
) -> impl Actor<I, Output = O> {
    let name = format!("frames({consumes}, {produces})");
    batched(name, Shape::new(consumes, produces), move |input: &[I], output: &mut [O]| {
        let pairs = input.chunks_exact(consumes).zip(output.chunks_exact_mut(produces));
        vectorised!(_ => pairs.for_each(|(from, to)| function(from, to)));
    })
}

struct Zip<F>(&'static str, F);

impl<A: Copy, B: Copy, O: Sample, F: FnMut(A, B) -> O + Send + 'static> Join<A, B> for Zip<F> {
    type Output = O;

    fn fire(&mut self, first: &[A], second: &[B], output: &mut [O]) -> Result<(), BoxError> {
        let items = output.iter_mut().zip(first).zip(second);
        vectorised!(_ => items.for_each(|((y, &a), &b)| *y = self.1(a, b)));
        Ok(())
    }

    fn name(&self) -> String {
        self.0.into()
    }
}

pub(super) fn named_zip<A: Sample, B: Sample, O: Sample>(
    name: &'static str,
    function: impl FnMut(A, B) -> O + Send + 'static,
) -> impl Join<A, B, Output = O> {
    Zip(name, function)
}

/// `function` of each pair of items.
pub fn zip<A: Sample, B: Sample, O: Sample>(
    function: impl FnMut(A, B) -> O + Send + 'static,
) -> impl Join<A, B, Output = O> {
    named_zip("zip", function)
}

/// A sink that calls `function` with each item.
pub fn for_each<I: Sample>(function: impl FnMut(I) + Send + 'static) -> impl Sink<I> {
    struct ForEach<F>(F);

    impl<I: Copy, F: FnMut(I) + Send + 'static> Sink<I> for ForEach<F> {
        fn consume(&mut self, input: &[I]) -> Result<Option<usize>, BoxError> {
            input.iter().copied().for_each(&mut self.0);
            Ok(Some(input.len()))
        }
    }

    ForEach(function)
}
