//! Memory for children. Each thread keeps some of what it frees, since children come and go in
//! larger numbers than an allocator's own per-thread caches hold.
//!
//! A burst too large for that is packed into chunks instead, so that running it reads memory in order.
//! A chunk lasts as long as any child in it, so a survivor of a burst holds at most one.

use std::alloc::{self, Layout};
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::num::NonZeroU16;
use std::ptr::{self, NonNull};
use std::sync::Arc;

const WORD: usize = size_of::<usize>();
const LARGEST: usize = 1024;
const KEPT_BYTES: usize = 1 << 20;
/// Allocating this much from the system, while freeing nothing, makes a burst.
const BURST_BYTES: usize = KEPT_BYTES;
const CHUNK_BYTES: usize = 4096;
/// Debug builds go straight to the allocator, so that sanitizers see every child's lifetime.
const ENABLED: bool = !cfg!(any(debug_assertions, tightloop_loom));

thread_local! {
    static CACHE: Cache = const { Cache::new() };
}

/// Each block in it owns one count of its `Arc`.
type Chunk = MaybeUninit<UnsafeCell<[usize; CHUNK_BYTES / WORD]>>;

/// Where a block came from: how far into its chunk it ends, if it is in one.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin(Option<NonZeroU16>);

/// `layout` is not of size 0.
#[inline]
pub(super) fn allocate(layout: Layout) -> (NonNull<u8>, Origin) {
    let cached = is_cached(layout).then(|| CACHE.try_with(|cache| cache.take(layout.size())));
    cached.and_then(Result::ok).flatten().unwrap_or_else(|| {
        // SAFETY: the size is not 0.
        let block = NonNull::new(unsafe { alloc::alloc(layout) });
        (block.unwrap_or_else(|| alloc::handle_alloc_error(layout)), Origin::default())
    })
}

/// # Safety
///
/// `block` and `origin` came from [`allocate`] with this layout, and the block is not used again.
#[inline]
pub(super) unsafe fn free(block: NonNull<u8>, origin: Origin, layout: Layout) {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(end) = origin.0 {
            let _ = CACHE.try_with(|cache| cache.missed.set(0));
            let chunk = block.add(layout.size()).sub(end.get().into());
            Arc::decrement_strong_count(chunk.cast::<Chunk>().as_ptr());
        } else if !is_cached(layout)
            || CACHE.try_with(|cache| cache.keep(block, layout.size())) != Ok(true)
        {
            alloc::dealloc(block.as_ptr(), layout);
        }
    }
}

#[inline]
fn is_cached(layout: Layout) -> bool {
    ENABLED && layout.align() == WORD && layout.size() <= LARGEST
}

struct Cache {
    bytes: Cell<usize>,
    /// Bytes that were not in `lists`, since a block was last freed.
    missed: Cell<usize>,
    /// The chunk that is being filled, and how much of it is.
    chunk: Cell<Option<(Arc<Chunk>, usize)>>,
    /// A list for each size, linked through the blocks' first words.
    lists: [Cell<*mut u8>; LARGEST / WORD + 1],
}

impl Cache {
    const fn new() -> Self {
        Self {
            bytes: Cell::new(0),
            missed: Cell::new(0),
            chunk: Cell::new(None),
            lists: [const { Cell::new(ptr::null_mut()) }; _],
        }
    }

    #[inline]
    fn take(&self, size: usize) -> Option<(NonNull<u8>, Origin)> {
        match self.pop(size) {
            Some(block) => Some((block, Origin::default())),
            None => self.miss(size),
        }
    }

    #[inline(never)]
    fn miss(&self, size: usize) -> Option<(NonNull<u8>, Origin)> {
        if self.missed.get() >= BURST_BYTES {
            return Some(self.carve(size));
        }
        self.missed.set(self.missed.get() + size);
        if self.bytes.get() + LARGEST > KEPT_BYTES {
            // It is full of sizes that are no longer wanted.
            self.clear();
        }
        None
    }

