//! `colony serve`: a world in real time, for many viewers.
//!
//! Three threads share the work, so that nothing a viewer does or fails to do can hold the world up:
//!
//! ```text
//!           orders ┌──> simulation ──┐ frames and answers
//! socket ──> listener ───────────────┴──> broadcast ──> socket
//!                         demands
//! ```

mod broadcast;
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;
use rayon::ThreadPool;
use tightloop_net::{Endpoint, Event, Events, Peer, Router, Security, Stop, poll};
use tightloop_task::channel::{self, Sender};

use self::broadcast::Broadcast;
use self::simulation::Simulation;
use crate::protocol::{self, Command, Demand, Details, Status};
use crate::settings::Settings;

const QUEUE: usize = 64;
const LONGEST_REQUEST: usize = 1024;

/// For the simulation.
enum Order {
    /// A command, or why it is none. Both take this way, so that answers keep their order.
    Command(Peer, Result<Command, String>),
    Left(Peer),
}

/// For the broadcast.
enum Note {
    Frame(Update),
    Answer(Peer, Result<String, String>),
    Demand(Peer, Demand),
    Left(Peer),
}

/// The world at one moment.
#[derive(Default)]
struct Update {
    frame: Vec<u8>,
    status: Status,
    selections: HashMap<Peer, Details>,
}

/// A world and a bound socket.
pub struct Server {
    simulation: Simulation,
    pool: ThreadPool,
    socket: Router,
    events: Events,
    endpoint: Endpoint,
}

impl Server {
    pub fn bind(settings: Settings, speed: f32, at: &str, security: Security) -> Result<Self> {
        let (pool, simulation) = (settings.pool()?, Simulation::new(settings, speed)?);
        let socket = Router::with(protocol::options(security, simulation.size()))?;
        let (events, endpoint) = (socket.events(), socket.bind(at)?);
        Ok(Self { simulation, pool, socket, events, endpoint })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Serves until it is `done`, and tells `log` who comes and goes.
    pub fn run(self, done: impl Fn() -> bool + Send, log: impl Fn(&str) + Send) -> Result<()> {
        /// Lets the listener go even if the simulation panics.
        struct StopOnDrop(Stop);
        impl Drop for StopOnDrop {
            fn drop(&mut self) {
                self.0.stop();
            }
        }

        let Self { simulation, pool, socket, events, .. } = self;
        let (orders, pending_orders) = channel::bounded(QUEUE);
        let (notes, pending_notes) = channel::bounded(QUEUE);
        // Two updates go round, which bounds the memory and lets the world outrun the broadcast.
        let (recycled, spare_updates) = channel::bounded(2);
        (0..2).for_each(|_| _ = recycled.try_send(Update::default()));

        let broadcast = Broadcast::new(socket.sender());
        let listener = Listener { socket, events, stop: Stop::new(), orders, notes: notes.clone() };
        thread::scope(|scope| {
            let _stop = StopOnDrop(listener.stop.clone());
            scope.spawn(move || listener.run(log));
            scope.spawn(move || broadcast.run(pending_notes, recycled));
            pool.install(move || simulation.run(pending_orders, spare_updates, notes, done))
        })
    }

    /// Serves for as long as `work` takes. That is given a way to ask whether the server has failed.
    pub fn run_beside<T>(self, work: impl FnOnce(&dyn Fn() -> bool) -> Result<T>) -> Result<T> {
        struct RaiseOnDrop<'a>(&'a AtomicBool);
        impl Drop for RaiseOnDrop<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }

        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            let finished = RaiseOnDrop(&done);
            let server = scope.spawn(|| self.run(|| done.load(Ordering::Relaxed), |_| ()));
            let outcome = work(&|| server.is_finished());
            drop(finished);
            server.join().unwrap_or_else(|panic| resume_unwind(panic)).and(outcome)
        })
    }
}

/// Reads the socket, and passes on what comes.
struct Listener {
    socket: Router,
    events: Events,
    stop: Stop,
    orders: Sender<Order>,
    notes: Sender<Note>,
}

impl Listener {
    /// A send fails only when the server is stopping, which the poll then reports.
    #[expect(clippy::mutable_key_type, reason = "a peer is hashed by its identity")]
    fn run(mut self, log: impl Fn(&str)) {
        let mut clients = HashSet::new();
        while !self.stop.is_stopped() {
            poll(&mut [&mut self.stop, &mut self.events, &mut self.socket]);
            if let Ok(event) = self.events.try_recv() {
                log(&event.to_string());
                for peer in take_departed(&mut clients, event, &self.socket) {
                    _ = self.orders.send(Order::Left(peer));
                }
            }
            let Ok(request) = self.socket.try_recv() else { continue };
            let (peer, text) = (request.peer().clone(), &request[0]);
            clients.insert(peer.clone());
            if request.len() > 1 || text.len() > LONGEST_REQUEST {
                let reason = format!("a request is one part of at most {LONGEST_REQUEST} bytes");
                _ = self.orders.send(Order::Command(peer, Err(reason)));
            } else if let Ok(demand) = serde_json::from_slice(text) {
                _ = self.notes.send(Note::Demand(peer, demand));
            } else {
                let command = serde_json::from_slice(text).map_err(|error| error.to_string());
                _ = self.orders.send(Order::Command(peer, command));
            }
        }
    }
}

/// Removes and returns the clients that `event` shows to have left.
#[expect(clippy::mutable_key_type, reason = "a peer is hashed by its identity")]
fn take_departed(clients: &mut HashSet<Peer>, event: Event, socket: &Router) -> Vec<Peer> {
    match event {
        Event::Disconnected { peer, .. } => clients.take(&peer).into_iter().collect(),
        // Departures may be among the events that were missed.
        Event::Missed(_) => {
            let present: HashSet<_> = socket.peers().into_iter().collect();
            clients.extract_if(|peer| !present.contains(peer)).collect()
        }
        _ => Vec::new(),
    }
}
