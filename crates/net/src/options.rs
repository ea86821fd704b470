//! A socket's settings.

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::Duration;

use crate::proto::decoder::Limits;
use crate::proto::heartbeat::Schedule;
use crate::security::Mechanism;
use crate::{Applicant, Context, Error, RoutingId, Security, Wait};

/// How much a socket queues for one peer in one direction, beyond what the transport holds.
///
/// A queue is full once it reaches either number, so one message of any size always fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HighWaterMark {
    /// Whole messages; 10,000 by default.
    pub messages: usize,
    /// Their bytes; 8 MiB by default.
    pub bytes: usize,
}

impl HighWaterMark {
    /// No limit, so that a slow reader can use up the memory.
    pub const UNLIMITED: Self = Self { messages: usize::MAX, bytes: usize::MAX };

    /// This many messages, and the default number of bytes.
    pub fn messages(messages: usize) -> Self {
        Self { messages, ..Self::default() }
    }

    /// This many bytes, and the default number of messages.
    pub fn bytes(bytes: usize) -> Self {
        Self { bytes, ..Self::default() }
    }

    pub(crate) fn is_reached(self, messages: usize, bytes: usize) -> bool {
        messages >= self.messages || bytes >= self.bytes
    }
}

impl Default for HighWaterMark {
    fn default() -> Self {
        Self { messages: 10_000, bytes: 8 << 20 }
    }
}

#[derive(Clone)]
pub(crate) struct Authorizer(pub Arc<dyn Fn(Applicant<'_>) -> bool + Send + Sync>);

impl Debug for Authorizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Authorizer")
    }
}

