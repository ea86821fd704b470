//! What every contestant does: each side writes every cache line of its message, and reads every line of
//! the other's.

use std::collections::VecDeque;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tightloop_benches::child::Child;
use tightloop_benches::time;

#[derive(Clone, Copy)]
pub struct Load {
    pub len: usize,
    /// Calls in flight.
    pub depth: usize,
}

impl Load {
    pub fn of(len: usize) -> Self {
        Self { len, depth: 1 }
    }

    pub fn batch(self) -> u64 {
        ((8 << 20) / self.len as u64).clamp(1, 2000)
    }

    /// Makes `calls` calls. `finish` returns the [`checksum`] of the reply.
    #[inline]
    pub fn run<P>(
        self,
        calls: u64,
        mut start: impl FnMut(u8) -> P,
        mut finish: impl FnMut(P) -> u8,
    ) -> Duration {
        let mut finish = |(stamp, pending)| assert_eq!(finish(pending), self.answer(stamp));
        let mut in_flight = VecDeque::with_capacity(self.depth);
        let stamps = (0..calls).map(|call| call as u8);
        time(|| {
            if self.depth == 1 {
                return stamps.for_each(|stamp| finish((stamp, start(stamp))));
            }
            for stamp in stamps {
                if in_flight.len() == self.depth {
                    finish(in_flight.pop_front().unwrap());
                }
                in_flight.push_back((stamp, start(stamp)));
            }
            in_flight.drain(..).for_each(finish);
        })
    }

    /// The checksum of the reply to a request of `stamp`s.
    #[inline]
    pub fn answer(self, stamp: u8) -> u8 {
        let lines = self.len.div_ceil(64) as u8;
        stamp.wrapping_mul(lines).wrapping_add(1).wrapping_mul(lines)
    }
}

#[inline]
pub fn checksum(message: &[u8]) -> u8 {
    message.iter().step_by(64).fold(0, |sum, &byte| sum.wrapping_add(byte))
}

/// The byte with which a server fills its reply.
#[inline]
pub fn respond(request: &[u8]) -> u8 {
    checksum(request).wrapping_add(1)
}

pub fn unique_name() -> String {
    static NAMES: AtomicU32 = AtomicU32::new(0);
    format!("tightloop-bench-{}-{}", process::id(), NAMES.fetch_add(1, Ordering::Relaxed))
}

/// Starts the other process, and waits until it serves.
pub fn server(role: &str, name: &str, setting: impl ToString) -> Child {
    let mut child = Child::spawn(&[role, name, &setting.to_string()]);
    assert_eq!(child.line(), "ready");
    child
}

/// A contestant that sets up once, on its first sample.
pub fn lazily<S>(
    set_up: impl Fn() -> S,
    run: impl Fn(&mut S, u64) -> Duration,
) -> impl FnMut(u64) -> Duration {
    let mut state = None;
    move |calls| {
        let warmed_up = || {
            let mut state = set_up();
            run(&mut state, 1);
            state
        };
        run(state.get_or_insert_with(warmed_up), calls)
    }
}
