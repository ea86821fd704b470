//! The command line.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use tightloop_net::{SecretKey, Security};

use crate::access::{ClientAccess, DEFAULT_ENDPOINT, ServerAccess};
use crate::client::Client;
use crate::protocol::Command;
use crate::serve::Server;
use crate::settings::{RunArgs, Settings, WorldArgs};
use crate::text::printable;
use crate::{interrupt, run, view};

/// Colonies that grow, poison, fight, mutate and split on a grid.
///
/// Without a command, it runs a world and shows it in this terminal.
#[derive(Debug, Parser)]
#[command(name = "colony", version, args_conflicts_with_subcommands = true)]
#[command(after_help = "\
Examples:
  colony                                   watch a world (press ? for the keys)
  colony --size 1000x500 --seed 7          watch a larger one
  colony run --ticks 2000 --png world.png  run headless and draw the result
  colony serve                             serve a world on this machine,
  colony view                              and watch it from any number of terminals")]
pub struct Cli {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    live: LiveArgs,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Run a world as fast as it goes, and print its hash
    #[command(after_help = "\
Examples:
  colony run --size 400x200 --colonies 50 --seed 1 --ticks 500 --threads 2
  colony run --stats ticks.csv --png world.png --gif world.gif --plot populations.svg
  colony run --ticks 300 --save world.colony
  colony run --ticks 200 --resume world.colony
  colony run --config peaceful.toml

The keys of a settings file are the long flags, and a table of rules:
  size = \"800x400\"
  [rules]
  combat = 0.2")]
    Run {
        #[command(flatten)]
        world: WorldArgs,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Run a world in real time for viewers
    #[command(after_help = "\
Examples:
  colony serve --size 800x400
  colony serve --bind 'tcp://*:7420' --key server.key_secret --allow alice.key")]
    Serve {
        #[command(flatten)]
        access: ServerAccess,
        #[command(flatten)]
        live: LiveArgs,
    },
    /// Watch a served world
    #[command(after_help = "\
Examples:
  colony view
  colony view tcp://lab:7420 --key alice.key_secret --server-key server.key")]
    View {
        /// Where the server is
        #[arg(default_value = DEFAULT_ENDPOINT)]
        endpoint: String,
        #[command(flatten)]
        access: ClientAccess,
    },
    /// Send a command to a served world, and print the answer
    #[command(after_help = "\
Examples:
  colony send pause
  colony send --to tcp://127.0.0.1:7500 spawn 200 100 'Vibrella vorax'")]
    Send {
        /// Where the server is
        #[arg(long, value_name = "ENDPOINT", default_value = DEFAULT_ENDPOINT)]
        to: String,
        #[command(flatten)]
        access: ClientAccess,
        #[command(subcommand)]
        command: Command,
    },
    /// Write a CURVE key pair to NAME.key and NAME.key_secret
    Keygen {
        /// The files' path, without the ending
        name: PathBuf,
    },
}

/// The flags of a world that runs in real time.
#[derive(Args, Debug)]
struct LiveArgs {
    #[command(flatten)]
    world: WorldArgs,
    /// Multiple of 15 ticks a second, from 0.1 to 100
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0)]
    speed: f32,
}

impl LiveArgs {
    fn server(self, endpoint: &str, security: Security) -> Result<Server> {
        let settings = Settings::gather(self.world, RunArgs::default())?;
        Server::bind(settings, self.speed, endpoint, security)
    }
}

impl Cli {
    pub fn execute(self) -> Result<ExitCode> {
        match self.action {
            Some(Action::Run { world, run }) => return run::run(&Settings::gather(world, run)?),
            Some(Action::Serve { access, live }) => {
                let server = live.server(&access.bind, access.security()?)?;
                let stop = interrupt::catch()?;
                writeln!(io::stdout(), "serving on {}", server.endpoint())?;
                // A log that nobody reads any more is no reason to stop serving.
                let log = |line: &str| _ = writeln!(io::stderr(), "{}", printable(line));
                server.run(|| stop.load(Ordering::Relaxed), log)?;
            }
            Some(Action::View { endpoint, access }) => {
                view::watch(Client::connect(&endpoint, access.security()?)?, || false)?;
            }
            Some(Action::Send { to, access, command }) => {
                let answer = Client::connect(&to, access.security()?)?.ask(&command)?;
                writeln!(io::stdout(), "{}", printable(&answer))?;
            }
            Some(Action::Keygen { name }) => {
                SecretKey::generate().save(&name)?;
                writeln!(io::stdout(), "wrote {0}.key and {0}.key_secret", name.display())?;
            }
            None => {
                let server = self.live.server("inproc://colony", Security::null())?;
                let client = Client::connect(&server.endpoint().to_string(), Security::null())?;
                server.run_beside(|ended| view::watch(client, ended))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
