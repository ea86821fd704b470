//! The colony world: ticks, threads, phases, the frame codec and the small parts.

mod codec;
mod fixture;
mod parts;
mod stencil;
mod ticks;

use tightloop_benches::Suite;

fn main() {
    let mut suite = Suite::new();
    ticks::declare(&mut suite);
    codec::declare(&mut suite);
    parts::declare(&mut suite);
    suite.run();
}
