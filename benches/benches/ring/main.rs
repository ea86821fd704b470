//! The rings.

mod ours;
#[cfg(feature = "peers-ring")]
mod peers;
mod workload;

use std::time::Duration;

use tightloop_benches::machine::on_one_core;
use tightloop_benches::{Suite, Unit, child, time};

use crate::workload::Shape;

fn main() {
    if let Some(words) = child::role() {
        return ours::print_footprint(words[0].parse().unwrap());
    }
    let mut suite = Suite::new();
    spsc(suite.table("SPSC ring"));
    broadcast(suite.table("Broadcast ring"));
    scaling(suite.table("Ring: chunk and capacity scaling"));
    other_uses(suite.table("Ring: other uses"));
    suite.run();
}

fn spsc(suite: &mut Suite) {
    for (chunk, workload, target) in
        [(1, "u64 one at a time, capacity 65536", 1.05), (64, "chunks of 64", 1.0)]
    {
        let shape = Shape::spsc(65536, chunk);
        let row = suite
            .row(format!("ring/spsc/{chunk}"), workload, Unit::Rate)
            .batch(1 << 20)
            .target(target);
        row.ours(move |n| ours::spsc(shape, n)).peers(["rtrb", "ringbuf", "disruptor"]);
        #[cfg(feature = "peers-ring")]
        row.peer("rtrb", move |n| peers::rtrb(shape, n))
            .peer("ringbuf", move |n| peers::ringbuf(shape, n))
            .peer("disruptor", move |n| peers::disruptor(shape, n));
    }
}

fn broadcast(suite: &mut Suite) {
    for (readers, target) in
        [(1, None), (2, Some(1.7)), (4, None), (8, Some(2.2)), (16, None), (32, Some(2.3))]
    {
        let shape = Shape::broadcast(readers);
        let workload = format!("{readers} reader threads, chunks of 64, writer's rate");
        let row =
            suite.row(format!("ring/broadcast/{readers}"), workload, Unit::Rate).batch(1 << 18);
        row.ours(move |n| ours::broadcast(shape, n)).peers(["disruptor", "bus", "tokio"]);
        #[cfg(feature = "peers-ring")]
        row.peer("disruptor", move |n| peers::disruptor(shape, n))
            .peer("bus", move |n| peers::bus(shape, n))
            .peer("tokio", move |n| peers::tokio_broadcast(shape, n));
        if let Some(target) = target {
            row.target(target);
        }
        if readers == 8 {
            row.headline();
        }
    }
    let threaded = Shape::broadcast(32);
    let pooled = Shape { pooled: true, ..threaded };
    let row = suite
        .row("ring/pooled/32", "32 readers served by one thread", Unit::Rate)
        .batch(1 << 18)
        .target(4.5);
    row.ours(move |n| ours::broadcast(pooled, n)).peers([
        "disruptor",
        "disruptor pooled",
        "bus",
        "tokio",
    ]);
    #[cfg(feature = "peers-ring")]
    row.peer("disruptor", move |n| peers::disruptor(threaded, n))
        .peer("disruptor pooled", move |n| peers::disruptor(pooled, n))
        .peer("bus", move |n| peers::bus(threaded, n))
        .peer("tokio", move |n| peers::tokio_broadcast(threaded, n));
}

fn scaling(suite: &mut Suite) {
    let chunks =
        [4, 16, 256, 1024].map(|chunk| (format!("ring/chunk/{chunk}"), Shape::spsc(65536, chunk)));
    let capacities = [1, 16, 1000, 1 << 20]
        .map(|slots| (format!("ring/capacity/{slots}"), Shape::spsc(slots, 1)));
    for (id, shape) in chunks.into_iter().chain(capacities) {
        let workload = format!("SPSC, chunks of {}, capacity {}", shape.chunk, shape.capacity);
        let row =
            suite.row(id, workload, Unit::Rate).batch((shape.capacity as u64 * 16).max(1 << 14));
        row.ours(move |n| ours::spsc(shape, n)).peers(["rtrb"]);
        #[cfg(feature = "peers-ring")]
        row.peer("rtrb", move |n| peers::rtrb(shape, n));
    }
}

fn other_uses(suite: &mut Suite) {
    let (single, odd) = (Shape::spsc(1000, 1), Shape::spsc(10_000, 375));

    let row = suite.row("ring/boxes", "Box payloads, capacity 1000", Unit::Rate).batch(50_000);
    row.ours(move |n| ours::boxes(single, n)).peers(["rtrb"]);
    #[cfg(feature = "peers-ring")]
    row.peer("rtrb", move |n| peers::rtrb_boxes(single, n));

    let row = suite.row("ring/copies", "bulk copies of 3000 bytes", Unit::Rate).batch(375_000);
    row.ours(move |n| ours::copies(odd, n)).peers(["rtrb"]);
    #[cfg(feature = "peers-ring")]
    row.peer("rtrb", move |n| peers::rtrb_copies(odd, n));

    let row = suite.row("ring/round-trip", "one item there and back", Unit::Time).batch(10_000);
    row.ours(ours::round_trips).peers(["rtrb"]);
    #[cfg(feature = "peers-ring")]
    row.peer("rtrb", peers::rtrb_round_trips);

    let row = suite
        .row("ring/one-core", "capacity 1000, both threads on one core", Unit::Rate)
        .batch(100_000);
    row.ours(move |n| on_one_core(|| ours::spsc(single, n))).peers(["rtrb"]);
    // Claiming a second reader makes its back-off yield at once.
    #[cfg(feature = "peers-ring")]
    row.peer("rtrb", move |n| on_one_core(|| peers::rtrb(Shape { readers: 2, ..single }, n)));

    let row = suite.row("ring/async", "two tokio tasks, capacity 1000", Unit::Rate).batch(100_000);
    row.ours(move |n| on_tokio(ours::tasks(single, n))).peers(["tokio"]);
    #[cfg(feature = "peers-ring")]
    row.peer("tokio", move |n| on_tokio(peers::tokio_tasks(single, n)));

    let row = suite.row(
        "ring/overwrite",
        "overwriting ring, chunks of 64 in and out, one thread",
        Unit::Rate,
    );
    row.batch(1 << 16).ours(|n| ours::overwriting(Shape::spsc(4096, 64), n));

    suite
        .row("ring/footprint", "memory for each broadcast reader", Unit::Bytes)
        .ours(ours::bytes_per_reader);
}

fn on_tokio(work: impl Future<Output = ()> + Send + 'static) -> Duration {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    time(|| runtime.block_on(runtime.spawn(work)).unwrap())
}
