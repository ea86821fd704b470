//! A pool of workers that count the primes in a list of ranges, until they are done or time is up.
//!
//! ```text
//! cargo run --release -p tightloop-examples --example worker_pool -- 1000 250
//! ```
//!
//! The arguments are the number of jobs and the milliseconds allowed. The workers borrow the queue and
//! the totals from `main`, so there is no `Arc`, and what they finished is there after the deadline.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, bail};
use tightloop::task::channel;
use tightloop::task::nursery::{Builder, Error};

const WORKERS: usize = 4;
const NUMBERS_PER_JOB: u64 = 1000;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [jobs, milliseconds] = &arguments[..] else {
        bail!("usage: worker_pool JOBS MILLISECONDS, such as 1000 250");
    };
    let jobs = whole_number("JOBS", jobs)?;
    let allowed = Duration::from_millis(whole_number("MILLISECONDS", milliseconds)?);

    let (submit, queue) = channel::bounded(2 * WORKERS);
    let (done, primes) = (AtomicU64::new(0), AtomicU64::new(0));
    let worker = async || {
        while let Ok(job) = queue.recv_async().await {
            primes.fetch_add(count_primes(job), Relaxed);
            done.fetch_add(1, Relaxed);
        }
        Ok(())
    };
    let outcome = Builder::new().timeout(allowed).block_on(async |nursery| {
        for _ in 0..WORKERS {
            nursery.spawn(worker());
        }
        for job in 0..jobs {
            submit.send_async(job).await?;
        }
        // The workers drain the queue, and then end.
        submit.close();
        anyhow::Ok(())
    });

    println!("{} primes in {} of {jobs} jobs", primes.into_inner(), done.into_inner());
    match outcome {
        Err(Error::DeadlineExceeded) => println!("stopped at the deadline"),
        outcome => outcome?,
    }
    Ok(())
}

fn whole_number(name: &str, text: &str) -> anyhow::Result<u64> {
    text.parse().with_context(|| format!("{name} must be a whole number, not {text:?}"))
}

fn count_primes(job: u64) -> u64 {
    let is_prime = |&n: &u64| n > 1 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    (job * NUMBERS_PER_JOB..(job + 1) * NUMBERS_PER_JOB).filter(is_prime).count() as u64
}
