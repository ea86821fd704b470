//! The cells of a delta.
//!
//! Nearly every cell that changes either dies or takes the owner that a cardinal neighbour had, so
//! a bit says whether a cell changed and four more say how. Four streams follow each other:
//!
//! 1. a bit for each group of eight cells, set if any of them changed;
//! 2. for each such group, a byte with a bit for each cell that changed;
//! 3. for each such cell, a four-bit code;
//! 4. the slots of the cells whose code is [`SPELLED`], run-length coded.

use fearless_simd::{dispatch, prelude::*};

use super::runs;
use crate::colony::Slot;
use crate::planes::{CHUNK, Layout, chunk_at};
use crate::simd::{InstructionSet, Lanes, MAX_LANES, Shortlist};
use crate::wire::{Malformed, Reader, ensure};

/// Codes 1 to 4 copy the neighbour to the east, west, south and north.
const FIRST_SIDE: u16 = 1;
const EMPTIED: u16 = 5;
const SPELLED: u16 = 6;

/// The unpacked streams, kept from frame to frame for their memory.
#[derive(Clone, Debug, Default)]
pub(super) struct Changes {
    pub instructions: InstructionSet,
    /// A bit for each cell.
    changed: Vec<u8>,
    /// The bytes of `changed` that are not zero.
    groups: Vec<u8>,
    codes: Vec<u16>,
    spelled: Vec<u16>,
}

/// The `index`th group of `width` bits, for a width of 8, 16, 32 or 64.
#[inline(always)]
fn get_bits(bytes: &[u8], index: usize, width: usize) -> u64 {
    let mut word = [0; 8];
    word[..width / 8].copy_from_slice(&bytes[index * (width / 8)..][..width / 8]);
    u64::from_le_bytes(word)
}

#[inline(always)]
fn set_bits(bytes: &mut [u8], index: usize, width: usize, bits: u64) {
    bytes[index * (width / 8)..][..width / 8].copy_from_slice(&bits.to_le_bytes()[..width / 8]);
}

#[inline(always)]
fn count_ones(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks();
    let in_words: u32 = words.iter().map(|&word| u64::from_le_bytes(word).count_ones()).sum();
    (in_words + rest.iter().map(|byte| byte.count_ones()).sum::<u32>()) as usize
}

impl Changes {
    /// Appends the changes from `old` to `new`.
    pub fn write(&mut self, layout: &Layout, old: &[u16], new: &[u16], out: &mut Vec<u8>) {
        dispatch!(self.instructions.level, simd => {
            self.compare(simd, layout, old, new);
            self.pack(simd, out);
        });
        runs::write(&self.spelled, out);
    }

    /// Reads changes, and if they are sound fills `new` with what they make of `old`.
    pub fn read(
        &mut self,
        layout: &Layout,
        old: &[u16],
        new: &mut [u16],
        reader: &mut Reader<'_>,
    ) -> Result<(), Malformed> {
        dispatch!(self.instructions.level, simd => {
            self.unpack(simd, layout, reader)?;
            self.apply(simd, layout, old, new);
            Ok(())
        })
    }

    #[inline(always)]
    fn compare<S: Simd>(&mut self, simd: S, layout: &Layout, old: &[u16], new: &[u16]) {
        self.changed.resize(layout.chunks * CHUNK / 8, 0);
        self.codes.clear();
        self.spelled.clear();
        let (mut codes, mut spelled) = (Shortlist::EMPTY, Shortlist::EMPTY);
        let (bitmaps, _) = self.changed.as_chunks_mut::<{ CHUNK / 8 }>();
        for (start, bitmap) in layout.body().step_by(CHUNK).zip(bitmaps) {
            let (before, after) = (chunk_at(old, start), chunk_at(new, start));
            let sides = layout.cardinals(old, start);
            (codes.len, spelled.len) = (0, 0);
            for (step, lanes) in Lanes::across(simd).enumerate() {
                let owner = lanes.load(after);
                let changed = owner.simd_ne(lanes.load(before));
                let mut code = lanes.splat(SPELLED);
                for (copy, side) in (FIRST_SIDE..).zip(sides) {
                    code = owner.simd_eq(lanes.load(side)).select(lanes.splat(copy), code);
                }
                code = owner.simd_eq(Slot::EMPTY.0).select(lanes.splat(EMPTIED), code);
                set_bits(bitmap, step, Lanes::<S>::LEN, changed.to_bitmask());
                codes.append::<S>(code, changed);
                spelled.append::<S>(owner, changed & code.simd_eq(SPELLED));
            }
            self.codes.extend_from_slice(codes.as_slice());
            self.spelled.extend_from_slice(spelled.as_slice());
        }
    }

