//! A first-in first-out line of waiters, kept under the lock of whoever will wake them.

use std::collections::VecDeque;
use std::num::NonZeroU64;

/// A place in one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(NonZeroU64);

impl Ticket {
    /// One that no line issues.
    pub(crate) const NONE: Self = Self(NonZeroU64::MAX);
}

/// A waiter that leaves from the middle leaves a gap, so that leaving is never linear.
#[repr(C)]
pub(crate) struct Waiters<W> {
    len: usize,
    next: NonZeroU64,
    /// A waiter that found nobody ahead of it, which is the usual case and needs no allocation.
    first: Option<(Ticket, W)>,
    line: VecDeque<(Ticket, Option<W>)>,
}

/// A line that has emptied keeps room for this many.
const KEPT: usize = 256;

impl<W> Waiters<W> {
    pub(crate) const fn new() -> Self {
        Self { len: 0, next: NonZeroU64::MIN, first: None, line: VecDeque::new() }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, waiter: W) -> Ticket {
        let ticket = Ticket(self.next);
        self.next = self.next.saturating_add(1);
        self.len += 1;
        match self.first {
            None if self.len == 1 => self.first = Some((ticket, waiter)),
            _ => self.line.push_back((ticket, Some(waiter))),
        }
        ticket
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<W> {
        if let Some((_, waiter)) = self.first.take() {
            self.len -= 1;
            return Some(waiter);
        }
        loop {
            if let (_, Some(waiter)) = self.line.pop_front()? {
                self.count_leaver();
                return Some(waiter);
            }
        }
    }

    /// `None` if it has been popped.
    #[inline(always)]
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<W> {
        if self.first.as_ref().is_some_and(|first| first.0 == ticket) {
            return self.pop();
        }
        if self.line.front()?.0 > ticket { None } else { self.remove_from_line(ticket) }
    }

    fn remove_from_line(&mut self, ticket: Ticket) -> Option<W> {
        let index = self.line.binary_search_by_key(&ticket, |entry| entry.0).ok()?;
        let waiter = self.line[index].1.take()?;
        self.count_leaver();
        Some(waiter)
    }

    /// Everyone, to be woken once the lock is released.
    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = W> + use<W> {
        self.len = 0;
        let rest = std::mem::take(&mut self.line).into_iter().filter_map(|entry| entry.1);
        self.first.take().map(|first| first.1).into_iter().chain(rest)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &W> {
        let rest = self.line.iter().filter_map(|entry| entry.1.as_ref());
        self.first.iter().map(|first| &first.1).chain(rest)
    }

    #[inline]
    fn count_leaver(&mut self) {
        self.len -= 1;
        if self.line.len() > 2 * self.len || self.line.capacity() > KEPT.max(8 * self.len) {
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.line.retain(|entry| entry.1.is_some());
        self.line.shrink_to(KEPT.max(4 * self.len));
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_like_a_list_and_stays_as_small() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut waiters, mut model) = (Waiters::new(), Vec::new());
        for step in 0..20_000 {
            match rng.u8(..if step < 10_000 { 6 } else { 3 }) {
                0 if !model.is_empty() => {
                    let (ticket, waiter) = model.remove(0);
                    assert_eq!((waiters.pop(), waiters.remove(ticket)), (Some(waiter), None));
                }
                1 if !model.is_empty() => {
                    let (ticket, waiter) = model.remove(rng.usize(..model.len()));
                    assert_eq!(waiters.remove(ticket), Some(waiter));
                }
                _ => model.push((waiters.push(step), step)),
            }
            assert!(waiters.line.len() <= 2 * (model.len() + 1));
        }
        assert!(waiters.take_all().eq(model.iter().map(|entry| entry.1)));
    }
}
