//! The workloads, written once against what every library can do.
//!
//! A client and a server run on two threads, or in two processes for ipc. Blocking libraries fill
//! the async methods in with calls that never suspend.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, OnceLock, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tightloop::net::HighWaterMark;
use tightloop_benches::child::Child;
use tightloop_benches::machine::{cpu_time, pin};
use tightloop_benches::{Sample, Unit, percentile};

/// The routing id of a server whose client is a ROUTER too.
pub const SERVER: &[u8] = b"server";
/// The parts that come before the body of a multipart message.
pub const HEAD: [&[u8]; 3] = [b"some.service.name", b"request-0001", b""];
pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SERVER_SECRET: [u8; 32] = [1; 32];
pub const CLIENT_SECRET: [u8; 32] = [2; 32];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Over {
    Tcp,
    /// ipc, without any move to shared memory.
    IpcWire,
    Ipc,
    Inproc,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pattern {
    /// One way, as fast as it goes.
    Stream,
    RoundTrip,
    /// Each of `clients` sends `depth` requests, and then each takes its replies.
    Requests {
        clients: usize,
        depth: u64,
    },
    Broadcast {
        subscribers: usize,
    },
    /// A stream from each of `threads`, which has a socket of its own.
    Crowd {
        threads: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Router,
    Dealer,
    Pub,
    Sub,
    Req,
    Rep,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Job {
    pub over: Over,
    pub pattern: Pattern,
    pub size: usize,
    pub multipart: bool,
    pub client: Kind,
    /// The high-water mark, in messages.
    pub mark: u32,
    pub proxied: bool,
    pub curve: bool,
    pub one_core: bool,
    /// Even a tcp round trip has a core for each side.
    pub apart: bool,
}

impl Job {
    pub fn new(over: Over, pattern: Pattern, size: usize) -> Self {
        Self {
            over,
            pattern,
            size,
            multipart: false,
            client: Kind::Dealer,
            mark: HighWaterMark::default().messages as u32,
            proxied: false,
            curve: false,
            one_core: false,
            apart: false,
        }
    }

    /// Gives each side a core once it is set up. New threads often start on one core, and a sample is
    /// over before the scheduler parts them. Libraries' own threads stay free.
    fn pin(self, core: usize) {
        let sleepers_prefer_one = self.pattern == Pattern::RoundTrip && self.over == Over::Tcp;
        if self.apart || !self.one_core && !sleepers_prefer_one {
            pin(core);
        }
    }

    /// How many messages, and of what size, go untimed before a stream that may run through memory,
    /// so that no library pays for its pages in each short sample.
    fn warm_up(self) -> Option<(u64, usize)> {
        let size = self.size.max(16 << 10);
        let in_memory = matches!(self.over, Over::Ipc | Over::Inproc);
        (in_memory && self.pattern == Pattern::Stream).then_some(((20 << 20) / size as u64, size))
    }

    fn server(self) -> Kind {
        if self.client == Kind::Req { Kind::Rep } else { Kind::Router }
    }

    fn clients(self) -> usize {
        if let Pattern::Requests { clients, .. } = self.pattern { clients } else { 1 }
    }
}

pub trait Library: Sync + Sized {
    const NAME: &str;
    type Socket;

    /// What the two sides share, if they are in one process.
    fn new() -> Self;

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        without_suspending(work)
    }

    /// Lets a millisecond pass, and the library's tasks run.
    async fn pause() {
        thread::sleep(MILLISECOND);
    }

    /// Gives `bound` the endpoint that a client should use.
    async fn bind(
        &self,
        kind: Kind,
        job: Job,
        endpoint: &str,
        bound: impl FnOnce(String),
    ) -> Self::Socket;
    async fn connect(&self, kind: Kind, job: Job, endpoint: &str) -> Self::Socket;

    /// Starts a ROUTER-DEALER proxy on a thread, and returns its endpoint and what ends it.
    fn proxy(&self, _: Job, _server: &str) -> (String, Box<dyn FnOnce()>) {
        unreachable!("{} is in no row with a proxy", Self::NAME)
    }

    /// Sends a copy of `body`.
    async fn send(socket: &mut Self::Socket, job: &Job, body: &[u8]);
    /// Sends `count` bodies, with a call for each.
    async fn stream(socket: &mut Self::Socket, job: &Job, bodies: &Bodies, count: u64) {
        for number in 0..count {
            Self::send(socket, job, bodies.get(number)).await;
        }
    }
    /// For libraries that need telling.
    async fn flush(_: &mut Self::Socket) {}
    /// Receives 1 to `most` messages, and gives `tally` the body of each.
    async fn recv(socket: &mut Self::Socket, most: u64, tally: &mut Tally);
    /// As `recv`, and sends each back.
    async fn echo(socket: &mut Self::Socket, most: u64, tally: &mut Tally);
}

pub fn without_suspending<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("a blocking library suspended"),
    }
}

