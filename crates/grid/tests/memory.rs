//! What the world and the codec allocate. This has its own program because it replaces the
//! allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::ThreadPoolBuilder;
use tightloop_grid::frame::{Decoder, Encoder};
use tightloop_grid::{Size, World};
use xxhash_rust::xxh3::xxh3_64;

thread_local! {
    static WATCHED: Cell<bool> = const { Cell::new(false) };
}

/// The bytes that watched threads have asked for, freed or not.
static REQUESTED: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request is passed to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if WATCHED.get() {
            REQUESTED.fetch_add(layout.size(), Relaxed);
        }
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got the pointer from the system's allocator, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that are allocated while `work` runs on a pool of `threads`.
fn requested(threads: usize, work: impl FnOnce() + Send) -> usize {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    // A thread's first attempt to steal registers it with crossbeam, which allocates.
    pool.broadcast(|_| _ = rayon::yield_now());
    pool.broadcast(|_| WATCHED.set(true));
    pool.install(work);
    pool.broadcast(|_| WATCHED.set(false));
    REQUESTED.swap(0, Relaxed)
}

fn world(size: &str) -> World {
    World::builder().size(size.parse().unwrap()).build().unwrap()
}

#[test]
fn only_the_first_tick_allocates() {
    for threads in [1, 2, 4] {
        let mut world = world("600x400");
        assert_eq!(requested(threads, || ()), 0);
        requested(threads, || _ = world.tick());
        assert_eq!(requested(threads, || (0..300).for_each(|_| _ = world.tick())), 0);
    }
}

#[test]
fn a_world_takes_at_most_32_bytes_a_cell() {
    for size in ["1x1", "1x8192", "8192x1", "400x200", "1999x1000"] {
        let bytes = requested(8, || _ = world(size).tick());
        let cells = size.parse::<Size>().unwrap().cells() as usize;
        assert!(bytes <= 32 * cells + if cells < 80_000 { 1 << 20 } else { 0 }, "{size}: {bytes}");
    }
}

#[test]
fn claims_of_great_size_cost_nothing() {
    let (mut frame, mut snapshot) = (Vec::new(), Vec::new());
    Encoder::new().encode(&world("300x300"), &mut frame);
    // The width and height follow the version and the kind, each as a marker and two bytes.
    assert_eq!(frame[2..8], [251, 44, 1, 251, 44, 1]);
    frame[2..8].copy_from_slice(&[251, 0, 32, 251, 0, 32]);
    let (content, checksum) = frame.split_last_chunk_mut().unwrap();
    *checksum = xxh3_64(content).to_le_bytes();

    world("10x10").write_snapshot(&mut snapshot).unwrap();
    snapshot[12..20].copy_from_slice(&(1_u64 << 30).to_le_bytes());

    let bytes = requested(1, || {
        assert!(Decoder::new().decode(&frame).is_err());
        assert!(World::read_snapshot(&snapshot[..]).is_err());
    });
    assert!(bytes < 64 << 10, "{bytes}");
}
