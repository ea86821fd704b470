//! Names, servers and payloads for the tests.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tightloop_shm::{Client, Options, Server, Stopper};

pub const HANG: Duration = Duration::from_secs(60);

pub fn unique_name() -> String {
    static NAMES: AtomicU32 = AtomicU32::new(0);
    format!("test-{}-{}", std::process::id(), NAMES.fetch_add(1, Ordering::Relaxed))
}

pub fn pair() -> (Server, Client) {
    let name = unique_name();
    (Server::bind(&name).unwrap(), Client::connect(&name).unwrap())
}

/// Bytes that no shifted or mixed-up payload equals.
pub fn pattern(len: usize, seed: u64) -> Vec<u8> {
    let mut block = vec![0; len.min(4099)];
    fastrand::Rng::with_seed(seed).fill(&mut block);
    let mut bytes = block.repeat(len.div_ceil(4099));
    bytes.truncate(len);
    bytes
}

pub fn echo(server: &mut Server) {
    while let Ok(request) = server.recv() {
        let len = request.len();
        let _ = request.reply_with(len, |request, reply| reply.copy_from_slice(request));
    }
}

/// An echo server on a thread, until this is dropped.
pub struct Echo {
    pub name: String,
    stopper: Stopper,
    thread: Option<JoinHandle<()>>,
}

impl Echo {
    pub fn start(options: &Options) -> Self {
        let name = unique_name();
        let mut server = options.bind(&name).unwrap();
        Self {
            name,
            stopper: server.stopper(),
            thread: Some(thread::spawn(move || echo(&mut server))),
        }
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.name).unwrap()
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        self.stopper.stop();
        self.thread.take().unwrap().join().unwrap();
    }
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG, "it never came true");
        thread::sleep(Duration::from_millis(1));
    }
}
