//! The rivals' side of the task workloads.

use std::hint::black_box;
use std::pin::Pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{FuturesOrdered, FuturesUnordered};
use rayon::ThreadPoolBuilder;
use tightloop_benches::time;
use tokio::task::{JoinSet, spawn, spawn_blocking};

use crate::channels::as_task;
use crate::tasks::*;

/// Times `work` from inside a rayon pool.
fn in_rayon(threads: usize, work: impl FnOnce() + Send) -> Duration {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| time(work))
}

impl Groups {
    pub fn rayon(self, threads: usize, n: u64) -> Duration {
        let (total, steps) = (&AtomicU64::new(0), self.steps);
        in_rayon(threads, || {
            for numbers in self.numbers(n) {
                rayon::scope(|scope| {
                    for number in numbers {
                        scope.spawn(move |_| _ = total.fetch_add(churn(number, steps), Relaxed));
                    }
                });
            }
            check_sum(total.load(Relaxed), n);
        })
    }

    pub fn unordered(self, n: u64) -> Duration {
        as_task(0, async move {
            let (total, steps) = (&AtomicU64::new(0), self.steps);
            let child = |number| async move { total.fetch_add(churn(number, steps), Relaxed) };
            for numbers in self.numbers(n) {
                let mut group = FuturesUnordered::from_iter(numbers.map(child));
                while group.next().await.is_some() {}
            }
            check_sum(total.load(Relaxed), n);
        })
    }

    pub fn tokio(self, workers: usize, n: u64) -> Duration {
        static TOTAL: AtomicU64 = AtomicU64::new(0);
        as_task(workers, async move {
            let child =
                |number| spawn(async move { TOTAL.fetch_add(churn(number, self.steps), Relaxed) });
            for numbers in self.numbers(n) {
                for handle in Vec::from_iter(numbers.map(child)) {
                    handle.await.unwrap();
                }
            }
            check_sum(TOTAL.swap(0, Relaxed), n);
        })
    }
}

pub fn sequential_rayon(threads: usize, n: u64) -> Duration {
    in_rayon(threads, || {
        let mut sum = 0;
        for number in 0..n {
            let mut value = 0;
            rayon::scope(|scope| scope.spawn(|_| value = 2 * number));
            sum += value / 2;
        }
        check_sum(sum, n);
    })
}

pub fn sequential_unordered(steps: u32, n: u64) -> Duration {
    as_task(0, async move {
        let (mut set, mut sum) = (FuturesUnordered::new(), 0);
        for number in 0..n {
            set.push(async move { 2 * churn(number, steps) });
            sum += set.next().await.unwrap() / 2;
        }
        check_sum(sum, n);
    })
}

pub fn sequential_tokio(steps: u32, n: u64) -> Duration {
    as_task(0, async move {
        let mut sum = 0;
        for number in 0..n {
            sum += spawn(async move { 2 * churn(number, steps) }).await.unwrap() / 2;
        }
        check_sum(sum, n);
    })
}

/// With `spawning`, a `JoinSet`; without, `FuturesUnordered` with its results put in order.
pub fn join_tens(spawning: bool, n: u64) -> Duration {
    as_task(0, async move {
        let mut sum = 0;
        for numbers in (Groups { size: 10, steps: 0 }).numbers(n) {
            let children = numbers.map(async |number| black_box(number));
            let values = match spawning {
                true => JoinSet::from_iter(children).join_all().await,
                false => FuturesOrdered::from_iter(children).collect().await,
            };
            sum += values.iter().sum::<u64>();
        }
        check_sum(sum, n);
    })
}

pub fn ordered_tokio(workers: usize, steps: u32, n: u64) -> Duration {
    as_task(workers, async move {
        let children = (0..n).map(|number| spawn(async move { churn(number, steps) }));
        let mut values = futures_util::stream::iter(children).buffered(WINDOW);
        for number in 0..n {
            assert_eq!(values.next().await.unwrap().unwrap(), number);
        }
    })
}

pub fn contests_tokio(size: u64, n: u64) -> Duration {
    as_task(0, async move {
        for numbers in (Groups { size, steps: 0 }).numbers(n) {
            let mut set = JoinSet::from_iter(numbers.clone().map(|number| last_of(size, number)));
            assert_eq!(set.join_next().await.unwrap().unwrap(), Ok(numbers.end - 1));
            set.shutdown().await;
        }
    })
}

pub fn fork_join_tokio(first: u64, count: u64) -> Pin<Box<dyn Future<Output = u64> + Send>> {
    Box::pin(async move {
        if count == 1 {
            return churn(first, 1000);
        }
        let left = spawn(fork_join_tokio(first, count / 2));
        let right = spawn(fork_join_tokio(first + count / 2, count - count / 2));
        left.await.unwrap() + right.await.unwrap()
    })
}

pub fn blocking_pressure_tokio(n: u64) -> Duration {
    let round = async || {
        let (jobs, results) =
            (async_channel::bounded(JOBS as usize), async_channel::bounded(JOBS as usize));
        let (report, reports) = async_channel::bounded(BLOCKERS as usize);
        let forwarders = Vec::from_iter((0..FORWARDERS).map(|_| {
            let (jobs, results) = (jobs.1.clone(), results.0.clone());
            spawn(async move {
                if let Ok(job) = jobs.recv().await {
                    results.send(job).await.unwrap();
                }
            })
        }));
        let blockers = Vec::from_iter((0..BLOCKERS).map(|number| {
            let report = report.clone();
            spawn_blocking(move || {
                block_a_thread();
                report.send_blocking(number).unwrap();
            })
        }));
        for job in 0..JOBS {
            jobs.0.send(job).await.unwrap();
        }
        jobs.0.close();
        collect(results.1, JOBS).await;
        collect(reports, BLOCKERS).await;
        for handle in forwarders.into_iter().chain(blockers) {
            handle.await.unwrap();
        }
    };
    as_task(2, async move {
        for _ in 0..n {
            round().await;
        }
    })
}
