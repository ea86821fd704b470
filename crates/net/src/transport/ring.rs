//! The byte ring under inproc and upgraded ipc: one writer, one reader, a stream without boundaries.
//!
//! Each side keeps its own position and trusts nothing that it reads from the shared words, so the
//! worst that another process can do is garble the stream. A side that wants a doorbell raises its
//! flag, fences and looks again; the other moves its position, fences and takes the flag down.
//!
//! The writer ends a lap where it likes, and both positions then jump to the start of the next. So a
//! quiet connection goes round a few pages, and a busy one earns longer laps.

#[cfg(all(test, tightloop_loom))]
mod loom_models;
#[cfg(all(test, not(tightloop_loom)))]
mod tests;

use std::ops::Range;
use std::{io, mem};

use tightloop_sync::prefetch;
use tightloop_sync::shim::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};
use tightloop_sync::shim::atomic::fence;

use super::Pages;
use super::parcels::Parcels;
use crate::payload::{self, Shape};
use crate::{Payload, pool};

/// How far ahead the writer asks for the cache lines that the reader had last.
const LOOK_AHEAD: usize = 2048;
/// Longer messages leave that to the processor, which stray requests only disturb.
const LOOKS_AHEAD_UP_TO: usize = 256;
/// A long lap doubles after this many, so that page faults stay a small part of the work.
const LAPS_TO_GROW: u64 = 3;

/// The shared words.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// The writer's position. It is never published between a jump and the next byte.
    Tail,
    /// The position of the latest jump, which `Tail` publishes.
    Jump,
    /// The reader's position.
    Head,
    ReaderWaits,
    WriterWaits,
}

/// Where a ring lives. Loom's atomics cannot overlay a mapping, so its model has its own.
pub(crate) trait Memory {
    /// The longest lap. Like the other two, a power of two.
    const CAPACITY: usize;
    /// The most that is written in one piece. A lap that has unread bytes grows to two of these.
    const PIECE: usize;
    /// The shortest lap.
    const QUIET: usize;

    fn load(&self, word: Word, order: Ordering) -> u64;
    fn store(&self, word: Word, value: u64, order: Ordering);
    /// Zeroes a flag, and returns whether it was raised.
    fn lower(&self, word: Word) -> bool;

    /// # Safety
    ///
    /// The range is within the capacity, and no reader in this process is copying it.
    unsafe fn write(&self, offset: usize, bytes: &[u8]);

    /// # Safety
    ///
    /// The range is within the capacity, and no writer in this process is copying to it.
    unsafe fn append_to(&self, range: Range<usize>, buffer: &mut Vec<u8>);

    /// Asks for bytes that are about to be read.
    fn prefetch(&self, _offset: usize) {}

    fn commit(&self, range: Range<usize>) -> io::Result<()>;
    /// Only a ring within the process has them.
    fn parcels(&self) -> Option<&Parcels>;
    /// Gives the pages back. The ring is empty.
    fn release(&self);
}

fn corrupt() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the peer corrupted the shared ring")
}

fn raise(memory: &impl Memory, flag: Word) {
    memory.store(flag, 1, Relaxed);
    fence(SeqCst);
}

#[inline]
fn take(memory: &impl Memory, flag: Word) -> bool {
    memory.load(flag, Relaxed) != 0 && memory.lower(flag)
}

/// The start of the lap after `position`, unless it is one.
fn next_lap<M: Memory>(position: u64) -> u64 {
    position.next_multiple_of(M::CAPACITY as u64)
}

pub(crate) struct Writer<M> {
    memory: M,
    tail: u64,
    /// Up to here, the bytes after `tail` are free and in one piece.
    limit: u64,
    /// The reader's position, as last seen.
    head: u64,
    jump: u64,
    /// How many bytes have pages.
    lap: usize,
    /// The sum of the jumps.
    skipped: u64,
    /// How many bytes had been written when the lap last grew, and at the last sweep.
    grown_at: u64,
    swept_at: u64,
}

impl<M: Memory> Writer<M> {
    /// # Safety
    ///
    /// This process makes no other writer of `memory`, which is zeroed.
    pub unsafe fn new(memory: M) -> Self {
        Self {
            memory,
            tail: 0,
            limit: 0,
            head: 0,
            jump: 0,
            lap: 0,
            skipped: 0,
            grown_at: 0,
            swept_at: 0,
        }
    }

    #[inline(always)]
    fn offset(&self) -> usize {
        self.tail as usize % M::CAPACITY
    }

    fn written(&self) -> u64 {
        self.tail - self.skipped
    }

