//! Seeded random use from many threads, with exact counts of what was delivered and dropped. It is
//! also run under AddressSanitizer. `TIGHTLOOP_SEED` picks the first seed.
#![cfg(not(tightloop_loom))]

mod support;

use std::collections::VecDeque;
use std::ops::Range;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use tightloop_task::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use tightloop_task::select;

use crate::support::{Counted, Ledger, Probe};

const BLINK: Duration = Duration::from_micros(20);

fn seeds(count: u64) -> Range<u64> {
    let first = std::env::var("TIGHTLOOP_SEED").map_or(0, |seed| seed.parse().expect("a number"));
    first..first + count
}

/// Keeps to one choice for a while, since only long runs on one thread make it a lock's owner.
fn runs(mut rng: Rng, choices: u8) -> impl FnMut() -> u8 {
    let (mut choice, mut left) = (0, 0);
    move || {
        if left == 0 {
            (choice, left) = (rng.u8(..choices), 1 << rng.u8(..9));
        }
        left -= 1;
        choice
    }
}

/// Sends `ids` by every means until the channel closes. Returns those sent and those evicted.
fn produce<'a>(
    sender: Sender<Counted<'a>>,
    ids: Range<usize>,
    ledger: &'a Ledger,
    rng: Rng,
) -> (Vec<usize>, Vec<usize>) {
    let (runtime, (never, _unread)) = (support::one_thread(), bounded(0));
    let (mut sent, mut evicted, mut choose) = (Vec::new(), Vec::new(), runs(rng, 10));
    for id in ids {
        let value = ledger.value(id);
        let done = match choose() {
            0 => sender.try_send(value).is_ok(),
            1 => sender.send_timeout(value, BLINK).is_ok(),
            2 => runtime.block_on(sender.send_async(value)).is_ok(),
            3 => {
                Probe::default().poll(&mut sender.send_async(value)).map(|s| s.is_ok())
                    == true.into()
            }
            4 => sender.reserve().is_ok_and(|permit| id % 3 > 0 && permit.send(value).is_ok()),
            5 => sender.send_batch(&mut VecDeque::from([value])).is_ok(),
            6 => sender
                .send_evicting(value)
                .map(|old| evicted.extend(old.map(|old| *old.id)))
                .is_ok(),
            7 => {
                select! { send(never, ()) -> _ => unreachable!(), send(sender, value) -> s => s.is_ok() }
            }
            _ => sender.clone().send(value).is_ok(),
        };
        sent.extend(done.then_some(id));
    }
    (sent, evicted)
}

/// Receives by every means until the end, and closes the channel on seeing `close_at`.
fn consume(receiver: Receiver<Counted<'_>>, close_at: usize, rng: Rng) -> Vec<usize> {
    let (runtime, (_unwritten, never)) = (support::one_thread(), bounded::<()>(0));
    let (mut values, mut choose) = (Vec::new(), runs(rng, 9));
    let mut ids = Vec::new();
    while !(receiver.is_closed() && receiver.is_empty()) {
        match choose() {
            0 => values.extend(receiver.try_recv()),
            1 => values.extend(receiver.recv_timeout(BLINK)),
            2 => values.extend(runtime.block_on(receiver.recv_async())),
            3 => drop(Probe::default().poll(&mut receiver.recv_async()).map(|r| values.extend(r))),
            4 => drop(receiver.recv_batch(&mut values, 50)),
            5 => {
                select! { recv(never) -> _ => unreachable!(), recv(receiver) -> r => values.extend(r) }
            }
            6 => select! { recv(receiver) -> r => values.extend(r), timeout(BLINK) => {} },
            _ => values.extend(receiver.recv()),
        }
        ids.extend(values.drain(..).map(|value| *value.id));
        if ids.len() >= close_at {
            receiver.close();
        }
    }
    assert_eq!(receiver.recv_timeout(BLINK).err(), Some(RecvTimeoutError::Disconnected));
    ids
}

#[test]
fn channels_deliver_and_drop_every_value_once_and_in_order() {
    for seed in seeds(30) {
        let (mut rng, ledger) = (Rng::with_seed(seed), &Ledger::default());
        let capacity = [0, 1, 3, 500, usize::MAX][seed as usize % 5];
        let each = if capacity < 10 { 500 } else { 10_000 };
        let (sender, receiver) = bounded(capacity);
        let (senders, receivers) = (vec![sender; rng.usize(1..4)], vec![receiver; rng.usize(1..4)]);
        let close_at = rng.usize(..4 * each);
        let (mut sent, mut seen) = (Vec::new(), Vec::new());
        thread::scope(|scope| {
            let producers =
                Vec::from_iter(senders.into_iter().enumerate().map(|(index, sender)| {
                    let rng = rng.fork();
                    scope.spawn(move || {
                        produce(sender, index * each..(index + 1) * each, ledger, rng)
                    })
                }));
            let consumers = Vec::from_iter(receivers.into_iter().map(|receiver| {
                let rng = rng.fork();
                scope.spawn(move || consume(receiver, close_at, rng))
            }));
            for (ids, evicted) in producers.into_iter().map(|producer| producer.join().unwrap()) {
                sent.extend(ids);
                seen.extend(evicted);
            }
            for ids in consumers.into_iter().map(|consumer| consumer.join().unwrap()) {
                let from = |sender| ids.iter().filter(move |&id| id / each == sender);
                assert!((0..3).all(|sender| from(sender).is_sorted()), "seed {seed}: disorder");
                seen.extend(ids);
            }
        });
        seen.sort_unstable();
        assert!(sent == seen, "seed {seed}: {} were sent and {} seen", sent.len(), seen.len());
        assert_eq!(ledger.alive(), 0, "seed {seed}");
    }
}

