//! Graphs: their checks, their ends, and the ways to run them.

use std::thread;
use std::time::Duration;

use tightloop_ring::{broadcast, spsc};
use tightloop_sched::actors::*;
use tightloop_sched::pipeline::{Builder, MAX_FRAME, Param};
use tightloop_sched::{Clock, Flow, Rate, Scheduler};

use crate::support::{RATE, collect, output, random, through};

fn refusal(describe: impl FnOnce(&Builder)) -> String {
    let builder = Builder::new("test", RATE);
    describe(&builder);
    builder.build().unwrap_err().to_string()
}

#[test]
fn a_fork_can_rejoin_after_frames_longer_than_a_batch() {
    let items = output(|builder| {
        let counts = builder.source(samples(0..30_000));
        let reverse =
            |from: &[i32], to: &mut [i32]| to.iter_mut().rev().zip(from).for_each(|(y, x)| *y = *x);
        counts.join(
            counts
                .then(frames(5000, 5000, reverse))
                .then(frames(3000, 3000, |x, y| y.copy_from_slice(x))),
            add(),
        )
    });
    assert!(items.into_iter().eq((0..30_000).map(|index| index / 5000 * 10_000 + 4999)));
}

#[test]
fn feedback_goes_through_a_delay() {
    for delay in [1, 3, 5000] {
        let input = random(6000);
        let echo = output(|builder| {
            let (feedback, past) = builder.feedback();
            let sum = builder.source(samples(input.clone())).join(past.then(mul(0.5)), add());
            feedback.close(sum.delay(delay, 2.0));
            sum
        });
        assert_eq!(echo.len(), input.len());
        for (index, x) in input.iter().enumerate() {
            assert_eq!(
                echo[index],
                x + 0.5 * index.checked_sub(delay).map_or(2.0, |past| echo[past])
            );
        }
    }
    assert_eq!(output(|builder| builder.source(samples([1, 2])).delay(2, 9)), [9, 9, 1, 2]);
}

#[test]
fn sources_of_different_rates_keep_their_pace() {
    let builder = Builder::new("test", RATE);
    let slow = builder.source_at(Rate::hz(12_000), samples(0..));
    let sums = collect(builder.source(samples(0..)).then(decimate(4)).join(slow, add()));
    let alone = collect(slow);
    assert_eq!(builder.build().unwrap().advance(14).unwrap(), Flow::Continue);
    assert!(sums.iter().eq([0, 5, 10]) && alone.iter().eq([0, 1, 2]));
}

#[test]
fn mismatched_rates_are_refused_with_names_and_numbers() {
    let error = refusal(|builder| {
        let tone = builder.source(sine(440.0, 1.0));
        collect(tone.join(tone.then(rms(4)), add()));
    });
    assert_eq!(error, "add #3 needs items at 48000 Hz, but rms(4) #2 makes them at 12000 Hz");

    let upstream = Builder::new("capture", RATE);
    let link = upstream.source(sine(440.0, 1.0)).then(decimate(3)).link(64).unwrap();
    assert_eq!(
        refusal(|builder| drop(collect(builder.source(link)))),
        "Link #1: items are needed at 48000 Hz, but decimate(3) #2 of \"capture\" makes them at 16000 Hz"
    );
}

#[test]
fn a_cycle_without_enough_delay_is_refused() {
    let cycle = |delay: Option<usize>, frame| {
        refusal(|builder| {
            let (feedback, past) = builder.feedback();
            let sum =
                builder.source(constant(1.0)).join(past, add()).then(window(Window::Hann, frame));
            feedback.close(delay.map_or(sum, |items| sum.delay(items, 0.0_f32)));
            collect(sum);
        })
    };
    let error = cycle(None, 1);
    assert!(
        error.starts_with("the cycle add #3 -> window(1) #4 -> feedback #1 has too little delay"),
        "{error}"
    );
    assert!(cycle(Some(10), 64).ends_with("window(64) #4 needs 64 items, and only 10 reach it"));
}

#[test]
fn other_mistakes_are_named() {
    fn with<A: tightloop_sched::pipeline::Actor<f32>>(actor: A) -> String {
        refusal(|builder| drop(collect(builder.source(constant(0.0)).then(actor))))
    }
    assert!(with(rms(0)).starts_with("rms(0) #2 works on 0 items at a time"));
    assert!(with(fft(usize::MAX)).contains(&MAX_FRAME.to_string()));
    assert!(with(fft(0)).starts_with("fft(0) #2 works on 0 items"));
    assert!(with(downsample(0)).contains("works on 0 items"));
    assert!(with(fir::<f32, f32>(&[])).starts_with("fir(0) #2: a filter has from 1"));
    assert!(
        with(switch(Param::new(0), Modes::new(abs()).or(rms(2))))
            .ends_with("abs turns 1 items into 1, but rms(2) turns 2 items into 1")
    );
    assert!(with(chain(chain(rms(40_009), abs()), fft(40_013))).contains("at a time"));
    assert_eq!(refusal(|_| {}), "a pipeline needs a sink");
    assert_eq!(
        refusal(|builder| _ = builder.source(impulse(1))),
        "nothing uses the output of impulse #1"
    );
    assert_eq!(
        refusal(|builder| _ = collect(builder.feedback::<u8>().1)),
        "feedback #1 is never closed"
    );
    assert_eq!(
        refusal(|builder| _ = collect(builder.source(sine(f64::NAN, 1.0)))),
        "sine #1: the frequency is NaN"
    );
    let error = refusal(|builder| {
        let (feedback, past) = builder.feedback();
        feedback.close(past.delay(1, 0));
        collect(past);
    });
    assert_eq!(error, "no source feeds feedback #1");
    let error = refusal(|builder| {
        let other = Builder::new("other", RATE);
        collect(builder.source(impulse(1)).join(other.source(impulse(1)), add()));
    });
    assert!(error.contains("another pipeline"));
    let error = refusal(|builder| {
        let source = builder.source(impulse(1));
        let _ = [40_009, 40_013].map(|frame| collect(source.then(rms(frame))));
    });
    assert!(error.contains("repeat only after"), "{error}");
}

