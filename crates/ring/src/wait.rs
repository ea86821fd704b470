//! Turning an attempt that can fail into a blocking or async call, once for every end.

use std::ptr;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tightloop_sync::{Bell, Spinner, deadline_after, park_until};

use crate::Error;

/// Where to sleep.
#[derive(Clone, Copy, Debug)]
pub struct Seat<'a> {
    pub(crate) bell: &'a Bell,
    pub(crate) number: usize,
}

/// How much an attempt would find now, or where to wait for more.
pub type Probe<'a> = Result<usize, Seat<'a>>;

/// An end of a ring. Public only as the sealed supertrait of [`Readable`].
pub trait End {
    /// Looks at the other side, changing nothing. `Ok` also when it has gone.
    fn probe(&self, wanted: usize) -> Probe<'_>;

    /// The spinner, and the ring's capacity.
    fn pacing(&self) -> (&Spinner, usize);
}

/// Keeps `slow_path` out of the caller's loop. A larger result would be copied through memory, and that
/// copy would wait for the last publication to reach the other core.
#[cold]
#[inline(never)]
pub(crate) fn out_of_line(slow_path: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
    slow_path()
}

/// `None` while the thing to wait for is still `seat`'s bell.
fn moved_on(end: &impl End, wanted: usize, seat: Seat<'_>) -> Option<()> {
    (!end.probe(wanted).is_err_and(|now| ptr::eq(now.bell, seat.bell))).then_some(())
}

/// Repeats `attempt`, which needs `wanted` items or slots, while it finds the ring full or empty.
#[inline]
pub(crate) fn block<E: End, R>(
    end: &mut E,
    wanted: usize,
    timeout: Option<Duration>,
    mut attempt: impl FnMut(&mut E) -> Result<R, Error>,
) -> Result<R, Error> {
    // The clock is read only if there is a wait.
    let mut deadline = None;
    loop {
        match attempt(end) {
            Err(Error::Full | Error::Empty) => {}
            outcome => return outcome,
        }
        wait(end, wanted, *deadline.get_or_insert_with(|| timeout.and_then(deadline_after)))?;
    }
}

#[inline(never)]
fn wait(end: &impl End, wanted: usize, deadline: Option<Instant>) -> Result<(), Error> {
    let (spinner, capacity) = end.pacing();
    let mut backoff = spinner.start(deadline);
    let found = backoff.retry(|| end.probe(wanted).ok()).or_else(|| {
        loop {
            match end.probe(wanted) {
                Ok(found) => return Some(found),
                Err(seat) => {
                    seat.bell.sleep(seat.number, deadline, || moved_on(end, wanted, seat))?
                }
            }
        }
    });
    spinner.finish_batch(&backoff, found.unwrap_or(0), capacity);
    found.map(drop).ok_or(Error::Timeout)
}

/// [`block`] for a task.
#[inline]
pub(crate) fn poll<E: End, R>(
    end: &mut E,
    wanted: usize,
    cx: &mut Context<'_>,
    mut attempt: impl FnMut(&mut E) -> Result<R, Error>,
) -> Poll<Result<R, Error>> {
    loop {
        match attempt(end) {
            Err(Error::Full | Error::Empty) => {}
            outcome => return Poll::Ready(outcome),
        }
        if let Err(seat) = end.probe(wanted) {
            std::task::ready!(
                seat.bell.poll(seat.number, cx.waker(), || moved_on(end, wanted, seat))
            );
        }
    }
}

/// The reader of any ring. Use `&mut dyn Readable` to mix types in [`wait_any`].
pub trait Readable: End {}

impl<R: Readable + ?Sized> Readable for &mut R {}

impl<R: Readable + ?Sized> End for &mut R {
    fn probe(&self, wanted: usize) -> Probe<'_> {
        (**self).probe(wanted)
    }

    fn pacing(&self) -> (&Spinner, usize) {
        (**self).pacing()
    }
}

/// Blocks until one of `readers` has an item or is closed, so that one thread can serve them all: try
/// each afterwards, and remove those that are closed. It waits as the first one would.
///
/// # Errors
///
/// [`Error::Closed`] if there are no readers.
pub fn wait_any<R: Readable>(readers: &mut [R]) -> Result<(), Error> {
    wait_any_timeout(readers, Duration::MAX)
}

/// [`wait_any`], or [`Error::Timeout`].
pub fn wait_any_timeout<R: Readable>(readers: &mut [R], timeout: Duration) -> Result<(), Error> {
    let (spinner, capacity) = readers.first().ok_or(Error::Closed)?.pacing();
    let any = || readers.iter().find_map(|reader| reader.probe(1).ok());
    if any().is_some() {
        return Ok(());
    }
    let deadline = deadline_after(timeout);
    let mut backoff = spinner.start(deadline);
    let mut found = backoff.retry(any);
    while found.is_none() {
        for seat in readers.iter().filter_map(|reader| reader.probe(1).err()) {
            seat.bell.enlist(seat.number);
        }
        if any().is_none() && !park_until(deadline) {
            break;
        }
        found = any();
    }
    spinner.finish_batch(&backoff, found.unwrap_or(0), capacity);
    found.map(drop).ok_or(Error::Timeout)
}
