//! Actors, alone and in a pipeline, beside the loops that one would write by hand.

use std::cell::LazyCell;
use std::hint::black_box;
use std::sync::mpsc;
use std::time::Duration;

use tightloop::sched::actors::{self, Complex32, Window, fir, lowpass, mul, rms};
use tightloop::sched::pipeline::{Actor, Builder, Join, Sample, Source};
use tightloop::sched::{BoxError, Rate};
use tightloop_benches::{Row, Suite, Unit, time};

const PLAIN: &str = "plain loop";
const RATE: Rate = Rate::hz(48_000);
/// The items in one batch.
const BATCH: usize = 4096;

fn signal(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index as f32 * 0.37).sin()).collect()
}

fn taps(len: usize) -> Vec<f32> {
    black_box(lowpass(len, 0.1))
}

/// `len` items that start a cache line, as a pipeline's batches do.
fn aligned<T: Sample>(store: &mut Vec<T>, len: usize) -> &mut [T] {
    store.resize(len + 64, T::default());
    let start = store.as_ptr().align_offset(64).min(64);
    &mut store[start..][..len]
}

/// Runs `fire` on batches of `input` until it has made `firings` times `produces` outputs, and checks
/// the last of them.
fn repeat<I: Sample, O: Sample>(
    firings: u64,
    input: &[I],
    (consumes, produces): (usize, usize),
    mut fire: impl FnMut(&[I], &mut [O]),
    check: impl FnOnce(&[O]),
) -> Duration {
    let per_batch = input.len() / consumes;
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    let aligned_input = aligned(&mut inputs, input.len());
    aligned_input.copy_from_slice(input);
    let (input, output) = (&*aligned_input, aligned(&mut outputs, per_batch * produces));
    let batches = firings.div_ceil(per_batch as u64);
    let elapsed =
        time(|| (0..batches).for_each(|_| fire(black_box(input), black_box(&mut *output))));
    check(output);
    elapsed.mul_f64(firings as f64 / (batches * per_batch as u64) as f64)
}

fn actor<I: Sample, A: Actor<I>>(
    firings: u64,
    actor: &mut A,
    input: &[I],
    check: impl FnOnce(&[A::Output]),
) -> Duration {
    let shape = actor.shape();
    let fire = |input: &[I], output: &mut [A::Output]| actor.fire(input, output).unwrap();
    repeat(firings, input, (shape.consumes, shape.produces), fire, check)
}

#[track_caller]
fn assert_near(found: f32, expected: f32) {
    assert!(
        (found - expected).abs() <= 1e-3 * expected.abs().max(0.01),
        "{found} is not {expected}"
    );
}

/// The filter as a dot product over a buffer that starts with the history.
struct PlainFir {
    oldest_first: Vec<f32>,
    buffer: Vec<f32>,
}

impl PlainFir {
    fn new(taps: &[f32]) -> Self {
        Self {
            oldest_first: taps.iter().rev().copied().collect(),
            buffer: vec![0.0; taps.len() - 1],
        }
    }

    fn fire(&mut self, input: &[f32], output: &mut [f32]) {
        self.buffer.extend(input);
        for (y, items) in output.iter_mut().zip(self.buffer.windows(self.oldest_first.len())) {
            *y = items.iter().zip(&self.oldest_first).map(|(x, tap)| x * tap).sum();
        }
        self.buffer.drain(..input.len());
    }
}

fn plain_rms(frame: usize, input: &[f32], output: &mut [f32]) {
    for (y, items) in output.iter_mut().zip(input.chunks_exact(frame)) {
        *y = (items.iter().map(|x| x * x).sum::<f32>() / frame as f32).sqrt();
    }
}

pub fn rows(suite: &mut Suite) {
    suite.table("Pipelines");
    let row =
        suite.row("sched/pipeline", "samples through mul, fir(16), rms(64), unclocked", Unit::Rate);
    row.batch(1 << 20).target(4.0).ours(pipeline).peer(PLAIN, plain_pipeline);
    fir_row(suite, 16, BATCH, "dsp/fir/16").target(10.0);
    rms_row(suite, 64).target(15.0);
    fft_row(suite, 256).target(1.0);

    suite.table("Pipelines: untuned inputs");
    fir_row(suite, 3, BATCH, "dsp/fir/3");
    fir_row(suite, 501, BATCH, "dsp/fir/501");
    fir_row(suite, 16, 5, "dsp/fir/16/batch-5");
    for frame in [3, 100, 4000] {
        rms_row(suite, frame);
    }
    for len in [30, 1000, 65536] {
        fft_row(suite, len);
    }
    firings(suite.table("Pipelines: each actor's firing, in a batch"));
}

