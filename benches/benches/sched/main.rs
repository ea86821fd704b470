//! The timer, the scheduler, pipelines and their actors.

mod dsp;
mod tasks;
mod timer;

use tightloop_benches::Suite;

fn main() {
    let mut suite = Suite::new();
    timer::rows(&mut suite);
    tasks::rows(&mut suite);
    dsp::rows(&mut suite);
    suite.run();
}
