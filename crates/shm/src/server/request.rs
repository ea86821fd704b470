//! A call, as its server sees it.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::Peer;
use crate::message::infallible;
use crate::protocol::{Inline, State, kind};
use crate::{Error, Message};

/// A call that waits for its reply, and derefs to what was sent. Requests can be kept, moved to other
/// threads, and answered in any order. Dropping one fails its call with [`Error::Unanswered`].
pub struct Request<Q: Message + ?Sized = [u8], R: Message + ?Sized = [u8]> {
    /// It may point into the slot that `responder` holds, so it is never handed out as it is.
    value: Q::Received<'static>,
    responder: Responder<R>,
}

/// The means to answer one call, from [`Request::into_parts`].
pub struct Responder<R: Message + ?Sized = [u8]> {
    peer: Peer,
    slot: usize,
    number: u32,
    /// The kind of answer that dropping this gives.
    refusal: u8,
    _reply: PhantomData<fn(&R)>,
}

/// A request that holds its slot and is yet to be read. Unlike a [`Request`], it is cheap to move.
pub(super) struct Unread<R: Message + ?Sized> {
    responder: Responder<R>,
    len: usize,
}

impl<R: Message + ?Sized> Unread<R> {
    /// # Safety
    ///
    /// The slot is not held.
    #[inline(always)]
    pub(super) unsafe fn take(peer: &Peer, slot: usize, state: State) -> Self {
        peer.held(slot).store(true, Relaxed);
        let (peer, number, refusal) = (peer.clone(), state.number(), kind::UNREADABLE);
        Self {
            responder: Responder { peer, slot, number, refusal, _reply: PhantomData },
            len: state.len(),
        }
    }

    /// If the request cannot be read, its caller is told so.
    #[inline(always)]
    pub(super) fn read<Q: Message + ?Sized>(self) -> Option<Request<Q, R>> {
        let Self { mut responder, len } = self;
        // SAFETY: the responder holds the slot and the lane for as long as the value is read.
        let payload =
            unsafe { responder.peer.lane().payload(responder.slot, len, true, None) }.ok()?;
        let value = Q::decode(payload).ok()?;
        responder.refusal = kind::UNANSWERED;
        Some(Request { value, responder })
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> Request<Q, R> {
    /// Who called.
    pub fn peer(&self) -> &Peer {
        &self.responder.peer
    }

    /// See [`Responder::reply`].
    #[inline(always)]
    pub fn reply(self, reply: &R::Value) -> Result<(), Error> {
        self.responder.reply(reply)
    }

    /// The value, for a request that is not bytes, and the means to answer it.
    pub fn into_parts<T>(self) -> (T, Responder<R>)
    where
        Q: Message<Value = T, Received<'static> = T>,
    {
        (self.value, self.responder)
    }
}

impl<Q: Message + ?Sized> Request<Q, [u8]> {
    /// [`reply`](Self::reply) in place: `write` gets the request, and `len` bytes of no particular
    /// value, aligned to 8.
    #[inline(always)]
    pub fn reply_with(
        self,
        len: usize,
        write: impl FnOnce(&Q::Value, &mut [u8]),
    ) -> Result<(), Error> {
        self.responder.reply_with(len, |bytes| write(self.value.borrow(), bytes))
    }
}

impl<R: Message + ?Sized> Responder<R> {
    /// Who called.
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    /// Answers the call, and never waits. After any error but [`Error::PeerGone`], the call fails with
    /// [`Error::Unanswered`].
    #[inline(always)]
    pub fn reply(self, reply: &R::Value) -> Result<(), Error> {
        self.send(R::encoded_len(reply)?, |bytes| R::encode(reply, bytes))
    }

    #[inline(always)]
    fn send(
        self,
        len: usize,
        write: impl FnOnce(&mut [u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let lane = self.peer.lane();
        if lane.is_gone() {
            return Err(Error::PeerGone);
        }
        // SAFETY: we hold the slot.
        let inline = unsafe { lane.stage(self.slot, len, write) }?;
        self.post(kind::REPLY, len, &inline);
        // SAFETY: the responder is not used or dropped after its peer is moved out.
        drop(unsafe { ptr::read(&ManuallyDrop::new(self).peer) });
        Ok(())
    }

    /// Gives the slot back, so it is called once.
    #[inline(always)]
    fn post(&self, kind: u8, len: usize, inline: &Inline) {
        // First, since the slot's next request may follow the answer at once.
        self.peer.held(self.slot).store(false, Release);
        self.peer.lane().send(self.slot, State::new(kind, len, self.number), inline);
    }
}

impl Responder<[u8]> {
    /// [`reply`](Self::reply) in place: `write` gets `len` bytes of no particular value, aligned to 8.
    #[inline(always)]
    pub fn reply_with(self, len: usize, write: impl FnOnce(&mut [u8])) -> Result<(), Error> {
        self.send(len, infallible(write))
    }
}

impl<R: Message + ?Sized> Drop for Responder<R> {
    fn drop(&mut self) {
        self.post(self.refusal, 0, &Inline::default());
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> Deref for Request<Q, R> {
    type Target = Q::Value;

    #[inline(always)]
    fn deref(&self) -> &Q::Value {
        self.value.borrow()
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> fmt::Debug for Request<Q, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.responder).finish()
    }
}

impl<R: Message + ?Sized> fmt::Debug for Responder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").field("peer", &self.peer).field("number", &self.number).finish()
    }
}
