//! The pipeline examples.

#![cfg(feature = "sched")]

use std::f32::consts::TAU;

use hound::{SampleFormat, WavSpec, WavWriter};
use tightloop_examples::{example, printed};

#[test]
fn every_sample_crosses_the_audio_bridge() {
    let text = printed(&mut example("audio_bridge"));
    assert_eq!(text, "48000 produced, 48000 received in order, 0 refused\n");
}

#[test]
fn the_spectrum_of_the_generator_peaks_at_its_tone() {
    let text = printed(&mut example("spectrum"));
    assert!(text.contains("peak   1500 Hz   -6.") && text.contains("0 missed"), "{text}");
}

#[test]
fn the_spectrum_of_a_file_peaks_at_its_tone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let spec = WavSpec {
        channels: 2,
        sample_rate: 32_000,
        bits_per_sample: 16,
        sample_format: SampleFormat::Int,
    };
    let mut wav = WavWriter::create(file.path(), spec).unwrap();
    for index in 0..2 * 8000 {
        wav.write_sample((3277.0 * (TAU * (index / 2) as f32 / 32.0).sin()) as i16).unwrap();
    }
    wav.finalize().unwrap();
    let text = printed(example("spectrum").arg(file.path()));
    assert!(text.contains("peak   1000 Hz  -20.0 dB"), "{text}");

    std::fs::write(file.path(), "not a recording").unwrap();
    let output = example("spectrum").arg(file.path()).output().unwrap();
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("no RIFF tag")
    );
}
