//! Tools that the test programs share.
#![allow(dead_code, reason = "each program uses some of them")]

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

/// Only a hang takes this long.
pub const AGES: Duration = Duration::from_secs(60);
pub const MOMENT: Duration = Duration::from_millis(5);

/// Counts the values that it has made and that have been dropped.
#[derive(Debug, Default)]
pub struct Ledger {
    made: AtomicUsize,
    dropped: AtomicUsize,
}

impl Ledger {
    pub fn value(&self, id: usize) -> Counted<'_> {
        self.made.fetch_add(1, SeqCst);
        Counted { id: Box::new(id), ledger: self, panics: false }
    }

    /// A value whose destructor panics.
    pub fn bomb(&self) -> Counted<'_> {
        let mut value = self.value(0);
        value.panics = true;
        value
    }

    pub fn alive(&self) -> usize {
        let dropped = self.dropped.load(SeqCst);
        self.made.load(SeqCst).checked_sub(dropped).expect("nothing is dropped twice")
    }
}

#[derive(Debug)]
pub struct Counted<'a> {
    /// Boxed, so that a sanitizer sees a second drop.
    pub id: Box<usize>,
    ledger: &'a Ledger,
    panics: bool,
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.ledger.dropped.fetch_add(1, SeqCst);
        assert!(!self.panics, "a planted panic");
    }
}

/// A task that is polled by hand, and counts its wake-ups.
#[derive(Default)]
pub struct Probe(Arc<Wakes>);

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Probe {
    pub fn poll<F: Future + Unpin>(&self, future: &mut F) -> Poll<F::Output> {
        Pin::new(future).poll(&mut Context::from_waker(&Waker::from(self.0.clone())))
    }

    pub fn wakes(&self) -> usize {
        self.0.0.load(SeqCst)
    }

    /// How many of its wakers are being kept.
    pub fn wakers(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

/// Blocks until `condition` holds.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < AGES, "the condition never held");
        std::thread::sleep(Duration::from_micros(100));
    }
}

pub fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn two_workers() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
}

/// Runs `test` on each kind of runtime.
pub fn on_both_runtimes(test: impl AsyncFn()) {
    for runtime in [one_thread(), two_workers()] {
        runtime.block_on(async { tokio::time::timeout(AGES, test()).await.expect("it hung") });
    }
}
