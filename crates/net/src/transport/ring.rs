//! The byte ring under inproc and upgraded ipc: one writer, one reader, a stream without boundaries.
//!
//! Each side keeps its own position and trusts nothing that it reads from the shared words, so the
//! worst that another process can do is garble the stream. A side that wants a doorbell raises its
//! flag, fences and looks again; the other moves its position, fences and takes the flag down.

use std::io;
use std::ops::Range;

use tightloop_sync::shim::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};
use tightloop_sync::shim::atomic::fence;

use super::Pages;
use super::parcels::{PARCEL_FROM, Parcels};
use crate::payload::{self, Shape};
use crate::{Payload, pool};

/// How far ahead the writer asks for the cache lines that the reader had last.
const LOOK_AHEAD: usize = 2048;
/// Pages are committed this many bytes at first, so that a quiet connection takes few, and then in
/// doubling steps.
const COMMIT_STEP: usize = 8 << 10;

/// The shared words, in the order in which they lie.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// Bytes written since the start.
    Tail,
    /// Bytes read since the start.
    Head,
    ReaderWaits,
    WriterWaits,
}

/// Where a ring lives. Loom's atomics cannot overlay a mapping, so its model has its own.
pub(crate) trait Memory {
    /// A power of two.
    const CAPACITY: usize;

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

pub(crate) struct Writer<M> {
    memory: M,
    tail: u64,
    /// The reader's position, as last seen.
    head: u64,
    /// The bytes after `tail` that are free, committed and in one piece.
    window: usize,
    /// The positions that have had pages since the last release. One lap covers all.
    committed: Range<u64>,
}

impl<M: Memory> Writer<M> {
    /// # Safety
    ///
    /// This process makes no other writer of `memory`, which is zeroed.
    pub unsafe fn new(memory: M) -> Self {
        Self { memory, tail: 0, head: 0, window: 0, committed: 0..0 }
    }

    /// The free bytes. It asks the reader only if fewer than `wanted` are known.
    pub fn free(&mut self, wanted: usize) -> io::Result<usize> {
        if M::CAPACITY - ((self.tail - self.head) as usize) < wanted {
            let head = self.memory.load(Word::Head, Acquire);
            if !(self.head..=self.tail).contains(&head) {
                return Err(corrupt());
            }
            self.head = head;
        }
        Ok(M::CAPACITY - (self.tail - self.head) as usize)
    }

    /// Makes room for up to `wanted` bytes in one piece, and returns how many there are.
    pub fn open(&mut self, wanted: usize) -> io::Result<usize> {
        let offset = self.tail as usize % M::CAPACITY;
        self.window = 0;
        let mut window = self.free(wanted)?.min(M::CAPACITY - offset);
        if self.resident() < M::CAPACITY {
            if self.committed.end < self.tail + wanted.min(window) as u64 {
                let step = wanted.min(window).max(self.resident());
                let end = (offset + step).next_multiple_of(COMMIT_STEP);
                let end = end.min(M::CAPACITY);
                self.memory.commit(offset..end)?;
                self.committed.end = self.tail + (end - offset) as u64;
            }
            window = window.min((self.committed.end - self.tail) as usize);
        }
        self.window = window;
        Ok(window)
    }

    /// Takes `len` bytes of the window, and returns their offset. The reader has moved past them.
    #[inline(always)]
    fn claim(&mut self, len: usize) -> usize {
        self.window = self.window.checked_sub(len).expect("the window was opened");
        let offset = self.tail as usize % M::CAPACITY;
        self.tail += len as u64;
        offset
    }

    /// Copies and publishes as much of `bytes` as fits.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = bytes;
        while !rest.is_empty() && self.open(rest.len())? > 0 {
            let piece = rest.split_off(..self.window.min(rest.len())).unwrap_or_default();
            let offset = self.claim(piece.len());
            // SAFETY: the bytes are claimed.
            unsafe { self.memory.write(offset, piece) };
        }
        self.memory.store(Word::Tail, self.tail, Release);
        Ok(bytes.len() - rest.len())
    }

    /// Whether a message of `len` bytes has no room yet, or if it is long, no room to get going.
    pub fn is_crowded(&mut self, len: usize) -> bool {
        let wanted = gap::<M>(len);
        self.free(wanted).is_ok_and(|free| free < wanted)
    }

