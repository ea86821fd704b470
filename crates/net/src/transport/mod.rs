//! What carries bytes: kernel streams, and rings in memory.

mod memory;
mod parcels;
mod pipe;
mod ring;
mod stream;

pub(crate) use memory::Pages;
pub(crate) use pipe::{Doorbell, Pipe, Sink, Source};
pub(crate) use ring::{Memory, Writer};
pub(crate) use stream::Stream;
#[cfg(not(target_os = "linux"))]
pub(crate) use stream::either;
