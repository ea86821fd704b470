//! Received bytes.

use std::borrow::Borrow;
use std::ops::Deref;
use std::{fmt, io, ptr, slice};

use bytemuck::cast_slice;

use crate::client::Claim;
use crate::protocol::Inline;

/// The bytes of a message, aligned to 8. Between one user's processes, those longer than 56 are read in
/// place, and a reply keeps its slot until it is dropped.
pub struct Payload<'a> {
    len: usize,
    /// Null if the bytes are in `inline`. Plain fields are cheaper to move than an enum of places.
    start: *const u8,
    inline: Inline,
    _copy: Option<Box<Copied>>,
    /// A request's slot is kept by its responder instead.
    _claim: Option<Claim<'a>>,
}

pub(crate) struct Copied(Vec<u64>);

// SAFETY: `start` stands for a `&[u8]`.
unsafe impl Send for Payload<'_> {}
// SAFETY: as above.
unsafe impl Sync for Payload<'_> {}

impl<'a> Payload<'a> {
    #[inline(always)]
    pub(crate) fn inline(inline: Inline, len: usize) -> Self {
        Self { len, start: ptr::null(), inline, _copy: None, _claim: None }
    }

    /// # Safety
    ///
    /// The `len` bytes at `start` stay mapped, and this process leaves them alone, while this is read.
    #[inline(always)]
    pub(crate) unsafe fn lent(start: *const u8, len: usize, claim: Option<Claim<'a>>) -> Self {
        Self { len, start, inline: Inline::default(), _copy: None, _claim: claim }
    }

    #[inline(always)]
    pub(crate) fn owned(copy: Box<Copied>, len: usize) -> Self {
        let start = cast_slice::<u64, u8>(&copy.0)[..len].as_ptr();
        Self { len, start, inline: Inline::default(), _copy: Some(copy), _claim: None }
    }
}

/// # Safety
///
/// The `len` bytes at `start` are mapped. They may be changing.
pub(crate) unsafe fn copy_out(start: *const u8, len: usize) -> io::Result<Box<Copied>> {
    let (mut words, count) = (Vec::<u64>::new(), len.div_ceil(8));
    words.try_reserve_exact(count)?;
    // SAFETY: there is room for `count` words, and these two writes cover them. Any bits are valid.
    unsafe {
        words.as_mut_ptr().add(len / 8).write_bytes(0, count - len / 8);
        start.copy_to_nonoverlapping(words.as_mut_ptr().cast(), len);
        words.set_len(count);
    }
    Ok(Box::new(Copied(words)))
}

impl Deref for Payload<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        if self.start.is_null() {
            return &cast_slice(&self.inline)[..self.len];
        }
        // SAFETY: these are the bytes of our copy; or they are as the caller of `lent` promised, and the
        // peer, being our own user, is trusted to leave them alone too.
        unsafe { slice::from_raw_parts(self.start, self.len) }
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
