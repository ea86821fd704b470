//! The typed sockets and their halves.

mod control;
mod receive;
mod received;
mod request;
mod send;

use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::sync::Arc;

use tightloop_sync::Spinner;

use self::control::Lease;
pub(crate) use self::receive::Inlet;
pub use self::received::Received;
use crate::engine::{Core, Sending, Target};
use crate::kind::{self, Kind, Outbound, Receives};
use crate::{Context, Error, Options};

/// Talks to many peers, each by its [`RoutingId`](crate::RoutingId).
pub type Router = Socket<kind::Router>;
/// Sends to its peers in turn, and receives from all of them.
pub type Dealer = Socket<kind::Dealer>;
/// Sends a request to its peers in turn, and receives only the reply to the latest.
pub type Req = Socket<kind::Req>;
/// Receives requests, each of which can be answered once.
pub type Rep = Socket<kind::Rep>;
/// Sends each message to the peers that have subscribed to a prefix of its first part.
pub type Pub = Socket<kind::Pub>;
/// Receives the messages that it has subscribed to.
pub type Sub = Socket<kind::Sub>;
/// A [`Pub`] that receives subscriptions (byte 1 and the topic) and cancellations (byte 0).
pub type XPub = Socket<kind::XPub>;
/// A [`Sub`] that subscribes by sending byte 1 and a topic, and cancels with byte 0.
pub type XSub = Socket<kind::XSub>;
/// Sends to its peers in turn.
pub type Push = Socket<kind::Push>;
/// Receives from all of its peers.
pub type Pull = Socket<kind::Pull>;
/// Talks to one peer.
pub type Pair = Socket<kind::Pair>;

/// A socket of type `K`, usually named through an alias such as [`Router`].
///
/// It closes when it and its halves have all been dropped. That waits, for at most
/// [`Options::linger`], until its peers have taken what was sent.
pub struct Socket<K: Kind> {
    // First, so that the messages that it holds are let go before the socket closes.
    inlet: Inlet,
    outlet: Outlet,
    kind: PhantomData<K>,
}

/// The sending half of a [`Socket`]. Clones share its queues.
pub struct Sender<K: Kind> {
    outlet: Outlet,
    kind: PhantomData<K>,
}

/// The receiving half of a [`Socket`]. Once it is dropped, incoming messages are discarded.
pub struct Receiver<K: Kind> {
    inlet: Inlet,
    outlet: Outlet,
    kind: PhantomData<K>,
}

/// What every handle has, whatever its type.
#[derive(Clone)]
pub(crate) struct Outlet {
    pub core: Arc<Core>,
    spinner: Spinner,
    _lease: Arc<Lease>,
}

impl Outlet {
    #[inline(always)]
    pub fn to<'a>(&'a self, target: Target<'a>) -> Sending<'a> {
        Sending { core: &self.core, spinner: &self.spinner, target }
    }
}

impl<K: Kind> Socket<K> {
    /// A socket with default options.
    pub fn new() -> Result<Self, Error> {
        Self::with(Options::new())
    }

    /// A socket with `options`.
    pub fn with(mut options: Options) -> Result<Self, Error> {
        let (routing_id, spinner) = (options.check()?, Spinner::new(options.wait));
        let context = options.context.take().map_or_else(Context::shared, Ok)?;
        let core = Core::new(K::TYPE, options, routing_id, context.reactor().clone())
            .map_err(Error::System)?;
        core.reactor.with_hub(|hub| hub.join(&core));
        let lease = Arc::new(Lease { core: core.clone(), _context: context });
        let inlet = Inlet::new(core.clone());
        Ok(Self { inlet, outlet: Outlet { core, spinner, _lease: lease }, kind: PhantomData })
    }

    pub(crate) fn ends(&mut self) -> (&mut Inlet, &Outlet) {
        (&mut self.inlet, &self.outlet)
    }
}

impl<K: Outbound> Socket<K> {
    /// A handle with which another thread or task can send.
    pub fn sender(&self) -> Sender<K> {
        Sender { outlet: self.outlet.clone(), kind: PhantomData }
    }
}

impl<K: Outbound + Receives> Socket<K> {
    /// Splits the socket into halves for different threads or tasks.
    pub fn split(self) -> (Sender<K>, Receiver<K>) {
        (self.sender(), Receiver { inlet: self.inlet, outlet: self.outlet, kind: PhantomData })
    }
}

impl<K: Kind> Clone for Sender<K> {
    fn clone(&self) -> Self {
        Self { outlet: self.outlet.clone(), kind: PhantomData }
    }
}

macro_rules! debug {
    ($($handle:ident),*) => {$(
        impl<K: Kind> Debug for $handle<K> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($handle)).field("type", &K::TYPE).finish_non_exhaustive()
            }
        }
    )*};
}

debug!(Socket, Sender, Receiver);
