//! Clocked tasks on a few threads.

mod board;
mod pool;
mod task;
mod threads;

use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use self::board::{Board, lock};
use self::pool::{Entry, Pool};
pub use self::task::{Flow, Task, TaskStats};
pub(crate) use self::task::{Job, Work};
pub use self::threads::Thread;
use crate::sleep::{Alarm, Epoch};
use crate::{Error, Schedule, Stopper};

/// The most threads that tasks share by default.
const SHARED_THREADS: usize = 4;
/// The clock starts this long after the barrier opens, so that every thread is awake for it.
const LEAD: Duration = Duration::from_micros(200);

/// Runs [`Task`]s from one start, on one clock. The first error or panic stops them all.
///
/// ```
/// use tightloop_sched::{Flow, Rate, Scheduler, Task};
///
/// let mut left = 5;
/// let countdown = Task::new("countdown", Rate::hz(1000), move |_tick| {
///     left -= 1;
///     Ok(if left > 0 { Flow::Continue } else { Flow::Done })
/// });
/// let stats = Scheduler::new().task(countdown).run()?;
/// assert_eq!(stats[0].timing.ticks, 5);
/// # Ok::<(), tightloop_sched::Error>(())
/// ```
#[derive(Debug, Default)]
#[must_use = "a scheduler does nothing until it is started"]
pub struct Scheduler {
    tasks: Vec<Task>,
    shared: Vec<Thread>,
    stopper: Stopper,
}

/// A thread that is yet to start.
struct Plan {
    name: String,
    settings: Thread,
    body: Body,
}

type Body = Box<dyn FnOnce(&Board, Epoch) + Send>;

impl Plan {
    fn for_pool(name: &str, entries: Vec<Entry>, threads: &[Thread]) -> Vec<Self> {
        let pool = Arc::new(Pool::new(entries, threads.len()));
        let plan = |&settings| {
            let pool = pool.clone();
            let body = move |board: &Board, epoch| {
                pool.work(board, Alarm::new(epoch, board.stopper.clone()));
            };
            Self { name: name.into(), settings, body: Box::new(body) }
        };
        threads.iter().map(plan).collect()
    }
}

impl Scheduler {
    /// A scheduler without tasks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a task or a pipeline. Tasks with equal deadlines start in the order of adding.
    pub fn task(mut self, task: impl Into<Task>) -> Self {
        self.tasks.push(task.into());
        self
    }

    /// Sets the threads that tasks share. By default, or given none, there is one for each core, up
    /// to four. There are never more threads than tasks.
    pub fn shared_threads(self, threads: impl IntoIterator<Item = Thread>) -> Self {
        Self { shared: threads.into_iter().collect(), ..self }
    }

    /// A handle that stops every task, each after the tick that it is in.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// [`start`](Self::start)s the tasks and [`join`](Running::join)s them.
    pub fn run(self) -> Result<Vec<TaskStats>, Error> {
        self.start()?.join()
    }

    /// Starts the tasks together. If any thread or setting is refused, none of them runs.
    pub fn start(self) -> Result<Running, Error> {
        let named = |task: &Task| TaskStats { name: task.name.clone(), ..TaskStats::default() };
        let board = Arc::new(Board {
            stopper: self.stopper.clone(),
            tasks: self.tasks.iter().map(named).map(Mutex::new).collect(),
            failure: Mutex::default(),
        });
        let plans = self.into_plans()?;
        let mut running = Running { board, threads: Vec::new(), start: Instant::now() };
        let barrier = Arc::new(OnceLock::new());
        let ready = running.spawn(plans, &barrier);
        running.start = Instant::now() + LEAD;
        barrier.get_or_init(|| ready.is_ok().then_some(Epoch(running.start)));
        ready.map(|()| running)
    }

    fn into_plans(mut self) -> Result<Vec<Plan>, Error> {
        let (mut plans, mut sharing) = (Vec::new(), Vec::new());
        for (number, Task { name, work, thread }) in self.tasks.into_iter().enumerate() {
            match work {
                Work::Clocked(clock, job) => {
                    let entry = Entry::new(number, job, Schedule::new(clock)?);
                    match thread {
                        Some(own) => plans.extend(Plan::for_pool(&name, vec![entry], &[own])),
                        None => sharing.push(entry),
                    }
                }
                Work::Unclocked(work) => {
                    let body = move |board: &Board, _| {
                        board.guard(number, || work(&board.stopper));
                    };
                    let settings = thread.unwrap_or_default();
                    plans.push(Plan { name, settings, body: Box::new(body) });
                }
            }
        }
        if self.shared.is_empty() && !sharing.is_empty() {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            self.shared = vec![Thread::new(); cores.min(SHARED_THREADS)];
        }
        self.shared.truncate(sharing.len());
        plans.extend(Plan::for_pool("tightloop-sched", sharing, &self.shared));
        Ok(plans)
    }
}

/// A started [`Scheduler`]. Dropping it stops the tasks and waits for them.
#[derive(Debug)]
#[must_use = "dropping this stops the tasks"]
pub struct Running {
    board: Arc<Board>,
    threads: Vec<JoinHandle<()>>,
    start: Instant,
}

impl Running {
    /// Returns once every thread is set up and bound for the barrier, which must then be opened.
    fn spawn(
        &mut self,
        plans: Vec<Plan>,
        barrier: &Arc<OnceLock<Option<Epoch>>>,
    ) -> Result<(), Error> {
        let (report, reports) = mpsc::channel();
        for Plan { name, settings, body } in plans {
            let (board, barrier, report) = (self.board.clone(), barrier.clone(), report.clone());
            let builder = thread::Builder::new().name(name.replace('\0', " "));
            self.threads.push(builder.spawn(move || {
                // The starter has stopped listening only if it has a failure already.
                let _ = report.send(settings.apply(&name));
                if let Some(epoch) = *barrier.wait() {
                    body(&board, epoch);
                }
            })?);
        }
        reports.iter().take(self.threads.len()).collect()
    }

    /// The instant from which [`Tick::deadline`](crate::Tick::deadline) counts.
    pub fn start(&self) -> Instant {
        self.start
    }

    /// A handle that stops every task, each after the tick that it is in.
    pub fn stopper(&self) -> Stopper {
        self.board.stopper.clone()
    }

    /// Whether every task has ended.
    pub fn is_finished(&self) -> bool {
        self.threads.iter().all(JoinHandle::is_finished)
    }

    /// Each task's statistics so far, in the order of adding. A histogram appears when its task ends.
    pub fn stats(&self) -> Vec<TaskStats> {
        self.board.tasks.iter().map(|stats| lock(stats).clone()).collect()
    }

    /// Stops the tasks, and [`join`](Self::join)s them.
    pub fn stop(self) -> Result<Vec<TaskStats>, Error> {
        self.board.stopper.stop();
        self.join()
    }

    /// Waits until every task is done or stopped. Returns their statistics, or the first failure.
    pub fn join(mut self) -> Result<Vec<TaskStats>, Error> {
        self.join_threads();
        let failure = lock(&self.board.failure).take();
        failure.map_or_else(|| Ok(self.stats()), Err)
    }

    fn join_threads(&mut self) {
        for thread in self.threads.drain(..) {
            // Tasks' panics are caught and on the board.
            let _ = thread.join();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.board.stopper.stop();
        self.join_threads();
    }
}
