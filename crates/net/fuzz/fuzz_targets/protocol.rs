//! The decoder and the three handshakes: `cargo +nightly fuzz run protocol`, in `crates/net`.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tightloop_net::fuzz::run(input));
