//! One thread feeds `N` channels in turn, and selects over all of them after each send.

use std::array;
use std::time::Duration;

use tightloop::task::{Select, channel, select, select_async};
use tightloop_benches::time;

use crate::channels::{Put, PutAsync, as_task, race};
use crate::payload::Tally;

const CAPACITY: usize = 100;

#[inline(always)]
fn in_turn<const N: usize>(
    senders: [&impl Put<u64>; N],
    n: u64,
    mut select: impl FnMut() -> u64,
) -> Duration {
    let mut tally = Tally::default();
    let elapsed = time(|| {
        for number in 0..n {
            senders[number as usize % N].put(number);
            tally.add(&select());
        }
    });
    tally.check::<u64>(n);
    elapsed
}

/// Feeds the first `FED` of `N` channels, where `N` is 1, 2 or 4.
pub fn ours<const FED: usize, const N: usize>(n: u64) -> Duration {
    let all: [_; N] = array::from_fn(|_| channel::bounded(CAPACITY));
    in_turn::<FED>(array::from_fn(|i| &all[i].0), n, || {
        let received = match &all[..] {
            [a] => select! { recv(a.1) -> x => x },
            [a, b] => select! { recv(a.1) -> x => x, recv(b.1) -> x => x },
            [a, b, c, d] => select! {
                recv(a.1) -> x => x,
                recv(b.1) -> x => x,
                recv(c.1) -> x => x,
                recv(d.1) -> x => x,
            },
            _ => unreachable!(),
        };
        received.unwrap()
    })
}

/// The order in which [`ours_listed`] and its peers feed their channels: 37 is prime to their number.
fn scattered<'a, S: 'a, const N: usize>(sender: impl Fn(usize) -> &'a S) -> [&'a S; N] {
    array::from_fn(|turn| sender(turn * 37 % N))
}

pub fn ours_listed<const N: usize>(n: u64) -> Duration {
    let all: [_; N] = array::from_fn(|_| channel::bounded(CAPACITY));
    let mut list = Select::new();
    all.iter().for_each(|channel| _ = list.recv(&channel.1, Result::unwrap));
    in_turn::<N>(scattered(|i| &all[i].0), n, || list.select().1)
}

/// Two threads send half of the numbers each, to a third that selects. The channels stay open.
fn from_threads(
    senders: [impl Put<u64> + Clone; 2],
    n: u64,
    mut select: impl FnMut() -> u64 + Send,
) -> Duration {
    let send =
        senders.clone().into_iter().zip(0..).map(|(sender, first)| {
            move || (first..n).step_by(2).for_each(|number| sender.put(number))
        });
    let receive = move || {
        let mut tally = Tally::default();
        (0..n).for_each(|_| tally.add(&select()));
        tally
    };
    race::<u64>(send.collect(), vec![receive], n)
}

pub fn ours_from_threads(n: u64) -> Duration {
    let (a, b) = (channel::bounded(CAPACITY), channel::bounded(CAPACITY));
    from_threads([a.0, b.0], n, || select! { recv(a.1) -> x => x, recv(b.1) -> x => x }.unwrap())
}

/// Spawns two tasks that send half of the numbers each.
fn feed(senders: [impl PutAsync; 2], n: u64) {
    for (mut sender, first) in senders.into_iter().zip(0..) {
        tokio::spawn(async move {
            for number in (first..n).step_by(2) {
                assert!(sender.put_async(number).await.is_ok());
            }
        });
    }
}

pub fn ours_from_tasks(n: u64) -> Duration {
    as_task(2, async move {
        let (a, b) = (channel::bounded(CAPACITY), channel::bounded(CAPACITY));
        feed([a.0.clone(), b.0.clone()], n);
        let mut tally = Tally::default();
        for _ in 0..n {
            tally.add(&select_async! { recv(a.1) -> x => x, recv(b.1) -> x => x }.unwrap());
        }
        tally.check::<u64>(n);
    })
}

#[cfg(feature = "peers-task")]
pub use rivals::*;

#[cfg(feature = "peers-task")]
mod rivals {
    use crossfire::select::Multiplex;
    use crossfire::{Tx, spsc};

