//! A call, as its server sees it.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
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
    /// What is posted when this is dropped.
    answer: State,
    inline: Inline,
    _reply: PhantomData<fn(&R)>,
}

impl<Q: Message + ?Sized, R: Message + ?Sized> Request<Q, R> {
    /// Takes the request in `slot`. If it cannot be read, its caller is told so.
    ///
    /// # Safety
    ///
    /// The slot is not held.
    #[inline]
    pub(super) unsafe fn take(peer: &Peer, slot: usize, state: State) -> Result<Self, Error> {
        peer.held(slot).store(true, Relaxed);
        let answer = State::new(kind::UNREADABLE, 0, state.number());
        let (peer, inline) = (peer.clone(), Inline::default());
        let mut responder = Responder { peer, slot, answer, inline, _reply: PhantomData };
        // SAFETY: the responder holds the slot and the lane, and outlives the value.
        let value = Q::decode(unsafe { responder.peer.lane().payload(slot, state.len(), true) }?)?;
        responder.answer = State::new(kind::UNANSWERED, 0, state.number());
        Ok(Self { value, responder })
    }

    /// Who called.
    pub fn peer(&self) -> &Peer {
        &self.responder.peer
    }

    /// See [`Responder::reply`].
    #[inline]
    pub fn reply(self, reply: &R::Value) -> Result<(), Error> {
        drop(self.value);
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
    #[inline]
    pub fn reply_with(
        self,
        len: usize,
        write: impl FnOnce(&Q::Value, &mut [u8]),
    ) -> Result<(), Error> {
        let value = self.value;
        self.responder.reply_with(len, move |bytes| write(value.borrow(), bytes))
    }
}

impl<R: Message + ?Sized> Responder<R> {
    /// Who called.
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    /// Answers the call, and never waits. After any error but [`Error::PeerGone`], the call fails with
    /// [`Error::Unanswered`].
    #[inline]
    pub fn reply(self, reply: &R::Value) -> Result<(), Error> {
        self.send(R::encoded_len(reply)?, |bytes| R::encode(reply, bytes))
    }

    #[inline]
    fn send(
        mut self,
        len: usize,
        write: impl FnOnce(&mut [u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let lane = self.peer.lane();
        if lane.is_gone() {
            return Err(Error::PeerGone);
        }
        // SAFETY: we hold the slot.
        self.inline = unsafe { lane.stage(self.slot, len, write) }?;
        self.answer = State::new(kind::REPLY, len, self.answer.number());
        Ok(())
    }
}

impl Responder<[u8]> {
    /// [`reply`](Self::reply) in place: `write` gets `len` bytes of no particular value, aligned to 8.
    #[inline]
    pub fn reply_with(self, len: usize, write: impl FnOnce(&mut [u8])) -> Result<(), Error> {
        self.send(len, infallible(write))
    }
}

impl<R: Message + ?Sized> Drop for Responder<R> {
    #[inline]
    fn drop(&mut self) {
        // First, since the slot's next request may follow the answer at once.
        self.peer.held(self.slot).store(false, Release);
        self.peer.lane().send(self.slot, self.answer, &self.inline);
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> Deref for Request<Q, R> {
    type Target = Q::Value;

    #[inline]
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
        f.debug_struct("Responder")
            .field("peer", &self.peer)
            .field("number", &self.answer.number())
            .finish()
    }
}
