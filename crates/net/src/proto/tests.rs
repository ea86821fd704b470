//! The protocol against arbitrary messages, splits and garbage.

use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::frame::{self, LONG, MORE};
use super::fuzz::{self, LIMITS, decode, handshakes, shake};
use super::heartbeat::{Beat, Heartbeat, Schedule};
use crate::{Message, Reason};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(37), failure_persistence: None, ..Config::default() }
}

/// A part's length, whether a command precedes it, and whether its header is long regardless.
fn part() -> impl Strategy<Value = (usize, bool, bool)> {
    (
        prop_oneof![6 => 0..4usize, 3 => 250..260usize, 1 => 4000..9000usize],
        prop::bool::weighted(0.2),
        any::<bool>(),
    )
}

fn split<'a>(mut bytes: &'a [u8], cuts: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
    cuts.iter().cycle().map_while(move |&cut| {
        bytes.split_off(..cut.min(bytes.len())).filter(|piece| !piece.is_empty())
    })
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn messages_survive_any_split_under_every_mechanism(
        mechanism in 0..3u8,
        shapes in vec(vec(part(), 1..4), 0..10),
        cuts in vec(prop_oneof![1..12usize, 1..5000usize], 1..8),
    ) {
        let [server, client] = shake(handshakes(mechanism), cuts[0], |_| {}).unwrap().map(Option::unwrap);
        let (mut wire, mut sent) = (Vec::new(), Vec::new());
        for parts in &shapes {
            let mut message = Message::default();
            for (index, &(len, command, long)) in parts.iter().enumerate() {
                let (body, more) = (vec![wire.len() as u8; len], if index + 1 < parts.len() { MORE } else { 0 });
                if command {
                    frame::append_command(&mut wire, "PING", b"\0\0context");
                }
                if long {
                    wire.extend([&[more | LONG][..], &(len as u64).to_be_bytes(), &body].concat());
                } else {
                    frame::append(&mut wire, more, &[&body]);
                }
                message.push(&body);
            }
            sent.push(message);
        }
        if let Some(mut cipher) = client.cipher {
            cipher.sealer.wrap(&std::mem::take(&mut wire), &mut wire);
        }
        prop_assert_eq!(decode(split(&wire, &cuts), server.cipher.map(|cipher| cipher.opener)), (sent, None));
    }

    #[test]
    fn garbage_is_survived(input in vec(prop_oneof![0..8u8, any::<u8>()], 0..400)) {
        fuzz::run(&input);
    }
}

#[test]
fn a_claimed_length_is_refused_or_costs_nothing() {
    let claim = |len: usize| {
        decode([&[&[LONG][..], &(len as u64).to_be_bytes(), b"x"].concat()[..]].into_iter(), None).1
    };
    assert_eq!(claim(LIMITS.message_size), None);
    for len in [LIMITS.message_size + 1, usize::MAX] {
        assert_eq!(claim(len), Some(Reason::TooLarge { limit: LIMITS.message_size }));
    }
    let endless = [MORE, 0].repeat(LIMITS.parts + 1);
    assert_eq!(
        decode(endless.chunks(3), None).1,
        Some(Reason::TooManyParts { limit: LIMITS.parts })
    );
}

#[test]
fn curve_refuses_replays_tampering_and_plain_frames() {
    let attempt = |meddle: fn(&mut Vec<u8>)| {
        let sessions = shake(handshakes(2), 1000, |_| {}).unwrap();
        let ([server, mut client], mut wire) =
            (sessions.map(|session| session.unwrap().cipher.unwrap()), Vec::new());
        client.sealer.wrap(b"\0\x02hi", &mut wire);
        meddle(&mut wire);
        let (messages, refusal) = decode(wire.chunks(7), Some(server.opener));
        (messages.len(), refusal.is_some())
    };
    assert_eq!(attempt(|_| {}), (1, false));
    assert_eq!(attempt(|wire| wire.extend_from_within(..)), (1, true));
    assert_eq!(attempt(|wire| *wire.last_mut().unwrap() ^= 1), (0, true));
    assert_eq!(attempt(|wire| *wire = b"\0\x02hi".to_vec()), (0, true));
}

#[test]
fn silence_expires_a_peer_only_while_we_are_listening() {
    let (start, second) = (Instant::now(), Duration::from_secs(1));
    let mut heartbeat =
        Heartbeat::new(Some(Schedule { interval: second, timeout: 2 * second }), start);
    let mut at = |seconds, paused| heartbeat.poll(start + seconds * second, paused);
    assert_eq!([at(0, false), at(1, false), at(9, true)], [Beat::Rest, Beat::Ping, Beat::Ping]);
    assert_eq!([at(10, false), at(11, false)], [Beat::Ping, Beat::Expired]);

    let mut heartbeat = Heartbeat::new(None, start);
    heartbeat.hear_ping(3 * second);
    let mut at = |seconds, paused| heartbeat.poll(start + seconds * second, paused);
    assert_eq!([at(5, true), at(7, false), at(8, false)], [Beat::Pong, Beat::Rest, Beat::Expired]);
}
