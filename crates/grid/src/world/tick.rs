//! The order of a tick.

use super::{State, Stats};
use crate::cells::{Engine, Inputs, Tally};
use crate::colony::Slot;
use crate::phase::{Observer, Phase};
use crate::random::Purpose;

impl State {
    pub(super) fn tick(&mut self, engine: &mut Engine, observer: Observer<'_>) -> Stats {
        self.stats = Stats { tick: self.stats.tick + 1, ..Stats::default() };
        std::mem::swap(&mut self.planes, &mut self.previous);
        let inputs = Inputs {
            layout: &self.layout,
            before: &self.previous,
            colonies: self.colonies.entries(),
            rules: &self.rules,
            dice: self.dice(),
            instructions: self.instructions,
            observer,
        };
        let tallies = engine.run(inputs, &mut self.planes);

        observer.enter(Phase::Nutrient);
        self.weather();
        observer.enter(Phase::Mutation);
        let occupied = self.mutation(tallies);
        observer.enter(Phase::Merging);
        self.encounters(tallies);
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

    /// Books each colony's tally and lets it mutate. Returns the number of occupied cells.
    fn mutation(&mut self, tallies: &[Tally]) -> u32 {
        let dice = self.dice();
        let mut occupied = 0;
        for (slot, tally) in tallies.iter().enumerate() {
            // A species founded earlier in this loop may have taken a slot that was vacant.
            let entry = self.colonies.entries_mut()[slot].as_mut();
            let Some(colony) = entry.filter(|colony| colony.born < self.stats.tick) else {
                continue;
            };
            colony.absorb(tally);
            occupied += colony.profile.population;
            self.stats.births += tally.births();
            self.stats.deaths += tally.deaths();
            self.stats.captures += tally.captures();
            self.stats.changed = self.stats.changed.wrapping_add(tally.gained + tally.deaths());

            let stream = &mut dice.stream(Purpose::Mutation, colony.profile.id.0);
            if let Some(mutant) = colony.mutate(tally.births(), &self.rules, stream)
                && let Some(foothold) = tally.foothold()
            {
                self.speciate(Slot(slot as u16), mutant, foothold);
            }
        }
        occupied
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
