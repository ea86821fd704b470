//! Turns the byte stream that follows a handshake into runs of whole messages, in place.

use std::mem;
use std::time::Duration;

use super::curve::{OVERHEAD, Opener};
use super::frame::{self, CANCEL, COMMAND, Header, LONG, MORE, SUBSCRIBE};
use crate::{Reason, pool};

const MIN_READ: usize = 4 << 10;
/// Large enough to amortise a system call, and small enough to stay in the second-level cache.
const MAX_READ: usize = 256 << 10;
/// From this size, reads try to end where a message does, since what lies beyond has to be copied.
const ALIGNED_FROM: usize = 4 << 10;
/// Commands may be this long even where messages must be shorter.
const COMMAND_ALLOWANCE: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub message_size: usize,
    pub parts: usize,
}

/// A PING, which wants its context sent back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ping {
    pub ttl: Duration,
    pub context: Vec<u8>,
}

/// Whole messages, as unencrypted data frames.
#[derive(Debug, Default)]
pub(crate) struct Run {
    pub frames: Vec<u8>,
    pub messages: usize,
}

pub(crate) struct Decoder {
    /// Whole messages up to `whole`, the parts of the next up to `checked`, then part of a frame.
    buffer: Vec<u8>,
    whole: usize,
    checked: usize,
    messages: usize,
    /// The parts and bytes so far of the unfinished message.
    parts: usize,
    bytes: usize,
    /// What the unfinished frame lacks, if its header is in.
    missing: usize,
    /// The length of the latest message on the wire, as a guess at the next.
    stride: usize,
    appetite: usize,
    max_read: usize,
    ping: Option<Ping>,
    limits: Limits,
    opener: Option<Opener>,
    /// Whether SUBSCRIBE and CANCEL become messages in their ZMTP 3.0 form, or are ignored.
    subscriptions: bool,
}

impl Decoder {
    pub fn new(limits: Limits, opener: Option<Opener>, subscriptions: bool) -> Self {
        Self {
            buffer: Vec::new(),
            whole: 0,
            checked: 0,
            messages: 0,
            parts: 0,
            bytes: 0,
            missing: 0,
            stride: 0,
            appetite: MIN_READ,
            max_read: MAX_READ,
            ping: None,
            limits,
            opener,
            subscriptions,
        }
    }

    pub fn read_at_most(&mut self, bytes: usize) {
        self.max_read = bytes;
    }

    /// Lets `read` append to the buffer's spare capacity, up to the number of bytes it is given.
    /// Returns how many it appended, and whether that was all it could.
    pub fn fill<E>(
        &mut self,
        read: impl FnOnce(&mut Vec<u8>, usize) -> Result<(), E>,
    ) -> Result<(usize, bool), E> {
        let (before, wanted) = (self.buffer.len(), self.wanted());
        if self.buffer.capacity() - before < wanted.min(MIN_READ) {
            pool::reserve(&mut self.buffer, wanted);
        }
        let limit = wanted.min(self.buffer.capacity() - before);
        let outcome = read(&mut self.buffer, limit);
        let got = self.buffer.len() - before;
        if got >= limit {
            self.appetite = (self.appetite * 4).min(self.max_read);
        } else if got > 0 {
            self.appetite =
                (2 * got).next_power_of_two().max(self.appetite / 2).clamp(MIN_READ, self.max_read);
        }
        self.release_if_empty();
        outcome.map(|()| (got, got >= limit))
    }

    /// How much to read. It grows with what has arrived, never with what a header claims.
    fn wanted(&self) -> usize {
        let have = self.buffer.len();
        if self.missing > self.appetite {
            return self.missing.min(self.appetite.max(have.saturating_mul(7)));
        }
        if (ALIGNED_FROM..=pool::LARGEST).contains(&self.stride) && self.opener.is_none() {
            let aligned = (self.appetite / self.stride).max(1) * self.stride;
            if aligned > have {
                return aligned - have;
            }
        }
        if have < self.appetite / 2 { self.appetite - have } else { self.appetite }
    }

    fn release_if_empty(&mut self) {
        if self.buffer.is_empty() {
            pool::recycle(mem::take(&mut self.buffer));
        }
    }

