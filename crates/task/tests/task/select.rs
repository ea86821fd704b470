use std::pin::pin;
use std::task::Poll::{Pending, Ready};
use std::thread;
use std::time::Instant;

use tightloop_task::channel::*;
use tightloop_task::{Select, select, select_async};

use crate::support::{AGES, MOMENT, Probe};

fn closed() -> Receiver<()> {
    unbounded().1
}

#[test]
fn only_the_chosen_arm_gives_up_its_value() {
    let ((full, _receiver), (sender, receiver)) = (bounded(0), bounded(1));
    let value = String::from("kept");
    select! {
        send(full, value) -> _ => unreachable!(),
        send(sender, value + " and sent") -> sent => sent.unwrap(),
    }
    assert_eq!(receiver.recv().unwrap(), "kept and sent");
    drop(receiver);
    let returned = select! { send(sender, "back".into()) -> sent => sent };
    assert_eq!(returned, Err(SendError("back".to_owned())));
}

#[test]
fn default_and_timeout_run_only_if_nothing_is_ready() {
    let (sender, receiver) = bounded(2);
    let now = || select! { recv(receiver) -> n => { n.ok() } default => None };
    let soon = || select! { timeout(MOMENT) => None, recv(&receiver) -> n => n.ok() };
    let start = Instant::now();
    assert_eq!((now(), soon()), (None, None));
    assert!(start.elapsed() >= MOMENT);
    [1, 2].into_iter().for_each(|n| sender.send(n).unwrap());
    assert_eq!((now(), soon()), (Some(1), Some(2)));
}

#[test]
fn ready_arms_take_turns_unless_biased_or_disabled() {
    let (ready, idle) = (closed(), unbounded::<()>());
    // Two callers that alternate at one select must both see both arms.
    let mut counts = [[0; 2]; 2];
    for round in 0..40_000 {
        select! {
            recv(idle.1) -> _ => unreachable!(),
            recv(ready) -> _ => counts[round % 2][0] += 1,
            recv(ready, if round > 1 << 20) -> _ => unreachable!(),
            recv(ready) -> _ => counts[round % 2][1] += 1,
        }
        select! {
            biased;
            recv(ready) -> _ => continue,
            recv(ready) -> _ => unreachable!(),
        }
    }
    assert!(counts.as_flattened().iter().all(|&count| count > 7000), "{counts:?}");
}

#[test]
#[should_panic = "no enabled arm"]
fn a_select_that_could_never_end_says_so() {
    let (sender, _receiver) = bounded(1);
    select! { send(sender, 1, if false) -> _ => {} }
}

#[test]
fn a_waiting_select_is_woken_by_each_kind_of_arm() {
    for capacity in [0, 1] {
        let ((sender, inbox), (outbox, receiver)) = (bounded(capacity), bounded(capacity));
        while outbox.try_send(0).is_ok() {}
        let choose = || {
            select! {
                recv(inbox) -> n => n.unwrap_or(9),
                send(outbox, 2) -> sent => sent.map(|()| 2).unwrap(),
                timeout(AGES) => panic!("it was never woken"),
            }
        };
        let events: [(&dyn Fn() -> bool, _); 3] = [
            (&|| sender.send(1).is_ok(), 1),
            (&|| receiver.recv().is_ok(), 2),
            (&|| sender.close(), 9),
        ];
        for (event, expected) in events {
            thread::scope(|scope| {
                let chooser = scope.spawn(choose);
                thread::sleep(MOMENT);
                assert!(event());
                assert_eq!(chooser.join().unwrap(), expected);
            });
        }
    }
}

#[test]
fn only_one_rendezvous_sender_can_commit_to_a_select() {
    let (left, right, probe) = (rendezvous(), rendezvous(), Probe::default());
    let mut choice = pin!(async {
        select_async! { recv(left.1) -> n => n, recv(right.1) -> n => n }
    });
    assert_eq!(probe.poll(&mut choice), Pending);
    drop(left.0.try_reserve().unwrap());
    assert_eq!((probe.wakes(), probe.poll(&mut choice)), (1, Pending));
    assert_eq!((right.0.try_send(2), left.0.try_send(1)), (Ok(()), Err(TrySendError::Full(1))));
    assert_eq!(probe.poll(&mut choice), Ready(Ok(2)));
}

#[test]
fn a_select_meets_another_but_not_itself() {
    let (sender, receiver) = rendezvous();
    let either = |timeout| {
        select! {
            send(sender, ()) -> _ => "sent",
            recv(receiver) -> _ => "received",
            timeout(timeout) => "alone",
        }
    };
    assert_eq!(either(MOMENT), "alone");
    for _ in 0..200 {
        let mut both = thread::scope(|scope| {
            let other = scope.spawn(|| either(AGES));
            [either(AGES), other.join().unwrap()]
        });
        both.sort();
        assert_eq!(both, ["received", "sent"]);
    }
}

#[test]
fn unused_wake_ups_are_passed_on() {
    for completes in [true, false] {
        let (channels, probe) = ([bounded(1), bounded(1)], Probe::default());
        let mut choice = Box::pin(async {
            select_async! { biased; recv(channels[0].1) -> n => n, recv(channels[1].1) -> n => n }
        });
        assert_eq!(Probe::default().poll(&mut choice), Pending);
        let mut others = channels.each_ref().map(|channel| channel.1.recv_async());
        assert!(others.iter_mut().all(|other| probe.poll(other).is_pending()));
        channels.iter().for_each(|channel| channel.0.send(1).unwrap());
        assert_eq!(probe.wakes(), 0);
        if completes {
            assert_eq!(probe.poll(&mut choice), Ready(Ok(1)));
        }
        drop(choice);
        assert_eq!(probe.wakes(), if completes { 1 } else { 2 });
    }
}

#[test]
fn a_list_merges_channels_until_all_are_closed() {
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..5).map(bounded).unzip();
    for sender in senders {
        thread::spawn(move || (1..=100).try_for_each(|n| sender.send(n)));
    }
    let (mut list, mut sums) = (Select::new(), [0; 5]);
    receivers.iter().for_each(|receiver| _ = list.recv(receiver, |n| n));
    while !list.is_empty() {
        match list.select() {
            (index, Ok(n)) => sums[index] += n,
            (index, Err(RecvError)) => assert!(list.remove(index) && !list.remove(index)),
        }
    }
    assert_eq!(sums, [5050; 5]);
    assert_eq!((list.try_select(), list.select_timeout(MOMENT)), (None, None));
}

#[test]
fn a_list_sends_from_a_task() {
    crate::support::on_both_runtimes(async || {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(bounded).unzip();
        let sums =
            Vec::from_iter(receivers.into_iter().map(|r| thread::spawn(move || r.iter().sum())));
        let dealer = tokio::spawn(async move {
            let mut list = Select::new();
            senders.iter().for_each(|sender| _ = list.send(sender, Result::unwrap));
            for n in 1..=100u32 {
                list.select_async().await.1.send(n).unwrap();
            }
        });
        dealer.await.unwrap();
        assert_eq!(sums.into_iter().map(|sum| -> u32 { sum.join().unwrap() }).sum::<u32>(), 5050);
    });
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn an_async_select_times_out_on_tokios_clock() {
    let (sender, receiver) = rendezvous();
    tokio::spawn(async move {
        tokio::time::sleep(3 * AGES / 2).await;
        sender.send_async(1).await
    });
    for expected in [None, Some(1)] {
        let got = select_async! { recv(receiver) -> n => n.ok(), timeout(AGES) => None };
        assert_eq!(got, expected);
    }
}
