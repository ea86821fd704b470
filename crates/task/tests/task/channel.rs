use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::{Duration, Instant};

use tightloop_task::Wait;
use tightloop_task::channel::*;

use crate::support::{AGES, Ledger, MOMENT};

/// Random calls on one thread, against a `VecDeque`. `T` sets the size of a slot.
fn follows_the_model<T: PartialEq + std::fmt::Debug>(capacity: usize, make: fn(usize) -> T) {
    let mut rng = fastrand::Rng::with_seed(capacity as u64);
    let (sender, receiver) = bounded(capacity);
    let (mut model, mut permits) = (VecDeque::new(), Vec::new());
    for step in 0..6000 {
        let room = capacity - model.len() - permits.len();
        let filling = step / 500 % 2 == 0;
        match rng.u8(..9) {
            0 | 1 if filling => match sender.try_send(make(step)) {
                Ok(()) => model.push_back(step),
                Err(error) => assert_eq!((error, room), (TrySendError::Full(make(step)), 0)),
            },
            0..=2 => assert_eq!(receiver.try_recv().ok(), model.pop_front().map(make)),
            3 => {
                let count = rng.usize(1..if filling { 40 } else { 4 });
                let mut batch = (step..step + count).map(make).collect();
                let sent = sender.try_send_batch(&mut batch).unwrap_or(0);
                assert_eq!((sent, batch.len()), (count.min(room), count - sent));
                model.extend(step..step + sent);
            }
            4 => {
                let (limit, mut batch) = (rng.usize(..if filling { 4 } else { 40 }), Vec::new());
                let count = receiver.try_recv_batch(&mut batch, limit).unwrap_or(0);
                assert_eq!(count, limit.min(model.len()));
                assert_eq!(batch, Vec::from_iter(model.drain(..count).map(make)));
            }
            5 => {
                model.push_back(step);
                let oldest = model.pop_front_if(|_| room == 0);
                assert_eq!(sender.send_evicting(make(step)).unwrap(), oldest.map(make));
            }
            6 => match sender.try_reserve() {
                Ok(permit) => permits.push(permit),
                Err(_) => assert_eq!(room, 0),
            },
            _ => {
                if let Some(permit) = permits.pop().filter(|_| rng.bool()) {
                    permit.send(make(step)).unwrap();
                    model.push_back(step);
                }
            }
        }
        assert!(model.len() + permits.len() <= capacity);
        assert_eq!(receiver.len(), model.len());
    }
}

#[test]
fn every_capacity_and_size_follows_the_model() {
    for capacity in [1, 2, 7, 1000, 1 << 40, usize::MAX] {
        follows_the_model(capacity, |_| ());
        follows_the_model(capacity, |id| id as u8);
        follows_the_model(capacity, |id| id.to_string());
        follows_the_model(capacity, |id| [id; 700]);
    }
}

#[test]
fn order_holds_between_threads_with_every_policy() {
    for wait in [Wait::Adaptive, Wait::Park, Wait::Spin] {
        // A spinning thread that shares a core passes one value a time slice.
        let count = if wait == Wait::Spin { 20 } else { 3000 };
        for builder in [0, 1, 64].map(Builder::bounded).into_iter().chain([Builder::unbounded()]) {
            let (sender, receiver) = builder.wait(wait).build();
            thread::spawn(move || (0..count).try_for_each(|n| sender.send(n)));
            assert!(receiver.into_iter().eq(0..count));
        }
    }
}

#[test]
fn one_handle_can_be_shared_by_reference() {
    const EACH: u64 = 50_000;
    let (sender, receiver) = bounded(1000);
    let sum: u64 = thread::scope(|scope| {
        let sum = || receiver.iter().take(EACH as usize).sum::<u64>();
        let sums = [(); 3].map(|()| {
            scope.spawn(|| (1..=EACH).for_each(|n| sender.send(n).unwrap()));
            scope.spawn(sum)
        });
        sums.map(|sum| sum.join().unwrap()).iter().sum()
    });
    assert_eq!(sum, 3 * EACH * (EACH + 1) / 2);
}

#[test]
fn either_end_closes_and_receivers_drain_first() {
    for by_sender in [true, false] {
        let (sender, receiver) = bounded(4);
        sender.send(1).unwrap();
        let permit = sender.reserve().unwrap();
        assert!(if by_sender { sender.close() } else { receiver.close() });
        assert!(!sender.close() && sender.is_closed() && receiver.is_closed());
        assert_eq!(permit.send(2), Err(SendError(2)));
        assert_eq!(sender.send(3), Err(SendError(3)));
        assert_eq!(sender.try_send(4), Err(TrySendError::Disconnected(4)));
        assert_eq!(sender.send_timeout(5, AGES), Err(SendTimeoutError::Disconnected(5)));
        assert_eq!(sender.send_evicting(6), Err(SendError(6)));
        assert!(sender.reserve().is_err());
        assert_eq!(receiver.recv(), Ok(1));
        assert_eq!(receiver.recv(), Err(RecvError));
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
        assert_eq!(receiver.recv_timeout(Duration::MAX), Err(RecvTimeoutError::Disconnected));
        assert_eq!(receiver.recv_batch(&mut Vec::new(), 9), Err(RecvError));
    }
}