    /// How far behind the reader was. One that stands at the jump is as good as past it.
    fn lead(&self) -> usize {
        let head = if self.head == self.jump { next_lap::<M>(self.head) } else { self.head };
        (self.tail - head) as usize
    }

    fn find_reader(&mut self) -> io::Result<()> {
        let head = self.memory.load(Word::Head, Acquire);
        let skipped = self.jump < head && head < next_lap::<M>(self.jump);
        if skipped || !(self.head..=self.tail).contains(&head) {
            return Err(corrupt());
        }
        self.head = head;
        Ok(())
    }

    /// Makes room for up to `wanted` bytes in one piece, and returns how many there are.
    pub fn open(&mut self, wanted: usize) -> io::Result<usize> {
        let wanted = wanted.min(M::PIECE);
        let room = |this: &Self| (M::CAPACITY - this.lead()).min(this.lap - this.offset());
        if room(self) < wanted {
            self.find_reader()?;
            if self.lap - self.offset() < wanted {
                self.turn_or_grow(wanted)?;
            }
        }
        let window = room(self);
        self.limit = self.tail + window as u64;
        Ok(window)
    }

    /// Deals with a lap that lacks `wanted` bytes, unless the reader is in the way.
    fn turn_or_grow(&mut self, wanted: usize) -> io::Result<()> {
        let grows = if self.lead() == 0 {
            self.lap < wanted
        } else {
            self.lap < 2 * M::PIECE
                || self.written() - self.grown_at >= LAPS_TO_GROW * self.lap as u64
        };
        if grows && self.lap < M::CAPACITY {
            let lap = (self.offset() + wanted).next_power_of_two().max(M::QUIET);
            self.memory.commit(self.lap..lap)?;
            (self.lap, self.grown_at) = (lap, self.written());
        } else if self.lead() == 0 || self.lead() + wanted <= self.offset() {
            self.turn();
        }
        Ok(())
    }

    /// Jumps to the next lap. The reader is in this one, so it is done with the last jump.
    fn turn(&mut self) {
        let next = next_lap::<M>(self.tail);
        if next > self.tail {
            self.memory.store(Word::Jump, self.tail, Relaxed);
            (self.jump, self.skipped) = (self.tail, self.skipped + (next - self.tail));
            self.tail = next;
        }
    }

    /// Takes `len` bytes of the window, and returns their offset. The reader has moved past them.
    #[inline(always)]
    fn claim(&mut self, len: usize) -> usize {
        assert!(self.tail + len as u64 <= self.limit, "the window was opened");
        let offset = self.offset();
        self.tail += len as u64;
        offset
    }

    /// Copies and publishes as much of `bytes` as fits, a piece at a time so that the reader can
    /// copy meanwhile.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = bytes;
        while !rest.is_empty()
            && let window @ 1.. = self.open(rest.len())?
        {
            let len = window.min(rest.len()).min(M::PIECE);
            let (offset, piece) = (self.claim(len), rest.split_off(..len).unwrap_or_default());
            // SAFETY: the bytes are claimed.
            unsafe { self.memory.write(offset, piece) };
            self.memory.store(Word::Tail, self.tail, Release);
        }
        Ok(bytes.len() - rest.len())
    }

    /// Whether a message of `len` bytes has no room yet, or if it is long, no room to get going.
    pub fn is_crowded(&mut self, len: usize) -> bool {
        self.open(len).is_ok_and(|window| window < len.min(M::PIECE))
    }

    /// Hands over the `len` bytes that `frames` makes, if they are longer than the ring and there is
    /// a place for them, and says whether it did.
    pub fn hand_over(&mut self, len: usize, frames: impl FnOnce() -> Vec<u8>) -> bool {
        let has_place = len > M::CAPACITY
            && self.memory.parcels().is_some_and(Parcels::has_place)
            && self.open(1).is_ok_and(|window| window > 0);
        if let Some(parcels) = self.memory.parcels().filter(|_| has_place) {
            parcels.post(self.tail, frames());
            self.claim(1);
            self.memory.store(Word::Tail, self.tail, Release);
        }
        has_place
    }

    /// Whether the reader's doorbell must be rung for what has been published.
    pub fn reader_waits(&self) -> bool {
        fence(SeqCst);
        self.reader_seems_to_wait()
    }

    /// The same without the fence. It can miss a reader that is just falling asleep, so a burst of
    /// these must end with [`reader_waits`](Self::reader_waits).
    #[inline(always)]
    pub fn reader_seems_to_wait(&self) -> bool {
        take(&self.memory, Word::ReaderWaits)
    }

    /// Asks for a doorbell when the reader makes room. Try to write once more afterwards.
    pub fn await_room(&self) {
        raise(&self.memory, Word::WriterWaits);
    }

    /// Whether it has more pages than a quiet connection needs.
    pub fn is_warm(&self) -> bool {
        self.lap > M::QUIET
    }

    /// Gives the pages back if all has been read, and less than a lap written since the last sweep.
    pub fn sweep(&mut self) {
        let written = self.written();
        let is_quiet = written - mem::replace(&mut self.swept_at, written) < self.lap as u64;
        if is_quiet && self.is_warm() && self.find_reader().is_ok() && self.lead() == 0 {
            self.turn();
            self.memory.release();
            (self.limit, self.lap) = (0, 0);
        }
    }
}

