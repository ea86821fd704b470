//! Subscriptions, which match a message whose first part they begin.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::Reason;

/// What one subscription takes beyond its bytes, roughly.
const OVERHEAD: usize = 200;

type Topic = Arc<[u8]>;

/// Topics, each with a value.
#[derive(Debug, Default)]
pub(crate) struct Prefixes<V>(pub BTreeMap<Topic, V>);

impl<V> Prefixes<V> {
    /// The values of the topics that begin `subject`, longest first.
    #[inline]
    pub fn matching<'a>(&'a self, subject: &'a [u8]) -> impl Iterator<Item = &'a V> {
        let mut subject = Some(subject);
        std::iter::from_fn(move || {
            loop {
                // No prefix sorts between the greatest topic up to `text` and what the two share.
                let text = subject?;
                let up_to = (Bound::Unbounded, Bound::Included(text));
                let (topic, value) = self.0.range::<[u8], _>(up_to).next_back()?;
                let shared = topic.iter().zip(text).take_while(|(a, b)| a == b).count();
                if shared == topic.len() {
                    subject = shared.checked_sub(1).map(|shorter| &text[..shorter]);
                    return Some(value);
                }
                subject = Some(&text[..shared]);
            }
        })
    }
}

/// A subscriber's own topics, and how often it has asked for each.
impl Prefixes<usize> {
    pub fn add(&mut self, topic: &[u8]) {
        *self.0.entry(topic.into()).or_default() += 1;
    }

    /// Returns whether that was the last.
    pub fn remove(&mut self, topic: &[u8]) -> bool {
        let Some(count) = self.0.get_mut(topic) else { return false };
        *count -= 1;
        *count == 0 && self.0.remove(topic).is_some()
    }

    #[inline]
    pub fn matches(&self, subject: &[u8]) -> bool {
        let first = self.0.first_key_value();
        first.is_some_and(|(topic, _)| topic.is_empty()) || self.matching(subject).next().is_some()
    }
}

/// A publisher's subscribers, by the index of their lanes.
#[derive(Default)]
pub(super) struct Audience {
    pub by_topic: Prefixes<BTreeSet<usize>>,
    /// Each one's topics, and the memory that they take.
    by_lane: HashMap<usize, (HashSet<Topic>, usize)>,
}

impl Audience {
    /// Returns whether the topic is new to the publisher.
    pub fn join(&mut self, lane: usize, topic: &[u8], limit: usize) -> Result<bool, Reason> {
        let (topics, size) = self.by_lane.entry(lane).or_default();
        if topics.contains(topic) {
            return Ok(false);
        }
        *size += topic.len() + OVERHEAD;
        if *size > limit {
            return Err(Reason::TooManySubscriptions { limit });
        }
        let topic = Topic::from(topic);
        topics.insert(topic.clone());
        let lanes = self.by_topic.0.entry(topic).or_default();
        lanes.insert(lane);
        Ok(lanes.len() == 1)
    }

    /// Returns whether the topic has no subscriber left, or `None` if the lane was not one.
    pub fn leave(&mut self, lane: usize, topic: &[u8]) -> Option<bool> {
        let (topics, size) = self.by_lane.get_mut(&lane)?;
        topics.take(topic)?;
        *size -= topic.len() + OVERHEAD;
        Some(self.unlist(lane, topic))
    }

    /// Gives `left` each of the lane's topics, and whether it has no subscriber left.
    pub fn leave_all(&mut self, lane: usize, mut left: impl FnMut(&[u8], bool)) {
        for topic in self.by_lane.remove(&lane).unwrap_or_default().0 {
            left(&topic, self.unlist(lane, &topic));
        }
    }

    fn unlist(&mut self, lane: usize, topic: &[u8]) -> bool {
        let Some(lanes) = self.by_topic.0.get_mut(topic) else { return false };
        lanes.remove(&lane);
        lanes.is_empty() && self.by_topic.0.remove(topic).is_some()
    }
}

#[cfg(all(test, not(tightloop_loom)))]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::proto::tests::seeded(500))]

        #[test]
        fn the_search_finds_exactly_the_prefixes(
            topics in btree_set(vec(0..3u8, 0..5), 0..30),
            subject in vec(0..3u8, 0..6),
        ) {
            let prefixes = Prefixes(topics.iter().map(|topic| (topic[..].into(), topic)).collect());
            let found: Vec<_> = prefixes.matching(&subject).copied().collect();
            let expected: Vec<_> = topics.iter().rev().filter(|topic| subject.starts_with(topic)).collect();
            prop_assert_eq!(found, expected);
        }
    }
}
