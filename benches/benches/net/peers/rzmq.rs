//! rzmq on a multi-threaded runtime, as its own benchmarks run it.

use rzmq::socket::options::*;
use rzmq::{Context, Msg, Socket, SocketType};
use tightloop::net::SecretKey;
use tokio::runtime::Runtime;

use crate::workload::*;

pub struct Rzmq {
    context: Context,
    runtime: Runtime,
}

impl Rzmq {
    async fn socket(&self, kind: Kind, job: Job, binds: bool) -> Socket {
        let types = [SocketType::Router, SocketType::Dealer, SocketType::Pub, SocketType::Sub];
        let socket = self.context.socket(types[kind as usize]).unwrap();
        let mut numbers = vec![(SNDHWM, job.mark as i32), (RCVHWM, job.mark as i32), (LINGER, 0)];
        let mut texts = Vec::new();
        match kind {
            Kind::Router => numbers.extend([(AUTO_DELIMITER, 0), (ROUTER_MANDATORY, 1)]),
            Kind::Dealer => numbers.push((AUTO_DELIMITER, 0)),
            Kind::Pub => numbers.push((XPUB_NODROP, 1)),
            Kind::Sub => texts.push((SUBSCRIBE, &[][..])),
            Kind::Req | Kind::Rep => unreachable!(),
        }
        let server = SecretKey::from(SERVER_SECRET).public_key();
        if job.curve && binds {
            numbers.push((CURVE_SERVER, 1));
            texts.push((CURVE_SECRET_KEY, &SERVER_SECRET));
        } else if job.curve {
            texts.extend([
                (CURVE_SECRET_KEY, &CLIENT_SECRET[..]),
                (CURVE_SERVER_KEY, server.as_bytes()),
            ]);
        }
        for (option, number) in numbers {
            socket.set_option(option, number).await.unwrap();
        }
        for (option, text) in texts {
            socket.set_option(option, text).await.unwrap();
        }
        socket
    }
}

fn body(parts: &[Msg]) -> &[u8] {
    parts.last().unwrap().data().unwrap_or_default()
}

impl Library for Rzmq {
    const NAME: &str = "rzmq";
    type Socket = Socket;

    fn new() -> Self {
        let runtime = Runtime::new().unwrap();
        Self { context: runtime.block_on(async { Context::new() }).unwrap(), runtime }
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    async fn bind(
        &self,
        kind: Kind,
        job: Job,
        endpoint: &str,
        bound: impl FnOnce(String),
    ) -> Socket {
        let socket = self.socket(kind, job, true).await;
        socket.bind(endpoint).await.unwrap();
        bound(match job.over {
            Over::Tcp => {
                String::from_utf8(socket.get_option(LAST_ENDPOINT).await.unwrap()).unwrap()
            }
            _ => endpoint.to_owned(),
        });
        socket
    }

    async fn connect(&self, kind: Kind, job: Job, endpoint: &str) -> Socket {
        let socket = self.socket(kind, job, false).await;
        socket.connect(endpoint).await.unwrap();
        socket
    }

    async fn send(socket: &mut Socket, _: &Job, body: &[u8]) {
        socket.send(Msg::from_vec(body.to_vec())).await.unwrap();
    }

    async fn recv(socket: &mut Socket, _: u64, tally: &mut Tally) {
        tally.add(body(&socket.recv_multipart().await.unwrap()));
    }

    async fn echo(socket: &mut Socket, _: u64, tally: &mut Tally) {
        let parts = socket.recv_multipart().await.unwrap();
        tally.add(body(&parts));
        socket.send_multipart(parts).await.unwrap();
    }
}
