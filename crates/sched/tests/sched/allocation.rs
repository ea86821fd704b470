//! A built pipeline allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tightloop_sched::actors::*;
use tightloop_sched::pipeline::{Builder, Param};

use crate::support::RATE;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as our caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as our caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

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

    let before = ALLOCATIONS.get();
    for firings in [1, 5, 1000, 10_000, 3] {
        pipeline.advance(firings).unwrap();
    }
    assert_eq!(ALLOCATIONS.get(), before);
    assert!(probe.try_pop().is_ok());
}
