//! What a scheduler's threads tell its owner: statistics, and the first failure.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::TaskStats;
use crate::{BoxError, Error, Stopper};

#[derive(Debug)]
pub(super) struct Board {
    pub(super) stopper: Stopper,
    pub(super) tasks: Vec<Mutex<TaskStats>>,
    pub(super) failure: Mutex<Option<Error>>,
}

impl Board {
    /// Runs some of task `number`'s code. If that fails or panics, everything stops.
    pub(super) fn guard<T>(
        &self,
        number: usize,
        code: impl FnOnce() -> Result<T, BoxError>,
    ) -> Option<T> {
        let name = || lock(&self.tasks[number]).name.clone();
        let error = match catch_unwind(AssertUnwindSafe(code)) {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(source)) => Error::Failed { task: name(), source },
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or_else(|| panic.downcast_ref().copied());
                Error::Panicked { task: name(), message: text.unwrap_or("(not text)").into() }
            }
        };
        lock(&self.failure).get_or_insert(error);
        self.stopper.stop();
        None
    }
}

/// No code of a task runs under these locks, so poison means nothing.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
