//! The slot protocol and the slot table, on loom's atomics. A `Notify` stands for each socket.

use tightloop_sync::loom::sync::Notify;
use tightloop_sync::loom::{self, thread};
use tightloop_sync::shim::atomic::AtomicU64;
use tightloop_sync::shim::{Arc, UnsafeCell};

use crate::client::slots::Slots;
use crate::layout::Side;
use crate::protocol::{Cursor, Inline, Line, State, Storage, kind};

/// A length that does not go inline.
const LONG: usize = 100;

#[derive(Default)]
struct Model {
    lines: [Line<AtomicU64>; 2],
    /// For each slot, the long request and the long reply. Loom reports any race on them.
    areas: [[UnsafeCell<u64>; 2]; 2],
    asleep: [AtomicU64; 2],
    sockets: [Notify; 2],
    slots_used: AtomicU64,
    slots: Slots,
}

// SAFETY: whether the protocol orders the accesses to `areas` is what the models check.
unsafe impl Sync for Model {}

impl Storage for Model {
    type Word = AtomicU64;

    fn line(&self, slot: usize) -> &Line<AtomicU64> {
        &self.lines[slot]
    }

    fn asleep(&self, side: Side) -> &AtomicU64 {
        &self.asleep[side as usize]
    }

    fn slots_used(&self) -> &AtomicU64 {
        &self.slots_used
    }
}

impl Model {
    fn send(&self, writer: Side, slot: usize, state: State, value: u64) {
        if state.len() == LONG {
            // SAFETY: loom checks it.
            self.areas[slot][writer as usize].with_mut(|area| unsafe { *area = value });
        }
        let inline: Inline = [0, 0, 0, 0, 0, 0, value];
        if self.post(slot, state, &inline, writer.other()) {
            self.sockets[writer.other() as usize].notify();
        }
    }

    fn read(&self, writer: Side, slot: usize, state: State) -> u64 {
        match state.len() {
            // SAFETY: loom checks it.
            LONG => self.areas[slot][writer as usize].with(|area| unsafe { *area }),
            _ => self.inline(slot)[6],
        }
    }

    fn wait<T>(&self, side: Side, look: impl Fn() -> Option<T>) -> T {
        loop {
            self.arm(side);
            match look() {
                Some(found) => return found,
                None => self.sockets[side as usize].wait(),
            }
        }
    }

    /// Call `number` carries `number + 1`.
    fn start(&self, number: u32, len: usize) -> (usize, State) {
        self.slots.reclaim(|slot| self.state(slot).kind() != kind::REQUEST);
        let (slot, request) =
            (self.slots.claim(2).unwrap(), State::new(kind::REQUEST, len, number));
        self.announce(slot);
        self.send(Side::Client, slot, request, u64::from(number) + 1);
        (slot, request)
    }

    fn finish(&self, (slot, request): (usize, State)) {
        let reply = self.wait(Side::Client, || self.answer(slot, request));
        assert_eq!((reply.kind(), reply.number()), (kind::REPLY, request.number()));
        assert_eq!(self.read(Side::Server, slot, reply), 10 * (u64::from(request.number()) + 1));
        self.slots.release(slot);
    }

    fn serve(&self, calls: u64) {
        let mut cursor = Cursor::default();
        for expected in 1..=calls {
            let (slot, request) = self.wait(Side::Server, || self.peek_request(&cursor, |_| false));
            cursor.advance(slot);
            assert_eq!(self.read(Side::Client, slot, request), expected);
            self.send(
                Side::Server,
                slot,
                State::new(kind::REPLY, request.len(), request.number()),
                10 * expected,
            );
        }
    }
}

fn check(calls: u64, client: fn(&Model)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let model = Arc::new(Model::default());
        let served = model.clone();
        let server = thread::spawn(move || served.serve(calls));
        client(&model);
        server.join().unwrap();
    });
}

#[test]
fn an_inline_call_is_whole_and_loses_no_wake_up() {
    check(1, |model| model.finish(model.start(0, 56)));
}

#[test]
fn a_slot_is_reused_without_a_race() {
    check(2, |model| (0..2).for_each(|number| model.finish(model.start(number, LONG))));
}

#[test]
fn calls_in_flight_are_served_in_order() {
    check(2, |model| {
        let (first, second) = (model.start(0, LONG), model.start(1, LONG));
        model.finish(second);
        model.finish(first);
    });
}

#[test]
fn a_late_reply_never_reaches_a_later_call() {
    check(2, |model| {
        model.slots.abandon(model.start(0, LONG).0);
        model.finish(model.start(1, LONG));
    });
}

#[test]
fn two_threads_never_hold_one_slot() {
    loom::model(|| {
        let model = Arc::new(Model::default());
        model.slots.abandon(model.slots.claim(1).unwrap());
        let use_a_slot = |model: &Model| {
            model.slots.reclaim(|_| true);
            if let Some(slot) = model.slots.claim(1) {
                // SAFETY: loom checks it.
                model.areas[slot][0].with_mut(|area| unsafe { *area += 1 });
                model.slots.release(slot);
            }
        };
        let other = model.clone();
        let thread = thread::spawn(move || use_a_slot(&other));
        use_a_slot(&model);
        thread.join().unwrap();
        assert_eq!(model.slots.claim(1), Some(0));
    });
}
