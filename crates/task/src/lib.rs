//! Channels, select and nurseries.

#[cfg(any(test, not(tightloop_loom)))]
mod biased;
mod budget;
pub mod channel;
mod lock;
#[cfg(feature = "tokio")]
pub mod nursery;
mod select;
mod waiters;

#[cfg(feature = "tokio")]
pub use nursery::{Nursery, nursery};
pub use select::Select;
#[doc(hidden)]
pub use select::support as __select_support;
pub use tightloop_sync::Wait;
