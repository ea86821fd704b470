//! Channels, select and nurseries.

#[cfg(any(test, not(tightloop_loom)))]
mod biased;
mod budget;
pub mod channel;
mod lock;
mod select;
mod waiters;

pub use select::Select;
#[doc(hidden)]
pub use select::support as __select_support;
pub use tightloop_sync::Wait;
