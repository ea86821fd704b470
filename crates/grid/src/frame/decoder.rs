//! Turning frames back into pictures.

use xxhash_rust::xxh3::xxh3_64;

use super::changes::Changes;
use super::table::Table;
use super::{Header, Kind, Picture, VERSION, runs};
use crate::colony::Slot;
use crate::planes::{Layout, Plane};
use crate::simd::InstructionSet;
use crate::size::Size;
use crate::wire::{Malformed, Reader, ensure};

/// Why a frame was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The frame is a delta, but not of the current picture. Ask for a keyframe.
    #[error("the delta does not follow the last frame, so a keyframe is needed")]
    NeedKeyframe,
    /// The frame has this version, which this build does not read.
    #[error("the frame has format version {0}, but this build reads version {VERSION}")]
    Version(u8),
    /// The picture has more cells than [`Decoder::max_cells`] allows.
    #[error("the frame shows a {0} world, which is more than this decoder accepts")]
    TooLarge(Size),
    /// The frame is damaged, in the way described.
    #[error("the frame is corrupt: {0}")]
    Corrupt(String),
}

impl From<Malformed> for DecodeError {
    fn from(Malformed(cause): Malformed) -> Self {
        Self::Corrupt(cause)
    }
}

/// Rebuilds the pictures that an [`Encoder`](super::Encoder) saw.
///
/// A frame that is refused leaves the picture as it was. A keyframe is checked from end to end
/// before any memory is taken for its cells, which need four bytes each.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    /// The picture, and the plane in which the next is built.
    current: Option<(Picture, Plane<u16>)>,
    spare_table: Table,
    changes: Changes,
    max_cells: Option<u32>,
}

impl Decoder {
    /// A decoder that waits for a keyframe of any size.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses worlds of more than `cells` cells.
    #[must_use]
    pub fn max_cells(mut self, cells: u32) -> Self {
        self.max_cells = Some(cells);
        self
    }

    /// Chooses the vector instructions. This changes the speed and nothing else.
    #[must_use]
    pub fn instruction_set(mut self, instructions: InstructionSet) -> Self {
        self.changes.instructions = instructions;
        self
    }

    /// What the last good frame showed.
    pub fn picture(&self) -> Option<&Picture> {
        self.current.as_ref().map(|(picture, _)| picture)
    }

    /// Decodes one whole frame.
    pub fn decode(&mut self, frame: &[u8]) -> Result<&Picture, DecodeError> {
        let (content, &checksum) =
            frame.split_last_chunk().ok_or(Malformed::from("it ends too soon"))?;
        let (mut reader, checksum) = (Reader(content), u64::from_le_bytes(checksum));
        match reader.get()? {
            VERSION => ensure(xxh3_64(content) == checksum, "its checksum does not match")?,
            other => return Err(DecodeError::Version(other)),
        }
        let header: Header = reader.get()?;
        match header.kind {
            Kind::Keyframe => self.keyframe(&header, reader, header.link.unwrap_or(checksum)),
            Kind::Delta => self.delta(&header, reader, checksum),
        }
    }

    fn keyframe(
        &mut self,
        header: &Header,
        mut reader: Reader<'_>,
        fingerprint: u64,
    ) -> Result<&Picture, DecodeError> {
        let &Header { size, tick, .. } = header;
        if self.max_cells.is_some_and(|most| size.cells() > most) {
            return Err(DecodeError::TooLarge(size));
        }
        let layout = Layout::new(size);
        let mut table = Table::default();
        table.read(&Table::default(), &mut reader)?;

        let (mut rehearsal, mut owners_exist) = (reader, true);
        for row in layout.rows() {
            runs::read(&mut rehearsal, row.len(), |_, slot| {
                owners_exist &= (slot == Slot::EMPTY.0) | table.get(Slot(slot)).is_some();
            })?;
        }
        rehearsal.finish()?;
        ensure(owners_exist, "a cell has an unknown owner")?;

        let mut owners = Plane::filled(&layout, Slot::WALL.0);
        for row in layout.rows() {
            runs::fill(&mut reader, &mut owners[row])?;
        }
        let spare = owners.clone();
        Ok(&self.current.insert((Picture { layout, tick, owners, table, fingerprint }, spare)).0)
    }

    fn delta(
        &mut self,
        header: &Header,
        mut reader: Reader<'_>,
        fingerprint: u64,
    ) -> Result<&Picture, DecodeError> {
        let follows = |picture: &Picture| {
            header.link == Some(picture.fingerprint) && header.size == picture.size()
        };
        let current = self.current.as_mut().filter(|(picture, _)| follows(picture));
        let (picture, spare) = current.ok_or(DecodeError::NeedKeyframe)?;

        self.spare_table.read(&picture.table, &mut reader)?;
        self.changes.read(&picture.layout, &picture.owners, spare, &mut reader)?;
        reader.finish()?;

        std::mem::swap(&mut picture.owners, spare);
        std::mem::swap(&mut picture.table, &mut self.spare_table);
        (picture.tick, picture.fingerprint) = (header.tick, fingerprint);
        Ok(picture)
    }
}
