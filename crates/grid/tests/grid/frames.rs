//! The frame codec.

use proptest::prelude::*;
use proptest::sample::Index;
use tightloop_grid::frame::{DecodeError, Decoder, Encoder, Kind, Picture};
use tightloop_grid::{InstructionSet, Size, World};
use xxhash_rust::xxh3::xxh3_64;

use crate::support::{aged, run, seeded, size};

fn encode(encoder: &mut Encoder, world: &World) -> Vec<u8> {
    let mut frame = Vec::new();
    encoder.encode(world, &mut frame);
    frame
}

fn assert_shows(picture: &Picture, world: &World) {
    assert_eq!((picture.size(), picture.tick()), (world.size(), world.ticks()));
    assert!(picture.rows().eq(world.rows()));
    assert!(picture.colonies().iter().eq(world.colonies().map(|colony| &colony.profile)));
    assert!(picture.colonies().iter().all(|it| picture.colony(it.slot) == Some(it)));
}

/// A world, and frames of its last `count` ticks.
fn stream(count: usize) -> (World, Vec<Vec<u8>>) {
    let (mut world, mut encoder) = (aged(size(70, 40), 2, 60), Encoder::new());
    let next = |_| {
        world.tick();
        encode(&mut encoder, &world)
    };
    let frames = (0..count).map(next).collect();
    (world, frames)
}

#[test]
fn a_delta_is_under_a_tenth_of_the_raw_grid() {
    let (mut world, mut encoder) = (aged(Size::default(), 1, 250), Encoder::new());
    assert_eq!(encoder.encode(&world, &mut Vec::new()), Kind::Keyframe);
    let mut frames = Vec::new();
    for _ in 0..50 {
        world.tick();
        assert_eq!(encoder.encode(&world, &mut frames), Kind::Delta);
    }
    assert!(frames.len() / 50 < 16_000, "{} bytes a frame", frames.len() / 50);
}

#[test]
fn every_instruction_set_writes_and_reads_the_same_frames() {
    let (expected, frames) = stream(5);
    for instructions in InstructionSet::available() {
        let mut world = aged(expected.size(), 2, 60);
        let mut encoder = Encoder::new().instruction_set(instructions);
        let mut decoder = Decoder::new().instruction_set(instructions);
        for frame in &frames {
            world.tick();
            assert_eq!(&encode(&mut encoder, &world), frame, "{instructions}");
            assert_shows(decoder.decode(frame).unwrap(), &world);
        }
    }
}

#[test]
fn the_most_colonies_fit() {
    let mut world = World::builder().size(size(300, 300)).founders(65_534).build().unwrap();
    let (mut encoder, mut decoder) = (Encoder::new(), Decoder::new());
    for _ in 0..2 {
        assert_shows(decoder.decode(&encode(&mut encoder, &world)).unwrap(), &world);
        world.tick();
    }
}

#[test]
fn a_gap_needs_a_keyframe_after_which_deltas_follow() {
    let (world, frames) = stream(4);
    let (mut steady, mut late) = (Decoder::new(), Decoder::new());
    assert_eq!(late.decode(&frames[1]).unwrap_err(), DecodeError::NeedKeyframe);
    late.decode(&frames[0]).unwrap();
    assert_eq!(late.decode(&frames[2]).unwrap_err(), DecodeError::NeedKeyframe);

    frames[..3].iter().for_each(|frame| _ = steady.decode(frame).unwrap());
    let mut keyframe = Vec::new();
    steady.picture().unwrap().keyframe(&mut keyframe);
    late.decode(&keyframe).unwrap();
    assert_shows(late.decode(&frames[3]).unwrap(), &world);
}

#[test]
fn oversized_and_newer_frames_are_named() {
    let (world, mut frames) = stream(1);
    let error = Decoder::new().max_cells(100).decode(&frames[0]).unwrap_err();
    assert_eq!(error, DecodeError::TooLarge(world.size()));
    frames[0][0] = 9;
    assert_eq!(Decoder::new().decode(&frames[0]).unwrap_err(), DecodeError::Version(9));
}

proptest! {
    #![proptest_config(seeded(40))]

    /// Each step runs some ticks, or starts another world of the same size or a different one.
    #[test]
    fn frames_rebuild_any_succession_of_worlds(
        (width, height) in (1..200_u32, 1..60_u32),
        steps in prop::collection::vec((0..8_u32, any::<u64>()), 1..12),
    ) {
        let mut world = aged(size(width, height), 0, 0);
        let (mut encoder, mut decoder) = (Encoder::new(), Decoder::new());
        for (step, seed) in steps {
            match step {
                6 => world = aged(world.size(), seed, 30),
                7 => world = aged(size(height, width), seed, 30),
                ticks => _ = run(&mut world, ticks * ticks),
            }
            assert_shows(decoder.decode(&encode(&mut encoder, &world)).unwrap(), &world);
        }
    }
}

#[test]
fn damaged_frames_are_refused_and_change_nothing() {
    let (world, frames) = stream(2);
    let mut primed = Decoder::new();
    primed.decode(&frames[0]).unwrap();

    proptest!(seeded(2000), |(which in 0..2_usize, at: Index, flip in 1..=255_u8, cut: bool, forge: bool)| {
        let (mut frame, mut decoder) = (frames[which].clone(), primed.clone());
        let at = at.index(frame.len());
        frame[at] ^= flip;
        if cut {
            frame.truncate(at);
        }
        if forge && let Some((content, checksum)) = frame.split_last_chunk_mut() {
            *checksum = xxh3_64(content).to_le_bytes();
        }
        match decoder.decode(&frame) {
            Ok(_) => prop_assert!(forge && !cut),
            Err(_) => assert_shows(decoder.decode(&frames[1]).unwrap(), &world),
        }
    });
}
