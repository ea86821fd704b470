//! Each actor against a reference in double precision.

use std::f64::consts::TAU;

use num_complex::Complex64;
use tightloop_sched::actors::*;
use tightloop_sched::pipeline::{Join, Source};

use crate::support::{output, random, through};

fn widen(item: impl Into<Complex32>) -> Complex64 {
    let item = item.into();
    Complex64::new(item.re.into(), item.im.into())
}

#[track_caller]
fn assert_close<T: Into<Complex32>, R: Into<Complex64>>(
    found: Vec<T>,
    expected: impl IntoIterator<Item = R>,
    tolerance: f64,
) {
    let expected: Vec<_> = expected.into_iter().map(R::into).collect();
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.into_iter().map(widen).zip(expected).enumerate() {
        assert!((found - expected).norm() <= tolerance, "item {index} is {found}, not {expected}");
    }
}

fn complex(len: usize) -> Vec<Complex32> {
    bytemuck::cast_slice(&random(2 * len)).to_vec()
}

fn generated<S: Source<Output = f32>>(items: u64, source: impl Fn() -> S) -> Vec<f32> {
    output(|builder| builder.source(take(items, source())))
}

#[test]
fn waves_follow_the_sample_index() {
    // A period of 48 items puts edges exactly on items.
    for hertz in [1000_u64, 441, 30_001] {
        let phases = || (0..3000).map(|index| (index * hertz % 48_000) as f64 / 48_000.0);
        let check = |found, shape: fn(f64) -> f64| {
            assert_close(found, phases().map(|at| 2.0 * shape(at)), 1e-6)
        };
        let hertz = hertz as f64;
        check(generated(3000, || sine(hertz, 2.0)), |at| (TAU * at).sin());
        check(generated(3000, || square(hertz, 2.0)), |at| if at < 0.5 { 1.0 } else { -1.0 });
        check(generated(3000, || sawtooth(hertz, 2.0)), |at| 2.0 * at - 1.0);
        check(generated(3000, || triangle(hertz, 2.0)), |at| (4.0 * at - 2.0).abs() - 1.0);
    }
    assert_eq!(generated(3, || constant(1.5)), [1.5; 3]);
    assert_eq!(generated(7, || impulse(3)), [1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0]);
    assert_eq!(generated(3, || impulse(0)), [1.0, 0.0, 0.0]);
}

#[test]
fn noise_is_uniform_white_and_seeded() {
    let items = generated(20_000, || noise(2.0, 1));
    for quarter in [-2.0..-1.0, -1.0..0.0, 0.0..1.0, 1.0..2.0] {
        assert!(
            (4700..5300).contains(&items.iter().filter(|item| quarter.contains(*item)).count())
        );
    }
    let correlation = items.windows(2).map(|pair| pair[0] * pair[1]).sum::<f32>() / 20_000.0;
    assert!(correlation.abs() < 0.05);
    assert_ne!(generated(8, || noise(2.0, 2)), items[..8]);
}

