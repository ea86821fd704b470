use tightloop_sync::loom;
use tightloop_sync::shim::atomic::AtomicU64;
use tightloop_sync::shim::{Arc, UnsafeCell, thread};

use super::*;

#[derive(Default)]
struct Cells {
    words: [AtomicU64; 5],
    bytes: [UnsafeCell<u8>; 4],
    parcels: Parcels,
}

#[derive(Clone)]
struct Model(Arc<Cells>);

// SAFETY: loom fails the model if two accesses to a byte race.
unsafe impl Send for Model {}

impl Memory for Model {
    const CAPACITY: usize = 4;
    const PIECE: usize = 1;
    const QUIET: usize = 1;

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
        buffer.extend(self.0.bytes[range].iter().map(|cell| cell.with(|cell| unsafe { *cell })));
    }

    fn commit(&self, _: Range<usize>) -> io::Result<()> {
        Ok(())
    }

    fn parcels(&self) -> Option<&Parcels> {
        Some(&self.0.parcels)
    }

    fn release(&self) {
        // SAFETY: loom checks it.
        unsafe { self.write(0, &[0; 4]) }
    }
}

fn ring() -> (Writer<Model>, Reader<Model>) {
    let memory = Model(Arc::new(Cells::default()));
    // SAFETY: there is one of each.
    unsafe { (Writer::new(memory.clone()), Reader::new(memory)) }
}

/// Reads `expected` beside `write`, which tries each of its steps until it says that it is done.
fn exchange(steps: usize, write: fn(&mut Writer<Model>, usize) -> bool, expected: &'static [u8]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let (mut writer, mut reader) = ring();
        let writing = thread::spawn(move || {
            for step in 0..steps {
                while !write(&mut writer, step) {
                    thread::yield_now();
                }
            }
        });
        let mut received = Vec::new();
        while received.len() < expected.len() {
            while reader.is_empty() {
                thread::yield_now();
            }
            reader.read(&mut received, 2).unwrap();
        }
        writing.join().unwrap();
        assert_eq!(received, expected);
    });
}

#[test]
fn parcels_keep_their_place_among_the_bytes() {
    let write = |writer: &mut Writer<Model>, step| match step {
        1 => writer.write(&[1]).unwrap() == 1,
        _ => writer.hand_over(5, || vec![step as u8]),
    };
    exchange(3, write, &[0, 1, 2]);
}

#[test]
fn a_sweep_takes_no_unread_byte() {
    let write = |writer: &mut Writer<Model>, step| {
        if step == 2 {
            writer.swept_at = writer.written();
            writer.sweep();
        }
        writer.write(&[step as u8]).unwrap() == 1
    };
    exchange(3, write, &[0, 1, 2]);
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
                    if writer.open(1).unwrap() == 0 {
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
