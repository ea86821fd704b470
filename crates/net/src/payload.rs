//! What can be sent.

use crate::proto::frame::{self, MORE};
use crate::{Message, Parts, Received, RoutingId, SendError, pool};

pub(crate) mod sealed {
    pub trait Visit {
        /// Gives `visitor` each part. Every call must give the same ones.
        fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a [u8]));
    }
}

use sealed::Visit;

/// The parts of a message to send. Sends borrow it, so the caller keeps it whatever happens.
///
/// | Type | Parts |
/// |---|---|
/// | `[u8]`, `[u8; N]`, `Vec<u8>`, `str`, `String`, [`RoutingId`] | one |
/// | [`Parts`], [`Message`], [`Received`] | its own |
/// | a slice, array, `Vec`, `Option` or tuple of payloads | those of each in turn |
///
/// ```
/// # use tightloop_net::Message;
/// let body = vec![1u8, 2, 3];
/// assert_eq!(Message::new(&("topic", &body, ["a", "b"])).len(), 4);
/// ```
pub trait Payload: Visit {}

impl<T: Visit + ?Sized> Payload for T {}

macro_rules! visit {
    ($([$($generics:tt)*] $type:ty: |$this:ident, $visitor:ident| $body:expr;)*) => {$(
        impl<$($generics)*> Visit for $type {
            #[inline(always)]
            fn visit<'a>(&'a self, $visitor: &mut impl FnMut(&'a [u8])) {
                let $this = self;
                $body
            }
        }
    )*};
}

visit! {
    [] [u8]: |bytes, visitor| visitor(bytes);
    [const N: usize] [u8; N]: |bytes, visitor| visitor(bytes);
    [] Vec<u8>: |bytes, visitor| visitor(bytes);
    [] RoutingId: |bytes, visitor| visitor(bytes);
    [] str: |text, visitor| visitor(text.as_bytes());
    [] String: |text, visitor| visitor(text.as_bytes());
    [] Parts: |parts, visitor| parts.iter().for_each(visitor);
    [] Message: |parts, visitor| Parts::visit(parts, visitor);
    [K] Received<'_, K>: |parts, visitor| Parts::visit(parts, visitor);
    [T: Visit + ?Sized] &T: |inner, visitor| T::visit(inner, visitor);
    [T: Visit + ?Sized] Box<T>: |inner, visitor| T::visit(inner, visitor);
    [T: Visit] [T]: |items, visitor| items.iter().for_each(|item| item.visit(visitor));
    [T: Visit, const N: usize] [T; N]: |items, visitor| items.as_slice().visit(visitor);
    [T: Visit] Vec<T>: |items, visitor| items.as_slice().visit(visitor);
    [T: Visit] Option<T>: |item, visitor| item.as_slice().visit(visitor);
    [A: Visit, B: Visit] (A, B): |all, visitor| {
        all.0.visit(visitor);
        all.1.visit(visitor);
    };
    [A: Visit, B: Visit, C: Visit] (A, B, C): |all, visitor| {
        all.0.visit(visitor);
        all.1.visit(visitor);
        all.2.visit(visitor);
    };
    [A: Visit, B: Visit, C: Visit, D: Visit] (A, B, C, D): |all, visitor| {
        all.0.visit(visitor);
        all.1.visit(visitor);
        all.2.visit(visitor);
        all.3.visit(visitor);
    };
}

/// The size of a payload.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    pub parts: usize,
    pub bytes: usize,
    /// With the frames' headers.
    pub wire: usize,
}

impl Shape {
    #[inline(always)]
    pub fn of(payload: &(impl Payload + ?Sized)) -> Self {
        let mut shape = Self::default();
        payload.visit(&mut |part| {
            shape.parts += 1;
            shape.bytes = shape.bytes.saturating_add(part.len());
            shape.wire = shape.wire.saturating_add(frame::wire_len(part.len()));
        });
        shape
    }
}

