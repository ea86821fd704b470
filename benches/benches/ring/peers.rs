//! The rivals, each with the back-off that suits it best.

use std::time::Duration;
use std::{array, hint, thread};

use disruptor::{
    BusySpin, EventPoller, MultiConsumerBarrier, Producer, SingleProducer, SingleProducerBarrier,
};
use ringbuf::traits::{Consumer as _, Observer as _, Producer as _, Split as _};

use crate::workload::{Shape, Tally, fill, race};

/// Repeats `attempt`. A failure leaves the other side alone for a while, which makes a polling ring
/// many times faster: by pausing where there is a core for each thread, and otherwise by yielding.
#[inline]
fn persist<T>(shape: Shape, mut attempt: impl FnMut() -> Option<T>) -> T {
    #[cold]
    fn back_off(shape: Shape, failures: u32) {
        if failures > 16 || (shape.readers > 1 && !shape.pooled) {
            return thread::yield_now();
        }
        (0..(shape.capacity / 32).clamp(1, 128)).for_each(|_| hint::spin_loop());
    }
    let mut failures = 0;
    loop {
        match attempt() {
            Some(value) => return value,
            None => back_off(shape, failures),
        }
        failures += 1;
    }
}

/// Runs `step` until the tally has all `n` numbers.
#[inline]
fn read_all(shape: Shape, n: u64, mut step: impl FnMut(&mut Tally) -> Option<()>) {
    let mut tally = Tally::default();
    while tally.count < n {
        persist(shape, || step(&mut tally));
    }
    tally.check(n);
}

pub fn rtrb(shape: Shape, n: u64) -> Duration {
    let (mut writer, reader) = rtrb::RingBuffer::<u64>::new(shape.capacity);
    if shape.chunk == 1 {
        return race(
            [reader],
            |mut reader| {
                read_all(shape, n, |tally| reader.pop().ok().map(|number| tally.add(number)))
            },
            move || (0..n).for_each(|number| persist(shape, || writer.push(number).ok())),
        );
    }
    let read = |mut reader: rtrb::Consumer<u64>| {
        read_all(shape, n, |tally| {
            let chunk = reader.read_chunk(shape.chunk).ok()?;
            tally.add_slices(chunk.as_slices());
            chunk.commit_all();
            Some(())
        });
    };
    race([reader], read, move || {
        for start in shape.chunks(n) {
            persist(shape, || {
                Some(writer.write_chunk_uninit(shape.chunk).ok()?.fill_from_iter(start..))
            });
        }
    })
}

pub fn rtrb_boxes(shape: Shape, n: u64) -> Duration {
    let (mut writer, reader) = rtrb::RingBuffer::<Box<u64>>::new(shape.capacity);
    race(
        [reader],
        |mut reader| read_all(shape, n, |tally| reader.pop().ok().map(|number| tally.add(*number))),
        move || (0..n).for_each(|number| persist(shape, || writer.push(Box::new(number)).ok())),
    )
}

pub fn rtrb_copies(shape: Shape, n: u64) -> Duration {
    let (mut writer, reader) = rtrb::RingBuffer::<u64>::new(shape.capacity);
    let read = |mut reader: rtrb::Consumer<u64>| {
        let mut chunk = vec![0; shape.chunk];
        read_all(shape, n, |tally| {
            let (read, _) = reader.pop_partial_slice(&mut chunk);
            (!read.is_empty()).then(|| tally.add_slices((read, &[])))
        });
    };
    race([reader], read, move || {
        let mut chunk = vec![0; shape.chunk];
        for start in shape.chunks(n) {
            fill((&mut chunk, &mut []), start);
            persist(shape, || writer.push_entire_slice(&chunk).ok());
        }
    })
}

pub fn rtrb_round_trips(n: u64) -> Duration {
    let tight = Shape::spsc(1, 1);
    let ((mut ask, asked), (answer, mut answered)) =
        (rtrb::RingBuffer::new(64), rtrb::RingBuffer::new(64));
    let echo = |(mut asked, mut answer): (rtrb::Consumer<u64>, rtrb::Producer<u64>)| {
        (0..n).for_each(|_| answer.push(persist(tight, || asked.pop().ok())).unwrap());
    };
    race([(asked, answer)], echo, move || {
        for number in 0..n {
            ask.push(number).unwrap();
            assert_eq!(persist(tight, || answered.pop().ok()), number);
        }
    })
}

