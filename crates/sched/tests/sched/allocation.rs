//! A built pipeline allocates nothing.

use allocation_counter::measure;
use tightloop_sched::actors::*;
use tightloop_sched::pipeline::{Builder, Param};

use crate::support::RATE;

#[test]
fn firing_allocates_nothing() {
    let builder = Builder::new("test", RATE);
    let (feedback, past) = builder.feedback();
    let mixed = builder.source(sine(440.0, 1.0)).join(past, add()).then(fir(&lowpass(31, 0.1)));
    feedback.close(mixed.then(mul(0.1)).delay(100, 0.0));
    let modes = Modes::new(chain(fft(256), mag())).or(abs());
    let spectrum = mixed
        .then(downsample(2))
        .then(window(Window::Hann, 256))
        .then(switch(Param::new(0), modes));
    let mut probe = spectrum.probe(256).unwrap();
    let _link = spectrum.then(rms(64)).link(4096).unwrap();
    spectrum.sink(write_text(std::io::sink()));
    let mut pipeline = builder.build().unwrap();

    let advance = |firings| _ = pipeline.advance(firings).unwrap();
    assert_eq!(measure(|| [1, 5, 1000, 10_000, 3].into_iter().for_each(advance)).count_total, 0);
    assert!(probe.try_pop().is_ok());
}
