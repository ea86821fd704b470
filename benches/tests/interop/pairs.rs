//! Every pair of socket types, with either side binding, over tcp and ipc.

use std::time::{Duration, Instant};

use tightloop::net::kind::{Kind, Receives, Sends};
use tightloop::net::*;

use crate::{LONG, bind, libzmq};

type Frames = Vec<Vec<u8>>;

/// Short, empty, either side of the long header, and longer than any buffer.
fn messages() -> [Frames; 3] {
    let part = |len: usize| (0..len).map(|at| (at % 251) as u8).collect();
    let topic = || b"topic".to_vec();
    [vec![topic()], vec![topic(), part(0), part(255), part(256)], vec![topic(), part(700_000)]]
}

fn with(head: &[&[u8]], message: &Frames) -> Frames {
    head.iter().map(|part| part.to_vec()).chain(message.clone()).collect()
}

fn every_way<K: Kind>(theirs: zmq::SocketType, exchange: impl Fn(&mut Socket<K>, &zmq::Socket)) {
    let (context, directory) = (zmq::Context::new(), tempfile::tempdir().unwrap());
    for we_bind in [true, false] {
        for endpoint in
            ["tcp://127.0.0.1:*".into(), format!("ipc://{}/{we_bind}", directory.path().display())]
        {
            let mut ours = Socket::<K>::with(Options::new().routing_id("ours")).unwrap();
            let (mut events, theirs) = (ours.events(), libzmq(&context, theirs));
            theirs.set_identity(b"theirs").unwrap();
            if we_bind {
                theirs.connect(&ours.bind(&endpoint).unwrap().to_string()).unwrap();
            } else {
                ours.connect(bind(&theirs, &endpoint)).unwrap();
            }
            let Event::Connected(peer) = events.recv_timeout(LONG).unwrap() else {
                panic!("no connection")
            };
            assert!(matches!(peer.transport(), Transport::Tcp | Transport::Ipc));
            exchange(&mut ours, &theirs);
        }
    }
}

/// What libzmq's socket has before the message that a socket of ours sees.
fn head(socket: &zmq::Socket) -> &'static [&'static [u8]] {
    if socket.get_socket_type() == Ok(zmq::ROUTER) { &[b"ours"] } else { &[] }
}

fn we_send(theirs: &zmq::Socket, send: impl Fn(&Frames) -> Result<(), SendError>) {
    for message in messages() {
        send(&message).unwrap();
        assert!(theirs.recv_multipart(0).unwrap() == with(head(theirs), &message));
    }
}

fn they_send<K: Receives>(ours: &mut Socket<K>, theirs: &zmq::Socket) {
    for message in messages() {
        theirs.send_multipart(with(head(theirs), &message), 0).unwrap();
        assert!(ours.recv_timeout(LONG).unwrap() == message);
    }
}

fn both_send<K: Sends + Receives>(ours: &mut Socket<K>, theirs: &zmq::Socket) {
    we_send(theirs, |message| ours.send(message));
    they_send(ours, theirs);
}

#[test]
fn dealer() {
    every_way::<kind::Dealer>(zmq::ROUTER, both_send);
    every_way::<kind::Dealer>(zmq::DEALER, both_send);
    every_way(zmq::REP, |ours: &mut Dealer, theirs| {
        for message in messages() {
            ours.send(&("", &message)).unwrap();
            theirs.send_multipart(theirs.recv_multipart(0).unwrap(), 0).unwrap();
            assert!(ours.recv_timeout(LONG).unwrap() == ("", &message));
        }
    });
}

#[test]
fn router() {
    for kind in [zmq::DEALER, zmq::ROUTER] {
        every_way(kind, |ours: &mut Router, theirs| {
            we_send(theirs, |message| ours.send_to("theirs", message));
            they_send(ours, theirs);
        });
    }
    every_way(zmq::REQ, |ours: &mut Router, theirs| {
        for message in messages() {
            theirs.send_multipart(&message, 0).unwrap();
            let request = ours.recv_timeout(LONG).unwrap();
            assert!(request == ("", &message) && **request.routing_id() == *b"theirs");
            request.reply(&request).unwrap();
            assert!(theirs.recv_multipart(0).unwrap() == message);
        }
    });
}

