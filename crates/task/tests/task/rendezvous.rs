use std::task::Poll::{Pending, Ready};
use std::thread;

use tightloop_task::channel::*;

use crate::support::{MOMENT, Probe, eventually};

#[test]
fn a_send_needs_a_receiver() {
    let (sender, receiver) = rendezvous();
    assert_eq!(sender.try_send(1), Err(TrySendError::Full(1)));
    assert_eq!(sender.send_evicting(1), Ok(Some(1)));
    thread::scope(|scope| {
        let blocked = scope.spawn(|| sender.send(2));
        thread::sleep(MOMENT);
        assert!(!blocked.is_finished());
        assert_eq!(receiver.recv(), Ok(2));
    });
}

#[test]
fn each_waiting_receiver_admits_one_value() {
    let ((sender, receiver), probe) = (rendezvous(), Probe::default());
    let mut receives = [(); 3].map(|()| receiver.recv_async());
    assert!(receives.iter_mut().all(|receive| probe.poll(receive).is_pending()));
    let permit = sender.try_reserve().unwrap();
    assert_eq!([1, 2, 3].map(|n| sender.try_send(n).is_ok()), [true, true, false]);
    permit.send(3).unwrap();
    assert_eq!(probe.wakes(), 3);
    assert_eq!(receives.map(|mut receive| probe.poll(&mut receive)), [1, 2, 3].map(Ok).map(Ready));
}

#[test]
fn the_value_of_a_dropped_receive_stays_first_in_line() {
    let (sender, receiver) = rendezvous();
    let mut receive = receiver.recv_async();
    assert_eq!(Probe::default().poll(&mut receive), Pending);
    sender.try_send(1).unwrap();
    drop(receive);
    thread::spawn(move || sender.send(2));
    assert!(receiver.iter().eq([1, 2]));
}

#[test]
fn a_dropped_send_has_not_sent_though_a_receiver_came() {
    let ((sender, receiver), probe) = (rendezvous(), Probe::default());
    let (mut send, mut receive) = (sender.send_async(1), receiver.recv_async());
    assert!(probe.poll(&mut send).is_pending() && probe.poll(&mut receive).is_pending());
    drop(send);
    assert_eq!(probe.poll(&mut receive), Pending);
}

#[test]
fn polling_meets_every_kind_of_waiting_peer() {
    let ((sender, receiver), probe) = (rendezvous(), Probe::default());
    thread::scope(|scope| {
        scope.spawn(|| sender.send(1));
        eventually(|| receiver.try_recv() == Ok(1));
    });
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(receiver.recv(), Ok(2)));
        eventually(|| sender.try_send(2).is_ok());
    });
    let mut send = sender.send_async(3);
    assert_eq!(probe.poll(&mut send), Pending);
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    assert_eq!((probe.wakes(), probe.poll(&mut send)), (1, Ready(Ok(()))));
    assert_eq!(receiver.try_recv(), Ok(3));
}

#[test]
fn a_poll_that_has_gone_admits_nothing_once_its_sender_has() {
    let (sender, receiver) = rendezvous();
    let mut send = sender.send_async(1);
    assert_eq!(Probe::default().poll(&mut send), Pending);
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    drop(send);
    assert_eq!(sender.try_send(2), Err(TrySendError::Full(2)));
}
