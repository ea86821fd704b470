//! Populations over time, in bounded memory, for charts.

use std::cmp::Reverse;
use std::collections::VecDeque;

use tightloop_grid::{ColonyId, Profile};

/// The most censuses that a history keeps.
const LENGTH: usize = 600;
/// The most colonies that a census lists.
const LISTED: usize = 160;

/// The populations at one tick.
#[derive(Debug)]
pub struct Census {
    pub tick: u64,
    pub colonies: usize,
    pub occupied: u64,
    /// The largest colonies, the very largest first.
    pub largest: Vec<Profile>,
}

impl Census {
    pub fn take(tick: u64, colonies: impl Iterator<Item = Profile>) -> Self {
        let mut all = Vec::from_iter(colonies);
        all.sort_unstable_by_key(|colony| (Reverse(colony.population), colony.id));
        Self {
            tick,
            colonies: all.len(),
            occupied: all.iter().map(|colony| u64::from(colony.population)).sum(),
            largest: all[..all.len().min(LISTED)].to_vec(),
        }
    }

    /// The population of a colony, if it is listed.
    pub fn population(&self, id: ColonyId) -> Option<u32> {
        self.largest.iter().find(|colony| colony.id == id).map(|colony| colony.population)
    }
}

/// Censuses in the order of their ticks.
#[derive(Debug, Default)]
pub struct History {
    pub censuses: VecDeque<Census>,
    /// How often it has been thinned to every other census.
    thinnings: u32,
}

impl History {
    /// Keeps the latest censuses. One of the same tick replaces the last, and an earlier one, as
    /// after a reset, starts afresh.
    pub fn slide(&mut self, census: Census) {
        match self.censuses.back() {
            Some(last) if last.tick > census.tick => self.censuses.clear(),
            Some(last) if last.tick == census.tick => _ = self.censuses.pop_back(),
            _ if self.censuses.len() == LENGTH => _ = self.censuses.pop_front(),
            _ => {}
        }
        self.censuses.push_back(census);
    }

    /// Keeps evenly spaced censuses of a whole run, calling `take` only if one is due at `tick`.
    pub fn span(&mut self, tick: u64, take: impl FnOnce() -> Census) {
        if self.censuses.back().is_none_or(|last| tick - last.tick >= 1 << self.thinnings) {
            if self.censuses.len() == LENGTH {
                let mut keep = [true, false].into_iter().cycle();
                self.censuses.retain(|_| keep.next() == Some(true));
                self.thinnings += 1;
            }
            self.censuses.push_back(take());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn census(tick: u64) -> Census {
        Census::take(tick, std::iter::empty())
    }

    #[test]
    fn a_long_run_is_sampled_evenly() {
        let mut history = History::default();
        (7..10_000).for_each(|tick| history.span(tick, || census(tick)));
        let ticks = history.censuses.iter().map(|census| census.tick);
        assert!(ticks.eq((7..10_000).step_by(32)));
    }

    #[test]
    fn a_sliding_history_forgets_the_oldest_and_notices_a_reset() {
        let mut history = History::default();
        (0..2000).for_each(|tick| history.slide(census(tick / 2)));
        assert!(history.censuses.iter().map(|census| census.tick).eq(400..1000));
        history.slide(census(0));
        assert_eq!(history.censuses.len(), 1);
    }
}
