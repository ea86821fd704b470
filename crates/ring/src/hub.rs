//! Where the ends of any ring meet: how far each has come, who is there, and how to wake them.
//!
//! A position counts items since creation. At 64 bits it does not wrap.

use tightloop_sync::shim::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use tightloop_sync::shim::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
use tightloop_sync::{Bell, CachePadded};

use crate::wait::{Probe, Seat};
use crate::{CreateError, Error, MAX_READERS, TooManyReaders};

/// The cursor of a seat without a reader, which holds nobody back.
const VACANT: u64 = u64::MAX;

pub(crate) struct Hub {
    /// Everything before this position has been written.
    head: CachePadded<AtomicU64>,
    /// Rung when `head` moves or the writer goes; a seat a reader. Ringing writes to it for a while
    /// after each sleep, so it is kept apart from what readers keep reading.
    data: CachePadded<Bell>,
    cursors: Box<[Cursor]>,
    /// No seat from here on has ever been taken.
    seats_used: AtomicUsize,
    readers: AtomicUsize,
    writer_gone: AtomicBool,
}

#[repr(align(64))]
pub(crate) struct Cursor {
    /// The reader has finished with everything before this position.
    position: AtomicU64,
    /// The writer sleeps on the bell of one reader that is in its way, so that the others do not
    /// wake it in vain.
    room: Bell,
}

impl Cursor {
    #[inline]
    pub(crate) fn publish(&self, position: u64) {
        self.position.store(position, Release);
        self.room.ring();
    }
}

impl Hub {
    /// A hub with one reader, in seat 0 at position 0.
    pub(crate) fn new(max_readers: usize) -> Result<Self, CreateError> {
        if !(1..=MAX_READERS).contains(&max_readers) {
            return Err(CreateError::Readers(max_readers));
        }
        let cursor = |seat| Cursor {
            position: AtomicU64::new(if seat == 0 { 0 } else { VACANT }),
            room: Bell::new(1),
        };
        Ok(Self {
            head: CachePadded::new(AtomicU64::new(0)),
            data: CachePadded::new(Bell::new(max_readers)),
            cursors: (0..max_readers).map(cursor).collect(),
            seats_used: AtomicUsize::new(1),
            readers: AtomicUsize::new(1),
            writer_gone: AtomicBool::new(false),
        })
    }

    #[inline]
    pub(crate) fn head(&self) -> u64 {
        self.head.load(Acquire)
    }

    #[inline]
    pub(crate) fn publish(&self, head: u64) {
        self.head.store(head, Release);
        self.data.ring();
    }

    #[inline]
    pub(crate) fn readers(&self) -> usize {
        self.readers.load(Relaxed)
    }

    #[inline]
    pub(crate) fn check_readers(&self) -> Result<(), Error> {
        if self.readers() == 0 { Err(Error::Closed) } else { Ok(()) }
    }

    /// If true, a later [`head`](Self::head) is final.
    #[inline]
    pub(crate) fn writer_gone(&self) -> bool {
        self.writer_gone.load(Acquire)
    }

    pub(crate) fn close_writer(&self) {
        self.writer_gone.store(true, Release);
        self.data.ring();
    }

    pub(crate) fn cursor(&self, seat: usize) -> &Cursor {
        &self.cursors[seat]
    }

    #[inline]
    fn cursors_in_use(&self) -> &[Cursor] {
        &self.cursors[..self.seats_used.load(Relaxed)]
    }

    /// The position of the slowest reader, if there is one. Stale for a reader that is joining.
    #[inline]
    pub(crate) fn slowest(&self) -> Option<u64> {
        let positions = self.cursors_in_use().iter().map(|cursor| cursor.position.load(Acquire));
        positions.min().filter(|&position| position != VACANT)
    }

    /// [`slowest`](Self::slowest), for the writer of a ring that readers may be joining: a reader that
    /// this misses will start at the present head or later.
    #[inline]
    pub(crate) fn slowest_or_joining(&self) -> Option<u64> {
        fence(SeqCst);
        self.slowest()
    }

    /// Seats a reader at the head, and returns its seat and position.
    pub(crate) fn join(&self) -> Result<(usize, u64), TooManyReaders> {
        let stale_head = self.head();
        let take = |cursor: &Cursor| {
            cursor.position.load(Relaxed) == VACANT
                && cursor.position.compare_exchange(VACANT, stale_head, Acquire, Relaxed).is_ok()
        };
        let full = TooManyReaders { max_readers: self.cursors.len() };
        let seat = self.cursors.iter().position(take).ok_or(full)?;
        self.seats_used.fetch_max(seat + 1, Relaxed);
        self.readers.fetch_add(1, Relaxed);
        // Pairs with `slowest_or_joining`: the writer sees our cursor, or we see the head from which
        // it took its limit.
        fence(SeqCst);
        let head = self.head();
        self.cursors[seat].publish(head);
        Ok((seat, head))
    }

    pub(crate) fn leave(&self, seat: usize) {
        self.data.vacate(seat);
        // First, so that a writer that sees the seat empty sees the count too.
        self.readers.fetch_sub(1, Relaxed);
        self.cursors[seat].publish(VACANT);
    }

    /// Whether the reader in `seat`, at `position`, has `wanted` items or has no more to wait for.
    #[inline]
    pub(crate) fn probe_data(&self, seat: usize, position: u64, wanted: usize) -> Probe<'_> {
        let found = self.head().saturating_sub(position);
        if found >= wanted as u64 || self.writer_gone() {
            Ok(found as usize)
        } else {
            Err(Seat { bell: &self.data, number: seat })
        }
    }

    /// Whether every reader has reached `needed`, and if so how far beyond it they all are.
    #[inline]
    pub(crate) fn probe_room(&self, needed: u64) -> Probe<'_> {
        self.cursors_in_use().iter().try_fold(usize::MAX, |least, cursor| {
            let beyond = cursor.position.load(Acquire).checked_sub(needed);
            let seat = Seat { bell: &cursor.room, number: 0 };
            beyond.map(|beyond| least.min(beyond as usize)).ok_or(seat)
        })
    }
}