    use super::*;

    pub fn crossbeam<const FED: usize, const N: usize>(n: u64) -> Duration {
        let all: [_; N] = array::from_fn(|_| crossbeam_channel::bounded(CAPACITY));
        crossbeam_over::<FED>(array::from_fn(|i| &all[i].0), &all, n)
    }

    pub fn crossbeam_listed<const N: usize>(n: u64) -> Duration {
        let all: [_; N] = array::from_fn(|_| crossbeam_channel::bounded(CAPACITY));
        crossbeam_over::<N>(scattered(|i| &all[i].0), &all, n)
    }

    fn crossbeam_over<const FED: usize>(
        fed: [&crossbeam_channel::Sender<u64>; FED],
        all: &[(crossbeam_channel::Sender<u64>, crossbeam_channel::Receiver<u64>)],
        n: u64,
    ) -> Duration {
        let mut list = crossbeam_channel::Select::new();
        all.iter().for_each(|channel| _ = list.recv(&channel.1));
        in_turn(fed, n, || {
            let chosen = list.select();
            let index = chosen.index();
            chosen.recv(&all[index].1).unwrap()
        })
    }

    pub fn crossfire<const FED: usize, const N: usize>(n: u64) -> Duration {
        let all: [_; N] = array::from_fn(|_| spsc::bounded_blocking(CAPACITY));
        let mut list = crossfire::select::Select::new();
        all.iter().for_each(|channel| list.add(&channel.1));
        in_turn::<FED>(array::from_fn(|i| &all[i].0), n, || {
            let chosen = list.select().unwrap();
            let channel = all.iter().find(|channel| chosen.is_from(&channel.1)).unwrap();
            channel.1.read_select(chosen).unwrap()
        })
    }

    /// Crossfire's other way, which owns channels of one type and hides which was read.
    pub fn multiplex<const N: usize>(scatter: bool, n: u64) -> Duration {
        let mut merged = Multiplex::<spsc::Array<u64>>::new();
        let all: [Tx<_>; N] = array::from_fn(|_| merged.bounded_tx(CAPACITY));
        let fed = if scatter { scattered(|i| &all[i]) } else { all.each_ref() };
        in_turn(fed, n, || merged.recv().unwrap())
    }

    impl Put<u64> for Tx<crossfire::select::Mux<spsc::Array<u64>>> {
        #[inline(always)]
        fn put(&self, number: u64) {
            self.send(number).unwrap();
        }
    }

    pub fn crossbeam_from_threads(n: u64) -> Duration {
        let (a, b) = (crossbeam_channel::bounded(CAPACITY), crossbeam_channel::bounded(CAPACITY));
        from_threads([a.0, b.0], n, || {
            crossbeam_channel::select! { recv(a.1) -> x => x, recv(b.1) -> x => x }.unwrap()
        })
    }

    pub fn crossfire_from_tasks(n: u64) -> Duration {
        as_task(2, async move {
            let [a, b] = [(); 2].map(|()| crossfire::mpmc::bounded_async(CAPACITY));
            feed([a.0.clone(), b.0.clone()], n);
            let mut tally = Tally::default();
            for _ in 0..n {
                tally.add(&tokio::select! { x = a.1.recv() => x, x = b.1.recv() => x }.unwrap());
            }
            tally.check::<u64>(n);
        })
    }

    pub fn tokio<const N: usize>(n: u64) -> Duration {
        as_task(0, async move {
            let mut all: [_; N] = array::from_fn(|_| tokio::sync::mpsc::channel(CAPACITY));
            let mut tally = Tally::default();
            for number in 0..n {
                all[number as usize % N].0.try_send(number).unwrap();
                let received = match &mut all[..] {
                    [a, b] => tokio::select! { x = a.1.recv() => x, x = b.1.recv() => x },
                    [a, b, c, d] => tokio::select! {
                        x = a.1.recv() => x,
                        x = b.1.recv() => x,
                        x = c.1.recv() => x,
                        x = d.1.recv() => x,
                    },
                    _ => unreachable!(),
                };
                tally.add(&received.unwrap());
            }
            tally.check::<u64>(n);
        })
    }
}
