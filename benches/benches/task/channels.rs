//! The channel workloads, written once over every contestant's two ends.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use tightloop::task::channel;
use tightloop_benches::time;
use tokio::runtime::{Builder, Runtime};

use crate::payload::{Payload, Tally};

pub trait Put<P>: Send {
    fn put(&self, payload: P);
}

pub trait Take<P>: Send {
    /// `None` once the senders have gone.
    fn take(&self) -> Option<P>;
}

pub trait PutAsync: Send + 'static {
    fn put_async(&mut self, number: u64) -> impl Future<Output = Result<(), impl Sized>> + Send;
}

pub trait TakeAsync: Send + 'static {
    fn take_async(&mut self) -> impl Future<Output: Received> + Send;
}

/// What a contestant's receive gives. Its future is awaited as it is, with no layer of ours round it.
pub trait Received {
    /// `None` once the senders have gone.
    fn number(self) -> Option<u64>;
}

impl<R: IntoIterator<Item = u64>> Received for R {
    #[inline(always)]
    fn number(self) -> Option<u64> {
        self.into_iter().next()
    }
}

macro_rules! ends {
    ($trait:ident $method:ident: $($end:ty),+) => {$( ends!(@$trait $method $end); )+};
    (@Put $method:ident $end:ty) => {
        impl<P: Payload> Put<P> for $end {
            #[inline(always)]
            fn put(&self, payload: P) {
                assert!(self.$method(payload).is_ok());
            }
        }
    };
    (@Take $method:ident $end:ty) => {
        impl<P: Payload> Take<P> for $end {
            #[inline(always)]
            fn take(&self) -> Option<P> {
                self.$method().ok()
            }
        }
    };
    (@PutAsync $method:ident $end:ty) => {
        impl PutAsync for $end {
            #[inline(always)]
            fn put_async(&mut self, number: u64) -> impl Future<Output = Result<(), impl Sized>> {
                self.$method(number)
            }
        }
    };
    (@TakeAsync $method:ident $end:ty) => {
        impl TakeAsync for $end {
            #[inline(always)]
            fn take_async(&mut self) -> impl Future<Output: Received> {
                self.$method()
            }
        }
    };
}

ends!(Put send: channel::Sender<P>);
ends!(Take recv: channel::Receiver<P>);
ends!(PutAsync send_async: channel::Sender<u64>);
ends!(TakeAsync recv_async: channel::Receiver<u64>);

#[cfg(feature = "peers-task")]
mod rivals {
    use std::sync::{Arc, Mutex, mpsc};

    use crossfire::{
        AsyncRx, AsyncTx, MAsyncRx, MAsyncTx, MRx, MTx, Rx, Tx, mpmc, mpsc as fan_in, spsc,
    };

    use super::*;

    ends!(Put send: kanal::Sender<P>, crossbeam_channel::Sender<P>, flume::Sender<P>);
    ends!(Put send: mpsc::Sender<P>, mpsc::SyncSender<P>);
    ends!(Put send: Tx<spsc::Array<P>>, Tx<spsc::List<P>>);
    ends!(Put send: MTx<fan_in::Array<P>>, MTx<mpmc::Array<P>>);
    ends!(Take recv: kanal::Receiver<P>, crossbeam_channel::Receiver<P>, flume::Receiver<P>);
    ends!(Take recv: mpsc::Receiver<P>, Rx<spsc::Array<P>>, Rx<spsc::List<P>>);
    ends!(Take recv: Rx<fan_in::Array<P>>, MRx<mpmc::Array<P>>);
    ends!(PutAsync send: kanal::AsyncSender<u64>, async_channel::Sender<u64>);
    ends!(PutAsync send: tokio::sync::mpsc::Sender<u64>, AsyncTx<spsc::Array<u64>>);
    ends!(TakeAsync recv: kanal::AsyncReceiver<u64>, async_channel::Receiver<u64>);
    ends!(TakeAsync recv: tokio::sync::mpsc::Receiver<u64>, AsyncRx<spsc::Array<u64>>);
    ends!(PutAsync send: MAsyncTx<mpmc::Array<u64>>);
    ends!(TakeAsync recv: MAsyncRx<mpmc::Array<u64>>);

    /// The documented way to share the standard library's receiver.
    impl<P: Payload> Take<P> for Arc<Mutex<mpsc::Receiver<P>>> {
        fn take(&self) -> Option<P> {
            self.lock().unwrap().recv().ok()
        }
    }
}

