//! Clocked tasks and pipelines.

use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use tightloop::sched::actors::{constant, for_each, mul, rms, sine, take};
use tightloop::sched::pipeline::Builder;
use tightloop::sched::{Clock, Flow, Overrun, Rate, Scheduler, Spin, Task, Thread};
use tightloop_benches::machine::{cpu_time, on_one_core};
use tightloop_benches::{Sample, Suite, Unit, time};

pub fn rows(suite: &mut Suite) {
    suite.table("Scheduler: CPU for tasks at 1 kHz");
    for tasks in [1, 2, 4, 8, 16, 32, 320] {
        let row =
            suite.row(format!("sched/tasks/{tasks}"), format!("{tasks} tasks"), Unit::Percent);
        row.batch(50).ours(move |n| cpu_share(|| scheduled(tasks, Spin::Auto, n)));
        row.peers(["std threads"]);
        #[cfg(feature = "peers-sched")]
        row.peer("std threads", move |n| cpu_share(|| sleeping_threads(tasks, n)));
        // The peer only sleeps, and is late by as much as the kernel is. This does the same.
        row.reference("Spin::Off", move |n| cpu_share(|| scheduled(tasks, Spin::Off, n)));
        if tasks == 32 {
            row.target(4.0);
        }
    }

    suite.table("Scheduler: CPU for a clocked pipeline (sine, mul, rms)");
    for (name, hertz, tick_rate) in [
        ("100khz/1", 100_000, 100_000),
        ("100khz/10", 100_000, 10_000),
        ("1mhz/100", 1_000_000, 10_000),
        ("10mhz/1000", 10_000_000, 10_000),
        ("100mhz/10000", 100_000_000, 10_000),
    ] {
        let workload = format!("{hertz} Hz, K = {}", hertz / tick_rate);
        let clock = Clock::new(Rate::hz(hertz)).tick_rate(Rate::hz(tick_rate));
        let row = suite.row(format!("sched/k/{name}"), workload, Unit::Percent);
        row.batch(hertz / 25).ours(move |n| cpu_share(|| clocked_pipeline(clock, n)));
    }

    suite.table("Scheduler: overhead");
    suite
        .row("sched/empty-pipeline", "a tick of a source and a sink", Unit::Time)
        .batch(1000)
        .ours(|n| {
            let builder = Builder::new("empty", Rate::hz(1));
            builder.source(constant(1_u8)).sink(for_each(|item| _ = black_box(item)));
            let mut pipeline = builder.build().unwrap();
            time(|| (0..n).for_each(|_| assert_eq!(pipeline.advance(1).unwrap(), Flow::Continue)))
        });
    let row = suite.row("sched/start", "start 4 threads on a barrier", Unit::Time);
    row.ours(|n| (0..n).map(|_| start_tasks(4)).sum::<Duration>());
    row.reference("std threads", |n| (0..n).map(|_| start_threads(4)).sum::<Duration>());
    let row = suite.row("sched/switch", "go from one task to another, on one core", Unit::Time);
    row.batch(2000).ours(|n| on_one_core(|| switch_tasks(n)));
    row.reference("std threads", |n| on_one_core(|| switch_threads(n)));
}

fn cpu_share(work: impl FnOnce()) -> Sample {
    let cpu = cpu_time();
    let wall = time(work);
    Sample::each(100.0 * (cpu_time() - cpu).div_duration_f64(wall))
}

fn counting(clock: Clock, ticks: u64) -> Task {
    Task::new("counting", clock.overrun(Overrun::Backlog), move |tick| {
        Ok(if tick.index + 1 < ticks { Flow::Continue } else { Flow::Done })
    })
}

fn run_counting(scheduler: Scheduler, tasks: usize, clock: Clock, ticks: u64) {
    let stats = (0..tasks).map(|_| counting(clock, ticks)).fold(scheduler, Scheduler::task).run();
    assert!(stats.unwrap().iter().all(|task| task.timing.ticks == ticks));
}

fn scheduled(tasks: usize, spin: Spin, ticks: u64) {
    run_counting(Scheduler::new(), tasks, Clock::new(Rate::hz(1000)).spin(spin), ticks);
}

#[cfg(feature = "peers-sched")]
fn sleeping_threads(tasks: usize, ticks: u64) {
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..tasks {
            scope.spawn(|| {
                for tick in 1..=ticks {
                    thread::sleep(Duration::from_millis(tick).saturating_sub(start.elapsed()));
                }
            });
        }
    });
}

fn clocked_pipeline(clock: Clock, samples: u64) {
    let builder = Builder::new("meter", clock);
    let levels = builder.source(take(samples, sine(25_000.0, 1.0))).then(mul(0.5)).then(rms(4000));
    let mut probe = levels.probe(1).unwrap();
    Scheduler::new().task(builder.build().unwrap()).run().unwrap();
    let last = probe.try_pop().unwrap();
    assert!(last.missed + 1 == samples / 4000 && (last.value - 0.3536).abs() < 0.001);
}

fn start_tasks(tasks: usize) -> Duration {
    let own = |_| counting(Rate::hz(1).into(), 1).own_thread(Thread::new());
    let scheduler = (0..tasks).map(own).fold(Scheduler::new(), Scheduler::task);
    let began = Instant::now();
    let _running = scheduler.start().unwrap();
    began.elapsed()
}

fn start_threads(threads: usize) -> Duration {
    let barrier = Barrier::new(threads + 1);
    thread::scope(|scope| {
        time(|| {
            (0..threads).for_each(|_| _ = scope.spawn(|| barrier.wait()));
            barrier.wait();
        })
    })
}

fn switch_tasks(switches: u64) -> Duration {
    let always_due = Rate::hz(1_000_000_000).into();
    time(|| run_counting(Scheduler::new(), 2, always_due, switches / 2))
}

fn switch_threads(switches: u64) -> Duration {
    let barrier = Barrier::new(2);
    let take_turns = || (0..switches).for_each(|_| _ = barrier.wait());
    thread::scope(|scope| {
        scope.spawn(take_turns);
        time(take_turns)
    })
}
