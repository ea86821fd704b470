//! Each phase, switched on alone.

use std::collections::BTreeSet;
use std::sync::Mutex;

use tightloop_grid::{Archetype, Colour, Genome, Name, Phase, Rules, Slot, Trait, World};

use crate::support::{Dish, aged, assert_consistent, size};

const NONE: Rules = Rules::NONE;

fn dish(rules: Rules, radius: u32) -> Dish {
    Dish::new(rules, Genome::default(), radius, 1)
}

/// A disc that a wall of other colonies cuts in two, `cut` cells east of the middle.
fn severed(rules: Rules, cut: i32) -> Dish {
    let wall = [-9, -6, -3, 0, 3, 6, 9].map(|dy| (cut, dy));
    wall.into_iter().fold(dish(rules, 10), |dish, place| dish.beside(place, 2, Genome::default()))
}

#[test]
fn without_rules_no_cell_changes_hands() {
    let dish = dish(NONE, 10).beside((12, 0), 10, Genome::default()).after(300);
    assert_eq!(dish.count(|stats| stats.changed), 0);
    assert_eq!(dish.colony().genome, Genome::default());
    assert_eq!((dish.cell(0).age, dish.cell(0).nutrient), (255, 1.0));
}

#[test]
fn cells_starve_only_when_the_nutrient_has_run_out() {
    let dish = dish(Rules { appetite: 0.05, hunger: 0.1, ..NONE }, 20).after(25);
    assert_eq!(dish.count(|stats| stats.deaths), 0);
    let dish = dish.after(50);
    assert!(dish.count(|stats| stats.deaths) > 200);
    assert!(dish.colony().stress > 0.9);
}

#[test]
fn toxin_kills_only_under_the_poison_rule() {
    let deaths = |poison| {
        dish(Rules { toxin: 0.1, poison, ..NONE }, 10).after(20).count(|stats| stats.deaths)
    };
    assert_eq!(deaths(0.0), 0);
    assert!(deaths(0.15) > 20);
}

#[test]
fn wear_takes_the_border_or_the_interior() {
    let holes = |rules| {
        let dish = dish(rules, 20).after(1);
        let inside = |(x, y): (i32, i32)| x * x + y * y < 18 * 18;
        let holes = dish.cells().filter(|&(at, cell)| inside(at) && cell.owner == Slot::EMPTY);
        (holes.count() as u32, dish.count(|stats| stats.deaths))
    };
    assert!(matches!(holes(Rules { border_wear: 0.1, ..NONE }), (0, 5..)));
    assert!(matches!(holes(Rules { interior_wear: 0.02, ..NONE }), (30.., _)));
}

#[test]
fn old_cells_die_and_return_nutrient() {
    let dish = dish(Rules { ageing: 0.001, appetite: 0.05, ..NONE }, 10).after(120);
    assert_eq!((dish.count(|stats| stats.deaths), dish.cell(0).nutrient), (0, 0.0));
    let dish = dish.after(300);
    assert_eq!(dish.world.colonies().count(), 0);
    assert!((0.2..0.5).contains(&dish.cell(0).nutrient));
}

#[test]
fn occupants_eat_at_the_stated_rate_and_empty_land_recovers() {
    let dish = dish(Rules { appetite: 0.05, ageing: 0.007, regrowth: 0.01, ..NONE }, 10).after(20);
    let left = 1.0 - 20.0 * 0.05 * 0.6 * 0.75;
    assert!((dish.cell(0).nutrient - left).abs() < 0.03, "{:?}", dish.cell(0));
    assert_eq!(dish.cell(30).nutrient, 1.0);
    assert_eq!(dish.after(300).cell(0).nutrient, 1.0);
}

#[test]
fn weather_shifts_the_nutrient() {
    let dish = dish(Rules { weather: 0.2, ..NONE }, 0).after(400);
    assert!(dish.cells().filter(|(_, cell)| cell.nutrient < 0.95).count() > 100);
}