/// One thread sends a value and receives it.
pub fn solo<P: Payload>((sender, receiver): (impl Put<P>, impl Take<P>), n: u64) -> Duration {
    let (sender, receiver) = black_box((&sender, &receiver));
    time(|| {
        let mut tally = Tally::default();
        for number in 0..n {
            sender.put(P::new(number));
            tally.add(&receiver.take().unwrap());
        }
        tally.check::<P>(n);
    })
}

/// A thread for each end.
pub fn pair<P: Payload>((sender, receiver): (impl Put<P>, impl Take<P>), n: u64) -> Duration {
    flow(vec![sender], vec![receiver], n)
}

/// `senders` threads and one receiver.
pub fn fan_in(senders: usize, ends: (impl Put<u64> + Clone, impl Take<u64>), n: u64) -> Duration {
    flow(vec![ends.0; senders], vec![ends.1], n)
}

/// `each` threads at either end.
pub fn crowd(
    each: usize,
    ends: (impl Put<u64> + Clone, impl Take<u64> + Clone),
    n: u64,
) -> Duration {
    flow(vec![ends.0; each], vec![ends.1; each], n)
}

fn flow<P: Payload>(senders: Vec<impl Put<P>>, receivers: Vec<impl Take<P>>, n: u64) -> Duration {
    let stride = senders.len();
    let send = senders.into_iter().zip(0..).map(|(sender, first)| {
        move || (first..n).step_by(stride).for_each(|number| sender.put(P::new(number)))
    });
    race::<P>(send.collect(), receivers.into_iter().map(|end| || drain(end)).collect(), n)
}

pub fn drain<P: Payload>(receiver: impl Take<P>) -> Tally {
    let mut tally = Tally::default();
    while let Some(payload) = receiver.take() {
        tally.add(&payload);
    }
    tally
}

/// Runs each closure on a thread, and times from when the first sender starts until all have ended.
pub fn race<P: Payload>(
    senders: Vec<impl FnOnce() + Send>,
    receivers: Vec<impl FnOnce() -> Tally + Send>,
    n: u64,
) -> Duration {
    let ready = &Barrier::new(senders.len() + receivers.len());
    thread::scope(|scope| {
        let starts = Vec::from_iter(senders.into_iter().map(|send| {
            scope.spawn(move || {
                ready.wait();
                let start = Instant::now();
                send();
                start
            })
        }));
        let tallies = Vec::from_iter(receivers.into_iter().map(|receive| {
            scope.spawn(move || {
                ready.wait();
                (receive(), Instant::now())
            })
        }));
        let (tallies, ends): (Vec<_>, Vec<_>) =
            tallies.into_iter().map(|t| t.join().unwrap()).unzip();
        tallies.into_iter().fold(Tally::default(), Tally::merge).check::<P>(n);
        let start = starts.into_iter().map(|start| start.join().unwrap()).min();
        ends.into_iter().max().unwrap() - start.unwrap()
    })
}

/// The sender computes for 20 µs after every 100 values.
pub fn bursts((sender, receiver): (impl Put<u64>, impl Take<u64>), n: u64) -> Duration {
    let send = move || {
        for number in 0..n {
            sender.put(number);
            if number % 100 == 99 {
                let pause = Instant::now();
                while pause.elapsed() < Duration::from_micros(20) {}
            }
        }
    };
    race::<u64>(vec![send], vec![|| drain(receiver)], n)
}

/// Makes a channel, passes one value through it, and drops it.
pub fn short_lived<S: Put<u64>, R: Take<u64>>(make: impl Fn() -> (S, R), n: u64) -> Duration {
    let mut tally = Tally::default();
    let elapsed = time(|| {
        for number in 0..n {
            let (sender, receiver) = black_box(make());
            sender.put(number);
            tally.add(&receiver.take().unwrap());
        }
    });
    tally.check::<u64>(n);
    elapsed
}

