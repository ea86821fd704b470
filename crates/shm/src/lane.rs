//! One end of a connection: the mapping, and the socket that carries wake-ups and news of a death.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::slice;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use bytemuck::cast_slice_mut;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, shutdown};
use tightloop_sync::prefetch;
use tightloop_sync::shim::Mutex;

use crate::client::Claim;
use crate::layout::{self, INLINE, LINE, MAX_PAYLOAD, NEAR, SLOTS, Side};
use crate::payload::copy_out;
use crate::protocol::{Inline, Line, State, Storage};
use crate::segment::Segment;
use crate::{Error, Payload};

/// The mapping of one window, which grows to the longest payload that has passed through it.
#[derive(Default)]
struct Window {
    segment: Option<Segment>,
    /// The bytes known to be backed, as long as the count of trims is `trims`.
    committed: usize,
    trims: u64,
}

/// A connection's file, and the part of it that is always mapped.
pub(crate) struct Mapping(Segment, OwnedFd);

pub(crate) struct Lane {
    segment: Segment,
    side: Side,
    /// The peer is our own user, so payloads may be lent in place.
    trusted: bool,
    gone: AtomicBool,
    /// The peer's last payload just missed the state's line, so its next probably will.
    spills: AtomicBool,
    socket: OwnedFd,
    file: OwnedFd,
    windows: OnceLock<Box<[[Mutex<Window>; 2]]>>,
}

impl Lane {
    /// Maps `file`, which must have the layout's length for good, and commits the first slot.
    pub(crate) fn map(file: OwnedFd) -> io::Result<Mapping> {
        let segment = Segment::map(&file, 0, layout::MAPPED)?;
        segment.commit(0..layout::line(1))?;
        Ok(Mapping(segment, file))
    }

    pub(crate) fn new(
        Mapping(segment, file): Mapping,
        socket: OwnedFd,
        side: Side,
        trusted: bool,
    ) -> Self {
        let (gone, spills, windows) = Default::default();
        Self { segment, side, trusted, gone, spills, socket, file, windows }
    }

    pub(crate) fn commit_slots(&self, slots: usize) -> io::Result<()> {
        self.segment.commit(0..layout::line(slots))
    }

