//! Deadlines and overrun policies, on a fake clock.

use std::time::Duration;

use tightloop_sched::{Clock, Error, Overrun, Rate, Schedule, Tick};

const TICKS: usize = 1_000_000;

/// Ticks at 44.1 kHz, waking a little late and now and then working for several periods. Gives each
/// tick with the times at which its wait began and ended.
fn run(overrun: Overrun) -> (Vec<(u64, u64, Tick)>, Schedule) {
    let mut schedule = Schedule::new(Clock::new(Rate::hz(44_100)).overrun(overrun)).unwrap();
    let (mut random, mut now) = (fastrand::Rng::with_seed(7), 0);
    let ticks = (0..TICKS).map(|_| {
        now += if random.u8(..) < 8 { random.u64(..200_000) } else { random.u64(..10_000) };
        let (began, deadline) = (now, schedule.arm(now));
        assert_eq!(schedule.arm(now + 1_000_000), deadline);
        assert_eq!(schedule.fire(deadline - 1), None);
        now = now.max(deadline) + random.u64(..500);
        let tick = schedule.fire(now).unwrap();
        assert_eq!((nanos(tick.deadline), nanos(tick.lateness)), (deadline, now - deadline));
        (began, now, tick)
    });
    (ticks.collect(), schedule)
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

fn on_grid(periods: u64) -> u64 {
    (periods * 1_000_000_000).div_ceil(44_100)
}

#[test]
fn drop_skips_exactly_the_deadlines_that_have_passed() {
    let (ticks, schedule) = run(Overrun::Drop);
    let mut next = 0;
    for &(began, _, tick) in &ticks {
        let first_in_time = (next..).find(|index| on_grid(index + 1) >= began).unwrap();
        assert_eq!((tick.index, tick.missed), (first_in_time, first_in_time - next));
        assert_eq!(nanos(tick.deadline), on_grid(tick.index + 1));
        next = tick.index + 1;
    }
    let stats = schedule.stats();
    assert_eq!((stats.ticks, stats.ticks + stats.missed), (TICKS as u64, next));
    assert_eq!(stats.overruns, ticks.iter().filter(|tick| tick.2.missed > 0).count() as u64);
    assert!(stats.overruns > 10_000);
}

#[test]
fn backlog_runs_every_tick_once_on_the_grid() {
    let (ticks, schedule) = run(Overrun::Backlog);
    for (index, (_, _, tick)) in (0..).zip(&ticks) {
        assert_eq!((tick.index, tick.missed, nanos(tick.deadline)), (index, 0, on_grid(index + 1)));
    }
    let late = ticks.iter().filter(|(began, _, tick)| *began > nanos(tick.deadline)).count();
    assert!(late > 10_000);
    assert_eq!((schedule.stats().overruns, schedule.stats().missed), (late as u64, 0));
}

#[test]
fn slip_counts_on_from_a_late_tick() {
    let (ticks, schedule) = run(Overrun::Slip);
    let (mut origin, mut periods) = (0, 0);
    for (index, &(began, ended, tick)) in (0..).zip(&ticks) {
        periods += 1;
        assert_eq!((tick.index, nanos(tick.deadline)), (index, origin + on_grid(periods)));
        if began > nanos(tick.deadline) {
            (origin, periods) = (ended, 0);
        }
    }
    assert!(schedule.stats().overruns > 10_000);
}

#[test]
fn firings_are_batched_without_a_cap_or_drift() {
    let clock = |rate, tick_rate| Clock::new(Rate::hz(rate)).tick_rate(Rate::hz(tick_rate));
    let firings = |rate, tick_rate| Schedule::new(clock(rate, tick_rate)).unwrap().firings();
    assert_eq!(firings(100_000_000, 10_000), 10_000);
    assert_eq!((firings(48_000, 10_000), firings(100, 10_000)), (5, 1));

    for rate in [44_100, 48_000] {
        let mut schedule = Schedule::new(clock(rate, 10_000).overrun(Overrun::Backlog)).unwrap();
        let minute = std::iter::from_fn(|| schedule.fire(60_000_000_000)).collect::<Vec<_>>();
        assert_eq!(minute.iter().map(|tick| tick.firings).sum::<u64>(), 60 * rate);
        assert_eq!(minute.last().unwrap().deadline, Duration::from_secs(60));
    }
}

#[test]
fn lateness_is_summarised() {
    let mut schedule = Schedule::new(Clock::new(Rate::hz(1000)).histogram()).unwrap();
    for lateness in 1..=100 {
        let deadline = schedule.arm(0);
        schedule.fire(deadline + lateness).unwrap();
    }
    let stats = schedule.stats();
    assert_eq!((nanos(stats.mean_lateness()), nanos(stats.max_lateness())), (50, 100));
    assert_eq!(stats.lateness_at(0.99), Some(Duration::from_nanos(99)));
    assert_eq!(Schedule::new(Rate::hz(1)).unwrap().stats().lateness_at(0.5), None);
}

#[test]
fn absurd_rates_are_refused() {
    let zero_period = Rate::every(Duration::ZERO);
    for rate in
        [Rate::hz(0), Rate::ratio(0, 0), zero_period, Rate::hz(u64::MAX), Duration::MAX.into()]
    {
        assert!(matches!(Schedule::new(rate), Err(Error::Rate(_))), "{rate}");
        assert!(Schedule::new(Clock::new(Rate::hz(1)).tick_rate(rate)).is_err(), "{rate}");
    }
}
