//! Growth and combat. A vector kernel gives each cell at most one challenger from among its
//! neighbours; only the cells that have one are then looked at singly, without branches.

use fearless_simd::prelude::*;

use super::coefficients::Fighter;
use super::fields::SICK;
use super::{Pass, Scratch, Tally, Target};
use crate::colony::Slot;
use crate::planes::{Bounds, CHUNK, HEADINGS, chunk_at};
use crate::random::{draws, unit};
use crate::simd::Lanes;

/// The factor for attacking a colony over twice as large, of like size, and half as large.
const ODDS: [f32; 3] = [0.85, 1.0, 1.15];

/// The chance, in 65,536ths, that a cell without nutrient is even tried.
const BARREN_CHANCE: u16 = 20_000;

/// The most that each neighbour of the challenger's adds to the chance of being tried. Without a
/// limit, colonies on fresh land would take every cell that they touch, and grow as squares.
const CHANCE_PER_ALLY: u16 = u16::MAX / 5;

/// The most that the prospects beyond a cell can multiply the chance of growing into it.
const BEST_PROSPECT: f32 = 1.6;

/// How many cells ahead growth looks at most for nutrient, and for other colonies.
pub(super) const SIGHT: usize = 8;
pub(super) const HORIZON: usize = 30;

/// The situation of a challenged cell, in one lane.
#[derive(Clone, Copy)]
struct Situation(u16);

impl Situation {
    const ALLIES: u16 = 1 << 4;
    const KIN: u16 = 1 << 8;
    const OCCUPIED: u16 = 1 << 12;

    /// The way the challenger is heading.
    fn heading(self) -> usize {
        usize::from(self.0 & 7)
    }

    /// How many of the cell's eight neighbours are the challenger's.
    fn allies(self) -> u16 {
        self.0 / Self::ALLIES % 16
    }

    /// How many have the same owner as the cell.
    fn kin(self) -> u16 {
        self.0 / Self::KIN % 16
    }

    /// How many belong to any colony.
    fn occupied(self) -> u16 {
        self.0 / Self::OCCUPIED
    }
}

/// A byte's level as a number on 0..=1.
#[inline(always)]
fn level(byte: u8) -> f32 {
    f32::from(byte) * (1.0 / 255.0)
}

/// `f32::max` without its care for NaN, which makes it one instruction.
#[inline(always)]
fn at_least(value: f32, floor: f32) -> f32 {
    if value > floor { value } else { floor }
}

/// An offset from a shortlist. The remainder changes nothing, but spares the bounds checks.
#[inline(always)]
fn offset(item: u16) -> usize {
    usize::from(item) % CHUNK
}

