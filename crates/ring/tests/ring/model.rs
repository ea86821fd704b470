//! Any sequence of calls on one thread does what a `VecDeque` for each reader would.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tightloop_ring::overwrite::{self, Pod};
use tightloop_ring::*;

#[derive(Clone, Debug)]
enum Call {
    Push,
    PushSlice(usize),
    Reserve(usize, usize),
    Pop(usize),
    PopSlice(usize, usize),
    Peek(usize, usize, usize),
    Join,
    Leave(usize),
}

fn calls(longest: usize) -> impl Strategy<Value = Vec<Call>> {
    let n = || 0..longest;
    let call = prop_oneof![
        6 => Just(Call::Push),
        3 => n().prop_map(Call::PushSlice),
        3 => (n(), n()).prop_map(|(len, keep)| Call::Reserve(len, keep)),
        8 => n().prop_map(Call::Pop),
        4 => (n(), n()).prop_map(|(who, len)| Call::PopSlice(who, len)),
        4 => (n(), n(), n()).prop_map(|(who, len, keep)| Call::Peek(who, len, keep)),
        1 => Just(Call::Join),
        1 => n().prop_map(Call::Leave),
    ];
    prop::collection::vec(call, 0..200)
}

fn check<F: Take<u32>>(
    (mut writer, reader): (Writer<u32, F>, Reader<u32, F>),
    join: impl Fn(&Writer<u32, F>) -> Option<Reader<u32, F>>,
    max_readers: usize,
    calls: Vec<Call>,
) {
    let capacity = writer.capacity();
    let mut readers = vec![(reader, VecDeque::new())];
    let mut next = 1;
    for call in calls {
        let count = readers.len();
        let fill = readers.iter().map(|(_, model)| model.len()).max().unwrap();
        assert_eq!(writer.len(), fill);
        let fits = |wanted: usize, there: usize, short: Error| match wanted {
            _ if wanted > capacity => Err(Error::TooLarge),
            _ if wanted > there => Err(short),
            _ => Ok(wanted),
        };
        let room = |wanted| fits(wanted, capacity - fill, Error::Full);
        let mut written = 0;
        match call {
            Call::Push => {
                let outcome = writer.try_push(next).map(|()| 1).map_err(Error::from);
                assert_eq!(outcome, room(1));
                written = outcome.unwrap_or(0);
            }
            Call::PushSlice(len) => {
                let outcome = writer.try_push_slice(&(next..).take(len).collect::<Vec<_>>());
                assert_eq!(outcome, room(len.min((capacity - fill).max(1))));
                written = outcome.unwrap_or(0);
            }
            Call::Reserve(len, keep) => {
                let outcome = writer.try_reserve(len).map(|mut vacant| {
                    let (first, second) = vacant.as_mut_slices();
                    let lent = first.len() + second.len();
                    first.iter_mut().chain(second).zip(next..).for_each(|(slot, n)| *slot = n);
                    written = keep.min(len);
                    vacant.commit(written);
                    lent
                });
                assert_eq!(outcome, room(len));
            }
            Call::Pop(who) => {
                let (reader, model) = &mut readers[who % count];
                assert_eq!(reader.try_pop(), model.pop_front().ok_or(Error::Empty));
            }
            Call::PopSlice(who, len) => {
                let (reader, model) = &mut readers[who % count];
                let mut out = vec![0; len];
                let outcome = reader.try_pop_slice(&mut out);
                assert_eq!(outcome, fits(len.min(model.len().max(1)), model.len(), Error::Empty));
                let read = outcome.unwrap_or(0);
                assert!(model.drain(..read).eq(out[..read].iter().copied()));
            }
            Call::Peek(who, len, keep) => {
                let (reader, model) = &mut readers[who % count];
                let expected = fits(len, model.len(), Error::Empty);
                let outcome = reader.try_peek(len).map(|filled| {
                    assert!(filled.iter().eq(model.iter().take(len)));
                    filled.consume(model.drain(..keep.min(len)).len());
                    len
                });
                assert_eq!(outcome, expected);
            }
            Call::Join => {
                readers.extend(join(&writer).map(|reader| (reader, VecDeque::new())));
                assert_eq!(readers.len(), max_readers.min(count + 1));
            }
            Call::Leave(who) if count > 1 => drop(readers.remove(who % count)),
            Call::Leave(_) => {}
        }
        readers.iter_mut().for_each(|(_, model)| model.extend((next..).take(written)));
        next += written as u32;
    }
    drop(writer);
    for (mut reader, model) in readers {
        assert!(reader.iter().eq(model));
        assert_eq!(reader.try_pop(), Err(Error::Closed));
    }
}

