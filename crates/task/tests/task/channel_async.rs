use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll::{Pending, Ready};
use std::thread;

use futures_core::Stream;
use tightloop_task::channel::*;

use crate::support::{Ledger, MOMENT, Probe, on_both_runtimes, one_thread};

fn next<T>(receiver: &mut Receiver<T>) -> impl Future<Output = Option<T>> + Unpin {
    poll_fn(|cx| Pin::new(&mut *receiver).poll_next(cx))
}

#[test]
fn a_thread_talks_to_a_task_and_back() {
    on_both_runtimes(async || {
        for capacity in [0, 1, 100] {
            let ((ask, mut questions), (answer, answers)) = (bounded(capacity), bounded(capacity));
            thread::spawn(move || (0..500).try_for_each(|n| ask.send(n)));
            let sum = thread::spawn(move || answers.iter().sum::<u32>());
            while let Some(n) = next(&mut questions).await {
                answer.send_async(2 * n).await.unwrap();
            }
            drop(answer);
            assert_eq!(sum.join().unwrap(), 499 * 500);
        }
    });
}

#[test]
fn async_batches_keep_their_order() {
    on_both_runtimes(async || {
        for capacity in [0, 7] {
            let (sender, receiver) = bounded(capacity);
            tokio::spawn(async move { sender.send_batch_async(&mut (0..500).collect()).await });
            let mut all = Vec::new();
            while receiver.recv_batch_async(&mut all, 5).await.is_ok() {}
            assert!(all.into_iter().eq(0..500));
        }
    });
}

#[test]
fn a_dropped_receive_loses_nothing_and_passes_its_wake_up_on() {
    for capacity in [0, 1] {
        let (sender, receiver) = bounded(capacity);
        let (first, second) = (Probe::default(), Probe::default());
        let (mut dropped, mut kept) = (receiver.recv_async(), receiver.recv_async());
        assert!(first.poll(&mut dropped).is_pending() && second.poll(&mut kept).is_pending());
        sender.try_send(7).unwrap();
        assert_eq!((first.wakes(), second.wakes()), (1, 0));
        drop(dropped);
        assert_eq!((second.wakes(), second.poll(&mut kept)), (1, Ready(Ok(7))));
    }
}

#[test]
fn a_dropped_send_has_not_sent_and_passes_its_wake_up_on() {
    let (ledger, first, second) = (Ledger::default(), Probe::default(), Probe::default());
    let (sender, receiver) = bounded(1);
    sender.send(ledger.value(0)).unwrap();
    let (mut dropped, mut kept) =
        (sender.send_async(ledger.value(1)), pin!(sender.reserve_async()));
    assert!(first.poll(&mut dropped).is_pending() && second.poll(&mut kept).is_pending());
    receiver.recv().unwrap();
    drop(dropped);
    assert_eq!((second.wakes(), receiver.len(), ledger.alive()), (1, 0, 0));
    let Ready(Ok(permit)) = second.poll(&mut kept) else { panic!("there is room") };
    permit.send(ledger.value(2)).unwrap();
    assert_eq!(*receiver.recv().unwrap().id, 2);
}

#[test]
fn a_dropped_permit_wakes_a_sender() {
    let ((sender, _receiver), probe) = (bounded(1), Probe::default());
    let (permit, mut send) = (sender.reserve().unwrap(), sender.send_async(1));
    assert_eq!(probe.poll(&mut send), Pending);
    drop(permit);
    assert_eq!((probe.wakes(), probe.poll(&mut send)), (1, Ready(Ok(()))));
}

#[test]
fn a_dropped_batch_keeps_what_it_has_not_sent() {
    let ((sender, receiver), mut batch) = (bounded(2), VecDeque::from([1, 2, 3]));
    assert!(Probe::default().poll(&mut pin!(sender.send_batch_async(&mut batch))).is_pending());
    assert_eq!((Vec::from_iter(receiver.try_iter()), Vec::from(batch)), (vec![1, 2], vec![3]));
}

#[test]
fn polling_again_replaces_the_waiter() {
    for capacity in [0, 1] {
        let (sender, receiver) = bounded(capacity);
        let (old, new, mut receive) = (Probe::default(), Probe::default(), receiver.recv_async());
        for probe in [&old, &old, &new, &new, &new] {
            assert_eq!(probe.poll(&mut receive), Pending);
        }
        assert_eq!((old.wakers(), new.wakers()), (0, 1));
        sender.try_send(1).unwrap();
        assert!(sender.try_send(2).is_err());
        assert_eq!((old.wakes(), new.wakes()), (0, 1));
    }
}

#[test]
fn an_abandoned_stream_swallows_no_wake_up() {
    for capacity in [0, 1] {
        let ((sender, receiver), probe) = (bounded(capacity), Probe::default());
        let mut stream = receiver.clone();
        assert!(Probe::default().poll(&mut next(&mut stream)).is_pending());
        let mut receive = receiver.recv_async();
        assert_eq!(probe.poll(&mut receive), Pending);
        sender.try_send(1).unwrap();
        assert_eq!((probe.wakes(), probe.poll(&mut receive)), (1, Ready(Ok(1))));
    }
}

#[test]
fn channels_that_never_wait_let_other_tasks_and_timers_run() {
    one_thread().block_on(async {
        let stop = Arc::new(AtomicBool::new(false));
        let stopper = stop.clone();
        tokio::spawn(async move {
            tokio::time::sleep(MOMENT).await;
            stopper.store(true, SeqCst);
        });
        let (idle, closed) = (unbounded::<()>(), unbounded::<()>().1);
        let mut rounds = 0u32;
        while !stop.load(SeqCst) {
            tokio::select! {
                _ = idle.1.recv_async() => unreachable!(),
                _ = closed.recv_async() => {}
                _ = closed.recv_async() => {}
            }
            rounds += 1;
            assert!(rounds < 50_000_000, "the other task was starved");
        }
    });
}
