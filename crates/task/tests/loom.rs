//! Channels and select under every interleaving. Loom reports a lost wake-up as a deadlock, and a
//! slot that is used too early as a race. The locks and the nursery's gate have models of their own.
#![cfg(tightloop_loom)]

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tightloop_sync::loom::{self, future::block_on};
use tightloop_sync::shim::{Arc, UnsafeCell, thread};
use tightloop_task::channel::{Receiver, SendError, Sender, bounded};
use tightloop_task::{Select, select, select_async};

fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(body);
}

/// Checks `body` on a rendezvous, a ring, and a chain whose segments hold one value.
fn on_each_kind<T: 'static>(preemptions: usize, body: fn(Sender<T>, Receiver<T>)) {
    for capacity in [0, 1, usize::MAX] {
        model(preemptions, move || {
            let (sender, receiver) = bounded(capacity);
            body(sender, receiver);
        });
    }
}

/// Polls `future` once, and drops it.
fn abandon<F: Future>(future: F) -> Option<F::Output> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

#[test]
fn values_arrive_in_order_and_then_the_end() {
    on_each_kind(3, |sender, receiver| {
        thread::spawn(move || (0..3).for_each(|n| sender.send(n).unwrap()));
        assert!(receiver.iter().eq(0..3));
    });
}

#[test]
fn a_task_and_a_thread_send_through_clones() {
    on_each_kind(2, |sender, receiver| {
        thread::spawn(move || {
            let clone = sender.clone();
            thread::spawn(move || clone.send(1).unwrap());
            block_on(sender.send_async(2)).unwrap();
        });
        assert_eq!(receiver.iter().sum::<u8>(), 3);
    });
}

#[test]
fn a_task_and_a_thread_each_receive_one() {
    on_each_kind(2, |sender, receiver| {
        let clone = receiver.clone();
        let task = thread::spawn(move || block_on(clone.recv_async()).unwrap());
        let blocked = thread::spawn(move || receiver.recv().unwrap());
        sender.send_batch(&mut [1u8, 2].into()).unwrap();
        assert_eq!(task.join().unwrap() + blocked.join().unwrap(), 3);
    });
}

/// A woken thread that has yet to run holds further wake-ups back, and must make up for them.
#[test]
fn two_blocked_threads_on_either_side_are_both_woken() {
    on_each_kind(2, |sender, receiver| {
        let takers = [receiver.clone(), receiver].map(|end| thread::spawn(move || end.recv()));
        (1..=2u8).for_each(|n| sender.send(n).unwrap());
        assert_eq!(takers.into_iter().flat_map(|taker| taker.join().unwrap()).sum::<u8>(), 3);
    });
    model(2, || {
        let (sender, receiver) = bounded(2);
        (0..2u8).for_each(|_| sender.send(0).unwrap());
        let givers = [sender.clone(), sender].map(|end| thread::spawn(move || end.send(1)));
        assert!(receiver.iter().take(2).eq([0, 0]));
        givers.into_iter().for_each(|giver| giver.join().unwrap().unwrap());
    });
}

#[test]
fn a_send_that_races_a_close_is_either_received_or_returned() {
    on_each_kind(3, |sender, receiver| {
        let sent = thread::spawn(move || [1, 2].map(|n| sender.send(n).is_ok()));
        assert_eq!(receiver.recv(), Ok(1));
        receiver.close();
        assert_eq!([true, receiver.recv().is_ok()], sent.join().unwrap());
    });
}

#[test]
fn the_last_receiver_leaves_no_value_behind() {
    on_each_kind(3, |sender, receiver| {
        let value = Arc::new(());
        let leaver = thread::spawn(move || drop(receiver));
        let _ = [(); 2].map(|()| sender.send(value.clone()).is_ok());
        leaver.join().unwrap();
        assert_eq!(Arc::strong_count(&value), 1);
    });
}

#[test]
fn a_dropped_receive_strands_no_value() {
    on_each_kind(2, |sender, receiver| {
        let (clone, again) = (receiver.clone(), sender.clone());
        thread::spawn(move || abandon(clone.recv_async()).map(|n| again.send(n.unwrap())));
        let keeps_it_open = sender.clone();
        thread::spawn(move || sender.send(1u8));
        assert_eq!(receiver.recv(), Ok(1));
        drop(keeps_it_open);
    });
}

#[test]
fn a_dropped_send_or_permit_strands_no_sender() {
    on_each_kind(2, |sender, receiver| {
        let clone = sender.clone();
        thread::spawn(move || drop(abandon(clone.reserve_async())));
        thread::spawn(move || (0..2u8).for_each(|n| block_on(sender.send_async(n)).unwrap()));
        assert!(receiver.iter().eq(0..2));
    });
}

#[test]
fn every_value_is_either_received_or_evicted() {
    on_each_kind(3, |sender, receiver| {
        let evict = move |n| sender.send_evicting(n).unwrap();
        let evicted = thread::spawn(move || [1, 2, 4].into_iter().filter_map(evict).sum::<u8>());
        assert_eq!(receiver.iter().sum::<u8>() + evicted.join().unwrap(), 7);
    });
}

#[test]
fn a_select_takes_exactly_one_of_two() {
    on_each_kind(2, |left, from_left| {
        let (right, from_right) = bounded(left.capacity().unwrap());
        let sends = [left, right].map(|sender| thread::spawn(move || sender.send(()).is_ok()));
        select! { recv(from_left) -> n => n.unwrap(), recv(from_right) -> n => n.unwrap() }
        let left_over = [&from_left, &from_right].map(|receiver| {
            receiver.close();
            receiver.iter().count()
        });
        let sent = sends.map(|send| usize::from(send.join().unwrap()));
        assert_eq!(sent[0] + sent[1], 1 + left_over[0] + left_over[1]);
        assert!(from_left.capacity() != Some(0) || left_over == [0, 0]);
    });
}

#[test]
fn two_selects_meet() {
    on_each_kind(2, |sender, receiver| {
        let (idle_sender, idle_receiver) = bounded::<u8>(0);
        let (unheard, _deaf) = bounded(0);
        let other = thread::spawn(move || {
            let sent =
                select! { send(unheard, 0) -> sent => sent, send(sender, 1u8) -> sent => sent };
            assert_eq!(sent, Ok::<_, SendError<_>>(()));
        });
        let received = block_on(async {
            select_async! { recv(idle_receiver) -> n => n, recv(receiver) -> n => n }
        });
        assert_eq!(received, Ok(1));
        other.join().unwrap();
        drop(idle_sender);
    });
}

#[test]
fn a_list_sees_a_value_and_then_the_close() {
    on_each_kind(2, |sender, receiver| {
        thread::spawn(move || (sender.send(1u8), sender.close()));
        let mut list = Select::new();
        list.recv(&receiver, Result::ok);
        assert_eq!([list.select().1, block_on(list.select_async()).1], [Some(1), None]);
    });
}

/// A user's model must fail with loom's report, rather than abort as the ends are dropped.
#[test]
#[should_panic = "Causality violation"]
fn a_callers_race_is_reported() {
    on_each_kind(2, |sender, receiver| {
        let cell = Arc::new(UnsafeCell::new(()));
        let theirs = cell.clone();
        thread::spawn(move || (sender.send(()), theirs.with_mut(|_| ())));
        receiver.recv().unwrap();
        cell.with(|_| ());
    });
}
