//! Peers that misbehave, played by plain TCP streams.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::*;

fn greeting() -> Vec<u8> {
    let mut greeting = b"\xFF\0\0\0\0\0\0\0\0\x7F\x03\x01NULL".to_vec();
    greeting.resize(64, 0);
    greeting
}

fn hello(socket_type: &str) -> Vec<u8> {
    let ready =
        [b"\x05READY\x0bSocket-Type\0\0\0", &[socket_type.len() as u8][..], socket_type.as_bytes()]
            .concat();
    [greeting(), vec![4, ready.len() as u8], ready].concat()
}

fn raw(endpoint: &Endpoint, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(&endpoint.to_string()["tcp://".len()..]).unwrap();
    stream.set_read_timeout(Some(LONG)).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

#[test]
fn a_malformed_peer_costs_only_its_own_connection() {
    let net = Net::new(Transport::Tcp);
    let (mut router, endpoint): (Router, _) = net.bound(net.options());
    let good: Dealer = net.join(&router, &endpoint, net.options());
    let mut events = router.events();
    let after_hello = |bytes: &[u8]| [&hello("DEALER"), bytes].concat();
    for (bytes, why) in [
        (b"GET / HTTP/1.1\r\n".to_vec(), "other than a ZMTP 3 greeting"),
        (b"\xFF\0\0\0\0\0\0\0\x01\x7F\x01".to_vec(), "version before 3.0"),
        ([&greeting(), &b"\0\x02hi"[..]].concat(), "before the end of the handshake"),
        ([&greeting(), &b"\x06\0\0\0\x01\0\0\0\0"[..]].concat(), "more than 64 KiB"),
        ([&greeting(), &b"\x04\x09\x05ERROR\x02\x1b\n"[..]].concat(), r"\x1b\n"),
        (hello("TOASTER"), "unknown socket type"),
        (after_hello(b"\x80\0"), "reserved flags"),
        (after_hello(b"\x04\0"), "malformed command"),
        (after_hello(b"\x02\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"), "more than 268435456 bytes"),
    ] {
        let _stream = raw(&endpoint, &bytes);
        let reason = ended(&mut events).to_string();
        assert!(reason.contains(why), "{reason}");
        good.send("unharmed").unwrap();
        assert_eq!(next(&mut router), "unharmed");
    }
}

#[test]
fn half_a_message_is_never_delivered() {
    let (mut router, endpoint): (Router, _) = Net::new(Transport::Tcp).bound(Options::new());
    let mut events = router.events();
    let stream =
        raw(&endpoint, &[&hello("DEALER"), &b"\0\x05whole\x01\x04torn\0\x09par"[..]].concat());
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(next(&mut router), "whole");
    assert_eq!(ended(&mut events), Reason::PeerClosed);
    assert_eq!(router.try_recv().unwrap_err(), RecvError::Empty);
}

#[test]
fn silent_peers_time_out() {
    let net = Net::new(Transport::Tcp);
    let ping_with_ttl = [&hello("DEALER"), &b"\x04\x07\x04PING\0\x01"[..]].concat();
    for (options, bytes, reason) in [
        (net.options().handshake_timeout(SHORT), greeting(), Reason::HandshakeTimeout),
        (net.options().heartbeat(SHORT, SHORT), hello("DEALER"), Reason::HeartbeatTimeout),
        (net.options(), ping_with_ttl, Reason::HeartbeatTimeout),
    ] {
        let (router, endpoint): (Router, _) = net.bound(options);
        let mut events = router.events();
        let _stream = raw(&endpoint, &bytes);
        assert_eq!(ended(&mut events), reason);
    }
}

#[test]
fn stalled_handshakes_make_way() {
    let net = Net::new(Transport::Tcp);
    let (router, endpoint): (Router, _) = net.bound(net.options().max_pending_handshakes(2));
    let mut events = router.events();
    let _stalled = [(); 2].map(|()| raw(&endpoint, b"\xFF"));
    net.join::<kind::Dealer>(&router, &endpoint, net.options());
    assert_eq!(ended(&mut events), Reason::TooManyHandshakes);
}

#[test]
fn endless_subscriptions_are_refused() {
    let net = Net::new(Transport::Tcp);
    let (publisher, mut subscriber): (Pub, Sub) =
        net.pair(net.options().max_subscription_bytes(10_000));
    let mut events = publisher.events();
    (0..100).for_each(|topic| subscriber.subscribe(numbered(topic, 8)));
    assert_eq!(ended(&mut events), Reason::TooManySubscriptions { limit: 10_000 });
}

#[test]
fn a_peer_on_zmtp_3_0_gets_subscriptions_as_messages_and_no_pings() {
    let (mut subscriber, endpoint): (Sub, _) =
        Net::new(Transport::Tcp).bound(Options::new().heartbeat(SHORT, SHORT));
    subscriber.subscribe("old");
    let mut old = hello("PUB");
    old[11] = 0;
    let (mut stream, mut heard) = (raw(&endpoint, &old), vec![0; hello("SUB").len() + 6]);
    stream.read_exact(&mut heard).unwrap();
    assert!(heard.ends_with(b"\0\x04\x01old"));
    std::thread::sleep(4 * SHORT);
    stream.write_all(b"\0\x05older").unwrap();
    assert_eq!(next(&mut subscriber), "older");
}