#[test]
fn scent_spreads_and_names_its_source() {
    let dish = dish(Rules { scent: 0.3, ..NONE }, 5).after(30);
    let [inside, near, far] = [5, 7, 30].map(|dx| dish.cell(dx));
    assert!(inside.scent > near.scent && near.scent > 0.0 && far.scent == 0.0);
    assert_eq!((near.scent_source, far.scent_source), (dish.subject, Slot::EMPTY));
}

#[test]
fn borders_emit_toxin_that_decays() {
    let after = |toxin_decay| dish(Rules { toxin: 0.06, toxin_decay, ..NONE }, 20).after(10);
    let (lasting, decaying) = (after(0.0), after(0.2));
    assert!(lasting.cell(0).toxin == 0.0 && lasting.cell(21).toxin > 0.0);
    assert!(decaying.total(|cell| cell.toxin) < 0.6 * lasting.total(|cell| cell.toxin));
}

#[test]
fn growth_takes_only_empty_neighbours() {
    let dish = dish(Rules { growth: 100.0, ..NONE }, 0).after(5);
    assert!(dish.population() > 15.0);
    let reach = |((x, y), _): ((i32, i32), _)| x.abs().max(y.abs());
    assert!(
        dish.cells().filter(|(_, cell)| cell.owner == dish.subject).map(reach).all(|it| it <= 5)
    );
    let dish = dish.beside((8, 0), 3, Genome::default()).after(100);
    assert_eq!(dish.count(|stats| stats.captures), 0);
    assert_eq!(dish.history.last().unwrap().occupied, dish.world.size().cells());
}

#[test]
fn combat_moves_cells_to_the_stronger_side_and_stresses_the_weaker() {
    let brute = Genome::default().with(Trait::Aggression, 1.0).with(Trait::Resilience, 1.0);
    let dish = dish(Rules { combat: 1.0, ..NONE }, 15).beside((15, 0), 10, brute);
    let before = dish.population();
    let dish = dish.after(20);
    assert!(dish.population() < before - 20.0 && dish.colony().stress > 0.2);
    assert_eq!(dish.count(|stats| stats.changed), dish.count(|stats| stats.captures));
}

#[test]
fn mutation_changes_the_genome_within_its_ranges() {
    let dish = dish(Rules { mutation: 100.0, ..NONE }, 5).after(500);
    let genome = dish.colony().genome;
    assert!(Trait::ALL.into_iter().all(|which| genome[which] != Genome::default()[which]));
    assert!(Trait::ALL.into_iter().all(|which| which.range().contains(&genome[which])));
    assert_eq!(dish.world.colonies().count(), 1);
}

#[test]
fn a_species_buds_from_a_parent_that_keeps_its_genome() {
    let rules = Rules { growth: 2.0, mutation: 100.0, speciation: 100.0, ..NONE };
    let dish = dish(rules, 15).after(1);
    let [parent, child] = Vec::from_iter(dish.world.colonies())[..] else { panic!("no bud") };
    assert_eq!(parent.genome, Genome::default());
    assert_ne!(child.genome, parent.genome);
    assert_eq!(child.profile.parent, Some(parent.profile.id));
    assert!((3..=20).contains(&child.profile.population));
    let genus = |name: Name| name.as_str().split(' ').next().map(str::to_owned);
    assert_eq!(genus(child.profile.name), genus(parent.profile.name));
}

#[test]
fn a_severed_colony_keeps_its_largest_piece() {
    assert_eq!(severed(NONE, 4).after(1).count(|stats| stats.divisions), 0);
    let dish = severed(Rules { division: 1.0, ..NONE }, 4).after(1);
    let child = dish.world.colony(dish.cell(9).owner).unwrap();
    assert_eq!(child.profile.parent, Some(dish.colony().profile.id));
    assert_eq!(dish.cell(0).owner, dish.subject);
    assert_consistent(&dish.world);
}

