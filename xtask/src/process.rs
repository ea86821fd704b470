//! Running other programs, with errors that say which one failed and how.

use std::env;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use wait_timeout::ChildExt;

/// The cargo that started us.
pub fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Runs `command` on our terminal.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {}", name(command)))?;
    ensure!(status.success(), "{} failed ({status})", name(command));
    Ok(())
}

/// What `command` prints, trimmed. Its error output is in the error, unless it was redirected.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {}", name(command)))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let status = output.status;
    ensure!(status.success(), "{} failed ({status})\n{}", name(command), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Runs `command` in silence, and kills it after `limit`. What it printed is in the error.
pub fn run_within(command: &mut Command, limit: Duration) -> Result<()> {
    // A pipe would fill up, or be held open by a grandchild.
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot start {}", name(command)))?;
    let failure = match child.wait_timeout(limit)? {
        Some(status) if status.success() => return Ok(()),
        Some(status) => format!("failed ({status})"),
        None => {
            child.kill()?;
            child.wait()?;
            format!("did not end within {limit:.0?}")
        }
    };
    let mut printed = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut printed)?;
    bail!("{} {failure}\n{}", name(command), String::from_utf8_lossy(&printed).trim())
}

fn name(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}
