//! Channels, select and nurseries.

mod budget;
pub mod channel;
mod lock;
mod machine;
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
