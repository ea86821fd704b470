//! What a pipeline is made of.

use std::any::type_name;
use std::task::{Context, Poll};

use crate::{BoxError, Rate};

/// What streams carry.
pub trait Sample: Copy + Default + Send + 'static {}

impl<T: Copy + Default + Send + 'static> Sample for T {}

/// The items that one firing of an actor consumes and produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Items taken from the input.
    pub consumes: usize,
    /// Items put on the output.
    pub produces: usize,
}

impl Shape {
    /// One output for each input.
    pub const ONE_TO_ONE: Self = Self::new(1, 1);

    /// `produces` outputs for each `consumes` inputs.
    pub const fn new(consumes: usize, produces: usize) -> Self {
        Self { consumes, produces }
    }
}

/// A type's name without its module or parameters.
fn short_name<T: ?Sized>() -> String {
    let path = type_name::<T>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or(path).into()
}

/// A step with one input. Its output must not depend on how firings are batched.
///
/// ```
/// use tightloop_sched::BoxError;
/// use tightloop_sched::pipeline::Actor;
///
/// struct Integrate(f32);
///
/// impl Actor<f32> for Integrate {
///     type Output = f32;
///
///     fn fire(&mut self, input: &[f32], output: &mut [f32]) -> Result<(), BoxError> {
///         for (x, y) in input.iter().zip(output) {
///             self.0 += x;
///             *y = self.0;
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Actor<I>: Send + 'static {
    /// What it produces.
    type Output: Sample;

    /// Runs a batch of firings: both slices hold the same whole number of them.
    fn fire(&mut self, input: &[I], output: &mut [Self::Output]) -> Result<(), BoxError>;

    /// What one firing consumes and produces. It never changes.
    fn shape(&self) -> Shape {
        Shape::ONE_TO_ONE
    }

    /// What errors call it.
    fn name(&self) -> String {
        short_name::<Self>()
    }

    /// Checks its settings and allocates, once, before the start. An error refuses the pipeline.
    fn prepare(&mut self, input_rate: Rate) -> Result<(), BoxError> {
        let _ = input_rate;
        Ok(())
    }
}

/// A step with two inputs.
pub trait Join<A, B>: Send + 'static {
    /// What it produces.
    type Output: Sample;

    /// Runs a batch of firings: all slices hold the same whole number of them.
    fn fire(
        &mut self,
        first: &[A],
        second: &[B],
        output: &mut [Self::Output],
    ) -> Result<(), BoxError>;

    /// What one firing consumes of the first input and produces, and what it consumes of the second.
    fn shape(&self) -> (Shape, usize) {
        (Shape::ONE_TO_ONE, 1)
    }

    /// What errors call it.
    fn name(&self) -> String {
        short_name::<Self>()
    }

    /// As [`Actor::prepare`], with the rate of the first input.
    fn prepare(&mut self, input_rate: Rate) -> Result<(), BoxError> {
        let _ = input_rate;
        Ok(())
    }
}

/// Where a stream comes from.
pub trait Source: Send + 'static {
    /// What it produces.
    type Output: Sample;

    /// Fills the start of `output`, which is not empty, and returns how many items that was; or `None`
    /// at the end of the stream. A source that can return zero also needs [`poll_ready`](Self::poll_ready).
    fn fill(&mut self, output: &mut [Self::Output]) -> Result<Option<usize>, BoxError>;

    /// Whether [`fill`](Self::fill) would get on, and if not, has the waker woken when it would.
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let _ = cx;
        Poll::Ready(())
    }

    /// What errors call it.
    fn name(&self) -> String {
        short_name::<Self>()
    }

    /// As [`Actor::prepare`], with the rate at which it is asked for items.
    fn prepare(&mut self, rate: Rate) -> Result<(), BoxError> {
        let _ = rate;
        Ok(())
    }
}

/// Where a stream goes.
pub trait Sink<I>: Send + 'static {
    /// Takes the start of `input`, which is not empty, and returns how many items that was; or `None`
    /// if it wants no more. A sink that can return zero also needs [`poll_ready`](Self::poll_ready).
    fn consume(&mut self, input: &[I]) -> Result<Option<usize>, BoxError>;

    /// Whether [`consume`](Self::consume) would get on, and if not, has the waker woken when it would.
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let _ = cx;
        Poll::Ready(())
    }

    /// Called once, when its stream has ended or the pipeline is stopped. It is dropped afterwards.
    fn finish(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// What errors call it.
    fn name(&self) -> String {
        short_name::<Self>()
    }
}
