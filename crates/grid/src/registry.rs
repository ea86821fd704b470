//! The table of living colonies, indexed by slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

use crate::colony::{Colony, Slot};

/// The colonies of a world. All its memory is reserved when it is made.
#[derive(Debug)]
pub(crate) struct Registry {
    /// As long as the highest slot ever used.
    entries: Vec<Option<Colony>>,
    /// The vacant slots among `entries`. The lowest is always reused first, so the choice follows
    /// from the living colonies alone and a snapshot need not record it.
    vacant: BinaryHeap<Reverse<Slot>>,
    capacity: usize,
}

impl Registry {
    /// The most colonies that 16-bit slots can tell apart.
    pub const MAX_CAPACITY: usize = (1 << 16) - Slot::FIRST;

    pub fn new(capacity: usize) -> Self {
        let mut entries = Vec::with_capacity(Slot::FIRST + capacity);
        entries.resize(Slot::FIRST, None);
        Self { entries, vacant: BinaryHeap::with_capacity(capacity), capacity }
    }

    /// Puts `colonies` back in their slots, unless those are out of range or out of order.
    pub fn restore(capacity: usize, colonies: Vec<Colony>) -> Option<Self> {
        let mut registry = Self::new(capacity);
        for colony in colonies {
            let (next, slot) = (registry.entries.len(), colony.profile.slot.index());
            if !(next..Slot::FIRST + capacity).contains(&slot) {
                return None;
            }
            registry.vacant.extend((next..slot).map(|gap| Reverse(Slot(gap as u16))));
            registry.entries.resize(slot, None);
            registry.entries.push(Some(colony));
        }
        Some(registry)
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn len(&self) -> usize {
        self.entries.len() - Slot::FIRST - self.vacant.len()
    }

    pub fn get(&self, slot: Slot) -> Option<&Colony> {
        self.entries.get(slot.index())?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Colony> + Clone {
        self.entries.iter().flatten()
    }

    /// The highest slot that has a colony, or [`Slot::WALL`] if none has.
    pub fn highest(&self) -> Slot {
        self.entries.iter().flatten().next_back().map_or(Slot::WALL, |colony| colony.profile.slot)
    }

    pub fn entries(&self) -> &[Option<Colony>] {
        &self.entries
    }

    pub fn entries_mut(&mut self) -> &mut [Option<Colony>] {
        &mut self.entries
    }

    /// Adds the colony that `make` builds for a free slot, unless every slot is taken.
    pub fn insert(&mut self, make: impl FnOnce(Slot) -> Colony) -> Option<Slot> {
        if self.len() == self.capacity {
            return None;
        }
        let slot = self.vacant.pop().map_or_else(
            || {
                self.entries.push(None);
                Slot((self.entries.len() - 1) as u16)
            },
            |Reverse(slot)| slot,
        );
        self.entries[slot.index()] = Some(make(slot));
        Some(slot)
    }

    /// Frees the slot of a colony that has no cells.
    pub fn remove(&mut self, slot: Slot) {
        let removed = self.entries[slot.index()].take();
        debug_assert!(removed.is_some_and(|colony| colony.profile.population == 0));
        self.vacant.push(Reverse(slot));
    }
}

impl Index<Slot> for Registry {
    type Output = Colony;

    fn index(&self, slot: Slot) -> &Colony {
        self.get(slot).expect("the slot has a colony")
    }
}

impl IndexMut<Slot> for Registry {
    fn index_mut(&mut self, slot: Slot) -> &mut Colony {
        self.entries[slot.index()].as_mut().expect("the slot has a colony")
    }
}