/// tightloop's batch calls, 100 values at a time.
pub fn batches(n: u64) -> Duration {
    let (sender, receiver) = channel::bounded(1000);
    let send = move || {
        let mut batch = VecDeque::new();
        for first in (0..n).step_by(100) {
            batch.extend(first..first + 100);
            sender.send_batch(&mut batch).unwrap();
        }
    };
    let receive = move || {
        let (mut batch, mut tally) = (Vec::new(), Tally::default());
        while receiver.recv_batch(&mut batch, 100).is_ok() {
            batch.drain(..).for_each(|number| tally.add(&number));
        }
        tally
    };
    race::<u64>(vec![send], vec![receive], n)
}

/// A tokio runtime with this many workers; with 0, the current-thread kind.
pub fn runtime(workers: usize) -> Runtime {
    match workers {
        0 => Builder::new_current_thread().enable_all().build(),
        _ => Builder::new_multi_thread().worker_threads(workers).enable_all().build(),
    }
    .unwrap()
}

/// Times `work` as a task on a [`runtime`].
pub fn as_task(workers: usize, work: impl Future<Output = ()> + Send + 'static) -> Duration {
    let runtime = runtime(workers);
    let timed = runtime.spawn(async {
        let start = Instant::now();
        work.await;
        start.elapsed()
    });
    runtime.block_on(timed).unwrap()
}

pub async fn fill_async(mut sender: impl PutAsync, n: u64) {
    for number in 0..n {
        assert!(sender.put_async(number).await.is_ok());
    }
}

async fn tally_async(mut receiver: impl TakeAsync) -> Tally {
    let mut tally = Tally::default();
    while let Some(number) = receiver.take_async().await.number() {
        tally.add(&number);
    }
    tally
}

pub async fn drain_async(receiver: impl TakeAsync, n: u64) {
    tally_async(receiver).await.check::<u64>(n);
}

/// A task for each end, on two workers.
pub fn tasks((sender, receiver): (impl PutAsync, impl TakeAsync), n: u64) -> Duration {
    as_task(2, async move {
        tokio::spawn(fill_async(sender, n));
        drain_async(receiver, n).await;
    })
}

/// A thread sends to a task.
pub fn thread_to_task(ends: (impl Put<u64> + 'static, impl TakeAsync), n: u64) -> Duration {
    let (sender, receiver) = ends;
    as_task(2, async move {
        thread::spawn(move || (0..n).for_each(|number| sender.put(number)));
        drain_async(receiver, n).await;
    })
}

/// A task sends to a thread.
pub fn task_to_thread(ends: (impl PutAsync, impl Take<u64>), n: u64) -> Duration {
    let (runtime, (sender, receiver)) = (runtime(2), ends);
    time(|| {
        runtime.spawn(fill_async(sender, n));
        drain(receiver).check::<u64>(n);
    })
}

/// Four tasks at either end, on two workers.
pub fn task_crowd(ends: (impl PutAsync + Clone, impl TakeAsync + Clone), n: u64) -> Duration {
    let (senders, receivers) = (vec![ends.0; 4], vec![ends.1; 4]);
    as_task(2, async move {
        let tallies = Vec::from_iter(receivers.into_iter().map(tally_async).map(tokio::spawn));
        for (mut sender, first) in senders.into_iter().zip(0..) {
            tokio::spawn(async move {
                for number in (first..n).step_by(4) {
                    assert!(sender.put_async(number).await.is_ok());
                }
            });
        }
        let mut total = Tally::default();
        for tally in tallies {
            total = total.merge(tally.await.unwrap());
        }
        total.check::<u64>(n);
    })
}

/// Sends to a channel that is always full. `evict` sends a number, and gives the one that made room.
pub fn evicting(capacity: u64, n: u64, evict: impl Fn(u64) -> Option<u64>) -> Duration {
    assert!((0..capacity).all(|number| evict(number).is_none()));
    time(|| {
        let mut tally = Tally::default();
        (capacity..capacity + n).for_each(|number| tally.add(&evict(number).unwrap()));
        tally.check::<u64>(n);
    })
}

/// A sender that holds room before each value.
pub struct Reserving<S>(pub S);

impl PutAsync for Reserving<channel::Sender<u64>> {
    async fn put_async(&mut self, number: u64) -> Result<(), impl Sized> {
        self.0.reserve_async().await.unwrap().send(number)
    }
}

#[cfg(feature = "peers-task")]
impl PutAsync for Reserving<tokio::sync::mpsc::Sender<u64>> {
    async fn put_async(&mut self, number: u64) -> Result<(), impl Sized> {
        self.0.reserve().await.map(|permit| permit.send(number))
    }
}
