//! The greeting, and the NULL, PLAIN and CURVE handshakes.

use std::mem;

use super::curve::{self, Cipher};
use super::frame::{self, COMMAND, Header, LONG};
use crate::security::{ClientKeys, Mechanism};
use crate::{Principal, Reason, RoutingId, SocketType};

const GREETING: usize = 64;
const MECHANISM_NAME: std::ops::Range<usize> = 12..32;
/// The longest command that a stranger can make us hold.
const MAX_COMMAND: usize = 64 << 10;
/// The property that offers a move to shared memory. Its value is the version of the layout.
const UPGRADE: (&[u8], &[u8]) = (b"X-Tightloop-Ring", b"1");

/// What one side says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Properties {
    pub socket_type: SocketType,
    pub routing_id: Option<RoutingId>,
    pub upgrade: bool,
}

impl Properties {
    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut put = |name: &[u8], value: &[u8]| {
            out.extend(
                [&[name.len() as u8], name, &(value.len() as u32).to_be_bytes(), value].concat(),
            );
        };
        put(b"Socket-Type", self.socket_type.name().as_bytes());
        if matches!(self.socket_type, SocketType::Req | SocketType::Dealer | SocketType::Router) {
            put(b"Identity", self.routing_id.as_deref().unwrap_or_default());
        }
        if self.upgrade {
            put(UPGRADE.0, UPGRADE.1);
        }
        out
    }

    fn decode(mut bytes: &[u8]) -> Result<Self, Reason> {
        const MALFORMED: Reason = Reason::Protocol("malformed handshake properties");
        let (mut socket_type, mut routing_id, mut upgrade) = (None, None, false);
        while !bytes.is_empty() {
            let (name, rest) = frame::split_short(bytes).ok_or(MALFORMED)?;
            let (&len, rest) = rest.split_first_chunk().ok_or(MALFORMED)?;
            let value;
            (value, bytes) =
                rest.split_at_checked(u32::from_be_bytes(len) as usize).ok_or(MALFORMED)?;
            if name.eq_ignore_ascii_case(b"Socket-Type") {
                socket_type = SocketType::from_name(value);
            } else if name.eq_ignore_ascii_case(b"Identity") && !value.is_empty() {
                let too_long = |_| Reason::Protocol("a routing id of more than 255 bytes");
                routing_id = Some(RoutingId::new(value).map_err(too_long)?);
            } else if (name, value) == UPGRADE {
                upgrade = true;
            }
        }
        let socket_type =
            socket_type.ok_or(Reason::Protocol("a missing or unknown socket type"))?;
        Ok(Self { socket_type, routing_id, upgrade })
    }
}

/// A peer that has proved who it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Remote {
    pub properties: Properties,
    pub principal: Principal,
    /// Whether it speaks ZMTP 3.1, which added the heartbeat and subscription commands.
    pub has_commands: bool,
}

/// The outcome of a handshake.
pub(crate) struct Session {
    pub remote: Remote,
    pub cipher: Option<Cipher>,
}

/// The last word on whether a peer gets in.
pub(crate) type Admit<'a> = &'a mut dyn FnMut(&Remote) -> Result<(), Reason>;

/// What is awaited.
enum State {
    Greeting,
    Hello,
    PlainWelcome,
    PlainInitiate(Principal),
    CurveWelcome(curve::Client),
    CurveInitiate(curve::Server),
    Ready(Option<Cipher>),
    Nothing,
}

pub(crate) struct Handshake {
    /// Bytes for the peer. After a failure they may end in an ERROR.
    pub output: Vec<u8>,
    state: State,
    mechanism: Mechanism,
    ours: Properties,
    /// Under NULL, hold READY back until the peer is admitted, so that a peer which is turned away
    /// has sent no messages. Only one side may.
    answer_last: bool,
    has_commands: bool,
}

