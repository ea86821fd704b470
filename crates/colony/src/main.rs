//! `colony`: competing colonies on a grid, run headless, served, or watched in a terminal.

#![forbid(unsafe_code)]

mod access;
mod cli;
mod client;
mod history;
mod interrupt;
mod paint;
mod protocol;
mod run;
mod serve;
mod settings;
mod text;
mod view;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    cli::Cli::parse().execute().unwrap_or_else(|error| {
        eprintln!("error: {}", text::printable(format!("{error:#}").trim_end()));
        ExitCode::FAILURE
    })
}
