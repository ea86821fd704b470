//! Received bytes.

use std::borrow::Borrow;
use std::ops::Deref;
use std::{fmt, io, slice};

use bytemuck::cast_slice;

use crate::client::Claim;
use crate::protocol::Inline;

/// The bytes of a message, aligned to 8. Between one user's processes, those longer than 56 are read in
/// place, and a reply keeps its slot until it is dropped.
pub struct Payload<'a> {
    len: usize,
    place: Place,
    /// A request's slot is kept by its responder instead.
    _claim: Option<Claim<'a>>,
}

enum Place {
    Inline(Inline),
    Lent(*const u8),
    Copied(Vec<u64>),
}

// SAFETY: a lent pointer stands for a `&[u8]`.
unsafe impl Send for Payload<'_> {}
// SAFETY: as above.
unsafe impl Sync for Payload<'_> {}

impl<'a> Payload<'a> {
    #[inline]
    pub(crate) fn inline(words: Inline, len: usize) -> Self {
        Self { len, place: Place::Inline(words), _claim: None }
    }

    /// # Safety
    ///
    /// The `len` bytes at `start` stay mapped, and this process leaves them alone, while this lives.
    #[inline]
    pub(crate) unsafe fn lent(start: *const u8, len: usize) -> Self {
        Self { len, place: Place::Lent(start), _claim: None }
    }

    /// # Safety
    ///
    /// The `len` bytes at `start` are mapped. They may be changing.
    pub(crate) unsafe fn copied(start: *const u8, len: usize) -> io::Result<Self> {
        let (mut words, count) = (Vec::<u64>::new(), len.div_ceil(8));
        words.try_reserve_exact(count)?;
        // SAFETY: there is room for `count` words, and these two writes cover them. Any bits are valid.
        unsafe {
            words.as_mut_ptr().add(len / 8).write_bytes(0, count - len / 8);
            start.copy_to_nonoverlapping(words.as_mut_ptr().cast(), len);
            words.set_len(count);
        }
        Ok(Self { len, place: Place::Copied(words), _claim: None })
    }

    /// Keeps `claim` for as long as the bytes need it.
    #[inline]
    pub(crate) fn keeping(mut self, claim: Claim<'a>) -> Self {
        if let Place::Lent(_) = self.place {
            self._claim = Some(claim);
        }
        self
    }
}

impl Deref for Payload<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.place {
            Place::Inline(words) => &cast_slice(words)[..self.len],
            Place::Copied(words) => &cast_slice(words)[..self.len],
            // SAFETY: as the caller of `lent` promised; and the peer, being our own user, is trusted
            // to leave them alone too.
            &Place::Lent(start) => unsafe { slice::from_raw_parts(start, self.len) },
        }
    }
}

impl AsRef<[u8]> for Payload<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Payload<'_> {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl<T: AsRef<[u8]> + ?Sized> PartialEq<T> for Payload<'_> {
    fn eq(&self, other: &T) -> bool {
        **self == *other.as_ref()
    }
}

impl fmt::Debug for Payload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
