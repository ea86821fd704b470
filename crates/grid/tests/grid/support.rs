//! Worlds to test with, and ways to look at them.

use proptest::test_runner::{Config, RngSeed};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tightloop_grid::{Cell, Colony, Founder, Genome, Rules, Size, Slot, Stats, World};

/// The middle of a [`Dish`], on both axes.
pub const CENTRE: u32 = 40;

pub fn size(width: u32, height: u32) -> Size {
    Size::new(width, height).unwrap()
}

pub fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Property tests that try the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn run(world: &mut World, ticks: u32) -> Vec<Stats> {
    (0..ticks).map(|_| world.tick()).collect()
}

/// A world under the default rules, `ticks` old.
pub fn aged(size: Size, seed: u64, ticks: u32) -> World {
    let mut world = World::builder().size(size).seed(seed).build().unwrap();
    run(&mut world, ticks);
    world
}

/// Checks that the colony table and the cells tell the same story.
pub fn assert_consistent(world: &World) {
    let mut counted = vec![0; world.capacity() + 2];
    for &slot in world.rows().flatten() {
        assert!(slot == Slot::EMPTY || world.colony(slot).is_some(), "{slot:?} has no colony");
        counted[slot.index()] += 1;
    }
    for colony in world.colonies() {
        assert_eq!(colony.profile.population, counted[colony.profile.slot.index()]);
        assert!((1..=colony.peak).contains(&colony.profile.population));
    }
}

/// A small world with one colony under study, in which only the given rules apply.
pub struct Dish {
    pub world: World,
    pub subject: Slot,
    pub history: Vec<Stats>,
}

impl Dish {
    /// The subject is a disc in the middle.
    pub fn new(rules: Rules, genome: Genome, radius: u32, seed: u64) -> Self {
        let side = 2 * CENTRE + 1;
        let builder = World::builder().size(size(side, side)).founders(0).seed(seed).rules(rules);
        let mut world = builder.build().unwrap();
        let founder = Founder::at(CENTRE, CENTRE).radius(radius).genome(genome);
        let subject = world.spawn(founder).unwrap().profile.slot;
        Self { world, subject, history: Vec::new() }
    }

    /// Adds another disc, offset from the middle.
    pub fn beside(mut self, (dx, dy): (i32, i32), radius: u32, genome: Genome) -> Self {
        let (x, y) = (CENTRE.saturating_add_signed(dx), CENTRE.saturating_add_signed(dy));
        self.world.spawn(Founder::at(x, y).radius(radius).genome(genome)).unwrap();
        self
    }

    pub fn after(mut self, ticks: u32) -> Self {
        self.history.extend(run(&mut self.world, ticks));
        self
    }

    pub fn colony(&self) -> &Colony {
        self.world.colony(self.subject).expect("the subject is alive")
    }

    pub fn population(&self) -> f32 {
        self.world.colony(self.subject).map_or(0.0, |colony| colony.profile.population as f32)
    }

    /// The sum of a figure over the ticks so far.
    pub fn count(&self, figure: fn(&Stats) -> u32) -> u32 {
        self.history.iter().map(figure).sum()
    }

    /// Every cell, with its offset from the middle.
    pub fn cells(&self) -> impl Iterator<Item = ((i32, i32), Cell)> {
        let across = || 0..=2 * CENTRE;
        across().flat_map(move |y| across().map(move |x| (x, y))).map(|(x, y)| {
            ((x as i32 - CENTRE as i32, y as i32 - CENTRE as i32), self.world.cell(x, y).unwrap())
        })
    }

    /// The sum of a level over all cells.
    pub fn total(&self, level: fn(Cell) -> f32) -> f32 {
        self.cells().map(|(_, cell)| level(cell)).sum()
    }

    /// The cell `dx` east of the middle.
    pub fn cell(&self, dx: u32) -> Cell {
        self.world.cell(CENTRE + dx, CENTRE).unwrap()
    }
}
