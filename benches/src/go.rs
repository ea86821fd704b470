//! Peers written in Go: `go/NAME` is a program that takes its arguments and then the number of
//! operations, checks its result, and prints the nanoseconds that they took.

use std::cell::LazyCell;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

/// Whether there is a Go toolchain. Without one, leave the peer out and its cell says "not run".
pub fn available() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| {
        Command::new("go").arg("version").output().is_ok_and(|output| output.status.success())
    });
    *FOUND
}

/// A contestant that runs `go/PROGRAM ARGUMENTS... N`, and builds it on first use.
pub fn program(name: &'static str, arguments: &[&str]) -> impl Fn(u64) -> Duration + use<> {
    let arguments: Vec<String> = arguments.iter().map(|&word| word.into()).collect();
    let binary = LazyCell::new(move || build(name));
    move |n| {
        let printed = run(Command::new(&*binary).args(&arguments).arg(n.to_string()));
        Duration::from_nanos(printed.trim().parse().expect("a Go peer prints nanoseconds"))
    }
}

fn build(name: &str) -> PathBuf {
    let suite = env::current_exe().expect("the program knows its path");
    let binary = suite.with_file_name(format!("go-{name}{}", env::consts::EXE_SUFFIX));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("go").join(name);
    run(Command::new("go")
        .args(["build", "-buildvcs=false", "-o"])
        .arg(&binary)
        .current_dir(source));
    binary
}

fn run(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", output.status);
    String::from_utf8_lossy(&output.stdout).into_owned()
}
