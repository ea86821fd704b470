//! What a server (a ROUTER) and its clients (DEALERs) say to each other. Each message starts with
//! a JSON object, so that any ZeroMQ client can take part.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Subcommand;
use serde::{Deserialize, Serialize};
use tightloop_grid::{Colony, Size};
use tightloop_net::{Options, Security};

/// The speeds that a world can run at.
pub const SPEEDS: RangeInclusive<f32> = 0.1..=100.0;

/// `speed`, if it is among the [`SPEEDS`].
pub fn checked_speed(speed: f32) -> Result<f32> {
    let (slowest, fastest) = SPEEDS.into_inner();
    ensure!(SPEEDS.contains(&speed), "speed is {speed}, but must be from {slowest} to {fastest}");
    Ok(speed)
}

/// Asks for frames, starting with a keyframe.
pub const WATCH: &str = r#"{"command":"watch"}"#;
/// Says that a frame has been dealt with, and so makes room for another.
pub const NEXT: &str = r#"{"command":"next"}"#;

/// A request that is about frames, and gets no answer but frames.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Demand {
    Watch,
    Next,
}

/// A request that is accepted or refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Subcommand)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
pub enum Command {
    /// Stop the clock
    Pause,
    /// Start it again
    Resume,
    /// Set the speed
    Speed {
        /// Multiple of 15 ticks a second, from 0.1 to 100
        factor: f32,
    },
    /// Start a new world of the same size and rules
    Reset {
        /// Its seed [default: the next one]
        seed: Option<u64>,
    },
    /// Describe a colony, and have a viewer's frames carry its details
    Select {
        /// The colony's number [default: none]
        id: Option<u64>,
    },
    /// Place a new colony
    Spawn {
        /// Its column, from 0
        x: u32,
        /// Its row, from 0
        y: u32,
        /// Its name [default: a random one]
        name: Option<String>,
    },
}

/// The first part of a message from the server.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Notice {
    /// The second part is a frame.
    Frame { status: Status, selected: Option<Box<Details>> },
    /// The oldest unanswered command has been carried out.
    Accepted { detail: String },
    /// It has changed nothing.
    Refused { reason: String },
}

/// What a frame does not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub seed: u64,
    pub paused: bool,
    pub speed: f32,
}

/// All about one colony.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    pub colony: Colony,
    pub centre: (u32, u32),
}

pub fn to_json(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("messages are plain data")
}

/// The options of both ends, for worlds of up to `size`.
pub fn options(security: Security, size: Size) -> Options {
    // At worst a frame takes under four bytes for each cell, and names 65,534 colonies.
    let longest_frame = 4 * size.cells() as usize + (5 << 20);
    Options::new()
        .security(security)
        .max_message_size(longest_frame)
        .max_parts(4)
        .heartbeat(Duration::from_secs(2), Duration::from_secs(10))
        .linger(Duration::from_millis(200))
}
