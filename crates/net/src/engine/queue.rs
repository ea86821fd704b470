//! What waits to be written to one peer.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::mem;

use crate::pool;
use crate::proto::curve::{OVERHEAD, Sealer};
use crate::proto::frame::{self, Frames, MORE};
use crate::transport::Sink;

/// Messages are gathered up to this many bytes for one write.
pub(super) const CHUNK: usize = 256 << 10;
/// Long ones are gathered until there are [`WORTH_A_WRITE`], up to this many bytes.
const LONG_CHUNK: usize = 1 << 20;
/// Each write costs the kernel a round of wake-ups and acknowledgements, however long it is.
const WORTH_A_WRITE: usize = 16;

/// Whole messages, or commands, as unencrypted frames.
#[derive(Default)]
pub(super) struct Chunk {
    pub frames: Vec<u8>,
    pub messages: usize,
}

/// The chunk that is being written.
struct Flight {
    chunk: Chunk,
    /// What goes on the wire in its place, under CURVE.
    sealed: Option<Vec<u8>>,
    written: usize,
    /// It is the end of one message, whose start was written straight from the caller's memory.
    torn: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    flight: Option<Flight>,
    /// Commands, which overtake the messages.
    pub commands: Vec<u8>,
    middle: VecDeque<Chunk>,
    /// Where messages are added.
    pub tail: Chunk,
    /// What `flight` and `middle` hold.
    messages: usize,
    bytes: usize,
    /// The length of the last chunk, as a guess at the next.
    usual: usize,
}

impl Queue {
    pub fn messages(&self) -> usize {
        self.messages + self.tail.messages
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.tail.frames.len()
    }

    /// Whether the transport has left something behind.
    pub fn is_backed_up(&self) -> bool {
        self.flight.is_some() || !self.middle.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.is_backed_up() && self.tail.messages == 0 && self.commands.is_empty()
    }

    /// Whether `len` more bytes would overfill the tail.
    pub fn would_overflow(&self, len: usize) -> bool {
        let limit = len.saturating_mul(WORTH_A_WRITE).clamp(CHUNK, LONG_CHUNK);
        self.tail.messages > 0 && self.tail.frames.len() + len > limit
    }

    /// Makes room for `len` bytes in the tail.
    pub fn reserve(&mut self, len: usize) {
        if self.would_overflow(len) {
            let full = self.take_tail();
            self.middle.push_back(full);
        }
        let guess = if self.tail.frames.capacity() == 0 { self.usual } else { 0 };
        pool::reserve(&mut self.tail.frames, len.max(guess));
    }

    fn take_tail(&mut self) -> Chunk {
        (self.messages, self.bytes) = (self.messages(), self.bytes());
        self.usual = self.tail.frames.len().min(LONG_CHUNK);
        mem::take(&mut self.tail)
    }

    /// Queues what a direct write left of a message. Nothing else is queued.
    pub fn resume(&mut self, frames: Vec<u8>) {
        (self.messages, self.bytes) = (1, frames.len());
        let chunk = Chunk { frames, messages: 1 };
        self.flight = Some(Flight { chunk, sealed: None, written: 0, torn: true });
    }

    /// Writes until the queue is empty or the sink is full, and says whether anything went.
    pub fn write(&mut self, sink: &mut Sink, mut sealer: Option<&mut Sealer>) -> io::Result<bool> {
        let mut progress = false;
        while let Some(flight) = self.board(sealer.as_deref_mut()) {
            let rest = &flight.sealed.as_ref().unwrap_or(&flight.chunk.frames)[flight.written..];
            let written = sink.write(&[IoSlice::new(rest)])?;
            let done = written == rest.len();
            flight.written += written;
            progress |= written > 0;
            if done {
                self.land().into_iter().for_each(|flight| {
                    pool::recycle(flight.chunk.frames);
                    flight.sealed.into_iter().for_each(pool::recycle);
                });
            } else if written == 0 {
                break;
            }
        }
        Ok(progress)
    }

    fn board(&mut self, sealer: Option<&mut Sealer>) -> Option<&mut Flight> {
        if self.flight.is_none() {
            let chunk = if !self.commands.is_empty() {
                self.bytes += self.commands.len();
                Chunk { frames: mem::take(&mut self.commands), messages: 0 }
            } else if let Some(chunk) = self.middle.pop_front() {
                chunk
            } else if self.tail.messages > 0 {
                self.take_tail()
            } else {
                return None;
            };
            let sealed = sealer.map(|sealer| {
                let mut sealed = Vec::new();
                pool::reserve(
                    &mut sealed,
                    Frames(&chunk.frames).map(|(_, body)| sealed_len(body)).sum(),
                );
                sealer.wrap(&chunk.frames, &mut sealed);
                sealed
            });
            self.flight = Some(Flight { chunk, sealed, written: 0, torn: false });
        }
        self.flight.as_mut()
    }

    fn land(&mut self) -> Option<Flight> {
        let flight = self.flight.take()?;
        self.messages -= flight.chunk.messages;
        self.bytes -= flight.chunk.frames.len();
        Some(flight)
    }

    /// Forgets a connection that has ended, and keeps every message that it did not take whole.
    /// Returns how many could not be kept.
    pub fn rewind(&mut self) -> usize {
        self.commands = Vec::new();
        let Some(Flight { mut chunk, sealed, written, torn }) = self.land() else { return 0 };
        if torn || chunk.messages == 0 {
            return chunk.messages;
        }
        let (mut frames, mut on_wire, mut sent) = (Frames(&chunk.frames), 0, 0);
        while let Some((flags, body)) = frames.next() {
            on_wire +=
                if sealed.is_some() { sealed_len(body) } else { frame::wire_len(body.len()) };
            if on_wire > written {
                break;
            }
            if flags & MORE == 0 {
                (sent, chunk.messages) = (chunk.frames.len() - frames.0.len(), chunk.messages - 1);
            }
        }
        chunk.frames.drain(..sent);
        (self.messages, self.bytes) =
            (self.messages + chunk.messages, self.bytes + chunk.frames.len());
        self.middle.push_front(chunk);
        0
    }
}

fn sealed_len(body: &[u8]) -> usize {
    frame::wire_len(OVERHEAD + body.len())
}
