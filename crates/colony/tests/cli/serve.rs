//! `colony serve`, and the programs that talk to it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::{Desk, Running};

/// A server on a free loopback port, and its endpoint.
fn server(desk: &Desk, flags: &str) -> (Running, String) {
    let mut command = desk.command(&format!("serve --size 40x30 --bind tcp://127.0.0.1:* {flags}"));
    let mut running =
        Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let first = BufReader::new(running.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (running, first.strip_prefix("serving on ").unwrap().to_owned())
}

#[test]
fn commands_are_acknowledged_or_refused() {
    let desk = Desk::new();
    let (running, endpoint) = server(&desk, "");
    let send = |command: &str| format!("send --to {endpoint} {command}");
    assert!(desk.ok(&send("pause")).starts_with("paused at tick"));
    assert_eq!(desk.ok(&send("reset 8")), "reset to seed 8");
    assert_eq!(desk.ok(&send("spawn 9 9 Rex")), "spawned Rex #2 at 9, 9");
    assert_eq!(desk.ok(&send("select 2")), "selected Rex #2, of 49 cells");
    desk.refuses(&send("speed 0"), "refused: speed is 0, but must be from 0.1 to 100");
    desk.refuses(&send("speed inf"), "speed is inf, but must be from 0.1 to 100");
    desk.refuses(&format!("serve --bind {endpoint}"), "in use");
    desk.refuses(&format!("view {endpoint}"), "needs a terminal");
    drop(running);
}

#[test]
fn only_listed_keys_are_admitted() {
    let desk = Desk::new();
    ["server", "alice", "eve"].iter().for_each(|name| _ = desk.ok(&format!("keygen {name}")));
    let (_running, endpoint) = server(&desk, "--key server.key_secret --allow alice.key");
    let pause_as = |name: &str| {
        format!("send --to {endpoint} --key {name}.key_secret --server-key server.key pause")
    };
    desk.refuses(&pause_as("eve"), "no answer");
    desk.refuses(&format!("send --to {endpoint} pause"), "no answer");
    assert!(desk.ok(&pause_as("alice")).starts_with("paused"));
    desk.refuses("serve --key server.key_secret", "--allow");
}

/// The impossible speed makes sure that nothing is bound, whichever way the address is judged.
#[test]
fn an_open_address_needs_keys_or_consent() {
    let desk = Desk::new();
    desk.refuses("serve --bind tcp://*:0 --speed 0", "or --insecure");
    desk.refuses("serve --bind tcp://*:0 --speed 0 --insecure", "speed is 0");
}
