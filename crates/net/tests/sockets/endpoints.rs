use std::io::ErrorKind;

use crate::*;

fn bind_error(endpoint: impl ToString) -> ErrorKind {
    match Pull::new().unwrap().bind(endpoint) {
        Err(Error::Bind { cause, .. }) => cause.kind(),
        other => panic!("{other:?}"),
    }
}

fn reaches(pull: &mut Pull, endpoint: impl ToString) -> Address {
    let push = Push::new().unwrap();
    push.connect(endpoint).unwrap();
    push.send("hello").unwrap();
    next(pull).peer().address()
}

#[test]
fn a_bad_endpoint_names_the_part_at_fault() {
    let socket = Dealer::new().unwrap();
    for (endpoint, fault) in [
        ("127.0.0.1:1", "transport is missing"),
        ("udp://127.0.0.1:1", "transport \"udp\""),
        ("tcp://127.0.0.1", "port is missing"),
        ("tcp://127.0.0.1:65536", "port \"65536\""),
        ("tcp://127.0.0.1:*", "port is a wildcard"),
        ("tcp://*:1", "host is `*`"),
        ("tcp://::1:1", "in brackets"),
        ("tcp://127.0.0.256:1", "not an IPv4 address"),
        ("inproc://", "name is empty"),
        ("inproc://a\n", "control character"),
    ] {
        let error = socket.connect(endpoint).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn bad_options_are_named() {
    let error = |options| Dealer::with(options).unwrap_err().to_string();
    assert!(error(Options::new().routing_id("")).contains("1 to 255 bytes, not 0"));
    assert!(
        error(Options::new().send_high_water_mark(HighWaterMark::messages(0)))
            .contains("UNLIMITED")
    );
}

#[test]
fn tcp_takes_addresses_and_names() {
    let keepalive = Duration::from_secs(60);
    let mut pull = Pull::with(Options::new().tcp_keepalive(keepalive, keepalive)).unwrap();
    let endpoint = pull.bind("tcp://localhost:*").unwrap();
    let by_name = format!("tcp://localhost:{}", endpoint.port().unwrap());
    assert!(
        matches!(reaches(&mut pull, by_name), Address::Tcp(address) if address.ip().is_loopback())
    );
    assert_eq!(bind_error(&endpoint), ErrorKind::AddrInUse);
    assert_eq!("tcp://*:80".parse::<Endpoint>().unwrap().to_string(), "tcp://0.0.0.0:80");

    match (pull.bind("tcp://[::1]:0"), std::net::TcpListener::bind("[::1]:0")) {
        (Ok(endpoint), _) => assert!(
            matches!(reaches(&mut pull, endpoint), Address::Tcp(address) if address.is_ipv6())
        ),
        (Err(_), system) => assert!(system.is_err(), "this machine has IPv6"),
    }
}

#[test]
fn inproc_names_belong_to_a_context() {
    let mut pull = Pull::new().unwrap();
    pull.bind("inproc://shared name").unwrap();
    assert_eq!(bind_error("inproc://shared name"), ErrorKind::AddrInUse);
    let other = Pull::with(Options::new().context(&Context::new().unwrap())).unwrap();
    other.bind("inproc://shared name").unwrap();
    assert_eq!(reaches(&mut pull, "inproc://shared name"), Address::Inproc);
}

#[test]
fn failures_to_connect_are_reported_and_retried() {
    let (push, endpoint) = (Push::new().unwrap(), Net::new(Transport::Tcp).vacant());
    let mut events = push.events();
    push.connect(&endpoint).unwrap();
    for _ in 0..3 {
        let event = events.recv_timeout(LONG).unwrap().to_string();
        assert!(event.starts_with(&format!("cannot connect to {endpoint}")), "{event}");
    }
}

#[test]
#[cfg(unix)]
fn bind_replaces_only_a_dead_ipc_file_and_close_removes_only_its_own() {
    use std::fs;

    let directory = TempDir::new().unwrap();
    let path = directory.path().join("socket");
    let endpoint = format!("ipc://{}", path.display());
    fs::write(&path, "precious").unwrap();
    assert_eq!(bind_error(&endpoint), ErrorKind::AlreadyExists);
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");

    fs::remove_file(&path).unwrap();
    drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
    let mut first = Pull::new().unwrap();
    first.bind(&endpoint).unwrap();
    assert_eq!(bind_error(&endpoint), ErrorKind::AddrInUse);
    reaches(&mut first, &endpoint);

    fs::remove_file(&path).unwrap();
    let mut second = Pull::new().unwrap();
    second.bind(&endpoint).unwrap();
    drop(first);
    reaches(&mut second, &endpoint);
    drop(second);
    assert!(!path.exists());
}

#[test]
#[cfg(target_os = "linux")]
fn one_ipc_endpoint_serves_both_kinds_of_peer_at_once() {
    let mut pull = Pull::new().unwrap();
    let endpoint = pull.bind(format!("ipc://@tightloop-test-{}", std::process::id())).unwrap();
    let _peers =
        [(true, Transport::SharedMemory), (false, Transport::Ipc)].map(|(allowed, transport)| {
            let push = Push::with(Options::new().shared_memory(allowed)).unwrap();
            push.connect(&endpoint).unwrap();
            push.send("hello").unwrap();
            assert_eq!(next(&mut pull).peer().transport(), transport);
            push
        });
    assert!(matches!(pull.peers()[0].address(), Address::Ipc { uid: Some(_) }));
}
