//! The one module that knows bincode: standard configuration, so little-endian variable-length
//! integers.

use bincode::config::{self, Config};
use serde::{Deserialize, Serialize};

/// No single value is anywhere near this long. Lists are read an item at a time.
const VALUE_LIMIT: usize = 4096;

fn configuration() -> impl Config {
    config::standard().with_limit::<VALUE_LIMIT>()
}

/// Appends `value` to `out`.
#[inline]
pub(crate) fn put(out: &mut Vec<u8>, value: &impl Serialize) {
    bincode::serde::encode_into_std_write(value, out, configuration())
        .expect("plain data always encodes, and a vector takes any amount");
}

/// What is wrong with some bytes.
#[derive(Debug)]
pub(crate) struct Malformed(pub String);

impl From<&str> for Malformed {
    fn from(cause: &str) -> Self {
        Self(cause.to_owned())
    }
}

/// Fails with `cause` unless `condition` holds.
#[inline]
pub(crate) fn ensure(condition: bool, cause: &str) -> Result<(), Malformed> {
    if condition { Ok(()) } else { Err(cause.into()) }
}

/// The unread part of some bytes. It allocates nothing, whatever lengths they claim.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn get<T: Deserialize<'a>>(&mut self) -> Result<T, Malformed> {
        let (value, used) = bincode::serde::borrow_decode_from_slice(self.0, configuration())
            .map_err(|error| match error {
                bincode::error::DecodeError::OtherString(cause) => Malformed(cause),
                bincode::error::DecodeError::UnexpectedEnd { .. } => "it ends too soon".into(),
                _ => "a value in it cannot be decoded".into(),
            })?;
        self.0 = &self.0[used..];
        Ok(value)
    }

    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or_else(|| "it ends too soon".into())
    }

    pub fn finish(self) -> Result<(), Malformed> {
        ensure(self.0.is_empty(), "it has extra bytes at the end")
    }
}
