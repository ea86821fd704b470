//! Giving back the memory of long payloads. Fresh pages cost several times the copy that fills them,
//! so they are kept while they are in use, and a thread that lives only so long frees them afterwards.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::Shared;
use crate::layout::SLOTS;

/// Windows go after one to two of these without use.
const ROUND: Duration = Duration::from_millis(500);

/// Sets of slots.
#[derive(Debug, Default)]
pub(super) struct Chores {
    /// Those whose windows hold memory. The thread runs while there are any.
    backed: u128,
    /// Those used in this round.
    recent: u128,
    running: bool,
}

impl Shared {
    /// Records that a payload is passing through a window of `slot`.
    pub(super) fn note_window(&self, slot: usize) {
        let mut chores = self.chores.lock();
        chores.backed |= 1 << slot;
        chores.recent |= 1 << slot;
        if !chores.running {
            let shared = self.this.clone();
            // Without a thread the memory stays, and the next long payload tries again.
            let builder = thread::Builder::new().name("tightloop-trim".into());
            chores.running = builder.spawn(move || work(&shared)).is_ok();
        }
    }

    /// Returns whether there is more to do.
    fn trim_idle_windows(&self) -> bool {
        self.reclaim();
        let idle = {
            let mut chores = self.chores.lock();
            chores.backed & !std::mem::take(&mut chores.recent)
        };
        for slot in
            (0..SLOTS).filter(|&slot| idle >> slot & 1 == 1 && self.slots.claim_exactly(slot))
        {
            // SAFETY: the slot was free, and now is ours.
            unsafe { self.connection.lane.trim(slot) };
            self.chores.lock().backed &= !(1 << slot);
            self.slots.release(slot);
        }
        let mut chores = self.chores.lock();
        chores.running = chores.backed != 0;
        chores.running
    }
}

fn work(shared: &Weak<Shared>) {
    loop {
        thread::sleep(ROUND);
        if !shared.upgrade().is_some_and(|shared: Arc<Shared>| shared.trim_idle_windows()) {
            return;
        }
    }
}
