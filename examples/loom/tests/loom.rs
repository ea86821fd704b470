//! The crate's code under every interleaving of up to two preemptions.
#![cfg(tightloop_loom)]

use tightloop::ring::{broadcast, spsc};
use tightloop::sync::loom::{future::block_on, model::Builder};
use tightloop::sync::shim::{Arc, thread};
use tightloop::task::channel::bounded;
use tightloop_loom_example::{Total, collect, fan_out, submit};

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(body);
}

#[test]
fn every_reading_passes_through_both_rings_in_order() {
    model(|| {
        let (mut sensor, readings) = spsc::ring(2).unwrap();
        let (listeners, mut listener) = broadcast::ring(1, 1).unwrap();
        thread::spawn(move || fan_out(readings, listeners));
        sensor.push_all(&[1, 2]).unwrap();
        drop(sensor);
        assert!(listener.iter().eq([1, 2]));
    });
}

#[test]
fn a_stop_loses_no_accepted_reading() {
    model(|| {
        let ((collector, readings), (stopper, stop)) = (bounded(1), bounded(1));
        let task = thread::spawn(move || block_on(submit(&[1, 2], &collector)));
        thread::spawn(move || stopper.close());
        let total = Total::default();
        collect(&readings, &stop, |reading| total.add(reading));
        assert_eq!(total.get(), task.join().unwrap());
    });
}

fn two_workers_share_a_total(add: fn(&Total, u64)) {
    model(move || {
        let ((sender, readings), total) = (bounded(2), Arc::new(Total::default()));
        let workers = [(); 2].map(|()| {
            let (readings, total) = (readings.clone(), total.clone());
            thread::spawn(move || add(&total, readings.recv().unwrap()))
        });
        [1, 2].into_iter().for_each(|reading| sender.send(reading).unwrap());
        workers.into_iter().for_each(|worker| worker.join().unwrap());
        assert_eq!(total.get(), 3, "an addition was lost");
    });
}

#[test]
fn no_addition_is_lost() {
    two_workers_share_a_total(Total::add);
}

#[test]
#[should_panic(expected = "an addition was lost")]
fn the_planted_race_is_caught() {
    two_workers_share_a_total(Total::add_racily);
}
