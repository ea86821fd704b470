use allocation_counter::measure;
use tightloop_task::channel::{bounded, unbounded};

#[test]
fn memory_follows_what_is_queued() {
    for make in [unbounded, || bounded(1 << 50)] {
        let mut held = 0;
        let mut held_after = |step: &mut dyn FnMut()| {
            held += measure(step).bytes_current;
            held
        };
        let mut ends = None;
        assert!(held_after(&mut || ends = Some(make())) < 4 << 10);
        let (sender, receiver) = ends.as_ref().unwrap();
        let full = held_after(&mut || (0..500_000u64).for_each(|n| sender.send(n).unwrap()));
        assert!((4_000_000..4_200_000).contains(&full));
        assert!(held_after(&mut || assert!(receiver.try_iter().eq(0..500_000))) < 70 << 10);
        assert!(held_after(&mut || ends = None) < 2 << 10);
    }
}
