//! tightloop, through its blocking and its tokio API.

use std::thread;
use std::time::Duration;

use tightloop::net::{
    self, Context, Dealer, HighWaterMark, Options, Parts, Payload, Proxy, Pub, Rep, Req, Router,
    SecretKey, Security, Stop, Sub, kind,
};
use tightloop_benches::catalog::OURS;

use crate::workload::*;

/// Each side of a stream is a thread or a task.
pub struct Tightloop<const SENDING_TASK: bool, const RECEIVING_TASK: bool>(Context);

pub type Blocking = Tightloop<false, false>;
pub type Async = Tightloop<true, true>;
pub type ThreadToTask = Tightloop<false, true>;

pub enum Socket {
    Router(Router),
    Dealer(Dealer),
    Pub(Pub),
    Sub(Sub),
    Req(Req),
    Rep(Rep),
}

/// The defaults, but for what the row is about.
fn options(job: Job, binds: bool) -> Options {
    let server = SecretKey::from(SERVER_SECRET);
    let security = match (job.curve, binds) {
        (false, _) => Security::null(),
        (true, true) => Security::curve_server_for_any_key(server),
        (true, false) => Security::curve_client(CLIENT_SECRET.into(), server.public_key()),
    };
    let mark = HighWaterMark::messages(job.mark as usize);
    // Everything has arrived by the time a socket is dropped.
    Options::new()
        .security(security)
        .shared_memory(job.over != Over::IpcWire)
        .send_high_water_mark(mark)
        .recv_high_water_mark(mark)
        .lossless(true)
        .linger(Duration::ZERO)
}

#[inline(always)]
fn body(parts: &Parts) -> &[u8] {
    parts.iter().last().unwrap()
}

macro_rules! call {
    ($task:ident, $socket:ident.$blocking:ident | $suspending:ident($($argument:expr),*)) => {
        if $task { $socket.$suspending($($argument),*).await } else { $socket.$blocking($($argument),*) }.unwrap()
    };
}

impl<const SENDING_TASK: bool, const RECEIVING_TASK: bool> Tightloop<SENDING_TASK, RECEIVING_TASK> {
    #[inline(always)]
    async fn send_parts(socket: &mut Socket, parts: &(impl Payload + ?Sized)) {
        match socket {
            Socket::Dealer(dealer) => call!(SENDING_TASK, dealer.send | send_async(parts)),
            Socket::Router(router) => {
                call!(SENDING_TASK, router.send_to | send_to_async(SERVER, parts))
            }
            Socket::Pub(publisher) => call!(SENDING_TASK, publisher.send | send_async(parts)),
            Socket::Req(req) => call!(SENDING_TASK, req.send | send_async(parts)),
            Socket::Sub(_) | Socket::Rep(_) => unreachable!(),
        }
    }
}

