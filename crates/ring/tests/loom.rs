//! Models of the rings as shipped. Loom also checks every access to a slot for races.
#![cfg(tightloop_loom)]

use tightloop_ring::*;
use tightloop_sync::loom::{self, future::block_on, thread};

/// `LOOM_MAX_PREEMPTIONS` overrides the bound, for a longer search.
fn model(preemptions: usize, body: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(body);
}

#[test]
fn spsc_wraps_sleeps_and_closes() {
    model(2, || {
        let (mut writer, mut reader) = spsc::ring(2).unwrap();
        thread::spawn(move || (0..3).for_each(|n| writer.push(Box::new(n)).unwrap()));
        assert!(reader.iter().map(|n| *n).eq(0..3));
    });
}

#[test]
fn slices_wrap_between_a_thread_and_a_task() {
    model(3, || {
        let (mut writer, mut reader) = spsc::ring(3).unwrap();
        thread::spawn(move || {
            [[0, 1], [2, 3]].iter().for_each(|pair| writer.push_all(pair).unwrap())
        });
        for pair in [[0, 1], [2, 3]] {
            let filled = block_on(reader.peek_async(2)).unwrap();
            assert!(filled.iter().eq(&pair));
            filled.consume_all();
        }
    });
}

#[test]
fn a_sleeping_writer_learns_that_the_reader_left() {
    model(4, || {
        let (mut writer, reader) = spsc::ring(1).unwrap();
        writer.push(1).unwrap();
        thread::spawn(move || drop(reader));
        assert_eq!(writer.push(2), Err(PushError { value: 2, cause: Error::Closed }));
    });
}

#[test]
fn broadcast_waits_for_the_slowest_until_it_leaves() {
    model(3, || {
        let (mut writer, mut stays) = broadcast::ring(1, 2).unwrap();
        let mut leaves = writer.subscribe().unwrap();
        thread::spawn(move || assert_eq!(leaves.pop(), Ok(0)));
        for n in 0..2 {
            writer.push(n).unwrap();
            assert_eq!(stays.try_pop(), Ok(n));
        }
    });
}

#[test]
fn broadcast_wakes_two_readers() {
    model(1, || {
        let (mut writer, mut stays) = broadcast::ring(1, 2).unwrap();
        let mut leaves = writer.subscribe().unwrap();
        thread::spawn(move || assert_eq!(leaves.pop(), Ok(0)));
        thread::spawn(move || assert!(stays.iter().eq(0..2)));
        (0..2).for_each(|n| block_on(writer.push_async(n)).unwrap());
    });
}

#[test]
fn a_reader_that_joins_a_running_writer_is_never_overtaken() {
    model(2, || {
        let (mut writer, mut steady) = broadcast::ring(1, 2).unwrap();
        let subscriber = writer.subscriber();
        thread::spawn(move || {
            let mut reader = subscriber.subscribe().unwrap();
            let position = reader.stats().position;
            assert!(reader.iter().map(|n: Box<u64>| *n).eq(position..3));
        });
        for n in 0..3 {
            writer.push(Box::new(n)).unwrap();
            assert_eq!(*steady.pop().unwrap(), n);
        }
    });
}

#[test]
fn one_thread_sleeps_on_two_rings() {
    model(3, || {
        let (_silent, first) = spsc::ring(1).unwrap();
        let (mut writer, second) = spsc::ring(1).unwrap();
        let mut readers = [first, second];
        let writing = thread::spawn(move || writer.push(7).map(|()| writer));
        wait_any(&mut readers).unwrap();
        assert_eq!(readers[1].try_pop(), Ok(7));
        writing.join().unwrap().unwrap();
    });
}

#[test]
fn an_overtaken_reader_sees_no_torn_item() {
    model(3, || {
        let (mut writer, mut reader) = overwrite::ring::<[u64; 2]>(1, 1).unwrap();
        thread::spawn(move || (1..=2).for_each(|n| writer.push([n; 2]).unwrap()));
        let mut last = 0;
        while let Ok(received) = reader.pop() {
            last += received.missed + 1;
            assert_eq!(received.value, [last; 2]);
        }
        assert_eq!(last, 2);
    });
}