/// A runtime for the calling thread alone.
pub fn on_this_thread<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

/// Counts bodies, and reads a byte of each of their cache lines. Empty ones are only signals.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    count: u64,
    signals: u64,
    sum: u64,
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, body: &[u8]) {
        let Some(&last) = body.last() else { return self.signals += 1 };
        let mut sum = u64::from(last) + body.len() as u64;
        let mut at = 0;
        while at < body.len() {
            sum += u64::from(body[at]);
            at += 64;
        }
        (self.count, self.sum) = (self.count + 1, self.sum + sum);
    }

    fn check(&self, bodies: &Bodies, count: u64, streams: u64) {
        let mut expected = 0;
        for index in 0..count.min(VARIANTS) {
            let mut one = Self::default();
            one.add(bodies.get(index));
            expected += one.sum * (count - index).div_ceil(VARIANTS);
        }
        assert_eq!((self.count, self.sum), (count * streams, expected * streams));
    }
}

const VARIANTS: u64 = 4;

/// Overlapping windows of one buffer, which differ in every byte.
pub struct Bodies(Vec<u8>, usize);

impl Bodies {
    fn new(size: usize) -> Self {
        Self((1..=251).collect::<Vec<u8>>().repeat(size / 251 + 2), size)
    }

    #[inline(always)]
    pub fn get(&self, number: u64) -> &[u8] {
        &self.0[(number % VARIANTS) as usize * 64..][..self.1]
    }
}

async fn recv_until<L: Library>(socket: &mut L::Socket, count: u64, tally: &mut Tally) {
    while tally.count < count {
        L::recv(socket, count - tally.count, tally).await;
    }
}

/// An empty message there and back: all that came before it has been received.
async fn synchronise<L: Library>(socket: &mut L::Socket, job: &Job) {
    L::send(socket, job, &[]).await;
    L::flush(socket).await;
    L::recv(socket, 1, &mut Tally::default()).await;
}

/// Returns the CPU time that the process used meanwhile.
async fn serve<L: Library>(socket: &mut L::Socket, job: Job, n: u64) -> Duration {
    let (mut tally, bodies, clients) =
        (Tally::default(), Bodies::new(job.size), job.clients() as u64);
    while tally.signals < clients {
        L::echo(socket, 1, &mut tally).await;
    }
    job.pin(1);
    if let Some((count, _)) = job.warm_up() {
        let mut untimed = Tally::default();
        recv_until::<L>(socket, count, &mut untimed).await;
        L::echo(socket, 1, &mut untimed).await;
    }
    let cpu = cpu_time();
    if job.pattern == Pattern::Stream {
        recv_until::<L>(socket, n, &mut tally).await;
    }
    while tally.signals == clients {
        L::echo(socket, n + 1 - tally.count, &mut tally).await;
    }
    let cpu = cpu_time() - cpu;
    tally.check(&bodies, n / clients, clients);
    cpu
}

struct Measured {
    wall: Duration,
    cpu: Duration,
    round_trips: Vec<f64>,
}

