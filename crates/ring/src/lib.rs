//! Lock-free rings with one writer.
//!
//! | Ring | Readers | Items | A slow reader |
//! |---|---|---|---|
//! | [`spsc`] | one | any `T: Send` | holds the writer back |
//! | [`broadcast`] | many, each sees every item | any `T: Send + Sync` | holds the writer back |
//! | [`overwrite`] | many | plain data | is skipped forward, and told how far |
//!
//! # Guarantees
//!
//! - Items arrive in order, and each is visible as soon as the call that wrote it returns.
//! - After creation nothing allocates or locks, and the memory is already paged in. Every `try_` call
//!   also never blocks, even with the other side asleep, so it is safe in an audio callback.
//! - When the writer goes, readers get the rest and then [`Error::Closed`]. When the last reader goes,
//!   the next write fails and hands its value back.
//! - Every item is dropped exactly once, also when a destructor panics.
//!
//! ```
//! let (mut writer, mut reader) = tightloop_ring::spsc::ring::<u64>(1024)?;
//! std::thread::spawn(move || (1..=100).try_for_each(|n| writer.push(n)));
//!
//! let mut sum = 0;
//! while let Ok(filled) = reader.peek(1..) {
//!     sum += filled.iter().sum::<u64>();
//!     filled.consume_all();
//! }
//! assert_eq!(sum, 5050);
//! # Ok::<(), tightloop_ring::CreateError>(())
//! ```

pub mod broadcast;
mod buffer;
mod bytes;
mod error;
mod flavor;
mod hub;
pub mod overwrite;
mod reader;
mod shared;
mod slots;
pub mod spsc;
mod wait;
mod window;
mod writer;

pub use error::{CreateError, Error, PushError, TooManyReaders};
pub use flavor::{Broadcast, Flavor, Spsc, Take};
pub use reader::Reader;
pub use slots::{Amount, Filled, Vacant};
pub use tightloop_sync::Wait;
pub use wait::{Readable, wait_any, wait_any_timeout};
pub use window::Stats;
pub use writer::Writer;

/// The largest buffer, in bytes and in items.
pub const MAX_BYTES: u64 = 8 << 30;
/// The most readers that a ring can be made for.
pub const MAX_READERS: usize = 4096;
