//! Sockets through their public API, over every transport.
#![cfg(not(tightloop_loom))]

mod backpressure;
mod closing;
mod endpoints;
mod hostile;
mod messages;
mod patterns;
mod routing;
mod security;
#[cfg(feature = "tokio")]
mod tasks;
mod waiting;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tightloop_net::kind::{Kind, Receives};
use tightloop_net::*;

/// Only a guard against hangs.
const LONG: Duration = Duration::from_secs(30);
/// For waits that are meant to run out.
const SHORT: Duration = Duration::from_millis(30);

/// One way of connecting sockets.
struct Net {
    transport: Transport,
    directory: TempDir,
}

impl Net {
    fn new(transport: Transport) -> Self {
        Self { transport, directory: TempDir::new().unwrap() }
    }

    fn options(&self) -> Options {
        Options::new().shared_memory(self.transport != Transport::Ipc).linger(SHORT)
    }

    /// Options under which queues fill soon.
    fn tight(&self) -> Options {
        let mark = HighWaterMark::messages(8);
        self.options().send_high_water_mark(mark).recv_high_water_mark(mark)
    }

    fn endpoint(&self) -> String {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        match self.transport {
            // An address of its own, so that a port which is let go is not taken by another test.
            Transport::Tcp if cfg!(target_os = "linux") => {
                format!("tcp://127.7.{}.{}:*", number / 250, 1 + number % 250)
            }
            Transport::Tcp => "tcp://127.0.0.1:*".into(),
            Transport::Inproc => format!("inproc://{number}"),
            _ => format!("ipc://{}/{number}", self.directory.path().display()),
        }
    }

    /// An endpoint that nothing is bound to yet.
    fn vacant(&self) -> Endpoint {
        self.bound::<kind::Pair>(self.options()).1
    }

    fn bound<K: Kind>(&self, options: Options) -> (Socket<K>, Endpoint) {
        let socket = Socket::with(options).unwrap();
        let endpoint = socket.bind(self.endpoint()).unwrap();
        (socket, endpoint)
    }

    /// A new socket, once both it and `server` know of their connection.
    fn join<K: Kind>(
        &self,
        server: &Socket<impl Kind>,
        endpoint: &Endpoint,
        options: Options,
    ) -> Socket<K> {
        let client = Socket::with(options).unwrap();
        let events = [server.events(), client.events()];
        client.connect(endpoint).unwrap();
        for mut events in events {
            assert_eq!(connected(&mut events).transport(), self.transport);
        }
        client
    }

    fn pair<S: Kind, C: Kind>(&self, options: Options) -> (Socket<S>, Socket<C>) {
        let (server, endpoint) = self.bound(options.clone());
        let client = self.join(&server, &endpoint, options);
        (server, client)
    }
}

/// Makes a test of each function for each transport.
macro_rules! on_every_transport {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::{Net, Transport};

            #[test]
            fn tcp() {
                super::$test(&Net::new(Transport::Tcp));
            }

            #[test]
            #[cfg(unix)]
            fn ipc() {
                super::$test(&Net::new(Transport::Ipc));
            }

            #[test]
            #[cfg(target_os = "linux")]
            fn shared_memory() {
                super::$test(&Net::new(Transport::SharedMemory));
            }

            #[test]
            fn inproc() {
                super::$test(&Net::new(Transport::Inproc));
            }
        }
    )*};
}
use on_every_transport;

fn next<K: Receives>(socket: &mut Socket<K>) -> Received<'_, K> {
    socket.recv_timeout(LONG).unwrap()
}

fn await_event<T>(events: &mut Events, mut pick: impl FnMut(Event) -> Option<T>) -> T {
    std::iter::repeat_with(|| pick(events.recv_timeout(LONG).unwrap())).flatten().next().unwrap()
}

fn connected(events: &mut Events) -> Peer {
    await_event(events, |event| if let Event::Connected(peer) = event { Some(peer) } else { None })
}

/// Why the next connection ended or failed its handshake.
fn ended(events: &mut Events) -> Reason {
    await_event(events, |event| match event {
        Event::Disconnected { reason, .. } | Event::HandshakeFailed { reason, .. } => Some(reason),
        _ => None,
    })
}

fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + LONG;
    while !holds() {
        assert!(Instant::now() < deadline, "the condition never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// `len` bytes that depend on `number`.
fn numbered(number: usize, len: usize) -> Vec<u8> {
    let mut bytes = [&(number as u32).to_le_bytes()[..], b"pad"].concat().repeat(len.div_ceil(7));
    bytes.truncate(len);
    bytes
}

/// Sends numbered 10 kB messages until there is no room for a while, and returns how many.
fn fill(mut send: impl FnMut(&[u8]) -> Result<(), SendError>) -> usize {
    let refused = |&number: &usize| {
        let outcome = send(&numbered(number, 10_000));
        assert!(matches!(outcome, Ok(()) | Err(SendError::Timeout)), "{outcome:?}");
        outcome.is_err()
    };
    (0..20_000).find(refused).expect("the queue never filled")
}
