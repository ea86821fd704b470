use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, Mutex};

use tightloop_task::nursery::{Builder, Cancelled, Error, first_ok, join_all, race, shield};
use tightloop_task::{Nursery, channel, nursery};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::support::{AGES, Ledger, MOMENT, Probe, on_both_runtimes, one_thread, two_workers};

async fn after<T>(moments: u32, value: T) -> T {
    sleep(moments * MOMENT).await;
    value
}

#[test]
fn children_borrow_and_return_values() {
    let (mut numbers, step) = (vec![1; 1000], 2);
    let total = nursery::block_on(|n| {
        let step = &step;
        let sums = Vec::from_iter(numbers.chunks_mut(10).map(|chunk| {
            n.spawn(async move {
                yield_now().await;
                chunk.iter_mut().for_each(|number| *number += step);
                Ok(chunk.iter().sum::<u32>())
            })
        }));
        async {
            let mut total = 0;
            for sum in sums {
                total += sum.await?;
            }
            Ok::<_, Cancelled>(total)
        }
    });
    assert_eq!((total, numbers), (Ok(3000), vec![3; 1000]));
}

#[test]
fn it_waits_for_the_siblings_that_children_spawn_and_can_itself_be_spawned() {
    fn grow<'env>(n: &Nursery<'env, ()>, depth: u32, count: &'env AtomicUsize) {
        let siblings = n.clone();
        n.spawn(async move {
            yield_now().await;
            count.fetch_add(1, SeqCst);
            (0..depth).for_each(|depth| grow(&siblings, depth, count));
            Ok(())
        });
    }
    on_both_runtimes(async || {
        let task = tokio::spawn(async {
            let count = AtomicUsize::new(0);
            let planted = nursery(async |n| {
                grow(&n, 10, &count);
                Ok(())
            });
            (planted.await, count.into_inner())
        });
        assert_eq!(task.await.unwrap(), (Ok(()), 1024));
    });
}

#[test]
fn a_burst_of_children_gives_every_value() {
    on_both_runtimes(async || {
        let ledger = &Ledger::default();
        let values = join_all((0..40_000).map(async |id| Ok::<_, ()>(ledger.value(id))));
        assert!(values.await.unwrap().into_iter().map(|value| *value.id).eq(0..40_000));
        assert_eq!(ledger.alive(), 0);
    });
}

#[test]
fn children_run_in_parallel_and_use_timers_and_sockets_on_any_thread() {
    on_both_runtimes(async || {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let together = Barrier::new(2);
        let echoed = nursery(async |n| {
            n.spawn(async {
                together.wait();
                sleep(MOMENT).await;
                listener.accept().await?.0.write_u8(7).await
            });
            together.wait();
            sleep(MOMENT).await;
            TcpStream::connect(listener.local_addr()?).await?.read_u8().await
        });
        assert_eq!(echoed.await.unwrap(), 7);
    });
}

#[test]
fn inherited_task_locals_are_the_same_on_every_thread() {
    tokio::task_local! {
        static USER: &'static str;
        static REQUEST: u32;
    }
    nursery::inherit(&USER);
    nursery::inherit(&REQUEST);
    nursery::inherit(&USER);
    // The barrier puts the two children on different threads.
    let pair = async || {
        let together = Barrier::new(2);
        let read = async || {
            together.wait();
            Ok::<_, ()>((USER.try_get().ok(), REQUEST.try_get().ok()))
        };
        join_all([read(), read()]).await.map_err(drop)
    };
    on_both_runtimes(async || {
        let nested = USER.scope("ann", join_all([1, 2].map(|id| REQUEST.scope(id, pair()))));
        let expected = [1, 2].map(|id| vec![(Some("ann"), Some(id)); 2]);
        assert_eq!(nested.await.unwrap(), expected);
        assert_eq!(pair().await, Ok(vec![(None, None); 2]));
    });
}

#[test]
fn a_failure_cancels_the_rest_and_every_error_is_reported() {
    on_both_runtimes(async || {
        let ledger = Ledger::default();
        let outcome = nursery(async |n| {
            let (waiting, never_started) = (ledger.value(0), ledger.value(1));
            n.spawn(async move { pending::<Result<(), _>>().await.map(|()| waiting) });
            let (started, has_started) = channel::bounded(1);
            let siblings = n.clone();
            n.spawn(shield(async move {
                started.send(()).unwrap();
                siblings.cancelled().await;
                siblings.spawn::<()>(async move { unreachable!("{never_started:?}") });
                Err::<(), _>("second")
            }));
            has_started.recv_async().await.unwrap();
            let outcome = n.spawn(async { Err::<(), _>("first") }).await;
            unreachable!("the body saw {outcome:?}") as Result<(), _>
        });
        let error = outcome.await.unwrap_err();
        assert_eq!(error.to_string(), "2 children failed; first; second");
        assert_eq!((error, ledger.alive()), (Error::Failed(vec!["first", "second"]), 0));
    });
}

