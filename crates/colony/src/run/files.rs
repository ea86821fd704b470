//! The files of a run. They are checked before it starts, so that a slip of the keyboard costs
//! neither a long run nor an existing file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::settings::Settings;

/// Runs `write`, naming `path` if it fails.
pub fn writing<T>(path: &Path, write: impl FnOnce() -> Result<T>) -> Result<T> {
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A file being written.
pub struct Output {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        let file = writing(path, || Ok(File::create(path)?))?;
        Ok(Self { path: path.into(), file: BufWriter::new(file) })
    }

    /// Runs `write`, naming the file if it fails.
    pub fn attempt(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outcome = write(self);
        writing(&self.path, || outcome)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Makes sure that every output can be written, and that none would overwrite another or an input.
pub fn check(settings: &Settings) -> Result<()> {
    let Settings { config, resume, save, stats, png, gif, plot, .. } = settings;
    let inputs = [("config", config), ("resume", resume)].into_iter();
    let mut taken = Vec::from_iter(
        inputs.filter_map(|(key, path)| Some((key, path.as_ref()?.canonicalize().ok()?))),
    );
    for (key, path) in
        [("save", save), ("stats", stats), ("png", png), ("gif", gif), ("plot", plot)]
    {
        let Some(path) = path else { continue };
        let Some(real) = writing(path, || probe(path, key == "save"))? else { continue };
        let clash = |(other, file): &&(_, _)| *file == real && (key, *other) != ("save", "resume");
        if let Some((other, _)) = taken.iter().find(clash) {
            bail!("`{key}` and `{other}` name the same file, {}", path.display());
        }
        taken.push((key, real));
    }
    Ok(())
}

/// Tries whether `path` can be written, or `replaced` by renaming, without changing it. Returns its
/// canonical form, unless it is a device or a pipe.
fn probe(path: &Path, replaced: bool) -> Result<Option<PathBuf>> {
    let names_directory = path.to_string_lossy().ends_with(std::path::is_separator);
    ensure!(!path.is_dir() && !names_directory, "it is a directory");
    if path.exists() && !path.is_file() {
        ensure!(!replaced, "it is not a regular file");
        return Ok(None);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let (directory, name) = path.parent().zip(path.file_name()).context("it is a directory")?;
    let directory = directory.canonicalize()?;
    if path.exists() {
        File::options().append(true).open(&path)?;
    }
    if replaced || !path.exists() {
        tempfile::tempfile_in(&directory)?;
    }
    Ok(Some(directory.join(name)))
}
