//! A user's crate: a small metering service whose own concurrency is model-checked over tightloop's.
//!
//! `RUSTFLAGS="--cfg tightloop_loom" cargo test -p tightloop-loom-example --test loom`

use std::io;

use tightloop::ring::{broadcast, spsc};
// The shim is std's in an ordinary build, and loom's in a model.
use tightloop::sync::shim::atomic::{AtomicU64, Ordering::Relaxed};
use tightloop::task::channel::{Receiver, Sender};
use tightloop::task::select;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

/// A sum that many threads add to.
#[derive(Debug, Default)]
pub struct Total(AtomicU64);

impl Total {
    /// Adds `amount`.
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    /// The planted race: another thread's addition can fall between the load and the store.
    pub fn add_racily(&self, amount: u64) {
        self.0.store(self.0.load(Relaxed) + amount, Relaxed);
    }

    /// The sum so far.
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Copies readings from a sensor's ring to every listener, until either side goes.
pub fn fan_out(mut sensor: spsc::Reader<u64>, mut listeners: broadcast::Writer<u64>) {
    while sensor.pop().is_ok_and(|reading| listeners.push(reading).is_ok()) {}
}

/// Records readings until told to stop, and then those that were already accepted.
pub fn collect(readings: &Receiver<u64>, stop: &Receiver<()>, record: impl Fn(u64)) {
    while let Some(reading) = select! {
        recv(readings) -> reading => reading.ok(),
        recv(stop) -> _stop => None,
    } {
        record(reading);
    }
    readings.close();
    readings.iter().for_each(record);
}

/// Submits readings until one is refused, and returns the sum of those accepted.
pub async fn submit(readings: &[u64], collector: &Sender<u64>) -> u64 {
    let mut accepted = 0;
    for &reading in readings {
        if collector.send_async(reading).await.is_err() {
            break;
        }
        accepted += reading;
    }
    accepted
}

/// Submits one reading from a connection. No model runs this, but it still compiles beside them, which
/// it would not under plain `--cfg loom`.
pub async fn submit_from(mut stream: TcpStream, collector: &Sender<u64>) -> io::Result<u64> {
    Ok(submit(&[stream.read_u64().await?], collector).await)
}
