//! Which arm a select tries first.

use std::cell::Cell;
use std::thread::LocalKey;

/// A rule for that.
pub trait Rotation {
    /// The arm to try first, below `arms` unless that is 0.
    fn first(&mut self, arms: usize) -> usize;

    /// Records the arm that was chosen.
    fn chosen(&mut self, arm: usize);
}

/// Always the first arm.
#[derive(Debug)]
pub struct InOrder;

impl Rotation for InOrder {
    #[inline]
    fn first(&mut self, _: usize) -> usize {
        0
    }

    #[inline]
    fn chosen(&mut self, _: usize) {}
}

/// The arm after the last one chosen, so that ready arms take turns.
///
/// One select in 64 starts at random instead. Otherwise two tasks that alternate at one `select!`,
/// and so share its turn, could each be given the same arm for ever.
#[derive(Debug, Default)]
pub struct Turn {
    next: Cell<usize>,
    random: Cell<u32>,
}

impl Turn {
    /// A turn at the first arm.
    pub const fn new() -> Self {
        Self { next: Cell::new(0), random: Cell::new(0) }
    }

    #[inline]
    fn first(&self, arms: usize) -> usize {
        // The generator of Numerical Recipes, of which only the upper bits are used.
        let random = self.random.get().wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.random.set(random);
        match self.next.get() {
            _ if random < 1 << 26 => ((u64::from(random) * arms as u64) >> 26) as usize,
            next if next < arms => next,
            _ => 0,
        }
    }
}

impl Rotation for &mut Turn {
    #[inline]
    fn first(&mut self, arms: usize) -> usize {
        Turn::first(self, arms)
    }

    #[inline]
    fn chosen(&mut self, arm: usize) {
        self.next.set(arm + 1);
    }
}

/// The turn of one `select!` in the source, on this thread.
impl Rotation for &'static LocalKey<Turn> {
    #[inline(always)]
    fn first(&mut self, arms: usize) -> usize {
        site(self).with(|turn| turn.first(arms))
    }

    #[inline(always)]
    fn chosen(&mut self, arm: usize) {
        site(self).with(|turn| turn.next.set(arm + 1));
    }
}

#[inline(always)]
#[cfg(not(tightloop_loom))]
fn site(key: &'static LocalKey<Turn>) -> &'static LocalKey<Turn> {
    key
}

/// A real thread-local would carry state from one of loom's executions into the next.
#[cfg(tightloop_loom)]
fn site(_: &LocalKey<Turn>) -> &'static tightloop_sync::loom::thread::LocalKey<Turn> {
    tightloop_sync::loom::thread_local!(static TURN: Turn = Turn::new());
    &TURN
}
