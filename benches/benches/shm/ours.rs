//! tightloop's client and server.

use std::thread;
use std::time::Duration;

use tightloop::shm::{Client, Options, Server, Wait};
use tightloop_benches::child::Child;
use tightloop_benches::time;

use crate::workload::{Load, checksum, lazily, respond, server, unique_name};

pub fn serve(name: &str, wait: &str) {
    let wait = if wait == "Park" { Wait::Park } else { Wait::Adaptive };
    let mut server: Server = Options::new().wait(wait).bind(name).unwrap();
    println!("ready");
    while let Ok(request) = server.recv() {
        let len = request.len();
        request.reply_with(len, |request, reply| reply.fill(respond(request))).unwrap();
    }
}

fn connected(clients: usize, wait: Wait) -> (Vec<Client>, Child) {
    let name = unique_name();
    let child = server("ours", &name, format!("{wait:?}"));
    ((0..clients).map(|_| Options::new().wait(wait).connect(&name).unwrap()).collect(), child)
}

fn call(client: &Client, load: Load, calls: u64) -> Duration {
    let start = |stamp| client.start_with(load.len, |request| request.fill(stamp)).unwrap();
    load.run(calls, start, |pending| checksum(&pending.wait().unwrap()))
}

pub fn blocking(load: Load, wait: Wait) -> impl FnMut(u64) -> Duration {
    lazily(move || connected(1, wait), move |(clients, _), calls| call(&clients[0], load, calls))
}

pub fn beside_idle_clients(idle: usize) -> impl FnMut(u64) -> Duration {
    lazily(
        move || connected(1 + idle, Wait::Adaptive),
        |(clients, _), calls| call(&clients[0], Load::of(64), calls),
    )
}

pub fn threads(threads: usize, clients: usize) -> impl FnMut(u64) -> Duration {
    lazily(
        move || connected(clients, Wait::Adaptive),
        move |(clients, _), calls| {
            time(|| {
                thread::scope(|scope| {
                    for client in clients.iter().cycle().take(threads) {
                        scope.spawn(move || call(client, Load::of(64), calls / threads as u64));
                    }
                });
            })
        },
    )
}

pub fn task() -> impl FnMut(u64) -> Duration {
    lazily(
        || (connected(1, Wait::Adaptive), crate::raw::runtime()),
        |((clients, _), runtime), calls| {
            let call = async |stamp| checksum(&clients[0].call_async(&[stamp; 64]).await.unwrap());
            Load::of(64).run(calls, |stamp| runtime.block_on(call(stamp)), |checksum| checksum)
        },
    )
}
