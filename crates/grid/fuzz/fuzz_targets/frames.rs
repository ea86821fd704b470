//! No frame makes the decoder panic, and a refused one leaves it able to go on.

#![no_main]

mod damage;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use tightloop_grid::frame::{Decoder, Encoder};
use tightloop_grid::{Size, World};

/// A keyframe and a delta.
static FRAMES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let mut world = World::builder().size(Size::new(37, 19).unwrap()).build().unwrap();
    let mut encoder = Encoder::new();
    [40, 2].map(|ticks| {
        (0..ticks).for_each(|_| _ = world.tick());
        let mut frame = Vec::new();
        encoder.encode(&world, &mut frame);
        frame
    })
});

fuzz_target!(|input: (bool, Vec<(u16, u8)>, &[u8])| {
    let (delta, edits, tail) = input;
    let mut decoder = Decoder::new();
    decoder.decode(&FRAMES[0]).unwrap();
    assert!(decoder.decode(tail).is_err());
    match decoder.decode(&damage::forge(&FRAMES[usize::from(delta)], 0, &edits, tail)) {
        Ok(picture) => assert_eq!(picture.rows().flatten().count() as u32, picture.size().cells()),
        Err(_) => _ = decoder.decode(&FRAMES[1]).unwrap(),
    }
});