impl Writer<Pages> {
    /// Whether [`open`](Self::open) has made room for `len` bytes.
    #[inline(always)]
    pub fn fits(&self, len: usize) -> bool {
        self.tail + len as u64 <= self.limit
    }

    /// Publishes a message that [`fits`](Self::fits), and says whether the reader seems to wait.
    #[inline(always)]
    pub fn put(&mut self, payload: &(impl Payload + ?Sized)) -> bool {
        let len = Shape::of(payload).wire;
        let offset = self.claim(len);
        let (tail, bytes) = (self.tail, self.memory.byte(offset));
        if len <= LOOKS_AHEAD_UP_TO {
            prefetch::for_writing(bytes.wrapping_add(LOOK_AHEAD));
        }
        // SAFETY: the bytes are claimed.
        unsafe { payload::encode(payload, bytes) };
        self.memory.store(Word::Tail, tail, Release);
        self.reader_seems_to_wait()
    }
}

pub(crate) struct Reader<M> {
    memory: M,
    head: u64,
    /// The writer's position, as last seen.
    tail: u64,
    /// Which piece `head` was in when the writer's flag was last looked at.
    piece: u64,
}

impl<M: Memory> Reader<M> {
    /// # Safety
    ///
    /// This process makes no other reader of `memory`, and nothing has been read from it.
    pub unsafe fn new(memory: M) -> Self {
        Self { memory, head: 0, tail: 0, piece: 0 }
    }

    #[inline]
    pub fn is_empty(&mut self) -> bool {
        if self.tail == self.head {
            self.tail = self.memory.load(Word::Tail, Acquire);
            if self.tail != self.head {
                self.memory.prefetch(self.head as usize % M::CAPACITY);
            }
        }
        self.tail == self.head
    }

    /// Appends up to `limit` bytes to `buffer`, or a whole parcel, which takes an empty one's place.
    pub fn read(&mut self, buffer: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let jump = self.memory.load(Word::Jump, Relaxed);
        if jump == self.head {
            self.head = next_lap::<M>(jump);
        }
        if self.tail.wrapping_sub(self.head) > M::CAPACITY as u64 {
            return Err(corrupt());
        }
        let parcel = self.memory.parcels().map_or(u64::MAX, Parcels::next);
        if let Some(parcels) = self.memory.parcels().filter(|_| parcel == self.head) {
            let frames = parcels.collect();
            self.head += 1;
            if buffer.is_empty() {
                pool::recycle(mem::replace(buffer, frames));
            } else {
                buffer.extend_from_slice(&frames);
            }
        } else {
            let end = self.tail.min(parcel).min(if jump > self.head { jump } else { u64::MAX });
            let offset = self.head as usize % M::CAPACITY;
            let len = limit.min((end - self.head) as usize).min(M::CAPACITY - offset);
            // SAFETY: the range is within the capacity, published, and not yet given back.
            unsafe { self.memory.append_to(offset..offset + len, buffer) };
            self.head += len as u64;
        }
        self.memory.store(Word::Head, self.head, Release);
        Ok(())
    }

    /// Whether the writer's doorbell must be rung for the room that reads have made.
    pub fn writer_waits(&mut self) -> bool {
        // A writer that waits is more than a piece ahead, so one look for each piece is enough, and
        // spares small exchanges the fence.
        let piece = self.head / M::PIECE as u64;
        if mem::replace(&mut self.piece, piece) == piece {
            return false;
        }
        fence(SeqCst);
        take(&self.memory, Word::WriterWaits)
    }

    /// Asks for a doorbell when bytes come. Returns `false` if some have already.
    pub fn await_bytes(&mut self) -> bool {
        raise(&self.memory, Word::ReaderWaits);
        self.is_empty()
    }
}
