//! A seed has one history.

use proptest::prelude::*;
use tightloop_grid::{InstructionSet, Size, Slot, World};

use crate::support::{aged, assert_consistent, pool, run, seeded, size};

/// The same on every platform. It changes only when the rules do.
#[test]
fn the_hash_of_the_default_world_is_pinned() {
    assert_eq!(format!("{:016x}", aged(Size::default(), 1, 500).hash()), "cb631e8b9913c3a5");
}

#[test]
fn threads_and_instruction_sets_change_nothing() {
    for (size, ticks) in [(Size::default(), 120), (size(1021, 517), 25), (size(3, 8192), 40)] {
        let history = |threads, instructions| {
            let mut world = aged(size, 5, 0);
            world.set_instruction_set(instructions);
            (pool(threads).install(|| run(&mut world, ticks)), world.hash())
        };
        let expected = history(1, InstructionSet::default());
        for threads in [2, 3, 7] {
            assert!(history(threads, InstructionSet::default()) == expected, "{threads} threads");
        }
        for instructions in InstructionSet::available().skip(1) {
            assert!(history(2, instructions) == expected, "{size} with {instructions}");
        }
    }
}

#[test]
fn seeds_differ() {
    let [a, b] = [1, 2].map(|seed| aged(size(100, 100), seed, 10));
    assert!(a.rows().ne(b.rows()) && a.hash() != b.hash());
}

#[test]
fn a_copy_has_the_same_future() {
    let mut world = aged(size(150, 100), 3, 100);
    let mut copy = world.clone();
    assert_eq!(run(&mut world, 100), run(&mut copy, 100));
    assert_eq!(world.hash(), copy.hash());
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn the_figures_of_a_tick_are_true(
        width in 1..130_u32,
        height in 1..70_u32,
        founders in 0..60_u32,
        seed: u64,
    ) {
        let builder = World::builder().size(size(width, height)).seed(seed);
        let mut world = builder.founders(founders.min(width * height)).build().unwrap();
        run(&mut world, seed as u32 % 100);
        for _ in 0..15 {
            let before = Vec::from_iter(world.rows().flatten().copied());
            let stats = world.tick();
            let cells = || world.rows().flatten();
            let changed = cells().zip(&before).filter(|(now, was)| now != was).count();
            let occupied = cells().filter(|&&slot| slot != Slot::EMPTY).count();
            prop_assert_eq!(
                [stats.changed, stats.occupied, stats.colonies].map(|figure| figure as usize),
                [changed, occupied, world.colonies().count()]
            );
        }
        assert_consistent(&world);
    }
}
