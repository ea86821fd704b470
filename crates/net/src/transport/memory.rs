//! The pages of one ring: its words, and then the bytes.

use std::io;
use std::ops::Range;
#[cfg(target_os = "linux")]
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapMut, MmapRaw};
#[cfg(target_os = "linux")]
use tightloop_shm::segment::Segment;
use tightloop_sync::prefetch;

use super::parcels::Parcels;
use super::ring::{Memory, Word};

/// Where each [`Word`] lies. Only the two that are read together share a pair of cache lines.
const WORDS: [usize; 5] = [0, 8, 128, 256, 384];
const DATA: usize = 512;
const LEN: usize = DATA + Pages::CAPACITY;

enum Mapping {
    Private(MmapRaw, Parcels),
    #[cfg(target_os = "linux")]
    Shared(Segment),
}

#[derive(Clone)]
pub(crate) struct Pages {
    base: *mut u8,
    mapping: Arc<Mapping>,
}

// SAFETY: `base` points into `mapping`, which any thread may use and keep alive.
unsafe impl Send for Pages {}

impl Pages {
    pub fn private() -> io::Result<Self> {
        let map = MmapRaw::from(MmapMut::map_anon(LEN)?);
        // Where huge pages are the default, a quiet ring would otherwise take one.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::NoHugePage);
        Ok(Self {
            base: map.as_mut_ptr(),
            mapping: Arc::new(Mapping::Private(map, Parcels::default())),
        })
    }

    /// Pages for another process, and the descriptor with which it can [`open`](Self::open) them.
    #[cfg(target_os = "linux")]
    pub fn shared() -> io::Result<(Self, OwnedFd)> {
        let (segment, file) = Segment::create(LEN)?;
        Ok((Self::of(segment)?, file))
    }

    #[cfg(target_os = "linux")]
    pub fn open(file: BorrowedFd<'_>) -> io::Result<Self> {
        Self::of(Segment::open(file, LEN)?)
    }

    #[cfg(target_os = "linux")]
    fn of(segment: Segment) -> io::Result<Self> {
        segment.commit(0..DATA)?;
        Ok(Self { base: segment.as_ptr(), mapping: Arc::new(Mapping::Shared(segment)) })
    }

    #[inline(always)]
    pub(super) fn byte(&self, offset: usize) -> *mut u8 {
        self.base.wrapping_add(DATA + offset)
    }

    #[inline(always)]
    fn word(&self, word: Word) -> &AtomicU64 {
        // SAFETY: the word is aligned, within the mapping, and only ever accessed atomically.
        unsafe { AtomicU64::from_ptr(self.base.add(WORDS[word as usize]).cast()) }
    }
}

impl Memory for Pages {
    /// More than a core's own caches hold, since a line that the reader still has is slow to write.
    const CAPACITY: usize = 4 << 20;
    const PIECE: usize = 128 << 10;
    const QUIET: usize = 8 << 10;

    #[inline(always)]
    fn load(&self, word: Word, order: Ordering) -> u64 {
        self.word(word).load(order)
    }

    #[inline(always)]
    fn store(&self, word: Word, value: u64, order: Ordering) {
        self.word(word).store(value, order);
    }

    fn lower(&self, word: Word) -> bool {
        self.word(word).swap(0, Ordering::Relaxed) != 0
    }

    #[inline(always)]
    unsafe fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the caller keeps the range within the mapping, to which no reference exists.
        unsafe { self.byte(offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    #[inline]
    unsafe fn append_to(&self, range: Range<usize>, buffer: &mut Vec<u8>) {
        buffer.reserve(range.len());
        // SAFETY: the caller keeps the range within the mapping, and the buffer has the room. The bytes
        // are copied once and checked afterwards, so another process can only make them wrong.
        unsafe {
            let end = buffer.as_mut_ptr().add(buffer.len());
            end.copy_from_nonoverlapping(self.byte(range.start), range.len());
            buffer.set_len(buffer.len() + range.len());
        }
    }

    #[inline(always)]
    fn prefetch(&self, offset: usize) {
        prefetch::for_reading(self.byte(offset));
        prefetch::for_reading(self.byte(offset + 64));
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    fn commit(&self, range: Range<usize>) -> io::Result<()> {
        match &*self.mapping {
            #[cfg(target_os = "linux")]
            Mapping::Private(map, _) => {
                // It only saves a fault for each page.
                let advice = memmap2::Advice::PopulateWrite;
                let _ = map.advise_range(advice, DATA + range.start, range.len());
                Ok(())
            }
            #[cfg(not(target_os = "linux"))]
            Mapping::Private(..) => Ok(()),
            #[cfg(target_os = "linux")]
            Mapping::Shared(segment) => segment.commit(DATA + range.start..DATA + range.end),
        }
    }

    #[inline]
    fn parcels(&self) -> Option<&Parcels> {
        match &*self.mapping {
            Mapping::Private(_, parcels) => Some(parcels),
            #[cfg(target_os = "linux")]
            Mapping::Shared(_) => None,
        }
    }

    fn release(&self) {
        // A failure only leaves the pages in place.
        match &*self.mapping {
            #[cfg(unix)]
            Mapping::Private(map, _) => {
                /// A multiple of every page size, so that the words' page is spared.
                const FROM: usize = 64 << 10;
                let advice = memmap2::UncheckedAdvice::DontNeed;
                // SAFETY: the ring is empty, and no reference to its bytes ever exists.
                let _ = unsafe { map.unchecked_advise_range(advice, FROM, LEN - FROM) };
            }
            #[cfg(not(unix))]
            Mapping::Private(_map, _) => {}
            #[cfg(target_os = "linux")]
            // SAFETY: as above.
            Mapping::Shared(segment) => _ = unsafe { segment.release(DATA..LEN) },
        }
    }
}