#[test]
fn a_panic_resumes_after_everyone_has_ended() {
    let ledger = Ledger::default();
    let causes: [for<'a> fn(&Nursery<'a, ()>, &'a Ledger); 4] = [
        |n, _| drop(n.spawn::<()>(async { panic!("a planted panic") })),
        |n, _| drop(n.spawn_blocking::<()>(|| panic!("a planted panic"))),
        |n, ledger| drop(n.spawn(after(1, Ok(ledger.bomb())))),
        |n, ledger| {
            n.spawn(after(100_000, Ok(ledger.bomb())));
            n.spawn(async { Err::<(), _>(()) });
        },
    ];
    for cause in causes {
        let run = nursery(async |n| {
            let _held = ledger.value(1);
            n.spawn(after(100_000, Ok(ledger.value(2))));
            cause(&n, &ledger);
            pending::<Result<(), _>>().await
        });
        let panic = catch_unwind(AssertUnwindSafe(|| two_workers().block_on(run))).unwrap_err();
        assert_eq!((panic.downcast_ref(), ledger.alive()), (Some(&"a planted panic"), 0));
    }
}

#[test]
fn cancellation_reaches_nested_nurseries_and_waits_for_their_clean_up() {
    on_both_runtimes(async || {
        let log = Mutex::new(Vec::new());
        let note = |line| log.lock().unwrap().push(line);
        let (deep, is_deep) = channel::bounded(1);
        let innermost = async |n: Nursery<'_, ()>| {
            shield(async {
                deep.send(()).unwrap();
                n.cancelled().await;
                // Inside a shield, a new nursery is not cancelled.
                note(nursery(|_| after(1, Ok::<_, ()>("cleaned up"))).await.unwrap());
            })
            .await;
            pending::<Result<(), _>>().await
        };
        let outcome = Builder::new().cancel_on(is_deep.recv_async()).run(async |_| {
            loop {
                let middle = nursery(async |_| nursery(innermost).await.map_err(drop));
                assert!(middle.await.is_err());
                note("nested ended");
            }
        });
        assert_eq!(outcome.await, Err::<(), Error<()>>(Error::Cancelled));
        assert_eq!(*log.lock().unwrap(), ["cleaned up", "nested ended"]);
    });
}

#[tokio::test(start_paused = true)]
async fn a_deadline_cancels_only_what_is_late() {
    let start = tokio::time::Instant::now();
    let within = |moments| Builder::new().timeout(3 * MOMENT).run(move |_| after(moments, Ok(1)));
    assert_eq!((within(2).await, start.elapsed()), (Ok::<_, Error<()>>(1), 2 * MOMENT));
    assert_eq!((within(9).await, start.elapsed()), (Err(Error::DeadlineExceeded), 5 * MOMENT));
    let endless = Builder::new().timeout(std::time::Duration::MAX).deadline(start + AGES);
    assert_eq!(endless.run(|_| after(9, Ok::<_, ()>(2))).await, Ok(2));
}

#[test]
fn a_computing_child_sees_an_outer_deadline() {
    on_both_runtimes(async || {
        let compute = async |n: Nursery<'_, ()>| {
            while !n.is_cancelled() {}
            Ok(())
        };
        let outcome = Builder::new().timeout(MOMENT).run(async |_| {
            assert_eq!(nursery(compute).await, Err(Error::Cancelled));
            Ok::<_, ()>(())
        });
        assert_eq!(outcome.await, Err(Error::DeadlineExceeded));
    });
}

#[test]
fn a_handle_cancels_from_another_thread_and_is_harmless_afterwards() {
    on_both_runtimes(async || {
        let mut kept = None;
        let outcome = nursery(|n| {
            kept = Some(n.clone());
            std::thread::spawn(move || n.cancel());
            pending::<Result<(), ()>>()
        });
        assert_eq!(outcome.await, Err(Error::Cancelled));
        assert_eq!(kept.unwrap().spawn(async { Ok(()) }).await, Err(Cancelled));
    });
}

#[test]
fn an_unused_trigger_is_dropped_even_if_it_is_a_nursery() {
    on_both_runtimes(async || {
        let trigger = race([pending::<Result<(), ()>>()]);
        assert_eq!(
            Builder::new().cancel_on(trigger).run(|_| after(1, Ok::<_, ()>(1))).await,
            Ok(1)
        );
    });
}

#[test]
fn dismissing_keeps_the_body() {
    let outcome = nursery::block_on(async |n| {
        let idle = n.spawn(pending::<Result<(), ()>>());
        n.dismiss();
        Ok((idle.await, nursery(|_| after(1, Ok::<_, ()>(1))).await))
    });
    assert_eq!(outcome, Ok((Err(Cancelled), Ok(1))));
}

