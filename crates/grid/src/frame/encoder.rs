//! Turning a world into frames.

use super::changes::Changes;
use super::table::Table;
use super::{Header, Kind, Picture, seal};
use crate::simd::InstructionSet;
use crate::world::World;

/// Encodes successive states of a world. Once its buffers have grown, it allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    picture: Option<Picture>,
    spare_table: Table,
    changes: Changes,
}

impl Encoder {
    /// An encoder whose first frame will be a keyframe.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the vector instructions. This changes the speed and nothing else.
    #[must_use]
    pub fn instruction_set(mut self, instructions: InstructionSet) -> Self {
        self.changes.instructions = instructions;
        self
    }

    /// Appends a frame of `world` to `out`: a keyframe if it is the first or the size has changed,
    /// and otherwise a delta. Any number of ticks may lie between frames, and any world may follow
    /// any other.
    pub fn encode(&mut self, world: &World, out: &mut Vec<u8>) -> Kind {
        let (layout, owners, tick) = (world.state.layout, &world.state.planes.owner, world.ticks());
        let table = &mut self.spare_table;
        table.clear();
        world.colonies().for_each(|colony| table.push(colony.profile));

        match &mut self.picture {
            Some(picture) if picture.size() == layout.size => {
                let header = Header {
                    kind: Kind::Delta,
                    size: layout.size,
                    tick,
                    link: Some(picture.fingerprint),
                };
                picture.fingerprint = seal(out, &header, |out| {
                    table.write(&picture.table, out);
                    self.changes.write(&layout, &picture.owners, owners, out);
                });
                picture.tick = tick;
                picture.owners.copy_from_slice(owners);
                std::mem::swap(&mut picture.table, table);
                Kind::Delta
            }
            stale => {
                let (owners, table) = (owners.clone(), std::mem::take(table));
                let picture = stale.insert(Picture { layout, tick, owners, table, fingerprint: 0 });
                picture.fingerprint = picture.write_keyframe(None, out);
                Kind::Keyframe
            }
        }
    }

    /// What the last frame showed. Its [keyframe](Picture::keyframe) lets a viewer join or catch up.
    pub fn picture(&self) -> Option<&Picture> {
        self.picture.as_ref()
    }
}
