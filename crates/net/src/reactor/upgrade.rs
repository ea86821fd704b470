//! Moving an `ipc://` connection to shared memory, once both handshakes have offered to.
//!
//! Each side sends one byte, with the descriptor of the ring that it will write if it could make one.
//! On getting the other's, it sends a second: whether it has both rings mapped. The connection moves
//! if both say so, and otherwise goes on as ordinary ZMTP.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use tightloop_shm::descriptor;

use crate::transport::{Doorbell, Pages, Pipe, Stream};
use crate::{Address, Options, Reason};

const YES: u8 = b'Y';
const NO: u8 = b'N';

#[derive(Default)]
pub(super) struct Upgrade {
    /// How many of its two bytes this side has sent.
    sent: u8,
    offered: Option<OwnedFd>,
    outgoing: Option<Pages>,
    incoming: Option<Pages>,
}

/// Starts an upgrade if the peer may have one.
pub(super) fn consider(options: &Options, address: Address) -> Option<Upgrade> {
    let own_user = Address::Ipc { uid: Some(rustix::process::geteuid().as_raw()) };
    (options.shared_memory && address == own_user).then(Upgrade::default)
}

impl Upgrade {
    /// Reads as [`Stream::read`] does. The peer's descriptor may come with the end of its handshake.
    pub fn read(&mut self, stream: &Stream, input: &mut Vec<u8>) -> io::Result<()> {
        let (mut bytes, mut descriptors) = ([0; 1024], Vec::new());
        match descriptor::receive(stream, &mut bytes, &mut descriptors) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            read => input.extend_from_slice(&bytes[..read?]),
        }
        self.offered = self.offered.take().or(descriptors.pop());
        Ok(())
    }

    /// Returns whether the two sides have decided, and then takes their bytes out of `input`.
    pub fn advance(&mut self, stream: &Stream, input: &mut Vec<u8>) -> Result<bool, Reason> {
        // Only a handshake precedes these bytes, so the socket has room for them.
        let say = |byte| match stream.write(&[IoSlice::new(&[byte])])? {
            0 => Err(io::Error::from(io::ErrorKind::WriteZero)),
            _ => Ok(()),
        };
        if self.sent == 0 {
            let passed = |(_, file): &(Pages, OwnedFd)| {
                descriptor::send(stream, &[YES], &[file.as_fd()]).is_ok()
            };
            self.outgoing = Pages::shared().ok().filter(passed).map(|(pages, _)| pages);
            if self.outgoing.is_none() {
                say(NO)?;
            }
            self.sent = 1;
        }
        if self.sent == 1 && !input.is_empty() {
            let offered = self.offered.take().filter(|_| self.outgoing.is_some());
            self.incoming = offered.and_then(|file| Pages::open(file.as_fd()).ok());
            say(if self.incoming.is_some() { YES } else { NO })?;
            self.sent = 2;
        }
        match input[..] {
            [YES | NO, verdict @ (YES | NO), ..] => {
                self.incoming.take_if(|_| verdict == NO);
                // On a connection that moves, what follows is doorbells, and it is read in any case.
                input.drain(..if self.incoming.is_some() { input.len() } else { 2 });
                Ok(true)
            }
            [] | [_] => Ok(false),
            _ => Err(Reason::Protocol("a malformed answer to the offer of shared memory")),
        }
    }

    pub fn finish(self, stream: Stream) -> Pipe {
        match self.incoming.zip(self.outgoing) {
            // SAFETY: each mapping is new, and goes to one end. A peer that passes the wrong file can
            // only garble the bytes, as it could by writing them.
            Some((incoming, outgoing)) => unsafe {
                Pipe::rings(incoming, outgoing, Doorbell::Remote(Arc::new(stream)))
            },
            None => Pipe::stream(stream),
        }
    }
}
