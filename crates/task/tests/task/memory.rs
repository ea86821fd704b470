use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tightloop_task::channel::{bounded, unbounded};

thread_local! {
    /// Bytes that this thread has allocated, less those that it has freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Metered;

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Metered = Metered;

#[test]
fn memory_follows_what_is_queued() {
    for make in [unbounded, || bounded(1 << 50)] {
        let before = HELD.get();
        let (sender, receiver) = make();
        assert!(HELD.get() - before < 4 << 10);
        (0..500_000u64).for_each(|n| sender.send(n).unwrap());
        assert!((4_000_000..4_200_000).contains(&(HELD.get() - before)));
        assert!(receiver.try_iter().eq(0..500_000));
        assert!(HELD.get() - before < 70 << 10);
        drop((sender, receiver));
        assert!(HELD.get() - before < 2 << 10);
    }
}
