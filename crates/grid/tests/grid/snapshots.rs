//! Saving and resuming.

use std::fs;

use proptest::prelude::*;
use tightloop_grid::{Cell, Founder, SnapshotError, Trait, World};
use xxhash_rust::xxh3::xxh3_64;

use crate::support::{aged, assert_consistent, run, seeded, size};

/// Written by the first release. Every later one must open it, so it is never regenerated.
const VERSION_1: &[u8] = include_bytes!("version-1.colony");
/// What it means, by name. No two of its rules are equal, so none can stand in for another.
const VERSION_1_FACTS: &str = include_str!("version-1.txt");
const HEADER: usize = 20;

fn snapshot(world: &World) -> Vec<u8> {
    let mut bytes = Vec::new();
    world.write_snapshot(&mut bytes).unwrap();
    bytes
}

fn refusal(bytes: &[u8]) -> SnapshotError {
    World::read_snapshot(bytes).unwrap_err()
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    let mut unbroken = aged(size(173, 91), 9, 0);
    let mut resumed = unbroken.clone();
    for leg in [0, 1, 30, 200, 7, 100] {
        for world in [&mut unbroken, &mut resumed] {
            world.spawn(Founder::at(leg % 173, 5).radius(3)).unwrap();
        }
        resumed = World::read_snapshot(&snapshot(&resumed)[..]).unwrap();
        assert_eq!(run(&mut resumed, leg), run(&mut unbroken, leg));
        assert_eq!(resumed.hash(), unbroken.hash());
    }
}

/// The settings, one colony and some cells, a named value to a line.
fn facts(world: &World) -> Vec<String> {
    let children = world.colonies().filter(|colony| colony.profile.parent.is_some());
    let colony = children.max_by_key(|colony| colony.profile.population).unwrap();
    let (profile, genome) = (&colony.profile, &colony.genome);
    let mut facts = vec![
        format!("{}, seed {}, tick {}", world.size(), world.seed(), world.ticks()),
        format!("{} colonies in {} slots", world.colonies().count(), world.capacity()),
        format!("{} {} in slot {}", profile.name, profile.id, profile.slot.index()),
        format!("child of {}, coloured {:?}", profile.parent.unwrap(), profile.colour.rgb()),
        format!("{} cells, {} at its peak, {} new", profile.population, colony.peak, colony.births),
        format!(
            "born at {}, dormant {}, success {:?}",
            colony.born, colony.dormant, colony.success
        ),
        format!("stress {}, biofilm {}, signal {}", colony.stress, colony.biofilm, colony.signal),
    ];
    let rules = format!("{:#?}", world.rules());
    facts.extend(rules.lines().filter_map(|line| Some(line.trim().strip_suffix(',')?.into())));
    facts.extend(Trait::ALL.map(|which| format!("{which:?}: {}", genome[which])));
    facts.extend([(0, 0), (47, 0), (20, 11), (31, 17), (47, 31)].map(|(x, y)| {
        let Cell { owner, age, nutrient, toxin, scent, scent_source, .. } =
            world.cell(x, y).unwrap();
        let (owner, source) = (owner.index(), scent_source.index());
        let levels = format!("nutrient {nutrient:.3}, toxin {toxin:.3}, scent {scent:.3}");
        format!("{x},{y}: owner {owner}, age {age}, {levels} of {source}")
    }));
    facts
}

#[test]
fn version_1_still_means_the_same() {
    let mut world = World::read_snapshot(VERSION_1).unwrap();
    let found = facts(&world);
    for fact in VERSION_1_FACTS.lines() {
        assert!(found.iter().any(|line| line == fact), "{fact:?} is not among {found:#?}");
    }
    assert_consistent(&world);
    run(&mut world, 10);
    assert_consistent(&world);
}

/// If this fails, the format has changed: it needs a new version, and version 1 its own records.
#[test]
fn what_is_written_is_version_1() {
    assert!(snapshot(&World::read_snapshot(VERSION_1).unwrap()) == VERSION_1);
}

#[test]
fn every_truncation_is_reported() {
    for length in (0..64).chain((64..VERSION_1.len()).step_by(97)).chain([VERSION_1.len() - 1]) {
        let error = refusal(&VERSION_1[..length]);
        assert!(matches!(error, SnapshotError::Truncated(at) if at == length as u64), "{error}");
    }
}

#[test]
fn any_flipped_bit_is_reported() {
    for bit in (0..8 * HEADER).chain((8 * HEADER..8 * VERSION_1.len()).step_by(401)) {
        let mut bytes = VERSION_1.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let error = refusal(&bytes);
        assert!(bit < 8 * HEADER || matches!(error, SnapshotError::Corrupt(_)), "{error}");
    }
}

#[test]
fn newer_and_foreign_files_are_told_apart() {
    let mut bytes = VERSION_1.to_vec();
    bytes[8] = 200;
    assert!(matches!(refusal(&bytes), SnapshotError::Newer(200)));
    assert!(matches!(refusal(b"tick,occupied\n"), SnapshotError::NotASnapshot));
}

#[test]
fn saving_replaces_the_file_and_leaves_nothing_else() {
    let directory = tempfile::tempdir().unwrap();
    let (path, world) = (directory.path().join("world"), aged(size(30, 30), 1, 20));
    fs::write(&path, "old").unwrap();
    let mut old = fs::File::open(&path).unwrap();
    world.save(&path).unwrap();

    assert_eq!(World::load(&path).unwrap().hash(), world.hash());
    assert_eq!(std::io::read_to_string(&mut old).unwrap(), "old", "it was written in place");
    assert!(world.save(directory.path()).is_err());
    assert!(world.save(directory.path().join("missing/world")).is_err());
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

proptest! {
    #![proptest_config(seeded(400))]

    /// Damage that the checksum has been made to match.
    #[test]
    fn a_forged_snapshot_is_refused_or_runs(at in HEADER..3000, byte: u8) {
        let mut bytes = VERSION_1.to_vec();
        bytes[at] = byte;
        let (body, checksum) = bytes[HEADER..].split_last_chunk_mut().unwrap();
        *checksum = xxh3_64(body).to_le_bytes();
        if let Ok(mut world) = World::read_snapshot(&bytes[..]) {
            run(&mut world, 3);
            assert_consistent(&world);
        }
    }
}