    fn carve(&self, size: usize) -> (NonNull<u8>, Origin) {
        let roomy = self.chunk.take().filter(|(_, used)| used + size <= CHUNK_BYTES);
        let (chunk, used) = roomy.unwrap_or_else(|| (Arc::new_uninit(), 0));
        let block = Arc::into_raw(chunk.clone()).cast::<u8>().cast_mut().wrapping_add(used);
        self.chunk.set(Some((chunk, used + size)));
        let block = NonNull::new(block).expect("it is within the chunk");
        (block, Origin(NonZeroU16::new((used + size) as u16)))
    }

    #[inline]
    fn pop(&self, size: usize) -> Option<NonNull<u8>> {
        let list = &self.lists[size / WORD];
        let block = NonNull::new(list.get())?;
        // SAFETY: `keep` wrote the link.
        list.set(unsafe { block.cast().read() });
        self.bytes.set(self.bytes.get() - size);
        Some(block)
    }

    /// # Safety
    ///
    /// `block` is an unused allocation of `size`, a multiple of a word, aligned to exactly a word.
    #[inline]
    unsafe fn keep(&self, block: NonNull<u8>, size: usize) -> bool {
        self.missed.set(0);
        let bytes = self.bytes.get() + size;
        if bytes <= KEPT_BYTES {
            self.bytes.set(bytes);
            // SAFETY: the block is ours, and holds a word.
            unsafe { block.cast().write(self.lists[size / WORD].replace(block.as_ptr())) };
        }
        bytes <= KEPT_BYTES
    }

    #[cold]
    fn clear(&self) {
        for size in (WORD..=LARGEST).step_by(WORD) {
            while let Some(block) = self.pop(size) {
                // SAFETY: `keep` was promised this layout.
                unsafe {
                    alloc::dealloc(block.as_ptr(), Layout::from_size_align_unchecked(size, WORD))
                }
            }
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_a_bounded_amount_and_makes_way_for_other_sizes() {
        let (cache, layout) = (Cache::new(), Layout::from_size_align(LARGEST, WORD).unwrap());
        // SAFETY: the size is not 0.
        let fresh = |_| NonNull::new(unsafe { alloc::alloc(layout) }).unwrap();
        let blocks = Vec::from_iter((0..=KEPT_BYTES / LARGEST).map(fresh));
        // SAFETY: each block is given up once.
        let mut kept =
            blocks.into_iter().map(|block| (block, unsafe { cache.keep(block, LARGEST) }));
        assert!(kept.by_ref().take(KEPT_BYTES / LARGEST).all(|(_, kept)| kept));
        let (refused, false) = kept.next().unwrap() else { panic!("it kept too much") };
        let (reused, origin) = cache.take(LARGEST).unwrap();
        // SAFETY: neither block is in the cache.
        unsafe {
            assert!(cache.keep(refused, LARGEST));
            free(reused, origin, layout);
        }
        assert_eq!((cache.take(64).is_none(), cache.bytes.get()), (true, 0));
    }

    #[test]
    fn a_burst_is_packed_into_chunks_that_go_with_their_last_block() {
        let cache = Cache::new();
        assert!((0..BURST_BYTES / LARGEST).all(|_| cache.take(LARGEST).is_none()));
        let mut chunks = Vec::new();
        let blocks = Vec::from_iter((1..=LARGEST / WORD).map(|words| {
            let (block, origin) = cache.take(words * WORD).unwrap();
            // SAFETY: the block is ours, and this long.
            unsafe { block.write_bytes(words as u8, words * WORD) };
            let filling = cache.chunk.take();
            chunks.push(Arc::downgrade(&filling.as_ref().unwrap().0));
            cache.chunk.set(filling);
            (block, origin, words)
        }));
        drop(cache);
        for ((block, origin, words), chunk) in blocks.into_iter().zip(&chunks) {
            assert!(chunk.strong_count() > 0);
            let layout = Layout::array::<usize>(words).unwrap();
            // SAFETY: as above, and it is given up once.
            unsafe {
                let bytes = NonNull::slice_from_raw_parts(block, layout.size());
                assert!(bytes.as_ref().iter().all(|&byte| byte == words as u8));
                free(block, origin, layout);
            }
        }
        assert!(chunks.iter().all(|chunk| chunk.strong_count() == 0));
    }
}
