//! Each colony's genome and state, boiled down once a tick to what its cells look up.

use std::hint::black_box;

use crate::colony::Colony;
use crate::genome::Trait::*;
use crate::planes::HEADINGS;
use crate::rules::Rules;

/// The coefficients of the vector phases: pairs of bytes, low byte first, fetched for every cell
/// with one load. Empty cells and walls have zeros.
pub(crate) type Vitals = [u16; 4];

/// Hunger and poison, in 65,536ths for each 255th of shortage or excess.
pub(super) const AILMENTS: usize = 0;
/// Wear inside and on the border, in 2,048ths.
pub(super) const WEAR: usize = 1;
/// Scent output in 255ths, and toxin output in 510ths.
pub(super) const OUTPUT: usize = 2;
/// Nutrient eaten, in 8ths of a 255th.
pub(super) const APPETITE: usize = 3;

pub(super) fn vitals(colony: &Colony, rules: &Rules) -> Vitals {
    let genome = &colony.genome;
    let size = colony.size();

    let hunger = rules.hunger * (1.0 - genome[Efficiency]);
    let poison = rules.poison * (1.0 - genome[ToxinResistance]);

    let rest = if colony.dormant { 0.5 - 0.35 * genome[DormancyResistance] } else { 1.0 };
    let wear = (1.0 + (size - 100.0).max(0.0) / 1000.0)
        * (1.0 - colony.biofilm / 2.0)
        * (1.0 - 0.4 * genome[Efficiency])
        * rest;
    let crowding = if size > 60.0 { (1.0 + size / 400.0).min(2.0) } else { 1.0 };

    let scent = rules.scent * genome[ScentOutput] * (1.0 + size / 500.0);
    let activity = if colony.dormant { 0.5 } else { 1.0 };
    let toxin = 3.0 * rules.toxin * genome[ToxinOutput] * (1.0 + colony.quorum()) * activity;
    let appetite = rules.appetite * genome[Metabolism] * (1.0 - genome[Efficiency] / 2.0);

    let byte = |value: f32| u16::from((value + 0.5) as u8);
    let pair = |low: f32, high: f32, unit: f32| byte(low * unit) | byte(high * unit) << 8;
    let mut vitals = Vitals::default();
    vitals[AILMENTS] = pair(hunger, poison, 257.0);
    vitals[WEAR] = pair(rules.interior_wear * crowding, rules.border_wear, wear * 2048.0);
    vitals[OUTPUT] = pair(scent, 2.0 * toxin, 255.0);
    vitals[APPETITE] = byte(appetite * 8.0 * 255.0);
    vitals
}

/// What a colony's cells bring to a fight.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct Fighter {
    /// For each cardinal heading, the part of the attack that allies strengthen.
    pub thrust: [f32; 4],
    /// For each cardinal heading, the part that they do not.
    pub venom: [f32; 4],
    /// The defence of a lone cell.
    pub guard: f32,
    /// What each neighbour of its own adds to that.
    pub cohesion: f32,
    /// The share of its vigour that it loses for each 255th of toxin.
    pub frailty: f32,
    pub population: u32,
}

impl Fighter {
    pub fn of(colony: &Colony) -> Self {
        let genome = &colony.genome;
        let (aggression, defence) = (genome[Aggression], genome[Defence]);
        let strained = colony.stress > 0.5;

        let fury = match () {
            () if colony.stress > 0.7 && defence > 0.6 => 0.0,
            () if strained => 1.0 + 0.3 * aggression,
            () => 1.0,
        };
        let drive = colony.success.map(|success| fury * (0.8 + 0.4 * success));
        let nerve = if strained && defence < 0.4 { 0.7 } else { 1.0 };
        let armour = (1.0 + 0.3 * colony.biofilm) * nerve;
        Self {
            thrust: std::array::from_fn(|heading| {
                1.2 * aggression * (0.7 + 0.6 * genome.weights()[heading]) * drive[heading]
            }),
            venom: drive.map(|drive| 0.4 * genome[ToxinOutput] * drive),
            guard: (genome[Resilience] + 0.3 * genome[ToxinResistance]) * armour,
            cohesion: 0.2 * genome[Resilience] * defence * armour,
            frailty: (1.0 - genome[ToxinResistance]) / 255.0,
            population: colony.profile.population,
        }
    }
}