fn fir_row<'a>(suite: &'a mut Suite, len: usize, batch: usize, id: &str) -> &'a mut Row {
    let check = move |output: &[f32]| {
        let input = signal(batch);
        let newest_first = input.iter().rev().cycle();
        assert_near(output[batch - 1], newest_first.zip(taps(len)).map(|(x, tap)| x * tap).sum());
    };
    let row = suite.row(id, format!("an output of {len} taps, in batches of {batch}"), Unit::Time);
    row.batch(4 * BATCH as u64)
        .ours(move |n| actor(n, &mut fir(&taps(len)), &signal(batch), check));
    row.peer(PLAIN, move |n| {
        let mut filter = PlainFir::new(&taps(len));
        repeat(n, &signal(batch), (1, 1), |input, output| filter.fire(input, output), check)
    })
}

fn rms_row(suite: &mut Suite, frame: usize) -> &mut Row {
    let input = move || signal(BATCH / frame * frame);
    let check = move |output: &[f32]| {
        let mut expected = vec![0.0; output.len()];
        plain_rms(frame, &input(), &mut expected);
        output.iter().zip(expected).for_each(|(&found, expected)| assert_near(found, expected));
    };
    let row = suite.row(
        format!("dsp/rms/{frame}"),
        format!("an output of {frame} items, in a batch"),
        Unit::Time,
    );
    row.batch(BATCH as u64).ours(move |n| actor(n, &mut rms(frame), &input(), check));
    row.peer(PLAIN, move |n| {
        repeat(n, &input(), (frame, 1), |x, y| plain_rms(black_box(frame), x, y), check)
    })
}

/// realfft is spared the upper half of the bins, which the others produce.
fn fft_row(suite: &mut Suite, len: usize) -> &mut Row {
    let check = move |bins: &[Complex32]| assert_near(bins[0].re, signal(len).iter().sum());
    let row = suite.row(format!("dsp/fft/{len}"), format!("one firing, {len} reals"), Unit::Time);
    let mut ours = LazyCell::new(move || actors::fft(len));
    row.peers(["rustfft", "realfft"]).ours(move |n| actor(n, &mut *ours, &signal(len), check));
    #[cfg(feature = "peers-sched")]
    row.peer("rustfft", move |n| {
        let plan = rustfft::FftPlanner::new().plan_fft_forward(len);
        let mut scratch = vec![Complex32::ZERO; plan.get_inplace_scratch_len()];
        let fire = |input: &[f32], bins: &mut [Complex32]| {
            bins.iter_mut().zip(input).for_each(|(bin, &x)| *bin = x.into());
            plan.process_with_scratch(bins, &mut scratch);
        };
        repeat(n, &signal(len), (len, len), fire, check)
    })
    .peer("realfft", move |n| {
        let plan = realfft::RealFftPlanner::new().plan_fft_forward(len);
        let (mut frame, mut scratch) = (plan.make_input_vec(), plan.make_scratch_vec());
        let fire = |input: &[f32], bins: &mut [Complex32]| {
            // It overwrites its input.
            frame.copy_from_slice(input);
            plan.process_with_scratch(&mut frame, bins, &mut scratch).unwrap();
        };
        repeat(n, &signal(len), (len, len / 2 + 1), fire, check)
    });
    row
}

/// The same batch over and over.
struct Looped {
    batch: Vec<f32>,
    position: usize,
}

impl Source for Looped {
    type Output = f32;

    fn fill(&mut self, output: &mut [f32]) -> Result<Option<usize>, BoxError> {
        let len = output.len().min(BATCH - self.position);
        output[..len].copy_from_slice(&self.batch[self.position..][..len]);
        self.position = (self.position + len) % BATCH;
        Ok(Some(len))
    }
}

fn pipeline(samples: u64) -> Duration {
    let (report, total) = mpsc::channel();
    let (mut left, mut sum) = (samples / 64, 0.0);
    let builder = Builder::new("meter", RATE);
    let source =
        builder.source(actors::take(samples, Looped { batch: signal(BATCH), position: 0 }));
    source.then(mul(0.5)).then(fir(&taps(16))).then(rms(64)).sink(actors::for_each(
        move |level: f32| {
            (left, sum) = (left - 1, sum + f64::from(level));
            if left == 0 {
                report.send(sum).unwrap();
            }
        },
    ));
    let pipeline = builder.build().unwrap();
    let elapsed = time(|| pipeline.run().unwrap());
    assert_near((total.recv().unwrap() / samples as f64) as f32 * 1e3, plain_levels(1 << 18) * 1e3);
    elapsed
}

