//! Messages allocate nothing, once the buffer pools have filled.
#![cfg(not(tightloop_loom))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tightloop_net::{Dealer, Router};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn echoing_multipart_messages_allocates_next_to_nothing() {
    const ROUNDS: usize = 100;
    const BURST: usize = 500;
    for endpoint in ["tcp://127.0.0.1:*", "inproc://echo"] {
        let (mut router, mut dealer) = (Router::new().unwrap(), Dealer::new().unwrap());
        dealer.connect(router.bind(endpoint).unwrap()).unwrap();
        let before = ALLOCATIONS.get();
        for _ in 0..ROUNDS {
            (0..BURST).for_each(|_| dealer.send(&("head", [7; 100])).unwrap());
            for _ in 0..BURST {
                let request = router.recv().unwrap();
                request.reply(&request).unwrap();
            }
            (0..BURST).for_each(|_| assert_eq!(dealer.recv().unwrap(), ("head", [7; 100])));
        }
        // A sleep allocates, as does a buffer that the context's thread took away.
        let allocations = ALLOCATIONS.get() - before;
        assert!(allocations < ROUNDS * BURST / 5, "{allocations} over {endpoint}");
    }
}
