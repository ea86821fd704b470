//! The variants that `cargo xtask tune` tries. Each row's first contestant is its baseline.

mod raw;

use std::thread;
use std::time::Duration;

use tightloop::net::{Dealer, Router};
use tightloop::ring::{Wait, spsc};
use tightloop_benches::machine::pin;
use tightloop_benches::{Suite, Unit, time};

use crate::raw::Variant;

fn main() {
    let mut suite = Suite::new();
    suite.table("Tuning");

    let row = suite.row("tune/ping-pong", "round trip over two rings", Unit::Time).batch(200);
    row.ours(|n| rings(n, Wait::Adaptive, false));
    row.reference("unlimited spin budget", |n| rings(n, Wait::Spin, false));
    row.reference("no spin budget", |n| rings(n, Wait::Park, false));
    row.reference("pinned threads", |n| rings(n, Wait::Adaptive, true));

    let plain = Variant::default();
    let row = suite.row("tune/raw", "round trip over two bare counters", Unit::Time).batch(2000);
    row.reference("padded", plain.contestant());
    row.reference("no padding", Variant { gap: 8, ..plain }.contestant());
    row.reference("padding of one line", Variant { gap: 64, ..plain }.contestant());
    row.reference("unrolled spin", Variant { loads_per_pause: 8, ..plain }.contestant());

    let scattered = Variant { places: 8192, ..plain };
    let row = suite.row("tune/scattered", "the same, on a new page each time", Unit::Time);
    row.batch(8192).reference("small pages", scattered.contestant());
    #[cfg(target_os = "linux")]
    row.reference("huge pages", Variant { huge_pages: true, ..scattered }.contestant());
    row.reference("prefetching", Variant { prefetch: true, ..scattered }.contestant());

    let row = suite.row("tune/events", "64-byte messages over tcp", Unit::Rate).batch(100_000);
    row.ours(|n| stream(n, false)).reference("socket events on", |n| stream(n, true));
    suite.run();
}

/// Runs `ping` and `pong` on a thread each, and returns what `ping` took.
fn pair(
    pinned: bool,
    ping: impl FnOnce() -> Duration + Send,
    pong: impl FnOnce() + Send,
) -> Duration {
    let place = |core| pinned.then(|| pin(core));
    thread::scope(|scope| {
        scope.spawn(|| (place(1), pong()));
        scope.spawn(|| (place(0), ping())).join().unwrap().1
    })
}

fn rings(round_trips: u64, wait: Wait, pinned: bool) -> Duration {
    let (mut ask, mut requests) = spsc::ring(64).unwrap();
    let (mut answer, mut replies) = spsc::ring(64).unwrap();
    requests.set_wait(wait);
    replies.set_wait(wait);
    let mut call = move |n: u64| {
        ask.push(n).unwrap();
        assert_eq!(replies.pop(), Ok(n + 1));
    };
    let ping = move || {
        call(0);
        time(|| (0..round_trips).for_each(call))
    };
    pair(pinned, ping, || requests.iter().for_each(|n| answer.push(n + 1).unwrap()))
}

fn stream(messages: u64, with_events: bool) -> Duration {
    let (mut router, dealer) = (Router::new().unwrap(), Dealer::new().unwrap());
    let _events = with_events.then(|| (router.events(), dealer.events()));
    dealer.connect(router.bind("tcp://127.0.0.1:*").unwrap()).unwrap();
    let mut receive = |n: u64| assert_eq!(router.recv().unwrap()[0][63], n as u8);
    let ping = || {
        receive(0);
        time(|| (1..=messages).for_each(receive))
    };
    pair(false, ping, || (0..=messages).for_each(|n| dealer.send(&[n as u8; 64]).unwrap()))
}
