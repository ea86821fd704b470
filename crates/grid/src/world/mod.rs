//! The world: its state, and the public face of the tick.

mod builder;
mod founder;
mod lineage;
mod tick;

use std::fmt;
use std::ops::Range;

pub(crate) use self::builder::capacity;
pub use self::builder::{BuildError, WorldBuilder};
pub use self::founder::{Founder, SpawnError};
use crate::cells::Engine;
use crate::colony::{Colony, ColonyId, Profile, Slot};
use crate::colour::Colour;
use crate::genome::Genome;
use crate::name::Name;
use crate::phase::{Observer, Phase};
use crate::pieces::Pieces;
use crate::planes::{Bounds, Layout, Planes};
use crate::random::{Dice, Stream};
use crate::registry::Registry;
use crate::rules::Rules;
use crate::simd::InstructionSet;
use crate::size::Size;

/// What one tick did. All but `tick` and `colonies` count cells, unless they say otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Stats {
    /// How many ticks the world has now run.
    pub tick: u64,
    /// Cells that have an owner.
    pub occupied: u32,
    /// Living colonies.
    pub colonies: u32,
    /// Cells whose owner differs from before the tick.
    pub changed: u32,
    /// Empty cells that were grown into.
    pub births: u32,
    /// Cells that died of hunger, poison, wear or age.
    pub deaths: u32,
    /// Cells that were captured.
    pub captures: u32,
    /// Colonies that appeared by speciation.
    pub speciations: u32,
    /// Colonies that appeared by division.
    pub divisions: u32,
    /// Colonies that arrived.
    pub immigrants: u32,
    /// Colonies that were merged into a relative.
    pub merges: u32,
}

/// The state of one cell. Levels run from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cell {
    /// Its colony, or [`Slot::EMPTY`].
    pub owner: Slot,
    /// Ticks since it got this owner, up to 255. Zero if it is empty.
    pub age: u8,
    /// Food.
    pub nutrient: f32,
    /// Poison.
    pub toxin: f32,
    /// The strength of the scent.
    pub scent: f32,
    /// The slot whose scent this is. Its colony may have died since.
    pub scent_source: Slot,
}

/// Colonies competing on a bounded grid.
///
/// See the [crate's documentation](crate) for its guarantees and an example.
pub struct World {
    pub(crate) state: State,
    engine: Engine,
}

/// Everything but the memory of the pass over the cells, whose tallies are read while this changes.
pub(crate) struct State {
    pub layout: Layout,
    pub rules: Rules,
    pub seed: u64,
    pub next_id: u64,
    pub colonies: Registry,
    pub planes: Planes,
    /// The current tick's figures.
    pub stats: Stats,
    /// The planes as they were before the last tick. The next one overwrites them.
    previous: Planes,
    pieces: Pieces,
    /// The colonies that are to found a species in this tick, each with its mutant's stream.
    buds: Vec<(Slot, Stream)>,
    pub instructions: InstructionSet,
}

impl World {
    /// Starts to describe a world: by default 400×200, with 50 founders and seed 0.
    pub fn builder() -> WorldBuilder {
        WorldBuilder::default()
    }

    /// A world without life, at tick 0.
    pub(crate) fn empty(size: Size, rules: Rules, seed: u64, colonies: Registry) -> Self {
        let layout = Layout::new(size);
        let engine = Engine::new(colonies.capacity());
        let state = State {
            layout,
            rules,
            seed,
            next_id: 1,
            buds: Vec::with_capacity(colonies.capacity()),
            colonies,
            planes: Planes::new(&layout),
            stats: Stats::default(),
            previous: Planes::new(&layout),
            pieces: Pieces::new(&layout),
            instructions: InstructionSet::default(),
        };
        Self { state, engine }
    }

    /// Runs every phase once, on the threads of the current rayon pool.
    ///
    /// Call this from inside the pool ([`rayon::ThreadPool::install`]) when ticks follow each other
    /// closely: handing work in from outside costs a wake-up each time, and now and then rayon
    /// allocates for it.
    pub fn tick(&mut self) -> Stats {
        self.state.tick(&mut self.engine, Observer(None))
    }

    /// As [`tick`](Self::tick), calling `observe` on the working thread whenever it enters a phase.
    /// The phases of the cells come round once for every 1,024 cells.
    ///
    /// If `observe` panics, the tick is left half done and the world should be dropped.
    pub fn tick_observed(&mut self, observe: impl Fn(Phase) + Sync) -> Stats {
        self.state.tick(&mut self.engine, Observer(Some(&observe)))
    }

    /// Its width and height.
    pub fn size(&self) -> Size {
        self.state.layout.size
    }

    /// The seed that it was built from.
    pub fn seed(&self) -> u64 {
        self.state.seed
    }

