//! Every trait has the effect that its documentation claims.

use tightloop_grid::Trait::{self, *};
use tightloop_grid::{Genome, Rules};

use crate::support::Dish;

/// An experiment on a genome, with a seed, and the figure that comes of it.
type Experiment = fn(Genome, u64) -> f32;

enum Effect {
    Raises(Experiment),
    Lowers(Experiment),
}

/// Slow enough that no chance comes near certainty.
const GROWTH: Rules = Rules { growth: 0.5, ..Rules::NONE };
const FAMINE: Rules = Rules { appetite: 0.12, hunger: 0.3, ..Rules::NONE };

/// A neighbour that stays where it is.
fn inert() -> Genome {
    Genome::default().with(Spread, 0.0).with(TransferRate, 0.0)
}

fn grown(rules: Rules, genome: Genome, seed: u64) -> f32 {
    Dish::new(rules, genome, 2, seed).after(15).population()
}

/// Growth of a timid colony inside a ring of others.
fn grown_in_company(genome: Genome, seed: u64) -> f32 {
    let ring = [(21, 0), (-21, 0), (0, 21), (0, -21), (15, 15), (-15, 15), (15, -15), (-15, -15)];
    let dish = Dish::new(GROWTH, genome.with(Aggression, 0.0), 5, seed);
    let dish = ring.into_iter().fold(dish, |dish, place| dish.beside(place, 12, inert()));
    dish.after(4).count(|stats| stats.births) as f32
}

/// The cells that are grown straight out along a heading, or nearly so.
fn grown_towards<const DX: i32, const DY: i32>(genome: Genome, seed: u64) -> f32 {
    let dish = Dish::new(GROWTH, genome, 0, seed).after(50);
    let along = |(x, y): (i32, i32)| x * DX + y * DY > 3 * (x * DY - y * DX).abs();
    dish.cells().filter(|&(place, cell)| cell.owner == dish.subject && along(place)).count() as f32
}

fn duel(genome: Genome, seed: u64) -> Dish {
    let rules = Rules { combat: 1.0, ..Rules::NONE };
    Dish::new(rules, genome, 10, seed).beside((12, 0), 10, Genome::default()).after(25)
}

fn ticks_dormant(genome: Genome, seed: u64) -> f32 {
    let mut dish = Dish::new(FAMINE, genome, 10, seed);
    (0..60).fold(0.0, |ticks, _| {
        dish.world.tick();
        ticks + f32::from(dish.colony().dormant)
    })
}

fn biofilm(genome: Genome, seed: u64) -> f32 {
    Dish::new(Rules::NONE, genome, 3, seed).after(60).colony().biofilm
}

