//! What takes real processes: deaths, exits, limits, and the cost of idle connections.
//!
//! Each test starts this program again, and its own copy then plays the role that it is given.
#![cfg(all(target_os = "linux", not(tightloop_loom)))]

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::TcpStream;
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tightloop_net::*;

/// Only a guard against hangs.
const LONG: Duration = Duration::from_secs(30);
const ROLE: &str = "TIGHTLOOP_TEST_ROLE";

struct Child {
    process: process::Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Child {
    fn spawn(role: &str, endpoint: impl ToString, shared_memory: bool) -> Self {
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", "--nocapture", thread::current().name().unwrap()])
            .env(ROLE, format!("{role} {shared_memory} {}", endpoint.to_string()))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    /// The rest of the next line that has `label`.
    fn says(&mut self, label: &str) -> String {
        let rest =
            |line: std::io::Result<String>| Some(line.unwrap().split_once(label)?.1.to_owned());
        self.lines.find_map(rest).expect("the child ended")
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.process.id())).unwrap()
    }

    fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.process.id())).unwrap().count()
    }

    /// Resident KiB, other than the program's code.
    fn memory(&self) -> usize {
        let status = self.read("status");
        let lines = status
            .lines()
            .filter(|line| line.starts_with("RssAnon") || line.starts_with("RssShmem"));
        lines.map(|line| line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()).sum()
    }

    /// CPU time in hundredths of a second.
    fn cpu(&self) -> u64 {
        let stat = self.read("stat");
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
        fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        self.process.wait().unwrap();
    }
}

fn limit(resource: Resource, current: Option<u64>) {
    let maximum = getrlimit(resource).maximum;
    setrlimit(resource, Rlimit { current: current.or(maximum), maximum }).unwrap();
}

/// A message that shows whether it was torn.
fn body(number: usize) -> (Vec<u8>, Vec<u8>) {
    let part = vec![number as u8; [10, 3000, 50, 200_000, 0, 900_000][number % 6]];
    (part.clone(), part)
}

fn check(message: &Parts) {
    assert!(message.len() == 2 && message[0] == message[1]);
    assert!(message[0].iter().step_by(100).all(|&byte| byte == message[0][0]));
}

/// Plays this process's role, if it has one, and then ends it.
fn play() {
    let Ok(role) = env::var(ROLE) else { return };
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL)).unwrap();
    let [role, shared_memory, endpoint] = role.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        panic!("{role}")
    };
    let (soon, mark) = (Duration::from_millis(1), HighWaterMark::bytes(1 << 20));
    let options = Options::new().shared_memory(shared_memory == "true").reconnect(soon, 4 * soon);
    let options = options.send_high_water_mark(mark).recv_high_water_mark(mark);
    match role {
        "server" => limit(Resource::Nofile, None),
        "server-with-few-descriptors" => limit(Resource::Nofile, Some(24)),
        "server-without-segments" => limit(Resource::Fsize, Some(4096)),
        "client" => flood(options, endpoint),
        _ => {
            let push = Push::new().unwrap();
            push.connect(endpoint).unwrap();
            (0..60).for_each(|number| push.send(&body(number)).unwrap());
            drop(push);
            process::exit(0);
        }
    }
    let mut router = Router::with(options).unwrap();
    let mut events = router.events();
    println!("bound {}", router.bind(endpoint).unwrap());
    thread::spawn(move || {
        while let Ok(event) = events.recv() {
            if let Event::AcceptFailed { .. } = event {
                println!("{event}");
            }
        }
    });
    loop {
        let request = router.recv().unwrap();
        check(&request);
        assert!(matches!(request.reply(&request), Ok(()) | Err(SendError::UnknownPeer)));
    }
}

