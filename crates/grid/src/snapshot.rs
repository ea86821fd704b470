//! Saving and restoring a world, and its hash. `docs/grid.md` describes the format.
//!
//! The fields of [`Settings`], [`Rules`] and [`Colony`] are stored in their order, without names. So
//! a change to any of them is a new [`VERSION`], and the old one then needs records of its own.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::colony::{Colony, Slot};
use crate::planes::Bounds;
use crate::registry::Registry;
use crate::rules::Rules;
use crate::size::Size;
use crate::wire::{self, Malformed, Reader, ensure};
use crate::world::{self, State, World};

const MAGIC: [u8; 8] = *b"TLCOLONY";
const VERSION: u32 = 1;
const BYTES_PER_CELL: u64 = 8;
/// More than the body of the largest world with the most colonies.
const LONGEST_BODY: u64 = 1 << 30;
/// Counters past this cannot come from a real run, and could overflow in one.
const LAST_COUNT: u64 = 1 << 55;

/// Why a snapshot could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The bytes do not start as a snapshot does.
    #[error("not a colony snapshot")]
    NotASnapshot,
    /// The snapshot has this version, which is newer than the library.
    #[error(
        "the snapshot has format version {0}, newer than version {VERSION}, which this build reads"
    )]
    Newer(u32),
    /// The snapshot ends early.
    #[error("the snapshot is truncated: it ends after {0} bytes")]
    Truncated(u64),
    /// The snapshot is damaged, in the way described.
    #[error("the snapshot is corrupt: {0}")]
    Corrupt(String),
}

impl From<Malformed> for SnapshotError {
    fn from(Malformed(cause): Malformed) -> Self {
        Self::Corrupt(cause)
    }
}

#[derive(Serialize, Deserialize)]
struct Settings {
    size: Size,
    rules: Rules,
    seed: u64,
    tick: u64,
    next_id: u64,
    capacity: u32,
    colonies: u32,
}

impl World {
    /// A hash of everything that decides the world's future. It is also its snapshot's checksum.
    pub fn hash(&self) -> u64 {
        let state = &self.state;
        state.write_body(&state.records(), io::sink()).expect("a sink takes everything")
    }

    /// Writes a snapshot to `writer`, which should be buffered.
    pub fn write_snapshot(&self, mut writer: impl Write) -> io::Result<()> {
        let records = self.state.records();
        let length = records.len() as u64 + BYTES_PER_CELL * u64::from(self.size().cells());
        writer.write_all(&MAGIC)?;
        writer.write_all(&VERSION.to_le_bytes())?;
        writer.write_all(&length.to_le_bytes())?;
        let hash = self.state.write_body(&records, &mut writer)?;
        writer.write_all(&hash.to_le_bytes())?;
        writer.flush()
    }

    /// Reads a snapshot, and nothing after it. Memory is taken only for bytes that are there.
    pub fn read_snapshot(mut reader: impl Read) -> Result<Self, SnapshotError> {
        const HEADER: usize = 20;

        let mut bytes = Vec::new();
        reader.by_ref().take(HEADER as u64).read_to_end(&mut bytes)?;
        if !bytes.iter().zip(&MAGIC).all(|(found, expected)| found == expected) {
            return Err(SnapshotError::NotASnapshot);
        }
        let Ok([_, _, _, _, _, _, _, _, v0, v1, v2, v3, length @ ..]) =
            <[u8; HEADER]>::try_from(&bytes[..])
        else {
            return Err(SnapshotError::Truncated(bytes.len() as u64));
        };
        let (version, length) = (u32::from_le_bytes([v0, v1, v2, v3]), u64::from_le_bytes(length));
        if version > VERSION {
            return Err(SnapshotError::Newer(version));
        }
        ensure(version == VERSION && length <= LONGEST_BODY, "its header is impossible")?;

        reader.take(length + 8).read_to_end(&mut bytes)?;
        match bytes[HEADER..].split_last_chunk() {
            Some((body, &hash)) if body.len() as u64 == length => {
                ensure(xxh3_64(body) == u64::from_le_bytes(hash), "its checksum does not match")?;
                Ok(restore(Reader(body))?)
            }
            _ => Err(SnapshotError::Truncated(bytes.len() as u64)),
        }
    }

    /// Saves a snapshot atomically: whatever happens, `path` holds its old content or the new.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        // Renaming onto a link would replace the link instead of the file that it names.
        let path = path.as_ref().canonicalize().or_else(|_| std::path::absolute(path))?;
        let old = path.metadata().ok();
        let directory = path.parent().filter(|_| old.as_ref().is_none_or(|old| old.is_file()));
        let directory = directory.ok_or_else(|| io::Error::other("not a regular file"))?;

