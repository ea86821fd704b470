//! One end's private view: where it is, and how far it may go without looking at the other end.

use tightloop_sync::prefetch::SHORTEST_RUN;

/// How much an end takes from the other's cache at a time.
const RUN_BYTES: usize = 8192;

/// What one end has counted. Only slow paths count, so this costs nothing until it is asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Items written or read, up to this end's position.
    pub position: u64,
    /// Times that this end had to look at the other's position.
    pub slow_paths: u64,
    /// Of those, the ones that found too few items or too little room.
    pub failures: u64,
    /// The most items in the ring at any of those looks.
    pub peak_fill: usize,
}

pub(crate) struct Window {
    position: u64,
    /// At most `limit` and the end of the lap, so that one comparison covers both. `position` passes it
    /// when slots wrap.
    stop: u64,
    /// The position of slot 0 in this lap. `position` is less than two capacities beyond it.
    lap: u64,
    /// This end may use the slots up to here.
    limit: u64,
    capacity: usize,
    slow_paths: u64,
    failures: u64,
    peak_fill: usize,
}

impl Window {
    pub(crate) fn new(position: u64, capacity: usize) -> Self {
        let lap = position - position % capacity as u64;
        let (stop, limit) = (position, position);
        Self { position, stop, lap, limit, capacity, slow_paths: 0, failures: 0, peak_fill: 0 }
    }

    #[inline]
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// The slot at `position`, after [`has_run`](Self::has_run) or [`wrap`](Self::wrap).
    #[inline]
    pub(crate) fn index(&self) -> usize {
        (self.position - self.lap) as usize
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        (self.limit - self.position) as usize
    }

    /// Whether the `len` slots from `index` may be used as they are.
    #[inline]
    pub(crate) fn has_run(&self, len: usize) -> bool {
        // No ring is this long, and the sum then cannot overflow.
        self.position + (len as u64).min(u64::MAX / 2) <= self.stop
    }

    /// Moves on by at most [`len`](Self::len), and returns the new position.
    #[inline]
    pub(crate) fn advance(&mut self, count: usize) -> u64 {
        self.position += count as u64;
        self.position
    }

    #[inline]
    pub(crate) fn wrap(&mut self) {
        if self.index() >= self.capacity {
            self.lap += self.capacity as u64;
        }
        self.set_stop();
    }

    #[inline]
    fn set_stop(&mut self) {
        self.stop = self.limit.min(self.lap + self.capacity as u64);
    }

    /// Calls of a few slots each would take their cache lines from the other end one at a time. If calls
    /// of `len` are such, this returns how many slots to take together, and makes
    /// [`has_run`](Self::has_run) fail after them.
    #[inline]
    pub(crate) fn begin_run<T>(&mut self, len: usize) -> Option<usize> {
        let bytes = |slots: usize| slots.saturating_mul(size_of::<T>());
        (bytes(self.len()) >= SHORTEST_RUN && bytes(len) <= RUN_BYTES / 2).then(|| {
            let run = self.len().min(RUN_BYTES / size_of::<T>().max(1));
            self.stop = self.stop.min(self.position + run as u64);
            run
        })
    }

    /// Records a look at the other end, which found `fill` items in the ring.
    #[inline]
    pub(crate) fn extend(&mut self, limit: u64, fill: usize) {
        self.limit = limit;
        self.set_stop();
        self.slow_paths += 1;
        self.peak_fill = self.peak_fill.max(fill);
    }

    #[inline]
    pub(crate) fn count_failure(&mut self) {
        self.failures += 1;
    }

    pub(crate) fn stats(&self) -> Stats {
        let Self { position, slow_paths, failures, peak_fill, .. } = *self;
        Stats { position, slow_paths, failures, peak_fill }
    }
}
