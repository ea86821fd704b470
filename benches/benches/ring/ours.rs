//! tightloop's contestants.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::Duration;

use tightloop::ring::{Error, Flavor, Reader, Stats, Writer, broadcast, overwrite, spsc, wait_any};
use tightloop_benches::child::Child;
use tightloop_benches::{Sample, Unit, time};

use crate::workload::{Shape, Tally, fill, race};

pub fn spsc(shape: Shape, n: u64) -> Duration {
    let (mut writer, reader) = spsc::ring(shape.capacity).unwrap();
    if shape.chunk > 1 {
        return race(
            [reader],
            |reader| _ = read_chunks(reader, shape, n),
            || _ = write_chunks(writer, shape, n),
        );
    }
    let read = |mut reader: Reader<u64>| {
        let mut tally = Tally::default();
        (0..n).for_each(|_| tally.add(reader.pop().unwrap()));
        tally.check(n);
    };
    race([reader], read, move || (0..n).for_each(|number| writer.push(number).unwrap()))
}

pub fn boxes(shape: Shape, n: u64) -> Duration {
    let (mut writer, reader) = spsc::ring(shape.capacity).unwrap();
    let read = |mut reader: Reader<Box<u64>>| {
        let mut tally = Tally::default();
        reader.iter().for_each(|number| tally.add(*number));
        tally.check(n);
    };
    race([reader], read, move || (0..n).for_each(|number| writer.push(Box::new(number)).unwrap()))
}

pub fn copies(shape: Shape, n: u64) -> Duration {
    let (mut writer, reader) = spsc::ring(shape.capacity).unwrap();
    let read = |mut reader: Reader<u64>| {
        let (mut tally, mut chunk) = (Tally::default(), vec![0; shape.chunk]);
        while let Ok(len) = reader.pop_slice(&mut chunk) {
            tally.add_slices((&chunk[..len], &[]));
        }
        tally.check(n);
    };
    race([reader], read, move || {
        let mut chunk = vec![0; shape.chunk];
        for start in shape.chunks(n) {
            fill((&mut chunk, &mut []), start);
            writer.push_all(&chunk).unwrap();
        }
    })
}

pub fn round_trips(n: u64) -> Duration {
    let ((mut ask, asked), (answer, mut answered)) =
        (spsc::ring(64).unwrap(), spsc::ring(64).unwrap());
    let echo = |(mut asked, mut answer): (Reader<u64>, Writer<u64>)| {
        asked.iter().for_each(|number| answer.push(number).unwrap());
    };
    race([(asked, answer)], echo, move || {
        for number in 0..n {
            ask.push(number).unwrap();
            assert_eq!(answered.pop(), Ok(number));
        }
    })
}

pub async fn tasks(shape: Shape, n: u64) {
    let (mut writer, mut reader) = spsc::ring(shape.capacity).unwrap();
    tokio::spawn(async move {
        for number in 0..n {
            writer.push_async(number).await.unwrap();
        }
    });
    let mut tally = Tally::default();
    while let Ok(number) = reader.pop_async().await {
        tally.add(number);
    }
    tally.check(n);
}

pub fn broadcast(shape: Shape, n: u64) -> Sample {
    let (writer, first) = broadcast::ring(shape.capacity, shape.readers).unwrap();
    let readers: Vec<_> =
        (1..shape.readers).map(|_| writer.subscribe().unwrap()).chain([first]).collect();
    let (mut wrote, read) = (Stats::default(), Mutex::new(Vec::new()));
    let record = |stats| read.lock().unwrap().push(stats);
    let write = || wrote = write_chunks(writer, shape, n);
    let elapsed = if shape.pooled {
        race([readers], |readers| read_pooled(readers, shape, n).for_each(record), write)
    } else {
        race(readers, |reader| record(read_chunks(reader, shape, n)), write)
    };
    let failed = |ends: &[Stats]| {
        let failures = ends.iter().map(|stats| stats.failures).sum::<u64>() as f64;
        100.0 * failures / (failures + (ends.len() * n as usize / shape.chunk) as f64)
    };
    Sample::from(elapsed)
        .with(
            "all readers",
            Unit::Rate,
            elapsed.as_nanos() as f64 / (n as f64 * shape.readers as f64),
        )
        .with("failed writes", Unit::Percent, failed(&[wrote]))
        .with("failed reads", Unit::Percent, failed(&read.into_inner().unwrap()))
}

fn write_chunks<F: Flavor>(mut writer: Writer<u64, F>, shape: Shape, n: u64) -> Stats {
    for start in shape.chunks(n) {
        let mut vacant = writer.reserve(shape.chunk).unwrap();
        fill(vacant.as_mut_slices(), start);
        vacant.commit_all();
    }
    writer.stats()
}

fn read_chunks<F: Flavor>(mut reader: Reader<u64, F>, shape: Shape, n: u64) -> Stats {
    let mut tally = Tally::default();
    while let Ok(filled) = reader.peek(shape.chunk) {
        tally.add_slices(filled.as_slices());
        filled.consume_all();
    }
    tally.check(n);
    reader.stats()
}

fn read_pooled(
    mut readers: Vec<broadcast::Reader<u64>>,
    shape: Shape,
    n: u64,
) -> impl Iterator<Item = Stats> {
    let mut tallies = vec![Tally::default(); readers.len()];
    while tallies.iter().any(|tally| tally.count < n) {
        wait_any(&mut readers).unwrap();
        for (reader, total) in readers.iter_mut().zip(&mut tallies) {
            let mut tally = *total;
            while let Ok(filled) = reader.try_peek(shape.chunk) {
                tally.add_slices(filled.as_slices());
                filled.consume_all();
            }
            *total = tally;
        }
    }
    tallies.into_iter().for_each(|tally| tally.check(n));
    readers.into_iter().map(|reader| reader.stats())
}

/// On one thread, so that the reader misses nothing and the tally can be checked.
pub fn overwriting(shape: Shape, n: u64) -> Duration {
    let (mut writer, mut reader) = overwrite::ring(shape.capacity, 1).unwrap();
    let (mut tally, mut chunk) = (Tally::default(), vec![0; shape.chunk]);
    let elapsed = time(|| {
        for start in shape.chunks(n) {
            fill((&mut chunk, &mut []), start);
            writer.push_all(&chunk).unwrap();
            let received = reader.try_pop_slice(black_box(&mut chunk)).unwrap();
            tally.add_slices((&chunk[..received.value], &[]));
        }
    });
    assert_eq!(reader.try_pop(), Err(Error::Empty));
    tally.check(n);
    elapsed
}

/// The resident bytes that a reader adds, its handle included.
pub fn bytes_per_reader(runs: u64) -> Sample {
    const READERS: u64 = 4096;
    let run = |_| Child::spawn(&[&READERS.to_string()]).line().parse::<f64>().unwrap();
    Sample::each((0..runs).map(run).sum::<f64>() / (runs * READERS) as f64)
}

/// The other half of [`bytes_per_reader`], in a process whose heap has no freed pages to reuse.
pub fn print_footprint(readers: usize) {
    let make = |readers| {
        let (writer, _) = broadcast::ring::<u64>(1, readers).unwrap();
        Vec::from_iter((0..readers).map(|_| writer.subscribe().unwrap()))
    };
    drop(make(1));
    std::thread::sleep(Duration::from_millis(1));
    let resident = tightloop_benches::machine::resident_bytes;
    let (_, before) = (resident(), resident());
    let _readers = black_box(make(readers));
    println!("{}", resident() - before);
}
