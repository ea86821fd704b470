//! The default world neither freezes nor dissolves.

use rayon::prelude::*;
use tightloop_grid::{Size, Stats};

use crate::support::{aged, run};

#[test]
fn the_default_world_stays_lively() {
    [0, 1, 2, 77, 123_456_789, u64::MAX].into_par_iter().for_each(|seed| {
        let history = run(&mut aged(Size::default(), seed, 250), 1750);
        let mean = |figure: fn(&Stats) -> u32| {
            history.iter().map(|stats| f64::from(figure(stats))).sum::<f64>() / 1750.0
        };
        let occupied = mean(|stats| stats.occupied) / 80_000.0;
        let changed = mean(|stats| stats.changed) / 80_000.0;
        let colonies = mean(|stats| stats.colonies);
        let new = mean(|stats| stats.speciations + stats.divisions + stats.immigrants);
        assert!((0.65..=0.88).contains(&occupied), "seed {seed}: {occupied} occupied");
        assert!((0.07..=0.16).contains(&changed), "seed {seed}: {changed} changed");
        assert!((40.0..=200.0).contains(&colonies), "seed {seed}: {colonies} colonies");
        assert!((1.0..=4.0).contains(&new), "seed {seed}: {new} new colonies a tick");
    });
}
