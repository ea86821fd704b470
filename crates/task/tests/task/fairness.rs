//! A slow or busy child holds up nobody else. Each test would hang if it did, so none measures time.

use std::future::poll_fn;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use tightloop_task::nursery;
use tightloop_task::nursery::{Builder, Error};
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use crate::support::{MOMENT, eventually, on_both_runtimes, two_workers};

const TICK: Duration = Duration::from_millis(1);

fn on_helper() -> bool {
    thread::current().name() == Some("tightloop-helper")
}

/// One child blocks, on the polling thread or a helper, until its siblings have done their rounds.
async fn siblings_outlast_a_slow_child(slow_on_helper: bool) {
    let (blocking, rounds) = (AtomicBool::new(false), AtomicUsize::new(0));
    let count = || rounds.fetch_add(blocking.load(SeqCst).into(), SeqCst);
    let slow = async || {
        sleep(TICK).await;
        while !blocking.load(SeqCst) {
            if on_helper() == slow_on_helper && !blocking.swap(true, SeqCst) {
                // A timer, a yield and a nested nursery, twenty times.
                eventually(|| rounds.load(SeqCst) >= 20);
            }
            thread::sleep(TICK);
            yield_now().await;
        }
        Ok::<_, ()>(())
    };
    let outcome = nursery(async |n| {
        n.spawn(slow());
        n.spawn(slow());
        while count() < 20 {
            sleep(TICK).await;
            yield_now().await;
            let nested = nursery(async |_| {
                yield_now().await;
                Ok::<_, ()>(())
            });
            nested.await.unwrap();
        }
        Ok(())
    });
    assert_eq!(outcome.await, Ok(()));
}

#[test]
fn siblings_go_on_while_one_child_computes() {
    let runtime = two_workers();
    for slow_on_helper in [false, true].repeat(5) {
        runtime.block_on(siblings_outlast_a_slow_child(slow_on_helper));
        runtime.block_on(runtime.spawn(siblings_outlast_a_slow_child(slow_on_helper))).unwrap();
    }
}

#[test]
fn children_that_are_always_ready_do_not_keep_the_thread() {
    on_both_runtimes(async || {
        for work in [Duration::ZERO, TICK] {
            let restless = move || {
                poll_fn(move |cx| {
                    thread::sleep(work);
                    cx.waker().wake_by_ref();
                    Poll::<Result<(), ()>>::Pending
                })
            };
            let endless = nursery(async |n| {
                (0..8).for_each(|_| drop(n.spawn(restless())));
                Ok(())
            });
            assert!(timeout(4 * MOMENT, endless).await.is_err());
        }
    });
}

#[test]
fn a_child_whose_tokio_calls_never_wait_can_be_cancelled_on_any_thread() {
    on_both_runtimes(async || {
        let busy = async || {
            let (_, mut closed) = tokio::sync::mpsc::channel::<()>(1);
            thread::sleep(TICK);
            while closed.recv().await.is_none() {}
            Err::<(), _>(())
        };
        let outcome = Builder::new().timeout(4 * MOMENT).run(async |n| {
            (0..4).for_each(|_| drop(n.spawn(busy())));
            Ok(())
        });
        assert_eq!(outcome.await, Err(Error::DeadlineExceeded));
    });
}
