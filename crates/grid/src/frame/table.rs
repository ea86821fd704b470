//! The colony table. Every frame lists every colony, but names only those that are new.

use serde::{Deserialize, Serialize};

use crate::colony::{ColonyId, Profile, Slot};
use crate::colour::Colour;
use crate::name::Name;
use crate::wire::{self, Malformed, Reader, ensure};

#[derive(Serialize, Deserialize)]
struct Entry {
    slot: Slot,
    population: u32,
    colour: Colour,
    /// Absent if the same colony had this slot in the previous frame.
    identity: Option<(ColonyId, Option<ColonyId>, Name)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    /// In the order of their slots.
    profiles: Vec<Profile>,
    /// For each slot up to the highest, its position in `profiles`, or one that is out of range.
    positions: Vec<u16>,
}

impl Table {
    pub fn profiles(&self) -> &[Profile] {
        &self.profiles
    }

    pub fn get(&self, slot: Slot) -> Option<&Profile> {
        self.profiles.get(usize::from(*self.positions.get(slot.index())?))
    }

    pub fn clear(&mut self) {
        self.profiles.clear();
        self.positions.clear();
    }

    /// Adds a colony whose slot is higher than all the others.
    #[inline]
    pub fn push(&mut self, profile: Profile) {
        self.positions.resize(profile.slot.index(), u16::MAX);
        self.positions.push(self.profiles.len() as u16);
        self.profiles.push(profile);
    }

    pub fn write(&self, previous: &Self, out: &mut Vec<u8>) {
        wire::put(out, &(self.profiles.len() as u16));
        for new in &self.profiles {
            let &Profile { slot, id, parent, name, colour, population } = new;
            let known = previous
                .get(slot)
                .is_some_and(|old| old.id == id && old.parent == parent && old.name == new.name);
            let identity = (!known).then_some((id, parent, name));
            wire::put(out, &Entry { slot, population, colour, identity });
        }
    }

    /// Replaces the table with the one that `reader` holds.
    pub fn read(&mut self, previous: &Self, reader: &mut Reader<'_>) -> Result<(), Malformed> {
        self.clear();
        for _ in 0..reader.get::<u16>()? {
            let Entry { slot, population, colour, identity } = reader.get()?;
            ensure(
                slot.index() >= self.positions.len().max(Slot::FIRST),
                "its colonies are out of order",
            )?;
            self.push(match identity {
                Some((id, parent, name)) => Profile { slot, id, parent, name, colour, population },
                None => Profile {
                    colour,
                    population,
                    ..*previous.get(slot).ok_or("a new colony has no name")?
                },
            });
        }
        Ok(())
    }
}
