//! Run-length coding of slots: a length and a slot for each run.

use std::ops::Range;

use crate::wire::{self, Malformed, Reader, ensure};

pub(super) fn write(slots: &[u16], out: &mut Vec<u8>) {
    for run in slots.chunk_by(|a, b| a == b) {
        wire::put(out, &(run.len() as u32, run[0]));
    }
}

/// Reads runs until they cover `len` slots, showing each to `visit`.
pub(super) fn read(
    reader: &mut Reader<'_>,
    len: usize,
    mut visit: impl FnMut(Range<usize>, u16),
) -> Result<(), Malformed> {
    let mut start = 0;
    while start < len {
        let (run, slot): (u32, u16) = reader.get()?;
        ensure((1..=len - start).contains(&(run as usize)), "a run has an impossible length")?;
        visit(start..start + run as usize, slot);
        start += run as usize;
    }
    Ok(())
}
