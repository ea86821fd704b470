//! REQ: one request at a time, and only its own reply.

use std::time::{Duration, Instant};

use tightloop_sync::deadline_after;

use super::{Received, Socket};
use crate::engine::wait::Effort;
use crate::engine::{LaneId, Manner, Target};
use crate::payload::require_parts;
use crate::{Parts, Payload, Peer, RequestError, SendError, SocketType, kind};

/// The number that precedes a request's delimiter, if it has one.
type Tag = Option<[u8; 4]>;

#[derive(Default)]
pub(super) struct Requests {
    /// Where the unanswered request went.
    pub outstanding: Option<LaneId>,
    tag: Tag,
}

impl Requests {
    /// Requests are numbered once one has been given up, since its reply may still come. Until then
    /// they look like any REQ's, which is what simple brokers expect.
    fn next_tag(&self) -> Tag {
        let last = self.tag.map(u32::from_be_bytes).or(self.outstanding.map(|_| 0))?;
        Some(last.wrapping_add(1).to_be_bytes())
    }

    pub fn is_answered_by(&self, (reply, peer): (&Parts, &Peer)) -> bool {
        let ours =
            |(envelope, body): (&Parts, &Parts)| *envelope == (self.tag, "") && !body.is_empty();
        self.outstanding == Some(peer.0.lane) && reply.split_envelope().is_some_and(ours)
    }
}

impl Socket<kind::Req> {
    fn prepare(&mut self, request: &(impl Payload + ?Sized)) -> Result<Tag, SendError> {
        require_parts(request)?;
        // With nothing outstanding, looking discards whatever has come unasked.
        if self.inlet.requests.outstanding.is_none() {
            self.inlet.find(SocketType::Req, Effort::Peek);
        }
        Ok(self.inlet.requests.next_tag())
    }

    fn record(&mut self, tag: Tag) {
        let outstanding = self.outlet.core.with_outbox(|outbox| outbox.last);
        self.inlet.requests = Requests { outstanding, tag };
    }

    fn send_until(
        &mut self,
        request: &(impl Payload + ?Sized),
        deadline: Option<Instant>,
    ) -> Result<(), SendError> {
        let tag = self.prepare(request)?;
        self.outlet
            .to(Target::Noted)
            .block(&(tag, "", request), || deadline)
            .map(|()| self.record(tag))
    }

    /// Sends a request to the next peer that has room. It replaces any unanswered one, whose reply is
    /// then discarded.
    pub fn send(&mut self, request: &(impl Payload + ?Sized)) -> Result<(), SendError> {
        self.send_until(request, None)
    }

    /// [`send`](Self::send), or [`SendError::Full`] at once.
    pub fn try_send(&mut self, request: &(impl Payload + ?Sized)) -> Result<(), SendError> {
        let tag = self.prepare(request)?;
        self.outlet
            .to(Target::Noted)
            .now(&(tag, "", request), Manner::Try)
            .map(|()| self.record(tag))
    }

    /// [`send`](Self::send), waiting so long at most.
    pub fn send_timeout(
        &mut self,
        request: &(impl Payload + ?Sized),
        timeout: Duration,
    ) -> Result<(), SendError> {
        self.send_until(request, deadline_after(timeout))
    }

    /// [`send`](Self::send), in a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before it is ready, none of the request has been sent.
    #[cfg(feature = "tokio")]
    pub async fn send_async(&mut self, request: &(impl Payload + ?Sized)) -> Result<(), SendError> {
        let tag = self.prepare(request)?;
        self.outlet.to(Target::Noted).suspend(&(tag, "", request)).await.map(|()| self.record(tag))
    }

    /// Sends a request and waits for its reply.
    pub fn request(
        &mut self,
        request: &(impl Payload + ?Sized),
    ) -> Result<Received<'_, kind::Req>, RequestError> {
        self.send(request)?;
        Ok(self.recv()?)
    }

    /// [`request`](Self::request), waiting so long in all. After a timeout, call it again to retry.
    pub fn request_timeout(
        &mut self,
        request: &(impl Payload + ?Sized),
        timeout: Duration,
    ) -> Result<Received<'_, kind::Req>, RequestError> {
        let began = Instant::now();
        self.send_timeout(request, timeout)?;
        Ok(self.recv_timeout(timeout.saturating_sub(began.elapsed()))?)
    }

    /// [`request`](Self::request), in a task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the request was sent whole or not at all. Its reply can still be
    /// received, and is discarded if another request is sent first.
    #[cfg(feature = "tokio")]
    pub async fn request_async(
        &mut self,
        request: &(impl Payload + ?Sized),
    ) -> Result<Received<'_, kind::Req>, RequestError> {
        self.send_async(request).await?;
        Ok(self.recv_async().await?)
    }
}
