//! How colonies come from each other, fuse and trade genes.

use arrayvec::ArrayVec;

use super::State;
use crate::colony::Slot;
use crate::genome::{Genome, Trait};
use crate::planes::Bounds;
use crate::random::{Purpose, Stream};

/// The most cells that a new species starts with.
const LARGEST_BUD: usize = 20;
/// The fewest cells that survive being cut off.
const SMALLEST_PIECE: u32 = 5;

impl State {
    /// Adds a child of `parent` without cells, unless the world is full.
    fn register_child(
        &mut self,
        parent: Slot,
        genome: Genome,
        stream: &mut Stream,
    ) -> Option<Slot> {
        let profile = self.colonies[parent].profile;
        let (name, colour) = (profile.name.offshoot(stream), profile.colour.offshoot(stream));
        self.register(Some(profile.id), name, colour, genome)
    }

    /// Gives a patch of `parent`'s cells around `foothold` to a new species.
    pub(super) fn speciate(&mut self, parent: Slot, genome: Genome, foothold: usize) {
        let colony = &self.colonies[parent];
        let stream = &mut self.dice().stream(Purpose::Speciation, colony.profile.id.0);
        let wanted = ((colony.size() * stream.between(0.05, 0.15)) as usize).clamp(3, LARGEST_BUD);

        let mut bud = ArrayVec::<usize, LARGEST_BUD>::from_iter([foothold]);
        let mut searched = 0;
        while let Some(&cell) = bud.get(searched) {
            for step in self.layout.steps {
                let next = cell.wrapping_add_signed(step);
                if bud.len() < wanted && self.planes.owner[next] == parent.0 && !bud.contains(&next)
                {
                    bud.push(next);
                }
            }
            searched += 1;
        }
        if bud.len() >= 3
            && let Some(child) = self.register_child(parent, genome, stream)
        {
            bud.into_iter().for_each(|cell| self.hand_over(cell..cell + 1, child));
            self.stats.speciations += 1;
        }
    }

    /// Checks some colonies at random for having come apart.
    pub(super) fn division(&mut self) {
        let stream = &mut self.dice().stream(Purpose::Division, 0);
        // Drawn among the living, since the number of vacant slots is not part of the state.
        let highest = self.colonies.highest().index() as u32;
        let count = stream.count(self.rules.division * highest as f32);
        let first = stream.below(highest);
        for nth in 0..count.min(highest) {
            let slot = Slot((1 + (first + nth) % highest) as u16);
            if self.colonies.get(slot).is_some() {
                self.divide(slot, stream);
            }
        }
    }

    /// Leaves the colony its largest piece. The others become its children, or die if small.
    fn divide(&mut self, slot: Slot, stream: &mut Stream) {
        self.reallot(slot, |state, size, largest| match size {
            _ if largest => slot,
            ..SMALLEST_PIECE => Slot::EMPTY,
            _ => {
                let genome = state.colonies[slot].genome.mutated(stream);
                let child = state.register_child(slot, genome, stream);
                state.stats.divisions += u32::from(child.is_some());
                child.unwrap_or(slot)
            }
        });
    }

    /// Gives each piece of a colony to the slot that `heir` names, given the piece's size and
    /// whether it is the largest. Also shrinks the colony's bounds to what it keeps.
    fn reallot(&mut self, slot: Slot, mut heir: impl FnMut(&mut Self, u32, bool) -> Slot) {
        let mut pieces = std::mem::take(&mut self.pieces);
        let bounds = self.colonies[slot].bounds;
        pieces.survey(&self.layout, &self.planes.owner, slot, bounds, self.instructions);
        pieces.allot(|size, largest| heir(self, size, largest));
        let mut kept = Bounds::default();
        for (cells, heir) in pieces.runs() {
            if heir == slot {
                kept = kept.union(Bounds::span(&self.layout, &cells));
            } else {
                self.hand_over(cells, heir);
            }
        }
        self.colonies[slot].bounds = kept;
        self.pieces = pieces;
    }

    /// Fuses two touching colonies if they are close relatives. Says whether it did.
    pub(super) fn try_merge(&mut self, a: Slot, b: Slot) -> bool {
        let (first, second) = (&self.colonies[a], &self.colonies[b]);
        let affinity =
            (first.genome[Trait::MergeAffinity] + second.genome[Trait::MergeAffinity]) / 2.0;
        if !first.is_related_to(second)
            || first.genome.distance(&second.genome) >= self.rules.merging * (0.05 + 0.1 * affinity)
        {
            return false;
        }
        let (larger, smaller) =
            if first.size() >= second.size() { (first, second) } else { (second, first) };
        let (genome, share) = (smaller.genome, smaller.size() / (first.size() + second.size()));
        let (larger, smaller) = (larger.profile.slot, smaller.profile.slot);
        self.colonies[larger].genome.blend(&genome, share);
        self.reallot(smaller, |_, _, _| larger);
        self.stats.merges += 1;
        true
    }

    /// Perhaps passes genes between two colonies that touch, `a` having made `contacts` attacks.
    /// The one that is worse off, by size and stress, receives them.
    pub(super) fn transfer(&mut self, a: Slot, b: Slot, contacts: u32) {
        let (first, second) = (&self.colonies[a], &self.colonies[b]);
        let stream = &mut self.dice().stream(Purpose::Transfer, first.profile.id.0);
        let rate = (first.genome[Trait::TransferRate] + second.genome[Trait::TransferRate]) / 2.0;
        if stream.chance(self.rules.transfer * 0.2 * rate * contacts as f32) {
            let fares_worse =
                first.size() * (1.5 - first.stress) < second.size() * (1.5 - second.stress);
            let (recipient, genes) =
                if fares_worse { (a, second.genome) } else { (b, first.genome) };
            self.colonies[recipient].genome.borrow_from(&genes, stream);
        }
    }
}
