//! The phases of a tick, and the small operations around it.

use std::hint::black_box;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tightloop::grid::{Archetype, Colour, Name, Phase, Size, Trait, World};
use tightloop_benches::{Suite, Unit, time};

use crate::fixture::{self, size, stretch};
use crate::ticks::{Start, lazily};

/// A contestant that reports the time that ticks of `start` spend in `phase`, on one thread. The
/// clock is read only on the way into and out of that phase.
fn time_in(phase: Phase, start: &Start) -> impl FnMut(u64) -> Duration + use<> {
    let start = Rc::clone(start);
    move |n| {
        let start: &World = &start;
        let clock = Mutex::new((None::<Instant>, Duration::ZERO));
        let enter = |next: Option<Phase>| {
            let (since, total) = &mut *clock.lock().expect("no panic");
            *total += since.take().map_or(Duration::ZERO, |since| since.elapsed());
            *since = (next == Some(phase)).then(Instant::now);
        };
        fixture::pool(1).install(|| {
            for _ in 0..n / stretch(start.size()) {
                let mut world = start.clone();
                for _ in 0..stretch(start.size()) {
                    world.tick_observed(|next| enter(Some(next)));
                    enter(None);
                }
            }
        });
        clock.into_inner().expect("no panic").1
    }
}

/// The toxin phase as a plain loop, one cell at a time.
fn scalar_toxin(size: Size, n: u64) -> Duration {
    let (stride, cells) = (size.width() as usize, size.cells() as usize);
    let (mut before, mut after) = (vec![200_u8; cells + 2 * stride], vec![0; cells + 2 * stride]);
    let (output, dither) =
        (vec![1000_u16; cells], Vec::from_iter((0..cells).map(|cell| (cell * 151 % 256) as u16)));
    let elapsed = time(|| {
        for _ in 0..n {
            for cell in 0..cells {
                let at = cell + stride;
                let around: u16 = [at - 1, at + 1, at - stride, at + stride]
                    .map(|at| u16::from(before[at]))
                    .iter()
                    .sum();
                let toxin = u16::from(before[at]) * 183 + around * 15 + dither[cell];
                // Opaque to the optimiser, which would otherwise vectorise the loop.
                after[at] = (black_box(toxin).saturating_add(output[cell]) >> 8) as u8;
            }
            std::mem::swap(&mut before, &mut after);
        }
    });
    assert!(before[stride + cells / 2 + stride / 2] < 200);
    elapsed
}

pub fn declare(suite: &mut Suite) {
    let small = size(400, 200);
    let start = lazily(move || fixture::mature(small));

    suite.table("Colony world: a 400x200 tick by phase, on one thread");
    for phase in Phase::ALL {
        let name = format!("{phase:?}").to_lowercase();
        let row = suite.row(format!("grid/phase/{name}"), name, Unit::Time);
        row.batch(stretch(small)).ours(time_in(phase, &start));
        if phase == Phase::Toxin {
            row.peer("scalar loop", move |n| scalar_toxin(small, n));
        }
    }

    suite.table("Colony world: small operations");
    let each =
        |make: fn(u64) -> bool| move |n| time(|| assert!((0..n).all(|seed| make(black_box(seed)))));
    let row = suite.row("grid/make/name", "generating a name", Unit::Time);
    row.batch(10_000).ours(each(|seed| black_box(Name::generate(seed)).as_str().len() > 5));
    let row = suite.row("grid/make/colour", "generating a colour, as RGB", Unit::Time);
    row.batch(10_000).ours(each(|seed| black_box(Colour::generate(seed).rgb()) != [0; 3]));
    let row = suite.row("grid/make/genome", "generating a founder's genome", Unit::Time);
    row.batch(10_000)
        .ours(each(|seed| black_box(Archetype::Raider.genome(seed))[Trait::Aggression] > 0.5));
    for size in [small, size(1000, 1000), size(4000, 4000)] {
        suite.row(format!("grid/make/world/{size}"), "creating a world", Unit::Time).ours(
            move |n| {
                time(|| {
                    (0..n).for_each(|_| assert_eq!(black_box(fixture::young(size)).size(), size))
                })
            },
        );
    }

    let sum_of_halves = |nth: u64| {
        let (a, b) = rayon::join(|| black_box(nth), || black_box(1));
        assert_eq!(a + b, nth + 1);
    };
    suite
        .row("grid/pool/inside", "an empty fork and join, from inside the pool", Unit::Time)
        .batch(1000)
        .ours(move |n| fixture::pool(2).install(|| time(|| (0..n).for_each(sum_of_halves))));
    suite
        .row("grid/pool/outside", "the same, handed in from another thread", Unit::Time)
        .batch(100)
        .ours(move |n| {
            let pool = fixture::pool(2);
            time(|| (0..n).for_each(|nth| pool.install(|| sum_of_halves(nth))))
        });
    suite
        .row("grid/pool/both", "a job that both threads must run, from inside", Unit::Time)
        .batch(100)
        .ours(|n| {
            let both = || rayon::broadcast(|context| context.index()).into_iter().sum::<usize>();
            fixture::pool(2).install(|| time(|| (0..n).for_each(|_| assert_eq!(both(), 1))))
        });
}