/// What decides where a colony grows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Grower {
    /// The base chance along each heading.
    pub push: [f32; 8],
    pub nutrient_sense: f32,
    pub toxin_sense: f32,
    pub edge_affinity: f32,
    /// The share of its own cells around a place above which it feels crowded.
    pub crowd_threshold: f32,
    pub crowd_aversion: f32,
    /// The pull of foreign scent, and of its own.
    pub pull: [f32; 2],
    /// The factors for a place that touches no enemy, and one that does.
    pub boldness: [f32; 2],
    /// How many cells it looks ahead.
    pub range: i32,
    /// The factors for seeing an enemy, itself and empty land within that range.
    pub outlook: [f32; 3],
    /// The factors for the same lying far ahead.
    pub company: [f32; 3],
}

impl Grower {
    pub fn of(colony: &Colony, rules: &Rules) -> Self {
        let genome = &colony.genome;
        let aggression = genome[Aggression];
        let rest = if colony.dormant { 0.12 + 0.28 * genome[DormancyResistance] } else { 1.0 };
        // Wear stops rising with size when its byte is full, so giants are slowed instead.
        let bulk = colony.size() / 6000.0;
        let base = rules.growth / (1.0 + bulk * bulk)
            * genome[Spread]
            * genome[Metabolism]
            * (1.0 + 0.8 * colony.quorum() * genome[Motility])
            * rest;
        Self {
            push: std::array::from_fn(|heading| {
                let (dx, dy) = HEADINGS[heading];
                let across = colony.success[usize::from(dx < 0)];
                let down = colony.success[2 + usize::from(dy < 0)];
                let (success, length) = match (dx, dy) {
                    (_, 0) => (across, 1.0),
                    (0, _) => (down, 1.0),
                    _ => ((across + down) / 2.0, std::f32::consts::FRAC_1_SQRT_2),
                };
                base * genome.weights()[heading] * length * (1.0 + 0.3 * success)
            }),
            nutrient_sense: genome[NutrientSense],
            toxin_sense: genome[ToxinSense],
            edge_affinity: genome[EdgeAffinity],
            crowd_threshold: genome[QuorumThreshold],
            crowd_aversion: 1.0 - genome[CrowdTolerance],
            pull: [
                0.5 * genome[ScentSense] * (aggression - genome[Defence]),
                -0.3 * (1.0 - genome[CrowdTolerance]),
            ],
            boldness: [1.0, 0.3 + 0.4 * aggression],
            range: (2.5 + 6.0 * genome[Range]) as i32,
            outlook: [
                1.0 + (aggression - 0.5) * if aggression > 0.5 { 0.6 } else { 0.4 },
                1.0,
                1.3,
            ],
            company: [1.0 + 0.4 * genome[Sociability], 1.0, 1.0],
        }
    }
}

/// The coefficients of every slot.
#[derive(Debug)]
pub(super) struct Tables {
    /// A power of two long, so that a mask can stand in for the bounds check.
    pub vitals: Vec<Vitals>,
    pub fighters: Vec<Fighter>,
    pub growers: Vec<Grower>,
}

impl Tables {
    pub fn new(slots: usize) -> Self {
        Self {
            vitals: vec![Vitals::default(); slots.next_power_of_two()],
            fighters: Vec::with_capacity(slots),
            growers: Vec::with_capacity(slots),
        }
    }

    /// Draws the tables into this core's cache. Another core has just written them, and reading
    /// them in order overlaps the transfers that the cells would wait for one by one.
    pub fn prefetch(&self) {
        for ((vitals, fighter), grower) in self.vitals.iter().zip(&self.fighters).zip(&self.growers)
        {
            black_box((vitals[0], fighter.guard, grower.push[0], grower.range));
        }
    }

    pub fn refresh(&mut self, colonies: &[Option<Colony>], rules: &Rules) {
        self.fighters.resize(colonies.len(), Fighter::default());
        self.growers.resize(colonies.len(), Grower::default());
        for (slot, colony) in colonies.iter().enumerate() {
            if let Some(colony) = colony {
                self.vitals[slot] = vitals(colony, rules);
                self.fighters[slot] = Fighter::of(colony);
                self.growers[slot] = Grower::of(colony, rules);
            }
        }
    }
}