impl Handshake {
    pub fn new(mechanism: Mechanism, ours: Properties, answer_last: bool) -> Self {
        let mut output = vec![0; GREETING];
        (output[0], output[9], output[10], output[11]) = (0xFF, 0x7F, 3, 1);
        output[MECHANISM_NAME][..mechanism.name().len()]
            .copy_from_slice(mechanism.name().as_bytes());
        output[MECHANISM_NAME.end] = mechanism.is_server().into();
        Self { output, state: State::Greeting, mechanism, ours, answer_last, has_commands: false }
    }

    /// Consumes what it can of `input`. Whatever follows the handshake stays there.
    pub fn receive(
        &mut self,
        input: &mut Vec<u8>,
        admit: Admit<'_>,
    ) -> Result<Option<Session>, Reason> {
        let outcome = self.advance(input, admit);
        match outcome {
            Err(Reason::Denied) => self.send("ERROR", b"\x03400"),
            Err(Reason::RoutingIdTaken) => self.send("ERROR", b"\x10routing id taken"),
            _ => {}
        }
        outcome
    }

    fn advance(
        &mut self,
        input: &mut Vec<u8>,
        admit: Admit<'_>,
    ) -> Result<Option<Session>, Reason> {
        if let State::Greeting = self.state {
            if !self.check_greeting(input)? {
                return Ok(None);
            }
            input.drain(..GREETING);
            self.state = self.open()?;
        }
        while let Some(header) = Header::parse(input) {
            if header.flags & !LONG != COMMAND {
                return Err(Reason::Protocol("a message before the end of the handshake"));
            }
            if header.len > MAX_COMMAND {
                return Err(Reason::Protocol("a handshake command of more than 64 KiB"));
            }
            let end = header.size + header.len;
            let Some(command) = input.get_mut(header.size..end) else { break };
            let session = self.obey(command, admit)?;
            input.drain(..end);
            if session.is_some() {
                return Ok(session);
            }
        }
        Ok(None)
    }

    /// Refuses a bad greeting at its first bad byte, and returns whether a good one is complete.
    fn check_greeting(&mut self, input: &[u8]) -> Result<bool, Reason> {
        let byte = |at: usize| input.get(at).copied();
        if byte(0).is_some_and(|first| first != 0xFF) || byte(9).is_some_and(|last| last & 1 == 0) {
            return Err(Reason::Protocol("something other than a ZMTP 3 greeting"));
        }
        if byte(10).is_some_and(|major| major < 3) {
            return Err(Reason::Protocol("a ZMTP version before 3.0"));
        }
        if input.len() < GREETING {
            return Ok(false);
        }
        let theirs = input[MECHANISM_NAME].split(|&byte| byte == 0).next().unwrap_or_default();
        if theirs != self.mechanism.name().as_bytes() {
            let theirs = theirs.escape_ascii().to_string();
            return Err(Reason::WrongMechanism { ours: self.mechanism.name(), theirs });
        }
        self.has_commands = (input[10], input[11]) >= (3, 1);
        Ok(true)
    }

    fn send(&mut self, name: &str, data: &[u8]) {
        frame::append_command(&mut self.output, name, data);
    }

    /// Sends the mechanism's first command, if that is ours to send.
    fn open(&mut self) -> Result<State, Reason> {
        Ok(match &self.mechanism {
            Mechanism::Null => {
                if !self.answer_last {
                    self.send("READY", &self.ours.encode());
                }
                State::Ready(None)
            }
            Mechanism::PlainClient { username, password } => {
                let fields = [username.as_bytes(), password];
                let hello = fields.map(|field| [&[field.len() as u8], field].concat()).concat();
                self.send("HELLO", &hello);
                State::PlainWelcome
            }
            Mechanism::CurveClient { server, .. } => {
                let (client, hello) = curve::Client::hello(server)?;
                self.send("HELLO", &hello);
                State::CurveWelcome(client)
            }
            Mechanism::PlainServer(_) | Mechanism::CurveServer { .. } => State::Hello,
        })
    }

