//! The extremes of size, crowding and rules.

use tightloop_grid::{
    BuildError, Founder, InstructionSet, Name, NameError, Rules, Size, SizeError, SpawnError, World,
};

use crate::support::{aged, assert_consistent, run, size};

#[test]
fn impossible_sizes_are_refused() {
    for text in ["0x5", "5x0", "8193x1", "1x8193", "99999999999x1"] {
        assert!(matches!(text.parse::<Size>(), Err(SizeError::OutOfRange(..))), "{text}");
    }
    for text in ["", "400", "400x", "-1x5", "4.5x3", "1x2x3"] {
        assert_eq!(text.parse::<Size>(), Err(SizeError::Malformed(text.into())));
    }
    assert_eq!(" 400 X 200 ".parse(), Ok(Size::default()));
}

#[test]
fn extreme_shapes_run_alike_on_every_instruction_set() {
    for (width, height) in [(1, 1), (2, 1), (1, 8192), (8192, 1), (1023, 3), (1024, 2), (31, 33)] {
        let expected = aged(size(width, height), 1, 60);
        assert_consistent(&expected);
        for instructions in InstructionSet::available() {
            let mut world = aged(expected.size(), 1, 0);
            world.set_instruction_set(instructions);
            run(&mut world, 60);
            assert_eq!(world.hash(), expected.hash(), "{width}x{height} with {instructions}");
        }
    }
}

#[test]
fn founders_can_fill_the_world_but_no_more() {
    let builder = World::builder().size(size(10, 10));
    assert_consistent(&builder.founders(100).build().unwrap());
    let error = builder.founders(101).build().unwrap_err();
    assert!(matches!(error, BuildError::TooManyFounders { most: 100, .. }));
}

#[test]
fn a_world_without_free_slots_makes_no_colonies() {
    let mut world = World::builder().size(size(400, 400)).founders(65_534).build().unwrap();
    assert_eq!(world.spawn(Founder::at(0, 0)).unwrap_err(), SpawnError::Full(65_534));
    run(&mut world, 5);
    assert_consistent(&world);

    let rules = Rules { speciation: 100.0, division: 1.0, merging: 0.0, ..Rules::default() };
    let mut world = World::builder().size(size(150, 100)).rules(rules).build().unwrap();
    let most = run(&mut world, 200).iter().map(|stats| stats.colonies).max().unwrap();
    // Some colonies die in every tick, and their slots are free only once it has ended.
    assert!((world.capacity() - 5..=world.capacity()).contains(&(most as usize)), "{most}");
    assert_consistent(&world);
}

#[test]
fn spawning_checks_its_place_and_evicts_whoever_is_there() {
    let mut world = aged(size(60, 40), 1, 50);
    assert!(matches!(world.spawn(Founder::at(60, 0)), Err(SpawnError::Outside { .. })));
    assert_eq!(world.spawn(Founder::at(59, 39).radius(u32::MAX)).unwrap().peak, 60 * 40);
    let slots = Vec::from_iter(world.colonies().map(|colony| colony.profile.slot));
    assert_eq!((slots.len(), world.centre(slots[0])), (1, Some((29, 19))));
    run(&mut world, 5);
    assert_consistent(&world);
}

#[test]
fn rules_out_of_range_are_named() {
    for growth in [-0.1, 101.0, f32::NAN, f32::INFINITY] {
        let error = World::builder().rules(Rules { growth, ..Rules::NONE }).build().unwrap_err();
        assert!(error.to_string().starts_with("rule `growth` is"), "{error}");
    }
}

#[test]
fn names_cannot_control_a_terminal() {
    assert_eq!("a\x1b[2J".parse::<Name>(), Err(NameError::Control('\x1b')));
    assert_eq!("a\u{202e}b".parse::<Name>(), Err(NameError::Control('\u{202e}')));
    assert_eq!("  ".parse::<Name>(), Err(NameError::Blank));
    assert_eq!("x".repeat(33).parse::<Name>(), Err(NameError::TooLong));
}

#[test]
fn the_longest_name_can_have_offspring() {
    let rules = Rules { growth: 2.0, mutation: 100.0, speciation: 100.0, ..Rules::NONE };
    let mut world = World::builder().size(size(60, 60)).founders(0).rules(rules).build().unwrap();
    let name = format!("a{}", "語".repeat(10)).parse().unwrap();
    world.spawn(Founder::at(30, 30).radius(15).name(name)).unwrap();
    assert!(run(&mut world, 20).last().unwrap().colonies > 10);
}
