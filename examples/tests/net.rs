//! The socket examples, run as programs.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use tightloop::net::{Dealer, Options, SendError};
use tightloop_examples::{example, printed};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn router_echo_keeps_serving_whatever_one_peer_does() {
    let server = example("router_echo").arg("tcp://127.0.0.1:0").stdout(Stdio::piped()).spawn();
    let mut server = Running(server.unwrap());
    let endpoint = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let client = || {
        let dealer = Dealer::with(Options::new().linger(Duration::ZERO)).unwrap();
        dealer.connect(&endpoint).unwrap();
        dealer
    };

    TcpStream::connect(&endpoint["tcp://".len()..]).unwrap().write_all(b"garbage").unwrap();
    let (deaf, request) = (client(), vec![0; 100_000]);
    let refusal =
        (0..5000).find_map(|_| deaf.send_timeout(&request, Duration::from_millis(200)).err());
    assert_eq!(refusal, Some(SendError::Timeout));

    for _ in 0..2 {
        let mut other = client();
        other.send(&["two", "parts"]).unwrap();
        assert_eq!(other.recv_timeout(Duration::from_secs(30)).unwrap(), ["two", "parts"]);
        // The second round follows its departure.
        deaf.sender().close(Duration::ZERO);
    }
}

#[test]
fn router_echo_fails_if_it_cannot_bind() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("tcp://{}", taken.local_addr().unwrap());
    let output = example("router_echo").arg(&endpoint).output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("cannot bind {endpoint}")));
}

#[test]
fn the_broker_answers_every_request_once() {
    let output = printed(&mut example("broker"));
    let served =
        output.lines().filter_map(|line| line.split_once(" served ")?.1.parse::<u64>().ok());
    assert_eq!(served.sum::<u64>(), 400, "{output}");
}