    #[inline(always)]
    fn pack<S: Simd>(&mut self, simd: S, out: &mut Vec<u8>) {
        let (lanes, summary) = (S::u8s::LEN, out.len());
        out.resize(summary + self.changed.len() / 8, 0);
        self.groups.resize(self.changed.len(), 0);
        let mut groups = 0;
        for (step, bytes) in self.changed.chunks_exact(lanes).enumerate() {
            let bytes = S::u8s::from_slice(simd, bytes);
            let any = bytes.simd_ne(0);
            set_bits(&mut out[summary..], step, lanes, any.to_bitmask());
            bytes.compress(any).store_slice(&mut self.groups[groups..][..lanes]);
            groups += any.to_bitmask().count_ones() as usize;
        }
        out.extend_from_slice(&self.groups[..groups]);

        self.codes.resize(self.codes.len().next_multiple_of(2), 0);
        let (pairs, _) = self.codes.as_chunks();
        let first = out.len();
        out.resize(first + pairs.len(), 0);
        for (byte, [low, high]) in out[first..].iter_mut().zip(pairs) {
            *byte = (low | high << 4) as u8;
        }
    }

    /// Leaves a vector's worth of slack after each stream, for the last load.
    #[inline(always)]
    fn unpack<S: Simd>(
        &mut self,
        simd: S,
        layout: &Layout,
        reader: &mut Reader<'_>,
    ) -> Result<(), Malformed> {
        let lanes = S::u8s::LEN;
        let summary = reader.bytes(layout.chunks * CHUNK / 64)?;
        let groups = reader.bytes(count_ones(summary))?;
        let cells = count_ones(groups);
        let pairs = reader.bytes(cells.div_ceil(2))?;

        self.groups.clear();
        self.groups.extend_from_slice(groups);
        self.groups.resize(groups.len() + lanes, 0);
        self.changed.resize(8 * summary.len(), 0);
        let mut used = 0;
        for (step, bytes) in self.changed.chunks_exact_mut(lanes).enumerate() {
            let any = get_bits(summary, step, lanes);
            let packed = S::u8s::from_slice(simd, &self.groups[used..][..lanes]);
            packed.expand(S::mask8s::from_bitmask(simd, any)).store_slice(bytes);
            used += any.count_ones() as usize;
        }

        self.codes.resize(2 * pairs.len() + MAX_LANES, 0);
        for (codes, &pair) in self.codes.as_chunks_mut().0.iter_mut().zip(pairs) {
            *codes = [u16::from(pair & 15), u16::from(pair >> 4)];
        }
        let (mut spelled, mut highest) = (0_u32, 0);
        for &code in &self.codes[..cells] {
            spelled += u32::from(code == SPELLED);
            highest = highest.max(code.wrapping_sub(FIRST_SIDE));
        }
        ensure(highest <= SPELLED - FIRST_SIDE, "a cell has an unknown code")?;

        self.spelled.resize(spelled as usize + MAX_LANES, 0);
        runs::fill(reader, &mut self.spelled[..spelled as usize])
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, layout: &Layout, old: &[u16], new: &mut [u16]) {
        let (mut codes, mut spelled) = (Lanes { simd, at: 0 }, Lanes { simd, at: 0 });
        let (bitmaps, _) = self.changed.as_chunks::<{ CHUNK / 8 }>();
        let (chunks, _) = new[layout.body()].as_chunks_mut::<CHUNK>();
        for ((start, bitmap), after) in layout.body().step_by(CHUNK).zip(bitmaps).zip(chunks) {
            let (before, sides) = (chunk_at(old, start), layout.cardinals(old, start));
            for (step, lanes) in Lanes::across(simd).enumerate() {
                let changed = get_bits(bitmap, step, Lanes::<S>::LEN);
                let code = codes.load(&self.codes).expand(S::mask16s::from_bitmask(simd, changed));
                codes.at += changed.count_ones() as usize;

                let is_spelled = code.simd_eq(SPELLED);
                // Expanding leaves zero, the empty slot, in the other lanes.
                let mut owner = spelled.load(&self.spelled).expand(is_spelled);
                spelled.at += is_spelled.to_bitmask().count_ones() as usize;
                for (copy, side) in (FIRST_SIDE..).zip(sides) {
                    owner = code.simd_eq(copy).select(lanes.load(side), owner);
                }
                lanes.store(after, code.simd_eq(0).select(lanes.load(before), owner));
            }
        }
    }
}