        let draft = tempfile::Builder::new().make_in(directory, |draft| File::create_new(draft))?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        self.write_snapshot(BufWriter::with_capacity(1 << 16, draft.as_file()))?;
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        Ok(())
    }

    /// Reads the snapshot at `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, SnapshotError> {
        Self::read_snapshot(File::open(path)?)
    }
}

impl State {
    /// The part of a snapshot's body that comes before the planes.
    fn records(&self) -> Vec<u8> {
        let settings = Settings {
            size: self.layout.size,
            rules: self.rules,
            seed: self.seed,
            tick: self.stats.tick,
            next_id: self.next_id,
            capacity: self.colonies.capacity() as u32,
            colonies: self.colonies.len() as u32,
        };
        let mut records = Vec::new();
        wire::put(&mut records, &settings);
        self.colonies.iter().for_each(|colony| wire::put(&mut records, colony));
        records
    }

    /// Writes `records` and the planes, and returns their hash.
    fn write_body(&self, records: &[u8], mut writer: impl Write) -> io::Result<u64> {
        let mut hasher = Xxh3::new();
        let mut write = |bytes: &[u8]| {
            hasher.update(bytes);
            writer.write_all(bytes)
        };
        write(records)?;
        let planes = &self.planes;
        let mut pairs = vec![[0; 2]; self.layout.size.width() as usize];
        for plane in [&planes.owner, &planes.source] {
            for row in self.layout.rows() {
                pairs
                    .iter_mut()
                    .zip(&plane[row])
                    .for_each(|(pair, slot)| *pair = slot.to_le_bytes());
                write(pairs.as_flattened())?;
            }
        }
        for plane in [&planes.age, &planes.nutrient, &planes.toxin, &planes.scent] {
            self.layout.rows().try_for_each(|row| write(&plane[row]))?;
        }
        Ok(hasher.digest())
    }

    /// Checks the colonies against the owner plane, and works out their bounds.
    fn take_census(&mut self) -> Result<(), Malformed> {
        let mut counted = vec![0; self.colonies.entries().len()];
        let owners = &*self.planes.owner;
        for row in self.layout.rows() {
            let mut start = row.start;
            for run in owners[row].chunk_by(|a, b| a == b) {
                let (slot, cells) = (Slot(run[0]), start..start + run.len());
                start = cells.end;
                if slot != Slot::EMPTY {
                    ensure(self.colonies.get(slot).is_some(), "a cell has an unknown owner")?;
                    let colony = &mut self.colonies[slot];
                    colony.bounds = colony.bounds.union(Bounds::span(&self.layout, &cells));
                    counted[slot.index()] += run.len() as u32;
                }
            }
        }
        let agrees =
            |colony: &Colony| colony.profile.population == counted[colony.profile.slot.index()];
        ensure(self.colonies.iter().all(agrees), "a population disagrees with the cells")
    }
}

fn restore(mut reader: Reader<'_>) -> Result<World, Malformed> {
    let Settings { size, rules, seed, tick, next_id, capacity, colonies } = reader.get()?;
    rules.check().map_err(|error| Malformed(error.to_string()))?;
    ensure(tick < LAST_COUNT && next_id < LAST_COUNT, "a counter is impossibly high")?;
    ensure(capacity as usize <= world::capacity(size, size.cells()), "its capacity is impossible")?;
    ensure(colonies <= capacity, "it has more colonies than slots")?;

    let colonies: Vec<Colony> = (0..colonies).map(|_| reader.get()).collect::<Result<_, _>>()?;
    let possible = |colony: &Colony| {
        colony.is_sane()
            && colony.born <= tick
            && colony.profile.id.0 < next_id
            && colony.profile.population > 0
    };
    ensure(colonies.iter().all(possible), "a colony's state is impossible")?;
    let colonies =
        Registry::restore(capacity as usize, colonies).ok_or("a colony's slot is impossible")?;
    ensure(
        reader.0.len() as u64 == BYTES_PER_CELL * u64::from(size.cells()),
        "its planes have the wrong size",
    )?;

    let mut world = World::empty(size, rules, seed, colonies);
    let state = &mut world.state;
    (state.stats.tick, state.next_id) = (tick, next_id);
    let planes = &mut state.planes;
    for plane in [&mut planes.owner, &mut planes.source] {
        for row in state.layout.rows() {
            let (pairs, _) = reader.bytes(2 * row.len())?.as_chunks();
            plane[row]
                .iter_mut()
                .zip(pairs)
                .for_each(|(slot, &pair)| *slot = u16::from_le_bytes(pair));
        }
    }
    for plane in [&mut planes.age, &mut planes.nutrient, &mut planes.toxin, &mut planes.scent] {
        for row in state.layout.rows() {
            let bytes = reader.bytes(row.len())?;
            plane[row].copy_from_slice(bytes);
        }
    }
    state.take_census()?;
    Ok(world)
}