    fn obey(&mut self, command: &mut [u8], admit: Admit<'_>) -> Result<Option<Session>, Reason> {
        const MALFORMED: Reason = Reason::Protocol("a malformed handshake command");
        // libzmq 4.3.4's PLAIN server spells its ERROR so, through a stray hexadecimal escape.
        if let Some(error) = command.strip_prefix(b"^RROR") {
            return Err(Reason::refused(error));
        }
        let name_end = 1 + frame::split_short(command).ok_or(MALFORMED)?.0.len();
        let (name, data) = command.split_at_mut(name_end);
        let state = mem::replace(&mut self.state, State::Nothing);
        self.state = match (&name[1..], state, &self.mechanism.clone()) {
            (b"ERROR", ..) => return Err(Reason::refused(data)),
            (b"HELLO", State::Hello, Mechanism::PlainServer(verify)) => {
                let (username, rest) = frame::split_short(data).ok_or(MALFORMED)?;
                let Some((password, [])) = frame::split_short(rest) else { return Err(MALFORMED) };
                let username = str::from_utf8(username).map_err(|_| Reason::Denied)?;
                crate::security::consult(|| verify(username, password))?;
                self.send("WELCOME", &[]);
                State::PlainInitiate(Principal::User(username.to_owned()))
            }
            (b"WELCOME", State::PlainWelcome, _) => {
                self.send("INITIATE", &self.ours.encode());
                State::Ready(None)
            }
            (b"INITIATE", State::PlainInitiate(user), _) => {
                let remote = self.meet(data, user, admit)?;
                self.send("READY", &self.ours.encode());
                return Ok(Some(Session { remote, cipher: None }));
            }
            (b"HELLO", State::Hello, Mechanism::CurveServer { secret, .. }) => {
                let (server, welcome) = curve::Server::welcome(data, secret)?;
                self.send("WELCOME", &welcome);
                State::CurveInitiate(server)
            }
            (
                b"WELCOME",
                State::CurveWelcome(client),
                Mechanism::CurveClient { secret, server },
            ) => {
                let (cipher, initiate) =
                    client.initiate(data, secret, server, &self.ours.encode())?;
                self.send("INITIATE", &initiate);
                State::Ready(Some(cipher))
            }
            (
                b"INITIATE",
                State::CurveInitiate(server),
                Mechanism::CurveServer { secret, clients },
            ) => {
                let (mut cipher, key, properties) = server.open_initiate(data, secret)?;
                if matches!(clients, ClientKeys::Only(keys) if !keys.contains(&key)) {
                    return Err(Reason::Denied);
                }
                let remote = self.meet(properties, Principal::Key(key), admit)?;
                self.send("READY", &cipher.ready(&self.ours.encode()));
                return Ok(Some(Session { remote, cipher: Some(cipher) }));
            }
            (b"READY", State::Ready(Some(mut cipher)), Mechanism::CurveClient { server, .. }) => {
                let remote = self.meet(cipher.open_ready(data)?, Principal::Key(*server), admit)?;
                return Ok(Some(Session { remote, cipher: Some(cipher) }));
            }
            (b"READY", State::Ready(None), mechanism) => {
                let remote = self.meet(data, Principal::Anonymous, admit)?;
                if self.answer_last && matches!(mechanism, Mechanism::Null) {
                    self.send("READY", &self.ours.encode());
                }
                return Ok(Some(Session { remote, cipher: None }));
            }
            _ => return Err(Reason::Protocol("an unexpected handshake command")),
        };
        Ok(None)
    }

    fn meet(
        &self,
        properties: &[u8],
        principal: Principal,
        admit: Admit<'_>,
    ) -> Result<Remote, Reason> {
        let properties = Properties::decode(properties)?;
        let (ours, theirs) = (self.ours.socket_type, properties.socket_type);
        if !ours.accepts(theirs) {
            return Err(Reason::WrongSocketType { ours, theirs });
        }
        let remote = Remote { properties, principal, has_commands: self.has_commands };
        admit(&remote)?;
        Ok(remote)
    }
}
