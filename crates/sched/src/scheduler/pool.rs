//! Threads that share clocked tasks, earliest deadline first. Times are nanoseconds.
//!
//! Waking a thread costs more than most ticks do, so one thread keeps the time and runs whatever is
//! due. The others stand by: it rouses one before a tick that is likely to make the next task late,
//! and they look in by themselves in case a tick is unexpectedly long.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};
use std::time::Duration;

use super::board::{Board, lock};
use super::{Flow, Job};
use crate::Schedule;
use crate::sleep::Alarm;

/// A delay that is worth another thread's wake-up.
const TOLERANCE: u64 = 100_000;
/// How long after the next deadline a thread on standby looks in.
const BACKSTOP: u64 = 10_000_000;

pub(super) struct Entry {
    /// Its place on the board.
    number: usize,
    job: Box<dyn Job>,
    schedule: Schedule,
    /// A maximum of its recent ticks' lengths that fades.
    expected: u64,
    busy: u64,
    longest: u64,
}

impl Entry {
    pub(super) fn new(number: usize, job: Box<dyn Job>, schedule: Schedule) -> Self {
        Self { number, job, schedule, expected: 0, busy: 0, longest: 0 }
    }

    fn record(&mut self, length: u64, board: &Board) {
        self.expected = length.max(self.expected - self.expected / 8);
        self.busy += length;
        self.longest = self.longest.max(length);
        // Never wait for a reader, which may have a lower priority.
        if let Ok(mut stats) = board.tasks[self.number].try_lock() {
            stats.timing = self.schedule.stats().counters();
            (stats.busy, stats.longest) = self.times();
        }
    }

    fn times(&self) -> (Duration, Duration) {
        (Duration::from_nanos(self.busy), Duration::from_nanos(self.longest))
    }

    fn retire(self, board: &Board, healthy: bool) {
        let mut stats = lock(&board.tasks[self.number]);
        (stats.busy, stats.longest) = self.times();
        stats.timing = self.schedule.stats().clone();
        drop(stats);
        let mut job = self.job;
        board.guard(self.number, move || if healthy { job.finish() } else { Ok(()) });
    }
}

pub(super) struct Pool {
    state: Mutex<State>,
    /// Counts the calls for help, each of which ends the waits in progress.
    calls: AtomicU64,
}

struct State {
    /// Deadlines, and indices into `entries`, of the tasks that are not running.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    entries: Vec<Option<Box<Entry>>>,
    /// The threads that are waiting, and the deadline for which each keeps the time.
    waiting: Vec<(Thread, Option<u64>)>,
}

impl State {
    fn is_watched(&self, deadline: u64) -> bool {
        self.waiting.iter().any(|(_, watch)| watch.is_some_and(|watch| watch <= deadline))
    }
}

impl Pool {
    pub(super) fn new(mut entries: Vec<Entry>, threads: usize) -> Self {
        let deadlines = entries.iter_mut().map(|entry| entry.schedule.arm(0));
        let state = State {
            queue: deadlines.zip(0..).map(Reverse).collect(),
            entries: entries.into_iter().map(|entry| Some(Box::new(entry))).collect(),
            waiting: Vec::with_capacity(threads),
        };
        Self { state: Mutex::new(state), calls: AtomicU64::new(0) }
    }

    /// Serves as one of the pool's threads, until no task is left that another is not running.
    pub(super) fn work(&self, board: &Board, mut alarm: Alarm) {
        let me = thread::current();
        let mut now = alarm.epoch.now();
        let mut state = lock(&self.state);
        while let Some(&Reverse((deadline, index))) = state.queue.peek() {
            let stopped = board.stopper.is_stopped();
            if now < deadline && !stopped {
                let keeps_time = !state.is_watched(deadline);
                let entry = state.entries[index].as_mut().expect("a queued task is not running");
                let appointment = entry.schedule.appointment(now);
                state.waiting.push((me.clone(), keeps_time.then_some(deadline)));
                let calls = self.calls.load(Relaxed);
                drop(state);
                let roused = || self.calls.load(Relaxed) != calls;
                let woken = match keeps_time {
                    true => alarm.wait(now, appointment, roused),
                    false => alarm.sleep(deadline.saturating_add(BACKSTOP), &roused),
                };
                now = woken.unwrap_or_else(|| alarm.epoch.now());
                state = lock(&self.state);
                state.waiting.retain(|(thread, _)| thread.id() != me.id());
                continue;
            }

            state.queue.pop();
            let mut entry = state.entries[index].take().expect("a queued task is not running");
            let helper = self.call_for_help(&state, now.saturating_add(entry.expected));
            drop(state);
            helper.inspect(Thread::unpark);

            let tick = if stopped { None } else { entry.schedule.fire(now) };
            let flow = tick.map_or(Some(Flow::Done), |tick| {
                board.guard(entry.number, || entry.job.tick(&tick))
            });
            let began = std::mem::replace(&mut now, alarm.epoch.now());
            entry.record(if stopped { 0 } else { now.saturating_sub(began) }, board);
            if flow == Some(Flow::Continue) {
                let deadline = entry.schedule.arm(now);
                state = lock(&self.state);
                state.queue.push(Reverse((deadline, index)));
                state.entries[index] = Some(entry);
            } else {
                entry.retire(board, flow.is_some());
                now = alarm.epoch.now();
                state = lock(&self.state);
            }
        }
    }

    /// A thread to wake, if the next task would suffer from this one being busy until `until`.
    fn call_for_help(&self, state: &State, until: u64) -> Option<Thread> {
        let (helper, _) = state.waiting.last()?;
        let &Reverse((next, _)) = state.queue.peek()?;
        (until > next.saturating_add(TOLERANCE) && !state.is_watched(next)).then(|| {
            self.calls.fetch_add(1, Relaxed);
            helper.clone()
        })
    }
}
