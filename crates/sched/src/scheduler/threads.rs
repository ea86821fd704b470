//! Where and how urgently a thread runs.

use std::io;

use core_affinity::CoreId;

use crate::Error;

/// The cores that an affinity mask can name.
const CORES: usize = if cfg!(target_os = "linux") { 1024 } else { usize::BITS as usize };

/// The settings of a thread that the scheduler starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Thread {
    core: Option<usize>,
    priority: Option<u8>,
}

impl Thread {
    /// An ordinary thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// Holds the thread to one core.
    pub fn pin(self, core: usize) -> Self {
        Self { core: Some(core), ..self }
    }

    /// Runs the thread ahead of all ordinary ones (`SCHED_FIFO`), at a priority from 1 to 99.
    pub fn real_time(self, priority: u8) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Applies the settings to the calling thread.
    pub(super) fn apply(self, name: &str) -> Result<(), Error> {
        if let Some(core) = self.core
            && !(core < CORES && core_affinity::set_for_current(CoreId { id: core }))
        {
            return Err(Error::Pin { thread: name.into(), core });
        }
        self.priority.map_or(Ok(()), |priority| {
            let refused = |source| Error::RealTime { thread: name.into(), priority, source };
            set_real_time(priority).map_err(refused)
        })
    }
}

#[cfg(unix)]
fn set_real_time(priority: u8) -> io::Result<()> {
    // SAFETY: the struct holds only integers, some of them private on some systems.
    let mut parameters: libc::sched_param = unsafe { std::mem::zeroed() };
    parameters.sched_priority = priority.into();
    // SAFETY: the thread is the calling one, and the pointer is valid for the call.
    match unsafe {
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_FIFO, &parameters)
    } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

#[cfg(not(unix))]
fn set_real_time(_: u8) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
