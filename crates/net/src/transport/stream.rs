//! A connected kernel socket that never blocks.

use std::io::{self, IoSlice};
use std::net::Shutdown;

use mio::event::Source;
use mio::net::TcpStream;
#[cfg(unix)]
use mio::net::UnixStream;
use socket2::{SockRef, TcpKeepalive};

use crate::{Address, Options, Transport, sys};

#[derive(Debug)]
pub(crate) enum Stream {
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(UnixStream),
}

macro_rules! either {
    ($stream:expr, |$socket:ident| $body:expr) => {
        match $stream {
            Stream::Tcp($socket) => $body,
            #[cfg(unix)]
            Stream::Unix($socket) => $body,
        }
    };
}
#[cfg(not(target_os = "linux"))]
pub(crate) use either;

impl Stream {
    /// Sets a newly connected stream up and says where its peer is, or `None` if it is still connecting.
    pub fn prepare(&self, options: &Options) -> io::Result<Option<Address>> {
        if let Some(error) = either!(self, |socket| socket.take_error())? {
            return Err(error);
        }
        match self {
            Self::Tcp(socket) => {
                let peer = match socket.peer_addr() {
                    Err(error) if error.kind() == io::ErrorKind::NotConnected => return Ok(None),
                    peer => peer?,
                };
                // Dialling a free local port for long enough ends in a connection to oneself.
                if peer == socket.local_addr()? {
                    return Err(io::ErrorKind::ConnectionRefused.into());
                }
                socket.set_nodelay(true)?;
                if let Some((idle, interval)) = options.tcp_keepalive {
                    let keepalive = TcpKeepalive::new().with_time(idle).with_interval(interval);
                    SockRef::from(socket).set_tcp_keepalive(&keepalive)?;
                }
                Ok(Some(Address::Tcp((peer.ip().to_canonical(), peer.port()).into())))
            }
            #[cfg(unix)]
            Self::Unix(socket) => {
                // The default holds less than two bursts, and unlike TCP's it never grows.
                let _ = SockRef::from(socket).set_send_buffer_size(1 << 20);
                Ok(Some(Address::Ipc { uid: sys::peer_uid(self) }))
            }
        }
    }

    pub fn transport(&self) -> Transport {
        if matches!(self, Self::Tcp(_)) { Transport::Tcp } else { Transport::Ipc }
    }

    pub fn source(&mut self) -> &mut dyn Source {
        either!(self, |socket| socket)
    }

    /// Appends up to `limit` bytes, and none if it would block. The end of the stream is an error.
    pub fn read(&self, buffer: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        match sys::read(self, buffer, limit) {
            Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
            outcome => zero_if_blocked(outcome).map(drop),
        }
    }

    /// Writes what the kernel takes, which is nothing if it would block.
    pub fn write(&self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        zero_if_blocked(sys::write(self, pieces))
    }

    pub fn finish_writing(&self) {
        let _ = either!(self, |socket| socket.shutdown(Shutdown::Write));
    }
}

/// A call that never sleeps is never interrupted, so this is the only harmless error.
fn zero_if_blocked(outcome: io::Result<usize>) -> io::Result<usize> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
        outcome => outcome,
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Stream {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        either!(self, |socket| socket.as_fd())
    }
}
