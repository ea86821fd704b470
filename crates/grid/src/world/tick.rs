//! The order of a tick.

use super::{State, Stats};
use crate::cells::{Engine, Inputs, Tally};
use crate::colony::Slot;
use crate::phase::{Observer, Phase};
use crate::random::Purpose;

/// Runs a serial step. In a `shared` tick it runs in the pool, beside an empty job: an idle rayon
/// thread falls asleep within microseconds, and would then come late to the next pass.
fn keeping_company<T: Send>(shared: bool, step: impl FnOnce() -> T + Send) -> T {
    if shared { rayon::join(step, || ()).0 } else { step() }
}

impl State {
    pub(super) fn tick(&mut self, engine: &mut Engine, observer: Observer<'_>) -> Stats {
        let shared = engine.threads(&self.layout) > 1;
        keeping_company(shared, || self.run_phases(engine, observer, shared))
    }

    fn run_phases(&mut self, engine: &mut Engine, observer: Observer<'_>, shared: bool) -> Stats {
        self.stats = Stats { tick: self.stats.tick + 1, ..Stats::default() };
        std::mem::swap(&mut self.planes, &mut self.previous);
        observer.enter(Phase::Coefficients);
        engine.prepare(self.colonies.entries(), &self.rules);

        let (dice, rules) = (self.dice(), &self.rules);
        let (layout, before, instructions) = (&self.layout, &self.previous, self.instructions);
        let inputs = Inputs { layout, before, rules, dice, instructions, observer };
        // The cells go by the coefficients alone, so genomes can change meanwhile.
        let tallies = engine.run(inputs, &mut self.planes, &mut || {
            observer.enter(Phase::Mutation);
            for colony in self.colonies.entries_mut().iter_mut().flatten() {
                let stream = &mut dice.stream(Purpose::Mutation, colony.profile.id.0);
                self.buds
                    .extend(colony.mutate(rules, stream).map(|bud| (colony.profile.slot, bud)));
            }
        });

        observer.enter(Phase::Nutrient);
        self.weather();
        observer.enter(Phase::Upkeep);
        let occupied = self.book(tallies);
        observer.enter(Phase::Mutation);
        self.speciation(tallies);
        observer.enter(Phase::Merging);
        keeping_company(shared, || self.encounters(tallies));
        observer.enter(Phase::Division);
        self.division();
        observer.enter(Phase::Immigration);
        self.immigration(occupied);
        observer.enter(Phase::Upkeep);
        self.upkeep();
        self.stats
    }

    /// Now and then shifts the nutrient of a disc: once in 40 ticks for each region.
    fn weather(&mut self) {
        let size = self.layout.size;
        let stream = &mut self.dice().stream(Purpose::Weather, 0);
        for _ in 0..stream.count(size.regions() / 40.0) {
            let (x, y) = (stream.below(size.width()), stream.below(size.height()));
            let shift = (stream.jitter(self.rules.weather) * 255.0) as i16;
            for row in self.layout.disc(x, y, 10 + stream.below(20)) {
                for nutrient in &mut self.planes.nutrient[row] {
                    *nutrient = (i16::from(*nutrient) + shift).clamp(0, 255) as u8;
                }
            }
        }
    }

    /// Books each colony's tally. Returns the number of occupied cells.
    fn book(&mut self, tallies: &[Tally]) -> u32 {
        let mut occupied = 0;
        for (entry, tally) in self.colonies.entries_mut().iter_mut().zip(tallies) {
            let Some(colony) = entry else { continue };
            colony.absorb(tally);
            occupied += colony.profile.population;
            self.stats.births += tally.births();
            self.stats.deaths += tally.deaths();
            self.stats.captures += tally.captures();
            self.stats.changed += tally.gained + tally.deaths();
        }
        occupied
    }

    /// Founds the species that mutation called for, each at a cell that its parent has just gained.
    fn speciation(&mut self, tallies: &[Tally]) {
        while let Some((parent, mut stream)) = self.buds.pop() {
            if let Some(foothold) = tallies[parent.index()].foothold() {
                self.speciate(parent, self.colonies[parent].genome.mutated(&mut stream), foothold);
            }
        }
    }

    /// Lets each colony merge or trade genes with one that it touches.
    fn encounters(&mut self, tallies: &[Tally]) {
        let most_merges = self.layout.size.regions() as u32;
        for (slot, tally) in tallies.iter().enumerate() {
            let (slot, Some(other)) = (Slot(slot as u16), tally.contact()) else { continue };
            if [slot, other].iter().all(|&slot| self.colonies[slot].profile.population > 0)
                && !(self.stats.merges < most_merges && self.try_merge(slot, other))
            {
                self.transfer(slot, other, tally.attacks());
            }
        }
    }

    /// Slots are freed only here, so within a tick a slot never stands for two colonies.
    fn upkeep(&mut self) {
        let size = self.layout.size;
        let area = size.cells() as f32 / size.regions();
        for slot in 0..self.colonies.entries().len() {
            match &mut self.colonies.entries_mut()[slot] {
                Some(colony) if colony.profile.population > 0 => {
                    colony.upkeep(area);
                    self.stats.occupied += colony.profile.population;
                }
                Some(_) => self.colonies.remove(Slot(slot as u16)),
                None => {}
            }
        }
        self.stats.colonies = self.colonies.len() as u32;
    }
}
