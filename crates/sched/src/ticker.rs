//! The periodic timer for a tokio task.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use self::kernel::KernelTimer;
use crate::margin::Quantile;
use crate::sleep::{Appointment, Epoch};
use crate::{Clock, Error, Schedule, Stats, Tick};

/// An executor is not ours to keep busy, so the margin covers only the usual oversleep.
const SHARE_LATE: f64 = 0.25;
const INITIAL_MARGIN: u64 = 20_000;

/// A [`Timer`](crate::Timer) for tokio, far finer than the millisecond of tokio's own (on Linux).
///
/// Where a timer would spin, this yields to the other tasks.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tightloop_sched::Error> {
/// use tightloop_sched::{Rate, Ticker};
///
/// let mut ticker = Ticker::new(Rate::hz(10_000))?;
/// let tick = ticker.tick().await?;
/// assert!(ticker.start().elapsed() >= tick.deadline);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Ticker {
    schedule: Schedule,
    epoch: Epoch,
    margin: Quantile,
    timer: KernelTimer,
    phase: Phase,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Fresh,
    Sleeping { wake: u64 },
    Yielding,
}

impl Ticker {
    /// Starts a ticker. Its first tick is due one period from now.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with I/O and time enabled.
    pub fn new(clock: impl Into<Clock>) -> Result<Self, Error> {
        Ok(Self {
            schedule: Schedule::new(clock)?,
            margin: Quantile::new(INITIAL_MARGIN, SHARE_LATE),
            timer: KernelTimer::new()?,
            phase: Phase::Fresh,
            epoch: Epoch(Instant::now()),
        })
    }

    /// Waits for the next tick. It fails only if the runtime that made the ticker has shut down.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, its tick goes to the next call.
    pub async fn tick(&mut self) -> io::Result<Tick> {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// [`tick`](Self::tick), as a poll.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Tick>> {
        // A backlog of ticks must not starve the other tasks.
        let budget = ready!(tokio::task::coop::poll_proceed(cx));
        if let Phase::Fresh = self.phase {
            let now = self.epoch.now();
            let Appointment { deadline, spin, .. } = self.schedule.appointment(now);
            let wake = deadline.saturating_sub(spin.fixed_nanos().unwrap_or(self.margin.nanos()));
            if now < wake {
                self.timer.set(Duration::from_nanos(wake - now))?;
                self.phase = Phase::Sleeping { wake };
            } else {
                self.margin.learn(0);
                self.phase = Phase::Yielding;
            }
        }
        if let Phase::Sleeping { wake } = self.phase {
            ready!(self.timer.poll(cx))?;
            self.margin.learn(self.epoch.now().saturating_sub(wake));
            self.phase = Phase::Yielding;
        }
        let Some(tick) = self.schedule.fire(self.epoch.now()) else {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        };
        budget.made_progress();
        self.phase = Phase::Fresh;
        Poll::Ready(Ok(tick))
    }

    /// The instant from which [`Tick::deadline`] counts.
    pub fn start(&self) -> Instant {
        self.epoch.0
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.schedule.period()
    }

    /// What has happened so far.
    pub fn stats(&self) -> &Stats {
        self.schedule.stats()
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::os::fd::OwnedFd;

    use rustix::time::{
        Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
        timerfd_settime,
    };
    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    use super::{Context, Duration, Poll, io, ready};

    #[derive(Debug)]
    pub(super) struct KernelTimer(AsyncFd<OwnedFd>);

    impl KernelTimer {
        pub(super) fn new() -> io::Result<Self> {
            let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
            let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
            // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is owned.
            Ok(Self(unsafe { AsyncFd::register_with_interest(timer, Interest::READABLE) }?))
        }

        pub(super) fn set(&mut self, delay: Duration) -> io::Result<()> {
            let it_value = delay.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_interval: Timespec::default(), it_value };
            timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            Ok(())
        }

        /// Setting the timer clears its count, so there is no need to read it.
        pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            ready!(self.0.poll_read_ready(cx))?.clear_ready();
            Poll::Ready(Ok(()))
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use std::pin::Pin;

    use tokio::time::{Sleep, sleep};

    use super::{Context, Duration, Poll, io};

    #[derive(Debug)]
    pub(super) struct KernelTimer(Pin<Box<Sleep>>);

    impl KernelTimer {
        pub(super) fn new() -> io::Result<Self> {
            Ok(Self(Box::pin(sleep(Duration::ZERO))))
        }

        pub(super) fn set(&mut self, delay: Duration) -> io::Result<()> {
            self.0.set(sleep(delay));
            Ok(())
        }

        pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.0.as_mut().poll(cx).map(Ok)
        }
    }
}
