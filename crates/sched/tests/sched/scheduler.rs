//! Tasks on shared and own threads.

use std::collections::HashSet;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tightloop_sched::{Clock, Error, Flow, Overrun, Rate, Scheduler, Task, Thread, Tick};

const HANG: Duration = Duration::from_secs(60);

fn lossless(hertz: u64) -> Clock {
    Clock::new(Rate::hz(hertz)).overrun(Overrun::Backlog)
}

fn until(ticks: u64, tick: &Tick) -> Flow {
    if tick.index + 1 < ticks { Flow::Continue } else { Flow::Done }
}

fn endless(name: &str, clock: impl Into<Clock>) -> Task {
    Task::new(name, clock, |_| Ok(Flow::Continue))
}

#[test]
fn one_thread_runs_the_earliest_deadline_first() {
    let (log, entries) = mpsc::channel();
    let mut scheduler = Scheduler::new().shared_threads([Thread::new()]);
    for (number, hertz) in [300, 1000, 1000, 4410].into_iter().enumerate() {
        let log = log.clone();
        scheduler = scheduler.task(Task::new("task", lossless(hertz).histogram(), move |tick| {
            log.send((tick.deadline, number))?;
            Ok(until(hertz / 10, tick))
        }));
    }
    let stats = scheduler.run().unwrap();
    assert!(entries.try_iter().is_sorted());
    assert_eq!(stats.iter().map(|task| task.timing.ticks).collect::<Vec<_>>(), [30, 100, 100, 441]);
    assert!(
        stats
            .iter()
            .all(|task| task.timing.lateness_at(0.5).is_some() && task.busy >= task.longest)
    );
}

#[test]
fn many_tasks_share_a_few_threads_and_one_can_have_its_own() {
    let (log, entries) = mpsc::channel();
    let task = |number: usize| {
        let log = log.clone();
        Task::new(format!("task {number}"), lossless(1000), move |tick| {
            log.send((number, thread::current().id()))?;
            Ok(until(20, tick))
        })
    };
    let scheduler = (1..100).map(task).fold(Scheduler::new(), Scheduler::task);
    scheduler.task(task(0).own_thread(Thread::new())).run().unwrap();
    let (own, shared): (Vec<_>, Vec<_>) = entries.try_iter().partition(|entry| entry.0 == 0);
    let threads: HashSet<_> = shared.iter().map(|entry| entry.1).collect();
    assert_eq!((own.len(), shared.len()), (20, 99 * 20));
    assert!(threads.len() <= 4 && !threads.contains(&own[0].1));
}

#[test]
fn a_tick_that_blocks_without_warning_does_not_hold_up_the_others() {
    let (ticked, ticks) = mpsc::channel();
    let waits = Task::new("waits", lossless(1000), move |tick| {
        if tick.index == 20 {
            while ticks.recv_timeout(HANG)? < 50 {}
        }
        Ok(until(21, tick))
    });
    let ticks = Task::new("ticks", lossless(1000), move |tick| {
        ticked.send(tick.index)?;
        Ok(until(51, tick))
    });
    Scheduler::new().shared_threads([Thread::new(); 2]).task(waits).task(ticks).run().unwrap();
}

#[test]
fn an_error_or_panic_stops_the_rest_and_is_returned() {
    let run = |task| {
        let sleeper = endless("sleeper", Duration::from_secs(86_400)).own_thread(Thread::new());
        Scheduler::new()
            .task(sleeper)
            .task(endless("busy", Rate::hz(1000)))
            .task(task)
            .run()
            .unwrap_err()
    };
    let error = run(Task::new("pump", Rate::hz(100), |_| Err("no pressure".into())));
    assert!(
        matches!(error, Error::Failed { task, source } if task == "pump" && source.to_string() == "no pressure")
    );
    let error = run(Task::new("pump", Rate::hz(100), |tick| panic!("burst at {}", tick.firings)));
    assert_eq!(error.to_string(), "task \"pump\" panicked: burst at 1");
}

#[test]
fn statistics_are_live_and_dropping_stops_the_tasks() {
    let (alive, gone) = mpsc::channel();
    let task = Task::new("counter", Rate::hz(1000), move |_| {
        Ok(alive.send(()).map(|()| Flow::Continue)?)
    });
    let running = Scheduler::new().task(task).start().unwrap();
    while running.stats()[0].timing.ticks < 3 {
        gone.recv_timeout(HANG).unwrap();
    }
    assert!(!running.is_finished());
    drop(running);
    gone.try_iter().for_each(drop);
    assert_eq!(gone.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    assert_eq!(Scheduler::new().run().unwrap(), []);
}

#[test]
fn a_refused_setting_is_named_and_nothing_runs() {
    let start = |thread| {
        let (ticked, ticks) = mpsc::channel();
        let bystander = Task::new("bystander", Rate::hz(1_000_000), move |_| {
            Ok(ticked.send(()).map(|()| Flow::Done)?)
        });
        let picky = endless("picky", Rate::hz(1)).own_thread(thread);
        let error = Scheduler::new().task(bystander).task(picky).start().unwrap_err();
        assert_eq!(ticks.iter().count(), 0);
        error
    };
    let error = start(Thread::new().pin(5000));
    assert!(matches!(error, Error::Pin { thread, core: 5000 } if thread == "picky"));
    assert!(matches!(start(Thread::new().real_time(200)), Error::RealTime { priority: 200, .. }));
    assert!(matches!(
        Scheduler::new().task(endless("still", Rate::hz(0))).run(),
        Err(Error::Rate(_))
    ));
}

#[cfg(target_os = "linux")]
#[test]
fn a_pinned_task_stays_on_its_core() {
    let core = core_affinity::get_core_ids().unwrap().pop().unwrap();
    let task = Task::new("pinned", Rate::hz(1000), move |_| {
        assert_eq!(core_affinity::get_core_ids().unwrap(), [core]);
        Ok(Flow::Done)
    });
    Scheduler::new().task(task.own_thread(Thread::new().pin(core.id))).run().unwrap();
}
