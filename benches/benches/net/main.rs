//! The sockets.

mod ours;
#[cfg(feature = "peers-net")]
mod peers;
mod workload;

use std::thread;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tightloop_benches::machine::on_one_core;
use tightloop_benches::{Row, Sample, Suite, Unit, child};

use crate::ours::{Async, Blocking, ThreadToTask};
use crate::workload::Over::{Inproc, Ipc, IpcWire, Tcp};
use crate::workload::Pattern::{Broadcast, Crowd, Requests, RoundTrip, Stream};
use crate::workload::{Job, Kind, Library, Over, measure};

const SIZES: [usize; 4] = [64, 1024, 8192, 65536];
const TRANSPORTS: [(&str, Over); 3] = [("tcp", Tcp), ("ipc", Ipc), ("inproc", Inproc)];

const MONOCOQUE: &str = "monocoque";
const OMQ: &str = "omq-tokio";
const OMQ_SHM: &str = "omq shm";
const RZMQ: &str = "rzmq";
const LIBZMQ: &str = "libzmq";

/// A library's two entry points: a measurement, and the server in a child process.
type Entry = (fn(Job, u64) -> Sample, fn(Job, &str, u64));

fn entry(
    name: &str,
    #[cfg_attr(not(feature = "peers-net"), expect(unused))] job: Job,
) -> Option<Entry> {
    fn of<L: Library>() -> Entry {
        (measure::<L>, workload::child::<L>)
    }
    Some(match name {
        Blocking::NAME => of::<Blocking>(),
        Async::NAME => of::<Async>(),
        ThreadToTask::NAME => of::<ThreadToTask>(),
        #[cfg(feature = "peers-net")]
        name => match name {
            MONOCOQUE => of::<peers::Monocoque>(),
            OMQ if job.over == Inproc => of::<peers::OmqInproc>(),
            OMQ => of::<peers::Omq>(),
            OMQ_SHM => of::<peers::OmqShm>(),
            RZMQ => of::<peers::Rzmq>(),
            LIBZMQ => of::<peers::Libzmq>(),
            _ => return None,
        },
        #[cfg(not(feature = "peers-net"))]
        _ => return None,
    })
}

fn main() {
    if let Some([name, job, endpoint, n]) = child::role().as_deref() {
        let job = serde_json::from_str(job).unwrap();
        return entry(name, job).unwrap().1(job, endpoint, n.parse().unwrap());
    }
    // A thousand connections take more descriptors than many systems allow unasked.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let mut suite = Suite::new();
    tcp(suite.table("Sockets: tcp"));
    ipc(suite.table("Sockets: ipc between two processes"));
    inproc(suite.table("Sockets: inproc"));
    beside_libzmq(suite.table("Sockets: ROUTER to ROUTER and longer round trips"));
    untuned(suite.table("Sockets: untuned inputs"));
    suite.run();
}

/// One row: a job, and who runs it how.
struct Case<'a> {
    job: Job,
    ours: &'static str,
    peers: &'a [&'static str],
}

impl<'a> Case<'a> {
    fn new(job: Job, peers: &'a [&'static str]) -> Self {
        Self { job, ours: Blocking::NAME, peers }
    }

    fn add<'s>(self, suite: &'s mut Suite, id: &str, workload: &str) -> &'s mut Row {
        let Self { job, ours, peers } = self;
        let routine = |(measure, _): Entry| {
            move |n| match job.one_core {
                true => on_one_core(|| measure(job, n)),
                // A thread of its own, since it may pin itself.
                false => thread::spawn(move || measure(job, n)).join().unwrap(),
            }
        };
        let (unit, batch) = match job.pattern {
            RoundTrip => (Unit::Time, 500),
            Requests { clients, depth } => {
                (Unit::Rate, clients as u64 * depth * (2000 / clients as u64 / depth).max(4))
            }
            Broadcast { .. } => (Unit::Rate, 80_000),
            Crowd { threads } => (Unit::Rate, threads as u64 * 2000),
            Stream if job.mark == 1 => (Unit::Rate, 4000),
            Stream => (Unit::Rate, ((64 << 20) / (job.size as u64 + 1024)).max(2)),
        };
        let row = suite
            .row(format!("net/{id}"), workload, unit)
            .batch(batch)
            .peers(peers.iter().copied());
        row.ours(routine(entry(ours, job).unwrap()));
        for (name, entry) in peers.iter().filter_map(|name| Some((name, entry(name, job)?))) {
            row.peer(name, routine(entry));
        }
        row
    }
}

