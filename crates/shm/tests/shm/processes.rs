//! Real processes: deaths, limits, other users, and a client in C.
//!
//! A child is this test program again, running one test with a role in its environment.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use rustix::process::{Resource, Rlimit, geteuid, setrlimit};
use tightloop_shm::{Client, Error, Event, Options, Server, Wait};

use crate::support::{Echo, HANG, echo, eventually, pattern, unique_name};

const ROLE: &str = "TIGHTLOOP_TEST_ROLE";

/// Killed when dropped.
struct Child(process::Child, BufReader<process::ChildStderr>);

impl Child {
    /// Runs the calling test in a new process, where [`role`] returns `role`.
    fn spawn(role: &str) -> Self {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap(), "--nocapture", "--test-threads=2"])
            .env(ROLE, role)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let errors = BufReader::new(child.stderr.take().unwrap());
        Self(child, errors)
    }

    fn await_ready(mut self) -> Self {
        assert_eq!((&mut self.1).lines().next().unwrap().unwrap(), "ready");
        self
    }

    fn succeeds(mut self) {
        let errors = std::io::read_to_string(&mut self.1).unwrap();
        assert!(self.0.wait().unwrap().success(), "{errors}");
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.0.kill();
        self.0.wait().unwrap();
    }
}

fn role() -> Option<String> {
    env::var(ROLE).ok()
}

/// Runs `test` in a process of its own, where it can count and limit things; or `child` in one that it starts.
fn alone(child: impl FnOnce(&str), test: impl FnOnce()) {
    match role().as_deref() {
        None => Child::spawn("alone").succeeds(),
        Some("alone") => test(),
        Some(role) => child(role),
    }
}

/// Open descriptors, mappings of segments, and the bytes of memory in those that are open.
fn resources() -> (usize, usize, u64) {
    use std::os::unix::fs::MetadataExt;
    let open: Vec<_> =
        fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path()).collect();
    let is_segment = |path: &&_| {
        fs::read_link(path).is_ok_and(|to| to.to_string_lossy().contains("memfd:tightloop"))
    };
    let bytes = open
        .iter()
        .filter(is_segment)
        .filter_map(|path| fs::metadata(path).ok())
        .map(|file| file.blocks() * 512);
    (
        open.len(),
        fs::read_to_string("/proc/self/maps").unwrap().matches("memfd:tightloop").count(),
        bytes.sum(),
    )
}

fn some_payload(random: &mut fastrand::Rng) -> Vec<u8> {
    vec![random.u8(..); [56, 3000, 300_000][random.usize(..3)]]
}

/// Kills `child` up to 3 ms from now, which is often during its set-up.
fn kill_soon(child: Child, random: &mut fastrand::Rng) -> thread::JoinHandle<()> {
    let delay = Duration::from_micros(random.u64(..3000) >> random.u32(..4));
    thread::spawn(move || {
        thread::sleep(delay);
        drop(child);
    })
}

#[test]
fn a_killed_server_is_gone_whole_and_restarts_under_its_name() {
    let serve = |name: &str| {
        let mut server = Server::bind(name).unwrap();
        eprintln!("ready");
        echo(&mut server);
    };
    alone(serve, || {
        let (name, before, mut random) = (unique_name(), resources(), fastrand::Rng::with_seed(4));
        for round in 0..200 {
            let killer = kill_soon(Child::spawn(&name).await_ready(), &mut random);
            let options = Options::new().wait([Wait::Adaptive, Wait::Spin, Wait::Park][round % 3]);
            let outcome: Result<(), _> = options.connect(&name).and_then(|client: Client| {
                loop {
                    let request = some_payload(&mut random);
                    assert!(client.call_timeout(&request, HANG)? == request, "a torn reply");
                }
            });
            assert!(matches!(outcome, Err(Error::PeerGone | Error::NoServer(_))), "{outcome:?}");
            killer.join().unwrap();
        }
        eventually(|| resources() == before);
    });
}

#[test]
fn a_killed_client_is_gone_whole() {
    let call = |name: &str| {
        eprintln!("ready");
        let (client, mut random) = (<Client>::connect(name).unwrap(), fastrand::Rng::with_seed(5));
        loop {
            let pending = [(); 3].map(|()| client.start(&some_payload(&mut random)).unwrap());
            pending.into_iter().for_each(|pending| drop(pending.wait()));
        }
    };
    alone(call, || {
        let (name, mut random) = (unique_name(), fastrand::Rng::with_seed(6));
        let mut server: Server = Server::bind(&name).unwrap();
        let (before, mut connected, mut served) = (resources(), 0, 0);
        for _ in 0..200 {
            let killer = kill_soon(Child::spawn(&name).await_ready(), &mut random);
            while !killer.is_finished() || connected > 0 {
                match server.recv_event_timeout(Duration::from_millis(1)) {
                    Ok(Event::Connected(_)) => connected += 1,
                    Ok(Event::PeerGone(_)) => connected -= 1,
                    Ok(Event::Request(request)) => {
                        assert!(*request == vec![request[0]; request.len()], "a torn request");
                        served += 1;
                        assert!(matches!(request.reply(&[0; 5000]), Ok(()) | Err(Error::PeerGone)));
                    }
                    Err(error) => assert!(matches!(error, Error::Timeout)),
                }
            }
        }
        assert!(served > 0);
        eventually(|| server.try_recv().is_err() && resources() == before);
    });
}

