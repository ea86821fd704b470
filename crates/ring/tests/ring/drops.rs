//! Each item is dropped exactly once, whichever destructor or clone panics.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

use tightloop_ring::{broadcast, spsc};

struct Item<'a> {
    id: usize,
    bomb: usize,
    dropped: &'a Mutex<Vec<usize>>,
}

impl Drop for Item<'_> {
    fn drop(&mut self) {
        self.dropped.lock().unwrap().push(self.id);
        if self.id == self.bomb {
            resume_unwind(Box::new(()));
        }
    }
}

fn survive(step: impl FnOnce()) {
    drop(catch_unwind(AssertUnwindSafe(step)));
}

fn each_of(items: usize, scenario: impl for<'a> Fn(&'a dyn Fn(usize) -> Item<'a>)) {
    for bomb in 0..=items {
        let dropped = Mutex::new(Vec::new());
        scenario(&|id| Item { id, bomb, dropped: &dropped });
        let mut dropped = dropped.into_inner().unwrap();
        dropped.sort();
        assert_eq!(dropped, Vec::from_iter(0..items), "item {bomb} panicked");
    }
}

#[test]
fn spsc_drops_once_across_the_wrap() {
    each_of(10, |item| {
        let (mut writer, mut reader) = spsc::ring(4).unwrap();
        for ids in [0..3, 3..6] {
            ids.for_each(|id| writer.push(item(id)).unwrap());
            survive(|| reader.peek(3).unwrap().consume_all());
        }
        (6..10).for_each(|id| writer.push(item(id)).unwrap());
        survive(|| drop(reader.pop()));
        survive(|| drop((reader, writer)));
    });
}

#[test]
fn broadcast_drops_once_across_the_wrap() {
    each_of(12, |item| {
        let (mut writer, mut first) = broadcast::ring(4, 2).unwrap();
        let mut second = writer.subscribe().unwrap();
        for id in 0..12 {
            // Making room runs old items' destructors.
            let mut idle = std::task::Context::from_waker(std::task::Waker::noop());
            survive(|| assert!(writer.poll_room(&mut idle, 1).is_ready()));
            writer.push(item(id)).unwrap();
            if id % 3 == 2 && id < 9 {
                first.peek(3).unwrap().consume_all();
                second.peek(3).unwrap().consume_all();
            }
        }
        survive(|| drop((writer, first, second)));
    });
}

#[test]
fn a_panicking_clone_leaves_the_item_in_place() {
    struct Unclonable(String);
    impl Clone for Unclonable {
        fn clone(&self) -> Self {
            resume_unwind(Box::new(()))
        }
    }
    let (mut writer, mut reader) = broadcast::ring(1, 1).unwrap();
    writer.push(Unclonable("kept".into())).unwrap();
    survive(|| drop(reader.pop()));
    assert_eq!(reader.peek(1).unwrap().as_slices().0[0].0, "kept");
}
