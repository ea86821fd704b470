//! Drives the protocol with arbitrary bytes, for the fuzz target and the property tests.

use std::mem;
use std::sync::Arc;

use super::curve::Opener;
use super::decoder::{Decoder, Limits};
use super::frame;
use super::handshake::{Handshake, Properties, Session};
use crate::security::{ClientKeys, Mechanism};
use crate::{Message, Parts, Reason, SecretKey, SocketType};

pub(super) const LIMITS: Limits = Limits { message_size: 100_000, parts: 20 };

/// A server's and a client's handshake: NULL, PLAIN or CURVE.
pub(super) fn handshakes(mechanism: u8) -> [Handshake; 2] {
    let keys = || [1, 2].map(|seed| SecretKey::from([seed; 32]));
    let mechanisms = match mechanism % 3 {
        0 => [Mechanism::Null, Mechanism::Null],
        1 => [
            Mechanism::PlainServer(Arc::new(|_, password| password == b"p")),
            Mechanism::PlainClient { username: "u".into(), password: b"p".to_vec().into() },
        ],
        _ => {
            let [secret, client] = keys();
            let client = Mechanism::CurveClient { secret: client, server: secret.public_key() };
            [Mechanism::CurveServer { secret, clients: ClientKeys::Any }, client]
        }
    };
    let ours = Properties { socket_type: SocketType::Dealer, routing_id: None, upgrade: false };
    mechanisms.map(|mechanism| Handshake::new(mechanism, ours.clone(), false))
}

/// Runs two handshakes against each other, `step` bytes at a time, after `meddle` has had its way
/// with each piece of output.
pub(super) fn shake(
    mut sides: [Handshake; 2],
    step: usize,
    mut meddle: impl FnMut(&mut Vec<u8>),
) -> Result<[Option<Session>; 2], Reason> {
    let (mut inputs, mut sessions) = ([Vec::new(), Vec::new()], [None, None]);
    while sides.iter().any(|side| !side.output.is_empty()) {
        for side in 0..2 {
            let mut output = mem::take(&mut sides[1 - side].output);
            meddle(&mut output);
            for piece in output.chunks(step) {
                inputs[side].extend_from_slice(piece);
                if sessions[side].is_none() {
                    sessions[side] = sides[side].receive(&mut inputs[side], &mut |_| Ok(()))?;
                }
            }
        }
    }
    Ok(sessions)
}

/// The messages in a stream that arrives in `pieces`, and why it was refused if it was.
///
/// # Panics
///
/// If a message is over the limits, or memory runs ahead of the bytes.
pub(super) fn decode<'a>(
    pieces: impl Iterator<Item = &'a [u8]>,
    opener: Option<Opener>,
) -> (Vec<Message>, Option<Reason>) {
    let (mut decoder, mut messages, mut arrived) =
        (Decoder::new(LIMITS, opener, true), Vec::new(), 0);
    for mut piece in pieces {
        arrived += piece.len();
        while !piece.is_empty() {
            let Ok(_) = decoder.fill(|buffer, limit| {
                buffer.extend_from_slice(
                    piece.split_off(..limit.min(piece.len())).unwrap_or_default(),
                );
                Ok::<_, std::convert::Infallible>(())
            });
            let outcome = decoder.scan();
            let run = decoder.take().unwrap_or_default();
            let mut rest = &run.frames[..];
            for _ in 0..run.messages {
                let (message, bytes) = frame::first_message(rest);
                let parts = Parts::new(message);
                assert!(bytes <= LIMITS.message_size && (1..=LIMITS.parts).contains(&parts.len()));
                messages.push(parts.to_message());
                rest = &rest[message.len()..];
            }
            assert!(rest.is_empty() && decoder.capacity() <= 16 * arrived + (16 << 10));
            if let Err(reason) = outcome {
                return (messages, Some(reason));
            }
        }
    }
    (messages, None)
}

/// Feeds `input` to the decoder or to a handshake, as its first byte chooses.
///
/// # Panics
///
/// If the protocol code is at fault.
pub fn run(input: &[u8]) {
    let [choice, step, bytes @ ..] = input else { return };
    let (mechanism, step) = (choice >> 2, usize::from(*step) + 1);
    match choice & 3 {
        // How the stream is split makes no difference.
        0 | 1 => assert_eq!(decode(bytes.chunks(step), None), decode([bytes].into_iter(), None)),
        // A stranger who has got as far as the greeting.
        2 => {
            let [mut server, mut client] = handshakes(mechanism);
            let side = if choice & 0x80 == 0 { &mut server } else { &mut client };
            let mut input = mem::take(&mut side.output);
            for piece in bytes.chunks(step) {
                input.extend_from_slice(piece);
                match side.receive(&mut input, &mut |_| Ok(())) {
                    Ok(None) => {}
                    Ok(Some(_)) => {
                        return assert_ne!(mechanism % 3, 2, "CURVE admitted a stranger");
                    }
                    Err(_) => return,
                }
            }
        }
        // A real exchange, with bits flipped on the way.
        _ => {
            let mut flips = bytes.iter();
            let flip = |output: &mut Vec<u8>| {
                output.iter_mut().zip(&mut flips).for_each(|(byte, flip)| *byte ^= flip)
            };
            let _ = shake(handshakes(mechanism), step, flip);
        }
    }
}
