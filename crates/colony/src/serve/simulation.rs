//! The thread that owns the world. It waits for its timer and for nothing else.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use tightloop_grid::frame::Encoder;
use tightloop_grid::{Colony, ColonyId, Founder, Size, Slot, World};
use tightloop_net::Peer;
use tightloop_sched::{Clock, Rate, Spin, Timer};
use tightloop_task::channel::{Receiver, Sender};

use super::{Note, Order, QUEUE, Update};
use crate::protocol::{Command, Details, Status, checked_speed};
use crate::settings::Settings;
use crate::text::grouped;

/// Ticks a second at speed 1.
const PACE: f32 = 15.0;
/// How often a second commands are taken and a frame may go out.
const BEATS: u64 = 30;
/// One cell would seldom survive among established colonies.
const SPAWN_RADIUS: u32 = 4;

pub struct Simulation {
    settings: Settings,
    world: World,
    paused: bool,
    speed: f32,
    selections: HashMap<Peer, (Slot, ColonyId)>,
}

impl Simulation {
    pub fn new(settings: Settings, speed: f32) -> Result<Self> {
        let (speed, world) = (checked_speed(speed)?, settings.world()?);
        Ok(Self { settings, world, paused: false, speed, selections: HashMap::new() })
    }

    pub fn size(&self) -> Size {
        self.world.size()
    }

    pub fn run(
        mut self,
        orders: Receiver<Order>,
        spare_updates: Receiver<Update>,
        notes: Sender<Note>,
        done: impl Fn() -> bool,
    ) -> Result<()> {
        let mut timer = Timer::new(Clock::new(Rate::hz(BEATS)).spin(Spin::Off))?;
        let (mut encoder, mut unpublished, mut ticks_due) = (Encoder::new(), true, 0.0);
        while let Some(beat) = timer.tick().filter(|_| !done()) {
            // An order is taken only when there is room for its answer.
            for _ in 0..QUEUE {
                let Ok(room) = notes.try_reserve() else { break };
                let Ok(order) = orders.try_recv() else { break };
                _ = room.send(self.follow(order));
                unpublished = true;
            }
            if !self.paused {
                ticks_due += PACE * self.speed * (1 + beat.missed) as f32 / BEATS as f32;
                // A world that cannot keep the pace runs as fast as it can, and owes nothing.
                let start = Instant::now();
                for _ in (0..ticks_due as u32).take_while(|_| start.elapsed() < timer.period()) {
                    self.world.tick();
                    unpublished = true;
                }
                ticks_due = ticks_due.fract();
            }
            if unpublished
                && let Ok(room) = notes.try_reserve()
                && let Ok(mut update) = spare_updates.try_recv()
            {
                self.describe(&mut encoder, &mut update);
                _ = room.send(Note::Frame(update));
                unpublished = false;
            }
        }
        Ok(())
    }

    fn describe(&self, encoder: &mut Encoder, update: &mut Update) {
        update.frame.clear();
        encoder.encode(&self.world, &mut update.frame);
        update.status = Status { seed: self.world.seed(), paused: self.paused, speed: self.speed };
        update.selections.clear();
        update.selections.extend(self.selections.iter().filter_map(|(peer, &(slot, id))| {
            let colony = self.world.colony(slot).filter(|colony| colony.profile.id == id)?.clone();
            Some((peer.clone(), Details { colony, centre: self.world.centre(slot)? }))
        }));
    }

    fn follow(&mut self, order: Order) -> Note {
        match order {
            Order::Command(peer, command) => {
                let obey = |command| self.obey(&peer, command).map_err(|error| error.to_string());
                let answer = command.and_then(obey);
                Note::Answer(peer, answer)
            }
            Order::Left(peer) => {
                self.selections.remove(&peer);
                Note::Left(peer)
            }
        }
    }

    fn obey(&mut self, peer: &Peer, command: Command) -> Result<String> {
        let title = |colony: &Colony| format!("{} {}", colony.profile.name, colony.profile.id);
        Ok(match command {
            Command::Pause | Command::Resume => {
                self.paused = command == Command::Pause;
                let done = if self.paused { "paused" } else { "resumed" };
                format!("{done} at tick {}", self.world.ticks())
            }
            Command::Speed { factor } => {
                self.speed = checked_speed(factor)?;
                format!("speed {factor}×")
            }
            Command::Reset { seed } => {
                let seed = seed.unwrap_or(self.world.seed().wrapping_add(1));
                self.world = self.settings.found(self.size(), *self.world.rules(), seed)?;
                self.selections.clear();
                format!("reset to seed {seed}")
            }
            Command::Select { id: None } => {
                self.selections.remove(peer);
                "selected nothing".into()
            }
            Command::Select { id: Some(id) } => {
                let colony = self.world.colonies().find(|colony| colony.profile.id.0 == id);
                let colony = colony.with_context(|| format!("no living colony is #{id}"))?;
                self.selections.insert(peer.clone(), (colony.profile.slot, colony.profile.id));
                format!(
                    "selected {}, of {} cells",
                    title(colony),
                    grouped(colony.profile.population)
                )
            }
            Command::Spawn { x, y, name } => {
                let mut founder = Founder::at(x, y).radius(SPAWN_RADIUS);
                if let Some(name) = name {
                    founder = founder.name(name.parse()?);
                }
                format!("spawned {} at {x}, {y}", title(self.world.spawn(founder)?))
            }
        })
    }
}