#[test]
fn a_severed_crumb_dies() {
    let dish = severed(Rules { division: 1.0, ..NONE }, 7).beside((9, 2), 0, Genome::default());
    assert_eq!(dish.cell(10).owner, dish.subject);
    assert_eq!(dish.after(1).cell(10).owner, Slot::EMPTY);
}

#[test]
fn relatives_merge_and_strangers_do_not() {
    let rules = Rules { growth: 2.0, mutation: 100.0, speciation: 100.0, merging: 100.0, ..NONE };
    let family = dish(rules, 15).after(20);
    assert!(family.count(|stats| stats.merges) > 10);
    assert_consistent(&family.world);

    let twins = dish(Rules { merging: 100.0, ..NONE }, 10).beside((12, 0), 10, Genome::default());
    assert_eq!(twins.after(20).count(|stats| stats.merges), 0);
}

#[test]
fn genes_pass_to_the_smaller_colony() {
    let gift = Genome::default().with(Trait::ToxinResistance, 1.0).with(Trait::Aggression, 1.0);
    let dish = dish(Rules { transfer: 1.0, ..NONE }, 8).beside((15, 0), 15, gift).after(200);
    assert!(dish.colony().genome[Trait::ToxinResistance] > 0.9);
    assert_eq!(dish.colony().genome[Trait::Aggression], 0.5);
    assert_eq!(dish.world.colony(dish.cell(15).owner).unwrap().genome, gift);
}

#[test]
fn immigrants_fill_an_empty_world_up_to_a_point() {
    let builder = World::builder().founders(0).rules(Rules { immigration: 1.0, ..NONE });
    let mut world = builder.build().unwrap();
    assert_eq!([(); 3].map(|()| world.tick().colonies), [1, 2, 3]);
    assert_eq!((0..1500).map(|_| world.tick().colonies).last(), Some(200));
}

#[test]
fn upkeep_builds_signal_and_biofilm_and_eases_stress() {
    let dish = dish(Rules { appetite: 0.12, hunger: 0.05, ..NONE }, 30).after(50);
    assert!(dish.colony().quorum() > 0.9 && dish.colony().biofilm > 0.25);
    assert_eq!(dish.colony().stress, 1.0 - 0.002, "hunger fills it, and upkeep takes some off");
}

#[test]
fn every_phase_runs_on_every_tick() {
    let mut world = aged(size(200, 100), 1, 0);
    for _ in 0..20 {
        let seen = Mutex::new(BTreeSet::new());
        world.tick_observed(|phase| _ = seen.lock().unwrap().insert(phase));
        assert_eq!(seen.into_inner().unwrap(), BTreeSet::from(Phase::ALL));
    }
}

#[test]
fn archetypes_have_their_temperaments() {
    for seed in 0..100 {
        let [raider, fortress] = [Archetype::Raider, Archetype::Fortress].map(|it| it.genome(seed));
        assert!(raider[Trait::Aggression] > 0.6 && fortress[Trait::Aggression] < 0.45);
        assert!(raider[Trait::Defence] < 0.45 && fortress[Trait::Defence] > 0.6);
    }
}

#[test]
fn names_and_colours_are_varied_and_valid() {
    let names = BTreeSet::from_iter((0..1000).map(Name::generate));
    assert!(names.len() > 980);
    assert!(names.iter().all(|name| name.as_str().parse() == Ok(*name)));

    let colours = Vec::from_iter((0..1000).map(Colour::generate));
    assert!(BTreeSet::from_iter(colours.iter().map(|colour| colour.hue)).len() > 240);
    for channels in colours.into_iter().map(Colour::rgb) {
        let (low, high) =
            (channels.into_iter().min().unwrap(), channels.into_iter().max().unwrap());
        assert!(high >= 153 && f32::from(low) <= 0.31 * f32::from(high), "{channels:?}");
    }
    assert_eq!(Colour { hue: 0, saturation: 255, value: 255 }.rgb(), [255, 0, 0]);
}
