//! Forwarding between two sockets.

use std::fmt::{self, Debug};

use crate::engine::wait::{Effort, Source};
use crate::engine::{Manner, Sending, Target};
use crate::kind::{Relays, Sends};
use crate::socket::{Inlet, Outlet};
use crate::{Message, SendError, Sender, Socket, SocketType, Stop};

/// How many messages go one way before the other has a turn.
const TURN: usize = 1024;

/// What a [`Proxy`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ProxyCounters {
    /// Messages that went from the front to the back.
    pub forwarded: u64,
    /// Messages that went from the back to the front.
    pub returned: u64,
    /// Messages for a peer that has left or never reads, or that the other socket's limits refuse.
    pub undeliverable: u64,
    /// Copies that the capture socket refused.
    pub uncaptured: u64,
}

/// Forwards messages between two sockets, in whichever directions their types allow.
///
/// A message from a ROUTER gains its sender's routing id as a first part, and a message to one loses
/// it. A full socket holds its direction up and nothing else. A ROUTER's client that stops reading
/// has its requests held back; the replies to those already forwarded are queued up to 16 times the
/// high-water mark, and counted as undeliverable beyond.
///
/// ```
/// use tightloop_net::{Proxy, Pull, Push, Stop};
///
/// let (mut front, mut back, stop) = (Pull::new()?, Push::new()?, Stop::new());
/// let (producer, mut consumer) = (Push::new()?, Pull::new()?);
/// producer.connect(front.bind("inproc://in")?)?;
/// consumer.connect(back.bind("inproc://out")?)?;
/// std::thread::scope(|scope| {
///     let proxy = scope.spawn(|| Proxy::new(&mut front, &mut back).run(&stop));
///     producer.send("through").unwrap();
///     assert_eq!(consumer.recv().unwrap(), "through");
///     stop.stop();
///     assert_eq!(proxy.join().unwrap().forwarded, 1);
/// });
/// # Ok::<(), tightloop_net::Error>(())
/// ```
#[must_use]
pub struct Proxy<'a> {
    ways: Vec<Way<'a>>,
    capture: Option<Sending<'a>>,
    /// A copy for which the capture socket has no room yet.
    overdue: Option<Message>,
    counters: ProxyCounters,
}

/// One direction.
struct Way<'a> {
    from: &'a mut Inlet,
    to: &'a Outlet,
    returns: bool,
    manner: Manner,
    /// The next message is waiting for room.
    blocked: bool,
}

impl<'a> Proxy<'a> {
    /// A proxy that does nothing until it is run.
    pub fn new<F: Relays, B: Relays>(front: &'a mut Socket<F>, back: &'a mut Socket<B>) -> Self {
        let ((front_in, front_out), (back_in, back_out)) = (front.ends(), back.ends());
        let flows = [F::TYPE.receives() && B::TYPE.sends(), B::TYPE.receives() && F::TYPE.sends()];
        let to_clients =
            [B::TYPE == SocketType::Router && F::TYPE != B::TYPE, F::TYPE == SocketType::Router];
        let ends = [(front_in, back_out), (back_in, front_out)].into_iter().enumerate();
        let ways = ends.filter(|&(way, _)| flows[way]).map(|(way, (from, to))| {
            let manner =
                if to_clients[way] && flows[1 - way] { Manner::Reply } else { Manner::Try };
            Way { from, to, returns: way == 1, manner, blocked: false }
        });
        Self {
            ways: ways.collect(),
            capture: None,
            overdue: None,
            counters: ProxyCounters::default(),
        }
    }

    /// Sends a copy of every forwarded message to `capture`, and waits for it when it is full.
    pub fn capture<K: Sends>(self, capture: &'a Sender<K>) -> Self {
        Self { capture: Some(capture.sending()), ..self }
    }

    /// Forwards until `stop` is stopped or one of the two sockets is closed. What it has not
    /// forwarded stays in the sockets, and it can be run again.
    pub fn run(&mut self, stop: &Stop) -> ProxyCounters {
        while self.goes_on(stop) {
            if !self.forward() {
                let mut sources = self.sources(stop);
                crate::poll::block(
                    &mut sources.iter_mut().map(Awaited::source).collect::<Vec<_>>(),
                    None,
                    &mut drop,
                );
            }
        }
        self.counters
    }

