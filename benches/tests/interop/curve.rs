//! CURVE and key files, against pyzmq.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tightloop::net::*;

use crate::LONG;

/// Starts `curve_peer.py`, and returns the line that it prints once it is ready.
fn pyzmq(role: &str, keys: &Path, endpoint: &str) -> (Child, String) {
    let packages = std::env::var_os("TIGHTLOOP_PYZMQ").expect(
        "TIGHTLOOP_PYZMQ names a directory with pyzmq in it; `cargo xtask test` sets that up",
    );
    let mut child = Command::new("python3")
        .args(["-c", include_str!("curve_peer.py"), role, endpoint])
        .arg(keys)
        .env("PYTHONPATH", packages)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
    (child, line.expect("the Python peer failed").unwrap())
}

/// Each side reads the files that the other has written.
fn over_tcp_and_ipc(test: impl Fn(&Path, &str)) {
    for over_tcp in [true, false] {
        let keys = tempfile::tempdir().unwrap();
        SecretKey::generate().save(keys.path().join("ours")).unwrap();
        let ipc = format!("ipc://{}/socket", keys.path().display());
        test(keys.path(), if over_tcp { "tcp://127.0.0.1:*" } else { &ipc });
    }
}

#[test]
fn our_client_talks_to_a_pyzmq_server() {
    over_tcp_and_ipc(|keys, endpoint| {
        let (mut server, endpoint) = pyzmq("server", keys, endpoint);
        let theirs = PublicKey::load(keys.join("theirs.key")).unwrap();
        assert_eq!(SecretKey::load(keys.join("theirs.key_secret")).unwrap().public_key(), theirs);
        let options =
            |secret| Options::new().no_reconnect().security(Security::curve_client(secret, theirs));

        let stranger = Dealer::with(options(SecretKey::generate())).unwrap();
        let mut events = stranger.events();
        stranger.connect(&endpoint).unwrap();
        let refused = events.recv_timeout(LONG).unwrap().to_string();
        assert!(refused.ends_with("refused the connection: 400"), "{refused}");

        let known = options(SecretKey::load(keys.join("ours.key_secret")).unwrap());
        let mut dealer = Dealer::with(known.heartbeat(LONG / 10_000, LONG)).unwrap();
        dealer.connect(&endpoint).unwrap();
        for len in [0, 222, 223, 100_000] {
            dealer.send(&("head", vec![7; len])).unwrap();
            assert!(dealer.recv_timeout(LONG).unwrap() == ("head", vec![7; len]));
        }
        dealer.send("stop").unwrap();
        assert!(server.wait().unwrap().success());
    });
}

#[test]
fn a_pyzmq_client_talks_to_our_server() {
    over_tcp_and_ipc(|keys, endpoint| {
        let security = Security::curve_server_for_any_key(
            SecretKey::load(keys.join("ours.key_secret")).unwrap(),
        );
        let mut publisher = XPub::with(Options::new().security(security)).unwrap();
        let (mut client, _) = pyzmq("client", keys, &publisher.bind(endpoint).unwrap().to_string());
        let subscription = publisher.recv_timeout(LONG).unwrap();
        assert_eq!(subscription, "\x01topic");
        let theirs = PublicKey::load(keys.join("theirs.key")).unwrap();
        assert_eq!(*subscription.peer().principal(), Principal::Key(theirs));
        publisher.send(&("topic", vec![7; 100_000])).unwrap();
        assert!(client.wait().unwrap().success());
    });
}