    /// Publishes a parcel, for which the ring is not crowded.
    fn post(&mut self, frames: Vec<u8>) {
        let end = self.tail + gap::<M>(frames.len()) as u64;
        self.memory.parcels().expect("the ring takes parcels").post(self.tail, frames);
        (self.tail, self.window) = (end, 0);
        // Private pages need no commitment, and this has the spare buffers swept.
        self.committed.end = self.committed.end.max(end);
        self.memory.store(Word::Tail, end, Release);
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

    pub fn position(&self) -> u64 {
        self.tail
    }

    fn resident(&self) -> usize {
        (self.committed.end - self.committed.start) as usize
    }

    /// Whether it has more pages than a quiet connection needs.
    pub fn is_warm(&self) -> bool {
        self.resident() > COMMIT_STEP
    }

    /// Gives the pages back, unless bytes are unread.
    pub fn cool(&mut self) {
        if self.free(M::CAPACITY).is_ok_and(|free| free == M::CAPACITY) {
            self.memory.release();
            (self.window, self.committed) = (0, self.tail..self.tail);
        }
    }
}

impl Writer<Pages> {
    /// Publishes a message, for which [`open`](Self::open) has made room.
    #[inline(always)]
    pub fn put(&mut self, payload: &(impl Payload + ?Sized)) {
        let offset = self.claim(Shape::of(payload).wire);
        let tail = self.tail;
        if self.window > LOOK_AHEAD {
            self.memory.prefetch_for_writing(tail as usize % Pages::CAPACITY + LOOK_AHEAD);
        }
        // SAFETY: the bytes are claimed.
        unsafe { payload::encode(payload, self.memory.byte(offset)) };
        self.memory.store(Word::Tail, tail, Release);
    }

    /// Whether a message of `len` bytes is better handed over than copied.
    pub fn prefers_parcel(&self, len: usize) -> bool {
        len >= PARCEL_FROM && self.memory.parcels().is_some()
    }

    /// Hands a message over as a parcel if that is better and there is room, and says whether it did.
    pub fn hand_over(&mut self, payload: &(impl Payload + ?Sized), len: usize) -> bool {
        let handed = self.prefers_parcel(len) && !self.is_crowded(len);
        if handed {
            let mut frames = Vec::new();
            pool::reserve(&mut frames, len);
            payload::append(payload, &mut frames);
            self.post(frames);
        }
        handed
    }
}

/// How much of a ring a parcel of `len` bytes takes up.
fn gap<M: Memory>(len: usize) -> usize {
    len.min(M::CAPACITY / 2)
}

pub(crate) struct Reader<M> {
    memory: M,
    head: u64,
    /// The writer's position, as last seen.
    tail: u64,
    /// Which half lap `head` was in when the writer's flag was last looked at.
    half: u64,
}

impl<M: Memory> Reader<M> {
    /// # Safety
    ///
    /// This process makes no other reader of `memory`, and nothing has been read from it.
    pub unsafe fn new(memory: M) -> Self {
        Self { memory, head: 0, tail: 0, half: 0 }
    }

    #[inline]
    pub fn is_empty(&mut self) -> bool {
        if self.tail == self.head {
            self.tail = self.memory.load(Word::Tail, Acquire);
        }
        self.tail == self.head
    }

    /// Appends up to `limit` bytes to `buffer`, or a whole parcel, which takes an empty one's place.
    pub fn read(&mut self, buffer: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let Some(parcels) = self.memory.parcels() else { return self.copy(buffer, limit) };
        if let before @ 1.. = parcels.next() - self.head {
            return self.copy(buffer, before.min(limit as u64) as usize);
        }
        let frames = parcels.collect();
        self.head += gap::<M>(frames.len()) as u64;
        self.memory.store(Word::Head, self.head, Release);
        if buffer.is_empty() {
            pool::recycle(std::mem::replace(buffer, frames));
        } else {
            buffer.extend_from_slice(&frames);
        }
        Ok(())
    }

    fn copy(&mut self, buffer: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        let unread = self.tail.wrapping_sub(self.head);
        if unread > M::CAPACITY as u64 {
            return Err(corrupt());
        }
        let (len, offset) = (limit.min(unread as usize), self.head as usize % M::CAPACITY);
        let first = len.min(M::CAPACITY - offset);
        // SAFETY: both ranges are within the capacity, published, and not yet given back.
        unsafe {
            self.memory.append_to(offset..offset + first, buffer);
            self.memory.append_to(0..len - first, buffer);
        }
        self.head += len as u64;
        self.memory.store(Word::Head, self.head, Release);
        Ok(())
    }

