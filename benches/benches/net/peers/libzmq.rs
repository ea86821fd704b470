//! libzmq, with one reused message and one I/O thread.

use std::thread;

use zmq::{Context, Message, SNDMORE, Socket};

use crate::workload::*;

pub struct Libzmq(Context);

impl Libzmq {
    fn socket(&self, kind: Kind, job: Job) -> Socket {
        let types = [zmq::ROUTER, zmq::DEALER, zmq::PUB, zmq::SUB, zmq::REQ, zmq::REP];
        let socket = self.0.socket(types[kind as usize]).unwrap();
        socket.set_linger(0).unwrap();
        socket.set_rcvhwm(job.mark as i32).unwrap();
        // The binding lacks XPUB_NODROP, so only no limit keeps a publisher from dropping.
        socket.set_sndhwm(if kind == Kind::Pub { 0 } else { job.mark as i32 }).unwrap();
        match kind {
            Kind::Router => socket.set_router_mandatory(true).unwrap(),
            Kind::Sub => socket.set_subscribe(b"").unwrap(),
            _ => {}
        }
        socket
    }
}

impl Library for Libzmq {
    const NAME: &str = "libzmq";
    type Socket = (Socket, Message);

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
        socket.set_identity(SERVER).unwrap();
        socket.bind(endpoint).unwrap();
        bound(socket.get_last_endpoint().unwrap().unwrap());
        (socket, Message::new())
    }

    async fn connect(&self, kind: Kind, job: Job, endpoint: &str) -> Self::Socket {
        let socket = self.socket(kind, job);
        socket.connect(endpoint).unwrap();
        (socket, Message::new())
    }

    fn proxy(&self, job: Job, server: &str) -> (String, Box<dyn FnOnce()>) {
        let [mut front, mut back] = [Kind::Router, Kind::Dealer].map(|kind| self.socket(kind, job));
        let [mut control, stop] = [(); 2].map(|()| self.0.socket(zmq::PAIR).unwrap());
        front.bind("tcp://127.0.0.1:*").unwrap();
        back.connect(server).unwrap();
        control.bind("inproc://control").unwrap();
        stop.connect("inproc://control").unwrap();
        let endpoint = front.get_last_endpoint().unwrap().unwrap();
        let proxy =
            thread::spawn(move || zmq::proxy_steerable(&mut front, &mut back, &mut control));
        let stop = move || {
            stop.send("TERMINATE", 0).unwrap();
            proxy.join().unwrap().unwrap();
        };
        (endpoint, Box::new(stop))
    }

    async fn send((socket, _): &mut Self::Socket, job: &Job, body: &[u8]) {
        let mut parts = super::parts(job, body).peekable();
        while let Some(part) = parts.next() {
            // A ROUTER knows its peer only after the handshake.
            while let Err(error) =
                socket.send(part, if parts.peek().is_some() { SNDMORE } else { 0 })
            {
                assert_eq!(error, zmq::Error::EHOSTUNREACH);
                Self::pause().await;
                socket.get_events().unwrap();
            }
        }
    }

    async fn recv((socket, part): &mut Self::Socket, _: u64, tally: &mut Tally) {
        while socket.recv(part, 0).map(|()| part.get_more()).unwrap() {}
        tally.add(part);
    }

    async fn echo((socket, _): &mut Self::Socket, _: u64, tally: &mut Tally) {
        loop {
            let part = socket.recv_msg(0).unwrap();
            if !part.get_more() {
                tally.add(&part);
                return socket.send(part, 0).unwrap();
            }
            socket.send(part, SNDMORE).unwrap();
        }
    }
}
