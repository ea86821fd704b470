//! Keyframes and deltas that carry a world's owner grid and colony table to a viewer.
//!
//! ```
//! use tightloop_grid::World;
//! use tightloop_grid::frame::{Decoder, Encoder};
//!
//! let mut world = World::builder().build()?;
//! let (mut encoder, mut decoder) = (Encoder::new(), Decoder::new());
//! let mut frame = Vec::new();
//! for _ in 0..10 {
//!     world.tick();
//!     frame.clear();
//!     encoder.encode(&world, &mut frame);
//!     let picture = decoder.decode(&frame)?;
//!     assert!(picture.rows().eq(world.rows()));
//! }
//!
//! // A viewer that joins now starts from a keyframe, and then follows the same deltas.
//! frame.clear();
//! encoder.picture().unwrap().keyframe(&mut frame);
//! assert_eq!(Decoder::new().decode(&frame)?.tick(), 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod changes;
mod decoder;
mod encoder;
mod runs;
mod table;

use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub use self::decoder::{DecodeError, Decoder};
pub use self::encoder::Encoder;
use self::table::Table;
use crate::colony::{Profile, Slot};
use crate::planes::{Layout, Plane};
use crate::size::Size;
use crate::wire;

/// The first byte of every frame.
const VERSION: u8 = 1;

/// What a frame needs in order to be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Nothing.
    Keyframe,
    /// The frame before it.
    Delta,
}

#[derive(Serialize, Deserialize)]
struct Header {
    kind: Kind,
    size: Size,
    tick: u64,
    /// For a delta, the fingerprint of the picture that it applies to. For a keyframe, that of the
    /// picture that it shows, or `None` if it starts a stream.
    link: Option<u64>,
}

/// Appends a whole frame to `out`, and returns its checksum.
fn seal(out: &mut Vec<u8>, header: &Header, body: impl FnOnce(&mut Vec<u8>)) -> u64 {
    let start = out.len();
    out.push(VERSION);
    wire::put(out, header);
    body(out);
    let checksum = xxh3_64(&out[start..]);
    out.extend(checksum.to_le_bytes());
    checksum
}

/// The owner of every cell and the profile of every colony, at one tick.
#[derive(Clone)]
pub struct Picture {
    layout: Layout,
    tick: u64,
    owners: Plane<u16>,
    table: Table,
    /// The checksum of the frame that first produced it. Each delta names its predecessor's, so a
    /// delta can never be applied to the wrong picture, even one from another stream.
    fingerprint: u64,
}

impl Picture {
    /// The size of the world.
    pub fn size(&self) -> Size {
        self.layout.size
    }

    /// How many ticks the world had run.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// The owners of each row's cells, from the top.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Slot]> + Clone {
        self.layout.rows().map(|row| bytemuck::cast_slice(&self.owners[row]))
    }

    /// The owner of the cell at (`x`, `y`), unless that is outside the world.
    pub fn owner(&self, x: u32, y: u32) -> Option<Slot> {
        self.size().contains(x, y).then(|| Slot(self.owners[self.layout.index(x, y)]))
    }

    /// The living colonies, in the order of their slots.
    pub fn colonies(&self) -> &[Profile] {
        self.table.profiles()
    }

    /// The colony in `slot`, in constant time.
    pub fn colony(&self, slot: Slot) -> Option<&Profile> {
        self.table.get(slot)
    }

    /// Appends a keyframe of this picture to `out`. Whoever decodes it can follow the same deltas
    /// as those who have seen every frame.
    pub fn keyframe(&self, out: &mut Vec<u8>) {
        self.write_keyframe(Some(self.fingerprint), out);
    }

    fn write_keyframe(&self, link: Option<u64>, out: &mut Vec<u8>) -> u64 {
        let header = Header { kind: Kind::Keyframe, size: self.size(), tick: self.tick, link };
        seal(out, &header, |out| {
            self.table.write(&Table::default(), out);
            self.layout.rows().for_each(|row| runs::write(&self.owners[row], out));
        })
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Picture")
            .field("size", &self.size())
            .field("tick", &self.tick)
            .field("colonies", &self.colonies().len())
            .finish_non_exhaustive()
    }
}