    /// How many ticks it has run.
    pub fn ticks(&self) -> u64 {
        self.state.stats.tick
    }

    /// The constants of its rules.
    pub fn rules(&self) -> &Rules {
        &self.state.rules
    }

    /// The most colonies that it can hold. When it is full, no founder arrives, no species
    /// appears, and pieces that come apart stay one colony.
    pub fn capacity(&self) -> usize {
        self.state.colonies.capacity()
    }

    /// The living colonies, in the order of their slots.
    pub fn colonies(&self) -> impl Iterator<Item = &Colony> + Clone {
        self.state.colonies.iter()
    }

    /// The colony in `slot`, in constant time.
    pub fn colony(&self, slot: Slot) -> Option<&Colony> {
        self.state.colonies.get(slot)
    }

    /// The mean position of the cells of the colony in `slot`. This looks only near the colony.
    pub fn centre(&self, slot: Slot) -> Option<(u32, u32)> {
        let (colony, State { layout, planes, .. }) = (self.colony(slot)?, &self.state);
        let cells = colony.bounds.rows(layout).flatten().filter(|&at| planes.owner[at] == slot.0);
        let (across, down) = cells
            .map(|at| layout.position(at))
            .fold((0, 0), |sum, (x, y)| (sum.0 + u64::from(x), sum.1 + u64::from(y)));
        let population = u64::from(colony.profile.population);
        Some(((across / population) as u32, (down / population) as u32))
    }

    /// The owners of each row's cells, from the top.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Slot]> + Clone {
        self.state.layout.rows().map(|row| bytemuck::cast_slice(&self.state.planes.owner[row]))
    }

    /// The cell at (`x`, `y`), unless that is outside the world.
    pub fn cell(&self, x: u32, y: u32) -> Option<Cell> {
        let State { layout, planes, .. } = &self.state;
        let index = layout.size.contains(x, y).then(|| layout.index(x, y))?;
        let level = |byte: u8| f32::from(byte) / 255.0;
        Some(Cell {
            owner: Slot(planes.owner[index]),
            age: planes.age[index],
            nutrient: level(planes.nutrient[index]),
            toxin: level(planes.toxin[index]),
            scent: level(planes.scent[index]),
            scent_source: Slot(planes.source[index]),
        })
    }

    /// Chooses the vector instructions to tick with. This changes the speed and nothing else.
    pub fn set_instruction_set(&mut self, instructions: InstructionSet) {
        self.state.instructions = instructions;
    }
}

impl Clone for World {
    fn clone(&self) -> Self {
        let state = &self.state;
        let colonies = Registry::restore(self.capacity(), self.colonies().cloned().collect())
            .expect("a registry holds its own colonies");
        let mut copy = Self::empty(self.size(), state.rules, state.seed, colonies);
        copy.state.planes.clone_from(&state.planes);
        copy.state.next_id = state.next_id;
        copy.state.stats = state.stats;
        copy.state.instructions = state.instructions;
        copy
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World")
            .field("size", &self.size())
            .field("seed", &self.seed())
            .field("ticks", &self.ticks())
            .field("colonies", &self.state.colonies.len())
            .finish_non_exhaustive()
    }
}

impl State {
    fn dice(&self) -> Dice {
        Dice::new(self.seed, self.stats.tick)
    }

    /// Adds a colony without cells, unless the world is full.
    fn register(
        &mut self,
        parent: Option<ColonyId>,
        name: Name,
        colour: Colour,
        genome: Genome,
    ) -> Option<Slot> {
        let (id, born) = (ColonyId(self.next_id), self.stats.tick);
        let slot = self.colonies.insert(|slot| {
            Colony::new(Profile { slot, id, parent, name, colour, population: 0 }, genome, born)
        })?;
        self.next_id += 1;
        Some(slot)
    }

    /// Gives `cells`, which lie in one row and have one owner, to `heir`. Either may be empty land.
    fn hand_over(&mut self, cells: Range<usize>, heir: Slot) {
        let (owner, count) = (Slot(self.planes.owner[cells.start]), cells.len() as u32);
        if owner != Slot::EMPTY {
            self.colonies[owner].profile.population -= count;
        }
        if heir != Slot::EMPTY {
            let colony = &mut self.colonies[heir];
            colony.profile.population += count;
            colony.bounds = colony.bounds.union(Bounds::span(&self.layout, &cells));
        }
        // A cell may change hands twice in a tick, or go back to the owner it had. Between ticks
        // this count means nothing, and the next tick starts it afresh.
        let change = |&was: &u16| i32::from(was == owner.0) - i32::from(was == heir.0);
        let change = self.previous.owner[cells.clone()].iter().map(change).sum();
        self.stats.changed = self.stats.changed.wrapping_add_signed(change);
        self.planes.owner[cells.clone()].fill(heir.0);
        self.planes.age[cells].fill(0);
    }
}