impl<const SENDING_TASK: bool, const RECEIVING_TASK: bool> Library
    for Tightloop<SENDING_TASK, RECEIVING_TASK>
{
    const NAME: &str = match (SENDING_TASK, RECEIVING_TASK) {
        (false, false) => OURS,
        (false, true) => "tightloop, a thread to a task",
        (true, _) => "tightloop async",
    };
    type Socket = Socket;

    fn new() -> Self {
        Self(Context::new().unwrap())
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        if RECEIVING_TASK { on_this_thread(work) } else { without_suspending(work) }
    }

    async fn bind(
        &self,
        kind: Kind,
        job: Job,
        endpoint: &str,
        bound: impl FnOnce(String),
    ) -> Socket {
        fn listen<K: kind::Kind>(
            options: Options,
            endpoint: &str,
            bound: impl FnOnce(String),
        ) -> net::Socket<K> {
            let socket = net::Socket::with(options).unwrap();
            bound(socket.bind(endpoint).unwrap().to_string());
            socket
        }
        let options = options(job, true).context(&self.0);
        match kind {
            Kind::Pub => Socket::Pub(listen(options, endpoint, bound)),
            Kind::Rep => Socket::Rep(listen(options, endpoint, bound)),
            _ => Socket::Router(listen(options, endpoint, bound)),
        }
    }

    async fn connect(&self, kind: Kind, job: Job, endpoint: &str) -> Socket {
        let options = options(job, false).context(&self.0);
        match kind {
            Kind::Router => {
                let router = Router::with(options).unwrap();
                router.connect_as(endpoint, SERVER).unwrap();
                Socket::Router(router)
            }
            Kind::Sub => {
                let mut subscriber = Sub::with(options).unwrap();
                subscriber.subscribe("");
                subscriber.connect(endpoint).unwrap();
                Socket::Sub(subscriber)
            }
            Kind::Req => {
                let req = Req::with(options).unwrap();
                req.connect(endpoint).unwrap();
                Socket::Req(req)
            }
            _ => {
                let dealer = Dealer::with(options).unwrap();
                dealer.connect(endpoint).unwrap();
                Socket::Dealer(dealer)
            }
        }
    }

    fn proxy(&self, job: Job, server: &str) -> (String, Box<dyn FnOnce()>) {
        let options = options(job, false).context(&self.0);
        let (mut front, mut back) =
            (Router::with(options.clone()).unwrap(), Dealer::with(options).unwrap());
        let (endpoint, stop) = (front.bind("tcp://127.0.0.1:*").unwrap(), Stop::new());
        back.connect(server).unwrap();
        let stopped = stop.clone();
        let proxy = thread::spawn(move || Proxy::new(&mut front, &mut back).run(&stopped));
        let stop = move || {
            stop.stop();
            assert_eq!(proxy.join().unwrap().undeliverable, 0);
        };
        (endpoint.to_string(), Box::new(stop))
    }

    #[inline(always)]
    async fn send(socket: &mut Socket, job: &Job, body: &[u8]) {
        if job.multipart {
            Self::send_parts(socket, &(HEAD, body)).await;
        } else {
            Self::send_parts(socket, body).await;
        }
    }

    /// A program knows its socket's type, and choosing by it costs about as much as a send.
    async fn stream(socket: &mut Socket, job: &Job, bodies: &Bodies, count: u64) {
        match socket {
            Socket::Dealer(dealer) if !job.multipart => {
                for number in 0..count {
                    call!(SENDING_TASK, dealer.send | send_async(bodies.get(number)));
                }
            }
            _ => {
                for number in 0..count {
                    Self::send(socket, job, bodies.get(number)).await;
                }
            }
        }
    }

    async fn recv(socket: &mut Socket, most: u64, tally: &mut Tally) {
        macro_rules! each {
            ($task:ident, $socket:ident) => {
                for _ in 0..most {
                    tally.add(body(&call!($task, $socket.recv | recv_async())));
                }
            };
        }
        match socket {
            Socket::Router(router) => each!(RECEIVING_TASK, router),
            Socket::Sub(subscriber) => each!(RECEIVING_TASK, subscriber),
            Socket::Dealer(dealer) => each!(SENDING_TASK, dealer),
            Socket::Req(req) => each!(SENDING_TASK, req),
            Socket::Pub(_) | Socket::Rep(_) => unreachable!(),
        }
    }

    async fn echo(socket: &mut Socket, most: u64, tally: &mut Tally) {
        for _ in 0..most {
            match socket {
                Socket::Router(router) => {
                    let request = call!(RECEIVING_TASK, router.recv | recv_async());
                    tally.add(body(&request));
                    call!(RECEIVING_TASK, request.reply | reply_async(&request));
                }
                Socket::Rep(rep) => {
                    let request = call!(RECEIVING_TASK, rep.recv | recv_async());
                    let parts = request.parts();
                    tally.add(body(parts));
                    request.reply(parts).unwrap();
                }
                _ => unreachable!(),
            }
        }
    }
}
