//! Receives that wait for a message.

use std::collections::VecDeque;
use std::hash::Hash;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use slab::Slab;

use super::{EMPTY, Ends, NIL, SCAN};
use crate::{Envelope, Pattern, is_oversized};

struct Node<T> {
    value: T,
    sequence: u64,
    neighbours: Ends,
}

/// Every indexed receive is older than every recent one.
pub struct Posted<T> {
    recent: VecDeque<(Pattern, T)>,
    nodes: Slab<Node<T>>,
    index: HashMap<Pattern, Ends>,
    /// The node of each indexed receive. Empty until one is withdrawn from the midst of its like.
    places: HashMap<T, u32>,
    /// Indexed receives of each kind of pattern, to skip look-ups that cannot succeed.
    kinds: [usize; Pattern::KINDS],
    sequence: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        let (recent, nodes, index, places, kinds, sequence) = Default::default();
        Self { recent, nodes, index, places, kinds, sequence }
    }
}

impl<T: Copy + Eq + Hash> Posted<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.nodes.is_empty()
    }

    #[inline]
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

    pub fn trim(&mut self) {
        if is_oversized(self.recent.len(), self.recent.capacity()) {
            self.recent.shrink_to_fit();
        }
        if is_oversized(self.nodes.len(), self.nodes.capacity()) {
            self.nodes.shrink_to_fit();
            self.index.shrink_to_fit();
            self.places.shrink_to_fit();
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
            let ends = self.index.entry(pattern).or_insert(EMPTY);
            let neighbours = Ends { older: ends.newer, newer: NIL };
            let node = self.nodes.insert(Node { value, sequence: self.sequence, neighbours }) as u32;
            match std::mem::replace(&mut ends.newer, node) {
                NIL => ends.older = node,
                last => self.nodes[last as usize].neighbours.newer = node,
            }
            if !self.places.is_empty() {
                self.places.insert(value, node);
            }
        }
    }

    fn unlink(&mut self, pattern: Pattern, value: T) -> bool {
        let Entry::Occupied(mut ends) = self.index.entry(pattern) else { return false };
        let oldest = Some(ends.get().older).filter(|&node| self.nodes[node as usize].value == value);
        if oldest.is_none() && self.places.is_empty() {
            self.places.extend(self.nodes.iter().map(|(node, it)| (it.value, node as u32)));
        }
        let place = if self.places.is_empty() { None } else { self.places.remove(&value) };
        let Some(node) = place.or(oldest) else { return false };
        let Ends { older, newer } = self.nodes.remove(node as usize).neighbours;
        self.kinds[pattern.kind()] -= 1;
        match older {
            NIL => ends.get_mut().older = newer,
            _ => self.nodes[older as usize].neighbours.newer = newer,
        }
        match newer {
            NIL => ends.get_mut().newer = older,
            _ => self.nodes[newer as usize].neighbours.older = older,
        }
        if (older, newer) == (NIL, NIL) {
            ends.remove();
        }
        true
    }
}
