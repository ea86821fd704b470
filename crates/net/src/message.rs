//! Messages, borrowed and owned.

use std::borrow::Borrow;
use std::fmt::{self, Debug};
use std::hash::{Hash, Hasher};
use std::iter::FusedIterator;
use std::ops::{Deref, Index};

use crate::Payload;
use crate::payload::Shape;
use crate::proto::frame::{self, Frames};

/// The parts of a message, borrowed: what `str` is to `String`, this is to [`Message`].
///
/// The parts lie one after another, so indexing and [`len`](Self::len) walk them. Iterate over a
/// message that has many.
#[repr(transparent)]
pub struct Parts([u8]);

impl Parts {
    /// Views whole data frames. Their MORE flags mean nothing from here on.
    #[inline]
    pub(crate) fn new(frames: &[u8]) -> &Self {
        // SAFETY: `Parts` is a transparent wrapper of `[u8]`.
        unsafe { &*(std::ptr::from_ref(frames) as *const Self) }
    }

    /// The parts in order.
    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        Iter(Frames(&self.0))
    }

    /// The number of parts. A received message has at least one.
    pub fn len(&self) -> usize {
        self.iter().count()
    }

    /// Whether there are no parts.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The part at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        self.iter().nth(index)
    }

    /// The first part and the others.
    #[inline]
    pub fn split_first(&self) -> Option<(&[u8], &Self)> {
        let mut parts = self.iter();
        Some((parts.next()?, parts.rest()))
    }

    /// Splits after the first empty part, which is where a request's return address ends.
    pub fn split_envelope(&self) -> Option<(&Self, &Self)> {
        let mut parts = self.iter();
        parts.find(|part| part.is_empty())?;
        let body = parts.rest();
        Some((Self::new(&self.0[..self.0.len() - body.0.len()]), body))
    }

    /// A copy that outlives the next receive.
    pub fn to_message(&self) -> Message {
        Message(self.0.to_vec())
    }

    /// A copy of each part.
    pub fn to_vecs(&self) -> Vec<Vec<u8>> {
        self.iter().map(<[u8]>::to_vec).collect()
    }
}

impl Index<usize> for Parts {
    type Output = [u8];

    #[inline]
    #[track_caller]
    fn index(&self, index: usize) -> &[u8] {
        self.get(index).expect("the message has no such part")
    }
}

impl<'a> IntoIterator for &'a Parts {
    type Item = &'a [u8];
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl ToOwned for Parts {
    type Owned = Message;

    fn to_owned(&self) -> Message {
        self.to_message()
    }
}

impl<P: Payload + ?Sized> PartialEq<P> for Parts {
    fn eq(&self, other: &P) -> bool {
        let (mut parts, mut equal) = (self.iter(), true);
        other.visit(&mut |part| equal &= parts.next() == Some(part));
        equal && parts.next().is_none()
    }
}

impl Eq for Parts {}

impl Hash for Parts {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.len());
        self.iter().for_each(|part| part.hash(state));
    }
}

impl Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for part in self {
            list.entry(&format_args!("\"{}\"", part.escape_ascii()));
        }
        list.finish()
    }
}

/// An iterator over [`Parts`].
#[derive(Clone, Debug)]
pub struct Iter<'a>(Frames<'a>);

impl<'a> Iter<'a> {
    /// The parts that have not been visited.
    #[inline]
    pub fn rest(&self) -> &'a Parts {
        Parts::new(self.0.0)
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.0.next().map(|(_, body)| body)
    }
}

impl FusedIterator for Iter<'_> {}

/// An owned message, in one allocation. It compares equal to any [`Payload`] with the same parts.
#[derive(Clone, Default)]
pub struct Message(Vec<u8>);

impl Message {
    /// A copy of `payload`.
    pub fn new(payload: &(impl Payload + ?Sized)) -> Self {
        let mut message = Self(Vec::with_capacity(Shape::of(payload).wire));
        message.push(payload);
        message
    }

    /// Appends the parts of `payload`.
    pub fn push(&mut self, payload: &(impl Payload + ?Sized)) {
        payload.visit(&mut |part| frame::append(&mut self.0, 0, &[part]));
    }

    /// Removes every part, and keeps the allocation.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Deref for Message {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        Parts::new(&self.0)
    }
}

impl Borrow<Parts> for Message {
    fn borrow(&self) -> &Parts {
        self
    }
}

impl<P: Payload> FromIterator<P> for Message {
    fn from_iter<I: IntoIterator<Item = P>>(payloads: I) -> Self {
        let mut message = Self::default();
        payloads.into_iter().for_each(|payload| message.push(&payload));
        message
    }
}

impl<P: Payload + ?Sized> PartialEq<P> for Message {
    fn eq(&self, other: &P) -> bool {
        **self == *other
    }
}

impl Eq for Message {}

impl Hash for Message {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Parts::hash(self, state);
    }
}

impl Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Parts::fmt(self, f)
    }
}
