//! A cargo project, and building its benchmarks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use cargo_metadata::{Message, Metadata, MetadataCommand};

use crate::bench::Program;
use crate::process;

/// A package or workspace.
#[derive(Debug)]
pub struct Project {
    pub manifest: PathBuf,
    pub metadata: Metadata,
    /// Where its builds go.
    pub target: PathBuf,
}

/// What a build produced.
#[derive(Debug, Default)]
pub struct Build {
    pub programs: Vec<Program>,
    /// The version of each package that went into it.
    pub versions: BTreeMap<String, String>,
}

impl Project {
    /// The tightloop workspace.
    pub fn ours() -> Result<Self> {
        Self::open(&Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("Cargo.toml"))
    }

    pub fn open(manifest: &Path) -> Result<Self> {
        let cannot_open = || format!("cannot open {}", manifest.display());
        let manifest = manifest.canonicalize().with_context(cannot_open)?;
        let mut command = MetadataCommand::new();
        command.manifest_path(&manifest).current_dir(directory_of(&manifest)).no_deps();
        let metadata = command.exec().with_context(cannot_open)?;
        Ok(Self { manifest, target: metadata.target_directory.clone().into(), metadata })
    }

    /// The workspace's directory.
    pub fn root(&self) -> &Path {
        self.metadata.workspace_root.as_std_path()
    }

    /// `cargo SUBCOMMAND`, as if typed beside the manifest.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = process::cargo();
        cargo.arg(subcommand).current_dir(directory_of(&self.manifest));
        cargo.env("CARGO_TARGET_DIR", &self.target);
        cargo
    }

    /// `git`, in the project's repository.
    pub fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.arg("--no-optional-locks").current_dir(directory_of(&self.manifest));
        git
    }
}

/// Builds what a `cargo bench` command would run.
pub fn build(bench: &mut Command) -> Result<Build> {
    bench.args(["--no-run", "--message-format=json-render-diagnostics"]).stderr(Stdio::inherit());
    let mut build = Build::default();
    for message in Message::parse_stream(process::output(bench)?.as_bytes()) {
        let Message::CompilerArtifact(artifact) = message? else { continue };
        if let Some((name, version)) = name_and_version(&artifact.package_id.repr) {
            build.versions.insert(name.into(), version.into());
        }
        if let Some(executable) = artifact.executable.filter(|_| artifact.target.is_bench()) {
            build.programs.push(Program {
                name: artifact.target.name,
                executable: executable.into(),
                directory: directory_of(artifact.manifest_path.as_std_path()).into(),
            });
        }
    }
    build.programs.sort_by(|a, b| (&a.directory, &a.name).cmp(&(&b.directory, &b.name)));
    Ok(build)
}

/// Splits a package id such as `registry+URL#name@1.2.3`.
fn name_and_version(id: &str) -> Option<(&str, &str)> {
    id.rsplit_once('#')?.1.split_once('@')
}

fn directory_of(manifest: &Path) -> &Path {
    manifest.parent().expect("a manifest is in a directory")
}
