//! omq: async on a current-thread runtime with batched receives, or blocking and spinning for inproc.

use std::time::Duration;

use omq_tokio::options::WorkloadProfile;
use omq_tokio::{
    Context, CurveKeypair, CurveSecretKey, Message, Options, Payload, Socket, SocketType, blocking,
};

use crate::workload::*;

const TYPES: [SocketType; 6] = [
    SocketType::Router,
    SocketType::Dealer,
    SocketType::Pub,
    SocketType::Sub,
    SocketType::Req,
    SocketType::Rep,
];
const BATCH: u64 = 1024;

fn options(job: Job, binds: bool) -> Options {
    let mut options = Options::default()
        .send_hwm(job.mark)
        .recv_hwm(job.mark)
        .router_mandatory(true)
        .recv_batching(true);
    options.xpub_nodrop = true;
    if matches!(job.pattern, Pattern::RoundTrip | Pattern::Requests { depth: 1, .. }) {
        options = options.workload_profile(WorkloadProfile::Latency);
    }
    let [server, client] = [SERVER_SECRET, CLIENT_SECRET].map(|secret| {
        let secret = CurveSecretKey::from_bytes(secret);
        CurveKeypair { public: secret.derive_public(), secret }
    });
    match (job.curve, binds) {
        (false, _) => options,
        (true, true) => options.curve_server(server),
        (true, false) => options.curve_client(client, server.public),
    }
}

#[inline]
fn message(job: &Job, body: &[u8]) -> Message {
    match job.multipart {
        true => Message::multipart_payloads(super::parts(job, body).map(Payload::from_slice)),
        false => Message::from_slice(body),
    }
}

#[inline]
fn body(message: &Message) -> &[u8] {
    message.part_slice(message.len() - 1).unwrap()
}

pub struct Async<const SHM: bool>;

pub type Omq = Async<false>;
pub type OmqShm = Async<true>;

impl<const SHM: bool> Library for Async<SHM> {
    const NAME: &str = if SHM { "omq shm" } else { "omq-tokio" };
    type Socket = (Socket, Vec<Message>);

    fn new() -> Self {
        Self
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        on_this_thread(work)
    }

    async fn pause() {
        tokio::time::sleep(MILLISECOND).await;
    }

    async fn bind(
        &self,
        kind: Kind,
        job: Job,
        endpoint: &str,
        bound: impl FnOnce(String),
    ) -> Self::Socket {
        let socket = Socket::new(TYPES[kind as usize], options(job, true));
        let endpoint = if SHM { endpoint.replace("ipc:", "shm:") } else { endpoint.to_owned() };
        bound(socket.bind(&*endpoint).await.unwrap().to_string());
        (socket, Vec::new())
    }

    async fn connect(&self, kind: Kind, job: Job, endpoint: &str) -> Self::Socket {
        let socket = Socket::new(TYPES[kind as usize], options(job, false));
        if kind == Kind::Sub {
            socket.subscribe("").await.unwrap();
        }
        socket.connect(endpoint).await.unwrap();
        (socket, Vec::new())
    }

    async fn send((socket, _): &mut Self::Socket, job: &Job, body: &[u8]) {
        socket.send(message(job, body)).await.unwrap();
    }

    async fn recv((socket, batch): &mut Self::Socket, most: u64, tally: &mut Tally) {
        if most == 1 {
            return tally.add(body(&socket.recv().await.unwrap()));
        }
        socket.recv_many_into(most.min(BATCH) as usize, batch).await.unwrap();
        batch.drain(..).for_each(|message| tally.add(body(&message)));
    }

    async fn echo((socket, batch): &mut Self::Socket, most: u64, tally: &mut Tally) {
        socket.recv_many_into(most.min(BATCH) as usize, batch).await.unwrap();
        for message in batch.drain(..) {
            tally.add(body(&message));
            socket.send(message).await.unwrap();
        }
    }
}

pub struct OmqInproc(Context);

impl OmqInproc {
    fn socket(&self, kind: Kind, job: Job) -> blocking::Socket {
        self.0.blocking_socket(
            TYPES[kind as usize],
            options(job, false).recv_spin(Duration::from_micros(50)),
        )
    }
}

impl Library for OmqInproc {
    const NAME: &str = Omq::NAME;
    type Socket = (blocking::Socket, Vec<Message>);

    fn new() -> Self {
        Self(Context::new())
    }

    async fn bind(
        &self,
        kind: Kind,
        job: Job,
        endpoint: &str,
        bound: impl FnOnce(String),
    ) -> Self::Socket {
        let socket = self.socket(kind, job);
        bound(socket.bind(endpoint).unwrap().to_string());
        (socket, Vec::new())
    }

    async fn connect(&self, kind: Kind, job: Job, endpoint: &str) -> Self::Socket {
        let socket = self.socket(kind, job);
        socket.connect(endpoint).unwrap();
        (socket, Vec::new())
    }

    async fn send((socket, _): &mut Self::Socket, job: &Job, body: &[u8]) {
        socket.send(message(job, body)).unwrap();
    }

    async fn recv((socket, batch): &mut Self::Socket, most: u64, tally: &mut Tally) {
        if most == 1 {
            return tally.add(body(&socket.recv().unwrap()));
        }
        socket.recv_many_into(most.min(BATCH) as usize, batch).unwrap();
        batch.drain(..).for_each(|message| tally.add(body(&message)));
    }

    async fn echo((socket, _): &mut Self::Socket, _: u64, tally: &mut Tally) {
        let message = socket.recv().unwrap();
        tally.add(body(&message));
        socket.send(message).unwrap();
    }
}