    /// [`run`](Self::run), in a task.
    ///
    /// # Cancel safety
    ///
    /// A message is taken from one socket only once the other has accepted it, so dropping the future
    /// loses nothing.
    #[cfg(feature = "tokio")]
    pub async fn run_async(&mut self, stop: &Stop) -> ProxyCounters {
        while self.goes_on(stop) {
            if self.forward() {
                tokio::task::coop::consume_budget().await;
            } else {
                let mut sources = self.sources(stop);
                let mut sources: Vec<_> = sources.iter_mut().map(Awaited::source).collect();
                crate::engine::wait::Waiting::new(&mut sources, &mut drop).suspend().await;
            }
        }
        self.counters
    }

    /// The counts so far.
    pub fn counters(&self) -> ProxyCounters {
        self.counters
    }

    fn goes_on(&self, stop: &Stop) -> bool {
        !stop.is_stopped()
            && self.ways.iter().all(|way| !way.from.core().is_closed() && !way.to.core.is_closed())
    }

    /// Returns whether a direction used up its turn.
    fn forward(&mut self) -> bool {
        let Self { ways, capture, overdue, counters } = self;
        let copy = |payload: &Addressed<'_>, counters: &mut ProxyCounters| match capture
            .map(|to| to.now(payload, Manner::Try))
        {
            Some(Err(SendError::Full)) => Some(Message::new(payload)),
            Some(Err(_)) => {
                counters.uncaptured += 1;
                None
            }
            _ => None,
        };
        *overdue = overdue.take().and_then(|message| copy(&(None, &*message), counters));
        let mut busy = false;
        for way in ways {
            let (from, mut turn) = (way.from.core().kind, 0);
            way.blocked = false;
            while turn < TURN
                && overdue.is_none()
                && way.from.find(from, Effort::Peek)
                && way.from.cursor.is_loaded()
            {
                let (parts, peer) = way.from.cursor.peek();
                let whole = ((from == SocketType::Router).then(|| &**peer.routing_id()), parts);
                let (sending, payload) = way.to.address(whole);
                match sending.now(&payload, way.manner) {
                    Err(SendError::Full) if way.manner == Manner::Try => way.blocked = true,
                    Err(SendError::Closed) => way.blocked = true,
                    Err(_) => counters.undeliverable += 1,
                    Ok(()) => {
                        *if way.returns {
                            &mut counters.returned
                        } else {
                            &mut counters.forwarded
                        } += 1;
                        *overdue = copy(&whole, counters);
                    }
                }
                if way.blocked {
                    break;
                }
                way.from.cursor.take(None);
                turn += 1;
            }
            busy |= turn == TURN;
        }
        busy
    }

    fn sources(&mut self, stop: &Stop) -> Vec<Awaited<'_>> {
        let mut sources = vec![Awaited::Stop(stop.clone())];
        if let Some(capture) = self.capture.filter(|_| self.overdue.is_some()) {
            sources.push(Awaited::Room(capture));
            return sources;
        }
        sources.extend(self.ways.iter_mut().map(|way| {
            if !way.blocked {
                return Awaited::Message(way.from);
            }
            let (parts, peer) = way.from.cursor.peek();
            let sender = (way.from.core().kind == SocketType::Router).then(|| &**peer.routing_id());
            Awaited::Room(way.to.address((sender, parts)).0)
        }));
        sources
    }
}

enum Awaited<'a> {
    Stop(Stop),
    Message(&'a mut Inlet),
    Room(Sending<'a>),
}

impl Awaited<'_> {
    fn source(&mut self) -> &mut (dyn Source + Send) {
        match self {
            Self::Stop(stop) => stop,
            Self::Message(inlet) => *inlet,
            Self::Room(sending) => sending,
        }
    }
}

/// A message, perhaps with a routing id before it.
type Addressed<'a> = (Option<&'a [u8]>, &'a crate::Parts);

impl Outlet {
    /// Where a message goes, and what is left of it once a ROUTER has taken its first part.
    fn address<'a>(&'a self, whole: Addressed<'a>) -> (Sending<'a>, Addressed<'a>) {
        let (id, rest) = match whole {
            _ if self.core.kind != SocketType::Router => {
                return (self.to(Target::of(self.core.kind)), whole);
            }
            (Some(id), parts) => (id, parts),
            (None, parts) => parts.split_first().unwrap_or((&[], parts)),
        };
        (self.to(Target::Named(id)), (None, rest))
    }
}

impl Debug for Proxy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("counters", &self.counters).finish_non_exhaustive()
    }
}
