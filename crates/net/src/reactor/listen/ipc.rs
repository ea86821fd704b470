//! A listening Unix socket, and the care of its file.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::Duration;

use mio::net::UnixListener;
use socket2::{Domain, SockAddr, Socket, Type};

use crate::endpoint::Place;

pub(crate) struct Listener {
    pub socket: UnixListener,
    /// The file that binding made, with its device and inode.
    file: Option<(PathBuf, (u64, u64))>,
}

impl Listener {
    pub fn bind(place: &Place) -> io::Result<Self> {
        let (socket, address) =
            (Socket::new(Domain::UNIX, Type::STREAM, None)?, place.unix_address()?);
        socket.set_nonblocking(true)?;
        match (socket.bind(&address), place) {
            (Err(error), Place::Path(path)) if error.kind() == ErrorKind::AddrInUse => {
                let _turn = take_turn(path);
                reclaim(path, &address)?;
                socket.bind(&address)?;
            }
            (outcome, _) => outcome?,
        }
        let file = match place {
            Place::Path(path) => Some((path::absolute(path)?, identity(path)?)),
            _ => None,
        };
        let listener = Self { socket: OwnedFd::from(socket).into(), file };
        socket2::SockRef::from(&listener.socket).listen(super::BACKLOG)?;
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // The socket is still open, so no other file can have been given its inode.
        if let Some((path, own)) = &self.file
            && identity(path).is_ok_and(|found| found == *own)
        {
            let _ = fs::remove_file(path);
        }
    }
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Locks the file's directory, if that can be done soon, so that of two processes which find the
/// same dead file the second does not remove the first one's new one.
fn take_turn(path: &Path) -> Option<File> {
    let directory = File::open(path::absolute(path).ok()?.parent()?).ok()?;
    for _ in 0..100 {
        match directory.try_lock() {
            Err(fs::TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(1)),
            _ => break,
        }
    }
    Some(directory)
}

/// Removes a socket file that no socket is bound to.
fn reclaim(path: &Path, address: &SockAddr) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(file) if !file.file_type().is_socket() => {
            return Err(io::Error::new(
                ErrorKind::AlreadyExists,
                "the path exists and is not a socket",
            ));
        }
        outcome => outcome?,
    };
    // A live listener turns a datagram socket away for its type, and never learns of it.
    match Socket::new(Domain::UNIX, Type::DGRAM, None)?.connect(address) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(error),
        _ => Err(io::Error::new(ErrorKind::AddrInUse, "another socket is listening there")),
    }
}
