//! `cargo xtask test` and `cargo xtask loom`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;
use crate::project::Project;

/// pyzmq's wheels carry a libzmq with CURVE, which the `zmq` crate's build lacks.
const PYZMQ: &str = "27.1.0";
const FEATURES: &str = "tightloop/full,tightloop-benches/libzmq";
/// The crates that have loom models: in `tests/loom.rs`, or in modules named `loom_models`.
const MODELLED: [&str; 5] =
    ["tightloop-sync", "tightloop-ring", "tightloop-task", "tightloop-shm", "tightloop-net"];

pub fn everything() -> Result<()> {
    let project = Project::ours()?;
    let mut test = project.cargo("test");
    test.args(["--workspace", "--no-fail-fast", "--features", FEATURES]);
    process::run(test.env("TIGHTLOOP_PYZMQ", install_pyzmq(&project)?))?;
    loom()?;
    address_sanitizer(&project)
}

pub fn loom() -> Result<()> {
    let mut project = Project::ours()?;
    project.target.push("loom");
    let cargo = |subcommand| {
        let mut cargo = project.cargo(subcommand);
        cargo.env("RUSTFLAGS", "--cfg tightloop_loom").env_remove("CARGO_ENCODED_RUSTFLAGS");
        cargo.args(["--profile", "loom"]);
        cargo
    };
    for selection in [&["--test", "loom"][..], &["--lib", "loom_models"]] {
        let mut test = cargo("test");
        test.args(MODELLED.iter().flat_map(|package| ["--package", package]));
        test.args(["--package", "tightloop-loom-example", "--features", "tightloop-task/tokio"]);
        process::run(test.args(selection))?;
    }
    process::run(cargo("check").args(["--package", "tightloop", "--all-features"]))
}

fn address_sanitizer(project: &Project) -> Result<()> {
    let nightly = |tool| {
        let mut rustup = Command::new("rustup");
        rustup.args(["run", "nightly", tool]).env("RUSTUP_AUTO_INSTALL", "0");
        rustup
    };
    let Ok(host) = process::output(nightly("rustc").args(["--print", "host-tuple"])) else {
        eprintln!("NOT RUN: the AddressSanitizer tests need `rustup toolchain install nightly`");
        return Ok(());
    };
    let mut test = nightly("cargo");
    test.current_dir(project.root()).env("CARGO_TARGET_DIR", project.target.join("asan"));
    test.env("RUSTFLAGS", "-Zsanitizer=address").env_remove("CARGO_ENCODED_RUSTFLAGS");
    // Naming the target keeps the sanitizer out of build scripts and macros.
    test.args(["test", "--target", &host, "--package", "tightloop-task", "--features", "tokio"]);
    process::run(test.args(["--test", "stress"]))
}

fn install_pyzmq(project: &Project) -> Result<PathBuf> {
    let directory = project.target.join(format!("pyzmq-{PYZMQ}"));
    if !directory.join("zmq").exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target"]);
        process::run(pip.arg(&directory).arg(format!("pyzmq=={PYZMQ}")))
            .context("the CURVE tests need Python 3 with pip, to install pyzmq under target/")?;
    }
    Ok(directory)
}
