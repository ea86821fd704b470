//! Real threads, which unlike loom also go through the light mode of the handshake.
#![cfg(not(tightloop_loom))]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use tightloop_sync::{Bell, Signal, Spinner, deadline_after};

const HANG: Duration = Duration::from_secs(60);

/// The notifier idles long enough before each round to leave fenced mode, and then races the sleeper.
fn race(notify: impl Fn() + Sync, sleep: impl Fn(Option<Instant>, &dyn Fn() -> Option<()>) + Sync) {
    let (invited, sent, seen) = (AtomicU32::new(0), AtomicU32::new(0), AtomicU32::new(0));
    let await_count = |count: &AtomicU32, round| {
        let deadline = Instant::now() + 2 * HANG;
        while count.load(Acquire) < round {
            assert!(Instant::now() < deadline);
            thread::yield_now();
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in 1..=1000 {
                await_count(&invited, round);
                let deadline = Instant::now() + HANG;
                sleep(Some(deadline), &|| (sent.load(Acquire) == round).then_some(()));
                assert!(Instant::now() < deadline, "round {round} was never woken");
                seen.store(round, Release);
            }
        });
        for round in 1..=1000 {
            (0..5000).for_each(|_| notify());
            invited.store(round, Release);
            (0..round % 64).for_each(|_| std::hint::spin_loop());
            sent.store(round, Release);
            notify();
            await_count(&seen, round);
        }
    });
}

#[test]
fn a_signal_wakes_across_mode_changes() {
    let signal = Signal::new();
    race(|| signal.notify_one(), |deadline, ready| signal.sleep(deadline, ready).unwrap());
}

#[test]
fn a_bell_wakes_across_mode_changes() {
    let bell = Bell::new(1);
    race(|| bell.ring(), |deadline, ready| bell.sleep(0, deadline, ready).unwrap());
}

#[test]
fn a_wait_ends_no_earlier_than_its_deadline_and_does_not_poll_meanwhile() {
    let deadline = deadline_after(Duration::from_millis(50));
    let mut attempts = 0;
    let outcome = Signal::new().wait(&Spinner::default(), deadline, || {
        attempts += 1;
        None::<()>
    });
    assert_eq!(outcome, None);
    assert!(Instant::now() >= deadline.unwrap());
    assert!(attempts < 20_000, "{attempts} attempts");
    assert_eq!(deadline_after(Duration::MAX), None);
}
