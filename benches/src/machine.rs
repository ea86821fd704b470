//! Cores, CPU time and memory.

use std::fs;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use core_affinity::CoreId;
use rustix::time::{ClockId, clock_gettime};

/// Holds the calling thread, and the threads and processes that it starts, to the `index`th core
/// (wrapping round) of those that the first caller was allowed.
pub fn pin(index: usize) {
    static CORES: LazyLock<Vec<CoreId>> =
        LazyLock::new(|| core_affinity::get_core_ids().expect("the cores can be listed"));
    assert!(core_affinity::set_for_current(CORES[index % CORES.len()]), "pinning was refused");
}

/// Runs `work`, and all that it starts, on one core.
pub fn on_one_core<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            pin(0);
            work()
        });
        worker.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

/// The CPU time that this process has used, on all of its threads.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}

/// The CPU time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("CPU time is not negative")
}

/// The bytes of this process that are in memory.
pub fn resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("memory rows need Linux's /proc");
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    1024 * kib.and_then(|kib| kib.trim().parse::<u64>().ok()).expect("the status has VmRSS")
}
