//! The phases of a tick, for those who want to time them.

/// A part of a tick, as reported by [`World::tick_observed`](crate::World::tick_observed).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Turning genomes into coefficients, and fetching them for each cell.
    Coefficients,
    /// Ageing, hunger, poison and wear.
    Death,
    /// Eating, regrowth and weather.
    Nutrient,
    /// Emitting and spreading scent.
    Scent,
    /// Emitting and decaying toxin.
    Toxin,
    /// Choosing each cell's challenger, and growing into empty cells.
    Growth,
    /// Fighting, and handing over the cells that were won.
    Combat,
    /// Mutation and speciation.
    Mutation,
    /// Splitting colonies that have come apart.
    Division,
    /// Merging and gene transfer.
    Merging,
    /// The arrival of founders.
    Immigration,
    /// Signal, biofilm, stress, dormancy and the removal of empty colonies.
    Upkeep,
}

impl Phase {
    /// Every phase, in the order of declaration.
    pub const ALL: [Self; 12] = [
        Self::Coefficients,
        Self::Death,
        Self::Nutrient,
        Self::Scent,
        Self::Toxin,
        Self::Growth,
        Self::Combat,
        Self::Mutation,
        Self::Division,
        Self::Merging,
        Self::Immigration,
        Self::Upkeep,
    ];
}

/// Whoever wants to hear of each phase, if anyone does.
#[derive(Clone, Copy, Default)]
pub(crate) struct Observer<'a>(pub Option<&'a (dyn Fn(Phase) + Sync)>);

impl Observer<'_> {
    #[inline(always)]
    pub fn enter(self, phase: Phase) {
        if let Some(observe) = self.0 {
            observe(phase);
        }
    }
}
