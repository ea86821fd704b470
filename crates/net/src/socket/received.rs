//! A message on loan from its socket, and answering it.

use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::ops::Deref;
use std::time::Duration;

use tightloop_sync::deadline_after;

use super::Outlet;
use crate::engine::{Manner, Sending, Target};
use crate::kind::{self, Kind};
use crate::{Parts, Payload, Peer, RoutingId, SendError, SocketType};

/// A message that lies in its socket's buffer until the next receive, and its sender.
///
/// It dereferences to its [`Parts`]: `message[0]` is the first, and `message.to_message()` a copy.
pub struct Received<'a, K> {
    /// A REP's way back, up to and with the empty part.
    envelope: &'a Parts,
    parts: &'a Parts,
    peer: &'a Peer,
    outlet: &'a Outlet,
    kind: PhantomData<K>,
}

impl<'a, K: Kind> Received<'a, K> {
    #[inline(always)]
    pub(super) fn new(whole: &'a Parts, peer: &'a Peer, outlet: &'a Outlet) -> Self {
        let enveloped =
            matches!(K::TYPE, SocketType::Req | SocketType::Rep).then(|| whole.split_envelope());
        let (envelope, parts) = enveloped.flatten().unwrap_or((Parts::new(&[]), whole));
        Self { envelope, parts, peer, outlet, kind: PhantomData }
    }
}

impl<'a, K> Received<'a, K> {
    /// The parts. A routing id, or the envelope of a REQ or REP, is not among them.
    #[inline]
    pub fn parts(&self) -> &'a Parts {
        self.parts
    }

    /// The connection that it came on: its address, principal and counters.
    #[inline]
    pub fn peer(&self) -> &'a Peer {
        self.peer
    }

    #[inline(always)]
    fn way_back(&self) -> Sending<'a> {
        self.outlet.to(Target::Peer(self.peer))
    }
}

impl<'a> Received<'a, kind::Router> {
    /// The sender's name, for [`send_to`](crate::Socket::send_to).
    #[inline]
    pub fn routing_id(&self) -> &'a RoutingId {
        self.peer.routing_id()
    }

    /// Sends a message to the sender, as [`send_to`](crate::Socket::send_to) does. If the sender has
    /// left, it goes only to the same principal under the same routing id.
    #[inline]
    pub fn reply(&self, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
        self.way_back().block(message, || None)
    }

    /// [`reply`](Self::reply), or [`SendError::Full`] at once.
    #[inline]
    pub fn try_reply(&self, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
        self.way_back().now(message, Manner::Try)
    }

    /// [`reply`](Self::reply), waiting so long at most.
    #[inline]
    pub fn reply_timeout(
        &self,
        message: &(impl Payload + ?Sized),
        timeout: Duration,
    ) -> Result<(), SendError> {
        self.way_back().block(message, || deadline_after(timeout))
    }

    /// [`reply`](Self::reply), in a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before it is ready, none of the message has been sent.
    #[cfg(feature = "tokio")]
    #[inline]
    pub async fn reply_async(&self, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
        if self.way_back().gather(message) {
            return Ok(());
        }
        self.way_back().suspend(message).await
    }
}

impl Received<'_, kind::Rep> {
    /// Answers the request. It never waits, so it suits tasks too: a peer whose replies are backed
    /// up has its requests held back instead.
    ///
    /// ```compile_fail,E0382
    /// # fn twice(rep: &mut tightloop_net::Rep) {
    /// let request = rep.recv().unwrap();
    /// request.reply("one");
    /// request.reply("two");
    /// # }
    /// ```
    #[inline]
    pub fn reply(self, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
        crate::payload::require_parts(message)?;
        self.way_back().now(&(self.envelope, message), Manner::Reply)
    }
}

impl<K> Deref for Received<'_, K> {
    type Target = Parts;

    #[inline]
    fn deref(&self) -> &Parts {
        self.parts
    }
}

impl<K, P: Payload + ?Sized> PartialEq<P> for Received<'_, K> {
    fn eq(&self, other: &P) -> bool {
        *self.parts == *other
    }
}

impl<K> Debug for Received<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} from {:?}", self.parts, self.peer.routing_id())
    }
}
