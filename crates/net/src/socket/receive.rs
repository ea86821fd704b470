//! The receiving methods of sockets and receivers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tightloop_sync::{Signal, Spinner, deadline_after};

use super::request::Requests;
use super::{Outlet, Received, Receiver, Socket};
use crate::engine::wait::{self, Direct, Effort, Source, Waiting};
use crate::engine::{Core, Cursor, Prefixes};
use crate::kind::{self, Kind, Receives};
use crate::{Pollable, RecvError, SocketType};

/// About how many small messages a ring holds, which tells the spinner how far to spread its polls.
const TYPICAL_CAPACITY: usize = 1024;

/// A socket's incoming messages, less those that its type filters out.
pub(crate) struct Inlet {
    pub cursor: Cursor,
    spinner: Spinner,
    topics: Prefixes<usize>,
    pub(super) requests: Requests,
    /// The socket's descriptors, as the runtime that last waited for them knows them.
    #[cfg(all(feature = "tokio", target_os = "linux"))]
    registration: Option<(tokio::runtime::Id, tokio::io::unix::AsyncFd<Arc<crate::sys::Watch>>)>,
}

impl Inlet {
    pub(super) fn new(core: Arc<Core>) -> Self {
        Self {
            spinner: Spinner::new(core.options.wait),
            cursor: Cursor::new(core),
            topics: Prefixes::default(),
            requests: Requests::default(),
            #[cfg(all(feature = "tokio", target_os = "linux"))]
            registration: None,
        }
    }

    pub fn core(&self) -> &Core {
        &self.cursor.core
    }

    #[inline(always)]
    fn wants_next(&self, kind: SocketType) -> bool {
        match kind {
            SocketType::Sub => self.topics.matches(self.cursor.peek().0.get(0).unwrap_or_default()),
            SocketType::Rep => {
                self.cursor.peek().0.split_envelope().is_some_and(|(_, body)| !body.is_empty())
            }
            SocketType::Req => self.requests.is_answered_by(self.cursor.peek()),
            _ => true,
        }
    }

    #[inline(always)]
    fn has_next(&self, kind: SocketType) -> bool {
        self.cursor.has_next() && self.wants_next(kind)
    }

    /// Returns whether a message is next or the socket is closed.
    #[inline(always)]
    pub fn find(&mut self, kind: SocketType, effort: Effort) -> bool {
        self.has_next(kind) || self.search(effort)
    }

    fn search(&mut self, effort: Effort) -> bool {
        /// A flood of unwanted messages must not keep the caller past its deadline.
        const MOST_SKIPPED: usize = 65_536;
        for _ in 0..MOST_SKIPPED {
            if !self.cursor.has_next() && !self.cursor.advance(effort) {
                return self.core().is_closed();
            }
            if self.wants_next(self.core().kind) {
                return true;
            }
            self.cursor.take(None);
        }
        self.core().announce();
        false
    }

    #[inline(always)]
    fn take<'a, K: Kind>(
        &'a mut self,
        outlet: &'a Outlet,
        caller: usize,
    ) -> Result<Received<'a, K>, RecvError> {
        if !self.cursor.is_loaded() {
            return Err(RecvError::Closed);
        }
        if K::TYPE == SocketType::Req {
            self.requests.outstanding = None;
        }
        let (parts, peer) = self.cursor.take((K::TYPE == SocketType::Router).then_some(caller));
        Ok(Received::new(parts, peer, outlet))
    }

    fn check_expecting(&self) -> Result<(), RecvError> {
        let idle = self.core().kind == SocketType::Req && self.requests.outstanding.is_none();
        if idle { Err(RecvError::NoRequest) } else { Ok(()) }
    }

    #[cold]
    fn look(&mut self) -> Result<(), RecvError> {
        self.check_expecting()?;
        Waiting::new(&mut [self], &mut drop).look().then_some(()).ok_or(RecvError::Empty)
    }

    #[cold]
    fn block(&mut self, deadline: Option<Instant>) -> Result<(), RecvError> {
        self.check_expecting()?;
        let mut backoff = self.spinner.start(deadline);
        if self.cursor.is_tailing() {
            backoff.snooze();
        }
        let found = Waiting::new(&mut [&mut *self], &mut drop).block(&mut backoff, deadline);
        self.spinner.finish_batch(&backoff, self.cursor.left(), TYPICAL_CAPACITY);
        found.then_some(()).ok_or(RecvError::Timeout)
    }
}

impl Source for Inlet {
    fn is_ready(&mut self, effort: Effort) -> bool {
        self.search(effort)
    }

    fn signal(&self) -> &Signal {
        &self.core().arrival
    }

    fn spinner(&self) -> Option<&Spinner> {
        Some(&self.spinner)
    }