#[test]
fn the_limit_holds_and_cancellation_empties_the_backlog() {
    on_both_runtimes(async || {
        let (ledger, most, started) = (Ledger::default(), AtomicUsize::new(0), AtomicUsize::new(0));
        let child = async || {
            let (_running, turn) = (ledger.value(0), started.fetch_add(1, SeqCst));
            most.fetch_max(ledger.alive(), SeqCst);
            after(1, if turn < 9 { Ok(()) } else { Err(()) }).await
        };
        let outcome = Builder::new().limit(3).run(async |n| {
            (0..1000).for_each(|_| drop(n.spawn(child())));
            Ok(())
        });
        assert!(matches!(outcome.await, Err(Error::Failed(_))));
        assert!(most.into_inner() <= 3 && (10..20).contains(&started.into_inner()));
    });
}

#[test]
fn a_blocking_child_is_awaited_despite_cancellation() {
    static DONE: AtomicUsize = AtomicUsize::new(0);
    let outcome = nursery::block_on(async |n| {
        let (started, has_started) = channel::bounded(1);
        n.spawn_blocking(move || {
            started.send(()).unwrap();
            std::thread::sleep(4 * MOMENT);
            Ok(DONE.fetch_add(1, SeqCst))
        });
        has_started.recv_async().await.unwrap();
        Err::<(), _>("stop")
    });
    assert_eq!((outcome, DONE.load(SeqCst)), (Err(Error::Failed(vec!["stop"])), 1));
}

#[tokio::test(start_paused = true)]
async fn combinators_choose_as_documented() {
    let children =
        |plan: &'static [(u32, Result<u8, u8>)]| plan.iter().map(|&(at, to)| after(at, to));
    assert_eq!(join_all(children(&[(2, Ok(1)), (1, Ok(2))])).await, Ok(vec![1, 2]));
    let start = tokio::time::Instant::now();
    let mixed = &[(9, Ok(1)), (1, Err(2)), (2, Ok(3))];
    assert_eq!(join_all(children(mixed)).await, Err(Error::Failed(vec![2])));
    assert_eq!(race(children(mixed)).await, Err(Error::Failed(vec![2])));
    assert_eq!(first_ok(children(mixed)).await, Ok((2, 3)));
    assert_eq!(race(children(&[(9, Err(1)), (1, Ok(2))])).await, Ok((1, 2)));
    assert_eq!(start.elapsed(), 5 * MOMENT);
    let failing = children(&[(2, Err(1)), (1, Err(2))]);
    assert_eq!(first_ok(failing).await, Err(Error::Failed(vec![1, 2])));
    assert_eq!(join_all(children(&[])).await, Ok(vec![]));
    assert_eq!(race(children(&[])).await, Err(Error::NoChildren));
    assert_eq!(first_ok(children(&[])).await, Err(Error::NoChildren));
}

#[tokio::test(start_paused = true)]
async fn an_ordered_map_keeps_order_and_its_bound() {
    let ledger = Ledger::default();
    let outcome = nursery(async |n| {
        let mut values =
            n.map_ordered(0..50, 4, |id| after(id as u32 * 7 % 5, Ok(ledger.value(id))));
        let (mut ids, mut most) = (Vec::new(), 0);
        while let Some(value) = values.next().await {
            most = most.max(ledger.alive());
            ids.push(*value.id);
        }
        Ok::<_, ()>((ids, most))
    });
    assert_eq!(outcome.await, Ok((Vec::from_iter(0..50), 4)));
}

#[test]
fn dropping_or_forgetting_it_at_any_poll_stops_every_child() {
    let runtime = one_thread();
    let _entered = runtime.enter();
    for (polls, forget) in (0..6).flat_map(|polls| [(polls, false), (polls, true)]) {
        let (ledger, steps, probe) = (Ledger::default(), AtomicUsize::new(0), Probe::default());
        let (wake, wakes) = channel::unbounded::<()>();
        let child = async || {
            let _held = ledger.value(0);
            loop {
                std::thread::sleep(MOMENT / 10);
                steps.fetch_add(1, SeqCst);
                wakes.recv_async().await.map_err(drop)?;
            }
        };
        let mut run = Box::pin(nursery(async |n| {
            (0..4).for_each(|_| drop(n.spawn::<()>(shield(child()))));
            Ok::<_, ()>(())
        }));
        for _ in 0..polls {
            assert!(probe.poll(&mut run).is_pending());
            (0..4).for_each(|_| wake.send(()).unwrap());
        }
        if forget {
            std::mem::forget(run);
        } else {
            drop(run);
            assert_eq!(ledger.alive(), 0);
        }
        let taken = steps.load(SeqCst);
        drop(wake);
        std::thread::sleep(MOMENT);
        assert_eq!(steps.load(SeqCst), taken);
    }
}
