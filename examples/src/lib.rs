//! Support for testing the programs in `examples/`.

use std::env;
use std::process::Command;

/// A command that runs the example `name`, which `cargo test` builds beside the calling test.
///
/// # Panics
///
/// If the example has not been built, as happens under `cargo test --test NAME`.
pub fn example(name: &str) -> Command {
    let test = env::current_exe().expect("the test knows its own path");
    let profile = test.ancestors().nth(2).expect("tests run from <profile>/deps");
    let program = profile.join("examples").join(name).with_extension(env::consts::EXE_EXTENSION);
    assert!(program.exists(), "{} is not built: add `--example {name}`", program.display());
    Command::new(program)
}

/// What `command` prints.
///
/// # Panics
///
/// If it fails.
pub fn printed(command: &mut Command) -> String {
    let output = command.output().expect("the example starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Runs the examples in the manual as doctests.
macro_rules! manual {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(all(doctest, target_os = "linux"))]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

manual! {
    readme: "README.md",
    net: "docs/net.md",
    ring: "docs/ring.md",
    sched: "docs/sched.md",
    shm: "docs/shm.md",
}
