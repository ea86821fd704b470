//! Colonies that come from outside: founders, immigrants and those that a user places.

use super::{State, World};
use crate::archetype::Archetype;
use crate::colony::{Colony, Slot};
use crate::colour::Colour;
use crate::genome::Genome;
use crate::name::Name;
use crate::random::Purpose;
use crate::size::Size;

/// A colony to be placed by [`World::spawn`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Founder {
    x: u32,
    y: u32,
    radius: u32,
    name: Option<Name>,
    genome: Option<Genome>,
}

impl Founder {
    /// One cell at (`x`, `y`), with a random name and archetype.
    pub fn at(x: u32, y: u32) -> Self {
        Self { x, y, radius: 0, name: None, genome: None }
    }

    /// Takes every cell within `radius` as well.
    pub fn radius(self, radius: u32) -> Self {
        Self { radius, ..self }
    }

    /// Sets the name.
    pub fn name(self, name: Name) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Sets the genome.
    pub fn genome(self, genome: Genome) -> Self {
        Self { genome: Some(genome), ..self }
    }
}

/// Why a colony could not be placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    /// The position is not in the world.
    #[error("({x}, {y}) is outside the {size} world")]
    Outside {
        /// The column.
        x: u32,
        /// The row.
        y: u32,
        /// The size of the world.
        size: Size,
    },
    /// The world is at its [capacity](World::capacity).
    #[error("the world is full: all {0} colony slots are taken")]
    Full(usize),
}

impl World {
    /// Places a new colony, which takes its cells from whoever has them.
    ///
    /// ```
    /// use tightloop_grid::{Archetype, Founder, World};
    ///
    /// let mut world = World::builder().founders(0).build()?;
    /// let raider = Founder::at(10, 20).radius(1).genome(Archetype::Raider.genome(7));
    /// assert_eq!(world.spawn(raider)?.profile.population, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawn(&mut self, founder: Founder) -> Result<&Colony, SpawnError> {
        let Founder { x, y, radius, name, genome } = founder;
        let (size, capacity) = (self.size(), self.capacity());
        if !size.contains(x, y) {
            return Err(SpawnError::Outside { x, y, size });
        }
        let state = &mut self.state;
        let slot = state.register_founder(name, genome).ok_or(SpawnError::Full(capacity))?;
        for cell in state.layout.disc(x, y, radius).flatten() {
            let victim = Slot(state.planes.owner[cell]);
            state.hand_over(cell..cell + 1, slot);
            if state.colonies.get(victim).is_some_and(|colony| colony.profile.population == 0) {
                state.colonies.remove(victim);
            }
        }
        let colony = &mut state.colonies[slot];
        colony.peak = colony.profile.population;
        Ok(colony)
    }
}

impl State {
    /// Adds a colony without parent or cells, drawing whatever is not given.
    pub(super) fn register_founder(
        &mut self,
        name: Option<Name>,
        genome: Option<Genome>,
    ) -> Option<Slot> {
        let stream = &mut self.dice().stream(Purpose::Identity, self.next_id);
        let colour = Colour::generate(stream.bits());
        let name = name.unwrap_or_else(|| Name::generate(stream.bits()));
        let genome = genome.unwrap_or_else(|| stream.pick(&Archetype::ALL).genome(stream.bits()));
        self.register(None, name, colour, genome)
    }

    /// Lets founders land on empty cells, the more readily the emptier the world.
    pub(super) fn immigration(&mut self, occupied: u32) {
        /// A founder gives up after this many occupied cells.
        const TRIES: usize = 32;

        let (size, regions) = (self.layout.size, self.layout.size.regions());
        let empty = 1.0 - occupied as f32 / size.cells() as f32;
        let chance = match self.colonies.len() as f32 / regions {
            ..3.0 => 1.0,
            ..10.0 => 0.25 + 0.15 * empty,
            ..200.0 => 0.05 + 0.15 * empty,
            _ => 0.0,
        };
        let stream = &mut self.dice().stream(Purpose::Immigration, 0);
        for _ in 0..stream.count(self.rules.immigration * chance * regions) {
            let landing = (0..TRIES)
                .map(|_| self.layout.index(stream.below(size.width()), stream.below(size.height())))
                .find(|&cell| self.planes.owner[cell] == Slot::EMPTY.0);
            if let Some(cell) = landing
                && let Some(slot) = self.register_founder(None, None)
            {
                self.hand_over(cell..cell + 1, slot);
                self.stats.immigrants += 1;
            }
        }
    }
}
