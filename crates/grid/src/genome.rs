//! Heritable traits, and how they mutate and mix.

use std::ops::{Index, RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::random::{self, Stream};

/// How a trait mutates: its largest step, and its chance relative to the colony's mutability.
#[derive(Clone, Copy)]
struct Pace {
    step: f32,
    rate: f32,
}

const FAST: Pace = Pace { step: 0.4, rate: 1.5 };
const STEADY: Pace = Pace { step: 0.25, rate: 1.0 };
const SLOW: Pace = Pace { step: 0.125, rate: 0.7 };

macro_rules! traits {
    ($($(#[$doc:meta])* $variant:ident: $name:literal, $min:literal..=$max:literal, $pace:ident;)*) => {
        /// One heritable number of a [`Genome`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Trait {
            $($(#[$doc])* $variant,)*
        }

        impl Trait {
            /// Every trait, in the order of declaration.
            pub const ALL: [Self; TRAITS] = [$(Self::$variant,)*];

            /// A short lower-case name for display.
            pub const fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }
        }

        const MIN: [f32; TRAITS] = [$($min,)*];
        const MAX: [f32; TRAITS] = [$($max,)*];
        const PACE: [Pace; TRAITS] = [$($pace,)*];
    };
}

const TRAITS: usize = 36;

traits! {
    /// Grows into empty cells sooner.
    Spread: "spread", 0.0..=1.0, FAST;
    /// Grows sooner and eats more.
    Metabolism: "metabolism", 0.2..=1.0, FAST;
    /// Attacks harder, and grows towards enemies.
    Aggression: "aggression", 0.0..=1.0, FAST;
    /// Withstands attacks.
    Resilience: "resilience", 0.0..=1.0, FAST;
    /// Gains more from neighbours when attacked, and stops attacking under stress.
    Defence: "defence", 0.0..=1.0, FAST;
    /// Eats less, starves less and wears less.
    Efficiency: "efficiency", 0.0..=1.0, FAST;
    /// Grows sooner once the colony has a quorum.
    Motility: "motility", 0.0..=1.0, FAST;
    /// Poisons its borders.
    ToxinOutput: "toxin output", 0.0..=1.0, SLOW;
    /// Survives toxin, and fights in it.
    ToxinResistance: "toxin resistance", 0.0..=1.0, STEADY;
    /// Avoids growing into toxin.
    ToxinSense: "toxin sense", 0.0..=1.0, STEADY;
    /// Grows towards nutrient.
    NutrientSense: "nutrient sense", 0.0..=1.0, STEADY;
    /// Leaves more scent, and reaches a quorum sooner.
    ScentOutput: "scent output", 0.0..=1.0, STEADY;
    /// Follows foreign scent if aggressive, and avoids it if defensive.
    ScentSense: "scent sense", 0.0..=1.0, STEADY;
    /// Looks further ahead when growing.
    Range: "range", 0.0..=1.0, STEADY;
    /// Keeps growing among its own cells and scent.
    CrowdTolerance: "crowd tolerance", 0.0..=1.0, STEADY;
    /// The signal at which the colony has a quorum, and the density at which it feels crowded.
    QuorumThreshold: "quorum threshold", 0.0..=1.0, SLOW;
    /// Prefers the rim of the world, or if negative its centre.
    EdgeAffinity: "edge affinity", -1.0..=1.0, SLOW;
    /// Grows towards distant colonies, or if negative away from them.
    Sociability: "sociability", -1.0..=1.0, SLOW;
    /// Merges with more distant relatives.
    MergeAffinity: "merge affinity", 0.0..=1.0, SLOW;
    /// Builds biofilm without a quorum.
    BiofilmInvestment: "biofilm effort", 0.0..=1.0, STEADY;
    /// Builds more biofilm, and builds it under a quorum.
    BiofilmTendency: "biofilm tendency", 0.0..=1.0, STEADY;
    /// The stress above which the colony can go dormant.
    SporeThreshold: "spore threshold", 0.0..=1.0, SLOW;
    /// Above 0.3, lets the colony go dormant.
    DormancyAptitude: "dormancy", 0.0..=0.5, STEADY;
    /// Wears less and grows more while dormant.
    DormancyResistance: "dormant vigour", 0.0..=1.0, STEADY;
    /// Learns sooner in which directions attacks succeed.
    Learning: "learning", 0.0..=1.0, STEADY;
    /// Forgets those directions later.
    Memory: "memory", 0.0..=1.0, STEADY;
    /// Mutates more often and in more traits.
    Mutability: "mutability", 0.01..=0.4, STEADY;
    /// Exchanges genes more often with the colonies it touches.
    TransferRate: "transfer rate", 0.0..=0.1, SLOW;
    /// Pushes east.
    East: "east", 0.7..=1.0, STEADY;
    /// Pushes west.
    West: "west", 0.7..=1.0, STEADY;
    /// Pushes south.
    South: "south", 0.7..=1.0, STEADY;
    /// Pushes north.
    North: "north", 0.7..=1.0, STEADY;
    /// Grows south-east.
    SouthEast: "south-east", 0.7..=1.0, STEADY;
    /// Grows north-west.
    NorthWest: "north-west", 0.7..=1.0, STEADY;
    /// Grows south-west.
    SouthWest: "south-west", 0.7..=1.0, STEADY;
    /// Grows north-east.
    NorthEast: "north-east", 0.7..=1.0, STEADY;
}

impl Trait {
    /// The values that the trait can take.
    pub const fn range(self) -> RangeInclusive<f32> {
        MIN[self as usize]..=MAX[self as usize]
    }

    /// The traits that mutate fastest, one of which a rare mutation redraws outright.
    const CORE: [Self; 7] = [
        Self::Spread,
        Self::Metabolism,
        Self::Aggression,
        Self::Resilience,
        Self::Defence,
        Self::Efficiency,
        Self::Motility,
    ];

    /// The traits that pass between touching colonies, each with its chance.
    const MOBILE: [(Self, f32); 4] = [
        (Self::ToxinResistance, 0.3),
        (Self::NutrientSense, 0.3),
        (Self::Efficiency, 0.2),
        (Self::DormancyResistance, 0.2),
    ];
}

/// A value for every [`Trait`], always within that trait's range.
///
/// ```
/// use tightloop_grid::{Genome, Trait};
///
/// let genome = Genome::default().with(Trait::Aggression, 7.0);
/// assert_eq!(genome[Trait::Aggression], 1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Genome([f32; TRAITS]);

/// serde stops at arrays of 32.
type Stored = [[f32; TRAITS / 2]; 2];

impl Genome {
    /// Returns the genome with `which` set to `value`, clamped to its range. NaN is the minimum.
    #[must_use]
    pub fn with(mut self, which: Trait, value: f32) -> Self {
        self.set(which as usize, value);
        self
    }

    /// The mean absolute difference between the traits of two genomes.
    pub fn distance(&self, other: &Self) -> f32 {
        self.0.iter().zip(&other.0).map(|(a, b)| (a - b).abs()).sum::<f32>() / TRAITS as f32
    }

    /// Clamps by comparisons, because `max` and `min` may choose either sign for zero.
    #[inline]
    fn set(&mut self, index: usize, value: f32) {
        let value = if value > MIN[index] { value } else { MIN[index] };
        self.0[index] = if value < MAX[index] { value } else { MAX[index] };
    }

    /// The weight of each of the eight headings.
    pub(crate) fn weights(&self) -> &[f32; 8] {
        self.0.last_chunk().expect("the last eight traits are the weights")
    }

    /// Every trait uniform in its range.
    pub(crate) fn random(stream: &mut Stream) -> Self {
        Self(std::array::from_fn(|index| stream.between(MIN[index], MAX[index])))
    }

    /// The genome after one mutation.
    pub(crate) fn mutated(mut self, stream: &mut Stream) -> Self {
        let burst = if stream.chance(0.05) { 4.0 } else { 1.0 };
        let chance = self[Trait::Mutability].max(0.08) * burst;

        // Drawing first leaves a loop without branches or carried state, which vectorises.
        let key = stream.bits();
        let (mut rolls, mut steps) = ([0; TRAITS], [0; TRAITS]);
        for pair in 0..TRAITS / 2 {
            let at = 2 * pair;
            [rolls[at], rolls[at + 1], steps[at], steps[at + 1]] = random::draws(key, pair);
        }
        for (index, pace) in PACE.iter().enumerate() {
            let moves = random::unit(rolls[index]) < chance * pace.rate;
            let reach = if moves { pace.step } else { 0.0 };
            self.set(index, self.0[index] + reach * (2.0 * random::unit(steps[index]) - 1.0));
        }

        if stream.chance(0.01) { self.with(stream.pick(&Trait::CORE), stream.unit()) } else { self }
    }

    /// Moves every trait the given `share` of the way to `other`.
    pub(crate) fn blend(&mut self, other: &Self, share: f32) {
        for index in 0..TRAITS {
            self.approach(other, index, share);
        }
    }

    /// Takes up some of the genes that pass between colonies.
    pub(crate) fn borrow_from(&mut self, donor: &Self, stream: &mut Stream) {
        for (which, chance) in Trait::MOBILE {
            let share = stream.between(0.08, 0.35);
            self.approach(donor, which as usize, if stream.chance(chance) { share } else { 0.0 });
        }
    }

    fn approach(&mut self, other: &Self, index: usize, share: f32) {
        self.set(index, self.0[index] + share * (other.0[index] - self.0[index]));
    }
}

impl Default for Genome {
    /// Every trait in the middle of its range.
    fn default() -> Self {
        Self(std::array::from_fn(|index| (MIN[index] + MAX[index]) / 2.0))
    }
}

impl Index<Trait> for Genome {
    type Output = f32;

    #[inline]
    fn index(&self, which: Trait) -> &f32 {
        &self.0[which as usize]
    }
}

impl TryFrom<Stored> for Genome {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Self, String> {
        let genome = Self(bytemuck::cast(stored));
        match Trait::ALL.into_iter().find(|&which| !which.range().contains(&genome[which])) {
            Some(which) => Err(format!("trait `{}` is out of range", which.name())),
            None => Ok(genome),
        }
    }
}

impl From<Genome> for Stored {
    fn from(genome: Genome) -> Self {
        bytemuck::cast(genome.0)
    }
}
