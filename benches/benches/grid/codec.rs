//! Frames and snapshots.

use std::cell::LazyCell;
use std::rc::Rc;
use std::time::Duration;

use tightloop::grid::frame::{Decoder, Encoder};
use tightloop::grid::{InstructionSet, Size, World};
use tightloop_benches::{Sample, Suite, Unit, time};

use crate::fixture::{self, size, stretch};
use crate::ticks::{Start, lazily, ticks};

/// What a stretch of deltas cost.
#[derive(Default)]
struct Stream {
    encoding: Duration,
    decoding: Duration,
    bytes: usize,
}

/// Ticks a copy of `start` on this thread, and sends `frames` deltas through the codec.
fn stream(start: &World, frames: u64) -> Stream {
    fixture::pool(1).install(|| {
        let (mut total, mut frame) = (Stream::default(), Vec::new());
        let (mut encoder, mut decoder) = (Encoder::new(), Decoder::new());
        for _ in 0..frames / stretch(start.size()) {
            let mut world = start.clone();
            for counted in (0..=stretch(start.size())).map(|nth| nth > 0) {
                world.tick();
                frame.clear();
                let encoding = time(|| _ = encoder.encode(&world, &mut frame));
                let decoding = time(|| _ = decoder.decode(&frame).expect("a good frame"));
                if counted {
                    total.encoding += encoding;
                    total.decoding += decoding;
                    total.bytes += frame.len();
                }
            }
            assert!(decoder.picture().expect("a picture").rows().eq(world.rows()));
        }
        total
    })
}

/// A contestant that reports what `cost` makes of `n` deltas.
fn deltas(
    start: &Start,
    cost: impl Fn(Stream, u64) -> Sample + 'static,
) -> impl FnMut(u64) -> Sample + 'static {
    let start = Rc::clone(start);
    move |n| cost(stream(&start, n), n)
}

/// The owner grid at two bytes a cell.
fn raw_bytes(size: Size) -> f64 {
    2.0 * f64::from(size.cells())
}

pub fn declare(suite: &mut Suite) {
    let worlds = [size(400, 200), size(1000, 1000)]
        .map(|size| (size, lazily(move || fixture::mature(size))));
    let (small, start) = (worlds[0].0, &worlds[0].1);

    suite.table("Colony world: frames");
    let row = suite.row("grid/delta/bytes", "a mean delta of a mature 400x200 world", Unit::Bytes);
    row.batch(stretch(small)).target(10.0);
    row.ours(deltas(start, |stream, n| Sample::each(stream.bytes as f64 / n as f64)));
    // Criterion sizes its runs by the clock, so a contestant must take some time.
    row.peer("raw grid", deltas(start, move |_, _| Sample::each(raw_bytes(small))));

    let row = suite.row(
        "grid/delta/time",
        "encoding plus decoding that delta, on one thread",
        Unit::Time,
    );
    row.batch(stretch(small)).target(1.0);
    row.ours(deltas(start, |stream, _| (stream.encoding + stream.decoding).into()));
    let mut tick = ticks(start, small, 2, InstructionSet::default());
    row.peer("a quarter of a two-thread tick", move |n| tick(n) / 4);

    suite.table("Colony world: codec and snapshot speed");
    for (size, start) in &worlds {
        let size = *size;
        let rate = move |spent: Duration, n: u64| {
            Sample::each(spent.as_nanos() as f64 / n as f64 / raw_bytes(size))
        };
        let row = suite.row(
            format!("grid/codec/encode/{size}"),
            "deltas, in bytes of raw grid",
            Unit::ByteRate,
        );
        row.batch(stretch(size)).ours(deltas(start, move |stream, n| {
            rate(stream.encoding, n).with("frame", Unit::Bytes, stream.bytes as f64 / n as f64)
        }));
        let row = suite.row(
            format!("grid/codec/decode/{size}"),
            "deltas, in bytes of raw grid",
            Unit::ByteRate,
        );
        row.batch(stretch(size)).ours(deltas(start, move |stream, n| rate(stream.decoding, n)));

        let world = Rc::clone(start);
        let row = suite.row(
            format!("grid/codec/keyframe/{size}"),
            "encoding plus decoding, in bytes of raw grid",
            Unit::ByteRate,
        );
        row.ours(move |n| {
            let (world, mut frame): (&World, _) = (&world, Vec::new());
            let spent = time(|| {
                for _ in 0..n {
                    frame.clear();
                    Encoder::new().encode(world, &mut frame);
                    assert_eq!(
                        Decoder::new().decode(&frame).expect("a good frame").tick(),
                        world.ticks()
                    );
                }
            });
            rate(spent, n).with("frame", Unit::Bytes, frame.len() as f64)
        });

        let world = Rc::clone(start);
        let row = suite.row(
            format!("grid/snapshot/{size}"),
            "writing plus reading, in memory",
            Unit::ByteRate,
        );
        row.ours(move |n| {
            let (world, mut bytes) = (LazyCell::force(&world), Vec::new());
            let spent = time(|| {
                for _ in 0..n {
                    bytes.clear();
                    world.write_snapshot(&mut bytes).expect("room in memory");
                    assert_eq!(
                        World::read_snapshot(&bytes[..]).expect("a good snapshot").ticks(),
                        world.ticks()
                    );
                }
            });
            Sample::each(spent.as_nanos() as f64 / n as f64 / bytes.len() as f64)
        });
    }
}
