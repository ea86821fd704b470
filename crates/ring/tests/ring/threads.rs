//! Blocking and async calls across real threads.

use std::io::{BufRead, Read, Write};
use std::thread;
use std::time::Duration;

use tightloop_ring::*;

const BRIEF: Duration = Duration::from_millis(2);

#[test]
fn everything_arrives_in_order_under_each_policy() {
    for (wait, capacity) in
        [(Wait::Adaptive, 1), (Wait::Adaptive, 77), (Wait::Park, 7), (Wait::Spin, 4096)]
    {
        let (mut writer, mut reader) = spsc::ring(capacity).unwrap();
        writer.set_wait(wait);
        reader.set_wait(wait);
        thread::spawn(move || (0..20_000).for_each(|n| writer.push(Box::new(n)).unwrap()));
        assert!(reader.iter().map(|n| *n).eq(0..20_000));
    }
}

#[test]
fn readers_that_come_and_go_see_unbroken_runs() {
    let (mut writer, mut steady) = broadcast::ring::<String>(13, 4).unwrap();
    thread::scope(|scope| {
        for _ in 0..3 {
            let subscriber = writer.subscriber();
            scope.spawn(move || {
                loop {
                    let mut reader = subscriber.subscribe().unwrap();
                    let run: Vec<u32> =
                        reader.iter().take(20).map(|n| n.parse().unwrap()).collect();
                    let Some(&first) = run.first() else { return };
                    assert!(run.iter().copied().eq((first..).take(run.len())));
                }
            });
        }
        scope.spawn(move || (0..20_000).for_each(|n| writer.push(n.to_string()).unwrap()));
        assert!(steady.iter().eq((0..20_000).map(|n| n.to_string())));
    });
}

#[test]
fn an_overtaken_reader_sees_no_torn_item_and_accounts_for_all() {
    let (mut writer, mut reader) = overwrite::ring::<[u64; 4]>(8, 1).unwrap();
    thread::spawn(move || (0..200_000).for_each(|n| writer.push([n; 4]).unwrap()));
    let (mut next, mut out) = (0, [[0; 4]; 5]);
    while let Ok(received) = reader.pop_slice(&mut out) {
        next += received.missed;
        for item in &out[..received.value] {
            assert_eq!(*item, [next; 4]);
            next += 1;
        }
    }
    assert_eq!(next, 200_000);
}

#[test]
fn one_thread_serves_many_readers() {
    let (mut writer, first) = broadcast::ring(16, 32).unwrap();
    let mut readers: Vec<_> = (1..32).map(|_| writer.subscribe().unwrap()).chain([first]).collect();
    assert_eq!(wait_any_timeout(&mut readers, BRIEF), Err(Error::Timeout));
    thread::spawn(move || (1..=1000u64).for_each(|n| writer.push(n).unwrap()));
    let mut sum = 0;
    while wait_any(&mut readers).is_ok() {
        readers.retain_mut(|reader| reader.try_pop().map(|n| sum += n) != Err(Error::Closed));
    }
    assert_eq!(sum, 32 * 500_500);
}

#[test]
fn readers_of_different_types_share_a_wait() {
    let (_silent, mut words) = spsc::ring::<String>(1).unwrap();
    let (mut writer, mut numbers) = overwrite::ring::<u8>(1, 1).unwrap();
    thread::spawn(move || writer.push(9));
    wait_any::<&mut dyn Readable>(&mut [&mut words, &mut numbers]).unwrap();
    assert_eq!(numbers.try_pop().unwrap().value, 9);
}

#[test]
fn timeouts_change_nothing() {
    let (mut writer, mut reader) = spsc::ring(2).unwrap();
    assert_eq!(reader.pop_timeout(BRIEF), Err(Error::Timeout));
    assert_eq!(reader.pop_slice_timeout(&mut [0], Duration::ZERO), Err(Error::Timeout));
    writer.push_timeout(1, Duration::MAX).unwrap();
    assert_eq!(reader.peek_timeout(2, BRIEF).unwrap_err(), Error::Timeout);
    assert_eq!(writer.reserve_timeout(2, BRIEF).unwrap_err(), Error::Timeout);
    assert_eq!(writer.push_slice_timeout(&[2, 3], BRIEF), Ok(1));
    assert_eq!(writer.push_timeout(3, BRIEF), Err(PushError { value: 3, cause: Error::Timeout }));
    assert_eq!(
        (writer.reserve(3).unwrap_err(), reader.peek(3).unwrap_err()),
        (Error::TooLarge, Error::TooLarge)
    );
    assert_eq!((reader.pop(), reader.pop()), (Ok(1), Ok(2)));
}

#[test]
fn a_sleeping_reader_does_not_retry() {
    let (_writer, mut reader) = spsc::ring::<u8>(2).unwrap();
    assert_eq!(reader.pop_timeout(20 * BRIEF), Err(Error::Timeout));
    assert_eq!(reader.stats().failures, 1);
}

#[test]
fn bytes_are_a_stream() {
    let text = "one line\nand another\n".repeat(500);
    let (mut writer, mut lines) = broadcast::ring(31, 2).unwrap();
    let mut whole = writer.subscribe().unwrap();
    thread::scope(|scope| {
        let text = &text;
        scope.spawn(move || writer.write_all(text.as_bytes()).unwrap());
        scope.spawn(|| assert!((&mut lines).lines().map(Result::unwrap).eq(text.lines())));
        let mut read = String::new();
        whole.read_to_string(&mut read).unwrap();
        assert_eq!(&read, text);
    });
    let (mut writer, _) = spsc::ring(1).unwrap();
    assert_eq!(writer.write(b"x").unwrap_err().kind(), std::io::ErrorKind::BrokenPipe);
}

#[tokio::test]
async fn tasks_and_threads_mix_and_cancelled_reads_lose_nothing() {
    let (mut writer, mut relay_in) = spsc::ring(5).unwrap();
    let (mut relay_out, mut reader) = spsc::ring(3).unwrap();
    assert!(tokio::time::timeout(BRIEF, reader.pop_async()).await.is_err());
    thread::spawn(move || writer.push_all(&Vec::from_iter(0..3000)).unwrap());
    tokio::spawn(async move {
        let mut item = [0];
        while relay_in.pop_slice_async(&mut item).await.is_ok() {
            match item[0] % 3 {
                0 => relay_out.push_async(item[0]).await.unwrap(),
                1 => assert_eq!(relay_out.push_slice_async(&item).await, Ok(1)),
                _ => {
                    let mut vacant = relay_out.reserve_async(1).await.unwrap();
                    vacant.as_mut_slices().0[0] = item[0];
                    vacant.commit_all();
                }
            }
        }
    });
    for n in 0..3000 {
        assert_eq!(reader.peek_async(1).await.unwrap().as_slices().0, [n]);
        assert_eq!(reader.pop_async().await, Ok(n));
    }
    assert_eq!(reader.pop_async().await, Err(Error::Closed));
}