    /// Whether the writer's doorbell must be rung for the room that reads have made.
    pub fn writer_waits(&mut self) -> bool {
        // A waiting writer saw the ring full, so one look for each half of it that is read is enough,
        // and spares small exchanges the fence.
        let half = self.head / (M::CAPACITY as u64 / 2);
        if std::mem::replace(&mut self.half, half) == half {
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

#[cfg(all(test, tightloop_loom))]
mod loom_models {
    use tightloop_sync::loom;
    use tightloop_sync::shim::atomic::AtomicU64;
    use tightloop_sync::shim::{Arc, UnsafeCell, thread};

    use super::*;

    #[derive(Default)]
    struct Cells {
        words: [AtomicU64; 4],
        bytes: [UnsafeCell<u8>; 2],
        parcels: Parcels,
    }

    #[derive(Clone)]
    struct Model(Arc<Cells>);

    // SAFETY: loom fails the model if two accesses to a byte race.
    unsafe impl Send for Model {}

    impl Memory for Model {
        const CAPACITY: usize = 2;

        fn load(&self, word: Word, order: Ordering) -> u64 {
            self.0.words[word as usize].load(order)
        }

        fn store(&self, word: Word, value: u64, order: Ordering) {
            // Loom orders an exchange against another thread's plain store more loosely than the
            // memory model does.
            self.0.words[word as usize].swap(value, order);
        }

        fn lower(&self, word: Word) -> bool {
            self.0.words[word as usize].swap(0, Relaxed) != 0
        }

        unsafe fn write(&self, offset: usize, bytes: &[u8]) {
            for (cell, &byte) in self.0.bytes[offset..].iter().zip(bytes) {
                // SAFETY: loom checks it.
                cell.with_mut(|cell| unsafe { *cell = byte });
            }
        }

        unsafe fn append_to(&self, range: Range<usize>, buffer: &mut Vec<u8>) {
            // SAFETY: loom checks it.
            buffer
                .extend(self.0.bytes[range].iter().map(|cell| cell.with(|cell| unsafe { *cell })));
        }

        fn commit(&self, _: Range<usize>) -> io::Result<()> {
            Ok(())
        }

        fn parcels(&self) -> Option<&Parcels> {
            Some(&self.0.parcels)
        }

        fn release(&self) {}
    }

    fn ring() -> (Writer<Model>, Reader<Model>) {
        let memory = Model(Arc::new(Cells::default()));
        // SAFETY: there is one of each.
        unsafe { (Writer::new(memory.clone()), Reader::new(memory)) }
    }

    #[test]
    fn parcels_keep_their_place_among_the_bytes() {
        loom::model(|| {
            let (mut writer, mut reader) = ring();
            let writing = thread::spawn(move || {
                writer.write(&[1]).unwrap();
                for frames in [vec![2, 3], vec![4]] {
                    while writer.is_crowded(frames.len()) {
                        thread::yield_now();
                    }
                    writer.post(frames);
                }
            });
            let mut received = Vec::new();
            while received.len() < 4 {
                while reader.is_empty() {
                    thread::yield_now();
                }
                reader.read(&mut received, 2).unwrap();
            }
            writing.join().unwrap();
            assert_eq!(received, [1, 2, 3, 4]);
        });
    }

    /// A lost doorbell is a deadlock, which loom reports.
    #[test]
    fn bytes_arrive_in_order_and_no_doorbell_is_lost() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(|| {
            let (mut writer, mut reader) = ring();
            let bells = std::sync::Arc::new([loom::sync::Notify::new(), loom::sync::Notify::new()]);
            let their_bells = bells.clone();
            let writing = thread::spawn(move || {
                let mut rest = &[1, 2, 3][..];
                while !rest.is_empty() {
                    rest = &rest[writer.write(rest).unwrap()..];
                    if writer.reader_waits() {
                        their_bells[0].notify();
                    }
                    if !rest.is_empty() {
                        writer.await_room();
                        if writer.free(1).unwrap() == 0 {
                            their_bells[1].wait();
                        }
                    }
                }
            });
            let mut received = Vec::new();
            while received.len() < 3 {
                if reader.is_empty() && reader.await_bytes() {
                    bells[0].wait();
                }
                reader.read(&mut received, 2).unwrap();
                if reader.writer_waits() {
                    bells[1].notify();
                }
            }
            writing.join().unwrap();
            assert_eq!(received, [1, 2, 3]);
        });
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn ring() -> (Pages, Writer<Pages>, Reader<Pages>) {
        let pages = Pages::private().unwrap();
        // SAFETY: there is one of each.
        unsafe { (pages.clone(), Writer::new(pages.clone()), Reader::new(pages)) }
    }

    proptest! {
        #![proptest_config(crate::proto::tests::seeded(32))]

        #[test]
        fn the_stream_survives_any_mix_of_writes_reads_and_releases(
            steps in prop::collection::vec((0..400_000usize, 0..500_000usize), 1..12),
        ) {
            let (_, mut writer, mut reader) = ring();
            let (mut sent, mut received) = (Vec::new(), Vec::new());
            let pattern = (0..=250).collect::<Vec<u8>>().repeat(1600);
            for (write, read) in steps {
                let written = writer.write(&pattern[..write]).unwrap();
                prop_assert_eq!(written, write.min(Pages::CAPACITY + received.len() - sent.len()));
                sent.extend_from_slice(&pattern[..written]);
                reader.read(&mut received, read).unwrap();
                writer.cool();
            }
            while !reader.is_empty() {
                reader.read(&mut received, usize::MAX).unwrap();
            }
            prop_assert!(sent == received);
        }
    }

    #[test]
    fn a_position_that_cannot_be_is_an_error() {
        for garbage in [Pages::CAPACITY as u64 + 1, u64::MAX] {
            let (pages, mut writer, mut reader) = ring();
            pages.store(Word::Tail, garbage, Relaxed);
            pages.store(Word::Head, garbage, Relaxed);
            assert!(reader.read(&mut Vec::new(), 10).is_err());
            assert!(writer.write(&vec![0; Pages::CAPACITY + 1]).is_err());
        }
    }
}