#[test]
fn long_payloads_give_their_memory_back() {
    alone(
        |_| unreachable!(),
        || {
            let echo = Echo::start(&Options::new());
            let (client, request) = (echo.client(), pattern(8 << 20, 7));
            for _ in 0..2 {
                assert!(resources().2 < 100_000);
                let reply = client.call(&request).unwrap();
                assert!(reply == request && resources().2 > 16 << 20);
                drop(reply);
                eventually(|| resources().2 < 100_000);
            }
        },
    );
}

#[test]
fn shortages_are_errors_and_pass() {
    let limit = |resource, current| {
        let maximum = rustix::process::getrlimit(resource).maximum;
        setrlimit(resource, Rlimit { current: Option::or(current, maximum), maximum }).unwrap();
    };
    alone(
        |_| unreachable!(),
        || {
            let echo = Echo::start(&Options::new());
            let client = echo.client();
            client.call(&[0; 5000]).unwrap();

            limit(Resource::Fsize, Some(1 << 20));
            let error = <Client>::connect(&echo.name).unwrap_err().to_string();
            assert!(
                error.starts_with("the server cannot take a client: File too large"),
                "{error}"
            );
            limit(Resource::Fsize, None);

            limit(Resource::As, Some(1 << 20));
            let outcomes = (
                client.call_with(64 << 20, |_| {}).map(drop),
                <Client>::connect(&echo.name).map(drop),
            );
            limit(Resource::As, None);
            for outcome in <[_; 2]>::from(outcomes) {
                assert!(
                    matches!(&outcome, Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::OutOfMemory),
                    "{outcome:?}"
                );
            }
            assert_eq!(
                client.call(b"still here").unwrap(),
                echo.client().call(b"still here").unwrap()
            );
        },
    );
}

/// Only root can become another user, so elsewhere this checks the policy without a second one.
#[test]
fn another_user_needs_leave_from_both_sides_and_gets_copies() {
    const NOBODY: u32 = 65534;
    let (closed, open) =
        (Echo::start(&Options::new()), Echo::start(&Options::new().allow_user(NOBODY)));
    assert_eq!(open.client().call(b"own user").unwrap(), b"own user");
    if !geteuid().is_root() {
        return eprintln!("not root: connecting as another user was not tried");
    }
    let as_nobody = || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(NOBODY)).unwrap();
        let trusting = Options::new().allow_user(0);
        assert!(matches!(trusting.connect::<[u8], [u8]>(&closed.name), Err(Error::Denied(NOBODY))));
        assert!(matches!(<Client>::connect(&open.name), Err(Error::Denied(0))));
        let client: Client = trusting.connect(&open.name).unwrap();
        // Lent replies would use up the slots that `start` can have.
        let replies: Vec<_> = (0..200)
            .map(|len| client.start(&pattern(len * 50, 8)).unwrap().wait().unwrap())
            .collect();
        assert!(replies.iter().enumerate().all(|(len, reply)| *reply == pattern(len * 50, 8)));
    };
    thread::scope(|scope| scope.spawn(as_nobody).join().unwrap());
}

#[test]
fn a_c_client_can_call() {
    let directory = tempfile::tempdir().unwrap();
    let (source, program) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/client.c"),
        directory.path().join("client"),
    );
    let compiled = Command::new("cc")
        .args(["-std=c11", "-Wall", "-Werror", "-o"])
        .args([&program, &source])
        .status();
    assert!(compiled.unwrap().success());

    let name = unique_name();
    let mut server: Server = Server::bind(&name).unwrap();
    let stopper = server.stopper();
    let serving = thread::spawn(move || server.serve(|request| request.to_ascii_uppercase()));
    let words = [String::new(), "inline".into(), "near".repeat(100), "window".repeat(10_000)];
    let output = Command::new(program).arg(name).args(&words).output().unwrap();
    stopper.stop();
    serving.join().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.stdout == (words.join("\n") + "\n").to_uppercase().as_bytes());
}
