//! Move data between threads, tasks, processes and machines, fast and on time.
//!
//! Each module is a crate of its own, behind a feature of the same name, and opens with its guarantees.
//!
//! | Feature | What it adds |
//! |---|---|
//! | `ring` (default) | Lock-free SPSC, broadcast and overwriting rings |
//! | `task` (default) | Channels and select, and with `tokio` nurseries |
//! | `sched` | A precise timer, clocked tasks and signal pipelines |
//! | `shm` | Calls between processes through shared memory, on Linux |
//! | `net` | ZeroMQ sockets over tcp, ipc and inproc |
//! | `grid` | The colony simulation |
//! | `tokio` | The parts of the above that need tokio |
//! | `serde` | serde messages for `shm` |
//! | `full` | Everything |
//!
//! # Guarantees
//!
//! - The safe API is sound for any safe caller, panics and `mem::forget` included.
//! - Under default settings nothing is lost in silence, and an idle waiter uses no CPU.
//! - A call that can wait is named `x`, and comes as `try_x`, `x_timeout` and `x_async` too.
//! - With `--cfg tightloop_loom`, rings and channels are built on loom, so that you can model-check
//!   your own code over them. See [`sync::shim`].
//!
//! ```
//! # #[cfg(feature = "task")] {
//! let (sender, receiver) = tightloop::task::channel::bounded(16);
//! std::thread::spawn(move || (1..=100).try_for_each(|n| sender.send(n)));
//! assert_eq!(receiver.iter().sum::<u32>(), 5050);
//! # }
//! ```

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