#[cfg(feature = "tokio")]
mod nurseries {
    use std::future::poll_fn;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::pin::Pin;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;
    use std::task::{Poll, Waker};

    use tightloop_task::Nursery;
    use tightloop_task::nursery::{Builder, shield};

    use super::*;

    #[derive(Clone, Copy)]
    struct World<'a> {
        ledger: &'a Ledger,
        /// On the heap, so that a sanitizer sees a child that outlives its borrow.
        steps: &'a AtomicUsize,
        /// To a thread that wakes each waker, and keeps it beyond the nursery's end.
        wakers: &'a Sender<Waker>,
    }

    type Step<'a> = Pin<Box<dyn Future<Output = Result<Counted<'a>, Counted<'a>>> + Send + 'a>>;

    fn child<'a>(
        n: Nursery<'a, Counted<'a>>,
        world: World<'a>,
        depth: u8,
        mut rng: Rng,
    ) -> Step<'a> {
        let held = world.ledger.value(0);
        Box::pin(async move {
            for _ in 0..rng.u8(2..10) {
                world.steps.fetch_add(1, Relaxed);
                let mut seed = rng.fork();
                let mut sibling = || child(n.clone(), world, depth - 1, seed.fork());
                match rng.u16(..1000) {
                    0 => return Err(held),
                    1 => resume_unwind(Box::new(())),
                    2 => n.cancel(),
                    3..6 => n.dismiss(),
                    6..30 => tokio::time::sleep(BLINK).await,
                    30..80 => thread::sleep(rng.u32(..30) * BLINK),
                    80..250 => tokio::task::yield_now().await,
                    250..400 => woken_from_outside(world).await,
                    400..450 => shield(woken_from_outside(world)).await,
                    _ if depth == 0 => {}
                    450..700 => drop(n.spawn(sibling())),
                    700..850 => drop(n.spawn(sibling()).await),
                    _ => drop(tree(world, depth - 1, rng.fork()).await),
                }
            }
            Ok(held)
        })
    }

    async fn woken_from_outside(world: World<'_>) {
        let mut asked = false;
        poll_fn(|cx| match std::mem::replace(&mut asked, true) {
            true => Poll::Ready(()),
            false => world.wakers.send(cx.waker().clone()).map(|()| Poll::Pending).unwrap(),
        })
        .await;
    }

    /// A nursery with random options, which may be dropped at a random poll.
    async fn tree(world: World<'_>, depth: u8, mut rng: Rng) -> Option<Counted<'_>> {
        let builder = match rng.u8(..8) {
            0 => Builder::new().timeout(rng.u32(..200) * BLINK),
            1 => Builder::new().cancel_on(woken_from_outside(world)),
            _ => Builder::new(),
        };
        let mut polls = rng.u32(1..) >> rng.u8(20..32);
        let mut run = std::pin::pin!(builder.run(|n| child(n, world, depth, rng)));
        poll_fn(|cx| match run.as_mut().poll(cx) {
            Poll::Pending if polls == 0 => Poll::Ready(None),
            outcome => {
                polls = polls.saturating_sub(1);
                outcome.map(Result::ok)
            }
        })
        .await
    }

    #[test]
    fn nurseries_drop_everything_once_however_they_end() {
        let runtimes = [support::one_thread(), support::two_workers()];
        let (wakers, to_wake) = bounded::<Waker>(usize::MAX);
        let waking =
            thread::spawn(move || Vec::from_iter(to_wake.iter().inspect(Waker::wake_by_ref)));
        let mut total = 0;
        for seed in seeds(200) {
            let (ledger, steps) = (Box::new(Ledger::default()), Box::new(AtomicUsize::new(0)));
            let world = World { ledger: &ledger, steps: &steps, wakers: &wakers };
            let run = tree(world, 4, Rng::with_seed(seed));
            let outcome =
                catch_unwind(AssertUnwindSafe(|| drop(runtimes[seed as usize % 2].block_on(run))));
            assert!(outcome.err().is_none_or(|panic| panic.is::<()>()), "seed {seed}");
            assert_eq!(ledger.alive(), 0, "seed {seed}");
            total += steps.into_inner();
        }
        drop(wakers);
        waking.join().unwrap().into_iter().for_each(Waker::wake);
        assert!(total > 10_000, "only {total} steps were taken");
    }
}
