//! The phases that touch every cell, as vector kernels over one chunk.
//!
//! Levels are bytes. A change finer than a byte's step is rounded up or down at random, so that it
//! is right on average.

use fearless_simd::prelude::*;

use super::coefficients::{AILMENTS, APPETITE, OUTPUT, WEAR};
use super::contest::{HORIZON, SIGHT};
use super::{Pass, Scratch, Target};
use crate::colony::Slot;
use crate::planes::chunk_at;
use crate::simd::Lanes;

/// The nutrient below which a cell starves: 0.2.
const STARVING: u16 = 51;
/// The toxin above which a cell is poisoned: 0.3.
const POISONED: u16 = 77;
/// The age after which a cell can die of it.
const OLD: u16 = 120;
/// The least nutrient that a worn or old cell returns: 0.25. It returns up to twice that.
const REMAINS: u16 = 64;

/// Marks an entry in [`Scratch::deaths`] as due to hunger or poison.
pub(super) const SICK: u16 = 1 << 15;

impl Pass<'_> {
    /// Fetches the vitals of each cell's colony and spreads them out into planes.
    #[inline(always)]
    pub(super) fn look_up<S: Simd>(&self, simd: S, start: usize, scratch: &mut Scratch) {
        self.anticipate(&self.before.owner, start, HORIZON + 1);
        let mask = self.tables.vitals.len() - 1;
        let table = &self.tables.vitals[..=mask];
        let owners = chunk_at(&self.before.owner, start);
        for (vitals, &owner) in scratch.packed.iter_mut().zip(owners) {
            *vitals = table[usize::from(owner) & mask];
        }
        let packed = scratch.packed.as_flattened();
        for lanes in Lanes::across(simd) {
            let quarter = |n| Lanes { simd, at: 4 * lanes.at + n * Lanes::<S>::LEN };
            let (even, odd) = quarter(0).load(packed).deinterleave(quarter(1).load(packed));
            let (even2, odd2) = quarter(2).load(packed).deinterleave(quarter(3).load(packed));
            let ((first, third), (second, fourth)) =
                (even.deinterleave(even2), odd.deinterleave(odd2));
            for (plane, pairs) in scratch.vitals.iter_mut().zip([first, second, third, fourth]) {
                lanes.store(plane, pairs);
            }
        }
    }

    /// Ages the cells and lets some die. Also notes the borders and draws the chunk's noise.
    #[inline(always)]
    pub(super) fn death<S: Simd>(
        &self,
        simd: S,
        key: u32,
        to: &mut Target<'_>,
        scratch: &mut Scratch,
    ) {
        let owners = chunk_at(&self.before.owner, to.start);
        let neighbours = self.layout.cardinals(&self.before.owner, to.start);
        let ages = chunk_at(&self.before.age, to.start);
        let nutrients = chunk_at(&self.before.nutrient, to.start);
        let toxins = chunk_at(&self.before.toxin, to.start);
        let ageing = (self.rules.ageing * 65536.0).round() as u16;

        self.anticipate(&self.before.nutrient, to.start, SIGHT + 1);
        scratch.deaths.len = 0;
        for lanes in Lanes::across(simd) {
            let zero = lanes.splat(0);
            let owner = lanes.load(owners);
            let mut foreign = zero;
            for side in neighbours {
                foreign |= lanes.load(side) ^ owner;
            }
            let border = foreign.simd_ne(0);
            let occupied = owner.simd_gt(Slot::WALL.0);
            let age = (lanes.load_bytes(ages) + 1).min(255);

            let ailments = lanes.load(&scratch.vitals[AILMENTS]);
            let shortage = lanes.splat(STARVING).saturating_sub(lanes.load_bytes(nutrients));
            let excess = lanes.load_bytes(toxins).saturating_sub(POISONED);
            let sickness = shortage * (ailments & 0xff) + excess * (ailments >> 8);
            let wear = lanes.load(&scratch.vitals[WEAR]);
            let wear = border.select(wear >> 8, wear & 0xff) << 5;
            let risk =
                sickness.saturating_add(wear).saturating_add(age.saturating_sub(OLD) * ageing);

            let roll = lanes.noise(key);
            let (dies, sick) = (roll.simd_lt(risk), roll.simd_lt(sickness));
            let remains = (dies & !sick).select((roll & (REMAINS - 1)) + REMAINS, zero);
            lanes.store(to.owner, dies.select(zero, owner));
            lanes.store_bytes(to.age, (occupied & !dies).select(age, zero));
            lanes.store(&mut scratch.border, border.select(lanes.splat(u16::MAX), zero));
            lanes.store(&mut scratch.dither, roll & 0xff);
            lanes.store(&mut scratch.remains, remains);
            scratch.deaths.append::<S>(sick.select(lanes.offsets() | SICK, lanes.offsets()), dies);
        }
    }

    /// Occupants eat, empty land recovers, and the dead give some back.
    #[inline(always)]
    pub(super) fn nutrient<S: Simd>(&self, simd: S, to: &mut Target<'_>, scratch: &Scratch) {
        let owners = chunk_at(&self.before.owner, to.start);
        let nutrients = chunk_at(&self.before.nutrient, to.start);
        let regrowth = (self.rules.regrowth * 255.0 * 256.0).round() as u16;

        self.anticipate(&self.before.age, to.start, 0);
        for lanes in Lanes::across(simd) {
            let dither = lanes.load(&scratch.dither);
            let eaten = (lanes.load(&scratch.vitals[APPETITE]) + (dither >> 5)) >> 3;
            let empty = lanes.load(owners).simd_eq(Slot::EMPTY.0);
            let gained = empty.select((dither + regrowth) >> 8, lanes.load(&scratch.remains));
            let nutrient = (lanes.load_bytes(nutrients) + gained).saturating_sub(eaten);
            lanes.store_bytes(to.nutrient, nutrient.min(255));
        }
    }

    /// Scent spreads and fades, and occupants add their own.
    #[inline(always)]
    pub(super) fn scent<S: Simd>(&self, simd: S, to: &mut Target<'_>, scratch: &Scratch) {
        /// 60% and 7.5%, in 256ths.
        const KEPT: u16 = 154;
        const PASSED: u16 = 19;

        let owners = chunk_at(&self.before.owner, to.start);
        let scents = chunk_at(&self.before.scent, to.start);
        let sources = chunk_at(&self.before.source, to.start);
        let side_scents = self.layout.cardinals(&self.before.scent, to.start);
        let side_sources = self.layout.cardinals(&self.before.source, to.start);

        self.anticipate(&self.before.scent, to.start, 1);
        for lanes in Lanes::across(simd) {
            let zero = lanes.splat(0);
            let (mut sum, mut strongest, mut source) = (zero, zero, zero);
            for side in 0..4 {
                let scent = lanes.load_bytes(side_scents[side]);
                source = scent.simd_gt(strongest).select(lanes.load(side_sources[side]), source);
                strongest = strongest.max(scent);
                sum += scent;
            }
            let kept = lanes.load_bytes(scents) * KEPT;
            let source = kept.simd_gt(strongest * PASSED).select(lanes.load(sources), source);

            let owner = lanes.load(owners);
            let output = lanes.load(&scratch.vitals[OUTPUT]) & 0xff;
            let added = output + (output & lanes.load(&scratch.border));
            let scent = ((kept + sum * PASSED + lanes.load(&scratch.dither)) >> 8) + added;
            lanes.store_bytes(to.scent, owner.simd_eq(Slot::WALL.0).select(zero, scent.min(255)));
            lanes.store(to.source, output.simd_ne(0).select(owner, source));
        }
    }

    /// Toxin seeps and decays, and border cells add more.
    #[inline(always)]
    pub(super) fn toxin<S: Simd>(&self, simd: S, to: &mut Target<'_>, scratch: &Scratch) {
        let owners = chunk_at(&self.before.owner, to.start);
        let toxins = chunk_at(&self.before.toxin, to.start);
        let sides = self.layout.cardinals(&self.before.toxin, to.start);
        // A cell keeps 12/16 and takes 1/16 from each side. These are those shares after decay.
        let retained = 256.0 * (1.0 - self.rules.toxin_decay);
        let passed = (retained / 16.0) as u16;
        let kept = retained.round() as u16 - 4 * passed;

        self.anticipate(&self.before.toxin, to.start, 1);
        for lanes in Lanes::across(simd) {
            let mut sum = lanes.splat(0);
            for side in sides {
                sum += lanes.load_bytes(side);
            }
            let output = lanes.load(&scratch.vitals[OUTPUT]) >> 8;
            let added = (output << 7) & lanes.load(&scratch.border);
            let toxin =
                lanes.load_bytes(toxins) * kept + sum * passed + lanes.load(&scratch.dither);
            let wall = lanes.load(owners).simd_eq(Slot::WALL.0);
            lanes.store_bytes(
                to.toxin,
                wall.select(lanes.splat(0), toxin.saturating_add(added) >> 8),
            );
        }
    }
}
