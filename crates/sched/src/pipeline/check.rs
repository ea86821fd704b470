//! The proof, before the start, that a pipeline cannot deadlock.
//!
//! After one iteration, in which every node fires in proportion to its rate, each stream holds as many
//! items as before. So a dry run of one iteration stands for all time, in any order of firing.

use std::mem;

use num_integer::Integer;

use super::ledger::Ledger;
use super::{BuildError, MAX_ITERATION};

/// Checks that every node is downstream of a source, which limits what it does in a tick.
pub(super) fn paced(ledger: &Ledger) -> Result<(), BuildError> {
    let mut fed: Vec<_> = ledger.0.iter().map(|account| account.inputs.is_empty()).collect();
    let mut frontier: Vec<_> = (0..fed.len()).filter(|&node| fed[node]).collect();
    while let Some(node) = frontier.pop() {
        for &(reader, _) in &ledger.0[node].readers {
            if !mem::replace(&mut fed[reader], true) {
                frontier.push(reader);
            }
        }
    }
    let unfed = fed.iter().position(|fed| !fed);
    unfed.map_or(Ok(()), |node| Err(BuildError::NoSource(ledger.0[node].name.clone())))
}

/// Grows the streams' capacities until an iteration fits, or names a cycle that cannot fire.
pub(super) fn size_streams(ledger: &mut Ledger) -> Result<(), BuildError> {
    let mut left = iteration(ledger)?;
    let mut trial = ledger.clone();
    while let Some(unfinished) = left.iter().position(|&firings| firings > 0) {
        let mut progress = false;
        for (node, left) in left.iter_mut().enumerate() {
            let firings = trial.supplied(node).min(trial.room(node, trial.unread(node))).min(*left);
            trial.record(node, firings);
            *left -= firings;
            progress |= firings > 0;
        }
        if !progress {
            let cramped =
                (0..left.len()).filter(|&node| left[node] > 0 && trial.supplied(node) > 0);
            let smallest = cramped.min_by_key(|&node| trial.0[node].capacity);
            let node = smallest.ok_or_else(|| cycle_above(&trial, unfinished))?;
            trial.0[node].capacity *= 2;
            ledger.0[node].capacity *= 2;
        }
    }
    Ok(())
}

/// How often each node fires in one iteration.
fn iteration(ledger: &Ledger) -> Result<Vec<usize>, BuildError> {
    let first = ledger.0[0].firing_rate;
    let shares = || ledger.0.iter().map(|account| (account, account.firing_rate.over(first)));
    let limit = MAX_ITERATION as u128;
    let within_limit = |value: Option<u128>, name: &str| {
        value.filter(|&value| value <= limit).ok_or_else(|| BuildError::Period(name.into()))
    };
    let mut scale = 1;
    for (account, (_, below)) in shares() {
        scale = within_limit((scale / below.gcd(&scale)).checked_mul(below), &account.name)?;
    }
    let firings = shares().map(|(account, (above, below))| {
        within_limit((scale / below).checked_mul(above), &account.name).map(|n| n as usize)
    });
    firings.collect()
}

/// Follows starved inputs upstream from `node`. Each leads to another starved node, so they go round.
fn cycle_above(ledger: &Ledger, mut node: usize) -> BuildError {
    let starved = |node| ledger.starved(node).next().expect("a stuck node with room lacks input");
    let mut path = Vec::new();
    let start = loop {
        if let Some(start) = path.iter().position(|&seen| seen == node) {
            break start;
        }
        path.push(node);
        node = starved(node).from;
    };
    let cycle = &path[start..];
    // The longest frame is the one that the delay has to fill.
    let neediest = *cycle.iter().max_by_key(|&&node| starved(node).consumes).unwrap_or(&node);
    let name = |&node: &usize| ledger.0[node].name.clone();
    BuildError::Cycle {
        cycle: cycle.iter().rev().map(name).collect(),
        actor: name(&neediest),
        needed: starved(neediest).consumes,
        found: ledger.available(starved(neediest)),
    }
}