#[test]
fn parameters_modes_and_probes_change_while_running() {
    let (gain, mode) = (Param::new(2.0), Param::new(0));
    let builder = Builder::new("test", RATE);
    let scaled = builder.source(constant(1.0)).then(mul(gain.clone()));
    let mut probe = scaled.probe(4).unwrap();
    let modes = Modes::new(mean(2)).or(chain(map(|x: f32| -x), min(2)));
    let items = collect(scaled.then(switch(mode.clone(), modes)));
    let mut pipeline = builder.build().unwrap();

    pipeline.advance(3).unwrap();
    gain.set(5.0);
    mode.set(1);
    pipeline.advance(3).unwrap();
    assert!(items.try_iter().eq([2.0, -5.0, -5.0]));
    let mut latest = [0.0; 8];
    let seen = probe.try_pop_slice(&mut latest).unwrap();
    assert_eq!((seen.missed + seen.value as u64, latest[seen.value - 1]), (6, 5.0));

    probe.set_enabled(false);
    pipeline.advance(2).unwrap();
    assert!(probe.try_pop().is_err());
    drop(probe);
    assert_eq!(pipeline.advance(2).unwrap(), Flow::Continue);
    mode.set(2);
    assert_eq!(
        pipeline.advance(2).unwrap_err().to_string(),
        "Switch #4: there is no mode 2, only 0 to 1"
    );
}

#[test]
fn a_control_stream_picks_the_mode_of_each_frame() {
    let items = output(|builder| {
        let input = builder.source(samples([1.0, 2.0, -3.0, 4.0, -5.0, 6.0, 7.0, 8.0]));
        let choices = input.then(min(2)).then(map(|least: f32| usize::from(least < 0.0)));
        input.join(choices, switch_by(2, Modes::new(mul(10.0)).or(abs())))
    });
    assert_eq!(items, [10.0, 20.0, 3.0, 4.0, 5.0, 6.0, 70.0, 80.0]);
    assert_eq!(
        through(&[1.0; 12], || chain(frames(2, 3, |_: &[f32], y| y.fill(2.0)), mean(2))),
        [2.0; 9]
    );
}

#[test]
fn a_full_ring_delays_samples_and_they_are_made_up() {
    let (writer, mut reader) = spsc::ring(8).unwrap();
    let builder = Builder::new("test", RATE);
    builder.source(samples(0..)).sink(writer);
    let mut pipeline = builder.build().unwrap();
    pipeline.advance(10_000).unwrap();
    for expected in 0..10_000 {
        assert_eq!(reader.try_pop(), Ok(expected));
        pipeline.advance(0).unwrap();
    }
    assert!(reader.is_empty());
    drop(reader);
    assert_eq!(pipeline.advance(1).unwrap(), Flow::Done);
}

#[test]
fn linked_tasks_of_different_rates_lose_nothing() {
    let fast = Builder::new("fast", RATE);
    let link = fast.source(samples(0..4800)).then(decimate(4)).link(16).unwrap();
    let slow = Builder::new("slow", Clock::new(link.rate()).tick_rate(Rate::hz(1000)));
    let stall = |item: i32| {
        thread::sleep(Duration::from_millis(if item == 400 { 30 } else { 0 }));
        item
    };
    let items = collect(slow.source(link).then(map(stall)));
    let running =
        Scheduler::new().task(fast.build().unwrap()).task(slow.build().unwrap()).start().unwrap();
    let start = running.start();
    assert!(running.join().unwrap().iter().all(|task| task.timing.missed == 0));
    assert!(start.elapsed() >= Duration::from_millis(100));
    assert!(items.iter().eq((0..4800).step_by(4)));
}

#[test]
fn arriving_data_drives_a_task_and_a_stop_ends_it() {
    let (mut input, source) = broadcast::ring(4, 1).unwrap();
    let (sink, mut doubled) = spsc::ring(2).unwrap();
    let builder = Builder::new("test", Rate::hz(1));
    builder.source(source).then(mul(2)).sink(sink);
    let running = Scheduler::new().task(builder.build().unwrap().on_data()).start().unwrap();
    for burst in 0..20 {
        thread::sleep(Duration::from_millis(1));
        input.push_all(&[burst; 50]).unwrap();
        thread::sleep(Duration::from_millis(1));
        assert!(doubled.iter().take(50).eq([2 * burst; 50]));
    }
    running.stop().unwrap();
    assert!(doubled.pop().is_err() && input.is_closed());
}