    pub(crate) fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    pub(crate) fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    #[inline]
    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: callers give aligned offsets within the header, which is only used atomically.
        unsafe { AtomicU64::from_ptr(self.segment.as_ptr().add(offset).cast()) }
    }

    /// Has `write` fill a payload of `len` bytes for `slot`, and returns the part that goes in its line.
    ///
    /// # Safety
    ///
    /// The caller holds `slot`, so nothing else in this process uses it.
    #[inline(always)]
    pub(crate) unsafe fn stage(
        &self,
        slot: usize,
        len: usize,
        write: impl FnOnce(&mut [u8]) -> Result<(), Error>,
    ) -> Result<Inline, Error> {
        let mut inline = Inline::default();
        if len <= INLINE {
            write(&mut cast_slice_mut(&mut inline)[..len])?;
        } else if len > MAX_PAYLOAD {
            return Err(Error::TooLarge(len));
        } else if self.trusted {
            // SAFETY: the area has `len` bytes, which the slot's holder may write.
            write(unsafe { slice::from_raw_parts_mut(self.area(slot, self.side, len)?, len) })?;
        } else {
            // SAFETY: the caller holds the slot.
            unsafe { self.stage_privately(slot, len, write) }?;
        }
        Ok(inline)
    }

    /// [`stage`](Self::stage) for a peer that must not change the bytes under `write`.
    ///
    /// # Safety
    ///
    /// The caller holds `slot`, and `len` is within the limit.
    #[inline(never)]
    unsafe fn stage_privately(
        &self,
        slot: usize,
        len: usize,
        write: impl FnOnce(&mut [u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut words = Vec::<u64>::new();
        words.try_reserve_exact(len.div_ceil(8)).map_err(io::Error::from)?;
        words.resize(len.div_ceil(8), 0);
        write(&mut cast_slice_mut(&mut words)[..len])?;
        let area = self.area(slot, self.side, len)?;
        // SAFETY: the area and the vector have `len` bytes, and the slot's holder may write the area.
        unsafe { area.copy_from_nonoverlapping(words.as_ptr().cast(), len) };
        Ok(())
    }

    /// Publishes a staged message, and wakes the peer if it is asleep.
    #[inline(always)]
    pub(crate) fn send(&self, slot: usize, state: State, inline: &Inline) {
        if self.post(slot, state, inline, self.side.other()) {
            self.wake_peer();
        }
    }

    #[cold]
    fn wake_peer(&self) {
        // A full socket will wake the peer anyway, and a closed one is noticed by whoever waits.
        let _ = send(&self.socket, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }

    /// The peer's payload in `slot`, whose length the peer claims to be `len`. It keeps `claim` if it is lent.
    ///
    /// # Safety
    ///
    /// The caller holds `slot`. With `lend` and no `claim`, it keeps the slot and this lane while the
    /// payload is read.
    #[inline(always)]
    pub(crate) unsafe fn payload<'a>(
        &self,
        slot: usize,
        len: usize,
        lend: bool,
        claim: Option<Claim<'a>>,
    ) -> Result<Payload<'a>, Error> {
        let spills = (INLINE + 1..=LINE).contains(&len);
        if spills != self.spills.load(Relaxed) {
            self.spills.store(spills, Relaxed);
        }
        if len <= INLINE {
            return Ok(Payload::inline(self.inline(slot), len));
        }
        if len > MAX_PAYLOAD {
            return Err(self.violation("a payload is past the limit"));
        }
        let area = self.area(slot, self.side.other(), len)?;
        // The lines then travel together, and while the payload is on its way to its reader.
        (0..len.min(NEAR))
            .step_by(LINE)
            .for_each(|at| prefetch::for_reading(area.wrapping_add(at)));
        // SAFETY: the area has `len` bytes, and only the slot's holder maps it anew.
        unsafe {
            Ok(if lend && self.trusted {
                Payload::lent(area, len, claim)
            } else {
                Payload::owned(copy_out(area, len)?, len)
            })
        }
    }

    /// Where `writer` puts a payload of `len` bytes, which is within the limit.
    #[inline(always)]
    fn area(&self, slot: usize, writer: Side, len: usize) -> io::Result<*mut u8> {
        if len <= NEAR {
            return Ok(self.segment.as_ptr().wrapping_add(layout::near(slot, writer)));
        }
        self.window(slot, writer, len)
    }

    fn window(&self, slot: usize, writer: Side, len: usize) -> io::Result<*mut u8> {
        let windows = self.windows.get_or_init(|| (0..SLOTS).map(|_| Default::default()).collect());
        let Window { segment, committed, trims } = &mut *windows[slot][writer as usize].lock();
        let segment = match segment {
            Some(segment) if segment.len() >= len => segment,
            _ => {
                *committed = 0;
                let offset = layout::window(slot, writer);
                segment.insert(Segment::map(&self.file, offset, len.next_power_of_two())?)
            }
        };
        let now = self.word(layout::TRIMS).load(Relaxed);
        if std::mem::replace(trims, now) != now {
            *committed = 0;
        }
        // The reader commits too, or a peer that had not could leave the shortage to us.
        if len > *committed {
            segment.commit(*committed..len)?;
            *committed = len;
        }
        Ok(segment.as_ptr())
    }

    /// Gives back the memory of both windows of `slot`.
    ///
    /// # Safety
    ///
    /// The caller is the client, and holds the slot with no call in it.
    pub(crate) unsafe fn trim(&self, slot: usize) {
        let (range, hole) =
            (layout::windows(slot), FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE);
        // If this is refused, the memory only stays in use.
        let _ = fallocate(&self.file, hole, range.start, range.end - range.start);
        self.word(layout::TRIMS).fetch_add(1, Relaxed);
    }

    /// If true, nothing more will be posted than what can be seen afterwards.
    #[inline]
    pub(crate) fn is_gone(&self) -> bool {
        self.gone.load(Acquire)
    }

    /// Ends the connection, for both sides.
    pub(crate) fn disconnect(&self) {
        self.gone.store(true, Release);
        let _ = shutdown(&self.socket, Shutdown::Both);
    }

    #[cold]
    pub(crate) fn violation(&self, what: &'static str) -> Error {
        self.disconnect();
        Error::Protocol(what)
    }

    /// Asks the kernel whether the peer has gone, leaving any wake-ups where they are.
    pub(crate) fn probe(&self) {
        if await_events(self.socket(), PollFlags::RDHUP, Some(Instant::now())) {
            self.disconnect();
        }
    }

    /// Takes the wake-ups that have come, and returns whether that was all of them.
    pub(crate) fn drain(&self) -> bool {
        self.receive(RecvFlags::DONTWAIT)
    }

    /// Sleeps until a wake-up, the peer's going, or the deadline.
    pub(crate) fn sleep(&self, deadline: Option<Instant>) {
        if deadline.is_none() {
            self.receive(RecvFlags::empty());
        } else if await_events(self.socket(), PollFlags::IN, deadline) {
            self.drain();
        }
    }

    fn receive(&self, flags: RecvFlags) -> bool {
        let mut bytes = [0; 64];
        match recv(&self.socket, &mut bytes, flags) {
            Ok((read @ 1.., _)) => return read < bytes.len(),
            Err(Errno::INTR) => return false,
            Err(Errno::AGAIN) => {}
            _ => self.disconnect(),
        }
        true
    }
}

impl Storage for Lane {
    type Word = AtomicU64;

    #[inline]
    fn line(&self, slot: usize) -> &Line<AtomicU64> {
        assert!(slot < SLOTS);
        // SAFETY: the line is aligned and within the mapping, and is only used atomically.
        unsafe { &*self.segment.as_ptr().add(layout::line(slot)).cast() }
    }

    #[inline]
    fn anticipate(&self, slot: usize) {
        // Polling that line beside the state's has both arrive at once, and not one after the other.
        if self.spills.load(Relaxed) {
            let near = layout::near(slot, self.side.other());
            prefetch::for_reading(self.segment.as_ptr().wrapping_add(near));
        }
    }

    #[inline]
    fn asleep(&self, side: Side) -> &AtomicU64 {
        self.word(layout::ASLEEP[side as usize])
    }

    #[inline]
    fn slots_used(&self) -> &AtomicU64 {
        self.word(layout::SLOTS_USED)
    }
}

impl Drop for Lane {
    /// Closing would not be enough while a child that is being started holds a copy of the socket.
    fn drop(&mut self) {
        self.disconnect();
    }
}

/// The time until `deadline`, as the kernel takes it.
pub(crate) fn time_left(deadline: Option<Instant>) -> Option<Timespec> {
    deadline?.saturating_duration_since(Instant::now()).try_into().ok()
}

/// Whether `events`, or a hang-up, came before the deadline or a signal.
pub(crate) fn await_events(
    socket: BorrowedFd<'_>,
    events: PollFlags,
    deadline: Option<Instant>,
) -> bool {
    poll(&mut [PollFd::new(&socket, events)], time_left(deadline).as_ref()) == Ok(1)
}
