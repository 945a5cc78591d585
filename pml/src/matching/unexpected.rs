//! Messages that wait for a receive.

use hashbrown::HashMap;
use slab::Slab;

use super::{EMPTY, Ends, NIL, SCAN};
use crate::{Envelope, Pattern, is_oversized};

/// The list that holds every message. Those before it are one for each kind of pattern.
const ARRIVAL: usize = Pattern::KINDS;

struct Node<T> {
    envelope: Envelope,
    neighbours: [Ends; ARRIVAL + 1],
    value: T,
}

/// Messages are linked only under the kinds of pattern that have been searched for in depth.
pub struct Unexpected<T> {
    nodes: Slab<Node<T>>,
    arrival: Ends,
    index: HashMap<Pattern, Ends>,
    indexed: [bool; Pattern::KINDS],
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self { nodes: Slab::new(), arrival: EMPTY, index: HashMap::new(), indexed: [false; Pattern::KINDS] }
    }
}

impl<T> Unexpected<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn push(&mut self, envelope: Envelope, value: T) {
        let node = self.nodes.insert(Node { envelope, neighbours: [EMPTY; ARRIVAL + 1], value }) as u32;
        append(&mut self.nodes, &mut self.arrival, ARRIVAL, node);
        for kind in 0..Pattern::KINDS {
            if self.indexed[kind] {
                self.link(kind, node);
            }
        }
    }

    /// The key of the oldest message that `pattern` accepts.
    #[inline(always)]
    pub fn find(&mut self, pattern: Pattern) -> Option<u32> {
        if self.is_empty() { None } else { self.search(pattern) }
    }

    fn search(&mut self, pattern: Pattern) -> Option<u32> {
        let kind = pattern.kind();
        if !self.indexed[kind] {
            let found =
                self.keys().take(SCAN).find(|&node| pattern.accepts(self.nodes[node as usize].envelope));
            if found.is_some() || self.nodes.len() <= SCAN {
                return found;
            }
            self.build_index(kind);
        }
        self.index.get(&pattern).map(|ends| ends.older)
    }

    pub fn get(&mut self, key: u32) -> (Envelope, &mut T) {
        let node = &mut self.nodes[key as usize];
        (node.envelope, &mut node.value)
    }

    pub fn remove(&mut self, key: u32) -> (Envelope, T) {
        let Node { envelope, neighbours, value } = self.nodes.remove(key as usize);
        detach(&mut self.nodes, &mut self.arrival, ARRIVAL, neighbours[ARRIVAL]);
        for kind in (0..Pattern::KINDS).filter(|&kind| self.indexed[kind]) {
            let (pattern, neighbours) = (Pattern::of_kind(kind, envelope), neighbours[kind]);
            if (neighbours.older, neighbours.newer) == (NIL, NIL) {
                self.index.remove(&pattern);
            } else if let Some(ends) = self.index.get_mut(&pattern) {
                detach(&mut self.nodes, ends, kind, neighbours);
            }
        }
        if self.nodes.is_empty() {
            self.indexed = [false; Pattern::KINDS];
        }
        (envelope, value)
    }

    pub fn trim(&mut self) {
        if is_oversized(self.nodes.len(), self.nodes.capacity()) {
            self.nodes.shrink_to_fit();
            self.index.shrink_to_fit();
        }
    }

    /// Every message with its key, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (u32, Envelope, &T)> {
        self.keys().map(|key| (key, self.nodes[key as usize].envelope, &self.nodes[key as usize].value))
    }

    /// The key of a message that `is_wanted`. It is soon found if it is among the oldest or the newest.
    pub fn find_from_ends(&self, mut is_wanted: impl FnMut(&T) -> bool) -> Option<u32> {
        let pairs = self.keys().zip(self.walk(self.arrival.newer, |neighbours| neighbours.older));
        let mut keys = pairs.flat_map(<[u32; 2]>::from).take(self.nodes.len());
        keys.find(|&key| is_wanted(&self.nodes[key as usize].value))
    }

    fn keys(&self) -> impl Iterator<Item = u32> {
        self.walk(self.arrival.older, |neighbours| neighbours.newer)
    }

    fn walk(&self, first: u32, next: impl Fn(Ends) -> u32) -> impl Iterator<Item = u32> {
        let live = |node: u32| (node != NIL).then_some(node);
        std::iter::successors(live(first), move |&node| {
            live(next(self.nodes[node as usize].neighbours[ARRIVAL]))
        })
    }

    #[cold]
    fn build_index(&mut self, kind: usize) {
        self.indexed[kind] = true;
        self.index.reserve(self.nodes.len());
        let mut node = self.arrival.older;
        while node != NIL {
            self.link(kind, node);
            node = self.nodes[node as usize].neighbours[ARRIVAL].newer;
        }
    }

    fn link(&mut self, kind: usize, node: u32) {
        let pattern = Pattern::of_kind(kind, self.nodes[node as usize].envelope);
        append(&mut self.nodes, self.index.entry(pattern).or_insert(EMPTY), kind, node);
    }
}

fn append<T>(nodes: &mut Slab<Node<T>>, ends: &mut Ends, list: usize, node: u32) {
    nodes[node as usize].neighbours[list] = Ends { older: ends.newer, newer: NIL };
    match std::mem::replace(&mut ends.newer, node) {
        NIL => ends.older = node,
        last => nodes[last as usize].neighbours[list].newer = node,
    }
}

fn detach<T>(nodes: &mut Slab<Node<T>>, ends: &mut Ends, list: usize, Ends { older, newer }: Ends) {
    match older {
        NIL => ends.older = newer,
        _ => nodes[older as usize].neighbours[list].newer = newer,
    }
    match newer {
        NIL => ends.newer = older,
        _ => nodes[newer as usize].neighbours[list].older = older,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_from_the_ends_finds_all_and_those_near_an_end_soon() {
        let mut queue = Unexpected::default();
        (0..101).for_each(|value| queue.push(Envelope::default(), value));
        for wanted in 0..101 {
            let mut looks = 0;
            let found = queue.find_from_ends(|&value| {
                looks += 1;
                value == wanted
            });
            assert_eq!(found, Some(wanted));
            assert!(looks <= 2 * wanted.min(100 - wanted) + 2);
        }
    }
}
