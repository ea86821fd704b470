//! Waiting on several channels at once: [`select!`](crate::select),
//! [`select_async!`](crate::select_async), and [`Select`] for a list made at run time.

mod arms;
mod driver;
mod list;
mod macros;
mod turn;

pub use list::Select;

/// What the macros expand to. Not a public interface.
pub mod support {
    pub use super::arms::{Either, RecvArm, SendArm, send};
    pub use super::driver::Driver;
    pub use super::turn::{InOrder, Turn};
}
