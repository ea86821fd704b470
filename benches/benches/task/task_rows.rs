//! The rows for nurseries. They run on two tokio workers; tokio itself gets its faster flavour.

use std::cell::LazyCell;

use tightloop::task::channel::bounded;
use tightloop_benches::child::Child;
use tightloop_benches::machine::on_one_core;
use tightloop_benches::{Row, Sample, Suite, Unit};

use crate::channels::{as_task, solo};
#[cfg(feature = "peers-task")]
use crate::task_peers as rivals;
use crate::tasks::{self, Groups, Spawner};
use crate::{go_peer, peers};

const TRIVIAL: Groups = Groups { size: 1000, steps: 0 };

fn rate<'a>(suite: &'a mut Suite, id: &str, workload: &str, batch: u64) -> &'a mut Row {
    suite.row(format!("task/{id}"), workload, Unit::Rate).batch(batch)
}

pub fn spawning(suite: &mut Suite) {
    let row = rate(suite, "nursery", "1000 trivial children, then wait", 50_000);
    groups_row(row.target(2.0).headline(), TRIVIAL);
    let row = rate(suite, "work", "1000 children of about 1.3 µs each", 10_000);
    groups_row(row.target(1.0), Groups { size: 1000, steps: 850 });

    let row = rate(suite, "sequential", "spawn and join one at a time", 50_000).target(1.0);
    row.ours(|n| tasks::sequential(0, n));
    peers!(row,
        "rayon 1" => |n| rivals::sequential_rayon(1, n),
        "rayon 2" => |n| rivals::sequential_rayon(2, n),
        "FuturesUnordered" => |n| rivals::sequential_unordered(0, n),
        "tokio" => |n| rivals::sequential_tokio(0, n),
    );
    go_peer(row, "sequential");

    let row = rate(suite, "computing", "as sequential, 100 steps each", 20_000);
    row.ours(|n| tasks::sequential(100, n));
    peers!(row,
        "FuturesUnordered" => |n| rivals::sequential_unordered(100, n),
        "tokio" => |n| rivals::sequential_tokio(100, n),
    );

    let row = rate(suite, "join-all", "join-all of ten trivial children", 50_000);
    row.ours(tasks::join_tens);
    peers!(row,
        "FuturesUnordered" => |n| rivals::join_tens(false, n),
        "tokio" => |n| rivals::join_tens(true, n),
    );
}

fn groups_row(row: &mut Row, groups: Groups) {
    row.ours(move |n| groups.ours(2, n));
    peers!(row,
        "rayon 1" => move |n| groups.rayon(1, n),
        "rayon 2" => move |n| groups.rayon(2, n),
        "FuturesUnordered" => move |n| groups.unordered(n),
        "tokio" => move |n| groups.tokio(if groups.steps == 0 { 0 } else { 2 }, n),
    );
    go_peer(row, &format!("nursery {}", groups.steps));
}

pub fn conversing(suite: &mut Suite) {
    let row = rate(suite, "pingpong", "two tasks, round trips", 50_000).target(1.2);
    row.ours(|n| Spawner::Nursery.ping_pong(2, || bounded(1), n));
    peers!(row,
        "kanal, one thread" => |n| Spawner::Tokio.ping_pong(0, || kanal::bounded_async(1), n),
        "kanal, two workers" => |n| Spawner::Tokio.ping_pong(2, || kanal::bounded_async(1), n),
    );
    go_peer(row, "pingpong");
}

pub fn serving(suite: &mut Suite) {
    let row = rate(suite, "echo", "256 loopback connections, a child each", 256 * 16).target(1.0);
    row.ours(|n| Spawner::Nursery.echo(256, n));
    peers!(row, "tokio" => |n| Spawner::Tokio.echo(256, n));

    let row = suite.row("task/memory", "each of a million parked tasks", Unit::Bytes).target(2.5);
    row.ours(footprint("nursery"));
    peers!(row, "tokio" => footprint("tokio"));

    let workload = "20,000 waiting children beside 1000 that block";
    let row = suite.row("task/blocking-pressure", workload, Unit::Time);
    row.ours(tasks::blocking_pressure);
    peers!(row, "tokio" => rivals::blocking_pressure_tokio);

    let workload = "worst lateness of a 1 ms timer while a sibling computes for 200 ms";
    let row = suite.row("task/slow-sibling", workload, Unit::Time);
    row.ours(|n| Spawner::Nursery.beside_slow_sibling(n));
    peers!(row, "tokio" => |n| Spawner::Tokio.beside_slow_sibling(n));
}

