//! The temperaments that founders are drawn from.

use crate::genome::{Genome, Trait};
use crate::random::Stream;

/// A founder's temperament.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Archetype {
    /// Fast, aggressive and poisonous, with no defence.
    Raider,
    /// Slow and hard to dislodge.
    Fortress,
    /// Outgrows everything.
    Swarm,
    /// Lives behind a moat of toxin.
    Poisoner,
    /// Signals, builds biofilm and merges with its kin.
    Hive,
    /// Mobile and far-sighted.
    Wanderer,
    /// Aggressive and drawn to company.
    Parasite,
    /// Anything at all.
    Wild,
}

impl Archetype {
    /// Every archetype.
    pub const ALL: [Self; 8] = [
        Self::Raider,
        Self::Fortress,
        Self::Swarm,
        Self::Poisoner,
        Self::Hive,
        Self::Wanderer,
        Self::Parasite,
        Self::Wild,
    ];

    /// A genome of this temperament, the same for the same `seed`.
    pub fn genome(self, seed: u64) -> Genome {
        use Trait::*;

        let stream = &mut Stream::new(seed);
        let mut genome = Genome::random(stream);
        let centres = match self {
            Self::Raider => [0.95, 0.9, 0.15, 0.85, 0.1, 0.9],
            Self::Fortress => [0.1, 0.35, 0.95, 0.45, 0.65, 0.1],
            Self::Swarm => [0.65, 0.97, 0.2, 0.15, 0.15, 0.75],
            Self::Poisoner => [0.6, 0.5, 0.65, 0.97, 0.15, 0.45],
            Self::Hive => [0.5, 0.65, 0.65, 0.2, 0.95, 0.55],
            Self::Wanderer => [0.6, 0.75, 0.2, 0.15, 0.25, 0.97],
            Self::Parasite => [0.85, 0.55, 0.15, 0.35, 0.75, 0.65],
            Self::Wild => return genome,
        };
        let [aggression, growth, defence, toxin, social, mobility] =
            centres.map(|centre: f32| (centre + stream.jitter(0.15)).clamp(0.0, 1.0));
        let related: [(f32, &[Trait]); 6] = [
            (aggression, &[Aggression]),
            (growth, &[Spread, Metabolism]),
            (defence, &[Defence, Resilience, BiofilmInvestment]),
            (toxin, &[ToxinOutput, ToxinResistance]),
            (social, &[ScentOutput, ScentSense, MergeAffinity, BiofilmTendency, Sociability]),
            (mobility, &[Motility, Range]),
        ];
        for (centre, traits) in related {
            for &which in traits {
                let (min, max) = which.range().into_inner();
                let level = 0.8 * centre + 0.2 * stream.unit();
                genome = genome.with(which, min + (max - min) * level);
            }
        }
        genome.with(Efficiency, 0.2 + 0.5 * (1.0 - growth) + 0.3 * stream.unit())
    }
}
