//! The calling end.

mod doorbell;
mod janitor;
mod pending;
pub(crate) mod slots;

use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use tightloop_sync::shim::Mutex;
use tightloop_sync::{Spinner, deadline_after};

use self::doorbell::Doorbell;
use self::janitor::Chores;
pub use self::pending::Pending;
use self::slots::Slots;
use crate::greeting::{self, Connection, Contract, Credentials};
use crate::layout::{MAX_IN_FLIGHT, MAX_PAYLOAD, NEAR, SLOTS};
use crate::message::infallible;
use crate::protocol::{State, Storage, kind};
use crate::{Error, Message, Options, Server};

/// A connection that sends requests of type `Q` and gets replies of type `R`, both bytes by default.
///
/// Any number of threads and tasks may share one, though a busy thread is faster with its own.
pub struct Client<Q: Message + ?Sized = [u8], R: Message + ?Sized = [u8]> {
    shared: Arc<Shared>,
    _types: PhantomData<fn(&Q, &R)>,
}

struct Shared {
    connection: Connection,
    slots: Slots,
    /// The slots that are committed, and that the server looks at.
    prepared: AtomicUsize,
    next_number: AtomicU32,
    spinner: Spinner,
    doorbell: Doorbell,
    chores: Mutex<Chores>,
    this: Weak<Self>,
}

/// A slot with no request outstanding.
pub(crate) struct Claim<'a> {
    shared: &'a Shared,
    slot: usize,
}

impl Drop for Claim<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.shared.slots.release(self.slot);
    }
}

impl Shared {
    /// A slot below `limit`, if one is free.
    #[inline(always)]
    fn claim(&self, limit: usize) -> Option<Result<Claim<'_>, Error>> {
        if self.connection.lane.is_gone() {
            return Some(Err(Error::PeerGone));
        }
        self.reclaim();
        self.slots.claim(limit).map(|slot| Ok(Claim { shared: self, slot }))
    }

    /// Any slot, or `None` if one is sure to come.
    #[inline(always)]
    fn claim_for_call(&self) -> Option<Result<Claim<'_>, Error>> {
        self.claim(SLOTS).or_else(|| self.slots.spare_are_abandoned().then(|| Err(self.busy())))
    }

    #[cold]
    fn busy(&self) -> Error {
        self.connection.lane.probe();
        if self.connection.lane.is_gone() { Error::PeerGone } else { Error::Busy }
    }

    #[inline(always)]
    fn reclaim(&self) {
        if self.slots.any_abandoned() {
            self.slots.reclaim(|slot| {
                let state = self.connection.lane.state(slot);
                if state.len() > NEAR && state.kind() == kind::REPLY {
                    self.note_window(slot);
                }
                state.kind() != kind::REQUEST
            });
        }
    }

    #[cold]
    fn prepare(&self, slot: usize) -> Result<(), Error> {
        self.connection.lane.commit_slots(slot + 1)?;
        self.connection.lane.announce(slot);
        self.prepared.fetch_max(slot + 1, Release);
        Ok(())
    }
}