impl Pass<'_> {
    /// Picks each cell's challenger at random: any neighbouring colony for an empty cell, and a
    /// cardinal enemy for an occupied one.
    #[inline(always)]
    pub(super) fn challenge<S: Simd>(
        &self,
        simd: S,
        key: u32,
        to: &Target<'_>,
        scratch: &mut Scratch,
    ) {
        let owners = chunk_at(&self.before.owner, to.start);
        let nutrients = chunk_at(&self.before.nutrient, to.start);
        let mut origins = [owners; 8];
        for (heading, origin) in origins.iter_mut().enumerate() {
            *origin = self.layout.beside(&self.before.owner, to.start, heading ^ 1);
        }

        self.anticipate(&self.before.source, to.start, 1);
        (scratch.claims.len, scratch.fights.len) = (0, 0);
        for lanes in Lanes::across(simd) {
            let zero = lanes.splat(0);
            let owner = lanes.load(owners);
            let empty = owner.simd_eq(Slot::EMPTY.0);
            let noise = lanes.noise(key);

            // Ranking the headings by `heading ^ noise` favours none over its opposite.
            let shuffle = noise & 7;
            let (mut best, mut challenger, mut counts) = (zero, zero, zero);
            for (heading, origin) in origins.into_iter().enumerate() {
                let neighbour = lanes.load(origin);
                let (occupied, kin) = (neighbour.simd_gt(Slot::WALL.0), neighbour.simd_eq(owner));
                let eligible = occupied & if heading < 4 { !kin } else { empty };
                let rank = shuffle ^ (8 + heading as u16);
                let better = eligible & rank.simd_gt(best);
                best = better.select(rank, best);
                challenger = better.select(neighbour, challenger);
                counts = occupied.select(counts + Situation::OCCUPIED, counts);
                counts = kin.select(counts + Situation::KIN, counts);
            }
            for origin in origins {
                counts = lanes
                    .load(origin)
                    .simd_eq(challenger)
                    .select(counts + Situation::ALLIES, counts);
            }
            lanes.store(&mut scratch.challenger, challenger);
            lanes.store(&mut scratch.situation, counts | ((best ^ shuffle) & 7));

            // Exhausted land is seldom even tried.
            let nutrient = lanes.load_bytes(nutrients);
            let allies = (counts >> Situation::ALLIES.ilog2()) & 15;
            let fertility = (nutrient * nutrient).saturating_add(BARREN_CHANCE);
            let fertile = noise.simd_lt(fertility.min(allies.min(5) * CHANCE_PER_ALLY));
            let challenged = best.simd_ne(0);
            let alive = lanes.load(to.owner).simd_gt(Slot::WALL.0);
            scratch.claims.append::<S>(lanes.offsets(), challenged & empty & fertile);
            scratch.fights.append::<S>(lanes.offsets(), challenged & alive);
        }
    }

    /// Works out each claim's chance from what lies at and around the cell, and drops the claims
    /// that no prospect could save. That is about half, and the prospects cost more than this.
    #[inline(always)]
    pub(super) fn weigh_claims(&self, key: u64, start: usize, scratch: &mut Scratch) {
        let before = self.before;
        let (nutrients, toxins) =
            (chunk_at(&before.nutrient, start), chunk_at(&before.toxin, start));
        let (scents, sources) = (chunk_at(&before.scent, start), chunk_at(&before.source, start));
        let growers = &self.tables.growers[..];

        let mut hopeful = 0;
        for &item in scratch.claims.as_slice() {
            let cell = offset(item);
            let (colony, situation) =
                (scratch.challenger[cell], Situation(scratch.situation[cell]));
            let grower = &growers[usize::from(colony)];
            let allies = f32::from(situation.allies());

            let crowding = at_least(allies / 8.0 - grower.crowd_threshold, 0.0);
            let habitat = (1.0 + grower.nutrient_sense * (level(nutrients[cell]) - 0.5))
                * (1.0 - grower.toxin_sense * level(toxins[cell]))
                * (1.0 - crowding * grower.crowd_aversion);
            let pull = grower.pull[usize::from(sources[cell] == colony)];
            let front = grower.boldness[usize::from(situation.occupied() > situation.allies())];
            let chance = (grower.push[situation.heading()] * front * at_least(habitat, 0.3))
                * ((1.0 + pull * level(scents[cell])) * (0.85 + 0.15 * allies));

            let [roll, ..] = draws(key, cell);
            scratch.hopefuls[hopeful % CHUNK] = (item, chance);
            hopeful += usize::from(unit(roll) < chance * BEST_PROSPECT);
        }
        scratch.hopeful = hopeful;
    }

    /// Decides the remaining claims by what lies further off, and starts the list of winners.
    #[inline(always)]
    pub(super) fn growth(&self, key: u64, start: usize, scratch: &mut Scratch) {
        let layout = *self.layout;
        let (owners, nutrients) = (&*self.before.owner, &*self.before.nutrient);
        let growers = &self.tables.growers[..];
        let (right, bottom) = (layout.size.width() as i32 - 1, layout.size.height() as i32 - 1);
        let (per_column, per_row) = (1.0 / right.max(1) as f32, 1.0 / bottom.max(1) as f32);

        let mut winners = 0;
        for &(item, chance) in &scratch.hopefuls[..scratch.hopeful] {
            let cell = offset(item);
            let colony = scratch.challenger[cell];
            let grower = &growers[usize::from(colony)];
            let [roll, near, far, _] = draws(key, cell);
            let (x, y) = layout.position(start + cell);
            let (x, y) = (x as i32, y as i32);

            let (across, down) = ((2 * x - right).abs() as f32, (2 * y - bottom).abs() as f32);
            let rim = at_least(across * per_column, down * per_row);

            // One cell at a random distance stands in for the mean over the whole line of sight.
            let (dx, dy) = HEADINGS[Situation(scratch.situation[cell]).heading()];
            let ahead = |distance: i32| {
                let (x, y) = (x + dx * distance, y + dy * distance);
                layout.index(x.max(0).min(right) as u32, y.max(0).min(bottom) as u32)
            };
            let sight =
                |owner: u16| usize::from(owner == colony) + 2 * usize::from(owner == Slot::EMPTY.0);
            let seen = ahead(1 + ((grower.range * i32::from(near)) >> 16));
            let distant = ahead(5 + (((HORIZON as i32 - 4) * i32::from(far)) >> 16));
            let prospect = (1.0 + grower.edge_affinity * (rim - 0.5))
                * (1.0 + 0.5 * grower.nutrient_sense * level(nutrients[seen]))
                * (grower.outlook[sight(owners[seen])] * grower.company[sight(owners[distant])]);

            scratch.winners.items[winners] = item;
            winners += usize::from(unit(roll) < chance * prospect);
        }
        scratch.winners.len = winners;
    }

    /// Decides the fights, and adds to the list of winners.
    #[inline(always)]
    pub(super) fn combat(
        &self,
        key: u64,
        start: usize,
        scratch: &mut Scratch,
        tallies: &mut [Tally],
    ) {
        let owners = chunk_at(&self.before.owner, start);
        let (nutrients, toxins) = (&*self.before.nutrient, &*self.before.toxin);
        let fighters = &self.tables.fighters[..tallies.len()];
        let vigour = |fighter: &Fighter, index: usize| {
            (0.6 + 0.5 / 255.0 * f32::from(nutrients[index]))
                * (1.0 - fighter.frailty * f32::from(toxins[index]))
        };
        // Each ally would attack in its own right. The cap keeps fronts from dissolving into noise.
        let pressure: [f32; 16] = std::array::from_fn(|allies| {
            self.rules.combat * (0.15 + 0.24 * allies as f32).min(1.2)
        });

        let mut winners = scratch.winners.len;
        for &item in scratch.fights.as_slice() {
            let cell = offset(item);
            let (colony, situation) =
                (scratch.challenger[cell], Situation(scratch.situation[cell]));
            let (attacker, defender) =
                (&fighters[usize::from(colony)], &fighters[usize::from(owners[cell])]);
            let heading = situation.heading() % 4;
            let origin = (start + cell).wrapping_add_signed(-self.layout.steps[heading]);
            let [roll, draw, ..] = draws(key, cell);

            let allies = f32::from(situation.allies());
            let odds = usize::from(2 * attacker.population >= defender.population)
                + usize::from(attacker.population >= 2 * defender.population);
            let attack = (attacker.thrust[heading] * (1.3 + 0.15 * allies)
                + attacker.venom[heading])
                * (vigour(attacker, origin) * ODDS[odds]);
            let defence = (defender.guard + defender.cohesion * f32::from(situation.kin()))
                * vigour(defender, start + cell);
            let won = unit(roll) * (attack + defence + 0.1)
                < attack * pressure[usize::from(situation.allies())];

            let tally = &mut tallies[usize::from(colony)];
            tally.fronts[heading].attacks += 1;
            tally.fronts[heading].captures += u32::from(won);
            tally.offer_contact(owners[cell], draw);
            scratch.winners.items[winners] = item;
            winners += usize::from(won);
        }
        scratch.winners.len = winners;
    }

    /// Hands the winners their cells, and counts every gain and loss.
    #[inline(always)]
    pub(super) fn settle(&self, to: &mut Target<'_>, scratch: &Scratch, tallies: &mut [Tally]) {
        let owners = chunk_at(&self.before.owner, to.start);
        for &item in scratch.deaths.as_slice() {
            let tally = &mut tallies[usize::from(owners[offset(item)])];
            tally.lost += 1;
            tally.sickened += u32::from(item & SICK != 0);
        }
        for &item in scratch.winners.as_slice() {
            let cell = offset(item);
            let colony = scratch.challenger[cell];
            (to.owner[cell], to.age[cell]) = (colony, 0);

            let loser = &mut tallies[usize::from(owners[cell])];
            loser.lost += 1;
            loser.overrun += 1;
            let winner = &mut tallies[usize::from(colony)];
            winner.gained += 1;
            winner.bounds =
                winner.bounds.union(Bounds::cell(self.layout.position(to.start + cell)));
            winner.offer_foothold(to.start + cell, scratch.dither[cell]);
        }
    }
}
