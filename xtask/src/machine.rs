//! What a measurement was taken on.

use std::fmt;
use std::process::Command;
use std::thread::available_parallelism;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::process;
use crate::project::Project;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    pub processor: String,
    pub cores: usize,
    pub kernel: String,
    pub compiler: String,
}

impl Machine {
    pub fn this() -> Result<Self> {
        let cpus = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
        let system = System::new_with_specifics(cpus);
        let processor = system.cpus().first().map_or("unknown processor", |cpu| cpu.brand().trim());
        Ok(Self {
            processor: processor.into(),
            cores: available_parallelism()?.get(),
            kernel: System::kernel_long_version(),
            compiler: process::output(Command::new("rustc").arg("--version"))?,
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { processor, cores, kernel, compiler } = self;
        write!(f, "{processor}, {cores} cores, {kernel}, {compiler}")
    }
}

/// The commit that is checked out, and whether any file differs from it.
pub fn commit(project: &Project) -> (String, bool) {
    let git = |arguments: &[&str]| process::output(project.git().args(arguments));
    // A source archive has no repository, and can still be measured.
    let commit = git(&["rev-parse", "HEAD"]).unwrap_or_else(|_| "unknown".into());
    (commit, git(&["status", "--porcelain"]).is_ok_and(|changes| !changes.is_empty()))
}