/// Sends without end, and reports the first echo on each connection.
fn flood(options: Options, endpoint: &str) -> ! {
    let (sender, mut receiver) = Dealer::with(options.routing_id("client")).unwrap().split();
    sender.connect(endpoint).unwrap();
    thread::spawn(move || (0..usize::MAX).for_each(|number| sender.send(&body(number)).unwrap()));
    loop {
        let echo = receiver.recv().unwrap();
        check(&echo);
        if echo.peer().counters().messages_received == 1 {
            println!("served over {:?}", echo.peer().transport());
        }
    }
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + LONG;
    while !holds() {
        assert!(Instant::now() < deadline, "never true: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

fn echoed(endpoint: &str, number: usize) -> Dealer {
    let mut dealer = Dealer::with(Options::new().linger(Duration::ZERO)).unwrap();
    dealer.connect(endpoint).unwrap();
    dealer.send(&body(number)).unwrap();
    assert!(dealer.recv_timeout(LONG).unwrap() == body(number));
    dealer
}

/// A directory, and for each transport an endpoint, whether to upgrade, and the name to expect.
fn transports() -> (tempfile::TempDir, [(String, bool, &'static str); 3]) {
    let directory = tempfile::tempdir().unwrap();
    let ipc = |name| format!("ipc://{}/{name}", directory.path().display());
    let all = [
        ("tcp://127.8.0.1:*".into(), false, "Tcp"),
        (ipc("a"), false, "Ipc"),
        (ipc("b"), true, "SharedMemory"),
    ];
    (directory, all)
}

/// Kills the children that `spawn` makes at seeded moments, set-up included, and checks that
/// `survivor` holds no more afterwards.
fn outlive(survivor: &mut Child, kills: usize, mut spawn: impl FnMut(&mut Child, bool) -> Child) {
    let (mut seed, mut before) = (37u64, (0, 0));
    for kill in 0..kills {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let _victim = spawn(survivor, kill % 4 == 0);
        thread::sleep(Duration::from_micros((seed >> 33) % 8000));
        if kill == 8 {
            before = (survivor.descriptors(), survivor.memory());
        }
    }
    eventually("descriptors are flat", || survivor.descriptors() <= before.0);
    // The allowance is for buffer pools, which fill up at their own pace.
    eventually("memory is flat", || survivor.memory() <= before.1 + (32 << 10));
}

#[test]
fn a_server_outlives_its_clients() {
    play();
    let (_directory, transports) = transports();
    for (endpoint, upgrade, transport) in transports {
        let mut server = Child::spawn("server", endpoint, upgrade);
        let endpoint = server.says("bound ");
        outlive(&mut server, if upgrade { 100 } else { 25 }, |_, under_load| {
            let mut client = Child::spawn("client", &endpoint, upgrade);
            assert!(!under_load || client.says("served over ") == transport);
            client
        });
        echoed(&endpoint, 1);
    }
}

#[test]
fn a_client_outlives_its_servers() {
    play();
    let (_directory, transports) = transports();
    for (endpoint, upgrade, transport) in transports {
        let endpoint =
            Child::spawn("server", endpoint.replace(".0.1", ".0.2"), upgrade).says("bound ");
        let mut client = Child::spawn("client", &endpoint, upgrade);
        outlive(&mut client, if upgrade { 100 } else { 25 }, |client, under_load| {
            let server = Child::spawn("server", &endpoint, upgrade);
            assert!(!under_load || client.says("served over ") == transport);
            server
        });
        assert!(client.process.try_wait().unwrap().is_none());
    }
}

#[test]
fn what_was_sent_arrives_though_the_program_ends() {
    play();
    let (_directory, transports) = transports();
    for (endpoint, upgrade, _) in transports {
        let mut pull = Pull::with(Options::new().shared_memory(upgrade)).unwrap();
        let _sender = Child::spawn("sender", pull.bind(endpoint).unwrap(), upgrade);
        (0..60).for_each(|number| assert!(pull.recv_timeout(LONG).unwrap() == body(number)));
    }
}

#[test]
fn five_thousand_idle_connections_cost_little() {
    const CONNECTIONS: usize = 5000;
    play();
    limit(Resource::Nofile, None);
    let mut server = Child::spawn("server", "tcp://127.0.0.1:*", false);
    let endpoint = server.says("bound ");
    let mut hello = b"\xFF\0\0\0\0\0\0\0\0\x7F\x03\x01NULL".to_vec();
    hello.resize(64, 0);
    hello.extend(b"\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06DEALER\x01\x01x\0\x01x");
    let before = server.memory();
    let connect = |_| {
        let mut stream = TcpStream::connect(&endpoint["tcp://".len()..]).unwrap();
        stream.set_read_timeout(Some(LONG)).unwrap();
        stream.write_all(&hello).unwrap();
        stream
    };
    let mut streams = Vec::new();
    while streams.len() < CONNECTIONS {
        let wave: Vec<_> = (0..100).map(connect).collect();
        for stream in &wave {
            let (mut reader, mut heard) = (BufReader::new(stream), Vec::new());
            while !heard.ends_with(b"\0\x01x") {
                assert_ne!(reader.read_until(b'x', &mut heard).unwrap(), 0);
            }
        }
        streams.extend(wave);
    }
    assert!(server.memory() - before < 16 * CONNECTIONS, "{} KiB", server.memory() - before);
    let cpu = server.cpu();
    thread::sleep(Duration::from_secs(3));
    assert!(server.cpu() - cpu < 3);
}

#[test]
fn idle_upgraded_connections_give_their_pages_back() {
    const CONNECTIONS: usize = 150;
    play();
    limit(Resource::Nofile, None);
    let (_directory, [.., (endpoint, ..)]) = transports();
    let mut server = Child::spawn("server", endpoint, true);
    let endpoint = server.says("bound ");
    (0..5).for_each(|_| drop(echoed(&endpoint, 3)));
    let before = server.memory();
    let mut dealers: Vec<_> = (0..CONNECTIONS).map(|_| echoed(&endpoint, 3)).collect();
    assert_eq!(dealers[0].peers()[0].transport(), Transport::SharedMemory);
    eventually("the pages are back", || server.memory() < before + 64 * CONNECTIONS);
    for dealer in &mut dealers[..10] {
        dealer.send(&body(5)).unwrap();
        assert!(dealer.recv_timeout(LONG).unwrap() == body(5));
    }
}

#[test]
fn a_server_out_of_descriptors_keeps_serving_and_recovers() {
    play();
    let mut server = Child::spawn("server-with-few-descriptors", "tcp://127.0.0.1:*", false);
    let endpoint = server.says("bound ");
    let mut early = echoed(&endpoint, 0);
    let crowd: Vec<_> =
        (0..40).map(|_| TcpStream::connect(&endpoint["tcp://".len()..]).unwrap()).collect();
    assert!(server.says("cannot accept").contains("os error 24"));
    early.send(&body(1)).unwrap();
    assert!(early.recv_timeout(LONG).unwrap() == body(1));
    drop(crowd);
    echoed(&endpoint, 2);
}

#[test]
fn without_a_segment_the_connection_stays_on_its_socket() {
    play();
    let (_directory, [.., (endpoint, ..)]) = transports();
    let mut server = Child::spawn("server-without-segments", endpoint, true);
    assert_eq!(echoed(&server.says("bound "), 5).peers()[0].transport(), Transport::Ipc);
}
