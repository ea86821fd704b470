//! Whole ticks: against the stencil, by thread count, by size and by instruction set.

use std::cell::LazyCell;
use std::rc::Rc;
use std::time::Duration;

use tightloop::grid::{InstructionSet, Size, World};
use tightloop_benches::machine::on_one_core;
use tightloop_benches::{Sample, Suite, Unit};

use crate::fixture::{self, aged, is_huge, onwards, repeat, replay, size, stretch, young};
use crate::stencil;

/// A world that is made when the first contestant needs it, and then shared.
pub type Start = Rc<LazyCell<World, Box<dyn FnOnce() -> World>>>;

pub fn lazily(make: impl FnOnce() -> World + 'static) -> Start {
    Rc::new(LazyCell::new(Box::new(make)))
}

/// Times one stretch of ticks from `start` after another.
pub fn ticks(
    start: &Start,
    size: Size,
    threads: usize,
    set: InstructionSet,
) -> Box<dyn FnMut(u64) -> Duration> {
    let start = Rc::clone(start);
    let copy = move || {
        let mut world = World::clone(&start);
        world.set_instruction_set(set);
        world
    };
    if is_huge(size) {
        Box::new(onwards(threads, copy))
    } else {
        Box::new(replay(threads, stretch(size), copy))
    }
}

/// Turns the time of `ticks` ticks into the time for a thousand cells.
fn per_thousand_cells(
    size: Size,
    ticks: u64,
    mut run: impl FnMut(u64) -> Duration,
) -> impl FnMut(u64) -> Sample {
    move |n| {
        let cells = (n * ticks) as f64 * f64::from(size.cells());
        Sample::each(run(n * ticks).as_nanos() as f64 * 1000.0 / cells)
    }
}

pub fn declare(suite: &mut Suite) {
    let best = InstructionSet::default();
    let [small, large] = [size(400, 200), size(1000, 1000)]
        .map(|size| (size, lazily(move || fixture::mature(size))));

    suite.table("Colony world: a tick against 40 stencil passes");
    for (size, start) in [&small, &large] {
        let row = suite.row(
            format!("grid/tick/{size}"),
            "a mature, lively world, two threads",
            Unit::Time,
        );
        row.batch(stretch(*size)).target(1.0).ours(ticks(start, *size, 2, best));
        row.peer("40 stencil passes", stencil::passes(40, *size, 2));
    }

    suite.table("Colony world: two threads against one");
    for ((size, start), target) in [(&small, 1.6), (&large, 1.8)] {
        let row = suite.row(
            format!("grid/threads/{size}"),
            "a tick of a mature, lively world",
            Unit::Time,
        );
        row.batch(stretch(*size)).target(target).ours(ticks(start, *size, 2, best));
        row.peer("one thread", ticks(start, *size, 1, best));
        let start = Rc::clone(start);
        row.reference("two separate worlds", move |n| fixture::apart(&start, n));
        if *size == large.0 {
            row.headline();
        }
    }

    suite.table("Colony world: time for 1,000 cells at 4000x4000, against 400x200");
    let huge_size = size(4000, 4000);
    let huge = (huge_size, lazily(move || fixture::mature(huge_size)));
    let early = |size| per_thousand_cells(size, 4, replay(2, 4, move || young(size)));
    suite
        .row("grid/scale/early", "ticks 2 to 5, two threads", Unit::Time)
        .target(0.5)
        .ours(early(huge_size))
        .peer("400x200", early(small.0));
    let mature = |(size, start): &(Size, Start)| {
        per_thousand_cells(*size, stretch(*size), ticks(start, *size, 2, best))
    };
    suite
        .row("grid/scale/mature", "a mature, lively world, two threads", Unit::Time)
        .target(0.5)
        .ours(mature(&huge))
        .peer("400x200", mature(&small));

    suite.table("Colony world: a tick by instruction set");
    for (size, start) in [&small, &large, &huge] {
        for (threads, name) in [(1, "one thread"), (2, "two threads")] {
            let row = suite.row(
                format!("grid/isa/{size}/{threads}"),
                format!("{name}; the default is {best}"),
                Unit::Time,
            );
            row.batch(stretch(*size)).ours(ticks(start, *size, threads, best));
            for set in InstructionSet::available().skip(1) {
                row.reference(set.name(), ticks(start, *size, threads, set));
            }
        }
    }

    untuned(suite);
}

/// Worlds that nothing was tuned to, from their 50th tick, and unusual pools.
fn untuned(suite: &mut Suite) {
    let best = InstructionSet::default();
    suite.table("Colony world: untuned inputs");
    for (name, size, founders) in [
        ("odd", size(641, 479), 192),
        ("flat", size(8192, 8), 41),
        ("thin", size(3, 8192), 16),
        ("small", size(120, 80), 6),
        ("tiny", size(40, 20), 1),
        ("crowded", size(400, 200), 5000),
    ] {
        let builder = World::builder().size(size).founders(founders);
        let start = lazily(move || aged(builder.build().expect("a valid world"), 50));
        let workload = format!("a tick at {size}, {founders} founders, two threads");
        let row = suite.row(format!("grid/untuned/{name}"), workload, Unit::Time);
        row.batch(stretch(size)).ours(ticks(&start, size, 2, best));
        row.peer("one thread", ticks(&start, size, 1, best));
    }
    for size in [size(120, 80), size(400, 200)] {
        let start = lazily(move || aged(young(size), 50));
        let workload = format!("a tick at {size}, called from outside a pool of two");
        let row = suite.row(format!("grid/untuned/outside/{size}"), workload, Unit::Time);
        row.batch(stretch(size)).peer("one thread", ticks(&start, size, 1, best));
        row.ours(move |n| {
            _ = rayon::ThreadPoolBuilder::new().num_threads(2).build_global();
            repeat(&start, stretch(size), n)
        });
    }
    for size in [size(400, 200), size(1000, 1000)] {
        let start = lazily(move || fixture::mature(size));
        let workload = format!("a tick at {size}, 64 threads");
        let row = suite.row(format!("grid/untuned/64-threads/{size}"), workload, Unit::Time);
        row.batch(stretch(size)).ours(ticks(&start, size, 64, best));
        row.peer("one thread", ticks(&start, size, 1, best));

        let confined = |threads| {
            let start = Rc::clone(&start);
            move |n| {
                let start: &World = &start;
                on_one_core(|| fixture::pool(threads).install(|| repeat(start, stretch(size), n)))
            }
        };
        let workload = format!("a tick at {size}, two threads held to one core");
        let row = suite.row(format!("grid/untuned/one-core/{size}"), workload, Unit::Time);
        row.batch(stretch(size)).ours(confined(2)).peer("one thread", confined(1));
    }
}