#[test]
fn arithmetic_is_item_by_item() {
    let (reals, complexes) = (random(301), complex(301));
    let wide = || reals.iter().map(|&x| f64::from(x));
    let wide_complexes = || complexes.iter().copied().map(widen);
    assert_close(through(&reals, || mul(0.3)), wide().map(|x| x * 0.3), 1e-7);
    assert_close(through(&reals, abs), wide().map(f64::abs), 0.0);
    assert_close(through(&reals, || chain(abs(), sqrt())), wide().map(|x| x.abs().sqrt()), 1e-7);
    assert_eq!(through(&[0.4, 0.5, 0.6, f32::NAN], || threshold(0.5)), [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(through(&[i16::MIN, 7], convert::<i16, f32>), [-32768.0, 7.0]);
    let gain = Complex32::new(0.5, -2.0);
    assert_close(
        through(&complexes, || mul(gain)),
        wide_complexes().map(|z| z * widen(gain)),
        1e-6,
    );
    assert_close(through(&complexes, mag), wide_complexes().map(Complex64::norm), 1e-7);
    assert_close(through(&complexes, c2r), wide_complexes().map(Complex64::norm), 1e-7);
    assert_close(through(&complexes, real), wide_complexes().map(|z| z.re), 0.0);
    assert_eq!(
        through(&[Complex32::new(0.0, 1e30), Complex32::new(1e-30, 0.0)], mag),
        [1e30, 1e-30]
    );
}

#[test]
fn two_inputs_pair_up() {
    fn joined<J: Join<f32, f32, Output = f32>>(actor: impl Fn() -> J) -> String {
        let items = output(|builder| {
            let second = builder.source(samples([2.0, 0.0, -4.0, 9.0]));
            builder.source(samples([1.0, 3.0, 6.0])).join(second, actor())
        });
        format!("{items:?}")
    }
    assert_eq!(joined(add), "[3.0, 3.0, 2.0]");
    assert_eq!(joined(sub), "[-1.0, 3.0, 10.0]");
    assert_eq!(joined(product), "[2.0, 0.0, -24.0]");
    assert_eq!(joined(div), "[0.5, NaN, -1.5]");
    assert_eq!(joined(|| zip(f32::max)), "[2.0, 3.0, 6.0]");
}

#[test]
fn reductions_take_whole_frames() {
    for frame in [1, 2, 3, 4, 5, 6, 16, 17, 32, 64, 100, 128, 4500] {
        let input = random((frame * 70).min(10_000) + frame / 2);
        let each = |reduce: fn(Vec<f64>) -> f64| {
            input
                .chunks_exact(frame)
                .map(move |frame| reduce(frame.iter().map(|&x| x.into()).collect()))
        };
        assert_close(
            through(&input, || mean(frame)),
            each(|x| x.iter().sum::<f64>() / x.len() as f64),
            1e-6,
        );
        let root = |x: Vec<f64>| (x.iter().map(|x| x * x).sum::<f64>() / x.len() as f64).sqrt();
        assert_close(through(&input, || rms(frame)), each(root), 1e-6);
        assert_close(
            through(&input, || min(frame)),
            each(|x| x.into_iter().fold(9.0, f64::min)),
            0.0,
        );
        assert_close(
            through(&input, || max(frame)),
            each(|x| x.into_iter().fold(-9.0, f64::max)),
            0.0,
        );
        assert_close(through(&input, || decimate(frame)), each(|x| x[0]), 0.0);
    }
    assert_eq!(through(&[f32::NAN, 2.0, 1.0, f32::NAN], || max(2)), [2.0, 1.0]);
}

fn convolved<T: Copy + Into<Complex32>, C: Copy + Into<Complex32>>(
    input: &[T],
    taps: &[C],
    factor: usize,
) -> Vec<Complex64> {
    let at = |index: usize| {
        input[..=index].iter().rev().zip(taps).map(|(&x, &tap)| widen(x) * widen(tap)).sum()
    };
    (0..input.len() / factor).map(|output| at(output * factor)).collect()
}

#[test]
fn filters_keep_their_history() {
    let decimating = [(1, 2), (16, 3), (17, 5), (40, 1100), (1100, 50)];
    for (len, factor) in [1, 5, 8, 11, 16, 29, 37].map(|len| (len, 1)).into_iter().chain(decimating)
    {
        let (reals, complexes, taps, complex_taps) =
            (random(2300), complex(2300), random(len), complex(len));
        assert_close(
            through(&reals, || fir_decimate(&taps, factor)),
            convolved(&reals, &taps, factor),
            1e-4,
        );
        let expected = convolved(&complexes, &taps, factor);
        assert_close(through(&complexes, || fir_decimate(&taps, factor)), expected, 1e-4);
        let expected = convolved(&complexes, &complex_taps, factor);
        assert_close(through(&complexes, || fir_decimate(&complex_taps, factor)), expected, 1e-4);
    }
}

#[test]
fn a_nan_spoils_only_the_outputs_that_it_reaches() {
    let mut input = vec![1.0; 3000];
    input[100] = f32::NAN;
    let spoilt = |factor| {
        through(&input, || fir_decimate(&[1.0; 4], factor)).iter().filter(|y| y.is_nan()).count()
    };
    assert_eq!((spoilt(1), spoilt(2)), (4, 2));
}

#[test]
fn downsampling_keeps_the_band_and_removes_aliases() {
    let gain = |hertz: f64| {
        let levels = output(|builder| {
            builder.source(take(4800, sine(hertz, 1.0))).then(downsample(4)).then(rms(600))
        });
        levels[1] * 2_f32.sqrt()
    };
    assert!((gain(500.0) - 1.0).abs() < 0.001 && (gain(3900.0) - 1.0).abs() < 0.001);
    assert!([6020.0, 6200.0, 9000.0].into_iter().all(|hertz| 20.0 * gain(hertz).log10() < -70.0));
}

fn transformed<T: Copy + Into<Complex32>>(input: &[T], len: usize) -> Vec<Complex64> {
    let turns: Vec<_> =
        (0..len).map(|step| Complex64::cis(-TAU * step as f64 / len as f64)).collect();
    let bin = |frame: &[T], k: usize| (0..len).map(|n| widen(frame[n]) * turns[k * n % len]).sum();
    input.chunks_exact(len).flat_map(|frame| (0..len).map(move |k| bin(frame, k))).collect()
}

#[test]
fn transforms_match_the_definition_and_invert() {
    for len in [1, 2, 7, 12, 64, 100, 256] {
        let (reals, complexes) = (random(3 * len), complex(3 * len));
        assert_close(through(&reals, || fft(len)), transformed(&reals, len), 2e-5);
        assert_close(through(&complexes, || fft(len)), transformed(&complexes, len), 2e-5);
        assert_close(
            through(&reals, || chain(fft(len), ifft(len))),
            reals.iter().copied().map(widen),
            2e-6,
        );
    }
}

#[test]
fn windows_have_their_textbook_values() {
    for (shape, edge, quarter) in
        [(Window::Hann, 0.0, 0.5), (Window::Hamming, 0.08, 0.54), (Window::Blackman, 0.0, 0.34)]
    {
        let weights = [edge, quarter, 1.0, quarter].repeat(2);
        assert_close(through(&[1.0_f32; 8], || window(shape, 4)), weights.clone(), 1e-7);
        assert_close(through(&[Complex32::ONE; 8], || window(shape, 4)), weights, 1e-7);
    }
}
