//! Memory for children. Each thread keeps some of what it frees, since children come and go in
//! larger numbers than an allocator's own per-thread caches hold.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

const WORD: usize = size_of::<usize>();
const LARGEST: usize = 1024;
const KEPT_BYTES: usize = 1 << 20;
/// Debug builds go straight to the allocator, so that sanitizers see every child's lifetime.
const ENABLED: bool = !cfg!(any(debug_assertions, tightloop_loom));

thread_local! {
    static CACHE: Cache = const { Cache::new() };
}

/// `layout` is not of size 0.
#[inline]
pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    let cached = is_cached(layout).then(|| CACHE.try_with(|cache| cache.take(layout.size())));
    cached.and_then(Result::ok).flatten().unwrap_or_else(|| {
        // SAFETY: the size is not 0.
        NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout))
    })
}

/// # Safety
///
/// `block` came from [`allocate`] with this layout, and is not used again.
#[inline]
pub(super) unsafe fn free(block: NonNull<u8>, layout: Layout) {
    // SAFETY: the caller's promise.
    unsafe {
        if !is_cached(layout)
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

/// A list for each size, linked through the blocks' first words.
struct Cache {
    bytes: Cell<usize>,
    lists: [Cell<*mut u8>; LARGEST / WORD + 1],
}

impl Cache {
    const fn new() -> Self {
        Self { bytes: Cell::new(0), lists: [const { Cell::new(ptr::null_mut()) }; _] }
    }

    #[inline]
    fn take(&self, size: usize) -> Option<NonNull<u8>> {
        let block = self.pop(size);
        if block.is_none() && self.bytes.get() + LARGEST > KEPT_BYTES {
            // It is full of sizes that are no longer wanted.
            self.clear();
        }
        block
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
        let blocks = Vec::from_iter((0..=KEPT_BYTES / LARGEST).map(|_| allocate(layout)));
        // SAFETY: each block is given up once.
        let mut kept =
            blocks.into_iter().map(|block| (block, unsafe { cache.keep(block, LARGEST) }));
        assert!(kept.by_ref().take(KEPT_BYTES / LARGEST).all(|(_, kept)| kept));
        let (refused, false) = kept.next().unwrap() else { panic!("it kept too much") };
        let reused = cache.take(LARGEST).unwrap();
        // SAFETY: neither block is in the cache.
        unsafe {
            assert!(cache.keep(refused, LARGEST));
            free(reused, layout);
        }
        assert_eq!((cache.take(64), cache.bytes.get()), (None, 0));
    }
}
