//! The other process of a cross-process workload: the same program, started in a role.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{self, ChildStdout, Command, Stdio};

const ROLE_VARIABLE: &str = "TIGHTLOOP_ROLE";

/// The words given to [`Child::spawn`], if this process is such a child. Check it first in `main`.
pub fn role() -> Option<Vec<String>> {
    env::var_os(ROLE_VARIABLE)?;
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))
        .expect("a process may ask to die with its parent");
    Some(env::args().skip(1).collect())
}

/// A running child, killed when this is dropped or the thread that started it ends.
#[derive(Debug)]
pub struct Child {
    process: process::Child,
    output: BufReader<ChildStdout>,
}

impl Child {
    /// Starts this program again, with `words` as its [`role`].
    pub fn spawn(words: &[&str]) -> Self {
        let mut process = Command::new(env::current_exe().expect("the program knows its path"))
            .env(ROLE_VARIABLE, "1")
            .args(words)
            .stdout(Stdio::piped())
            .spawn()
            .expect("the program can start itself");
        let output = BufReader::new(process.stdout.take().expect("stdout is piped"));
        Self { process, output }
    }

    /// Waits for the next line that the child prints.
    pub fn line(&mut self) -> String {
        let line = (&mut self.output).lines().next().expect("the child ended before it printed");
        line.expect("the child prints text")
    }

    /// Waits for the child to end, and checks that it succeeded.
    pub fn join(mut self) {
        let status = self.process.wait().expect("the child can be waited for");
        assert!(status.success(), "the child failed: {status}");
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
