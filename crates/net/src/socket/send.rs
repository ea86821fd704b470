//! The sending methods of sockets and senders.

use std::time::Duration;

use tightloop_sync::{Signal, deadline_after};

use super::{Sender, Socket};
use crate::engine::wait::{Effort, Source};
use crate::engine::{Manner, Sending, Target};
use crate::kind::{self, Sends};
use crate::{Payload, Pollable, SendError};

macro_rules! send {
    ($($handle:ident),*) => {$(
        impl<K: Sends> $handle<K> {
            #[inline(always)]
            pub(crate) fn sending(&self) -> Sending<'_> {
                self.outlet.to(Target::of(K::TYPE))
            }

            /// Sends a message, and waits if no peer has room for it. A publisher never waits, unless
            /// it is [`lossless`](crate::Options::lossless).
            #[inline(always)]
            pub fn send(&self, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
                self.sending().block(message, || None)
            }

            /// [`send`](Self::send), or [`SendError::Full`] at once.
            #[inline(always)]
            pub fn try_send(&self, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
                self.sending().now(message, Manner::Try)
            }

            /// [`send`](Self::send), waiting so long at most.
            #[inline]
            pub fn send_timeout(&self, message: &(impl Payload + ?Sized), timeout: Duration) -> Result<(), SendError> {
                self.sending().block(message, || deadline_after(timeout))
            }

            /// [`send`](Self::send), in a task.
            ///
            /// # Cancel safety
            ///
            /// If the future is dropped before it is ready, none of the message has been sent.
            #[cfg(feature = "tokio")]
            #[inline]
            pub async fn send_async(&self, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
                if self.sending().gather(message) {
                    return Ok(());
                }
                self.sending().suspend(message).await
            }
        }

        impl $handle<kind::Router> {
            /// Sends a message to the peer with this routing id, and waits if that peer has no room.
            /// It fails with [`SendError::UnknownPeer`] if there is none, or if it leaves meanwhile.
            ///
            /// A first reply, from the caller that received the peer's last message, never waits: it
            /// is queued anyway, and the peer's requests are held back until it has read some.
            #[inline]
            pub fn send_to(&self, peer: impl AsRef<[u8]>, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
                self.outlet.to(Target::Named(peer.as_ref())).block(message, || None)
            }

            /// [`send_to`](Self::send_to), or [`SendError::Full`] at once.
            #[inline]
            pub fn try_send_to(&self, peer: impl AsRef<[u8]>, message: &(impl Payload + ?Sized)) -> Result<(), SendError> {
                self.outlet.to(Target::Named(peer.as_ref())).now(message, Manner::Try)
            }

            /// [`send_to`](Self::send_to), waiting so long at most.
            #[inline]
            pub fn send_to_timeout(
                &self,
                peer: impl AsRef<[u8]>,
                message: &(impl Payload + ?Sized),
                timeout: Duration,
            ) -> Result<(), SendError> {
                self.outlet.to(Target::Named(peer.as_ref())).block(message, || deadline_after(timeout))
            }

            /// [`send_to`](Self::send_to), in a task.
            ///
            /// # Cancel safety
            ///
            /// If the future is dropped before it is ready, none of the message has been sent.
            #[cfg(feature = "tokio")]
            #[inline]
            pub async fn send_to_async(
                &self,
                peer: impl AsRef<[u8]>,
                message: &(impl Payload + ?Sized),
            ) -> Result<(), SendError> {
                if self.outlet.to(Target::Named(peer.as_ref())).gather(message) {
                    return Ok(());
                }
                self.outlet.to(Target::Named(peer.as_ref())).suspend(message).await
            }
        }

        send!(@publisher $handle: Pub, XPub);
    )*};
    (@publisher $handle:ident: $($kind:ident),*) => {$(
        impl $handle<kind::$kind> {
            /// How many times a message was dropped for a subscriber at its high-water mark.
            pub fn dropped(&self) -> u64 {
                self.outlet.core.with_outbox(|outbox| outbox.dropped)
            }
        }
    )*};
}

send!(Socket, Sender);

impl<K: Sends> Source for Sender<K> {
    fn is_ready(&mut self, effort: Effort) -> bool {
        self.sending().is_ready(effort)
    }

    fn signal(&self) -> &Signal {
        &self.outlet.core.room
    }
}

impl<K: Sends> Pollable for Sender<K> {}
