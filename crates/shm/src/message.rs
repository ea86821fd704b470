//! What a call can carry.

use std::any::type_name;
use std::borrow::Borrow;

use bytemuck::{Pod, bytes_of, try_pod_read_unaligned};

use crate::{Error, Payload};

pub(crate) mod sealed {
    /// Sealed because a request's [`Payload`](crate::Payload) must not outlive the request.
    pub trait Sealed {}
}

/// The type of a request or a reply: `[u8]`, any plain-data type ([`Pod`]), or `Serde<T>`.
///
/// Client and server must agree on each type's name, without its module, and on a plain type's size.
pub trait Message: sealed::Sealed + 'static {
    /// What is sent.
    type Value: ?Sized;
    /// What a call returns: a [`Payload`] for bytes, and otherwise the value.
    type Received<'a>: Borrow<Self::Value>;

    #[doc(hidden)]
    fn describe() -> String;

    #[doc(hidden)]
    fn encoded_len(value: &Self::Value) -> Result<usize, Error>;

    #[doc(hidden)]
    fn encode(value: &Self::Value, bytes: &mut [u8]) -> Result<(), Error>;

    #[doc(hidden)]
    fn decode(payload: Payload<'_>) -> Result<Self::Received<'_>, Error>;
}

/// `Vec<Point>` for `alloc::vec::Vec<app::Point>`, since two programs seldom share their modules.
pub(crate) fn bare_name<T>() -> String {
    let words = type_name::<T>().split_inclusive(|c: char| !(c.is_alphanumeric() || c == '_'));
    words.filter(|word| !word.ends_with(':')).collect()
}

impl sealed::Sealed for [u8] {}

impl Message for [u8] {
    type Value = [u8];
    type Received<'a> = Payload<'a>;

    fn describe() -> String {
        "bytes".into()
    }

    #[inline(always)]
    fn encoded_len(value: &[u8]) -> Result<usize, Error> {
        Ok(value.len())
    }

    #[inline(always)]
    fn encode(value: &[u8], bytes: &mut [u8]) -> Result<(), Error> {
        bytes.copy_from_slice(value);
        Ok(())
    }

    #[inline(always)]
    fn decode(payload: Payload<'_>) -> Result<Payload<'_>, Error> {
        Ok(payload)
    }
}

impl<T: Pod> sealed::Sealed for T {}

impl<T: Pod> Message for T {
    type Value = T;
    type Received<'a> = T;

    fn describe() -> String {
        format!("{} of {} bytes", bare_name::<T>(), size_of::<T>())
    }

    #[inline(always)]
    fn encoded_len(_: &T) -> Result<usize, Error> {
        Ok(size_of::<T>())
    }

    #[inline(always)]
    fn encode(value: &T, bytes: &mut [u8]) -> Result<(), Error> {
        <[u8]>::encode(bytes_of(value), bytes)
    }

    #[inline(always)]
    fn decode(payload: Payload<'_>) -> Result<T, Error> {
        let wrong_size = |_| Error::Encoding("its size is not its type's".into());
        try_pod_read_unaligned(&payload).map_err(wrong_size)
    }
}

/// A user's writer, in the form of [`Message::encode`].
#[inline(always)]
pub(crate) fn infallible(
    write: impl FnOnce(&mut [u8]),
) -> impl FnOnce(&mut [u8]) -> Result<(), Error> {
    |bytes| {
        write(bytes);
        Ok(())
    }
}
