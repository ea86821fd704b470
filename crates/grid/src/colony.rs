//! A colony, and the rules that concern it alone.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::cells::Tally;
use crate::colour::Colour;
use crate::genome::{Genome, Trait};
use crate::name::Name;
use crate::planes::Bounds;
use crate::random::Stream;
use crate::rules::Rules;

/// The 16-bit handle by which cells name their owner. A slot is reused once its colony has died;
/// [`ColonyId`] is the lasting identity.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Pod,
    Zeroable,
    Serialize,
    Deserialize,
)]
#[repr(transparent)]
pub struct Slot(pub(crate) u16);

impl Slot {
    /// The owner of an empty cell.
    pub const EMPTY: Self = Self(0);
    /// The owner of the padding around the world.
    pub(crate) const WALL: Self = Self(1);
    /// The lowest slot that a colony can have.
    pub(crate) const FIRST: usize = 2;

    /// The slot as an index into a table of your own, below 65,536.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A colony's serial number, which its world never gives out again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColonyId(pub u64);

impl fmt::Display for ColonyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// What it takes to draw and list a colony. Frames carry one for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The slot that its cells carry.
    pub slot: Slot,
    /// Its lasting identity.
    pub id: ColonyId,
    /// The colony that it came from, unless it is a founder.
    pub parent: Option<ColonyId>,
    /// Its name.
    pub name: Name,
    /// Its colour.
    pub colour: Colour,
    /// How many cells it has.
    pub population: u32,
}

/// A living colony.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Colony {
    /// Its identity, looks and size.
    pub profile: Profile,
    /// Its traits.
    pub genome: Genome,
    /// The tick at which it appeared.
    pub born: u64,
    /// The most cells it has had.
    pub peak: u32,
    /// From 0 to 1. Rises with hunger, poison and lost cells.
    pub stress: f32,
    /// From 0 to 1. Protects against wear and attack.
    pub biofilm: f32,
    /// From 0 to 1. Rises with size and scent output; see [`Colony::quorum`].
    pub signal: f32,
    /// From 0 to 1. How well attacks have gone to the east, west, south and north.
    pub success: [f32; 4],
    /// Whether stress has put it to sleep.
    pub dormant: bool,
    /// How many cells it grew in the last tick.
    pub births: u32,
    /// A box that holds all its cells, and perhaps more.
    #[serde(skip)]
    pub(crate) bounds: Bounds,
}

/// A level held to 0..=1.
fn level(value: f32) -> f32 {
    value.clamp(0.0, 1.0)
}

impl Colony {
    /// A colony that has no cells yet.
    pub(crate) fn new(profile: Profile, genome: Genome, born: u64) -> Self {
        Self {
            profile,
            genome,
            born,
            peak: 0,
            stress: 0.0,
            biofilm: 0.0,
            signal: 0.0,
            success: [0.0; 4],
            dormant: false,
            births: 0,
            bounds: Bounds::default(),
        }
    }

    /// From 0 to 1: how far the signal is above the colony's quorum threshold.
    pub fn quorum(&self) -> f32 {
        let threshold = self.genome[Trait::QuorumThreshold];
        if self.signal > threshold { (self.signal - threshold) / (1.0 - threshold) } else { 0.0 }
    }

    /// The population, for arithmetic.
    pub(crate) fn size(&self) -> f32 {
        self.profile.population as f32
    }

    /// Whether one is the other's parent, or both have the same one.
    pub(crate) fn is_related_to(&self, other: &Self) -> bool {
        let (a, b) = (&self.profile, &other.profile);
        a.parent == Some(b.id)
            || b.parent == Some(a.id)
            || a.parent.is_some_and(|_| a.parent == b.parent)
    }

    /// Whether every level is in its range, as it is in any colony that a world made.
    pub(crate) fn is_sane(&self) -> bool {
        let levels = [self.stress, self.biofilm, self.signal];
        levels.iter().chain(&self.success).all(|level| (0.0..=1.0).contains(level))
    }

    /// Takes in what happened to the colony's cells.
    pub(crate) fn absorb(&mut self, tally: &Tally) {
        self.profile.population = self.profile.population + tally.gained - tally.lost;
        self.births = tally.births();
        self.bounds = self.bounds.union(tally.bounds);

        let harm = 0.02 * tally.sickened as f32 + 0.01 * tally.overrun as f32;
        self.stress = level(self.stress + harm - 0.005 * tally.captures() as f32);
        let learning = self.genome[Trait::Learning];
        for (success, front) in self.success.iter_mut().zip(&tally.fronts) {
            let failures = front.attacks - front.captures;
            let lesson = 0.05 * front.captures as f32 - 0.006 * failures as f32;
            *success = level(*success + learning * lesson);
        }
    }

    /// Mutates at most once. If the mutation is to found a species, the colony stays as it is and
    /// returns the stream from which [`Genome::mutated`] makes the mutant.
    pub(crate) fn mutate(&mut self, rules: &Rules, stream: &mut Stream) -> Option<Stream> {
        let mutability = self.genome[Trait::Mutability];
        let by_birth = self.births as f32 * mutability * (1.0 + 2.0 * self.stress);
        let by_time =
            (0.08 + 0.6 * mutability) * (1.0 + 2.5 * self.stress) * (1.0 + self.size() / 300.0);
        let pressure = rules.mutation * (by_birth + by_time);
        if !stream.chance(pressure / (1.0 + pressure)) {
            return None;
        }
        let origin = stream.clone();
        let mutant = self.genome.mutated(stream);
        // Large colonies bud more often, which keeps the number of new species steady.
        let budding = rules.speciation * (self.size() / 500.0).min(4.0);
        if self.profile.population >= 20
            && stream.chance(budding * (0.02 + 0.15 * mutant.distance(&self.genome)))
        {
            return Some(origin);
        }
        self.genome = mutant;
        self.profile.colour = self.profile.colour.drifted(stream);
        None
    }

    /// Updates signal, biofilm, stress, memory and dormancy. A region has `area` cells.
    pub(crate) fn upkeep(&mut self, area: f32) {
        let genome = &self.genome;
        self.peak = self.peak.max(self.profile.population);

        let presence = (900.0 * self.size() / area).min(1.0);
        let voice = genome[Trait::ScentOutput] * (0.7 + 0.6 * genome[Trait::ScentSense]);
        self.signal = level(0.92 * self.signal + 0.35 * presence * voice);

        let (investment, tendency) =
            (genome[Trait::BiofilmInvestment], genome[Trait::BiofilmTendency]);
        let quorum = self.quorum();
        let by_quorum = if quorum > 0.0 && tendency > 0.3 { 0.002 + 0.004 * quorum } else { 0.0 };
        let by_effort =
            if investment > 0.3 && self.biofilm < investment * tendency { 0.01 } else { 0.0 };
        self.biofilm = level(self.biofilm + by_quorum + by_effort - 0.002);

        self.stress = level(self.stress - 0.002);
        let retention = 0.995 + 0.004 * genome[Trait::Memory];
        self.success = self.success.map(|success| success * retention);
        self.dormant =
            self.stress > genome[Trait::SporeThreshold] && genome[Trait::DormancyAptitude] > 0.3;
    }
}