impl<'a> Claim<'a> {
    #[inline(always)]
    fn send<R: Message + ?Sized>(
        self,
        len: usize,
        write: impl FnOnce(&mut [u8]) -> Result<(), Error>,
    ) -> Result<Pending<'a, R>, Error> {
        let Self { shared, slot } = self;
        if slot >= shared.prepared.load(Acquire) {
            shared.prepare(slot)?;
        }
        if (NEAR + 1..=MAX_PAYLOAD).contains(&len) {
            shared.note_window(slot);
        }
        // SAFETY: this claim holds the slot.
        let inline = unsafe { shared.connection.lane.stage(slot, len, write) }?;
        // Nothing can fail from here on, and must not: the server waits for each number in turn.
        let request = State::new(kind::REQUEST, len, shared.next_number.fetch_add(1, Relaxed));
        shared.connection.lane.send(slot, request, &inline);
        mem::forget(self);
        Ok(Pending { shared, slot, request, _reply: PhantomData })
    }

    #[inline(always)]
    fn send_value<Q: Message + ?Sized, R: Message + ?Sized>(
        self,
        value: &Q::Value,
    ) -> Result<Pending<'a, R>, Error> {
        self.send(Q::encoded_len(value)?, |bytes| Q::encode(value, bytes))
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> Client<Q, R> {
    /// Connects to the server bound to `name`, with the default [`Options`].
    pub fn connect(name: &str) -> Result<Self, Error> {
        Self::connect_with(name, &Options::default())
    }

    pub(crate) fn connect_with(name: &str, options: &Options) -> Result<Self, Error> {
        let socket = greeting::dial(name, options)?;
        let peer = Credentials::of(&socket)?;
        Self::over(socket, peer, options)
    }

    pub(crate) fn over(
        socket: OwnedFd,
        peer: Credentials,
        options: &Options,
    ) -> Result<Self, Error> {
        let connection =
            greeting::be_greeted(socket, peer, &Contract::of::<Q, R>(options), options)?;
        let shared = Arc::new_cyclic(|this| Shared {
            connection,
            slots: Slots::default(),
            prepared: AtomicUsize::new(0),
            next_number: AtomicU32::new(0),
            spinner: Spinner::new(options.wait),
            doorbell: Doorbell::default(),
            chores: Mutex::default(),
            this: this.clone(),
        });
        Ok(Self { shared, _types: PhantomData })
    }

    /// Sends `request` and waits for its reply.
    #[inline(always)]
    pub fn call(&self, request: &Q::Value) -> Result<R::Received<'_>, Error> {
        self.claim_until(None)?.send_value::<Q, R>(request)?.wait()
    }

    /// [`call`](Self::call), or [`Error::Timeout`].
    pub fn call_timeout(
        &self,
        request: &Q::Value,
        timeout: Duration,
    ) -> Result<R::Received<'_>, Error> {
        let deadline = deadline_after(timeout);
        self.claim_until(deadline)?.send_value::<Q, R>(request)?.wait_until(deadline)
    }

    /// [`call`](Self::call) for a tokio task.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the request may still be served, and its reply is discarded.
    #[cfg(feature = "tokio")]
    pub async fn call_async(&self, request: &Q::Value) -> Result<R::Received<'_>, Error> {
        let mut listener = self.shared.slots.vacancy.listener();
        let claim =
            std::future::poll_fn(|cx| listener.poll(cx.waker(), || self.shared.claim_for_call()));
        let pending = claim.await?.send_value::<Q, R>(request)?;
        pending.wait_async().await
    }

    /// Sends `request` without waiting, or fails with [`Error::Busy`].
    #[inline(always)]
    pub fn start(&self, request: &Q::Value) -> Result<Pending<'_, R>, Error> {
        self.claim_now()?.send_value::<Q, R>(request)
    }

    /// A server for the calls that our server makes through [`Peer::connect`](crate::Peer::connect).
    pub fn back_channel<A: Message + ?Sized, B: Message + ?Sized>(
        &self,
    ) -> Result<Server<A, B>, Error> {
        let connection = &self.shared.connection;
        Server::over(connection.take_back_channel()?, connection.peer, &connection.options)
    }

    /// Whether the server is still there.
    pub fn is_connected(&self) -> bool {
        self.shared.connection.lane.probe();
        !self.shared.connection.lane.is_gone()
    }

    #[inline(always)]
    fn claim_now(&self) -> Result<Claim<'_>, Error> {
        self.shared.claim(MAX_IN_FLIGHT).unwrap_or_else(|| Err(self.shared.busy()))
    }

    #[inline(always)]
    fn claim_until(&self, deadline: Option<Instant>) -> Result<Claim<'_>, Error> {
        let attempt = || self.shared.claim_for_call();
        attempt()
            .or_else(|| self.shared.slots.vacancy.sleep(deadline, attempt))
            .unwrap_or(Err(Error::Timeout))
    }
}

/// Requests written in place. `write` gets `len` bytes of no particular value, aligned to 8.
impl<R: Message + ?Sized> Client<[u8], R> {
    /// [`call`](Self::call) with a request that `write` fills.
    #[inline(always)]
    pub fn call_with(
        &self,
        len: usize,
        write: impl FnOnce(&mut [u8]),
    ) -> Result<R::Received<'_>, Error> {
        self.claim_until(None)?.send::<R>(len, infallible(write))?.wait()
    }

    /// [`start`](Self::start) with a request that `write` fills.
    #[inline(always)]
    pub fn start_with(
        &self,
        len: usize,
        write: impl FnOnce(&mut [u8]),
    ) -> Result<Pending<'_, R>, Error> {
        self.claim_now()?.send(len, infallible(write))
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> Drop for Client<Q, R> {
    /// The janitor may keep the rest alive for a moment.
    fn drop(&mut self) {
        self.shared.connection.lane.disconnect();
    }
}

impl<Q: Message + ?Sized, R: Message + ?Sized> fmt::Debug for Client<Q, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("server", &self.shared.connection.peer).finish()
    }
}
