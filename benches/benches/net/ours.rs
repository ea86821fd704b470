//! tightloop, through its blocking and its tokio API.

use std::time::Duration;

use tightloop::net::{
    Context, Dealer, Options, Parts, Payload, Pub, Router, SecretKey, Security, Sub,
};
use tightloop_benches::catalog::OURS;

use crate::workload::*;

pub struct Tightloop<const ASYNC: bool>(Context);

pub type Blocking = Tightloop<false>;
pub type Async = Tightloop<true>;

pub enum Socket {
    Router(Router),
    Dealer(Dealer),
    Pub(Pub),
    Sub(Sub),
}

/// The defaults, but for what the row is about.
fn options(job: Job, binds: bool) -> Options {
    let server = SecretKey::from(SERVER_SECRET);
    let security = match (job.curve, binds) {
        (false, _) => Security::null(),
        (true, true) => Security::curve_server_for_any_key(server),
        (true, false) => Security::curve_client(CLIENT_SECRET.into(), server.public_key()),
    };
    // Everything has arrived by the time a socket is dropped.
    Options::new()
        .security(security)
        .shared_memory(job.over != Over::IpcWire)
        .lossless(true)
        .linger(Duration::ZERO)
}

#[inline(always)]
fn body(parts: &Parts) -> &[u8] {
    parts.iter().last().unwrap()
}

macro_rules! call {
    ($socket:ident.$blocking:ident | $suspending:ident($($argument:expr),*)) => {
        if ASYNC { $socket.$suspending($($argument),*).await } else { $socket.$blocking($($argument),*) }.unwrap()
    };
}

impl<const ASYNC: bool> Tightloop<ASYNC> {
    #[inline(always)]
    async fn send_parts(socket: &Socket, parts: &(impl Payload + ?Sized)) {
        match socket {
            Socket::Dealer(dealer) => call!(dealer.send | send_async(parts)),
            Socket::Router(router) => call!(router.send_to | send_to_async(SERVER, parts)),
            Socket::Pub(publisher) => call!(publisher.send | send_async(parts)),
            Socket::Sub(_) => unreachable!(),
        }
    }
}

impl<const ASYNC: bool> Library for Tightloop<ASYNC> {
    const NAME: &str = if ASYNC { "tightloop async" } else { OURS };
    type Socket = Socket;

    fn new() -> Self {
        Self(Context::new().unwrap())
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        if ASYNC { on_this_thread(work) } else { without_suspending(work) }
    }

    async fn bind(
        &self,
        kind: Kind,
        job: Job,
        endpoint: &str,
        bound: impl FnOnce(String),
    ) -> Socket {
        if kind == Kind::Pub {
            let publisher = Pub::with(options(job, true).context(&self.0)).unwrap();
            bound(publisher.bind(endpoint).unwrap().to_string());
            return Socket::Pub(publisher);
        }
        let router = Router::with(options(job, true).context(&self.0)).unwrap();
        bound(router.bind(endpoint).unwrap().to_string());
        Socket::Router(router)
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
            _ => {
                let dealer = Dealer::with(options).unwrap();
                dealer.connect(endpoint).unwrap();
                Socket::Dealer(dealer)
            }
        }
    }

    #[inline(always)]
    async fn send(socket: &mut Socket, job: &Job, body: &[u8]) {
        if job.multipart {
            Self::send_parts(socket, &(HEAD, body)).await;
        } else {
            Self::send_parts(socket, body).await;
        }
    }

    async fn recv(socket: &mut Socket, most: u64, tally: &mut Tally) {
        for _ in 0..most {
            tally.add(body(match socket {
                Socket::Router(router) => call!(router.recv | recv_async()).parts(),
                Socket::Dealer(dealer) => call!(dealer.recv | recv_async()).parts(),
                Socket::Sub(subscriber) => call!(subscriber.recv | recv_async()).parts(),
                Socket::Pub(_) => unreachable!(),
            }));
        }
    }

    async fn echo(socket: &mut Socket, most: u64, tally: &mut Tally) {
        let Socket::Router(router) = socket else { unreachable!() };
        for _ in 0..most {
            let request = call!(router.recv | recv_async());
            tally.add(body(&request));
            call!(request.reply | reply_async(&request));
        }
    }
}
