//! The two directions of an established connection, whatever carries them.

use std::io::{self, IoSlice};
use std::sync::{Arc, Weak};

use super::ring::{Reader, Writer};
use super::{Pages, Stream};
use crate::Transport;
use crate::engine::{Core, Token};
use crate::reactor::Notice;

/// On the socket of an upgraded connection: there are bytes in the ring.
const BYTES: u8 = b'B';
/// There is room in the ring.
const ROOM: u8 = b'R';

/// How to rouse the other end of a ring.
#[derive(Clone)]
pub(crate) enum Doorbell {
    /// The socket at the other end, and its name for the connection.
    Local(Weak<Core>, Token),
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    Remote(Arc<Stream>),
}

impl Doorbell {
    /// Wakes a receiver that waits for bytes.
    #[cold]
    pub fn bytes(&self) {
        match self {
            Self::Local(core, token) => {
                core.upgrade().into_iter().for_each(|core| core.nudge(*token))
            }
            Self::Remote(_) => self.ring(BYTES, Notice::Readable),
        }
    }

    /// Has the bytes read even if the receiver is away.
    pub fn urgent_bytes(&self) {
        self.ring(BYTES, Notice::Readable);
    }

    /// Has a full ring read before long, even if the receiver is away.
    pub fn overflow(&self) {
        if let Self::Local(..) = self {
            self.bytes();
        }
        self.ring(BYTES, Notice::Overflowing);
    }

    fn ring(&self, byte: u8, notice: fn(Token) -> Notice) {
        match self {
            Self::Local(core, token) => {
                core.upgrade().into_iter().for_each(|core| core.reactor.post(notice(*token)));
            }
            // Failures need no answer: a full socket has thousands of rings unread, and a broken one
            // shows on the reading side.
            Self::Remote(stream) => _ = stream.write(&[IoSlice::new(&[byte])]),
        }
    }

    pub fn hang_up(&self) {
        match self {
            Self::Local(..) => self.ring(0, Notice::HungUp),
            Self::Remote(stream) => stream.finish_writing(),
        }
    }
}

pub(crate) enum Sink {
    Stream(Arc<Stream>),
    Ring(Writer<Pages>, Doorbell),
}

impl Sink {
    /// Writes what there is room for.
    pub fn write(&mut self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        let (ring, doorbell) = match self {
            Self::Stream(stream) => return stream.write(pieces),
            Self::Ring(ring, doorbell) => (ring, doorbell),
        };
        let mut total = 0;
        for piece in pieces {
            let written = ring.write(piece)?;
            total += written;
            if written < piece.len() {
                break;
            }
        }
        if total > 0 && ring.reader_waits() {
            doorbell.bytes();
        }
        Ok(total)
    }

    /// Whether a message of `len` bytes would soon have to be queued.
    pub fn is_crowded(&mut self, len: usize) -> bool {
        let Self::Ring(ring, _) = self else { return false };
        ring.is_crowded(len)
    }

    pub fn finish(&self) {
        match self {
            Self::Stream(stream) => stream.finish_writing(),
            Self::Ring(_, doorbell) => doorbell.hang_up(),
        }
    }
}

pub(crate) enum Source {
    Stream(Arc<Stream>),
    Ring(Reader<Pages>, Doorbell),
}

impl Source {
    pub fn stream(&self) -> Option<&Stream> {
        match self {
            Self::Stream(stream) | Self::Ring(_, Doorbell::Remote(stream)) => Some(stream),
            Self::Ring(_, Doorbell::Local(..)) => None,
        }
    }

    /// Appends up to `limit` bytes.
    pub fn read(&mut self, buffer: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        match self {
            Self::Stream(stream) => stream.read(buffer, limit),
            Self::Ring(ring, doorbell) => {
                ring.read(buffer, limit)?;
                if ring.writer_waits() {
                    doorbell.ring(ROOM, Notice::Writable);
                }
                Ok(())
            }
        }
    }

    /// Takes the rings off an upgraded connection's socket, and says whether one was for room.
    pub fn answer_doorbell(&self) -> io::Result<bool> {
        let Self::Ring(_, Doorbell::Remote(stream)) = self else { return Ok(false) };
        let mut rings = Vec::new();
        stream.read(&mut rings, 256)?;
        Ok(rings.contains(&ROOM))
    }
}

pub(crate) struct Pipe {
    pub source: Source,
    pub sink: Sink,
    pub transport: Transport,
}

impl Pipe {
    pub fn stream(stream: Stream) -> Self {
        let (transport, stream) = (stream.transport(), Arc::new(stream));
        Self { source: Source::Stream(stream.clone()), sink: Sink::Stream(stream), transport }
    }

    /// # Safety
    ///
    /// Both rings are unused, and this process makes no other reader of `incoming` or writer of
    /// `outgoing`.
    pub unsafe fn rings(incoming: Pages, outgoing: Pages, doorbell: Doorbell) -> Self {
        // SAFETY: the caller's promise.
        let (reader, writer) = unsafe { (Reader::new(incoming), Writer::new(outgoing)) };
        let transport = match doorbell {
            Doorbell::Local(..) => Transport::Inproc,
            Doorbell::Remote(_) => Transport::SharedMemory,
        };
        let source = Source::Ring(reader, doorbell.clone());
        Self { source, sink: Sink::Ring(writer, doorbell), transport }
    }
}
