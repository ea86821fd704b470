//! What a peer's connections share as it leaves and comes back: the order of its messages, and the
//! gate that holds its requests back while its replies are backed up.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::{Core, Token};
use crate::RoutingId;

/// Set in `taker` once that caller has met a full queue.
const SPENT: usize = 1;

pub(crate) struct Lineage {
    pub token: Token,
    gated: AtomicBool,
    /// The thread or task that took the last message.
    taker: AtomicUsize,
}

/// What a sender that meets a full queue is to the peer.
pub(super) enum Standing {
    /// It took the peer's last message, and has not met a full queue since.
    Answering,
    Answered,
    Stranger,
}

impl Lineage {
    pub(super) fn new(token: Token) -> Arc<Self> {
        Arc::new(Self { token, gated: false.into(), taker: 0.into() })
    }

    #[inline(always)]
    pub(super) fn taken_by(&self, caller: usize) {
        self.taker.store(caller & !SPENT, Relaxed);
    }

    pub(super) fn standing(&self, caller: usize) -> Standing {
        match self.taker.compare_exchange(caller & !SPENT, caller | SPENT, Relaxed, Relaxed) {
            Ok(_) => Standing::Answering,
            Err(taker) if taker == caller | SPENT => Standing::Answered,
            Err(_) => Standing::Stranger,
        }
    }

    pub(super) fn is_gated(&self) -> bool {
        self.gated.load(Relaxed)
    }

    pub(super) fn gate(&self, core: &Core, gated: bool) {
        if self.gated.swap(gated, Relaxed) != gated {
            core.announce();
        }
    }
}

/// A ROUTER's lineages, each for as long as a connection or an unread message has its routing id.
#[derive(Default)]
pub(super) struct Lineages {
    by_id: HashMap<RoutingId, Weak<Lineage>>,
    prune_at: usize,
}

impl Lineages {
    pub fn of(&mut self, id: &RoutingId) -> Arc<Lineage> {
        if self.by_id.len() >= self.prune_at {
            self.by_id.retain(|_, lineage| lineage.strong_count() > 0);
            self.prune_at = 2 * self.by_id.len() + 16;
        }
        let known = self.by_id.entry(id.clone()).or_default();
        known.upgrade().unwrap_or_else(|| {
            let lineage = Lineage::new(Token::fresh());
            *known = Arc::downgrade(&lineage);
            lineage
        })
    }
}
