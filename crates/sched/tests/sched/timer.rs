//! The timer and the ticker, on the real clock.

use std::thread;
use std::time::Duration;

use tightloop_sched::{Clock, Overrun, Rate, Spin, Timer};

#[test]
fn a_tick_is_never_early() {
    for spin in
        [Spin::Auto, Spin::Off, Spin::Fixed(Duration::from_micros(20)), Spin::Fixed(Duration::MAX)]
    {
        let mut timer = Timer::new(Clock::new(Rate::hz(5000)).spin(spin)).unwrap();
        let start = timer.start();
        let mut expected = 0;
        for tick in timer.by_ref().take(100) {
            assert!(start.elapsed() >= tick.deadline + tick.lateness);
            assert_eq!(tick.index, expected + tick.missed);
            expected = tick.index + 1;
        }
        assert_eq!(timer.stats().ticks + timer.stats().missed, expected);
    }
}

#[test]
fn a_slow_caller_is_told_what_it_missed() {
    let mut timer = Timer::new(Rate::hz(1000)).unwrap();
    thread::sleep(Duration::from_millis(10));
    assert!(timer.tick().unwrap().missed >= 10);

    let mut timer = Timer::new(Clock::new(Rate::hz(1000)).overrun(Overrun::Backlog)).unwrap();
    thread::sleep(Duration::from_millis(10));
    assert!((0..10).all(|index| timer.try_tick().unwrap().index == index));
}

#[test]
fn a_stop_interrupts_a_long_sleep_or_spin() {
    for spin in [Spin::Auto, Spin::Fixed(Duration::MAX)] {
        let mut timer = Timer::new(Clock::from(Duration::from_secs(86_400)).spin(spin)).unwrap();
        assert_eq!(timer.try_tick(), None);
        let stopper = timer.stopper();
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(20));
            stopper.stop();
        });
        assert_eq!((timer.tick(), timer.tick()), (None, None));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_threads_timer_slack_is_put_back() {
    use rustix::thread::{current_timer_slack, set_current_timer_slack};

    set_current_timer_slack(77_000.try_into().ok()).unwrap();
    for _ in Timer::new(Rate::hz(500)).unwrap().take(5) {
        assert_eq!(current_timer_slack().unwrap(), 77_000);
    }
}

#[cfg(feature = "tokio")]
mod ticker {
    use tightloop_sched::Ticker;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn a_cancelled_wait_keeps_its_tick() {
        let mut ticker = Ticker::new(Clock::new(Rate::hz(200)).overrun(Overrun::Backlog)).unwrap();
        for index in 0..20 {
            let tick = loop {
                if let Ok(tick) = timeout(Duration::from_millis(1), ticker.tick()).await {
                    break tick.unwrap();
                }
            };
            assert_eq!(tick.index, index);
            assert!(ticker.start().elapsed() >= tick.deadline);
        }
    }

    #[tokio::test]
    async fn an_endless_backlog_lets_other_tasks_run() {
        let clock = Clock::new(Rate::hz(1_000_000_000)).overrun(Overrun::Backlog);
        let (mut ticker, other) = (Ticker::new(clock).unwrap(), tokio::spawn(async {}));
        while !other.is_finished() {
            assert!(ticker.tick().await.unwrap().index < 10_000);
        }
    }
}
