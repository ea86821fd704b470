//! Making a new world.

use super::World;
use crate::colony::Slot;
use crate::random::Purpose;
use crate::registry::Registry;
use crate::rules::{RuleError, Rules};
use crate::size::Size;

/// The description of a new [`World`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct WorldBuilder {
    size: Size,
    founders: Option<u32>,
    seed: u64,
    rules: Rules,
}

/// Why a world could not be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// There are more founders than cells, or than slots.
    #[error("{founders} colonies do not fit: a {size} world starts with at most {most}")]
    TooManyFounders {
        /// How many were asked for.
        founders: u32,
        /// The size of the world.
        size: Size,
        /// How many it can take.
        most: u32,
    },
    /// A constant of the rules is out of range.
    #[error(transparent)]
    Rule(#[from] RuleError),
}

/// The room that a world has for colonies: several times what the default rules fill.
pub(crate) fn capacity(size: Size, founders: u32) -> usize {
    let usual = 64 + size.cells() / 160;
    (usual.max(2 * founders) as usize).min(Registry::MAX_CAPACITY)
}

impl WorldBuilder {
    /// Sets the width and height.
    pub fn size(self, size: Size) -> Self {
        Self { size, ..self }
    }

    /// Sets the number of one-cell founders. By default there is one for every 1,600 cells.
    pub fn founders(self, founders: u32) -> Self {
        Self { founders: Some(founders), ..self }
    }

    /// Sets the seed, which decides everything that is left to chance.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the constants of the rules.
    pub fn rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// Checks the description, and only then allocates the world and places its founders.
    pub fn build(self) -> Result<World, BuildError> {
        let Self { size, seed, rules, .. } = self;
        rules.check()?;
        let founders = self.founders.unwrap_or(size.cells().div_ceil(1600));
        let most = size.cells().min(Registry::MAX_CAPACITY as u32);
        if founders > most {
            return Err(BuildError::TooManyFounders { founders, size, most });
        }

        let mut world = World::empty(size, rules, seed, Registry::new(capacity(size, founders)));
        let state = &mut world.state;
        let stream = &mut state.dice().stream(Purpose::Founding, 0);
        // Floyd's sampling: distinct cells at one draw each, however crowded the world.
        for last in size.cells() - founders..size.cells() {
            let index = |cell| state.layout.index(cell % size.width(), cell / size.width());
            let drawn = index(stream.below(last + 1));
            let cell = if state.planes.owner[drawn] == Slot::EMPTY.0 { drawn } else { index(last) };
            let slot =
                state.register_founder(None, None).expect("the capacity covers the founders");
            state.hand_over(cell..cell + 1, slot);
            state.colonies[slot].peak = 1;
        }
        Ok(world)
    }
}
