//! Calls between two real processes.

#[cfg(feature = "peers-shm")]
mod iceoryx;
mod ours;
mod raw;
mod workload;

use tightloop::shm::Wait;
use tightloop_benches::machine::on_one_core;
use tightloop_benches::{Row, Suite, Unit, child};

use crate::workload::Load;

const SOCKET: &str = "Unix socket";
/// iceoryx2's two patterns. The ratio is to the faster.
const ICEORYX: [&str; 2] = ["iceoryx2 pub-sub", "iceoryx2 request"];

fn main() {
    if let Some(words) = child::role() {
        let [role, name, setting] = &words[..] else { panic!("{words:?} is no role") };
        return match &role[..] {
            "ours" => ours::serve(name, setting),
            "lines" => raw::serve_lines(name, setting.parse().unwrap()),
            "socket" => raw::serve_socket(name, setting.parse().unwrap()),
            #[cfg(feature = "peers-shm")]
            _ => iceoryx::serve(role, name, setting.parse().unwrap()),
            #[cfg(not(feature = "peers-shm"))]
            _ => panic!("{role} is no role"),
        };
    }
    let mut suite = Suite::new();
    targets(suite.table("Shared-memory calls"));
    untuned(suite.table("Shared-memory calls: untuned inputs"));
    suite.run();
}

fn beside_iceoryx<'a>(suite: &'a mut Suite, id: &str, workload: &str, load: Load) -> &'a mut Row {
    let row = suite.row(id, workload, Unit::Time);
    row.batch(load.batch()).ours(ours::blocking(load, Wait::Adaptive)).peers(ICEORYX);
    #[cfg(feature = "peers-shm")]
    row.peer(ICEORYX[0], iceoryx::publishing(load)).peer(ICEORYX[1], iceoryx::requesting(load));
    row
}

fn targets(suite: &mut Suite) {
    let row = suite.row("shm/call/24", "round trip, 24 bytes", Unit::Time).batch(5000).target(1.7);
    row.ours(ours::blocking(Load::of(24), Wait::Adaptive)).peer("two lines", raw::lines(2));
    row.reference("one line", raw::lines(1));

    let row = beside_iceoryx(suite, "shm/call/64", "round trip, 64 bytes", Load::of(64));
    row.target(4.0).headline().reference("one line", raw::lines(1));
    beside_iceoryx(suite, "shm/call/1024", "round trip, 1 KiB", Load::of(1024)).target(2.5);
    let deep = Load { depth: 32, ..Load::of(64) };
    beside_iceoryx(suite, "shm/pipelined/64", "a call, with 32 in flight", deep).target(4.0);

    let row = suite.row("shm/parked/64", "round trip, both sides parked", Unit::Time).batch(200);
    row.target(0.95).ours(ours::blocking(Load::of(64), Wait::Park)).peer(SOCKET, raw::socket(64));

    for threads in [1, 2, 4] {
        let workload = format!("a call of 64 bytes, from {threads} client threads");
        let row = suite.row(format!("shm/threads/{threads}"), workload, Unit::Time).batch(4000);
        row.ours(ours::threads(threads, threads))
            .reference("one shared client", ours::threads(threads, 1));
    }
}

fn untuned(suite: &mut Suite) {
    for len in [1, 200, 3 << 10, 1 << 20, 64 << 20] {
        let workload = format!("round trip, {}", Unit::Bytes.show(len as f64));
        beside_iceoryx(suite, &format!("shm/size/{len}"), &workload, Load::of(len))
            .peer(SOCKET, raw::socket(len));
    }

    let row =
        suite.row("shm/one-core", "round trip, 64 bytes, on one core", Unit::Time).batch(1000);
    row.ours(|n| on_one_core(|| ours::blocking(Load::of(64), Wait::Adaptive)(n)));
    row.peer(SOCKET, |n| on_one_core(|| raw::socket(64)(n)));

    let row = suite.row("shm/async/64", "round trip from a tokio task", Unit::Time).batch(200);
    row.ours(ours::task()).peer(SOCKET, raw::socket_task(64));

    let row = suite.row("shm/threads/64", "a call of 64 bytes, from 64 client threads", Unit::Time);
    row.batch(6400)
        .ours(ours::threads(64, 64))
        .reference("one shared client", ours::threads(64, 1));

    let row = suite.row("shm/idle-clients", "round trip, beside 100 idle clients", Unit::Time);
    row.batch(5000).ours(ours::beside_idle_clients(100)).peer(SOCKET, raw::socket(64));
}
