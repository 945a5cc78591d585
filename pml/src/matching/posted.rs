//! Receives that wait for a message.

use std::collections::VecDeque;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use slab::Slab;

use super::{Ends, NIL, SCAN};
use crate::{Envelope, Pattern};

struct Node<T> {
    value: T,
    sequence: u64,
    next: u32,
}

/// Every indexed receive is older than every recent one.
pub struct Posted<T> {
    recent: VecDeque<(Pattern, T)>,
    nodes: Slab<Node<T>>,
    index: HashMap<Pattern, Ends>,
    /// Indexed receives of each kind of pattern, to skip look-ups that cannot succeed.
    kinds: [usize; Pattern::KINDS],
    sequence: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        let (recent, nodes, index, kinds, sequence) = Default::default();
        Self { recent, nodes, index, kinds, sequence }
    }
}

impl<T: Copy + PartialEq> Posted<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.nodes.is_empty()
    }

    /// Whether the next push takes no allocation.
    #[inline(always)]
    pub fn has_spare(&self) -> bool {
        self.recent.len() != self.recent.capacity()
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Pattern, value: T) {
        self.recent.push_back((pattern, value));
    }

    /// The oldest receive that accepts `envelope`. It leaves the queue unless `stays` says otherwise.
    #[inline(always)]
    pub fn take(&mut self, envelope: Envelope, stays: impl Fn(T) -> bool) -> Option<T> {
        match self.recent.front() {
            Some(&(pattern, value))
                if self.nodes.is_empty() && pattern.accepts(envelope) && !stays(value) =>
            {
                self.recent.pop_front();
                Some(value)
            }
            _ => self.search(envelope, stays),
        }
    }

    #[inline(never)]
    fn search(&mut self, envelope: Envelope, stays: impl Fn(T) -> bool) -> Option<T> {
        if let Some((pattern, value)) = self.oldest_indexed(envelope) {
            if !stays(value) {
                self.unlink(pattern, value);
            }
            return Some(value);
        }
        match self.recent.iter().take(SCAN).position(|(pattern, _)| pattern.accepts(envelope)) {
            Some(at) if stays(self.recent[at].1) => Some(self.recent[at].1),
            Some(at) => self.recent.remove(at).map(|(_, value)| value),
            None if self.recent.len() <= SCAN => None,
            None => {
                self.index_recent();
                self.search(envelope, stays)
            }
        }
    }

    /// Withdraws a receive. False if it is not here.
    pub fn remove(&mut self, pattern: Pattern, value: T) -> bool {
        if self.recent.len() > SCAN {
            self.index_recent();
        }
        match self.recent.iter().position(|(_, recent)| *recent == value) {
            Some(at) => self.recent.remove(at).is_some(),
            None => self.unlink(pattern, value),
        }
    }

    fn oldest_indexed(&self, envelope: Envelope) -> Option<(Pattern, T)> {
        let patterns = (0..Pattern::KINDS).filter(|&kind| self.kinds[kind] > 0);
        let candidates = patterns.map(|kind| Pattern::of_kind(kind, envelope)).filter_map(|pattern| {
            self.index.get(&pattern).map(|ends| (pattern, &self.nodes[ends.older as usize]))
        });
        candidates.min_by_key(|(_, node)| node.sequence).map(|(pattern, node)| (pattern, node.value))
    }

    fn index_recent(&mut self) {
        self.nodes.reserve(self.recent.len());
        self.index.reserve(self.recent.len());
        for (pattern, value) in self.recent.drain(..) {
            self.sequence += 1;
            self.kinds[pattern.kind()] += 1;
            let node = self.nodes.insert(Node { value, sequence: self.sequence, next: NIL }) as u32;
            let ends = self.index.entry(pattern).or_insert(Ends { older: node, newer: node });
            if ends.newer != node {
                self.nodes[ends.newer as usize].next = node;
                ends.newer = node;
            }
        }
    }

    fn unlink(&mut self, pattern: Pattern, value: T) -> bool {
        let Entry::Occupied(mut ends) = self.index.entry(pattern) else { return false };
        let (mut before, mut node) = (NIL, ends.get().older);
        while node != NIL && self.nodes[node as usize].value != value {
            (before, node) = (node, self.nodes[node as usize].next);
        }
        let Some(Node { next, .. }) = self.nodes.try_remove(node as usize) else { return false };
        self.kinds[pattern.kind()] -= 1;
        match (before, next) {
            (NIL, NIL) => drop(ends.remove()),
            (NIL, _) => ends.get_mut().older = next,
            _ => {
                self.nodes[before as usize].next = next;
                if next == NIL {
                    ends.get_mut().newer = before;
                }
            }
        }
        true
    }
}
