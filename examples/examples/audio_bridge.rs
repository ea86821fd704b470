//! A 48 kHz producer thread feeds a pipeline, which feeds a tokio task. The task stalls, and every
//! sample still arrives.
//!
//! `cargo run --release -p tightloop-examples --example audio_bridge`

use std::thread;
use std::time::Duration;

use anyhow::ensure;
use tightloop::ring::spsc;
use tightloop::sched::actors::mul;
use tightloop::sched::pipeline::Builder;
use tightloop::sched::{Clock, Overrun, Rate, Scheduler, Timer};

const RATE: Rate = Rate::hz(48_000);
const SAMPLES: usize = 48_000;
const CALLBACK: usize = 64;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // A sound card cannot wait, so its ring must outlast the longest stall behind it.
    let (mut microphone, captured) = spsc::ring(SAMPLES)?;
    let (processed, mut consumer) = spsc::ring(256)?;

    let amplifier = Builder::new("amplifier", RATE);
    amplifier.source(captured).then(mul(2.0)).sink(processed);
    let running = Scheduler::new().task(amplifier.build()?.on_data()).start()?;

    let callbacks = Clock::new(RATE).tick_rate(Rate::ratio(48_000, CALLBACK as u64));
    let timer = Timer::new(callbacks.overrun(Overrun::Backlog))?;
    let sound_card = thread::spawn(move || {
        let refused = timer.take(SAMPLES / CALLBACK).map(|tick| {
            let first = tick.index as usize * CALLBACK;
            let block: [f32; CALLBACK] = std::array::from_fn(|index| (first + index) as f32);
            CALLBACK - microphone.try_push_slice(&block).unwrap_or(0)
        });
        refused.sum::<usize>()
    });

    let mut received = 0;
    while let Ok(sample) = consumer.pop_async().await {
        ensure!(sample == 2.0 * received as f32, "sample {received} is {sample}");
        received += 1;
        if received == SAMPLES / 4 {
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }
    running.join()?;
    let refused = sound_card.join().expect("the producer does not panic");
    println!("{SAMPLES} produced, {received} received in order, {refused} refused");
    Ok(())
}
