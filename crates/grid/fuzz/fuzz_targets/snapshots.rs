//! A snapshot is refused, or gives a world that runs and can be saved again.

#![no_main]

mod damage;

use libfuzzer_sys::fuzz_target;
use tightloop_grid::World;

const VALID: &[u8] = include_bytes!("../../tests/grid/version-1.colony");
const HEADER: usize = 20;

fuzz_target!(|edits: Vec<(u16, u8)>| {
    if let Ok(mut world) = World::read_snapshot(&damage::forge(VALID, HEADER, &edits, &[])[..]) {
        world.tick();
        let mut saved = Vec::new();
        world.write_snapshot(&mut saved).unwrap();
        assert_eq!(World::read_snapshot(&saved[..]).unwrap().hash(), world.hash());
    }
});
