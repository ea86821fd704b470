//! What every contestant does: write the numbers `0..n`, and have each reader add them up.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use tightloop_benches::machine::pin;

/// The shape of one row.
#[derive(Clone, Copy)]
pub struct Shape {
    pub capacity: usize,
    pub chunk: usize,
    pub readers: usize,
    /// One thread serves all the readers.
    pub pooled: bool,
}

impl Shape {
    pub const fn spsc(capacity: usize, chunk: usize) -> Self {
        Self { capacity, chunk, readers: 1, pooled: false }
    }

    pub const fn broadcast(readers: usize) -> Self {
        Self { capacity: 4096, chunk: 64, readers, pooled: false }
    }

    /// The first number of each chunk.
    pub fn chunks(self, n: u64) -> impl Iterator<Item = u64> {
        (0..n).step_by(self.chunk)
    }
}

/// What one reader has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub count: u64,
    sum: u64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, number: u64) {
        self.count += 1;
        self.sum = self.sum.wrapping_add(number);
    }

    #[inline]
    pub fn add_slices(&mut self, (first, second): (&[u64], &[u64])) {
        for part in [first, second] {
            self.count += part.len() as u64;
            self.sum = part.iter().fold(self.sum, |sum, &number| sum.wrapping_add(number));
        }
    }

    pub fn check(self, n: u64) {
        assert_eq!(self, Self { count: n, sum: (u128::from(n) * u128::from(n - 1) / 2) as u64 });
    }
}

#[inline]
pub fn fill((first, second): (&mut [u64], &mut [u64]), start: u64) {
    let rest = start + first.len() as u64;
    for (part, start) in [(first, start), (second, rest)] {
        part.iter_mut().zip(start..).for_each(|(slot, number)| *slot = number);
    }
}

/// Times `write` on a thread against `read` on a thread for each of `readers`, from when all have
/// started until the last has finished.
///
/// A pair gets a core each. New threads often start on one core, and a sample is over before the
/// scheduler parts them.
pub fn race<R: Send>(
    readers: impl IntoIterator<Item = R>,
    read: impl Fn(R) + Sync,
    write: impl FnOnce() + Send,
) -> Duration {
    let readers = Vec::from_iter(readers);
    let apart = readers.len() == 1 && thread::available_parallelism().unwrap().get() > 1;
    let (ready, read) = (&Barrier::new(readers.len() + 1), &read);
    let start_on = move |core| {
        if apart {
            pin(core);
        }
        ready.wait();
        Instant::now()
    };
    thread::scope(|scope| {
        let spawn = |reader| {
            scope.spawn(move || {
                start_on(1);
                read(reader);
                Instant::now()
            })
        };
        let threads: Vec<_> = readers.into_iter().map(spawn).collect();
        let writer = scope.spawn(move || {
            let start = start_on(0);
            write();
            start
        });
        let start = writer.join().expect("every write succeeds");
        let ends =
            threads.into_iter().map(|thread| thread.join().expect("the reader's tally is right"));
        ends.max().expect("there is a reader") - start
    })
}