async fn drive<L: Library>(library: &L, job: Job, endpoint: &str, n: u64) -> Measured {
    let (mut sockets, bodies, mut tally) = (Vec::new(), Bodies::new(job.size), Tally::default());
    for _ in 0..job.clients() {
        sockets.push(library.connect(job.client, job, endpoint).await);
    }
    for socket in &mut sockets {
        synchronise::<L>(socket, &job).await;
    }
    job.pin(0);
    if let Some((count, size)) = job.warm_up() {
        L::stream(&mut sockets[0], &job, &Bodies::new(size), count).await;
        synchronise::<L>(&mut sockets[0], &job).await;
    }
    let (mut round_trips, each) = (Vec::new(), n / sockets.len() as u64);
    let (start, cpu) = (Instant::now(), cpu_time());
    match job.pattern {
        Pattern::RoundTrip => {
            let mut sent = start;
            for number in 0..n {
                L::send(&mut sockets[0], &job, bodies.get(number)).await;
                L::recv(&mut sockets[0], 1, &mut tally).await;
                let now = Instant::now();
                round_trips.push((now - std::mem::replace(&mut sent, now)).as_nanos() as f64);
            }
        }
        Pattern::Requests { depth, .. } => {
            for first in (0..each).step_by(depth as usize) {
                for socket in &mut sockets {
                    for number in first..first + depth {
                        L::send(socket, &job, bodies.get(number)).await;
                    }
                    L::flush(socket).await;
                }
                for socket in &mut sockets {
                    recv_until::<L>(socket, tally.count + depth, &mut tally).await;
                }
            }
        }
        _ => L::stream(&mut sockets[0], &job, &bodies, n).await,
    }
    synchronise::<L>(&mut sockets[0], &job).await;
    let measured = Measured { wall: start.elapsed(), cpu: cpu_time() - cpu, round_trips };
    if job.pattern != Pattern::Stream {
        tally.check(&bodies, each, sockets.len() as u64);
    }
    measured
}

/// Keeps a runtime turning until the other side is done, so that the last message gets out.
async fn linger<L: Library>(done: impl Fn() -> bool) {
    while !done() {
        L::pause().await;
    }
}

/// The server of an ipc job, in its own process. It is killed once it has printed its CPU time.
pub fn child<L: Library>(job: Job, endpoint: &str, n: u64) {
    let library = L::new();
    library.run(async {
        let mut socket =
            library.bind(job.server(), job, endpoint, |bound| println!("{bound}")).await;
        println!("{}", serve::<L>(&mut socket, job, n).await.as_nanos());
        linger::<L>(|| false).await;
    });
}

pub fn measure<L: Library>(job: Job, n: u64) -> Sample {
    let (library, directory) = (L::new(), tempfile::tempdir().unwrap());
    let path = directory.path().display();
    let endpoint = match job.over {
        Over::Tcp => "tcp://127.0.0.1:0".to_owned(),
        Over::Inproc => format!("inproc://{path}"),
        Over::Ipc | Over::IpcWire => format!("ipc://{path}/socket"),
    };
    let (done, (publish, published)) = (AtomicBool::new(false), mpsc::channel());
    let is_done = || done.load(Ordering::Relaxed);
    let bound = move |endpoint| publish.send(endpoint).unwrap();
    let Measured { wall, cpu, mut round_trips } = match (job.pattern, job.over) {
        (Pattern::Broadcast { subscribers }, _) => {
            return broadcast(&library, job, &endpoint, subscribers, n).into();
        }
        (Pattern::Crowd { threads }, _) => {
            return crowd(&library, job, &endpoint, threads, n).into();
        }
        (_, Over::Ipc | Over::IpcWire) => {
            let mut server = Child::spawn(&[
                L::NAME,
                &serde_json::to_string(&job).unwrap(),
                &endpoint,
                &n.to_string(),
            ]);
            let mut measured = library.run(drive(&library, job, &server.line(), n));
            measured.cpu += Duration::from_nanos(server.line().parse().unwrap());
            measured
        }
        _ => thread::scope(|scope| {
            scope.spawn(|| {
                library.run(async {
                    let mut socket = library.bind(job.server(), job, &endpoint, bound).await;
                    serve::<L>(&mut socket, job, n).await;
                    linger::<L>(is_done).await;
                });
            });
            let server = published.recv().unwrap();
            let (front, stop) = job.proxied.then(|| library.proxy(job, &server)).unzip();
            let measured = library.run(drive(&library, job, &front.unwrap_or(server), n));
            stop.into_iter().for_each(|stop| stop());
            done.store(true, Ordering::Relaxed);
            measured
        }),
    };
    let sample = match job.pattern {
        Pattern::RoundTrip => Sample::each(percentile(&mut round_trips, 0.5)).with(
            "p99",
            Unit::Time,
            percentile(&mut round_trips, 0.99),
        ),
        _ => wall.into(),
    };
    sample.with("CPU", Unit::Percent, 100.0 * cpu.div_duration_f64(wall))
}

