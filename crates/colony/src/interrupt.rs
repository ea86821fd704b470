//! Ctrl-C and its relatives, SIGTERM and SIGHUP.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

/// What a shell reports for a program that Ctrl-C has ended.
pub const EXIT_CODE: u8 = 130;

/// Makes the first signal raise the returned flag, so that the program can finish in good order. A
/// second one ends it at once.
pub fn catch() -> Result<&'static AtomicBool> {
    static CAUGHT: AtomicBool = AtomicBool::new(false);
    ctrlc::set_handler(|| {
        if CAUGHT.swap(true, Ordering::Relaxed) {
            std::process::exit(EXIT_CODE.into());
        }
    })?;
    Ok(&CAUGHT)
}
