//! What punctuality costs.

use std::cell::LazyCell;
use std::hint::{self, black_box};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use tightloop::sched::{Clock, Overrun, Rate, Spin, Ticker, Timer};
use tightloop_benches::machine::thread_cpu_time;
use tightloop_benches::{Sample, Suite, Unit, percentile, time};

const P99: &str = "p99 lateness";

/// A run of ticks, as seen from outside the timer.
#[derive(Clone)]
struct Run {
    lateness: Vec<f64>,
    cpu: f64,
    overruns: usize,
}

impl Run {
    /// Times `ticks` calls of `wait`, which returns its deadline. The first is left out: it finds the
    /// grid again after the pause between samples.
    fn of(ticks: u64, mut wait: impl FnMut() -> Instant) -> Self {
        let mut lateness = Vec::with_capacity(ticks as usize);
        let mut previous = wait();
        let (start, cpu) = (Instant::now(), thread_cpu_time());
        let mut gaps = Vec::with_capacity(ticks as usize);
        for _ in 0..ticks {
            let deadline = wait();
            let late = Instant::now().checked_duration_since(deadline).expect("never early");
            lateness.push(late.as_nanos() as f64);
            gaps.push(deadline - std::mem::replace(&mut previous, deadline));
        }
        let cpu = 100.0 * (thread_cpu_time() - cpu).div_duration_f64(start.elapsed());
        let period = *gaps.iter().min().unwrap();
        Self { lateness, cpu, overruns: gaps.iter().filter(|&&gap| gap > period * 3 / 2).count() }
    }

    fn cpu(mut self) -> Sample {
        Sample::each(self.cpu).with(P99, Unit::Time, percentile(&mut self.lateness, 0.99))
    }

    fn median(mut self) -> Sample {
        Sample::each(percentile(&mut self.lateness, 0.5).max(1.0))
            .with(P99, Unit::Time, percentile(&mut self.lateness, 0.99))
            .with(
                "overruns",
                Unit::Percent,
                100.0 * self.overruns as f64 / self.lateness.len() as f64,
            )
            .with("CPU", Unit::Percent, self.cpu)
    }
}

/// One timer for all samples, as a program would keep it.
fn ours(clock: impl Into<Clock>) -> impl FnMut(u64) -> Run {
    let (clock, mut timer) = (clock.into(), None);
    move |ticks| {
        let timer = timer.get_or_insert_with(|| Timer::new(clock).unwrap());
        Run::of(ticks, || timer.start() + timer.tick().unwrap().deadline)
    }
}

/// On a grid that skips late ticks, as ours does.
#[cfg(feature = "peers-sched")]
fn spin_sleep(period: Duration, ticks: u64) -> Run {
    let mut deadline = Instant::now();
    Run::of(ticks, || {
        let now = Instant::now();
        while deadline < now {
            deadline += period;
        }
        spin_sleep::sleep_until(deadline);
        deadline
    })
}

pub fn rows(suite: &mut Suite) {
    against_peers(suite.table("Timer"));
    sweep(suite.table("Timer: median lateness from 1 Hz to 1 MHz"));
    spins(suite.table("Timer: median lateness at 10 kHz, by spin"));
    overhead(suite.table("Timer: overhead"));
}

