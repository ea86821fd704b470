//! The rows for channels and select. Crossfire always runs the flavour made for the row's shape.

#[cfg(feature = "peers-task")]
use std::sync::{Arc, Mutex, mpsc};

#[cfg(feature = "peers-task")]
use crossfire::{mpmc, spsc};
use tightloop::task::channel::{bounded, unbounded};
use tightloop_benches::machine::on_one_core;
use tightloop_benches::{Row, Suite, Unit, go};

use crate::channels::*;
use crate::payload::Payload;
use crate::{go_peer, peers, selects};

const CAPACITY: usize = 1000;

fn rate<'a>(suite: &'a mut Suite, id: &str, workload: &str, batch: u64) -> &'a mut Row {
    suite.row(format!("chan/{id}"), workload, Unit::Rate).batch(batch)
}

/// Enters tightloop and its three closest rivals, each with its channel as `$ends` in `$run`.
macro_rules! closest {
    ($row:expr, $capacity:expr, $crossfire:path, |$ends:ident, $n:ident| $run:expr) => {
        $row.ours(move |$n| { let $ends = bounded($capacity); $run });
        peers!($row,
            "crossfire" => move |$n| { let $ends = $crossfire($capacity); $run },
            "kanal" => move |$n| { let $ends = kanal::bounded($capacity); $run },
            "crossbeam" => move |$n| { let $ends = crossbeam_channel::bounded($capacity); $run },
        );
    };
}

/// [`closest`], and the other Rust channels.
macro_rules! everyone {
    ($row:expr, $capacity:expr, $crossfire:path, |$ends:ident, $n:ident| $run:expr) => {
        closest!($row, $capacity, $crossfire, |$ends, $n| $run);
        peers!($row,
            "flume" => move |$n| { let $ends = flume::bounded($capacity); $run },
            "std" => move |$n| { let $ends = mpsc::sync_channel($capacity); $run },
        );
    };
}

pub fn blocking(suite: &mut Suite) {
    solo_row::<u64>(
        rate(suite, "solo", "send then receive on one thread, u64", 100_000).target(2.5),
    );

    let row = rate(suite, "1x1", "one sender thread, one receiver thread", 200_000);
    everyone!(row.target(2.0).headline(), CAPACITY, spsc::bounded_blocking, |ends, n| {
        pair::<u64>(ends, n)
    });
    go_peer(row, "flow 1 1 1000");

    let row = rate(suite, "4x1", "four senders", 200_000).target(1.2);
    everyone!(row, CAPACITY, crossfire::mpsc::bounded_blocking, |ends, n| fan_in(4, ends, n));
    go_peer(row, "flow 4 1 1000");

    let row = rate(suite, "4x4", "four senders, four receivers", 200_000).target(1.3);
    closest!(row, CAPACITY, mpmc::bounded_blocking, |ends, n| crowd(4, ends, n));
    peers!(row,
        "flume" => |n| crowd(4, flume::bounded(CAPACITY), n),
        "std" => |n| {
            let (sender, receiver) = mpsc::sync_channel(CAPACITY);
            crowd(4, (sender, Arc::new(Mutex::new(receiver))), n)
        },
    );
    go_peer(row, "flow 4 4 1000");

    one_core(rate(suite, "one-core", "1x1 held to one core", 200_000).target(1.5));

    // Go has no unbounded channel.
    let row = rate(suite, "unbounded", "1x1, unbounded", 200_000).target(1.5);
    row.ours(|n| pair::<u64>(unbounded(), n));
    peers!(row,
        "crossfire" => |n| pair::<u64>(spsc::unbounded_blocking(), n),
        "kanal" => |n| pair::<u64>(kanal::unbounded(), n),
        "crossbeam" => |n| pair::<u64>(crossbeam_channel::unbounded(), n),
        "flume" => |n| pair::<u64>(flume::unbounded(), n),
        "std" => |n| pair::<u64>(mpsc::channel(), n),
    );

    // Crossfire has no rendezvous: it turns capacity 0 into 1.
    let row = rate(suite, "rendezvous", "1x1, capacity 0", 2000).target(1.5);
    row.ours(|n| pair::<u64>(bounded(0), n));
    peers!(row,
        "kanal" => |n| pair::<u64>(kanal::bounded(0), n),
        "crossbeam" => |n| pair::<u64>(crossbeam_channel::bounded(0), n),
        "flume" => |n| pair::<u64>(flume::bounded(0), n),
        "std" => |n| pair::<u64>(mpsc::sync_channel(0), n),
    );
    go_peer(row, "flow 1 1 0");

    let row = rate(suite, "payload/4", "as solo, 4 bytes", 100_000);
    closest!(row, CAPACITY, spsc::bounded_blocking, |ends, n| solo::<u32>(ends, n));
    let row = rate(suite, "payload/16", "as solo, 16 bytes", 100_000);
    closest!(row, CAPACITY, spsc::bounded_blocking, |ends, n| solo::<[u64; 2]>(ends, n));
    solo_row::<[u64; 32]>(rate(suite, "payload/256", "as solo, 256 bytes", 100_000).target(1.5));
    solo_row::<[u64; 128]>(rate(suite, "payload/1024", "as solo, 1 KiB", 50_000).target(1.1));
}

