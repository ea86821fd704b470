//! Makes a task yield now and then if its channel calls never have to wait, on any executor.

use std::cell::Cell;
use std::task::Waker;
use std::time::{Duration, Instant};

/// Calls between looks at the clock.
const STRIDE: u32 = 128;
/// How long a task may go on after its first stride.
const SLICE: Duration = Duration::from_micros(50);
/// Calls that are refused in a row, so that a task that polls several busy channels does yield. It
/// is finite because a caller may make a new future for every poll, and so never be seen to resume.
const REFUSALS: u8 = 16;

thread_local! {
    static LEFT: Cell<u32> = const { Cell::new(STRIDE) };
    static PHASE: Cell<Phase> = const { Cell::new(Phase::Fresh) };
}

#[derive(Clone, Copy)]
enum Phase {
    Fresh,
    Timed(Instant),
    Refusing(u8),
}

/// Whether a call may go ahead. If not, `waker` has been woken and the call must return `Pending`.
#[inline]
pub(crate) fn spend(waker: &Waker) -> bool {
    if cfg!(tightloop_loom) {
        return true;
    }
    let Some(left) = LEFT.get().checked_sub(1) else { return review(waker) };
    LEFT.set(left);
    true
}

/// Records that the task has been suspended, so others have had their turn.
#[inline]
pub(crate) fn renew() {
    LEFT.set(STRIDE);
    PHASE.set(Phase::Fresh);
}

#[cold]
fn review(waker: &Waker) -> bool {
    let phase = match PHASE.get() {
        Phase::Fresh => Phase::Timed(Instant::now()),
        Phase::Timed(since) if since.elapsed() < SLICE => Phase::Timed(since),
        Phase::Timed(_) => Phase::Refusing(REFUSALS),
        Phase::Refusing(1) => Phase::Fresh,
        Phase::Refusing(left) => Phase::Refusing(left - 1),
    };
    PHASE.set(phase);
    if let Phase::Refusing(_) = phase {
        waker.wake_by_ref();
        return false;
    }
    LEFT.set(STRIDE);
    true
}