    /// Adds bytes that were read along with the handshake.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Checks the frames that have arrived, decrypts them and removes commands. After an error,
    /// only [`take`](Self::take) may be called, for the messages that came before it.
    pub fn scan(&mut self) -> Result<(), Reason> {
        if self.opener.is_none() && self.parts == 0 {
            self.skim();
        }
        let overhead = if self.opener.is_some() { OVERHEAD } else { 0 };
        let mut next = self.checked;
        self.missing = 0;
        while let Some(header) = Header::parse(&self.buffer[next..]) {
            if header.flags & !(MORE | LONG | COMMAND) != 0 {
                return Err(Reason::Protocol("a frame with reserved flags set"));
            }
            let allowed = self.limits.message_size - self.bytes;
            let may_be_command = header.flags & COMMAND != 0 || self.opener.is_some();
            let slack = if may_be_command { overhead + COMMAND_ALLOWANCE } else { 0 };
            if header.len > allowed.saturating_add(slack) {
                return Err(Reason::TooLarge { limit: self.limits.message_size });
            }
            let start = next + header.size;
            if self.buffer.len() - start < header.len {
                self.missing = header.len - (self.buffer.len() - start);
                break;
            }
            next = start + header.len;
            let flags = match &mut self.opener {
                Some(opener) => opener.unwrap(&mut self.buffer[start..next])?,
                None => header.flags,
            };
            if flags & COMMAND == 0 {
                self.keep(flags & MORE, start + overhead, next)?;
            } else {
                self.obey(flags, start + overhead, next)?;
            }
        }
        self.buffer.drain(self.checked..next);
        self.release_if_empty();
        Ok(())
    }

    /// The common case of [`scan`](Self::scan): short messages of one part, which stay in place.
    fn skim(&mut self) {
        let (mut next, mut last, mut messages) = (self.checked, 0, 0);
        while let Some(&[0, len]) = self.buffer[next..].first_chunk() {
            let size = frame::SHORT_HEADER + usize::from(len);
            if size > self.buffer.len() - next || usize::from(len) > self.limits.message_size {
                break;
            }
            (next, last, messages) = (next + size, size, messages + 1);
            // Equal lengths are the rule, and this loop need not wait for one to find the next.
            while self.buffer.get(next..next + size).is_some_and(|frame| frame[..2] == [0, len]) {
                (next, messages) = (next + size, messages + 1);
            }
        }
        if messages > 0 {
            (self.whole, self.checked, self.stride) = (next, next, last);
            self.messages += messages;
        }
    }

    /// Accepts `start..end` as a part, and closes the gap before it, if any.
    #[inline]
    fn keep(&mut self, more: u8, start: usize, end: usize) -> Result<(), Reason> {
        let len = end - start;
        (self.parts, self.bytes) = (self.parts + 1, self.bytes + len);
        if self.bytes > self.limits.message_size {
            return Err(Reason::TooLarge { limit: self.limits.message_size });
        }
        if self.parts > self.limits.parts {
            return Err(Reason::TooManyParts { limit: self.limits.parts });
        }
        // The shortest header is no longer than whatever preceded the body.
        frame::put_header(more, len, |header| {
            self.buffer[self.checked..][..header.len()].copy_from_slice(header);
            self.checked += header.len();
        });
        if self.checked != start {
            self.buffer.copy_within(start..end, self.checked);
        }
        self.checked += len;
        if more == 0 {
            (self.stride, self.whole) = (self.checked - self.whole, self.checked);
            (self.messages, self.parts, self.bytes) = (self.messages + 1, 0, 0);
        }
        Ok(())
    }

    fn obey(&mut self, flags: u8, start: usize, end: usize) -> Result<(), Reason> {
        const MALFORMED: Reason = Reason::Protocol("a malformed command");
        let command = frame::split_short(&self.buffer[start..end]);
        let (name, data) = command.filter(|_| flags & MORE == 0).ok_or(MALFORMED)?;
        match name {
            b"PING" => {
                let (&ttl, context) = data.split_first_chunk().ok_or(MALFORMED)?;
                let ttl = Duration::from_millis(100) * u16::from_be_bytes(ttl).into();
                self.ping = Some(Ping { ttl, context: context[..context.len().min(16)].to_vec() });
            }
            b"ERROR" => return Err(Reason::refused(data)),
            b"SUBSCRIBE" | b"CANCEL" if self.subscriptions => {
                if self.parts > 0 {
                    return Err(Reason::Protocol("a subscription between the parts of a message"));
                }
                let marker = end - data.len() - 1;
                self.buffer[marker] = if name == b"CANCEL" { CANCEL } else { SUBSCRIBE };
                self.keep(0, marker, end)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The latest PING that has not been taken.
    pub fn take_ping(&mut self) -> Option<Ping> {
        self.ping.take()
    }

    /// The whole messages that [`scan`](Self::scan) has found.
    pub fn take(&mut self) -> Option<Run> {
        if self.messages == 0 {
            return None;
        }
        let mut frames = mem::take(&mut self.buffer);
        let rest = &frames[self.whole..];
        if !rest.is_empty() {
            pool::reserve(&mut self.buffer, self.appetite.max(rest.len()));
            self.buffer.extend_from_slice(rest);
        }
        frames.truncate(self.whole);
        (self.checked, self.whole) = (self.checked - self.whole, 0);
        Some(Run { frames, messages: mem::take(&mut self.messages) })
    }

    /// The memory held for unfinished messages.
    #[cfg(any(all(test, not(tightloop_loom)), feature = "fuzzing"))]
    pub fn capacity(&self) -> usize {
        self.buffer.capacity()
    }
}
