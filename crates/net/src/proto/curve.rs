//! CurveZMQ (RFC 26): the boxes of the handshake, and of every frame after it.

use dryoc::classic::crypto_box::{
    crypto_box_beforenm, crypto_box_detached_afternm_inplace,
    crypto_box_open_detached_afternm_inplace,
};
use dryoc::rng::copy_randombytes;
use zeroize::Zeroizing;

use super::frame::{self, COMMAND, Frames, MORE};
use crate::{PublicKey, Reason, SecretKey};

const TAG: usize = 16;
const COOKIE: usize = 96;
const MESSAGE: &[u8] = b"\x07MESSAGE";
/// What wrapping adds to a frame's body: the name, a nonce, a tag and a flags byte.
pub(crate) const OVERHEAD: usize = MESSAGE.len() + 8 + TAG + 1;
/// Inside a box, the command flag has this value.
const BOXED_COMMAND: u8 = 0x02;

const HELLO_NONCE: &[u8] = b"CurveZMQHELLO---";
const WELCOME_NONCE: &[u8] = b"WELCOME-";
const INITIATE_NONCE: &[u8] = b"CurveZMQINITIATE";
const VOUCH_NONCE: &[u8] = b"VOUCH---";
const READY_NONCE: &[u8] = b"CurveZMQREADY---";
const CLIENT_NONCE: &[u8] = b"CurveZMQMESSAGEC";
const SERVER_NONCE: &[u8] = b"CurveZMQMESSAGES";

const MALFORMED: Reason = Reason::Protocol("a malformed CURVE command");
const FORGED: Reason = Reason::Protocol("a CURVE box that does not open: wrong key, or tampering");

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    copy_randombytes(&mut bytes);
    bytes
}

fn split<const N: usize>(bytes: &[u8]) -> Result<(&[u8; N], &[u8]), Reason> {
    bytes.split_first_chunk().ok_or(MALFORMED)
}

#[inline]
fn nonce(prefix: &[u8], sent: &[u8]) -> [u8; 24] {
    let mut nonce = [0; 24];
    nonce[..prefix.len()].copy_from_slice(prefix);
    nonce[prefix.len()..].copy_from_slice(sent);
    nonce
}

/// The key that two key pairs share.
#[derive(Clone)]
struct Shared(Zeroizing<[u8; 32]>);

impl Shared {
    fn new(theirs: &[u8; 32], ours: &SecretKey) -> Result<Self, Reason> {
        let key = crypto_box_beforenm(theirs, ours.as_bytes());
        key.map(|key| Self(key.into())).map_err(|_| Reason::Protocol("a weak CURVE key"))
    }

    /// Appends the transmitted part of the nonce, and a box of `pieces` joined.
    fn seal(&self, out: &mut Vec<u8>, prefix: &[u8], sent: &[u8], pieces: &[&[u8]]) {
        out.extend_from_slice(sent);
        let start = out.len();
        out.extend_from_slice(&[0; TAG]);
        pieces.iter().for_each(|piece| out.extend_from_slice(piece));
        let (tag, text) = out[start..].split_first_chunk_mut().expect("the tag was appended");
        crypto_box_detached_afternm_inplace(text, tag, &nonce(prefix, sent), &self.0);
    }

    /// Opens in place what [`seal`](Self::seal) appended.
    fn open<'a>(&self, prefix: &[u8], sealed: &'a mut [u8]) -> Result<&'a [u8], Reason> {
        let (sent, rest) = sealed.split_at_mut_checked(24 - prefix.len()).ok_or(MALFORMED)?;
        let (tag, text) = rest.split_first_chunk_mut().ok_or(MALFORMED)?;
        crypto_box_open_detached_afternm_inplace(text, tag, &nonce(prefix, sent), &self.0)
            .map_err(|_| FORGED)?;
        Ok(text)
    }
}

/// Encrypts one direction of a connection.
pub(crate) struct Sealer {
    key: Shared,
    prefix: &'static [u8],
    counter: u64,
}

impl Sealer {
    fn seal(&mut self, out: &mut Vec<u8>, prefix: &[u8], pieces: &[&[u8]]) {
        self.counter += 1;
        self.key.seal(out, prefix, &self.counter.to_be_bytes(), pieces);
    }

    /// Appends each of `frames`, wrapped in a MESSAGE.
    pub fn wrap(&mut self, frames: &[u8], out: &mut Vec<u8>) {
        for (flags, body) in Frames(frames) {
            let boxed = flags & MORE | if flags & COMMAND == 0 { 0 } else { BOXED_COMMAND };
            frame::put_header(0, OVERHEAD + body.len(), |header| out.extend_from_slice(header));
            out.extend_from_slice(MESSAGE);
            self.seal(out, self.prefix, &[&[boxed], body]);
        }
    }
}

/// Decrypts one direction of a connection.
pub(crate) struct Opener {
    key: Shared,
    prefix: &'static [u8],
    counter: u64,
}

impl Opener {
    fn open<'a>(&mut self, prefix: &[u8], sealed: &'a mut [u8]) -> Result<&'a [u8], Reason> {
        let counter = u64::from_be_bytes(*split(sealed)?.0);
        if counter <= self.counter {
            return Err(Reason::Protocol("a CURVE nonce that was used before"));
        }
        self.counter = counter;
        self.key.open(prefix, sealed)
    }

    /// Opens a MESSAGE in place and returns the flags of the frame inside, whose body starts at
    /// [`OVERHEAD`].
    pub fn unwrap(&mut self, body: &mut [u8]) -> Result<u8, Reason> {
        if !body.starts_with(MESSAGE) {
            return Err(Reason::Protocol("an unencrypted frame on a CURVE connection"));
        }
        let &[boxed] = split(self.open(self.prefix, &mut body[MESSAGE.len()..])?)?.0;
        Ok(boxed & MORE | if boxed & BOXED_COMMAND == 0 { 0 } else { COMMAND })
    }
}

