//! Worlds to measure, checked for being lively.

use std::cell::LazyCell;
use std::path::Path;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tightloop::grid::{Size, Stats, World};
use tightloop_benches::time;

/// The tick from which a world counts as mature.
const MATURE: u64 = 250;
/// The same for a huge world, which is lively by then and would take too long to age further.
const HUGE_MATURE: u64 = 110;

pub fn size(width: u32, height: u32) -> Size {
    Size::new(width, height).expect("a valid size")
}

pub fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().expect("a thread pool")
}

/// A new world with the default density of founders.
pub fn young(size: Size) -> World {
    World::builder().size(size).seed(1).build().expect("a valid world")
}

/// `world`, `ticks` later.
pub fn aged(mut world: World, ticks: u64) -> World {
    pool(2).install(|| (0..ticks).for_each(|_| _ = world.tick()));
    world
}

/// `young(size)` at tick `ticks`. Every contestant may have its own process, and ageing a large
/// world takes far longer than timing it, so the first to do so leaves a snapshot.
fn aged_once(size: Size, ticks: u64) -> World {
    // The history of a small world stands for the rules, which an edit may have changed.
    let rules = aged(young(self::size(160, 100)), 200).hash();
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let path = directory.join(format!("{size}-{ticks}-{rules:016x}.colony"));
    World::load(&path).unwrap_or_else(|_| {
        let world = aged(young(size), ticks);
        // Without the snapshot, the next process is merely slower.
        _ = std::fs::create_dir_all(directory).and_then(|()| world.save(&path));
        world
    })
}

/// A world that has settled, on which the next ticks have been seen to be lively.
pub fn mature(size: Size) -> World {
    let world = aged_once(size, if is_huge(size) { HUGE_MATURE } else { MATURE });
    let mut trial = world.clone();
    let ticks = pool(2).install(|| Vec::from_iter((0..stretch(size)).map(|_| trial.tick())));
    assert_lively(size, &ticks);
    world
}

/// Whether a copy of the world costs more than a measurement of it.
pub fn is_huge(size: Size) -> bool {
    size.cells() > 4_000_000
}

/// How many ticks make one measurement. Every contestant times the same ones.
pub fn stretch(size: Size) -> u64 {
    (16_000_000 / u64::from(size.cells())).clamp(1, 200)
}

/// Holds the means of `ticks` to the figures of a lively world, with colonies counted for each
/// 80,000 cells.
fn assert_lively(size: Size, ticks: &[Stats]) {
    let share = |of: fn(&Stats) -> u32| {
        ticks.iter().map(|stats| f64::from(of(stats))).sum::<f64>()
            / ticks.len() as f64
            / f64::from(size.cells())
    };
    let (occupied, changed) = (share(|stats| stats.occupied), share(|stats| stats.changed));
    let colonies = share(|stats| stats.colonies) * 80_000.0;
    assert!((0.65..=0.88).contains(&occupied), "{size}: {occupied} of the cells are occupied");
    assert!((0.07..=0.16).contains(&changed), "{size}: {changed} of the cells change a tick");
    assert!((40.0..=200.0).contains(&colonies), "{size}: {colonies} colonies for 80,000 cells");
}

/// Times the same `ticks` ticks of `start` over and over, `n` in all, on the current pool.
pub fn repeat(start: &World, ticks: u64, n: u64) -> Duration {
    let mut expected = None;
    let once = |_| {
        let mut world = start.clone();
        // The first tick of a copy sets up its workers and brings it into the caches.
        let mut last = world.tick();
        let elapsed = time(|| (0..ticks).for_each(|_| last = world.tick()));
        assert_eq!(last.tick, start.ticks() + 1 + ticks);
        assert_eq!(last, *expected.get_or_insert(last));
        elapsed
    };
    (0..n / ticks).map(once).sum()
}

/// A contestant that [`repeat`]s ticks on `threads` threads.
pub fn replay(
    threads: usize,
    ticks: u64,
    start: impl FnOnce() -> World,
) -> impl FnMut(u64) -> Duration {
    let fixture = LazyCell::new(move || (pool(threads), start()));
    move |n| {
        let (pool, start) = &*fixture;
        pool.install(|| repeat(start, ticks, n))
    }
}

/// The time for `n` ticks when two threads each tick a copy of `start`, sharing nothing. This is
/// what the machine allows: two virtual processors may be one core, or unequally busy ones.
pub fn apart(start: &World, n: u64) -> Duration {
    let rate = || 1.0 / pool(1).install(|| repeat(start, stretch(start.size()), n)).as_secs_f64();
    std::thread::scope(|scope| {
        let other = scope.spawn(rate);
        Duration::from_secs_f64(1.0 / (rate() + other.join().expect("no panic")))
    })
}

/// A contestant that keeps ticking one world. It suits a huge one, whose ticks are all alike.
pub fn onwards(threads: usize, start: impl FnOnce() -> World) -> impl FnMut(u64) -> Duration {
    let mut fixture = LazyCell::new(move || (pool(threads), start()));
    move |n| {
        let (pool, world) = &mut *fixture;
        let mut ticks = Vec::with_capacity(n as usize);
        let elapsed = pool.install(|| time(|| ticks.extend((0..n).map(|_| world.tick()))));
        assert_lively(world.size(), &ticks);
        elapsed
    }
}