fn check_overwrite<T: Pod + PartialEq>(
    capacity: usize,
    steps: &[(usize, usize)],
    item: fn(usize) -> T,
) {
    let (mut writer, mut reader) = overwrite::ring(capacity, 1).unwrap();
    let (mut model, mut next, mut missed) = (VecDeque::new(), 0, 0);
    for &(write, read) in steps {
        let items: Vec<_> = (next..next + write).map(item).collect();
        next += write;
        writer.push_all(&items).unwrap();
        model.extend(items);
        missed += model.drain(..model.len().saturating_sub(capacity)).len() as u64;
        let mut out = vec![T::zeroed(); read];
        match reader.try_pop_slice(&mut out) {
            Ok(received) => {
                assert_eq!(received.missed, std::mem::take(&mut missed));
                assert!(
                    model.drain(..read.min(model.len())).eq(out[..received.value].iter().copied())
                );
            }
            Err(error) => assert_eq!((error, model.len()), (Error::Empty, 0)),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn spsc_is_a_queue(capacity in 1..10usize, calls in calls(12)) {
        check(spsc::ring(capacity).unwrap(), |_| None, 1, calls);
    }

    /// Such a ring takes its cache lines in runs, which calls of every length cross.
    #[test]
    fn a_long_ring_is_a_queue(capacity in 60..5000usize, calls in calls(1500)) {
        check(spsc::ring(capacity).unwrap(), |_| None, 1, calls);
    }

    #[test]
    fn broadcast_is_a_queue_for_each_reader(capacity in 1..10usize, calls in calls(12)) {
        check(broadcast::ring(capacity, 3).unwrap(), |writer| writer.subscribe().ok(), 3, calls);
    }

    #[test]
    fn overwrite_keeps_the_newest_and_counts_the_rest(
        capacity in 1..10usize,
        steps in prop::collection::vec((0..14usize, 1..8usize), 0..50),
    ) {
        check_overwrite(capacity, &steps, |n| [n as u8; 3]);
        check_overwrite(capacity, &steps, |n| n as u16);
        check_overwrite(capacity, &steps, |n| [n as f32; 3]);
        check_overwrite(capacity, &steps, |n| [n as u8; 16]);
        check_overwrite(capacity, &steps, |_| ());
    }
}

#[test]
fn absurd_sizes_are_errors() {
    for capacity in [0, 1 << 40, usize::MAX] {
        let expected = CreateError::Capacity(capacity);
        assert_eq!(spsc::ring::<u64>(capacity).unwrap_err(), expected);
        assert_eq!(spsc::ring::<()>(capacity).unwrap_err(), expected);
        assert_eq!(overwrite::ring::<u8>(capacity, 1).unwrap_err(), expected);
    }
    for readers in [0, MAX_READERS + 1] {
        assert_eq!(broadcast::ring::<u8>(1, readers).unwrap_err(), CreateError::Readers(readers));
    }
}

#[test]
fn a_write_without_readers_hands_the_value_back_until_one_joins() {
    let (mut writer, reader) = broadcast::ring(4, 1).unwrap();
    writer.push(1).unwrap();
    drop(reader);
    assert_eq!(writer.push(2), Err(PushError { value: 2, cause: Error::Closed }));
    let mut reader = writer.subscribe().unwrap();
    writer.push_all(&[3, 4, 5, 6]).unwrap();
    assert_eq!(reader.pop(), Ok(3));
}

#[test]
fn a_short_last_batch_is_lent_after_the_writer_goes() {
    let (mut writer, mut reader) = spsc::ring(8).unwrap();
    writer.push_all(&[1, 2, 3]).unwrap();
    assert_eq!(reader.try_peek(4).unwrap_err(), Error::Empty);
    drop(writer);
    assert_eq!(reader.peek(4).unwrap().as_slices(), (&[1, 2, 3][..], &[][..]));
}

#[test]
fn counters_see_failures_slow_paths_and_fill() {
    let (mut writer, mut reader) = spsc::ring(4).unwrap();
    assert!(reader.try_pop().is_err());
    assert_eq!((0..6).filter(|&n| writer.try_push(n).is_ok()).count(), 4);
    assert_eq!((reader.pop(), reader.pop()), (Ok(0), Ok(1)));
    let counts = |stats: Stats| (stats.position, stats.slow_paths, stats.failures, stats.peak_fill);
    assert_eq!(counts(writer.stats()), (4, 3, 2, 4));
    assert_eq!(counts(reader.stats()), (2, 2, 1, 4));
}