/// Writes the frames of `payload`.
///
/// # Safety
///
/// As many bytes at `to` as its [`Shape::wire`] may be written.
#[inline(always)]
pub(crate) unsafe fn encode(payload: &(impl Payload + ?Sized), mut to: *mut u8) {
    let mut left = Shape::of(payload).parts;
    // Only an argument can carry the attribute.
    payload.visit(&mut std::convert::identity(
        #[inline(always)]
        |part: &[u8]| {
            left -= 1;
            // SAFETY: a payload always gives the same parts, so these frames add up to that many.
            unsafe {
                frame::put_header(if left > 0 { MORE } else { 0 }, part.len(), |header| {
                    to.copy_from_nonoverlapping(header.as_ptr(), header.len());
                    to = to.add(header.len());
                });
                copy(part, to);
                to = to.add(part.len());
            }
        },
    ));
}

/// Appends the frames of `payload`.
#[inline(always)]
pub(crate) fn append(payload: &(impl Payload + ?Sized), frames: &mut Vec<u8>) {
    let len = Shape::of(payload).wire;
    frames.reserve(len);
    // SAFETY: the spare capacity takes the frames, which fill that much of it.
    unsafe {
        encode(payload, frames.as_mut_ptr().add(frames.len()));
        frames.set_len(frames.len() + len);
    }
}

pub(crate) fn to_frames(payload: &(impl Payload + ?Sized)) -> Vec<u8> {
    let mut frames = Vec::new();
    pool::reserve(&mut frames, Shape::of(payload).wire);
    append(payload, &mut frames);
    frames
}

/// Copies a short part in line, as its two overlapping ends, which is cheaper than a call.
///
/// # Safety
///
/// As many bytes at `to` may be written.
#[inline(always)]
unsafe fn copy(from: &[u8], to: *mut u8) {
    // SAFETY: each use has `size <= from.len()`, so both copies are in bounds.
    let ends = |size: usize| unsafe {
        to.copy_from_nonoverlapping(from.as_ptr(), size);
        to.add(from.len() - size)
            .copy_from_nonoverlapping(from.as_ptr().add(from.len() - size), size);
    };
    match from.len() {
        65..=128 => ends(64),
        32..=64 => ends(32),
        16..32 => ends(16),
        8..16 => ends(8),
        // SAFETY: the caller's promise.
        len => unsafe { to.copy_from_nonoverlapping(from.as_ptr(), len) },
    }
}

#[inline]
pub(crate) fn first_part(payload: &(impl Payload + ?Sized)) -> &[u8] {
    let mut first = None;
    payload.visit(&mut |part| _ = first.get_or_insert(part));
    first.unwrap_or_default()
}

/// Refuses an empty message before an envelope can hide that it is.
#[inline]
pub(crate) fn require_parts(payload: &(impl Payload + ?Sized)) -> Result<(), SendError> {
    if Shape::of(payload).parts == 0 { Err(SendError::NoParts) } else { Ok(()) }
}

type Visitor<'v, 'a> = &'v mut dyn FnMut(&'a [u8]);

/// A payload without its type, so that only the fast path is compiled once for each.
#[derive(Clone, Copy)]
pub(crate) struct Outgoing<'a> {
    pub shape: Shape,
    pub first: &'a [u8],
    /// Gives its argument each part.
    pub visit: &'a dyn Fn(Visitor<'_, 'a>),
}

impl Outgoing<'_> {
    #[cold]
    #[inline(never)]
    pub fn with<R>(payload: &(impl Payload + ?Sized), work: impl FnOnce(Outgoing<'_>) -> R) -> R {
        let (shape, first) = (Shape::of(payload), first_part(payload));
        work(Outgoing { shape, first, visit: &|mut visitor| payload.visit(&mut visitor) })
    }
}

impl Visit for Outgoing<'_> {
    fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a [u8])) {
        (self.visit)(&mut |part| visitor(part));
    }
}
