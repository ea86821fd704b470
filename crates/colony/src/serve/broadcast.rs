//! The thread that sends frames and answers. It never waits for a viewer: one that has too many
//! frames unread is passed over, and gets a keyframe of the present when it has caught up.

use std::collections::{HashMap, VecDeque};

use tightloop_grid::frame::Decoder;
use tightloop_net::{Peer, SendError, kind};
use tightloop_task::channel::{Receiver, Sender};

use super::{Note, Update};
use crate::protocol::{Demand, Notice, to_json};

/// The most frames that a viewer may have unread.
const WINDOW: u32 = 4;
/// The most answers that are held for a client whose connection is full.
const HELD_ANSWERS: usize = 256;

type Socket = tightloop_net::Sender<kind::Router>;

/// How a client stands to the latest frame.
#[derive(Clone, Copy, Default, PartialEq)]
enum Standing {
    #[default]
    NotWatching,
    /// It has been sent the frame.
    Current,
    /// It has the one before, and can take a delta.
    OneBehind,
    /// It needs a keyframe.
    Lost,
}

#[derive(Default)]
struct Client {
    standing: Standing,
    unread: u32,
    answers: VecDeque<Vec<u8>>,
}

/// The latest state of the world.
#[derive(Default)]
struct Present {
    update: Update,
    /// Follows the frames, so that keyframes can be made here instead of by the simulation.
    mirror: Decoder,
    /// Empty until somebody needs it.
    keyframe: Vec<u8>,
}

pub struct Broadcast {
    socket: Socket,
    present: Present,
    clients: HashMap<Peer, Client>,
}

impl Broadcast {
    pub fn new(socket: Socket) -> Self {
        Self { socket, present: Present::default(), clients: HashMap::new() }
    }

    pub fn run(mut self, notes: Receiver<Note>, recycled: Sender<Update>) {
        for note in notes {
            match note {
                Note::Frame(update) => _ = recycled.try_send(self.publish(update)),
                Note::Answer(peer, answer) => self.attend(peer, |client| {
                    let notice = match answer {
                        Ok(detail) => Notice::Accepted { detail },
                        Err(reason) => Notice::Refused { reason },
                    };
                    if client.answers.len() < HELD_ANSWERS {
                        client.answers.push_back(to_json(&notice));
                    }
                }),
                Note::Demand(peer, Demand::Watch) => self.attend(peer, |client| {
                    (client.standing, client.unread) = (Standing::Lost, 0);
                }),
                Note::Demand(peer, Demand::Next) => {
                    self.attend(peer, |client| client.unread = client.unread.saturating_sub(1));
                }
                Note::Left(peer) => _ = self.clients.remove(&peer),
            }
        }
    }

    /// Offers `update` to every viewer, and returns the one that it replaces.
    fn publish(&mut self, update: Update) -> Update {
        self.present.mirror.decode(&update.frame).expect("the simulation's frames are sound");
        self.present.keyframe.clear();
        let old = std::mem::replace(&mut self.present.update, update);
        for (peer, client) in &mut self.clients {
            client.standing = match client.standing {
                Standing::NotWatching => Standing::NotWatching,
                Standing::Current => Standing::OneBehind,
                Standing::OneBehind | Standing::Lost => Standing::Lost,
            };
            _ = client.supply(peer, &mut self.present, &self.socket);
        }
        old
    }

    fn attend(&mut self, peer: Peer, change: impl FnOnce(&mut Client)) {
        let client = self.clients.entry(peer.clone()).or_default();
        change(client);
        _ = client.supply(&peer, &mut self.present, &self.socket);
    }
}

impl Client {
    /// Sends what is owed. What does not fit stays owed, until the next frame or demand.
    fn supply(&mut self, to: &Peer, present: &mut Present, via: &Socket) -> Result<(), SendError> {
        while let Some(answer) = self.answers.front() {
            via.try_send_to(to.routing_id(), answer)?;
            self.answers.pop_front();
        }
        let frame = match (self.standing, self.unread, present.mirror.picture()) {
            (Standing::OneBehind, ..WINDOW, _) => &present.update.frame,
            (Standing::Lost, 0, Some(picture)) => {
                if present.keyframe.is_empty() {
                    picture.keyframe(&mut present.keyframe);
                }
                &present.keyframe
            }
            _ => return Ok(()),
        };
        let selected = present.update.selections.get(to).cloned().map(Box::new);
        let notice = to_json(&Notice::Frame { status: present.update.status, selected });
        via.try_send_to(to.routing_id(), &[&notice[..], &frame[..]])?;
        (self.standing, self.unread) = (Standing::Current, self.unread + 1);
        Ok(())
    }
}
