//! monocoque on io_uring, coalescing writes up to 128 KiB and reading 64 KiB at a time.

use bytes::Bytes;
use monocoque::SocketOptions;
use monocoque::rt::{LocalRuntime, TcpListener, TcpStream, UnixListener, UnixStream};
use monocoque::zmq::{DealerSocket, RouterSocket};

use crate::workload::*;

pub struct Monocoque;

pub enum Socket {
    TcpDealer(DealerSocket),
    TcpRouter(RouterSocket),
    IpcDealer(DealerSocket<UnixStream>),
    IpcRouter(RouterSocket<UnixStream>),
}

macro_rules! any {
    ($socket:expr, |$inner:ident| $body:expr) => {
        match $socket {
            Socket::TcpDealer($inner) => $body,
            Socket::TcpRouter($inner) => $body,
            Socket::IpcDealer($inner) => $body,
            Socket::IpcRouter($inner) => $body,
        }
    };
}

fn options(job: Job) -> SocketOptions {
    SocketOptions::default()
        .with_write_coalescing(job.pattern != Pattern::RoundTrip)
        .with_write_coalesce_threshold(128 << 10)
        .with_read_buffer_size(64 << 10)
}

impl Library for Monocoque {
    const NAME: &str = "monocoque";
    type Socket = (Socket, Vec<Bytes>);

    fn new() -> Self {
        Self
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        LocalRuntime::new().unwrap().block_on(work)
    }

    async fn bind(
        &self,
        _: Kind,
        job: Job,
        endpoint: &str,
        bound: impl FnOnce(String),
    ) -> Self::Socket {
        let address = endpoint.split_once("://").unwrap().1;
        let socket = if job.over == Over::Tcp {
            let listener = TcpListener::bind(address).await.unwrap();
            bound(format!("tcp://{}", listener.local_addr().unwrap()));
            let stream = listener.accept().await.unwrap().0;
            Socket::TcpRouter(
                RouterSocket::from_tcp_with_options(stream, options(job)).await.unwrap(),
            )
        } else {
            let listener = UnixListener::bind(address).await.unwrap();
            bound(endpoint.to_owned());
            let stream = listener.accept().await.unwrap().0;
            Socket::IpcRouter(
                RouterSocket::from_unix_stream_with_options(stream, options(job)).await.unwrap(),
            )
        };
        (socket, Vec::new())
    }

    async fn connect(&self, _: Kind, job: Job, endpoint: &str) -> Self::Socket {
        let address = endpoint.split_once("://").unwrap().1;
        let socket = if job.over == Over::Tcp {
            let stream = TcpStream::connect(address).await.unwrap();
            Socket::TcpDealer(
                DealerSocket::from_tcp_with_options(stream, options(job)).await.unwrap(),
            )
        } else {
            let stream = UnixStream::connect(address).await.unwrap();
            Socket::IpcDealer(
                DealerSocket::from_unix_stream_with_options(stream, options(job)).await.unwrap(),
            )
        };
        (socket, Vec::new())
    }

    async fn send((socket, _): &mut Self::Socket, job: &Job, body: &[u8]) {
        let parts = match job.multipart {
            true => super::parts(job, body).map(Bytes::copy_from_slice).collect(),
            false => vec![Bytes::copy_from_slice(body)],
        };
        any!(socket, |socket| socket.send(parts).await).unwrap();
    }

    async fn flush((socket, _): &mut Self::Socket) {
        any!(socket, |socket| socket.flush().await).unwrap();
    }

    async fn recv((socket, parts): &mut Self::Socket, _: u64, tally: &mut Tally) {
        assert!(any!(socket, |socket| socket.try_recv_into(parts).unwrap()
            || socket.recv_into(parts).await.unwrap()));
        tally.add(parts.last().unwrap());
    }

    async fn echo(both: &mut Self::Socket, most: u64, tally: &mut Tally) {
        Self::recv(both, 1, tally).await;
        let (socket, parts) = both;
        for left in (0..most).rev() {
            any!(&mut *socket, |socket| socket.send(std::mem::take(parts)).await).unwrap();
            if left == 0 || !any!(&mut *socket, |socket| socket.try_recv_into(parts)).unwrap() {
                break;
            }
            tally.add(parts.last().unwrap());
        }
        Self::flush(both).await;
    }
}
