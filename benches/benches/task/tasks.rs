//! The task workloads. Each is written for nurseries, and for `tokio::spawn` where that differs.

use std::convert::Infallible;
use std::future::pending;
use std::hint::black_box;
use std::io::{Read, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use tightloop::task::nursery::{first_ok, join_all};
use tightloop::task::{channel, nursery};
use tightloop_benches::machine::resident_bytes;
use tightloop_benches::{Sample, percentile, time};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::yield_now;

use crate::channels::{PutAsync, Received, TakeAsync, as_task, runtime};
use crate::payload::Tally;

/// A child that cannot fail.
async fn infallible<T>(work: impl Future<Output = T>) -> Result<T, Infallible> {
    Ok(work.await)
}

/// Returns `number` after `steps` dependent steps, which take about 1.5 ns each.
#[inline]
pub fn churn(number: u64, steps: u32) -> u64 {
    let mut state = number | 1;
    for _ in 0..steps {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    if state == 0 { 0 } else { number }
}

pub fn check_sum(sum: u64, n: u64) {
    assert_eq!(sum, n * (n - 1) / 2);
}

/// Groups of children that each add a churned number to one atomic.
#[derive(Clone, Copy)]
pub struct Groups {
    pub size: u64,
    pub steps: u32,
}

impl Groups {
    pub fn numbers(self, n: u64) -> impl Iterator<Item = std::ops::Range<u64>> {
        (0..n / self.size).map(move |group| group * self.size..(group + 1) * self.size)
    }

    pub fn ours(self, workers: usize, n: u64) -> Duration {
        as_task(workers, async move {
            let (total, steps) = (&AtomicU64::new(0), self.steps);
            for numbers in self.numbers(n) {
                let group = nursery(|children| async move {
                    for number in numbers {
                        children.spawn(async move {
                            Ok(total.fetch_add(churn(number, steps), Relaxed))
                        });
                    }
                    Ok::<_, Infallible>(())
                });
                group.await.unwrap();
            }
            check_sum(total.load(Relaxed), n);
        })
    }
}

/// Spawns a child and waits for its value, over and over.
pub fn sequential(steps: u32, n: u64) -> Duration {
    as_task(2, async move {
        let sum = nursery(|children| async move {
            let mut sum = 0;
            for number in 0..n {
                sum += children.spawn(async move { Ok(2 * churn(number, steps)) }).await? / 2;
            }
            Ok::<_, nursery::Cancelled>(sum)
        });
        check_sum(sum.await.unwrap(), n);
    })
}

pub fn join_tens(n: u64) -> Duration {
    as_task(2, async move {
        let mut sum = 0;
        for numbers in (Groups { size: 10, steps: 0 }).numbers(n) {
            let values =
                join_all(numbers.map(async |number| Ok::<_, Infallible>(black_box(number))));
            sum += values.await.unwrap().iter().sum::<u64>();
        }
        check_sum(sum, n);
    })
}

pub const WINDOW: usize = 16;

/// Maps the numbers in order, [`WINDOW`] at a time.
pub fn ordered(steps: u32, n: u64) -> Duration {
    as_task(2, async move {
        let all = nursery(|children| async move {
            let map = move |number| async move { Ok(churn(number, steps)) };
            let mut values = children.map_ordered(0..n, WINDOW, map);
            for number in 0..n {
                assert_eq!(values.next().await, Some(number));
            }
            Ok::<_, Infallible>(())
        });
        all.await.unwrap();
    })
}

/// Waits for ever, unless it is the last of its group.
pub async fn last_of(size: u64, number: u64) -> Result<u64, Infallible> {
    if number % size == size - 1 { Ok(number) } else { pending().await }
}

/// Starts groups of children, and cancels each when its last child finishes.
pub fn contests(size: u64, n: u64) -> Duration {
    as_task(2, async move {
        for numbers in (Groups { size, steps: 0 }).numbers(n) {
            let winner = first_ok(numbers.clone().map(move |number| last_of(size, number)));
            assert_eq!(winner.await.unwrap().1, numbers.end - 1);
        }
    })
}

/// Adds up `first..first + count` by halving, with a nursery for each split.
pub fn fork_join(first: u64, count: u64) -> impl Future<Output = Result<u64, Infallible>> + Send {
    fn split(first: u64, count: u64) -> std::pin::Pin<Box<dyn Future<Output = u64> + Send>> {
        Box::pin(async move {
            let halves = [(first, count / 2), (first + count / 2, count - count / 2)];
            join_all(halves.map(|(first, count)| fork_join(first, count)))
                .await
                .unwrap()
                .iter()
                .sum()
        })
    }
    async move { Ok(if count == 1 { churn(first, 1000) } else { split(first, count).await }) }
}

/// How a pair of tasks, or any number, is started and awaited.
#[derive(Clone, Copy)]
pub enum Spawner {
    Nursery,
    #[cfg(feature = "peers-task")]
    Tokio,
}

impl Spawner {
    async fn run<F: Future<Output = ()> + Send + 'static>(
        self,
        children: impl IntoIterator<Item = F> + Send,
        body: impl Future<Output = ()> + Send,
    ) {
        match self {
            Self::Nursery => {
                let all = nursery(|n| {
                    children.into_iter().for_each(|child| drop(n.spawn(infallible(child))));
                    infallible(body)
                });
                all.await.unwrap();
            }
            #[cfg(feature = "peers-task")]
            Self::Tokio => {
                let handles = Vec::from_iter(children.into_iter().map(tokio::spawn));
                body.await;
                for handle in handles {
                    handle.await.unwrap();
                }
            }
        }
    }

    /// Round trips between two tasks.
    pub fn ping_pong<S: PutAsync, R: TakeAsync>(
        self,
        workers: usize,
        make: fn() -> (S, R),
        n: u64,
    ) -> Duration {
        let ((mut ping, mut pings), (mut pong, mut pongs)) = (make(), make());
        let answer = async move {
            while let Some(number) = pings.take_async().await.number() {
                assert!(pong.put_async(number).await.is_ok());
            }
        };
        let ask = async move {
            let mut tally = Tally::default();
            for number in 0..n {
                assert!(ping.put_async(number).await.is_ok());
                tally.add(&pongs.take_async().await.number().unwrap());
            }
            tally.check::<u64>(n);
        };
        as_task(workers, self.run([answer], ask))
    }

    /// One task sends to another.
    pub fn stream(self, capacity: usize, n: u64) -> Duration {
        let (sender, receiver) = channel::bounded(capacity);
        let send = crate::channels::fill_async(sender, n);
        as_task(2, self.run([send], crate::channels::drain_async(receiver, n)))
    }

    /// A task for each connection echoes 64 bytes. One client thread writes to all, then reads from all.
    pub fn echo(self, connections: u64, n: u64) -> Duration {
        let (runtime, listener) = (runtime(2), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let _entered = runtime.enter();
        let connect = |_| {
            let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let server = listener.accept().unwrap().0;
            [&client, &server].into_iter().for_each(|end| end.set_nodelay(true).unwrap());
            // Closing with a reset leaves no port waiting.
            rustix::net::sockopt::set_socket_linger(&client, Some(Duration::ZERO)).unwrap();
            server.set_nonblocking(true).unwrap();
            (client, TcpStream::from_std(server).unwrap())
        };
        let (mut clients, servers): (Vec<_>, Vec<_>) = (0..connections).map(connect).unzip();
        let serve = |mut stream: TcpStream| async move {
            let mut message = [0; 128];
            while let Ok(len @ 1..) = stream.read(&mut message).await {
                stream.write_all(&message[..len]).await.unwrap();
            }
        };
        let server = runtime.spawn(self.run(servers.into_iter().map(serve), async {}));
        let (mut message, mut tally) = ([0; 64], Tally::default());
        let elapsed = time(|| {
            for numbers in (Groups { size: connections, steps: 0 }).numbers(n) {
                for (client, number) in clients.iter_mut().zip(numbers) {
                    message[..8].copy_from_slice(&number.to_le_bytes());
                    client.write_all(&message).unwrap();
                }
                for client in &mut clients {
                    client.read_exact(&mut message).unwrap();
                    tally.add(&u64::from_le_bytes(*message.first_chunk().unwrap()));
                }
            }
        });
        tally.check::<u64>(n);
        drop(clients);
        runtime.block_on(server).unwrap();
        elapsed
    }

    /// The median, over `n` runs, of the worst lateness of a 1 ms timer while its sibling computes.
    pub fn beside_slow_sibling(self, n: u64) -> Sample {
        static DONE: AtomicBool = AtomicBool::new(false);
        static WORST: AtomicU64 = AtomicU64::new(0);
        const TICK: Duration = Duration::from_millis(1);
        let compute = async || {
            tokio::time::sleep(2 * TICK).await;
            let start = Instant::now();
            while start.elapsed() < 200 * TICK {}
            DONE.store(true, Relaxed);
        };
        let tick = async || {
            while !DONE.swap(false, Relaxed) {
                let start = Instant::now();
                tokio::time::sleep(TICK).await;
                WORST.fetch_max((start.elapsed() - TICK).as_nanos() as u64, Relaxed);
            }
        };
        let mut worst = Vec::from_iter((0..n).map(|_| {
            as_task(2, self.run([compute()], tick()));
            WORST.swap(0, Relaxed) as f64
        }));
        Sample::each(percentile(&mut worst, 0.5))
    }

    /// Prints the bytes that each of a million parked tasks takes, and ends the process.
    pub fn print_footprint(self) {
        const TASKS: u64 = 1_000_000;
        static STARTED: AtomicU64 = AtomicU64::new(0);
        async fn parked() -> Result<(), Infallible> {
            STARTED.fetch_add(1, Relaxed);
            pending().await
        }
        as_task(2, async move {
            let before = resident_bytes();
            let measure = async move {
                while STARTED.load(Relaxed) < TASKS {
                    yield_now().await;
                }
                println!("{}", (resident_bytes() - before) / TASKS);
                std::process::exit(0)
            };
            match self {
                Self::Nursery => {
                    let all = nursery(|n| {
                        (0..TASKS).for_each(|_| drop(n.spawn::<()>(parked())));
                        infallible(measure)
                    });
                    all.await.unwrap()
                }
                #[cfg(feature = "peers-task")]
                Self::Tokio => {
                    (0..TASKS).for_each(|_| drop(tokio::spawn(parked())));
                    measure.await
                }
            }
        });
    }
}

pub const FORWARDERS: u64 = 20_000;
pub const BLOCKERS: u64 = 1000;
pub const JOBS: u64 = 5000;

pub fn block_a_thread() {
    thread::sleep(Duration::from_millis(1));
}

/// Many children wait for a job to forward while others block their threads, `n` times.
pub fn blocking_pressure(n: u64) -> Duration {
    let round = async || {
        let (jobs, results) = (channel::bounded(JOBS as usize), channel::bounded(JOBS as usize));
        let (report, reports) = channel::bounded(BLOCKERS as usize);
        let all = nursery(async |children| {
            for _ in 0..FORWARDERS {
                children.spawn(async {
                    match jobs.1.recv_async().await {
                        Ok(job) => results.0.send_async(job).await,
                        Err(_) => Ok(()),
                    }
                });
            }
            for number in 0..BLOCKERS {
                let report = report.clone();
                children.spawn_blocking(move || {
                    block_a_thread();
                    report.send(number)
                });
            }
            for job in 0..JOBS {
                jobs.0.send_async(job).await?;
            }
            jobs.0.close();
            collect(results.1.clone(), JOBS).await;
            collect(reports, BLOCKERS).await;
            Ok(())
        });
        all.await.unwrap();
    };
    as_task(2, async move {
        for _ in 0..n {
            round().await;
        }
    })
}

/// Receives the numbers below `count`, within two seconds.
pub async fn collect(mut receiver: impl TakeAsync, count: u64) {
    let mut tally = Tally::default();
    let all = async {
        for _ in 0..count {
            tally.add(&receiver.take_async().await.number().unwrap());
        }
    };
    tokio::time::timeout(Duration::from_secs(2), all).await.unwrap();
    tally.check::<u64>(count);
}
