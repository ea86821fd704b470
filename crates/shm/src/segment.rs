//! Anonymous memory that two processes map, and that neither can shrink under the other.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::process::{Resource, getrlimit};

/// `statfs`'s name for ordinary shared memory. A huge-page file can fault although it is long enough.
const TMPFS_MAGIC: u64 = 0x0102_1994;

/// A mapping of shared memory. It starts zeroed, and takes memory only where it is committed or touched.
///
/// The other process can write it at any time, so this hands out nothing but a raw pointer.
#[derive(Debug)]
pub struct Segment(MmapRaw);

impl Segment {
    /// A segment of `len` bytes, and the descriptor with which another process can [`open`](Self::open) it.
    pub fn create(len: usize) -> io::Result<(Self, OwnedFd)> {
        let file = create_file(len as u64)?;
        Ok((Self::map(&file, 0, len)?, file))
    }

    /// Maps the first `len` bytes of a peer's segment, after checking that they cannot go away.
    pub fn open(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        check_file(file, len as u64)?;
        Self::map(&file, 0, len)
    }

    /// `file` must be ours or checked.
    pub(crate) fn map(file: &impl AsRawFd, offset: u64, len: usize) -> io::Result<Self> {
        MmapOptions::new().offset(offset).len(len).map_raw(file.as_raw_fd()).map(Self)
    }

    /// The first byte, which starts a page.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    /// The size in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the size is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Backs the pages that `range` touches with memory, so that a shortage is this call's error and not
    /// a later `SIGBUS`. Their contents stay. Needs Linux 5.14.
    ///
    /// # Panics
    ///
    /// If `range` is not within the segment.
    pub fn commit(&self, range: Range<usize>) -> io::Result<()> {
        assert!(range.end <= self.len(), "{range:?} is outside the segment");
        self.0.advise_range(Advice::PopulateWrite, range.start, range.len()).map_err(|error| {
            match rustix::io::Errno::from_io_error(&error) {
                // What would have been the signal.
                Some(rustix::io::Errno::FAULT) => io::ErrorKind::OutOfMemory.into(),
                Some(rustix::io::Errno::INVAL) => {
                    io::Error::new(io::ErrorKind::Unsupported, "shared memory needs Linux 5.14")
                }
                _ => error,
            }
        })
    }

    /// Gives back the whole pages within `range`, for both processes. They read as zero afterwards.
    ///
    /// # Safety
    ///
    /// Nothing in this process holds a reference to plain bytes in them.
    ///
    /// # Panics
    ///
    /// If `range` is not within the segment.
    pub unsafe fn release(&self, range: Range<usize>) -> io::Result<()> {
        assert!(range.end <= self.len(), "{range:?} is outside the segment");
        let page = rustix::param::page_size();
        let pages = range.start.next_multiple_of(page)..range.end / page * page;
        if pages.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller promises that nobody relies on the contents.
        unsafe { self.0.unchecked_advise_range(UncheckedAdvice::Remove, pages.start, pages.len()) }
    }
}

/// A sparse file in memory whose length is fixed for good.
pub(crate) fn create_file(len: u64) -> io::Result<OwnedFd> {
    // Going past this limit would raise a fatal signal.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < len) {
        let cause = format!("the file size limit (ulimit -f) is below a segment's {len} bytes");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    let file = fs::memfd_create("tightloop", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::ftruncate(&file, len)?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(file)
}

/// Checks that a peer's `file` has `len` bytes and always will.
pub(crate) fn check_file(file: BorrowedFd<'_>, len: u64) -> io::Result<()> {
    let sealed = fs::fcntl_get_seals(file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK));
    let fault = if !sealed {
        "is not sealed against shrinking"
    } else if fs::fstatfs(file)?.f_type as u64 != TMPFS_MAGIC {
        "is not ordinary shared memory"
    } else if (fs::fstat(file)?.st_size as u64) < len {
        "is too short"
    } else {
        return Ok(());
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, format!("the peer's segment {fault}")))
}