fn against_peers(suite: &mut Suite) {
    for (name, hertz, ticks, target) in [("1khz", 1000, 100, 3.0), ("10khz", 10_000, 500, 8.0)] {
        let workload = format!("CPU at {hertz} Hz, with a p99 lateness of 1 µs or the peer's");
        let row = suite.row(format!("timer/cpu/{name}"), workload, Unit::Percent);
        let mut timer = ours(Rate::hz(hertz));
        row.batch(ticks).target(target).provided(P99, 1000.0).peers(["spin_sleep"]);
        row.ours(move |n| timer(n).cpu());
        #[cfg(feature = "peers-sched")]
        row.peer("spin_sleep", move |n| spin_sleep(Duration::from_secs(1) / hertz as u32, n).cpu());
        if hertz == 10_000 {
            row.headline();
        }
    }

    let row = suite.row("timer/async/10khz", "median lateness inside tokio", Unit::Time);
    row.batch(300).target(30.0).peers(["tokio"]).ours(|n| {
        let runtime = runtime();
        let mut ticker = runtime.block_on(async { Ticker::new(Rate::hz(10_000)) }).unwrap();
        Run::of(n, || ticker.start() + runtime.block_on(ticker.tick()).unwrap().deadline).median()
    });
    #[cfg(feature = "peers-sched")]
    row.peer("tokio", |n| {
        let runtime = runtime();
        let mut interval =
            runtime.block_on(async { tokio::time::interval(Duration::from_micros(100)) });
        Run::of(n, || runtime.block_on(interval.tick()).into_std()).median()
    });
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn sweep(suite: &mut Suite) {
    // Ten samples of whole seconds would take too long, so they share one run.
    let once = LazyCell::new(|| ours(Rate::hz(1))(2));
    suite
        .row("timer/sweep/1", "1 Hz, two ticks a run", Unit::Time)
        .ours(move |_| once.clone().median());
    for hertz in [10, 100, 1000, 10_000, 100_000, 1_000_000] {
        let mut timer = ours(Rate::hz(hertz));
        let row = suite.row(format!("timer/sweep/{hertz}"), format!("{hertz} Hz"), Unit::Time);
        row.batch((hertz / 50).max(1)).ours(move |n| timer(n).median());
    }
}

fn spins(suite: &mut Suite) {
    let fixed = |micros| Spin::Fixed(Duration::from_micros(micros));
    for (load, loaded) in [("idle", false), ("loaded", true)] {
        for (name, spin) in
            [("off", Spin::Off), ("10us", fixed(10)), ("50us", fixed(50)), ("auto", Spin::Auto)]
        {
            let mut timer = ours(Clock::new(Rate::hz(10_000)).spin(spin));
            let workload = format!(
                "spin {name}, {}",
                if loaded { "a busy thread on each core" } else { load }
            );
            suite.row(format!("timer/spin/{name}/{load}"), workload, Unit::Time).batch(300).ours(
                move |n| if loaded { beside_busy_threads(|| timer(n)) } else { timer(n) }.median(),
            );
        }
    }
    let mut timer = ours(Rate::hz(10_000));
    let row = suite.row(
        "timer/spin/auto/ring",
        "spin auto, beside a ring that sleeps and wakes",
        Unit::Time,
    );
    row.batch(300).ours(move |n| beside_a_ring(|| timer(n)).median());
}

fn beside_busy_threads(work: impl FnOnce() -> Run) -> Run {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    hint::spin_loop();
                }
            });
        }
        let run = work();
        done.store(true, Relaxed);
        run
    })
}

/// Bursts long enough for the light handshake, so that each sleep runs a process-wide barrier.
fn beside_a_ring(work: impl FnOnce() -> Run) -> Run {
    let (mut writer, mut reader) = tightloop::ring::spsc::ring(1024).unwrap();
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(move || reader.iter().count());
        scope.spawn(|| {
            while !done.load(Relaxed) {
                (0..20_000).try_for_each(|item| writer.push(item)).unwrap();
                thread::sleep(Duration::from_micros(300));
            }
            drop(writer);
        });
        let run = work();
        done.store(true, Relaxed);
        run
    })
}

fn overhead(suite: &mut Suite) {
    let always_late = Clock::new(Rate::hz(1_000_000_000)).overrun(Overrun::Backlog);
    let batched = Clock::new(Rate::hz(1_000_000_000_000)).tick_rate(Rate::hz(1_000_000_000));
    for (name, workload, clock) in [
        ("tick", "a tick that need not sleep", always_late),
        ("tick-histogram", "the same, with the histogram", always_late.histogram()),
        ("firing", "each firing, at 1000 a tick", batched.overrun(Overrun::Backlog)),
    ] {
        suite.row(format!("timer/cost/{name}"), workload, Unit::Time).batch(10_000).ours(
            move |n| {
                let (mut timer, mut firings) = (Timer::new(clock).unwrap(), 0);
                time(|| {
                    while firings < n {
                        firings += black_box(timer.tick()).unwrap().firings;
                    }
                })
            },
        );
    }
}