/// One thread publishes, and another serves all the subscribers in turn. `n` counts deliveries.
fn broadcast<L: Library>(
    library: &L,
    job: Job,
    endpoint: &str,
    subscribers: usize,
    n: u64,
) -> Duration {
    const TURN: u64 = 1000;
    let (bodies, each) = (Bodies::new(job.size), n / subscribers as u64);
    let (joined, done, (publish, published)) =
        (AtomicBool::new(false), AtomicBool::new(false), mpsc::channel());
    thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            library.run(async {
                let mut socket = library
                    .bind(Kind::Pub, job, endpoint, |bound| publish.send(bound).unwrap())
                    .await;
                while !joined.load(Ordering::Relaxed) {
                    L::send(&mut socket, &job, &[]).await;
                    L::pause().await;
                }
                job.pin(0);
                let start = Instant::now();
                L::stream(&mut socket, &job, &bodies, each).await;
                linger::<L>(|| done.load(Ordering::Relaxed)).await;
                start
            })
        });
        let end = library.run(async {
            let (endpoint, mut sockets) = (published.recv().unwrap(), Vec::new());
            for _ in 0..subscribers {
                sockets.push((library.connect(Kind::Sub, job, &endpoint).await, Tally::default()));
            }
            for (socket, tally) in &mut sockets {
                L::recv(socket, 1, tally).await;
            }
            job.pin(1);
            joined.store(true, Ordering::Relaxed);
            for first in (0..each).step_by(TURN as usize) {
                for (socket, tally) in &mut sockets {
                    recv_until::<L>(socket, each.min(first + TURN), tally).await;
                }
            }
            let end = Instant::now();
            sockets.iter().for_each(|(_, tally)| tally.check(&bodies, each, 1));
            end
        });
        done.store(true, Ordering::Relaxed);
        end - publisher.join().unwrap()
    })
}

/// Many threads, none pinned, stream to one ROUTER.
fn crowd<L: Library>(library: &L, job: Job, endpoint: &str, threads: usize, n: u64) -> Duration {
    let (bodies, each) = (Bodies::new(job.size), n / threads as u64);
    let (ready, done) = (Barrier::new(threads), AtomicBool::new(false));
    let start = OnceLock::new();
    let client = |endpoint: String| {
        library.run(async {
            let mut socket = library.connect(job.client, job, &endpoint).await;
            synchronise::<L>(&mut socket, &job).await;
            ready.wait();
            start.get_or_init(Instant::now);
            L::stream(&mut socket, &job, &bodies, each).await;
            linger::<L>(|| done.load(Ordering::Relaxed)).await;
        });
    };
    thread::scope(|scope| {
        let end = library.run(async {
            let start_all = |endpoint: String| {
                for endpoint in vec![endpoint; threads] {
                    scope.spawn(move || client(endpoint));
                }
            };
            let mut socket = library.bind(job.server(), job, endpoint, start_all).await;
            let mut tally = Tally::default();
            while tally.signals < threads as u64 {
                L::echo(&mut socket, 1, &mut tally).await;
            }
            recv_until::<L>(&mut socket, n, &mut tally).await;
            tally.check(&bodies, each, threads as u64);
            Instant::now()
        });
        done.store(true, Ordering::Relaxed);
        end - *start.wait()
    })
}
