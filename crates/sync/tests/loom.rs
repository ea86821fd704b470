//! No interleaving loses a wake-up. Loom reports a lost one as a deadlock, which is what these do if
//! either fence in the handshake is weakened to acquire/release.
#![cfg(tightloop_loom)]

use std::future::poll_fn;
use std::task::Waker;

use tightloop_sync::loom::{self, future::block_on};
use tightloop_sync::shim::atomic::AtomicUsize;
use tightloop_sync::shim::atomic::Ordering::{AcqRel, Acquire, Release};
use tightloop_sync::shim::{Arc, thread};
use tightloop_sync::{Bell, Signal, Spinner};

fn model(preemptions: usize, body: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(body);
}

fn reached(count: &AtomicUsize, wanted: usize) -> Option<()> {
    (count.load(Acquire) >= wanted).then_some(())
}

fn take(tokens: &AtomicUsize) -> Option<usize> {
    tokens.fetch_update(AcqRel, Acquire, |left| left.checked_sub(1)).ok()
}

#[test]
fn the_handshake_loses_no_wake_up() {
    loom::model(|| {
        let shared = Arc::new((AtomicUsize::new(0), Signal::new()));
        let notifier = shared.clone();
        thread::spawn(move || {
            notifier.0.store(1, Release);
            notifier.1.notify_one();
        });
        assert!(shared.1.wait(&Spinner::default(), None, || reached(&shared.0, 1)).is_some());
    });
}

#[test]
fn two_notifications_serve_a_thread_and_a_task() {
    model(3, || {
        let shared = Arc::new((AtomicUsize::new(0), Signal::new()));
        let (sleeper, task) = (shared.clone(), shared.clone());
        thread::spawn(move || assert!(sleeper.1.sleep(None, || take(&sleeper.0)).is_some()));
        thread::spawn(move || {
            let mut listener = task.1.listener();
            block_on(poll_fn(|cx| listener.poll(cx.waker(), || take(&task.0))));
        });
        for _ in 0..2 {
            shared.0.fetch_add(1, Release);
            shared.1.notify_one();
        }
    });
}

#[test]
fn a_dropped_listener_passes_its_wake_up_on() {
    model(3, || {
        let shared = Arc::new((AtomicUsize::new(0), Signal::new()));
        let mut listener = shared.1.listener();
        assert!(listener.poll(Waker::noop(), || take(&shared.0)).is_pending());
        let sleeper = shared.clone();
        thread::spawn(move || assert!(sleeper.1.sleep(None, || take(&sleeper.0)).is_some()));
        shared.0.fetch_add(1, Release);
        shared.1.notify_one();
        drop(listener);
    });
}

#[test]
fn a_bell_wakes_every_seat_each_time() {
    model(2, || {
        let shared = Arc::new((AtomicUsize::new(0), Bell::new(2)));
        let (sleeper, task) = (shared.clone(), shared.clone());
        thread::spawn(move || {
            assert!(sleeper.1.sleep(0, None, || reached(&sleeper.0, 2)).is_some())
        });
        thread::spawn(move || {
            block_on(poll_fn(|cx| task.1.poll(1, cx.waker(), || reached(&task.0, 2))))
        });
        for count in 1..=2 {
            shared.0.store(count, Release);
            shared.1.ring();
        }
    });
}