    fn direct(&self) -> Option<Direct<'_>> {
        self.cursor.has_descriptors.then(|| Direct(self.core()))
    }

    /// Without a runtime's help, the reactor reads and wakes the task.
    #[cfg(all(feature = "tokio", target_os = "linux"))]
    fn poll_direct(&mut self, task: &mut std::task::Context<'_>) -> bool {
        use tokio::io::Interest;
        use tokio::io::unix::AsyncFd;

        if !self.cursor.has_descriptors {
            return false;
        }
        let runtime = tokio::runtime::Handle::try_current().ok().map(|runtime| runtime.id());
        if self.registration.as_ref().map(|(known, _)| *known) != runtime {
            self.registration = None;
            let watch = self.core().watch.clone();
            // SAFETY: a watch owns one descriptor for as long as it lives.
            let register =
                || unsafe { AsyncFd::register_with_interest(watch, Interest::READABLE) }.ok();
            self.registration = runtime.zip(runtime.and_then(|_| register()));
        }
        match self.registration.as_ref().map(|(_, watch)| watch.poll_read_ready(task)) {
            Some(std::task::Poll::Ready(Ok(mut readable))) => {
                readable.clear_ready();
                true
            }
            _ => false,
        }
    }

    #[cfg(all(feature = "tokio", target_os = "linux"))]
    fn is_polled_directly(&self) -> bool {
        self.registration.is_some()
    }
}

macro_rules! receive {
    ($($handle:ident),*) => {$(
        impl<K: Receives> $handle<K> {
            /// Waits for the next message, taking the peers in turn. It is lent until the next call.
            #[inline(always)]
            pub fn recv(&mut self) -> Result<Received<'_, K>, RecvError> {
                if !self.inlet.has_next(K::TYPE) {
                    self.inlet.block(None)?;
                }
                self.inlet.take(&self.outlet, wait::this_thread())
            }

            /// [`recv`](Self::recv), or [`RecvError::Empty`] at once.
            #[inline(always)]
            pub fn try_recv(&mut self) -> Result<Received<'_, K>, RecvError> {
                if !self.inlet.has_next(K::TYPE) {
                    self.inlet.look()?;
                }
                self.inlet.take(&self.outlet, wait::this_thread())
            }

            /// [`recv`](Self::recv), waiting so long at most.
            #[inline]
            pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Received<'_, K>, RecvError> {
                if !self.inlet.has_next(K::TYPE) {
                    self.inlet.block(deadline_after(timeout))?;
                }
                self.inlet.take(&self.outlet, wait::this_thread())
            }

            /// [`recv`](Self::recv), in a task.
            ///
            /// # Cancel safety
            ///
            /// A message is taken only in the poll that returns it, so dropping the future loses none.
            ///
            /// # Panics
            ///
            /// Like tokio's own sockets, on a runtime that has no I/O driver.
            #[cfg(feature = "tokio")]
            #[inline]
            pub async fn recv_async(&mut self) -> Result<Received<'_, K>, RecvError> {
                if !self.inlet.has_next(K::TYPE) {
                    self.inlet.check_expecting()?;
                    Waiting::new(&mut [&mut self.inlet], &mut drop).suspend().await;
                }
                let caller = std::future::poll_fn(|task| wait::this_task(task).into()).await;
                self.inlet.take(&self.outlet, caller)
            }
        }

        impl<K: Receives> Source for $handle<K> {
            fn is_ready(&mut self, effort: Effort) -> bool {
                self.inlet.find(K::TYPE, effort)
            }

            fn signal(&self) -> &Signal {
                self.inlet.signal()
            }

            fn spinner(&self) -> Option<&Spinner> {
                self.inlet.spinner()
            }

            fn direct(&self) -> Option<Direct<'_>> {
                self.inlet.direct()
            }

            #[cfg(feature = "tokio")]
            fn poll_direct(&mut self, task: &mut std::task::Context<'_>) -> bool {
                self.inlet.poll_direct(task)
            }

            #[cfg(feature = "tokio")]
            fn is_polled_directly(&self) -> bool {
                self.inlet.is_polled_directly()
            }
        }

        impl<K: Receives> Pollable for $handle<K> {}
    )*};
}

receive!(Socket, Receiver);

impl Socket<kind::Sub> {
    /// Asks for the messages whose first part begins with `topic`; the empty one matches all.
    /// Subscriptions are counted, and are sent again after a reconnection.
    pub fn subscribe(&mut self, topic: impl AsRef<[u8]>) {
        self.inlet.topics.add(topic.as_ref());
        self.outlet
            .core
            .with_outbox(|outbox| outbox.subscribe(&self.outlet.core, topic.as_ref(), true));
    }

    /// Undoes one [`subscribe`](Self::subscribe), also for messages that are on their way.
    pub fn unsubscribe(&mut self, topic: impl AsRef<[u8]>) {
        self.inlet.topics.remove(topic.as_ref());
        self.outlet
            .core
            .with_outbox(|outbox| outbox.subscribe(&self.outlet.core, topic.as_ref(), false));
    }
}
