//! Other systems: streams stay registered with the reactor, for reading and writing.

use std::io::{self, IoSlice, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::Registry;
use tightloop_sync::Sleeper;
use tightloop_sync::shim::Mutex;

use crate::engine::Token;
use crate::transport::{Stream, either};

/// Whether callers can wait for their connections without the context's thread.
pub(crate) const DIRECT: bool = false;

pub(crate) fn await_writable(_: &Registry, _: &Stream, _: Token) -> io::Result<()> {
    Ok(())
}

/// Has nothing to do, since the reactor watches.
#[derive(Debug)]
pub(crate) struct Watch;

impl Watch {
    pub fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub fn delegate(&self, _: &Registry, _: Token) -> io::Result<()> {
        Ok(())
    }

    pub fn adopt(&self, _: &Registry, _: &Stream, _: Token) -> io::Result<()> {
        Ok(())
    }

    pub fn pause(&self, _: &Stream, _: Token, _: bool) {}

    pub fn forget(&self, _: &Stream) {}

    pub fn harvest(&self, _: impl FnMut(Token, bool)) {}
}

/// No thread sleeps on descriptors.
pub(crate) enum Alarm {}

impl Alarm {
    pub fn current() -> Option<Arc<Self>> {
        None
    }

    pub fn sleeper(self: &Arc<Self>) -> Sleeper {
        match **self {}
    }

    pub fn sleep<'a>(&'a self, _: impl Iterator<Item = &'a Watch>, _: Option<Instant>) {}
}

/// A timer as fine as the reactor's timeout.
#[derive(Debug)]
pub(crate) struct Countdown(Mutex<Option<Instant>>);

impl Countdown {
    pub fn new(_: &Registry, _: Token) -> io::Result<Self> {
        Ok(Self(Mutex::default()))
    }

    pub fn start(&self, end: Instant, reactor: &mio::Waker) {
        if self.0.lock().replace(end).is_none_or(|old| end < old) {
            let _ = reactor.wake();
        }
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.0.lock().map(|end| end.saturating_duration_since(Instant::now()))
    }

    pub fn has_ended(&self, _: bool) -> bool {
        self.0.lock().take_if(|end| *end <= Instant::now()).is_some()
    }
}

pub(crate) fn read(stream: &Stream, buffer: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    let start = buffer.len();
    buffer.resize(start + limit, 0);
    let outcome = either!(stream, |socket| { socket }.read(&mut buffer[start..]));
    buffer.truncate(start + outcome.as_ref().map_or(0, |&len| len));
    outcome
}

pub(crate) fn write(stream: &Stream, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
    either!(stream, |socket| { socket }.write_vectored(pieces))
}

pub(crate) fn prefer_huge_pages(_: &mut [u8]) {}

#[cfg(unix)]
pub(crate) fn peer_uid(_: &Stream) -> Option<u32> {
    None
}