/// The stream rows and the round trip of one transport. `targets` has one for each size, and then
/// the round trip's.
fn basics(suite: &mut Suite, name: &str, over: Over, peers: &[&'static str], targets: [f64; 5]) {
    for (size, target) in SIZES.into_iter().zip(targets) {
        let workload = format!("DEALER to ROUTER, {size} bytes");
        let row = Case::new(Job::new(over, Stream, size), peers).add(
            suite,
            &format!("{name}/{size}"),
            &workload,
        );
        row.target(target);
        if size == 64 && over != Ipc {
            row.headline();
        }
    }
    let case = Case::new(Job::new(over, RoundTrip, 64), peers);
    let row =
        case.add(suite, &format!("{name}/rtt"), "median round trip, 64 bytes").target(targets[4]);
    if over == Tcp {
        row.headline();
    }
}

fn tcp(suite: &mut Suite) {
    let (all, of_many) = (&[MONOCOQUE, OMQ, RZMQ, LIBZMQ], &[OMQ, RZMQ, LIBZMQ]);
    basics(suite, "tcp", Tcp, all, [2.5, 1.3, 1.2, 1.1, 2.0]);
    Case::new(Job { one_core: true, ..Job::new(Tcp, RoundTrip, 64) }, all)
        .add(suite, "tcp/rtt-one-core", "median round trip, 64 bytes, on one core")
        .target(1.0);
    Case { ours: Async::NAME, ..Case::new(Job::new(Tcp, Stream, 64), all) }
        .add(suite, "tcp/async/64", "DEALER to ROUTER, 64 bytes, tokio API")
        .target(2.0);
    Case::new(Job::new(Tcp, Requests { clients: 100, depth: 1 }, 64), of_many)
        .add(suite, "tcp/fan-in", "100 DEALERs with one 64-byte request in flight each")
        .target(2.0);
    Case::new(Job::new(Tcp, Broadcast { subscribers: 8 }, 64), of_many)
        .add(suite, "tcp/pubsub", "one PUB, 8 SUBs, 64 bytes, none dropped; deliveries")
        .target(2.0);
    // The libzmq that the `zmq` crate builds has no CURVE.
    Case::new(Job { curve: true, ..Job::new(Tcp, Stream, 1024) }, &[OMQ, RZMQ])
        .add(suite, "tcp/curve", "DEALER to ROUTER, 1024 bytes, encrypted")
        .target(1.2);
}

fn ipc(suite: &mut Suite) {
    basics(suite, "ipc", Ipc, &[MONOCOQUE, OMQ, OMQ_SHM, RZMQ, LIBZMQ], [4.0, 3.0, 2.5, 3.0, 5.0]);
    for (size, target) in [(64, 2.5), (8192, 1.2)] {
        Case::new(Job::new(IpcWire, Stream, size), &[MONOCOQUE, OMQ, RZMQ, LIBZMQ])
            .add(suite, &format!("ipc-wire/{size}"), &format!("{size} bytes, shared memory off"))
            .target(target);
    }
}

fn inproc(suite: &mut Suite) {
    basics(suite, "inproc", Inproc, &[OMQ, RZMQ, LIBZMQ], [15.0, 8.0, 1.8, 1.05, 2.0]);
}

fn beside_libzmq(suite: &mut Suite) {
    for (name, over) in TRANSPORTS {
        for size in SIZES {
            Case::new(Job { client: Kind::Router, ..Job::new(over, Stream, size) }, &[LIBZMQ]).add(
                suite,
                &format!("router/{name}/{size}"),
                &format!("ROUTER to ROUTER, {name}, {size} bytes"),
            );
        }
        for size in &SIZES[1..] {
            Case::new(Job::new(over, RoundTrip, *size), &[LIBZMQ]).add(
                suite,
                &format!("round-trip/{name}/{size}"),
                &format!("median round trip, {name}, {size} bytes"),
            );
        }
    }
}

/// Each beside the one or two peers that lead in the nearest tuned row.
fn untuned(suite: &mut Suite) {
    let (wire, memory, many) = (&[MONOCOQUE, OMQ][..], &[OMQ, LIBZMQ][..], &[OMQ][..]);
    let stream = |over, size, peers| Case::new(Job::new(over, Stream, size), peers);
    let requests =
        |clients, depth, peers| Case::new(Job::new(Tcp, Requests { clients, depth }, 200), peers);
    let multipart = Job { multipart: true, ..Job::new(Tcp, Stream, 200) };
    let in_tasks = |job, peers| Case { ours: Async::NAME, ..Case::new(job, peers) };
    for (id, workload, case) in [
        ("tcp/1", "tcp, 1 byte", stream(Tcp, 1, wire)),
        ("tcp/3k", "tcp, 3 KiB", stream(Tcp, 3 << 10, wire)),
        ("tcp/1m", "tcp, 1 MiB", stream(Tcp, 1 << 20, wire)),
        ("tcp/64m", "tcp, 64 MiB", stream(Tcp, 64 << 20, memory)),
        ("ipc/1m", "ipc, 1 MiB", stream(Ipc, 1 << 20, &[OMQ, OMQ_SHM])),
        ("inproc/1m", "inproc, 1 MiB", stream(Inproc, 1 << 20, memory)),
        ("inproc/64m", "inproc, 64 MiB", stream(Inproc, 64 << 20, many)),
        ("multipart", "tcp, four parts, 200-byte body", Case::new(multipart, wire)),
        ("bursts", "tcp, 20 requests of 200 bytes, then their replies", requests(1, 20, wire)),
        (
            "fan-in/deep",
            "tcp, 100 DEALERs with 16 requests in flight each",
            requests(100, 16, many),
        ),
        (
            "fan-in/wide",
            "tcp, 1000 DEALERs with one request in flight each",
            requests(1000, 1, many),
        ),
        (
            "pubsub/wide",
            "tcp, one PUB, 80 SUBs, 200 bytes; deliveries",
            Case::new(Job::new(Tcp, Broadcast { subscribers: 80 }, 200), many),
        ),
        (
            "threads",
            "inproc, 200 bytes from each of 64 threads",
            Case::new(Job::new(Inproc, Crowd { threads: 64 }, 200), memory),
        ),
        (
            "mark-1",
            "inproc, 200 bytes, high-water marks of 1",
            Case::new(Job { mark: 1, ..Job::new(Inproc, Stream, 200) }, many),
        ),
        (
            "req-rep",
            "tcp, median round trip, REQ to REP",
            Case::new(Job { client: Kind::Req, ..Job::new(Tcp, RoundTrip, 200) }, many),
        ),
        (
            "proxy",
            "tcp, 200 bytes through a proxy",
            Case::new(Job { proxied: true, ..Job::new(Tcp, Stream, 200) }, &[LIBZMQ]),
        ),
        (
            "thread-to-task",
            "inproc, 200 bytes from a thread to a task",
            Case { ours: ThreadToTask::NAME, ..stream(Inproc, 200, many) },
        ),
        // Everyone sleeps here, and where the scheduler puts the two sides would decide the row.
        (
            "async/rtt",
            "tcp, median round trip, tokio API, a core each",
            in_tasks(Job { apart: true, ..Job::new(Tcp, RoundTrip, 200) }, wire),
        ),
        (
            "async/rtt-one-core",
            "tcp, median round trip, tokio API, on one core",
            in_tasks(Job { one_core: true, ..Job::new(Tcp, RoundTrip, 200) }, wire),
        ),
        (
            "async/ipc",
            "ipc, 3 KiB, tokio API",
            in_tasks(Job::new(Ipc, Stream, 3 << 10), &[OMQ, OMQ_SHM]),
        ),
        (
            "one-core",
            "inproc, 200 bytes, on one core",
            Case::new(Job { one_core: true, ..Job::new(Inproc, Stream, 200) }, many),
        ),
    ] {
        case.add(suite, &format!("untuned/{id}"), workload);
    }
}
