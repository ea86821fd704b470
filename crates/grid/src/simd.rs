//! Instruction sets, and the few vector operations that the kernels share.

use std::fmt;

use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::planes::{CHUNK, Chunk};

/// A vector instruction set that this processor has. All of them compute the same worlds and
/// frames; the default is the fastest.
#[derive(Clone, Copy)]
pub struct InstructionSet {
    pub(crate) level: Level,
    name: &'static str,
}

impl InstructionSet {
    /// The sets that this processor has, fastest first. There is at least one.
    pub fn available() -> impl Iterator<Item = Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            (best.as_avx512().map(Level::Avx512), "avx512"),
            (best.as_avx2().map(Level::Avx2), "avx2"),
            (best.as_sse4_2().map(Level::Sse4_2), "sse4.2"),
            (Some(Level::baseline()), "baseline"),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels =
            [(Some(best), if cfg!(target_arch = "aarch64") { "neon" } else { "baseline" })];
        levels.into_iter().filter_map(|(level, name)| Some(Self { level: level?, name }))
    }

    /// A short lower-case name, such as `avx2`.
    pub fn name(self) -> &'static str {
        self.name
    }
}

impl Default for InstructionSet {
    fn default() -> Self {
        Self::available().next().expect("the baseline is always available")
    }
}

impl PartialEq for InstructionSet {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for InstructionSet {}

impl fmt::Debug for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InstructionSet").field(&self.name).finish()
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// The most 16-bit lanes that any instruction set has.
pub(crate) const MAX_LANES: usize = 32;

/// One vector's worth of neighbouring cells within a chunk. All arithmetic is in 16-bit lanes.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S> {
    pub simd: S,
    /// The offset of the first of these cells.
    pub at: usize,
}

impl<S: Simd> Lanes<S> {
    pub const LEN: usize = S::u16s::LEN;

    /// Steps through a chunk.
    #[inline(always)]
    pub fn across(simd: S) -> impl Iterator<Item = Self> {
        (0..CHUNK / Self::LEN).map(move |step| Self { simd, at: step * Self::LEN })
    }

    #[inline(always)]
    pub fn splat(self, value: u16) -> S::u16s {
        S::u16s::splat(self.simd, value)
    }

    /// Each cell's offset within the chunk.
    #[inline(always)]
    pub fn offsets(self) -> S::u16s {
        S::u16s::from_fn(self.simd, |lane| lane as u16) + self.at as u16
    }

    #[inline(always)]
    pub fn load(self, values: &[u16]) -> S::u16s {
        S::u16s::from_slice(self.simd, &values[self.at..][..Self::LEN])
    }

    #[inline(always)]
    pub fn store(self, values: &mut [u16], vector: S::u16s) {
        vector.store_slice(&mut values[self.at..][..Self::LEN]);
    }

    #[inline(always)]
    pub fn load_bytes(self, values: &Chunk<u8>) -> S::u16s {
        let bytes = &values[self.at..][..Self::LEN];
        S::u16s::from_fn(self.simd, |lane| bytes[lane].into())
    }

    /// Stores lanes that are at most 255.
    #[inline(always)]
    pub fn store_bytes(self, values: &mut Chunk<u8>, vector: S::u16s) {
        let bytes = vector.relaxed_narrow(vector);
        values[self.at..][..Self::LEN].copy_from_slice(&bytes.as_slice()[..Self::LEN]);
    }

    /// A uniform 16-bit draw for each cell: two keyed rounds of multiply and shift.
    #[inline(always)]
    pub fn noise(self, key: u32) -> S::u16s {
        let x = (self.offsets() + key as u16) * 0x88b5;
        let x = (x ^ (x >> 7) ^ (key >> 16) as u16) * 0xdb2d;
        let x = (x ^ (x >> 9)) * 0x2993;
        x ^ (x >> 8)
    }
}

/// Values picked out of one chunk, in order.
#[derive(Clone, Debug)]
pub(crate) struct Shortlist {
    /// Appending stores a whole vector, hence the slack.
    pub items: [u16; CHUNK + MAX_LANES],
    pub len: usize,
}

impl Shortlist {
    pub const EMPTY: Self = Self { items: [0; CHUNK + MAX_LANES], len: 0 };

    /// Appends the lanes of `vector` that `chosen` selects.
    #[inline(always)]
    pub fn append<S: Simd>(&mut self, vector: S::u16s, chosen: S::mask16s) {
        vector.compress(chosen).store_slice(&mut self.items[self.len..][..S::u16s::LEN]);
        self.len += chosen.to_bitmask().count_ones() as usize;
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u16] {
        &self.items[..self.len]
    }
}
