//! What happened to one colony's cells in one tick.

use crate::colony::Slot;
use crate::planes::Bounds;

/// The attacks along one cardinal heading.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Front {
    pub attacks: u32,
    pub captures: u32,
}

/// Every field is an integer sum, minimum or maximum, so tallies merge to the same result however
/// the cells were shared out.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Tally {
    pub fronts: [Front; 4],
    /// Cells grown or captured.
    pub gained: u32,
    /// Cells that died or were captured by others.
    pub lost: u32,
    /// The lost cells that were captured.
    pub overrun: u32,
    /// The lost cells that died of hunger or poison.
    pub sickened: u32,
    /// Holds the gained cells.
    pub bounds: Bounds,
    /// A random colony that it attacked, in the low half: the one with the highest draw.
    contact: u32,
    /// The index of a random gained cell, under [`DRAW_BITS`] bits of draw.
    foothold: u32,
}

/// What a plane's index leaves free of 32 bits.
const DRAW_BITS: u32 = 5;

impl Tally {
    #[inline(always)]
    pub(super) fn offer_contact(&mut self, other: u16, draw: u16) {
        self.contact = self.contact.max(u32::from(draw) << 16 | u32::from(other));
    }

    #[inline(always)]
    pub(super) fn offer_foothold(&mut self, index: usize, draw: u16) {
        self.foothold = self.foothold.max(u32::from(draw) << (32 - DRAW_BITS) | index as u32);
    }

    /// A colony that this one touches.
    pub fn contact(&self) -> Option<Slot> {
        (self.contact != 0).then_some(Slot(self.contact as u16))
    }

    /// A cell that this colony has just gained, and so one on its border.
    pub fn foothold(&self) -> Option<usize> {
        (self.gained != 0).then_some((self.foothold & u32::MAX >> DRAW_BITS) as usize)
    }

    pub fn attacks(&self) -> u32 {
        self.fronts.iter().map(|front| front.attacks).sum()
    }

    pub fn captures(&self) -> u32 {
        self.fronts.iter().map(|front| front.captures).sum()
    }

    pub fn births(&self) -> u32 {
        self.gained - self.captures()
    }

    pub fn deaths(&self) -> u32 {
        self.lost - self.overrun
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (front, other) in self.fronts.iter_mut().zip(&other.fronts) {
            front.attacks += other.attacks;
            front.captures += other.captures;
        }
        self.gained += other.gained;
        self.lost += other.lost;
        self.overrun += other.overrun;
        self.sickened += other.sickened;
        self.bounds = self.bounds.union(other.bounds);
        self.contact = self.contact.max(other.contact);
        self.foothold = self.foothold.max(other.foothold);
    }
}
