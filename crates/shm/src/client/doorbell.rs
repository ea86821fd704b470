//! Any number of threads and tasks asleep on one socket.
//!
//! One of them at a time has the post, from which it reads the socket, and it wakes the rest when it
//! leaves. A task never waits while it has the post: it may not be polled again.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use tightloop_sync::Signal;

use super::Shared;
use crate::Error;
use crate::layout::Side;
use crate::protocol::{State, Storage};

#[derive(Debug, Default)]
pub(super) struct Doorbell {
    manned: AtomicBool,
    sleepers: Arc<Sleepers>,
    #[cfg(feature = "tokio")]
    reactor: tightloop_sync::shim::Mutex<crate::reactor::Reactor>,
}

#[derive(Debug, Default)]
struct Sleepers(Signal);

struct Post<'a>(&'a Shared);

impl Drop for Post<'_> {
    fn drop(&mut self) {
        let Shared { doorbell, slots, connection, .. } = self.0;
        doorbell.manned.store(false, Release);
        doorbell.sleepers.0.notify_all();
        // The wake-up may have been for a slot that nobody waits on.
        if slots.any_abandoned() || connection.lane.is_gone() {
            slots.vacancy.notify_all();
        }
    }
}

impl Shared {
    fn take_post(&self) -> Option<Post<'_>> {
        (!self.doorbell.manned.swap(true, Acquire)).then(|| Post(self))
    }

    /// What has become of `request`, if anything has.
    #[inline]
    pub(super) fn outcome(&self, slot: usize, request: State) -> Option<Result<State, Error>> {
        let lane = &self.connection.lane;
        let gone = lane.is_gone();
        lane.answer(slot, request).map(Ok).or_else(|| gone.then_some(Err(Error::PeerGone)))
    }

    /// [`outcome`](Self::outcome), and if there is none, the server will write to the socket.
    fn outcome_or_arm(&self, slot: usize, request: State) -> Option<Result<State, Error>> {
        self.outcome(slot, request).or_else(|| {
            self.connection.lane.arm(Side::Client);
            self.outcome(slot, request)
        })
    }

    pub(super) fn sleep(
        &self,
        slot: usize,
        request: State,
        deadline: Option<Instant>,
    ) -> Result<State, Error> {
        loop {
            let step = self.doorbell.sleepers.0.sleep(deadline, || {
                // The post comes first, or its last holder could take the wake-up for this request.
                let post = self.take_post();
                self.outcome_or_arm(slot, request).map(Ok).or(post.map(Err))
            });
            match step.ok_or(Error::Timeout)? {
                Ok(outcome) => return outcome,
                Err(_post) => self.connection.lane.sleep(deadline),
            }
            match self.outcome(slot, request) {
                Some(outcome) => return outcome,
                None if deadline.is_some_and(|deadline| Instant::now() >= deadline) => {
                    return Err(Error::Timeout);
                }
                None => {}
            }
        }
    }
}

#[cfg(feature = "tokio")]
mod tasks {
    use std::future::poll_fn;
    use std::task::{Context, Poll, Wake, Waker, ready};

    use super::{Arc, Error, Shared, Sleepers, State};

    impl Wake for Sleepers {
        fn wake(self: Arc<Self>) {
            self.0.notify_all();
        }
    }

    impl Shared {
        pub(in crate::client) async fn sleep_async(
            &self,
            slot: usize,
            request: State,
        ) -> Result<State, Error> {
            let (lane, sleepers) = (&self.connection.lane, &self.doorbell.sleepers);
            let (mut listener, everyone) = (sleepers.0.listener(), Waker::from(sleepers.clone()));
            poll_fn(|cx| {
                loop {
                    let outcome = listener.poll(cx.waker(), || self.outcome_or_arm(slot, request));
                    if outcome.is_ready() {
                        return outcome;
                    }
                    let (mut post, mut manned) = (None, false);
                    let read = || {
                        post = self.take_post();
                        manned = post.is_none();
                        !manned && lane.drain()
                    };
                    let mut cx = Context::from_waker(&everyone);
                    ready!(self.doorbell.reactor.lock().poll(&mut cx, lane.socket(), read))?;
                    if manned {
                        return Poll::Pending;
                    }
                }
            })
            .await
        }
    }
}
