//! Linux: an epoll set for each socket, a timer finer than a millisecond, and raw reads and writes.

use std::cell::OnceCell;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use mio::Registry;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd};
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};
use tightloop_sync::Sleeper;

use crate::engine::Token;
use crate::transport::Stream;

/// Whether callers can wait for their connections without the context's thread.
pub(crate) const DIRECT: bool = true;

const ZERO: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };

fn data(token: Token) -> EventData {
    EventData::new_u64(token.0 as u64)
}

/// Has the reactor told once when `fd` is ready.
fn tell_once(
    registry: &Registry,
    fd: impl AsFd,
    token: Token,
    ready: EventFlags,
) -> io::Result<()> {
    let flags = ready | EventFlags::ONESHOT;
    match epoll::modify(registry, &fd, data(token), flags) {
        Err(rustix::io::Errno::NOENT) => Ok(epoll::add(registry, &fd, data(token), flags)?),
        outcome => Ok(outcome?),
    }
}

pub(crate) fn await_writable(registry: &Registry, stream: &Stream, token: Token) -> io::Result<()> {
    tell_once(registry, stream, token, EventFlags::OUT)
}

/// The connections of one socket. It is level-triggered, so whatever a reader leaves still shows.
#[derive(Debug)]
pub(crate) struct Watch(OwnedFd);

impl Watch {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    /// Has the reactor told once when any of the connections is readable.
    pub fn delegate(&self, registry: &Registry, socket: Token) -> io::Result<()> {
        tell_once(registry, &self.0, socket, EventFlags::IN)
    }

    /// Takes a stream over from the reactor.
    pub fn adopt(&self, registry: &Registry, stream: &Stream, token: Token) -> io::Result<()> {
        epoll::delete(registry, stream)?;
        Ok(epoll::add(&self.0, stream, data(token), EventFlags::IN | EventFlags::RDHUP)?)
    }

    /// A paused stream shows only when its peer hangs up.
    pub fn pause(&self, stream: &Stream, token: Token, paused: bool) {
        let flags = if paused { EventFlags::RDHUP } else { EventFlags::IN | EventFlags::RDHUP };
        // Changing an entry allocates nothing, so it cannot fail.
        let _ = epoll::modify(&self.0, stream, data(token), flags);
    }

    pub fn forget(&self, stream: &Stream) {
        let _ = epoll::delete(&self.0, stream);
    }

    /// Gives `ready` some of the readable connections, and whether each has hung up.
    pub fn harvest(&self, mut ready: impl FnMut(Token, bool)) {
        let mut events = [MaybeUninit::uninit(); 256];
        let Ok((events, _)) = epoll::wait(&self.0, &mut events, Some(&ZERO)) else { return };
        for &mut epoll::Event { flags, data, .. } in events {
            let ended = EventFlags::RDHUP | EventFlags::HUP | EventFlags::ERR;
            ready(Token(data.u64() as usize), flags.intersects(ended));
        }
    }
}

impl AsRawFd for Watch {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// What wakes a thread that sleeps on descriptors.
pub(crate) struct Alarm(OwnedFd);

impl Alarm {
    /// The calling thread's, unless descriptors have run out.
    pub fn current() -> Option<Arc<Self>> {
        thread_local!(static ALARM: OnceCell<Arc<Alarm>> = const { OnceCell::new() });
        let get = |cell: &OnceCell<Arc<Self>>| {
            if cell.get().is_none() {
                let fd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok()?;
                let _ = cell.set(Arc::new(Self(fd)));
            }
            cell.get().cloned()
        };
        ALARM.try_with(get).ok()?
    }

    pub fn sleeper(self: &Arc<Self>) -> Sleeper {
        Sleeper::Task(self.clone().into())
    }

    /// Sleeps until it is woken, a watch is readable, or the deadline.
    pub fn sleep<'a>(
        &'a self,
        watches: impl Iterator<Item = &'a Watch>,
        deadline: Option<Instant>,
    ) {
        let all = [&self.0].into_iter().chain(watches.map(|watch| &watch.0));
        let mut fds: Vec<_> = all.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // An interruption is one more early wake-up.
        let _ = rustix::event::poll(&mut fds, left.and_then(|left| left.try_into().ok()).as_ref());
        if !fds[0].revents().is_empty() {
            let _ = rustix::io::read(&self.0, &mut [0; 8]);
        }
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

/// A timer for the reactor, which any thread can start or move.
#[derive(Debug)]
pub(crate) struct Countdown(OwnedFd);

impl Countdown {
    pub fn new(registry: &Registry, token: Token) -> io::Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, flags)?;
        epoll::add(registry, &timer, data(token), EventFlags::IN)?;
        Ok(Self(timer))
    }

    pub fn start(&self, end: Instant, _: &mio::Waker) {
        // Zero would stop it.
        let left = end.saturating_duration_since(Instant::now()).max(Duration::from_nanos(1));
        let it_value = left.try_into().expect("the wait is short");
        let setting = Itimerspec { it_interval: ZERO, it_value };
        rustix::time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting)
            .expect("the timer and its setting are valid");
    }

    /// The longest that the reactor may sleep for the timer's sake.
    pub fn timeout(&self) -> Option<Duration> {
        None
    }

    /// Whether it has just ended, given whether the reactor had an event for it.
    pub fn has_ended(&self, signalled: bool) -> bool {
        signalled && rustix::io::read(&self.0, &mut [0; 8]).is_ok()
    }
}

pub(crate) fn read(stream: &Stream, buffer: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    buffer.reserve(limit);
    let spare = &mut buffer.spare_capacity_mut()[..limit];
    let (_, len) = rustix::net::recv(stream, spare, RecvFlags::empty())?;
    // SAFETY: the kernel has filled that much of the spare capacity.
    unsafe { buffer.set_len(buffer.len() + len) };
    Ok(len)
}

pub(crate) fn write(stream: &Stream, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
    Ok(match pieces {
        [bytes] => rustix::net::send(stream, bytes, SendFlags::NOSIGNAL)?,
        _ => rustix::net::sendmsg(
            stream,
            pieces,
            &mut SendAncillaryBuffer::default(),
            SendFlags::NOSIGNAL,
        )?,
    })
}

/// Spares a long buffer, which the allocator maps afresh, most of its page faults.
pub(crate) fn prefer_huge_pages(buffer: &mut Vec<u8>) {
    // All of its pages: a mapping that is split could no longer grow without a copy.
    let before = buffer.as_ptr().addr() % rustix::param::page_size();
    let (start, len) = (buffer.as_mut_ptr().wrapping_sub(before), before + buffer.capacity());
    // SAFETY: this advice changes no byte, of the buffer or of its neighbours.
    let _ = unsafe { rustix::mm::madvise(start.cast(), len, rustix::mm::Advice::LinuxHugepage) };
}

pub(crate) fn peer_uid(stream: &Stream) -> Option<u32> {
    rustix::net::sockopt::socket_peercred(stream).ok().map(|peer| peer.uid.as_raw())
}
