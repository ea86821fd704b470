//! The answering end.

mod peer;
mod porter;
mod request;
mod roster;

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tightloop_sync::{Spinner, deadline_after};

pub use self::peer::Peer;
use self::porter::{Buzzer, Door, Inbox, Porter};
use self::request::Unread;
pub use self::request::{Request, Responder};
use self::roster::{Found, Roster};
use crate::greeting::{self, Contract, Credentials};
use crate::protocol::hold_off;
use crate::{Error, Message, Options};

/// Takes requests of type `Q` from any number of clients in turn, to be answered with type `R`. Both are
/// bytes by default. Dropping it frees its name and disconnects every client.
pub struct Server<Q: Message + ?Sized = [u8], R: Message + ?Sized = [u8]> {
    roster: Roster,
    inbox: Arc<Inbox>,
    spinner: Spinner,
    /// A back channel ends with its one client.
    has_listener: bool,
    _porter: Porter,
    #[cfg(feature = "tokio")]
    reactor: crate::reactor::Reactor,
    _types: PhantomData<fn(&Q, &R)>,
}

/// What [`Server::recv_event`] gives. A client's requests come between its other two events.
pub enum Event<Q: Message + ?Sized = [u8], R: Message + ?Sized = [u8]> {
    /// A client has connected.
    Connected(Peer),
    /// A client calls.
    Request(Request<Q, R>),
    /// A client has closed its connection, died, or broken the protocol.
    PeerGone(Peer),
}

/// An [`Event`] whose request is yet to be read.
enum Arrival<R: Message + ?Sized> {
    Connected(Peer),
    Call(Unread<R>),
    PeerGone(Peer),
}

/// Makes a server's receives fail with [`Error::Stopped`], for good, from any thread.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<Inbox>);