#[test]
fn only_the_last_handle_closes() {
    let (sender, receiver) = unbounded::<u8>();
    drop((sender.clone(), receiver.clone()));
    assert!(!sender.is_closed() && sender.same_channel(&sender.clone()));
    assert_eq!((sender.capacity(), bounded::<u8>(3).1.capacity()), (None, Some(3)));
    drop(receiver);
    assert!(sender.is_closed());
}

#[test]
fn closing_wakes_everyone_and_returns_their_values() {
    for capacity in [0, 1] {
        let ((full, _receiver), (_sender, empty)) = (bounded(capacity), bounded::<u8>(capacity));
        while full.try_send(0).is_ok() {}
        thread::scope(|scope| {
            for id in 1..4 {
                let full = &full;
                scope.spawn(move || assert_eq!(full.send(id), Err(SendError(id))));
                scope.spawn(|| assert_eq!(empty.recv(), Err(RecvError)));
            }
            thread::sleep(MOMENT);
            full.close();
            empty.close();
        });
    }
}

#[test]
fn timeouts_wait_their_time_and_change_nothing() {
    for capacity in [0, 1] {
        let (sender, receiver) = bounded(capacity);
        let start = Instant::now();
        assert_eq!(receiver.recv_timeout(MOMENT), Err(RecvTimeoutError::Timeout));
        assert_eq!(receiver.recv_timeout(Duration::ZERO), Err(RecvTimeoutError::Timeout));
        assert_eq!(sender.try_send(1).is_ok(), capacity == 1);
        assert_eq!(sender.send_timeout(2, MOMENT), Err(SendTimeoutError::Timeout(2)));
        assert!(start.elapsed() >= 2 * MOMENT);
        assert_eq!(receiver.try_iter().count(), capacity);
    }
}

#[test]
fn batches_pass_through_a_smaller_channel() {
    for capacity in [0, 3, 2000] {
        let (sender, receiver) = bounded(capacity);
        thread::spawn(move || sender.send_batch(&mut (0..5000).collect()));
        let mut all = Vec::new();
        while let Ok(count) = receiver.recv_batch(&mut all, 1500) {
            assert!((1..=1500).contains(&count));
        }
        assert!(all.into_iter().eq(0..5000));
    }
}

#[test]
fn a_batch_that_is_cut_short_keeps_the_rest() {
    let (sender, receiver) = bounded(2);
    let mut batch = VecDeque::from([1, 2, 3, 4]);
    thread::scope(|scope| {
        scope.spawn(|| assert!(sender.send_batch(&mut batch).is_err()));
        crate::support::eventually(|| receiver.len() == 2);
        receiver.close();
    });
    assert_eq!((Vec::from_iter(receiver), Vec::from(batch)), (vec![1, 2], vec![3, 4]));
}

#[test]
fn the_last_receiver_drops_every_value_at_once_despite_panics() {
    let ledger = Ledger::default();
    for (sender, receiver) in [bounded(500), unbounded()] {
        for id in 0..500 {
            sender.send(if id % 200 == 1 { ledger.bomb() } else { ledger.value(id) }).unwrap();
        }
        assert!(catch_unwind(AssertUnwindSafe(|| drop(receiver))).is_err());
        assert_eq!(ledger.alive(), 0);
    }
}

#[test]
fn a_queued_value_may_hold_its_own_channel() {
    struct Knot(Sender<Knot>);
    impl Drop for Knot {
        fn drop(&mut self) {
            assert!(!self.0.close());
        }
    }
    let (sender, receiver) = unbounded();
    sender.send(Knot(sender.clone())).unwrap();
    drop(receiver);
    assert!(sender.is_empty());
}

/// Wake-ups are held back while woken threads have yet to run, and none of them may be forgotten.
#[test]
fn a_burst_reaches_every_blocked_thread() {
    const THREADS: usize = 12;
    let (sender, receiver) = Builder::bounded(THREADS).wait(Wait::Park).build();
    for _ in 0..20 {
        thread::scope(|scope| {
            (0..THREADS).for_each(|_| drop(scope.spawn(|| receiver.recv().unwrap())));
            thread::sleep(MOMENT);
            (0..THREADS).for_each(|n| sender.send(n).unwrap());
        });
        (0..THREADS).for_each(|n| sender.try_send(n).unwrap());
        thread::scope(|scope| {
            (0..THREADS).for_each(|_| drop(scope.spawn(|| sender.send(0).unwrap())));
            thread::sleep(MOMENT);
            assert_eq!(receiver.recv_batch(&mut Vec::new(), THREADS), Ok(THREADS));
        });
        assert_eq!(receiver.try_iter().count(), THREADS);
    }
}
