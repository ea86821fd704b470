//! Colonies that grow, poison, fight, mutate and split on a grid: the world behind the `colony`
//! program.
//!
//! # Guarantees
//!
//! - **One history for a seed**, whatever the number of threads, the instruction set or the
//!   platform, and whether or not the run was saved and resumed. [`World::hash`] tells.
//! - **Bounded memory.** A world from 1×1 to 8192×8192 takes at most 32 bytes a cell (plus 1 MiB
//!   if it is tiny, and 1 KiB for each extra founder), all reserved by the end of its first tick.
//!   Later ticks allocate nothing.
//! - **No wrapping.** A world that runs out of colony slots stops making colonies.
//! - **Checked input.** A damaged [snapshot](World::read_snapshot) or [frame] is refused with its
//!   cause.
//! - No `unsafe`, no clock, and no threads but those of the current rayon pool.
//!
//! # Example
//!
//! ```
//! use tightloop_grid::{Size, World};
//!
//! let mut world = World::builder().size(Size::new(200, 100)?).founders(12).seed(7).build()?;
//! for _ in 0..100 {
//!     world.tick();
//! }
//! let largest = world.colonies().max_by_key(|colony| colony.profile.population).unwrap();
//! println!("{} has {} cells", largest.profile.name, largest.profile.population);
//!
//! let mut saved = Vec::new();
//! world.write_snapshot(&mut saved)?;
//! let mut resumed = World::read_snapshot(&saved[..])?;
//! assert_eq!(resumed.tick(), world.tick());
//! assert_eq!(resumed.hash(), world.hash());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod archetype;
mod cells;
mod colony;
mod colour;
pub mod frame;
mod genome;
mod name;
mod phase;
mod pieces;
mod planes;
mod random;
mod registry;
mod rules;
mod simd;
mod size;
mod snapshot;
mod wire;
mod world;

pub use archetype::Archetype;
pub use colony::{Colony, ColonyId, Profile, Slot};
pub use colour::Colour;
pub use genome::{Genome, Trait};
pub use name::{Name, NameError};
pub use phase::Phase;
pub use rules::{RuleError, Rules};
pub use simd::InstructionSet;
pub use size::{Size, SizeError};
pub use snapshot::SnapshotError;
pub use world::{BuildError, Cell, Founder, SpawnError, Stats, World, WorldBuilder};
