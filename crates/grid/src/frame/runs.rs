//! Run-length coding of slots: for each run, a byte for its length and two for its slot.
//!
//! Runs are three cells long on average, so the code avoids branching on where they end.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::wire::{Malformed, Reader, ensure};

const LONGEST: usize = u8::MAX as usize;

pub(super) fn write(slots: &[u16], out: &mut Vec<u8>) {
    let mut runs = [[0; 3]; LONGEST + 1];
    for slots in slots.chunks(LONGEST) {
        // Every cell rewrites the run that it is in.
        let (mut run, mut length, mut last) = (0_u8, 0_u8, slots[0]);
        for &slot in slots {
            run += u8::from(slot != last);
            length = select_unpredictable(slot == last, length, 0) + 1;
            last = slot;
            let [low, high] = slot.to_le_bytes();
            runs[usize::from(run)] = [length, low, high];
        }
        out.extend_from_slice(runs[..=usize::from(run)].as_flattened());
    }
}

/// Reads runs until they cover `len` slots, showing each to `visit`.
#[inline]
pub(super) fn read(
    reader: &mut Reader<'_>,
    len: usize,
    mut visit: impl FnMut(Range<usize>, u16),
) -> Result<(), Malformed> {
    let (mut start, mut rest) = (0, reader.0);
    while start < len {
        let (&[length, low, high], after) = rest.split_first_chunk().ok_or("it ends too soon")?;
        let end = start + usize::from(length);
        ensure(start < end && end <= len, "a run has an impossible length")?;
        visit(start..end, u16::from_le_bytes([low, high]));
        (start, rest) = (end, after);
    }
    reader.0 = rest;
    Ok(())
}

/// Reads runs until they fill `slots`.
pub(super) fn fill(reader: &mut Reader<'_>, slots: &mut [u16]) -> Result<(), Malformed> {
    /// A short run is stored as this many slots, of which the next run overwrites the surplus.
    const BLOCK: usize = 16;

    read(reader, slots.len(), |cells, slot| match slots[cells.start..].first_chunk_mut() {
        Some(block) if cells.len() <= BLOCK => *block = [slot; BLOCK],
        _ => slots[cells].fill(slot),
    })
}
