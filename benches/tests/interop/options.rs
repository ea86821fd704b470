//! PLAIN, heartbeats, probes and closing.

use std::thread;
use std::time::Duration;

use tightloop::net::*;

use crate::{LONG, bind, libzmq};

const ANY_PORT: &str = "tcp://127.0.0.1:*";

#[test]
fn our_plain_server_checks_a_libzmq_client() {
    let security = Security::plain_server(|name, password| (name, password) == ("ali", b"sesame"));
    let (mut router, context) =
        (Router::with(Options::new().security(security)).unwrap(), zmq::Context::new());
    let (mut events, endpoint) = (router.events(), router.bind(ANY_PORT).unwrap().to_string());
    let client = |password| {
        let dealer = libzmq(&context, zmq::DEALER);
        dealer.set_plain_username(Some("ali")).unwrap();
        dealer.set_plain_password(Some(password)).unwrap();
        dealer.connect(&endpoint).unwrap();
        dealer.send(password, 0).unwrap();
        dealer
    };
    let _wrong = client("barley");
    assert!(matches!(
        events.recv_timeout(LONG),
        Ok(Event::HandshakeFailed { reason: Reason::Denied, .. })
    ));
    let _right = client("sesame");
    let request = router.recv_timeout(LONG).unwrap();
    assert!(request == "sesame" && *request.peer().principal() == Principal::User("ali".into()));
}

#[test]
fn a_libzmq_plain_server_checks_our_client() {
    let context = zmq::Context::new();
    let (zap, router) = (libzmq(&context, zmq::REP), libzmq(&context, zmq::ROUTER));
    zap.bind("inproc://zeromq.zap.01").unwrap();
    router.set_plain_server(true).unwrap();
    let endpoint = bind(&router, ANY_PORT);
    for (password, status) in [("barley", "400"), ("sesame", "200")] {
        let dealer = Dealer::with(
            Options::new().no_reconnect().security(Security::plain_client("ali", password)),
        )
        .unwrap();
        let mut events = dealer.events();
        dealer.connect(&endpoint).unwrap();
        dealer.send("hello").unwrap();
        let question = zap.recv_multipart(0).unwrap();
        assert_eq!(question[6..], [b"ali", password.as_bytes()]);
        zap.send_multipart([b"1.0", &question[1][..], status.as_bytes(), b"", b"", b""], 0)
            .unwrap();
        match events.recv_timeout(LONG).unwrap() {
            Event::HandshakeFailed { reason, .. } => {
                assert_eq!(reason, Reason::Refused(status.into()))
            }
            _ => assert_eq!(
                (status, &router.recv_multipart(0).unwrap()[1][..]),
                ("200", &b"hello"[..])
            ),
        }
    }
}

#[test]
fn heartbeats_are_answered_both_ways_while_the_program_is_away() {
    let (interval, timeout) = (Duration::from_millis(20), Duration::from_millis(1500));
    let ours = Options::new().heartbeat(interval, timeout).heartbeat_ttl(timeout);
    let context = zmq::Context::new();
    let connections = [(ours, 0), (Options::new(), 20)].map(|(options, their_interval)| {
        let (router, dealer) = (Router::with(options).unwrap(), libzmq(&context, zmq::DEALER));
        let mut events = router.events();
        dealer.set_heartbeat_ivl(their_interval).unwrap();
        dealer.set_heartbeat_timeout(1500).unwrap();
        dealer.connect(&router.bind(ANY_PORT).unwrap().to_string()).unwrap();
        assert!(matches!(events.recv_timeout(LONG), Ok(Event::Connected(_))));
        (events, dealer, router)
    });
    thread::sleep(2 * timeout);
    for (mut events, ..) in connections {
        assert_eq!(events.try_recv(), Err(RecvError::Empty));
    }
}

#[test]
fn probes_work_both_ways() {
    let context = zmq::Context::new();
    let (theirs, ours) =
        (libzmq(&context, zmq::ROUTER), Options::new().routing_id("ours").probe(true));
    theirs.set_probe_router(true).unwrap();
    let mut ours = Router::with(ours).unwrap();
    ours.connect(bind(&theirs, ANY_PORT)).unwrap();
    assert_eq!(theirs.recv_multipart(0).unwrap(), [&b"ours"[..], b""]);
    assert_eq!(ours.recv_timeout(LONG).unwrap(), "");
}

#[test]
fn a_dropped_socket_delivers_to_a_slow_reader_that_pings() {
    let directory = tempfile::tempdir().unwrap();
    for endpoint in [ANY_PORT.into(), format!("ipc://{}/socket", directory.path().display())] {
        let pull = libzmq(&zmq::Context::new(), zmq::PULL);
        pull.set_rcvhwm(10).unwrap();
        pull.set_heartbeat_ivl(2).unwrap();
        pull.set_heartbeat_timeout(LONG.as_millis() as i32).unwrap();
        let push = Push::new().unwrap();
        push.connect(bind(&pull, &endpoint)).unwrap();
        thread::spawn(move || {
            (0..2000).for_each(|number| push.send(&[number as u8; 2000]).unwrap())
        });
        thread::sleep(Duration::from_millis(100));
        (0..2000).for_each(|number| assert!(pull.recv_bytes(0).unwrap() == [number as u8; 2000]));
    }
}

#[test]
fn one_ipc_endpoint_serves_libzmq_and_shared_memory_at_once() {
    let (context, directory) = (zmq::Context::new(), tempfile::tempdir().unwrap());
    let endpoint = format!("ipc://{}/socket", directory.path().display());
    let (mut router, mut ours) = (Router::new().unwrap(), Dealer::new().unwrap());
    ours.connect(router.bind(&endpoint).unwrap()).unwrap();
    let theirs = libzmq(&context, zmq::DEALER);
    theirs.connect(&endpoint).unwrap();
    ours.send("ours").unwrap();
    theirs.send("theirs", 0).unwrap();
    for _ in 0..2 {
        let request = router.recv_timeout(LONG).unwrap();
        let upgrades = request == "ours" && cfg!(target_os = "linux");
        let expected = if upgrades { Transport::SharedMemory } else { Transport::Ipc };
        assert_eq!(request.peer().transport(), expected);
        request.reply(&request).unwrap();
    }
    assert_eq!(ours.recv_timeout(LONG).unwrap(), "ours");
    assert_eq!(theirs.recv_bytes(0).unwrap(), b"theirs");
}
