//! Each thread's spare buffers, so that messages allocate nothing and idle connections hold nothing.

use std::cell::RefCell;
use std::mem;

use crate::sys;

const SMALLEST: usize = 1 << 10;
/// Larger buffers go back to the allocator.
pub(crate) const LARGEST: usize = 4 << 20;
const CLASSES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;
/// What one thread may keep of each size.
const BYTES_PER_CLASS: usize = 2 << 20;

thread_local! {
    static SPARE: RefCell<[Vec<Vec<u8>>; CLASSES]> = const { RefCell::new([const { Vec::new() }; CLASSES]) };
}

fn class(capacity: usize) -> usize {
    (capacity / SMALLEST).ilog2() as usize
}

/// Makes room for `additional` bytes, at least doubling a buffer that has to grow.
#[inline]
pub(crate) fn reserve(buffer: &mut Vec<u8>, additional: usize) {
    if buffer.capacity() - buffer.len() < additional {
        grow(buffer, additional);
    }
}

fn grow(buffer: &mut Vec<u8>, additional: usize) {
    let needed = buffer.len() + additional;
    if needed > LARGEST {
        buffer.reserve(additional);
        return sys::prefer_huge_pages(buffer);
    }
    let capacity = needed.next_power_of_two().max(SMALLEST);
    let spare = SPARE.try_with(|spare| spare.borrow_mut()[class(capacity)].pop());
    let mut larger = spare.ok().flatten().unwrap_or_else(|| Vec::with_capacity(capacity));
    larger.extend_from_slice(buffer);
    recycle(mem::replace(buffer, larger));
}

pub(crate) fn recycle(mut buffer: Vec<u8>) {
    let capacity = buffer.capacity();
    if capacity.is_power_of_two() && (SMALLEST..=LARGEST).contains(&capacity) {
        buffer.clear();
        // A thread that is ending has no pool, and frees the buffer.
        let _ = SPARE.try_with(|spare| {
            let spare = &mut spare.borrow_mut()[class(capacity)];
            if spare.len() * capacity < BYTES_PER_CLASS {
                spare.push(buffer);
            }
        });
    }
}
