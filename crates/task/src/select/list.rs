//! A select whose arms are known only at run time.

use std::fmt;
use std::time::Duration;

use super::arms::{Arm, Arms, RecvArm, Seat, SendArm};
use super::driver::Driver;
use super::turn::Turn;
use crate::channel::{Permit, Receiver, RecvError, SendError, Sender};

/// A select over a list of arms, to be run any number of times. Ready arms take turns.
///
/// Each arm has a handler, which runs if the arm is chosen and gives an `R`. Every run returns the
/// chosen arm's index with that. A closed channel is always ready, so [`remove`](Self::remove) its arm.
///
/// ```
/// use tightloop_task::{Select, channel};
///
/// let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(|_| channel::bounded(1)).unzip();
/// let mut select = Select::new();
/// for receiver in &receivers {
///     select.recv(receiver, |outcome| outcome);
/// }
/// senders[2].send("news").unwrap();
/// assert_eq!(select.select(), (2, Ok("news")));
/// assert_eq!(select.try_select(), None);
/// ```
pub struct Select<'a, R> {
    arms: Vec<Option<Boxed<'a, R>>>,
    /// Indices of removed arms, to be used again so that the list does not grow with churn.
    vacant: Vec<usize>,
    turn: Turn,
}

type Boxed<'a, R> = Box<dyn Arm<Output = R> + Send + 'a>;

impl<'a, R> Select<'a, R> {
    /// A select without arms.
    pub fn new() -> Self {
        Self { arms: Vec::new(), vacant: Vec::new(), turn: Turn::new() }
    }

    /// Adds an arm that receives a value, and returns its index.
    pub fn recv<T: Send>(
        &mut self,
        receiver: &'a Receiver<T>,
        handler: impl FnMut(Result<T, RecvError>) -> R + Send + 'a,
    ) -> usize {
        self.add(Box::new(Handled(RecvArm::new(receiver, true), handler)))
    }

    /// Adds an arm that reserves room for a value, and returns its index. The handler sends with the
    /// permit, or returns it for the caller to do so.
    pub fn send<T: Send>(
        &mut self,
        sender: &'a Sender<T>,
        handler: impl FnMut(Result<Permit<'a, T>, SendError<()>>) -> R + Send + 'a,
    ) -> usize {
        self.add(Box::new(Handled(SendArm::new(sender, true), handler)))
    }

    fn add(&mut self, arm: Boxed<'a, R>) -> usize {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.arms.push(None);
            self.arms.len() - 1
        });
        self.arms[index] = Some(arm);
        index
    }

    /// Removes an arm, and returns whether there was one. The others keep their indices, and a later
    /// arm may get this one.
    pub fn remove(&mut self, index: usize) -> bool {
        let removed = self.arms.get_mut(index).and_then(Option::take);
        self.vacant.extend(removed.is_some().then_some(index));
        removed.is_some()
    }

    /// How many arms there are.
    pub fn len(&self) -> usize {
        self.arms.len() - self.vacant.len()
    }

    /// Whether there is no arm.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Blocks until an arm commits. It waits as the first arm's channel would.
    ///
    /// # Panics
    ///
    /// If there is no arm.
    #[inline]
    #[track_caller]
    pub fn select(&mut self) -> (usize, R) {
        self.driver().block()
    }

    /// Commits an arm if that needs no wait.
    #[inline]
    pub fn try_select(&mut self) -> Option<(usize, R)> {
        self.driver().now()
    }

    /// [`select`](Self::select), giving up after `timeout`.
    #[inline]
    pub fn select_timeout(&mut self, timeout: Duration) -> Option<(usize, R)> {
        self.driver().block_for(timeout)
    }

    /// [`select`](Self::select) for a task.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes has committed no arm, and passes on any wake-up.
    #[inline]
    pub async fn select_async(&mut self) -> (usize, R) {
        self.driver().suspend().await
    }

    #[inline]
    fn driver(&mut self) -> Driver<&mut [Option<Boxed<'a, R>>], &mut Turn> {
        Driver::new(&mut self.arms[..], &mut self.turn)
    }
}

impl<R> Default for Select<'_, R> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R> fmt::Debug for Select<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Select").field("len", &self.len()).finish_non_exhaustive()
    }
}

struct Handled<A, F>(A, F);

impl<A: Arm, F: FnMut(A::Output) -> R, R> Arm for Handled<A, F> {
    type Output = R;

    fn attempt(&mut self, last: bool) -> Option<R> {
        self.0.attempt(last).map(&mut self.1)
    }

    fn seat(&mut self) -> Option<Seat<'_>> {
        self.0.seat()
    }
}

impl<R> Arms for &mut [Option<Boxed<'_, R>>] {
    type Output = R;

    #[inline]
    fn count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn attempt(&mut self, arm: usize, last: bool) -> Option<R> {
        self[arm].as_mut()?.attempt(last)
    }

    fn seat(&mut self, arm: usize) -> Option<Seat<'_>> {
        self[arm].as_mut()?.seat()
    }
}
