//! iceoryx2, polling, with every message written in place. An empty request ends its server, which must
//! clean up after itself.

use std::hint::spin_loop;
use std::mem::MaybeUninit;
use std::time::Duration;

use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::{publish_subscribe, request_response};
use tightloop_benches::child::Child;

use crate::workload::{Load, checksum, lazily, respond, server, unique_name};

type Topic = publish_subscribe::PortFactory<ipc::Service, [u8], ()>;
type Calls = request_response::PortFactory<ipc::Service, [u8], (), [u8], ()>;

fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => spin_loop(),
        }
    }
}

fn node() -> Node<ipc::Service> {
    set_log_level(LogLevel::Error);
    NodeBuilder::new().signal_handling_mode(SignalHandlingMode::Disabled).create().unwrap()
}

fn topic(node: &Node<ipc::Service>, name: &str, load: Load) -> Topic {
    let builder = node.service_builder(&name.try_into().unwrap()).publish_subscribe::<[u8]>();
    let builder = builder
        .max_publishers(1)
        .max_subscribers(1)
        .history_size(0)
        .subscriber_max_borrowed_samples(1);
    builder.subscriber_max_buffer_size(load.depth).open_or_create().unwrap()
}

struct Ports(Publisher<ipc::Service, [u8], ()>, Subscriber<ipc::Service, [u8], ()>);

impl Ports {
    fn new(
        node: &Node<ipc::Service>,
        name: &str,
        [sends, receives]: [&str; 2],
        load: Load,
    ) -> Self {
        let [sends, receives] =
            [sends, receives].map(|way| topic(node, &format!("{name}/{way}"), load));
        let publisher =
            sends.publisher_builder().initial_max_slice_len(load.len).max_loaned_samples(1);
        Self(publisher.create().unwrap(), receives.subscriber_builder().create().unwrap())
    }

    fn send(&self, len: usize, byte: u8) {
        let mut sample = self.0.loan_slice_uninit(len).unwrap();
        sample.payload_mut().fill(MaybeUninit::new(byte));
        // SAFETY: it has just been filled.
        unsafe { sample.assume_init() }.send().unwrap();
    }

    fn receive<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        read(&poll(|| self.1.receive().unwrap()))
    }
}

fn calls(node: &Node<ipc::Service>, name: &str, load: Load) -> Calls {
    let builder = node.service_builder(&name.try_into().unwrap()).request_response::<[u8], [u8]>();
    let builder =
        builder.max_clients(1).max_servers(1).max_loaned_requests(1).max_response_buffer_size(1);
    let builder = builder
        .max_borrowed_responses_per_pending_response(1)
        .enable_fire_and_forget_requests(true);
    builder.max_active_requests_per_client(load.depth).open_or_create().unwrap()
}

/// `role` is a pattern and a depth.
pub fn serve(role: &str, name: &str, len: usize) {
    let (pattern, depth) = role.split_once(' ').unwrap();
    let (node, load) = (node(), Load { len, depth: depth.parse().unwrap() });
    if pattern == "publish" {
        let ports = Ports::new(&node, name, ["replies", "requests"], load);
        println!("ready");
        while let Some(answer) =
            ports.receive(|request| (!request.is_empty()).then(|| respond(request)))
        {
            ports.send(len, answer);
        }
        return;
    }
    let server =
        calls(&node, name, load).server_builder().initial_max_slice_len(len).create().unwrap();
    println!("ready");
    while let Some(request) =
        Some(poll(|| server.receive().unwrap())).filter(|request| !request.is_empty())
    {
        let mut reply = request.loan_slice_uninit(len).unwrap();
        reply.payload_mut().fill(MaybeUninit::new(respond(&request)));
        // SAFETY: it has just been filled.
        unsafe { reply.assume_init() }.send().unwrap();
    }
}

/// A client, and its server, which `quit` ends.
struct Session<C> {
    client: C,
    quit: fn(&C, Child),
    child: Option<Child>,
}

impl<C> Session<C> {
    fn start(
        pattern: &str,
        load: Load,
        connect: impl FnOnce(&Node<ipc::Service>, &str) -> C,
        quit: fn(&C, Child),
    ) -> Self {
        let name = unique_name();
        let child = Some(server(&format!("{pattern} {}", load.depth), &name, load.len));
        Self { client: connect(&node(), &name), quit, child }
    }
}

impl<C> Drop for Session<C> {
    fn drop(&mut self) {
        (self.quit)(&self.client, self.child.take().unwrap());
    }
}

pub fn publishing(load: Load) -> impl FnMut(u64) -> Duration {
    let connect = move |node: &_, name: &str| Ports::new(node, name, ["requests", "replies"], load);
    let quit = |ports: &Ports, child: Child| {
        ports.send(0, 0);
        child.join();
    };
    lazily(
        move || Session::start("publish", load, connect, quit),
        move |Session { client, .. }, calls| {
            load.run(calls, |stamp| client.send(load.len, stamp), |()| client.receive(checksum))
        },
    )
}

pub fn requesting(load: Load) -> impl FnMut(u64) -> Duration {
    type Client = iceoryx2::port::client::Client<ipc::Service, [u8], (), [u8], ()>;
    let connect = move |node: &_, name: &str| {
        calls(node, name, load).client_builder().initial_max_slice_len(load.len).create().unwrap()
    };
    let send = |client: &Client, len, byte| {
        let mut request = client.loan_slice_uninit(len).unwrap();
        request.payload_mut().fill(MaybeUninit::new(byte));
        // SAFETY: it has just been filled.
        unsafe { request.assume_init() }.send().unwrap()
    };
    let quit = |client: &Client, child: Child| {
        let _pending = client.loan_slice_uninit(0).unwrap().write_from_slice(&[]).send().unwrap();
        child.join();
    };
    lazily(
        move || Session::start("request", load, connect, quit),
        move |Session { client, .. }, calls| {
            let start = |stamp| send(client, load.len, stamp);
            load.run(calls, start, |pending| checksum(&poll(|| pending.receive().unwrap())))
        },
    )
}
