//! Ready-made sources, actors and sinks, vectorised for the processor that they run on.
//!
//! | Kind | Actors |
//! |---|---|
//! | Sources | [`constant`], [`sine`], [`square`], [`sawtooth`], [`triangle`], [`noise`], [`impulse`], [`samples`], [`take`] |
//! | Arithmetic | [`mul`], [`abs`], [`sqrt`], [`threshold`], [`convert`], [`mag`], [`c2r`], [`real`] |
//! | Two inputs | [`add`], [`sub`], [`product`], [`div`] |
//! | Frame to one | [`mean`], [`rms`], [`min`], [`max`], [`decimate`] |
//! | Filters | [`fir`], [`fir_decimate`], [`downsample`], and [`lowpass`] for taps |
//! | Spectra | [`window`], [`fft`], [`ifft`] |
//! | Files | [`read_raw`], [`write_raw`], [`read_text`], [`write_text`] |
//! | Closures | [`map`], [`zip`], [`frames`], [`for_each`] |
//! | Composition | [`chain`], [`switch`], [`switch_by`] |
//!
//! The ends of rings are sources and sinks as they are.

/// Runs a block, with `$simd` as the token of the best instruction set, compiled once for each set.
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}

mod arithmetic;
mod closures;
mod compose;
mod fft;
mod filter;
mod raw;
mod reduce;
mod sources;
mod text;
mod windows;

pub use arithmetic::{abs, add, c2r, convert, div, mag, mul, product, real, sqrt, sub, threshold};
pub use closures::{for_each, frames, map, zip};
pub use compose::{Modes, chain, switch, switch_by};
pub use fft::{Fft, fft, ifft};
pub use filter::{Fir, Signal, downsample, fir, fir_decimate, lowpass};
pub use num_complex::Complex32;
pub use raw::{read_raw, write_raw};
pub use reduce::{decimate, max, mean, min, rms};
pub use sources::{constant, impulse, noise, samples, sawtooth, sine, square, take, triangle};
pub use text::{read_text, write_text, write_text_with};
pub use windows::{Window, window};
