//! Progress on standard error: a bar on a terminal, a line a step elsewhere.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::table::printable;

#[derive(Debug)]
pub struct Progress(ProgressBar);

impl Progress {
    /// A job of at least `steps` steps.
    pub fn new(steps: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(steps as u64).with_style(style.expect("the template is valid"));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    /// Announces the step that is starting.
    pub fn step(&self, what: &str) {
        self.0.inc(1);
        let (step, steps) =
            (self.0.position(), self.0.position().max(self.0.length().unwrap_or(0)));
        self.0.set_length(steps);
        if self.0.is_hidden() {
            eprintln!("[{step}/{steps}] {}", printable(what));
        }
        self.0.set_message(printable(what));
    }

    /// Prints a line that stays.
    pub fn note(&self, line: &str) {
        self.0.suspend(|| eprintln!("{line}"));
    }
}
