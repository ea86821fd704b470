//! A copy of a revision under the target directory, made without touching the tree or the repository.

use std::fs::{self, File};
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::process;
use crate::project::Project;

#[derive(Debug)]
pub struct Checkout {
    /// Holds the copy, its index and its build.
    scratch: PathBuf,
    /// The repository's top directory.
    top: PathBuf,
    /// Keeps a second check from replacing the copy under the first.
    _lock: File,
}

impl Checkout {
    pub fn new(project: &Project, revision: &str) -> Result<Self> {
        let top = process::output(project.git().args(["rev-parse", "--show-toplevel"]))
            .with_context(|| format!("{} is not in a git repository", project.root().display()))?;
        let mut resolve = project.git();
        resolve.args([
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ]);
        let commit = process::output(&mut resolve)
            .with_context(|| format!("{revision:?} is not a revision of {top}"))?;

        let scratch = project.target.join("check");
        fs::create_dir_all(&scratch)?;
        let lock = File::create(scratch.join("lock"))?;
        lock.try_lock().with_context(|| format!("another check is using {}", scratch.display()))?;
        let checkout = Self { scratch, top: Path::new(&top).canonicalize()?, _lock: lock };

        // With an index of its own, git rewrites only the files that differ from the last copy, and
        // so cargo rebuilds just what it must.
        let copy = checkout.mirror(&checkout.top);
        fs::create_dir_all(&copy)?;
        let mut git = project.git();
        git.current_dir(&checkout.top).env("GIT_INDEX_FILE", copy.with_added_extension("index"));
        git.arg("--work-tree").arg(&copy);
        process::output(git.args(["read-tree", "--no-sparse-checkout", "--reset", "-u", &commit]))?;
        Ok(checkout)
    }

    /// The copy of `project`, once that has been built and so has a lock file.
    pub fn project(&self, project: &Project) -> Result<Project> {
        let manifest = self.mirror(&project.manifest);
        ensure!(manifest.exists(), "it has no {}", project.manifest.display());
        self.link_neighbours(project)?;
        // Where the lock file is not committed, both sides should still get the same dependencies.
        let lock_file = project.root().join("Cargo.lock");
        let mut tracked = project.git();
        tracked.args(["ls-files", "--error-unmatch"]).arg(&lock_file);
        if process::output(&mut tracked).is_err() || !self.mirror(&lock_file).exists() {
            fs::copy(&lock_file, self.mirror(&lock_file))?;
        }
        Ok(Project { target: self.scratch.join("build"), ..Project::open(&manifest)? })
    }

    /// Makes relative paths to dependencies outside the repository work from the copy.
    fn link_neighbours(&self, project: &Project) -> Result<()> {
        let dependencies =
            project.metadata.packages.iter().flat_map(|package| &package.dependencies);
        for path in dependencies.filter_map(|dependency| dependency.path.as_ref()) {
            let apart = path.as_std_path().ancestors().take_while(|a| !self.top.starts_with(a));
            if let Some(neighbour) = apart.last().filter(|_| !path.starts_with(&self.top))
                && !self.mirror(neighbour).exists()
            {
                symlink(neighbour, self.mirror(neighbour))?;
            }
        }
        Ok(())
    }

    /// Where the copy of an absolute `path` is.
    fn mirror(&self, path: &Path) -> PathBuf {
        let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
        self.scratch.join("tree").join(names.collect::<PathBuf>())
    }
}

/// Puts a file back as it was, or removes it if there was none, when dropped.
#[derive(Debug)]
pub struct KeptFile {
    path: PathBuf,
    contents: Option<Vec<u8>>,
}

impl KeptFile {
    pub fn new(path: PathBuf) -> Self {
        Self { contents: fs::read(&path).ok(), path }
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        let restored = match &self.contents {
            unchanged if *unchanged == fs::read(&self.path).ok() => Ok(()),
            Some(contents) => fs::write(&self.path, contents),
            None => fs::remove_file(&self.path),
        };
        if let Err(error) = restored {
            eprintln!("warning: cannot restore {}: {error}", self.path.display());
        }
    }
}