impl Stopper {
    /// Stops the server.
    pub fn stop(&self) {
        self.0.tell(|news| news.stopped = true);
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> Server<Q, R> {
    /// Takes `name`, with the default [`Options`]. A name is no file, and is free again as soon as its
    /// server is dropped or dies.
    pub fn bind(name: &str) -> Result<Self, Error> {
        Self::bind_with(name, &Options::default())
    }

    pub(crate) fn bind_with(name: &str, options: &Options) -> Result<Self, Error> {
        let contract = Box::new(Contract::of::<Q, R>(options));
        Self::new(Door::Listener(greeting::listen(name)?, contract, options.clone()), options)
    }

    pub(crate) fn over(
        socket: OwnedFd,
        peer: Credentials,
        options: &Options,
    ) -> Result<Self, Error> {
        let (connection, welcome) =
            greeting::greet(socket, peer, &Contract::of::<Q, R>(options), options)?;
        welcome.send(&connection.lane)?;
        Self::new(Door::Only(connection), options)
    }

    fn new(door: Door, options: &Options) -> Result<Self, Error> {
        let roster = Roster::new()?;
        let inbox = Arc::new(Inbox::new(Buzzer::new(&roster.epoll, u64::MAX)?));
        Ok(Self {
            has_listener: matches!(door, Door::Listener(..)),
            _porter: Porter::start(door, inbox.clone())?,
            roster,
            inbox,
            spinner: Spinner::new(options.wait),
            #[cfg(feature = "tokio")]
            reactor: Default::default(),
            _types: PhantomData,
        })
    }

    /// A handle that stops this server.
    pub fn stopper(&self) -> Stopper {
        Stopper(self.inbox.clone())
    }

    /// Answers each request with what `handler` returns, whatever clients come and go, until the
    /// server is stopped or a back channel's client has gone. A reply that cannot be sent fails its call.
    pub fn serve<V: Borrow<R::Value>>(&mut self, mut handler: impl FnMut(&Q::Value) -> V) {
        while let Ok(request) = self.recv() {
            let reply = handler(&request);
            let _ = request.reply(reply.borrow());
        }
    }

    /// Waits for a request. It fails only after a stop, or when a back channel's client has gone.
    #[inline(always)]
    pub fn recv(&mut self) -> Result<Request<Q, R>, Error> {
        loop {
            // Waiting for the small arrival, and reading it once, spares a call several copies.
            if let Arrival::Call(call) = self.wait(None, Self::next_arrival)?
                && let Some(request) = call.read()
            {
                return Ok(request);
            }
        }
    }

    /// A request, or [`Error::Empty`].
    pub fn try_recv(&mut self) -> Result<Request<Q, R>, Error> {
        self.attempt(Self::next_request)
    }

    /// [`recv`](Self::recv), or [`Error::Timeout`].
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Request<Q, R>, Error> {
        self.wait(deadline_after(timeout), Self::next_request)
    }

    /// [`recv`](Self::recv), with the comings and goings that it passes over.
    pub fn recv_event(&mut self) -> Result<Event<Q, R>, Error> {
        self.wait(None, Self::next_event)
    }

    /// An event, or [`Error::Empty`].
    pub fn try_recv_event(&mut self) -> Result<Event<Q, R>, Error> {
        self.attempt(Self::next_event)
    }

    /// [`recv_event`](Self::recv_event), or [`Error::Timeout`].
    pub fn recv_event_timeout(&mut self, timeout: Duration) -> Result<Event<Q, R>, Error> {
        self.wait(deadline_after(timeout), Self::next_event)
    }

    #[inline(always)]
    fn next_arrival(&mut self) -> Option<Result<Arrival<R>, Error>> {
        if self.inbox.has_news() {
            return Some(self.admit().map(Arrival::Connected));
        }
        match self.roster.next() {
            Some(Found::Request(peer, slot, state)) => {
                // SAFETY: the roster finds only slots that are not held.
                Some(Ok(Arrival::Call(unsafe { Unread::take(peer, slot, state) })))
            }
            Some(Found::Gone(peer)) => Some(Ok(Arrival::PeerGone(peer))),
            None => (!self.has_listener && self.roster.len() == 0).then(|| Err(Error::PeerGone)),
        }
    }

    #[cold]
    fn admit(&mut self) -> Result<Peer, Error> {
        let peer = self.inbox.take().ok_or(Error::Stopped)?;
        self.roster.add(peer.clone());
        Ok(peer)
    }

    #[inline]
    fn next_event(&mut self) -> Option<Result<Event<Q, R>, Error>> {
        Some(match self.next_arrival()? {
            Ok(Arrival::Connected(peer)) => Ok(Event::Connected(peer)),
            // Returning on an unreadable request lets a deadline end a flood of them.
            Ok(Arrival::Call(call)) => Ok(Event::Request(call.read()?)),
            Ok(Arrival::PeerGone(peer)) => Ok(Event::PeerGone(peer)),
            Err(error) => Err(error),
        })
    }

    #[inline]
    fn next_request(&mut self) -> Option<Result<Request<Q, R>, Error>> {
        loop {
            match self.next_event()? {
                Ok(Event::Request(request)) => return Some(Ok(request)),
                Ok(_) => {}
                Err(error) => return Some(Err(error)),
            }
        }
    }

    fn attempt<T>(
        &mut self,
        next: impl Fn(&mut Self) -> Option<Result<T, Error>>,
    ) -> Result<T, Error> {
        let found = next(self).or_else(|| {
            self.roster.listen_now();
            next(self)
        });
        found.unwrap_or(Err(Error::Empty))
    }

    #[inline(always)]
    fn wait<T>(
        &mut self,
        deadline: Option<Instant>,
        next: impl Fn(&mut Self) -> Option<Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut backoff = self.spinner.start(deadline);
        if self.roster.take_quick_exchange() {
            hold_off();
        }
        loop {
            if let Some(found) = next(self) {
                self.spinner.finish(&backoff);
                return found;
            }
            if !backoff.snooze() && !self.sleep(deadline) {
                self.spinner.finish(&backoff);
                return self.attempt(next).map_err(|error| {
                    if let Error::Empty = error { Error::Timeout } else { error }
                });
            }
        }
    }

    /// Sleeps unless there is something to do. Returns `false` if the deadline had passed.
    #[cold]
    fn sleep(&mut self, deadline: Option<Instant>) -> bool {
        let in_time = deadline.is_none_or(|deadline| Instant::now() < deadline);
        if in_time && self.roster.retire_all() && !self.inbox.has_news() {
            self.roster.listen(deadline);
        }
        in_time
    }
}

#[cfg(feature = "tokio")]
mod tasks {
    use std::future::poll_fn;
    use std::os::fd::AsFd;
    use std::task::{Poll, ready};

    use tokio::task::coop::cooperative;

    use super::{Error, Event, Instant, Message, Request, Server};

    impl<Q: Message + ?Sized, R: Message + ?Sized> Server<Q, R> {
        /// [`recv`](Self::recv) for a tokio task.
        ///
        /// # Cancel safety
        ///
        /// If the future is dropped, no request was taken.
        pub async fn recv_async(&mut self) -> Result<Request<Q, R>, Error> {
            self.wait_async(Self::next_request).await
        }

        /// [`recv_event`](Self::recv_event) for a tokio task.
        ///
        /// # Cancel safety
        ///
        /// If the future is dropped, no event was taken.
        pub async fn recv_event_async(&mut self) -> Result<Event<Q, R>, Error> {
            self.wait_async(Self::next_event).await
        }

        async fn wait_async<T>(
            &mut self,
            next: fn(&mut Self) -> Option<Result<T, Error>>,
        ) -> Result<T, Error> {
            cooperative(poll_fn(|cx| {
                loop {
                    if let Some(found) = next(self) {
                        return Poll::Ready(found);
                    }
                    if !self.roster.retire_all() || self.inbox.has_news() {
                        cx.waker().wake_by_ref();
                        return Poll::Pending;
                    }
                    let (epoll, roster) = (self.roster.epoll.clone(), &mut self.roster);
                    ready!(
                        self.reactor
                            .poll(cx, epoll.as_fd(), || roster.listen(Some(Instant::now())))
                    )?;
                }
            }))
            .await
        }
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> fmt::Debug for Server<Q, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("clients", &self.roster.len()).finish()
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> fmt::Debug for Event<Q, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connected(peer) => f.debug_tuple("Connected").field(peer).finish(),
            Self::Request(request) => request.fmt(f),
            Self::PeerGone(peer) => f.debug_tuple("PeerGone").field(peer).finish(),
        }
    }
}
