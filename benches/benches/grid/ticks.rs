//! Whole ticks: against the stencil, by thread count, by size and by instruction set.

use std::cell::LazyCell;
use std::rc::Rc;
use std::time::Duration;

use tightloop::grid::{InstructionSet, Size, World};
use tightloop_benches::{Sample, Suite, Unit};

use crate::fixture::{self, replay, size, stretch};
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
) -> impl FnMut(u64) -> Duration + use<> {
    let start = Rc::clone(start);
    replay(threads, stretch(size), move || {
        let mut world = World::clone(&start);
        world.set_instruction_set(set);
        world
    })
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
        if *size == large.0 {
            row.headline();
        }
    }
    // Sizes that nothing was tuned to, from their 50th tick: odd, flat, thin and tiny.
    for size in [size(641, 479), size(8192, 8), size(3, 8192), size(40, 20)] {
        let start = lazily(move || aged(size, 50));
        let row = suite.row(
            format!("grid/threads/{size}"),
            "a tick of an oddly shaped world",
            Unit::Time,
        );
        row.batch(stretch(size)).ours(ticks(&start, size, 2, best));
        row.peer("one thread", ticks(&start, size, 1, best));
    }

    suite.table("Colony world: time for 1,000 cells at 4000x4000, against 400x200");
    let huge_size = size(4000, 4000);
    let huge = (huge_size, lazily(move || fixture::mature(huge_size)));
    let early = |size| (size, lazily(move || aged(size, 20)));
    for (id, workload, ours, peer) in [
        (
            "grid/scale/early",
            "ticks from the 20th, two threads",
            &early(huge_size),
            &early(small.0),
        ),
        ("grid/scale/mature", "a mature world, two threads", &huge, &small),
    ] {
        let per_thousand_cells = |(size, start): &(Size, Start)| {
            let (size, mut run) = (*size, ticks(start, *size, 2, best));
            move |n| {
                let cells = (n * stretch(size)) as f64 * f64::from(size.cells());
                Sample::each(run(n * stretch(size)).as_nanos() as f64 * 1000.0 / cells)
            }
        };
        suite
            .row(id, workload, Unit::Time)
            .ours(per_thousand_cells(ours))
            .peer("400x200", per_thousand_cells(peer));
    }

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
}

fn aged(size: Size, ticks: u64) -> World {
    let mut world = fixture::young(size);
    fixture::pool(2).install(|| (0..ticks).for_each(|_| _ = world.tick()));
    world
}