#[test]
fn req_with_and_without_a_retry() {
    for kind in [zmq::REP, zmq::ROUTER] {
        every_way(kind, |ours: &mut Req, theirs| {
            let echo = || theirs.send_multipart(theirs.recv_multipart(0).unwrap(), 0).unwrap();
            for message in messages() {
                ours.send(&message).unwrap();
                echo();
                assert!(ours.recv_timeout(LONG).unwrap() == message);
                ours.send("given up").unwrap();
                ours.send(&message).unwrap();
                (0..2).for_each(|_| echo());
                assert!(ours.recv_timeout(LONG).unwrap() == message);
            }
        });
    }
}

#[test]
fn rep() {
    for (kind, envelope) in [(zmq::REQ, &[][..]), (zmq::DEALER, &[&b"hop"[..], b""])] {
        every_way(kind, |ours: &mut Rep, theirs| {
            for message in messages() {
                theirs.send_multipart(with(envelope, &message), 0).unwrap();
                let request = ours.recv_timeout(LONG).unwrap();
                assert!(request == message);
                request.reply(&message).unwrap();
                assert!(theirs.recv_multipart(0).unwrap() == with(envelope, &message));
            }
        });
    }
}

#[test]
fn push_pull_and_pair() {
    every_way(zmq::PULL, |ours: &mut Push, theirs| we_send(theirs, |message| ours.send(message)));
    every_way::<kind::Pull>(zmq::PUSH, they_send);
    every_way::<kind::Pair>(zmq::PAIR, both_send);
}

/// Repeats `publish` until `arrived`, which means that a subscription has got through.
fn warm_up(publish: impl Fn(), mut arrived: impl FnMut() -> bool) {
    let deadline = Instant::now() + LONG;
    while !arrived() {
        assert!(Instant::now() < deadline, "the subscription never took effect");
        publish();
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn we_publish<K: Sends>(ours: &Socket<K>, theirs: &zmq::Socket) {
    match theirs.get_socket_type().unwrap() {
        zmq::SUB => theirs.set_subscribe(b"top").unwrap(),
        _ => theirs.send("\x01top", 0).unwrap(),
    }
    warm_up(|| ours.send("top up").unwrap(), || theirs.recv_bytes(zmq::DONTWAIT).is_ok());
    ours.send("top off").unwrap();
    while theirs.recv_bytes(0).unwrap() != b"top off" {}
    we_send(theirs, |message| ours.send("unwanted").and_then(|()| ours.send(message)));
}

fn they_publish<K: Receives>(ours: &mut Socket<K>, theirs: &zmq::Socket) {
    if theirs.get_socket_type() == Ok(zmq::XPUB) {
        assert_eq!(theirs.recv_bytes(0).unwrap(), b"\x01top");
    }
    warm_up(|| theirs.send("top up", 0).unwrap(), || ours.try_recv().is_ok());
    theirs.send("top off", 0).unwrap();
    while ours.recv_timeout(LONG).unwrap() != "top off" {}
    theirs.send("unwanted", 0).unwrap();
    they_send(ours, theirs);
}

#[test]
fn publishers() {
    for kind in [zmq::SUB, zmq::XSUB] {
        every_way(kind, |ours: &mut Pub, theirs| we_publish(ours, theirs));
        every_way(kind, |ours: &mut XPub, theirs| {
            we_publish(ours, theirs);
            assert_eq!(ours.recv_timeout(LONG).unwrap(), "\x01top");
            match kind {
                zmq::SUB => theirs.set_unsubscribe(b"top").unwrap(),
                _ => theirs.send("\0top", 0).unwrap(),
            }
            assert_eq!(ours.recv_timeout(LONG).unwrap(), "\0top");
        });
    }
}

#[test]
fn subscribers() {
    for kind in [zmq::PUB, zmq::XPUB] {
        every_way(kind, |ours: &mut Sub, theirs| {
            ours.subscribe("top");
            they_publish(ours, theirs);
            ours.unsubscribe("top");
            assert!(kind == zmq::PUB || theirs.recv_bytes(0).unwrap() == b"\0top");
        });
        every_way(kind, |ours: &mut XSub, theirs| {
            ours.send("\x01top").unwrap();
            they_publish(ours, theirs);
        });
    }
}
