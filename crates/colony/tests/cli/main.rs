//! The `colony` program, as a user runs it.

mod config;
mod run;
mod serve;

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output};

use tempfile::TempDir;

/// A scratch directory to run the program in.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_colony"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    /// The last line of a run that succeeds.
    fn ok(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success() && stderr.is_empty(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap().lines().last().unwrap().to_owned()
    }

    /// Checks that a run fails, and names the `cause`.
    fn refuses(&self, arguments: &str, cause: &str) {
        let Output { status, stderr, .. } = self.command(arguments).output().unwrap();
        let message = String::from_utf8(stderr).unwrap();
        assert!(matches!(status.code(), Some(1 | 2)), "{arguments}: {status}, {message}");
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}

/// A process that does not outlive its test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn help_has_examples() {
    for command in ["", "run", "serve", "view", "send"] {
        let help = Desk::new().command(&format!("{command} --help")).output().unwrap().stdout;
        assert!(
            String::from_utf8(help).unwrap().contains(&format!("Examples:\n  colony {command}"))
        );
    }
}