fn plain_pipeline(samples: u64) -> Duration {
    let mut level = 0.0;
    let elapsed = time(|| level = plain_levels(samples));
    assert_near(level * 1e3, plain_levels(1 << 18) * 1e3);
    elapsed
}

/// The sum of the levels, for each sample.
fn plain_levels(samples: u64) -> f32 {
    let (input, mut filter, mut sum) = (signal(BATCH), PlainFir::new(&taps(16)), 0.0);
    let (mut scaled, mut filtered, mut levels) = (input.clone(), input.clone(), [0.0; BATCH / 64]);
    for _ in 0..samples / BATCH as u64 {
        scaled.iter_mut().zip(black_box(&input)).for_each(|(y, x)| *y = x * 0.5);
        filter.fire(&scaled, &mut filtered);
        plain_rms(64, &filtered, &mut levels);
        sum += levels.into_iter().map(f64::from).sum::<f64>();
    }
    (sum / samples as f64) as f32
}

fn firings(suite: &mut Suite) {
    fn one<I: Sample + From<f32>, A: Actor<I, Output: PartialEq>>(
        suite: &mut Suite,
        name: &str,
        make: fn() -> A,
    ) {
        let input = || signal(BATCH).into_iter().map(|x| I::from(x + 2.0)).collect::<Vec<_>>();
        let row = suite.row(format!("dsp/actor/{name}"), name.replace('-', " "), Unit::Time);
        row.ours(move |n| actor(n, &mut make(), &input(), assert_written));
    }
    fn two<J: Join<f32, f32, Output = f32>>(suite: &mut Suite, name: &str, make: fn() -> J) {
        suite.row(format!("dsp/actor/{name}"), name, Unit::Time).ours(move |n| {
            let (mut join, second) = (make(), vec![2.0; BATCH]);
            repeat(
                n,
                &signal(BATCH),
                (1, 1),
                |x, y| join.fire(x, &second, y).unwrap(),
                assert_written,
            )
        });
    }
    fn source<S: Source<Output = f32>>(suite: &mut Suite, name: &str, make: fn() -> S) {
        suite.row(format!("dsp/actor/{name}"), name, Unit::Time).ours(move |n| {
            let mut source = make();
            source.prepare(RATE).unwrap();
            repeat(n, &[(); BATCH], (1, 1), |_, y| _ = source.fill(y).unwrap(), assert_written)
        });
    }
    fn assert_written<T: Default + PartialEq>(output: &[T]) {
        assert!(output.iter().any(|item| *item != T::default()));
    }

    source(suite, "constant", || actors::constant(1.0));
    source(suite, "sine", || actors::sine(440.0, 1.0));
    source(suite, "square", || actors::square(440.0, 1.0));
    source(suite, "sawtooth", || actors::sawtooth(440.0, 1.0));
    source(suite, "triangle", || actors::triangle(440.0, 1.0));
    source(suite, "noise", || actors::noise(1.0, 1));
    source(suite, "impulse", || actors::impulse(100));
    one::<f32, _>(suite, "mul", || mul(0.5));
    one::<Complex32, _>(suite, "complex-mul", || mul(Complex32::I));
    two(suite, "add", actors::add);
    two(suite, "sub", actors::sub);
    two(suite, "div", actors::div);
    one(suite, "abs", actors::abs);
    one(suite, "sqrt", actors::sqrt);
    one(suite, "threshold", || actors::threshold(2.0));
    one(suite, "mag", actors::mag);
    one(suite, "mean-64", || actors::mean(64));
    one(suite, "min-64", || actors::min(64));
    one(suite, "max-64", || actors::max(64));
    one::<f32, _>(suite, "decimate-4", || actors::decimate(4));
    one::<f32, _>(suite, "downsample-4", || actors::downsample(4));
    one::<Complex32, _>(suite, "complex-fir-16", || fir(&[Complex32::I; 16]));
    one::<f32, _>(suite, "window-256", || actors::window(Window::Hann, 256));
    one::<Complex32, _>(suite, "complex-fft-256", || actors::fft(256));
    one(suite, "ifft-256", || actors::ifft(256));
}