fn solo_row<P: Payload>(row: &mut Row) {
    everyone!(row, CAPACITY, spsc::bounded_blocking, |ends, n| solo::<P>(ends, n));
    go_peer(row, &format!("solo {}", size_of::<P>()));
}

fn one_core(row: &mut Row) {
    row.ours(|n| on_one_core(|| pair::<u64>(bounded(CAPACITY), n)));
    peers!(row,
        "crossfire" => |n| {
            let mut child = tightloop_benches::child::Child::spawn(&["crossfire", &n.to_string()]);
            std::time::Duration::from_nanos(child.line().parse().unwrap())
        },
        "kanal" => |n| on_one_core(|| pair::<u64>(kanal::bounded(CAPACITY), n)),
        "crossbeam" => |n| on_one_core(|| pair::<u64>(crossbeam_channel::bounded(CAPACITY), n)),
        "flume" => |n| on_one_core(|| pair::<u64>(flume::bounded(CAPACITY), n)),
        "std" => |n| on_one_core(|| pair::<u64>(mpsc::sync_channel(CAPACITY), n)),
    );
    row.peers(["Go"]);
    if cfg!(feature = "peers-task") && go::available() {
        let mut program = go::program("task", &["flow", "1", "1", "1000"]);
        row.peer("Go", move |n| {
            let program = &mut program;
            on_one_core(move || program(n))
        });
    }
}

/// Crossfire has a back-off for one core, which it can pick only once in a process.
#[cfg(feature = "peers-task")]
pub fn print_crossfire_on_one_core(n: u64) {
    on_one_core(|| {
        crossfire::detect_backoff_cfg();
        println!("{}", pair::<u64>(spsc::bounded_blocking(CAPACITY), n).as_nanos());
    });
}

pub fn between_tasks(suite: &mut Suite) {
    let row = rate(suite, "async/1x1", "two tokio tasks, two workers", 200_000).target(2.0);
    row.ours(|n| tasks(bounded(CAPACITY), n));
    peers!(row,
        "crossfire" => |n| tasks(spsc::bounded_async(CAPACITY), n),
        "kanal" => |n| tasks(kanal::bounded_async(CAPACITY), n),
        "async-channel" => |n| tasks(async_channel::bounded(CAPACITY), n),
        "tokio" => |n| tasks(tokio::sync::mpsc::channel(CAPACITY), n),
    );
}

pub fn select(suite: &mut Suite) {
    let row = rate(suite, "select/1", "one thread, one channel", 100_000);
    row.ours(selects::ours::<1, 1>);
    peers!(row, "crossfire" => selects::crossfire::<1, 1>);
    let row = rate(suite, "select/first-of-2", "two channels, only the first fed", 100_000);
    row.ours(selects::ours::<1, 2>);
    peers!(row, "crossfire" => selects::crossfire::<1, 2>);
    select_row::<2>(suite, 2.0);
    select_row::<4>(suite, 1.5);
}

fn select_row<const N: usize>(suite: &mut Suite, target: f64) {
    let row = rate(suite, &format!("select/{N}"), &format!("{N} channels fed in turn"), 100_000);
    row.target(target).ours(selects::ours::<N, N>);
    peers!(row,
        "crossfire" => selects::crossfire::<N, N>,
        "crossfire multiplex" => |n| selects::multiplex::<N>(false, n),
        "crossbeam" => selects::crossbeam::<N, N>,
        "tokio" => selects::tokio::<N>,
    );
    go_peer(row, &format!("select {N}"));
}