/// Both directions of a connection.
pub(crate) struct Cipher {
    pub sealer: Sealer,
    pub opener: Opener,
}

impl Cipher {
    /// The server's READY, which carries its properties.
    pub fn ready(&mut self, properties: &[u8]) -> Vec<u8> {
        let mut ready = Vec::new();
        self.sealer.seal(&mut ready, READY_NONCE, &[properties]);
        ready
    }

    pub fn open_ready<'a>(&mut self, ready: &'a mut [u8]) -> Result<&'a [u8], Reason> {
        self.opener.open(READY_NONCE, ready)
    }
}

/// A client that has sent HELLO.
pub(crate) struct Client {
    transient: SecretKey,
    to_server: Shared,
}

impl Client {
    const HELLO_COUNTER: u64 = 1;

    pub fn hello(server: &PublicKey) -> Result<(Self, Vec<u8>), Reason> {
        let transient = SecretKey::generate();
        let to_server = Shared::new(server.as_bytes(), &transient)?;
        let mut hello = [&[1, 0][..], &[0; 72], transient.public_key().as_bytes()].concat();
        to_server.seal(&mut hello, HELLO_NONCE, &Self::HELLO_COUNTER.to_be_bytes(), &[&[0; 64]]);
        Ok((Self { transient, to_server }, hello))
    }

    /// Answers WELCOME with INITIATE.
    pub fn initiate(
        self,
        welcome: &mut [u8],
        secret: &SecretKey,
        server: &PublicKey,
        properties: &[u8],
    ) -> Result<(Cipher, Vec<u8>), Reason> {
        let (server_transient, cookie) = split(self.to_server.open(WELCOME_NONCE, welcome)?)?;
        if cookie.len() != COOKIE {
            return Err(MALFORMED);
        }
        let (mut vouch, transient) = (Vec::new(), self.transient.public_key());
        let vouched: [&[u8]; 2] = [transient.as_bytes(), server.as_bytes()];
        Shared::new(server_transient, secret)?.seal(
            &mut vouch,
            VOUCH_NONCE,
            &random::<16>(),
            &vouched,
        );

        let key = Shared::new(server_transient, &self.transient)?;
        let opener = Opener { key: key.clone(), prefix: SERVER_NONCE, counter: 0 };
        let mut sealer = Sealer { key, prefix: CLIENT_NONCE, counter: Self::HELLO_COUNTER };
        let mut initiate = cookie.to_vec();
        sealer.seal(
            &mut initiate,
            INITIATE_NONCE,
            &[secret.public_key().as_bytes(), &vouch, properties],
        );
        Ok((Cipher { sealer, opener }, initiate))
    }
}

/// A server that has sent WELCOME.
pub(crate) struct Server {
    transient: SecretKey,
    client_transient: [u8; 32],
    /// A cookie lets a server forget the connection until INITIATE. This one remembers it, so the
    /// cookie, which is opaque to clients, is only a random token.
    cookie: [u8; COOKIE],
}

impl Server {
    /// Answers HELLO with WELCOME.
    pub fn welcome(hello: &mut [u8], secret: &SecretKey) -> Result<(Self, Vec<u8>), Reason> {
        if hello.len() != 194 || hello[..2] != [1, 0] {
            return Err(MALFORMED);
        }
        let client_transient = *split(&hello[74..])?.0;
        let to_client = Shared::new(&client_transient, secret)?;
        to_client.open(HELLO_NONCE, &mut hello[106..])?;

        let server = Self { transient: SecretKey::generate(), client_transient, cookie: random() };
        let (mut welcome, transient) = (Vec::new(), server.transient.public_key());
        to_client.seal(
            &mut welcome,
            WELCOME_NONCE,
            &random::<16>(),
            &[transient.as_bytes(), &server.cookie],
        );
        Ok((server, welcome))
    }

    /// Opens INITIATE, and returns the client's proven key and its properties.
    pub fn open_initiate<'a>(
        self,
        initiate: &'a mut [u8],
        secret: &SecretKey,
    ) -> Result<(Cipher, PublicKey, &'a [u8]), Reason> {
        if !initiate.starts_with(&self.cookie) {
            return Err(Reason::Protocol("a CURVE cookie from another connection"));
        }
        let key = Shared::new(&self.client_transient, &self.transient)?;
        let mut opener = Opener { key: key.clone(), prefix: CLIENT_NONCE, counter: 0 };
        let (client, rest) = split(opener.open(INITIATE_NONCE, &mut initiate[COOKIE..])?)?;
        let (&(mut vouch), properties) = split::<96>(rest)?;
        let vouched = Shared::new(client, &self.transient)?.open(VOUCH_NONCE, &mut vouch)?;
        if vouched != [self.client_transient, *secret.public_key().as_bytes()].as_flattened() {
            return Err(Reason::Protocol("a CURVE vouch for another connection"));
        }
        let sealer = Sealer { key, prefix: SERVER_NONCE, counter: 0 };
        Ok((Cipher { sealer, opener }, PublicKey::from(*client), properties))
    }
}
