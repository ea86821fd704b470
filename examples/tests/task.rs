//! The channel and nursery examples, run as programs.

use std::net::TcpListener;

use tightloop_examples::{example, printed};

#[test]
fn the_pool_finishes_every_job_when_there_is_time() {
    let output = printed(example("worker_pool").args(["100", "600000"]));
    assert_eq!(output, "9592 primes in 100 of 100 jobs\n");
}

#[test]
fn the_pool_stops_at_its_deadline() {
    let output = printed(example("worker_pool").args(["1000000000", "50"]));
    assert!(output.ends_with(" of 1000000000 jobs\nstopped at the deadline\n"), "{output}");
}

#[test]
fn bad_arguments_are_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (name, arguments, complaint) in [
        ("worker_pool", &["10"][..], "usage: worker_pool"),
        ("worker_pool", &["10", "soon"], "MILLISECONDS must be a whole number, not \"soon\""),
        ("graceful_server", &[&address], &format!("cannot bind {address}")),
    ] {
        let output = example(name).args(arguments).output().unwrap();
        assert!(!output.status.success() && output.stdout.is_empty());
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{complaint}");
    }
}

#[cfg(unix)]
#[test]
fn the_server_says_goodbye_and_does_not_wait_for_ever() {
    use std::io::{BufRead, BufReader, Read, Write, read_to_string};
    use std::net::TcpStream;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    struct Running(Child);

    impl Drop for Running {
        fn drop(&mut self) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }

    let mut command = example("graceful_server");
    command.arg("127.0.0.1:0").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut server = Running(command.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
    let address = lines.next().unwrap().unwrap();
    let served_client = || {
        let (mut client, mut reply) = (TcpStream::connect(&address).unwrap(), [0; 6]);
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        client.write_all(b"hello\n").unwrap();
        client.read_exact(&mut reply).unwrap();
        assert_eq!(&reply, b"HELLO\n");
        client
    };
    drop(served_client());
    let (polite, _never_leaves) = (served_client(), served_client());

    let interrupt = format!("kill -INT {}", server.0.id());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert_eq!(read_to_string(polite).unwrap(), "goodbye\n");
    assert_eq!(lines.next().unwrap().unwrap(), "answered 3 lines");
    assert!(read_to_string(server.0.stderr.take().unwrap()).unwrap().contains("cut a client off"));
    assert!(server.0.wait().unwrap().success());
}