pub fn untuned(suite: &mut Suite) {
    let row = rate(suite, "capacity/1", "1x1, capacity 1", 2000);
    closest!(row, 1, spsc::bounded_blocking, |ends, n| pair::<u64>(ends, n));
    let row = rate(suite, "bytes/1", "1x1, 1 byte, capacity 37", 20_000);
    closest!(row, 37, spsc::bounded_blocking, |ends, n| pair::<u8>(ends, n));
    let row = rate(suite, "bytes/200", "1x1, 200 bytes, capacity 300", 20_000);
    closest!(row, 300, spsc::bounded_blocking, |ends, n| pair::<[u64; 25]>(ends, n));
    let row = rate(suite, "bytes/3072", "1x1, 3 KiB, capacity 100", 10_000);
    closest!(row, 100, spsc::bounded_blocking, |ends, n| pair::<[u64; 384]>(ends, n));
    let row = rate(suite, "strings", "1x1, String", 50_000);
    closest!(row, CAPACITY, spsc::bounded_blocking, |ends, n| pair::<String>(ends, n));
    let row = rate(suite, "boxes", "1x1, Box", 50_000);
    closest!(row, CAPACITY, spsc::bounded_blocking, |ends, n| pair::<Box<u64>>(ends, n));
    let row = rate(suite, "bursts", "1x1, bursts of 100 with pauses of 20 µs", 20_000);
    closest!(row, CAPACITY, spsc::bounded_blocking, |ends, n| bursts(ends, n));
    let row = rate(suite, "32x32", "64 threads", 200_000);
    closest!(row, CAPACITY, mpmc::bounded_blocking, |ends, n| crowd(32, ends, n));

    let row = rate(suite, "short-lived", "a new channel for each value", 10_000);
    row.ours(|n| short_lived(|| bounded(1), n));
    peers!(row,
        "kanal" => |n| short_lived(|| kanal::bounded(1), n),
        "crossbeam" => |n| short_lived(|| crossbeam_channel::bounded(1), n),
    );

    let row = rate(suite, "thread-to-task", "a thread sends to a task", 200_000);
    row.ours(|n| thread_to_task(bounded(CAPACITY), n));
    peers!(row,
        "crossfire" => |n| thread_to_task(spsc::bounded_blocking_async(CAPACITY), n),
        "kanal" => |n| {
            let (sender, receiver) = kanal::bounded(CAPACITY);
            thread_to_task((sender, receiver.to_async()), n)
        },
    );

    let row = rate(suite, "task-to-thread", "a task sends to a thread", 200_000);
    row.ours(|n| task_to_thread(bounded(CAPACITY), n));
    peers!(row, "crossfire" => |n| task_to_thread(spsc::bounded_async_blocking(CAPACITY), n));

    let row = rate(suite, "async/4x4", "four tasks at either end, capacity 100", 100_000);
    row.ours(|n| task_crowd(bounded(100), n));
    peers!(row,
        "crossfire" => |n| task_crowd(mpmc::bounded_async(100), n),
        "kanal" => |n| task_crowd(kanal::bounded_async(100), n),
    );

    let row = rate(suite, "reserve", "two tasks, a permit for each value", 100_000);
    row.ours(|n| {
        let (sender, receiver) = bounded(CAPACITY);
        tasks((Reserving(sender), receiver), n)
    });
    peers!(row, "tokio" => |n| {
        let (sender, receiver) = tokio::sync::mpsc::channel(CAPACITY);
        tasks((Reserving(sender), receiver), n)
    });

    let row = rate(suite, "evicting", "each send evicts the oldest of 100", 100_000);
    row.ours(|n| {
        let (sender, _receiver) = bounded(100);
        evicting(100, n, |number| sender.send_evicting(number).unwrap())
    });
    peers!(row, "async-channel" => |n| {
        let (sender, _receiver) = async_channel::bounded(100);
        evicting(100, n, |number| sender.force_send(number).unwrap())
    });

    let row = rate(suite, "select/threads", "a select over two sender threads", 50_000);
    row.ours(selects::ours_from_threads);
    peers!(row, "crossbeam" => selects::crossbeam_from_threads);
    let row = rate(suite, "select/tasks", "an async select over two sender tasks", 50_000);
    row.ours(selects::ours_from_tasks);
    peers!(row, "crossfire" => selects::crossfire_from_tasks);

    let row = rate(suite, "select/list", "a run-time list of 40 channels, fed out of turn", 10_000);
    row.ours(selects::ours_listed::<40>);
    peers!(row,
        "crossfire" => |n| selects::multiplex::<40>(true, n),
        "crossbeam" => selects::crossbeam_listed::<40>,
    );

    rate(suite, "batches", "1x1, batch calls of 100", 1_000_000).ours(batches);
}
