//! Serde values, through bincode. Nothing else knows of bincode.

use std::fmt::Display;
use std::marker::PhantomData;
use std::ptr;

use bincode::config::{self, Config};
use bincode::de::read::{Reader, SliceReader};
use bincode::enc::write::SizeWriter;
use bincode::error::DecodeError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::message::{bare_name, sealed};
use crate::{Error, MAX_PAYLOAD, Message, Payload};

/// The stack that decoding may use: a quarter of a new thread's, and thousands of levels of nesting.
const MAX_STACK: usize = 512 << 10;

/// The [`Message`] for a serde type, as in `Client<Serde<Query>, Serde<Answer>>`. Calls take and return
/// the `T` itself.
#[derive(Debug)]
pub struct Serde<T>(PhantomData<T>);

/// The limit stops a false length from allocating more than a true one could.
fn format() -> impl Config {
    config::standard().with_fixed_int_encoding().with_limit::<MAX_PAYLOAD>()
}

fn failed(cause: impl Display) -> Error {
    Error::Encoding(cause.to_string().into())
}

impl<T> sealed::Sealed for Serde<T> {}

impl<T: Serialize + DeserializeOwned + 'static> Message for Serde<T> {
    type Value = T;
    type Received<'a> = T;

    fn describe() -> String {
        format!("{} in bincode", bare_name::<T>())
    }

    fn encoded_len(value: &T) -> Result<usize, Error> {
        let mut size = SizeWriter::default();
        bincode::serde::encode_into_writer(value, &mut size, format()).map_err(failed)?;
        Ok(size.bytes_written)
    }

    fn encode(value: &T, bytes: &mut [u8]) -> Result<(), Error> {
        let written = bincode::serde::encode_into_slice(value, bytes, format()).map_err(failed)?;
        if written == bytes.len() { Ok(()) } else { Err(failed("it changed while being encoded")) }
    }

    fn decode(payload: Payload<'_>) -> Result<T, Error> {
        let mut reader = Shallow { bytes: SliceReader::new(&payload), base: stack_position() };
        let value = bincode::serde::decode_from_reader(&mut reader, format()).map_err(failed)?;
        reader.bytes.peek_read(1).map_or(Ok(value), |_| Err(failed("bytes are left over")))
    }
}

/// Fails before a deeply nested value overflows the stack, which bincode itself would let it do.
struct Shallow<'a> {
    bytes: SliceReader<'a>,
    base: usize,
}

#[inline]
fn stack_position() -> usize {
    let local = 0_u8;
    ptr::from_ref(&local).addr()
}

impl Reader for Shallow<'_> {
    #[inline]
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), DecodeError> {
        if self.base.abs_diff(stack_position()) > MAX_STACK {
            return Err(DecodeError::Other("it is nested too deeply"));
        }
        self.bytes.read(bytes)
    }
}