pub fn ringbuf(shape: Shape, n: u64) -> Duration {
    let (mut writer, reader) = ringbuf::HeapRb::<u64>::new(shape.capacity).split();
    if shape.chunk == 1 {
        return race(
            [reader],
            |mut reader| {
                read_all(shape, n, |tally| reader.try_pop().map(|number| tally.add(number)))
            },
            move || (0..n).for_each(|number| persist(shape, || writer.try_push(number).ok())),
        );
    }
    let read = |mut reader: ringbuf::HeapCons<u64>| {
        read_all(shape, n, |tally| {
            // The capacity is a multiple of the chunk, so no chunk wraps.
            tally.add_slices((reader.as_slices().0.get(..shape.chunk)?, &[]));
            reader.skip(shape.chunk);
            Some(())
        });
    };
    race([reader], read, move || {
        let mut chunk = vec![0; shape.chunk];
        for start in shape.chunks(n) {
            fill((&mut chunk, &mut []), start);
            persist(shape, || {
                (writer.vacant_len() >= shape.chunk).then(|| writer.push_slice(&chunk))
            });
        }
    })
}

type Poller = EventPoller<u64, SingleProducerBarrier>;

pub fn disruptor(shape: Shape, n: u64) -> Duration {
    let builder = disruptor::build_single_producer(shape.capacity, || 0, BusySpin);
    if shape.readers == 1 {
        let (poller, builder) = builder.new_event_poller();
        return run_disruptor(builder.build(), vec![poller], shape, n);
    }
    let (mut builder, mut pollers) = (builder.with_multi_consumer(), Vec::new());
    for _ in 0..shape.readers {
        let poller;
        (poller, builder) = builder.new_event_poller();
        pollers.push(poller);
    }
    let producer: SingleProducer<u64, MultiConsumerBarrier> = builder.build();
    run_disruptor(producer, pollers, shape, n)
}

fn run_disruptor(
    mut producer: impl Producer<u64> + Send,
    pollers: Vec<Poller>,
    shape: Shape,
    n: u64,
) -> Duration {
    let take = |poller: &mut Poller, tally: &mut Tally| {
        let mut events = poller.take(shape.chunk as u64).ok()?;
        (&mut events).for_each(|&number| tally.add(number));
        Some(())
    };
    let write = move || {
        if shape.chunk == 1 {
            return (0..n).for_each(|number| {
                _ = persist(shape, || producer.try_publish(|slot| *slot = number).ok())
            });
        }
        for start in shape.chunks(n) {
            persist(shape, || {
                let published = producer.try_batch_publish(shape.chunk, |slots| {
                    slots.zip(start..).for_each(|(slot, number)| *slot = number);
                });
                published.ok()
            });
        }
    };
    if !shape.pooled {
        return race(
            pollers,
            |mut poller| read_all(shape, n, |tally| take(&mut poller, tally)),
            write,
        );
    }
    let read_pooled = |mut pollers: Vec<Poller>| {
        let mut tallies = vec![Tally::default(); pollers.len()];
        while tallies.iter().any(|tally| tally.count < n) {
            for (poller, total) in pollers.iter_mut().zip(&mut tallies) {
                let mut tally = *total;
                while take(poller, &mut tally).is_some() {}
                *total = tally;
            }
        }
        tallies.into_iter().for_each(|tally| tally.check(n));
    };
    race([pollers], read_pooled, write)
}

/// Channels have no batch calls, so a chunk is one message.
type Chunk = [u64; 64];

fn chunk_from(start: u64) -> Chunk {
    array::from_fn(|index| start + index as u64)
}

pub fn bus(shape: Shape, n: u64) -> Duration {
    let mut bus = bus::Bus::<Chunk>::new(shape.capacity / shape.chunk);
    let readers = Vec::from_iter((0..shape.readers).map(|_| bus.add_rx()));
    race(
        readers,
        |mut reader| {
            read_all(shape, n, |tally| {
                reader.try_recv().ok().map(|chunk| tally.add_slices((&chunk, &[])))
            })
        },
        || {
            shape
                .chunks(n)
                .for_each(|start| persist(shape, || bus.try_broadcast(chunk_from(start)).ok()))
        },
    )
}

pub fn tokio_broadcast(shape: Shape, n: u64) -> Duration {
    let slots = shape.capacity / shape.chunk;
    let sender = tokio::sync::broadcast::Sender::<Chunk>::new(slots);
    race(
        (0..shape.readers).map(|_| sender.subscribe()),
        |mut reader| {
            read_all(shape, n, |tally| {
                reader.try_recv().ok().map(|chunk| tally.add_slices((&chunk, &[])))
            })
        },
        || {
            // It overwrites slow readers, so the writer has to hold itself back.
            let mut room = 0;
            for start in shape.chunks(n) {
                if room == 0 {
                    room = persist(shape, || Some(slots - sender.len()).filter(|&room| room > 0));
                }
                room -= 1;
                sender.send(chunk_from(start)).unwrap();
            }
        },
    )
}

pub async fn tokio_tasks(shape: Shape, n: u64) {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(shape.capacity);
    tokio::spawn(async move {
        for number in 0..n {
            sender.send(number).await.unwrap();
        }
    });
    let mut tally = Tally::default();
    while let Some(number) = receiver.recv().await {
        tally.add(number);
    }
    tally.check(n);
}
