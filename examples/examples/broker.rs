//! A load-balancing broker: each request goes to the worker that has been idle longest.
//!
//! ```text
//! cargo run --release -p tightloop-examples --example broker
//! ```
//!
//! Clients, workers and broker are threads here, and talk over loopback TCP as processes would. One
//! worker quits with a request in hand, and the broker gives that request to another.

use std::collections::{HashMap, VecDeque};
use std::thread;

use anyhow::{Context, Result, ensure};
use tightloop::net::{
    Dealer, Endpoint, Event, Events, Message, Req, Router, RoutingId, SendError, Stop, poll,
};

const CLIENTS: u64 = 4;
const REQUESTS: u64 = 100;

fn main() -> Result<()> {
    let (front, back, stop) = (Router::new()?, Router::new()?, Stop::new());
    let events = back.events();
    let (for_clients, for_workers) =
        (front.bind("tcp://127.0.0.1:*")?, back.bind("tcp://127.0.0.1:*")?);
    thread::scope(|scope| {
        let broker = scope.spawn(|| broker(front, back, events, stop.clone()));
        let (for_clients, for_workers, stop) = (&for_clients, &for_workers, &stop);
        let workers = [3, u64::MAX, u64::MAX]
            .map(|stamina| scope.spawn(move || worker(for_workers, stamina, stop.clone())));
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(|| client(for_clients))).collect();
        let outcome = clients.into_iter().try_for_each(|client| client.join().unwrap());
        stop.stop();
        outcome?;
        for (number, worker) in workers.into_iter().enumerate() {
            println!("worker {number} served {}", worker.join().unwrap()?);
        }
        println!("all {} requests were answered", CLIENTS * REQUESTS);
        broker.join().unwrap()
    })
}

fn broker(mut front: Router, mut back: Router, mut events: Events, mut stop: Stop) -> Result<()> {
    let mut idle = VecDeque::<RoutingId>::new();
    // Each request has its client's routing id as a first part, which the worker sends back.
    let mut waiting = VecDeque::<Message>::new();
    let mut in_hand = HashMap::<RoutingId, Message>::new();
    while !stop.is_stopped() {
        if idle.is_empty() {
            poll(&mut [&mut back, &mut events, &mut stop]);
        } else {
            poll(&mut [&mut back, &mut events, &mut stop, &mut front]);
        }
        if let Ok(reply) = back.try_recv() {
            in_hand.remove(reply.routing_id());
            idle.push_back(reply.routing_id().clone());
            // A worker's first message has one part, and says only that it is ready.
            if let Some((client, answer)) =
                reply.split_first().filter(|(_, answer)| !answer.is_empty())
                && let Err(error) = front.try_send_to(client, answer)
            {
                eprintln!("a reply is undeliverable: {error}");
            }
        }
        // This event follows the worker's last message, so what it has in hand was never answered.
        if let Ok(Event::Disconnected { peer, .. }) = events.try_recv() {
            idle.retain(|worker| worker != peer.routing_id());
            waiting.extend(in_hand.remove(peer.routing_id()));
        }
        if waiting.len() < idle.len()
            && let Ok(request) = front.try_recv()
        {
            waiting.push_back(Message::new(&(request.routing_id(), &request)));
        }
        while let Some(request) = waiting.front()
            && let Some(worker) = idle.pop_front()
        {
            match back.send_to(&worker, request) {
                Ok(()) => in_hand.extend(waiting.pop_front().map(|request| (worker, request))),
                Err(SendError::UnknownPeer) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}

/// Squares numbers until it is stopped or has done `stamina` of them, and returns how many it did.
fn worker(broker: &Endpoint, stamina: u64, mut stop: Stop) -> Result<u64> {
    let (sender, mut receiver) = Dealer::new()?.split();
    sender.connect(broker)?;
    sender.send("ready")?;
    let mut served = 0;
    while !poll(&mut [&mut stop, &mut receiver]).contains(0) && served < stamina {
        let request = receiver.try_recv()?;
        let (envelope, body) = request.split_envelope().context("a request has no envelope")?;
        let number = u64::from_be_bytes(body[0].try_into()?);
        sender.send(&(envelope, (number * number).to_be_bytes()))?;
        served += 1;
    }
    Ok(served)
}

fn client(broker: &Endpoint) -> Result<()> {
    let mut socket = Req::new()?;
    socket.connect(broker)?;
    for number in 0..REQUESTS {
        let reply = socket.request(&number.to_be_bytes())?;
        ensure!(reply == (number * number).to_be_bytes(), "{number} squared is not {reply:?}");
    }
    Ok(())
}
