//! The suites in `benches/`, and building only those that a filter needs.

use std::process::Command;

use regex::Regex;

use crate::project::Project;

pub const PACKAGE: &str = "tightloop-benches";

/// The first part of a row's id and the suite that has such rows, in the order of the report.
pub const SYSTEMS: [(&str, &str); 9] = [
    ("ring", "ring"),
    ("timer", "sched"),
    ("sched", "sched"),
    ("dsp", "sched"),
    ("chan", "task"),
    ("task", "task"),
    ("net", "net"),
    ("shm", "shm"),
    ("grid", "grid"),
];

/// The suites that may have rows which match `filter`, in the order of the report.
pub fn matching(filter: Option<&Regex>) -> Vec<&'static str> {
    let system_of = |alternative: &str| {
        let start = alternative.trim_start_matches('^').split('/').next()?;
        SYSTEMS.iter().map(|&(system, _)| system).find(|&system| system == start)
    };
    let named: Option<Vec<_>> =
        filter.and_then(|filter| filter.as_str().split('|').map(system_of).collect());
    let wanted =
        SYSTEMS.iter().filter(|(system, _)| named.as_ref().is_none_or(|n| n.contains(system)));
    let mut suites: Vec<_> = wanted.map(|&(_, suite)| suite).collect();
    suites.dedup();
    suites
}

/// Whether a build has the rival crates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peers {
    With,
    Without,
}

/// The `cargo bench` command for `suites`.
pub fn bench(project: &Project, suites: &[&str], peers: Peers) -> Command {
    let prefix = if peers == Peers::With { "peers-" } else { "" };
    let mut cargo = project.cargo("bench");
    cargo.args(["--package", PACKAGE, "--no-default-features"]);
    for suite in suites {
        cargo.args(["--bench", suite, "--features", &format!("{prefix}{suite}")]);
    }
    cargo
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_that_starts_with_a_system_needs_only_its_suite() {
        let suites = |filter| matching(Some(&Regex::new(filter).unwrap()));
        assert_eq!(suites("chan/1x1"), ["task"]);
        assert_eq!(suites("^net/tcp|dsp|timer/cpu"), ["sched", "net"]);
        assert_eq!(suites("rtt|chan"), ["ring", "sched", "task", "net", "shm", "grid"]);
        assert_eq!(matching(None), suites("rtt"));
    }
}