/// The settings of a socket, fixed when it is made. Those that its type has no use for are ignored.
///
/// ```
/// use std::time::Duration;
/// use tightloop_net::{Dealer, Options};
///
/// let second = Duration::from_secs(1);
/// let dealer = Dealer::with(Options::new().routing_id("worker-1").heartbeat(second, 3 * second))?;
/// # Ok::<(), tightloop_net::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) context: Option<Context>,
    pub(crate) routing_id: Option<Vec<u8>>,
    pub(crate) probe: bool,
    pub(crate) security: Security,
    pub(crate) authorizer: Option<Authorizer>,
    pub(crate) send_hwm: HighWaterMark,
    pub(crate) recv_hwm: HighWaterMark,
    pub(crate) limits: Limits,
    pub(crate) max_pending_handshakes: usize,
    pub(crate) max_subscription_bytes: usize,
    pub(crate) handshake_timeout: Duration,
    pub(crate) heartbeat: Option<Schedule>,
    pub(crate) heartbeat_ttl: Duration,
    pub(crate) tcp_keepalive: Option<(Duration, Duration)>,
    pub(crate) reconnect: Option<(Duration, Duration)>,
    pub(crate) linger: Duration,
    pub(crate) immediate: bool,
    pub(crate) lossless: bool,
    pub(crate) verbose: bool,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(crate) shared_memory: bool,
    pub(crate) wait: Wait,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            context: None,
            routing_id: None,
            probe: false,
            security: Security::null(),
            authorizer: None,
            send_hwm: HighWaterMark::default(),
            recv_hwm: HighWaterMark::default(),
            limits: Limits { message_size: 256 << 20, parts: 65_536 },
            max_pending_handshakes: 1024,
            max_subscription_bytes: 256 << 20,
            handshake_timeout: Duration::from_secs(30),
            heartbeat: None,
            heartbeat_ttl: Duration::ZERO,
            tcp_keepalive: None,
            reconnect: Some((Duration::from_millis(20), Duration::from_secs(1))),
            linger: Duration::from_secs(10),
            immediate: false,
            lossless: false,
            verbose: false,
            shared_memory: true,
            wait: Wait::default(),
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses `context` in place of the process's shared one.
    pub fn context(self, context: &Context) -> Self {
        Self { context: Some(context.clone()), ..self }
    }

    /// The name, of 1 to 255 bytes, under which a ROUTER knows this ROUTER, DEALER or REQ.
    pub fn routing_id(self, id: impl AsRef<[u8]>) -> Self {
        Self { routing_id: Some(id.as_ref().to_vec()), ..self }
    }

    /// Sends an empty message to each ROUTER on connecting, so that it learns of this socket.
    pub fn probe(self, probe: bool) -> Self {
        Self { probe, ..self }
    }

    /// The security mechanism; NULL by default.
    pub fn security(self, security: Security) -> Self {
        Self { security, ..self }
    }

    /// Admits a peer that has passed the security mechanism only if `admits` agrees; a panic is a no.
    ///
    /// It runs on the context's thread (for inproc, on the one that binds or connects), so it should
    /// be quick, and must not use this context's sockets.
    pub fn authorize(self, admits: impl Fn(Applicant<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self { authorizer: Some(Authorizer(Arc::new(admits))), ..self }
    }

    /// How much may wait to be sent to each peer.
    pub fn send_high_water_mark(self, send_hwm: HighWaterMark) -> Self {
        Self { send_hwm, ..self }
    }

    /// How much is read ahead from each peer. Reads take up to 256 KiB, so it can be passed by that.
    pub fn recv_high_water_mark(self, recv_hwm: HighWaterMark) -> Self {
        Self { recv_hwm, ..self }
    }

    /// The most bytes in all the parts of a message, sent or received; 256 MiB by default.
    pub fn max_message_size(self, message_size: usize) -> Self {
        Self { limits: Limits { message_size, ..self.limits }, ..self }
    }

    /// The most parts in a message, sent or received; 65,536 by default.
    pub fn max_parts(self, parts: usize) -> Self {
        Self { limits: Limits { parts, ..self.limits }, ..self }
    }

    /// The most accepted connections that may be in their handshake; 1,024 by default. At the limit,
    /// a newcomer waits until the oldest has had half a second, and then takes its place.
    pub fn max_pending_handshakes(self, max_pending_handshakes: usize) -> Self {
        Self { max_pending_handshakes, ..self }
    }

    /// The most memory that one peer's subscriptions may take on a publisher; 256 MiB by default,
    /// which is over a million short topics.
    pub fn max_subscription_bytes(self, max_subscription_bytes: usize) -> Self {
        Self { max_subscription_bytes, ..self }
    }

    /// How long connecting and the handshake may take; 30 s by default.
    pub fn handshake_timeout(self, handshake_timeout: Duration) -> Self {
        Self { handshake_timeout, ..self }
    }

    /// Sends a PING every `interval`, and drops a peer from which nothing comes for `timeout` after
    /// one. Off by default. PINGs are answered in any case.
    pub fn heartbeat(self, interval: Duration, timeout: Duration) -> Self {
        Self { heartbeat: Some(Schedule { interval, timeout }), ..self }
    }

    /// Has each PING ask the peer to drop us after this much silence, of up to 65.5 s.
    pub fn heartbeat_ttl(self, heartbeat_ttl: Duration) -> Self {
        Self { heartbeat_ttl, ..self }
    }

    /// Has the kernel probe a TCP connection that is `idle`, every `interval`; both count in whole
    /// seconds, from 1 to 32,767. Off by default.
    pub fn tcp_keepalive(self, idle: Duration, interval: Duration) -> Self {
        Self { tcp_keepalive: Some((idle, interval)), ..self }
    }

    /// The delay before connecting again, which doubles from `first` up to `longest` and has up to
    /// half added at random; 20 ms and 1 s by default.
    pub fn reconnect(self, first: Duration, longest: Duration) -> Self {
        Self { reconnect: Some((first, longest)), ..self }
    }

    /// Makes one attempt for each `connect`, and none after a connection ends.
    pub fn no_reconnect(self) -> Self {
        Self { reconnect: None, ..self }
    }

    /// How long dropping the socket may wait for connected peers to take what was sent; 10 s by
    /// default. It waits at most 1 s of that for a peer that is not connected.
    pub fn linger(self, linger: Duration) -> Self {
        Self { linger, ..self }
    }

    /// Queues messages only for peers that are connected. By default, `connect` opens a queue at once.
    pub fn immediate(self, immediate: bool) -> Self {
        Self { immediate, ..self }
    }

    /// Makes a publisher wait for a subscriber at its high-water mark, rather than drop and count.
    pub fn lossless(self, lossless: bool) -> Self {
        Self { lossless, ..self }
    }

    /// Makes an XPUB report every subscription and cancellation, not only a topic's first and last.
    pub fn verbose(self, verbose: bool) -> Self {
        Self { verbose, ..self }
    }

    /// Whether an `ipc://` connection to a tightloop socket of the same user moves to shared memory.
    /// On by default; Linux only.
    pub fn shared_memory(self, shared_memory: bool) -> Self {
        Self { shared_memory, ..self }
    }

    /// How blocking calls wait.
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// Refuses values that cannot work, and returns the routing id.
    pub(crate) fn check(&self) -> Result<Option<RoutingId>, Error> {
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(Error::Option(rule)) };
        for mark in [self.send_hwm, self.recv_hwm] {
            require(!mark.is_reached(0, 0), "a high-water mark of 0: for no limit, use UNLIMITED")?;
        }
        require(self.limits.parts > 0, "max_parts is 0")?;
        require(self.max_pending_handshakes > 0, "max_pending_handshakes is 0")?;
        require(!self.handshake_timeout.is_zero(), "handshake_timeout is 0")?;
        // libzmq overflows above this.
        require(self.heartbeat_ttl.as_millis() <= 65_500, "heartbeat_ttl is over 65.5 s")?;
        if let Some(Schedule { interval, timeout }) = self.heartbeat {
            require(!interval.min(timeout).is_zero(), "a heartbeat interval or timeout of 0")?;
        }
        for time in self.tcp_keepalive.into_iter().flat_map(<[_; 2]>::from) {
            require((1..=32_767).contains(&time.as_secs()), "tcp_keepalive is not 1 to 32,767 s")?;
        }
        if let Some((first, longest)) = self.reconnect {
            require(!first.is_zero() && first <= longest, "reconnect needs 0 < first <= longest")?;
        }
        if let Mechanism::PlainClient { username, password } = &self.security.0 {
            require(
                username.len().max(password.len()) <= 255,
                "a PLAIN name or password over 255 bytes",
            )?;
        }
        self.routing_id.as_ref().map(RoutingId::new).transpose()
    }
}
