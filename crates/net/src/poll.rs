//! Waiting for whichever of several things comes first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tightloop_sync::{Signal, Spinner, Wait, deadline_after};

use crate::engine::wait::{Effort, Source, Waiting};

/// Something that [`poll`] can wait for.
///
/// | Type | Is ready when |
/// |---|---|
/// | [`Socket`](crate::Socket), [`Receiver`](crate::Receiver) | a receive would not wait |
/// | [`Sender`](crate::Sender) | a send would not wait |
/// | [`Events`](crate::Events) | there is an event, or the socket has closed |
/// | [`Stop`] | it has been stopped |
pub trait Pollable: Source + Send {}

/// The positions of the sources that are ready. One that is left out may be ready too, and then
/// shows in a later poll.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ready(Vec<usize>);

impl Ready {
    /// Whether the source at `index` is ready.
    pub fn contains(&self, index: usize) -> bool {
        self.0.binary_search(&index).is_ok()
    }

    /// Whether none is, which means that the time ran out.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The positions, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied()
    }
}

/// Waits until at least one of `sources` is ready.
///
/// ```
/// use tightloop_net::{Pull, Push, Stop, poll};
///
/// let (mut jobs, push, mut stop) = (Pull::new()?, Push::new()?, Stop::new());
/// push.connect(jobs.bind("inproc://jobs")?)?;
/// push.send("job")?;
/// let ready = poll(&mut [&mut stop, &mut jobs]);
/// assert!(!ready.contains(0) && ready.contains(1));
/// assert_eq!(jobs.try_recv()?, "job");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn poll(sources: &mut [&mut dyn Pollable]) -> Ready {
    poll_until(sources, None)
}

/// [`poll`], for so long at most.
pub fn poll_timeout(sources: &mut [&mut dyn Pollable], timeout: Duration) -> Ready {
    poll_until(sources, deadline_after(timeout))
}

/// [`poll`], without waiting.
pub fn try_poll(sources: &mut [&mut dyn Pollable]) -> Ready {
    let mut ready = Ready::default();
    Waiting::new(sources, &mut |index| ready.0.push(index)).look();
    ready
}

/// [`poll`], in a task.
///
/// # Cancel safety
///
/// It takes nothing from any source, so dropping the future loses nothing.
#[cfg(feature = "tokio")]
pub async fn poll_async(sources: &mut [&mut dyn Pollable]) -> Ready {
    let mut ready = Ready::default();
    Waiting::new(sources, &mut |index| ready.0.push(index)).suspend().await;
    ready
}

fn poll_until(sources: &mut [&mut dyn Pollable], deadline: Option<Instant>) -> Ready {
    let mut ready = Ready::default();
    block(sources, deadline, &mut |index| ready.0.push(index));
    ready
}

/// Waits as the first socket among `sources` would.
pub(crate) fn block<S: ?Sized + Source>(
    sources: &mut [&mut S],
    deadline: Option<Instant>,
    found: &mut (dyn FnMut(usize) + Send),
) {
    static PARKING: Spinner = Spinner::new(Wait::Park);
    fn spinner<'a, S: ?Sized + Source>(sources: &'a [&mut S]) -> &'a Spinner {
        sources.iter().find_map(|source| source.spinner()).unwrap_or(&PARKING)
    }
    let mut backoff = spinner(sources).start(deadline);
    Waiting::new(sources, found).block(&mut backoff, deadline);
    spinner(sources).finish(&backoff);
}

/// Ends a [`poll`] or a [`Proxy`](crate::Proxy) from another thread or task. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<(AtomicBool, Signal)>);

impl Stop {
    /// A handle that has not been stopped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops it, for good.
    pub fn stop(&self) {
        self.0.0.store(true, Ordering::Release);
        self.0.1.notify_all();
    }

    /// Whether it has been stopped.
    pub fn is_stopped(&self) -> bool {
        self.0.0.load(Ordering::Acquire)
    }
}

impl Source for Stop {
    fn is_ready(&mut self, _: Effort) -> bool {
        self.is_stopped()
    }

    fn signal(&self) -> &Signal {
        &self.0.1
    }
}

impl Pollable for Stop {}
