//! Peers that do not follow the protocol, made from the layout's page.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::thread;
use std::time::Duration;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use tightloop_shm::{Client, Error, Event, Server, descriptor};

use crate::support::{HANG, eventually, unique_name};

const FILE_LEN: u64 = 257 << 28;

fn address(name: &str) -> SocketAddr {
    SocketAddr::from_abstract_name(format!("tightloop-shm/{name}")).unwrap()
}

fn write_state(file: &File, slot: u64, kind: u64, len: u64, number: u64) {
    file.write_all_at(&(kind | len << 3 | number << 32).to_ne_bytes(), 384 + 8256 * slot).unwrap();
}

/// Mostly short, sometimes a window's, and sometimes past the limit.
fn some_len(random: &mut fastrand::Rng) -> u64 {
    [
        random.u64(..64),
        random.u64(..20_000),
        random.u64(..20_000),
        (1 << 29) - 1 - random.u64(..1000),
    ][random.usize(..4)]
}

fn raw_client(name: &str) -> (UnixStream, File) {
    let (socket, mut passed) = (UnixStream::connect_addr(&address(name)).unwrap(), Vec::new());
    eventually(|| descriptor::receive(&socket, &mut [0; 1040], &mut passed).is_ok());
    (socket, passed.remove(0).into())
}

/// Connects a real client to a server that greets with `layout` and `file`.
fn greeted(layout: u32, file: &File) -> (Result<Client, Error>, UnixStream) {
    let name = unique_name();
    let listener = UnixListener::bind_addr(&address(&name)).unwrap();
    let client = thread::spawn(move || Client::connect(&name));
    let mut greeting =
        [b"TLOOPSHM", &layout.to_ne_bytes()[..], &[0; 4], b"version 0: bytes -> bytes"].concat();
    greeting.resize(1040, 0);
    let socket = listener.accept().unwrap().0;
    descriptor::send(&socket, &greeting, &[file.as_fd(), file.as_fd()]).unwrap();
    (client.join().unwrap(), socket)
}

fn file(len: u64, seals: SealFlags) -> File {
    let file: OwnedFd =
        memfd_create("test", MemfdFlags::ALLOW_SEALING | MemfdFlags::CLOEXEC).unwrap();
    rustix::fs::ftruncate(&file, len).unwrap();
    fcntl_add_seals(&file, seals).unwrap();
    file.into()
}

#[test]
fn a_segment_that_could_fault_is_refused_at_connect() {
    let refusal = |layout, file| greeted(layout, &file).0.unwrap_err().to_string();
    assert!(refusal(1, file(FILE_LEN, SealFlags::empty())).contains("not sealed"));
    assert!(refusal(1, file(1 << 20, SealFlags::SHRINK)).contains("too short"));
    assert!(refusal(2, file(FILE_LEN, SealFlags::SHRINK)).contains("has \"layout 2\""));
}

#[test]
fn garbage_from_a_client_costs_only_its_connection() {
    let (name, mut random) = (unique_name(), fastrand::Rng::with_seed(2));
    let mut server: Server = Server::bind(&name).unwrap();
    let honest: Client = Client::connect(&name).unwrap();
    let (mut served, mut gone) = (0, 0);
    for _ in 0..100 {
        let (mut socket, file) = raw_client(&name);
        assert!(file.set_len(0).is_err());
        let mut held = Vec::new();
        for _ in 0..10 {
            let mut header = [0; 384];
            random.fill(&mut header);
            file.write_all_at(&header, 0).unwrap();
            write_state(
                &file,
                random.u64(..3),
                random.u64(..4) | 1,
                some_len(&mut random),
                held.len() as u64,
            );
            let _ = socket.write(&[0; 100]);
            while let Ok(event) = server.try_recv_event() {
                match event {
                    Event::Request(request) => held.push(request),
                    Event::PeerGone(_) => gone += 1,
                    Event::Connected(_) => {}
                }
            }
        }
        assert!(held.len() <= 3, "a slot was lent twice");
        for request in held {
            served += 1;
            let len = request.len();
            let _ = request.reply_with(len, |request, reply| reply.copy_from_slice(request));
        }
        let pending = honest.start(b"hello").unwrap();
        let request = std::iter::repeat_with(|| server.recv().unwrap())
            .find(|request| **request == *b"hello");
        request.unwrap().reply(b"well").unwrap();
        assert_eq!(pending.wait_timeout(HANG).unwrap(), b"well");
    }
    assert!(served > 50 && gone > 10, "{served} served, {gone} gone");
}

#[test]
fn garbage_from_a_server_is_an_error_or_a_reply_within_bounds() {
    let (mut random, mut replies, mut violations) = (fastrand::Rng::with_seed(3), 0, 0);
    for _ in 0..200 {
        let file = file(FILE_LEN, SealFlags::SHRINK);
        let (client, _socket) = greeted(1, &file);
        let client = client.unwrap();
        let (pending, len) = (client.start(&[]).unwrap(), some_len(&mut random));
        write_state(&file, 0, [2, random.u64(..8)][random.usize(..2)], len, random.u64(..5) / 4);
        match pending.wait_timeout(Duration::from_millis(10)) {
            Ok(reply) => {
                assert_eq!(reply, vec![0; len as usize]);
                replies += 1;
            }
            Err(Error::Protocol(_)) => {
                assert!(matches!(client.call(&[]), Err(Error::PeerGone)));
                violations += 1;
            }
            Err(error) => {
                assert!(matches!(error, Error::Unanswered | Error::Unreadable | Error::Timeout))
            }
        }
    }
    assert!(replies > 30 && violations > 30, "{replies} replies, {violations} violations");
}
