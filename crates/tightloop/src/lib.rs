//! Move data between threads, tasks, processes and machines, fast and on time.

#[cfg(feature = "grid")]
pub use tightloop_grid as grid;
#[cfg(feature = "net")]
pub use tightloop_net as net;
#[cfg(feature = "ring")]
pub use tightloop_ring as ring;
#[cfg(feature = "sched")]
pub use tightloop_sched as sched;
#[cfg(feature = "shm")]
pub use tightloop_shm as shm;
pub use tightloop_sync as sync;
#[cfg(feature = "task")]
pub use tightloop_task as task;
