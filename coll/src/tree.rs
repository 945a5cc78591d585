//! The one order in which reductions combine ranks.
//!
//! Every algorithm evaluates this tree, with lower ranks as the left operand. So a result's bits
//! depend neither on the algorithm nor on who computes them.

use std::ops::Range;

/// A perfect binary tree whose leaves are single ranks, except for the first few, which are pairs.
#[derive(Clone, Copy)]
pub(crate) struct Tree {
    /// A power of two.
    pub leaves: usize,
    pairs: usize,
}

impl Tree {
    #[inline]
    pub fn new(size: usize) -> Self {
        let leaves = 1 << size.ilog2();
        Self { leaves, pairs: size - leaves }
    }

    #[inline]
    pub fn leaf_of(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The ranks under the subtree of `width` leaves that holds `leaf`.
    #[inline]
    pub fn ranks(self, leaf: usize, width: usize) -> Range<usize> {
        let first = leaf & !(width - 1);
        first + first.min(self.pairs)..first + width + (first + width).min(self.pairs)
    }

    /// The first rank of the right operand of a subtree with two ranks or more.
    #[inline]
    pub fn middle(self, ranks: &Range<usize>) -> usize {
        if ranks.len() == 2 {
            return ranks.start + 1;
        }
        self.ranks((self.leaf_of(ranks.start) + self.leaf_of(ranks.end)) / 2, 1).start
    }

    /// From `rank` up to the top: its own subtree, and the sibling that it is combined with.
    pub fn path_to_root(self, rank: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let leaf = self.leaf_of(rank);
        let pair = (leaf < self.pairs).then_some((rank..rank + 1, rank ^ 1..(rank ^ 1) + 1));
        let widths = (0..self.leaves.ilog2()).map(|level| 1 << level);
        pair.into_iter()
            .chain(widths.map(move |width| (self.ranks(leaf, width), self.ranks(leaf ^ width, width))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_to_the_root_and_splits_describe_the_same_tree() {
        for size in 1..70 {
            let tree = Tree::new(size);
            for rank in 0..size {
                let mut joined = rank..rank + 1;
                for (own, sibling) in tree.path_to_root(rank) {
                    assert_eq!(own, joined);
                    joined = own.start.min(sibling.start)..own.end.max(sibling.end);
                    assert_eq!(joined.len(), own.len() + sibling.len());
                    assert_eq!(tree.middle(&joined), own.start.max(sibling.start));
                }
                assert_eq!(joined, 0..size);
            }
        }
    }
}
