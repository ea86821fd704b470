//! Running small pipelines to their end.

use std::sync::mpsc;

use tightloop_sched::actors::{for_each, samples};
use tightloop_sched::pipeline::{Actor, Builder, Sample, Stream};
use tightloop_sched::{Flow, Rate};

pub const RATE: Rate = Rate::hz(48_000);

pub fn collect<T: Sample>(stream: Stream<'_, T>) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    stream.sink(for_each(move |item| sender.send(item).unwrap()));
    receiver
}

/// The output of a pipeline, which must be the same bit for bit however its firings are batched.
pub fn output<T: Sample + std::fmt::Debug>(describe: impl Fn(&Builder) -> Stream<'_, T>) -> Vec<T> {
    let run = |batch: Option<u64>| {
        let builder = Builder::new("test", RATE);
        let items = collect(describe(&builder));
        let mut pipeline = builder.build().unwrap();
        match batch {
            Some(batch) => while pipeline.advance(batch).unwrap() == Flow::Continue {},
            None => pipeline.run().unwrap(),
        }
        items.try_iter().collect::<Vec<_>>()
    };
    let unclocked = run(None);
    let expected = format!("{unclocked:?}");
    for batch in [1, 37, 10_000] {
        assert!(format!("{:?}", run(Some(batch))) == expected, "batches of {batch} differ");
    }
    unclocked
}

pub fn through<I: Sample, A: Actor<I, Output: std::fmt::Debug>>(
    input: &[I],
    actor: impl Fn() -> A,
) -> Vec<A::Output> {
    output(|builder| builder.source(samples(input.to_vec())).then(actor()))
}

pub fn random(len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.f32() * 2.0 - 1.0).collect()
}