/// The match makes sure that no trait is left out.
fn effect(which: Trait) -> Effect {
    use Effect::{Lowers, Raises};
    match which {
        Spread | Metabolism | Motility | NutrientSense => {
            Raises(|genome, seed| grown(GROWTH, genome, seed))
        }
        EdgeAffinity => Lowers(|genome, seed| grown(GROWTH, genome, seed)),
        CrowdTolerance => {
            Raises(|genome, seed| grown(GROWTH, genome.with(QuorumThreshold, 0.0), seed))
        }
        ToxinSense => Lowers(|genome, seed| {
            grown(Rules { toxin: 0.16, growth: 0.15, ..GROWTH }, genome, seed)
        }),
        Range => Lowers(grown_in_company),
        Sociability => Raises(grown_in_company),
        Aggression => Raises(|genome, seed| duel(genome, seed).population()),
        Resilience | Defence => Raises(|genome, seed| {
            duel(genome.with(Aggression, 0.0).with(ToxinOutput, 0.0), seed).population()
        }),
        Efficiency => {
            Raises(|genome, seed| Dish::new(FAMINE, genome, 10, seed).after(50).population())
        }
        ToxinOutput => Raises(|genome, seed| {
            let rules = Rules { toxin: 0.06, ..Rules::NONE };
            Dish::new(rules, genome, 5, seed).after(5).total(|cell| cell.toxin)
        }),
        ToxinResistance => Raises(|genome, seed| {
            let rules = Rules { toxin: 0.16, poison: 0.15, ..Rules::NONE };
            Dish::new(rules, genome, 5, seed).after(20).population()
        }),
        ScentOutput => Raises(|genome, seed| {
            let rules = Rules { scent: 0.3, ..Rules::NONE };
            Dish::new(rules, genome, 5, seed).after(5).total(|cell| cell.scent)
        }),
        ScentSense => {
            Raises(|genome, seed| Dish::new(Rules::NONE, genome, 3, seed).after(2).colony().signal)
        }
        QuorumThreshold => Lowers(|genome, seed| {
            Dish::new(Rules::NONE, genome, 3, seed).after(3).colony().quorum()
        }),
        MergeAffinity => Raises(|genome, seed| {
            let rules = Rules { mutation: 1.0, speciation: 100.0, merging: 0.15, ..GROWTH };
            Dish::new(rules, genome, 15, seed).after(8).count(|stats| stats.merges) as f32
        }),
        BiofilmInvestment | BiofilmTendency => Raises(biofilm),
        SporeThreshold => {
            Lowers(|genome, seed| ticks_dormant(genome.with(DormancyAptitude, 0.5), seed))
        }
        DormancyAptitude => Raises(ticks_dormant),
        DormancyResistance => Raises(|genome, seed| {
            let sleeper = genome.with(DormancyAptitude, 0.5).with(SporeThreshold, 0.0);
            let rules = Rules { border_wear: 0.05, interior_wear: 0.02, hunger: 0.05, ..FAMINE };
            Dish::new(rules, sleeper, 12, seed).after(100).population()
        }),
        Learning => Raises(|genome, seed| {
            duel(genome.with(Aggression, 1.0), seed).colony().success.iter().sum()
        }),
        Memory => Raises(|genome, seed| {
            let rules = Rules { combat: 5.0, ..Rules::NONE };
            let dish = Dish::new(rules, genome.with(Aggression, 1.0), 10, seed);
            let prey = inert().with(Aggression, 0.0).with(ToxinOutput, 0.0);
            dish.beside((0, 0), 3, prey).after(150).colony().success.iter().sum()
        }),
        Mutability => Raises(|genome, seed| {
            let dish = Dish::new(Rules { mutation: 1.0, ..Rules::NONE }, genome, 3, seed);
            dish.after(20).colony().genome.distance(&genome)
        }),
        TransferRate => Raises(|genome, seed| {
            let dish = Dish::new(Rules { transfer: 1.0, ..Rules::NONE }, genome, 8, seed);
            let donor = inert().with(ToxinResistance, 1.0).with(Efficiency, 1.0);
            dish.beside((15, 0), 15, donor).after(30).colony().genome.distance(&genome)
        }),
        East => Raises(grown_towards::<1, 0>),
        West => Raises(grown_towards::<-1, 0>),
        South => Raises(grown_towards::<0, 1>),
        North => Raises(grown_towards::<0, -1>),
        SouthEast => Raises(grown_towards::<1, 1>),
        NorthWest => Raises(grown_towards::<-1, -1>),
        SouthWest => Raises(grown_towards::<-1, 1>),
        NorthEast => Raises(grown_towards::<1, -1>),
    }
}

#[test]
fn each_trait_moves_its_figure_the_right_way() {
    const SEEDS: u64 = 24;

    let mut failures = Vec::new();
    for which in Trait::ALL {
        let (least, most) = which.range().into_inner();
        let (experiment, weak, strong) = match effect(which) {
            Effect::Raises(experiment) => (experiment, least, most),
            Effect::Lowers(experiment) => (experiment, most, least),
        };
        let [weak, strong] = [weak, strong].map(|value| {
            let genome = Genome::default().with(which, value);
            (0..SEEDS).map(|seed| experiment(genome, seed)).sum::<f32>() / SEEDS as f32
        });
        if strong <= 1.05 * weak {
            failures.push(format!("{which:?} gives {strong} where it should beat {weak}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