/// Measured once, in a process of its own, whose allocator has nothing to reuse.
fn footprint(spawner: &'static str) -> impl FnMut(u64) -> Sample {
    let bytes =
        LazyCell::new(move || Child::spawn(&["footprint", spawner]).line().parse().unwrap());
    move |n| {
        // Criterion raises `n` until a call takes some time.
        std::thread::sleep(std::time::Duration::from_micros(n));
        Sample::each(*bytes)
    }
}

/// Children stand for goroutines, and talk over tightloop's channels.
pub fn against_go(suite: &mut Suite) {
    let row = rate(suite, "go/nursery", "nursery spawn: 1000 children at a time", 50_000);
    go_peer(row.ours(|n| TRIVIAL.ours(2, n)), "nursery 0");
    let row = rate(suite, "go/sequential", "sequential spawn", 50_000);
    go_peer(row.ours(|n| tasks::sequential(0, n)), "sequential");
    let row = rate(suite, "go/solo", "channel: send then receive", 100_000);
    go_peer(row.ours(|n| solo::<u64>(bounded(1000), n)), "solo 8");
    let row = rate(suite, "go/buffered", "channel: two tasks, capacity 1000", 100_000);
    go_peer(row.ours(|n| Spawner::Nursery.stream(1000, n)), "flow 1 1 1000");
    let row = rate(suite, "go/rendezvous", "channel: two tasks, capacity 0", 50_000);
    go_peer(row.ours(|n| Spawner::Nursery.stream(0, n)), "flow 1 1 0");
}

pub fn untuned(suite: &mut Suite) {
    let many = Groups { size: 100_000, steps: 7 };
    let row = rate(suite, "many", "100,000 children of 7 steps", many.size);
    row.ours(move |n| many.ours(2, n));
    peers!(row, "rayon" => move |n| many.rayon(1, n));

    let few = Groups { size: 6, steps: 100_000 };
    let row = rate(suite, "few", "6 children of about 150 µs", 10 * few.size);
    row.ours(move |n| few.ours(2, n));
    peers!(row, "rayon" => move |n| few.rayon(2, n), "tokio" => move |n| few.tokio(2, n));

    let row = rate(suite, "one-core", "as nursery, held to one core", 50_000);
    row.ours(|n| on_one_core(|| TRIVIAL.ours(0, n)));
    peers!(row, "rayon" => |n| on_one_core(|| TRIVIAL.rayon(1, n)));

    let row = rate(suite, "fork-join", "a nursery for each split, down to leaves of 1.5 µs", 5000);
    row.ours(|n| {
        as_task(2, async move { tasks::check_sum(tasks::fork_join(0, n).await.unwrap(), n) })
    });
    peers!(row,
        "tokio" => |n| as_task(2, async move { tasks::check_sum(rivals::fork_join_tokio(0, n).await, n) }),
    );

    let row = rate(suite, "ordered", "an ordered map of 5 µs each, 16 at a time", 2000);
    row.ours(|n| tasks::ordered(3000, n));
    peers!(row, "tokio" => |n| rivals::ordered_tokio(2, 3000, n));

    let row = rate(suite, "first-ok", "three children, of which two are cancelled", 30_000);
    row.ours(|n| tasks::contests(3, n));
    peers!(row, "tokio" => |n| rivals::contests_tokio(3, n));

    let row = rate(suite, "echo-one", "one loopback connection", 500);
    row.ours(|n| Spawner::Nursery.echo(1, n));
    peers!(row, "tokio" => |n| Spawner::Tokio.echo(1, n));
}
