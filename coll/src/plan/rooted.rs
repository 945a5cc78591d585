//! Gather and scatter.

use std::ops::Range;

use halyard_datatype::Buffer;

use super::bcast::Binomial;
use super::{FEW_RANKS, Planner};
use crate::Blocks;

/// Blocks of this many bytes go straight to or from the root, whose link is the limit anyway.
const LARGE_BLOCK: usize = 2 << 10;

pub(super) fn wants_tree(ranks: usize, block_len: usize) -> bool {
    ranks > FEW_RANKS && block_len < LARGE_BLOCK
}

/// The length of a regular block. All ranks go by `own` if they can, so they agree even where receives have
/// room to spare.
fn block_len(own: Option<&Buffer>, all: Blocks<'_>) -> usize {
    own.map(Buffer::len).filter(|&len| len > 0).or(all.regular_len()).unwrap_or(0)
}

impl Planner<'_> {
    /// Only the root knows the lengths of irregular blocks, so nobody can pass them on.
    pub(super) fn gather(&mut self, own: Option<&Buffer>, all: Blocks<'_>, root: usize, is_regular: bool) {
        let (group, len) = (self.group, block_len(own, all));
        if is_regular && wants_tree(group.size, len) {
            return self.gather_by_tree(own, |rank| all.get(rank), len, root);
        }
        if group.me != root {
            return self.send(root, own.cloned().unwrap_or_else(Buffer::empty));
        }
        let others = (1..group.size).map(|distance| group.ahead(distance));
        if is_regular && own.is_none() && wants_tree(group.size, 0) {
            // Short blocks would come in bundles, which a root in place could take for blocks.
            return self.receive_full(others, all);
        }
        self.receive_each(others, |rank| all.get(rank));
        if let Some(own) = own {
            self.copy(own.clone(), all.get(root));
        }
    }

    pub(super) fn scatter(&mut self, own: Option<&Buffer>, all: Blocks<'_>, root: usize, is_regular: bool) {
        let (group, len) = (self.group, block_len(own, all));
        if is_regular && wants_tree(group.size, len) {
            return self.scatter_by_tree(own, |rank| all.get(rank), all.regular_len().unwrap_or(len), root);
        }
        if group.me != root {
            return self.receive_block(root, own.cloned().unwrap_or_else(Buffer::empty));
        }
        self.send_each((1..group.size).map(|distance| group.ahead(distance)), |rank| all.get(rank));
        if let Some(own) = own {
            self.copy(all.get(root), own.clone());
        }
    }

    pub(super) fn receive_each(
        &mut self,
        members: impl Iterator<Item = usize>,
        block: impl Fn(usize) -> Buffer,
    ) {
        for (turn, member) in members.enumerate() {
            self.receive_block(member, block(member));
            self.pace(turn);
        }
    }

    /// As [`receive_each`](Self::receive_each), and each block must fill its room.
    fn receive_full(&mut self, members: impl Iterator<Item = usize>, all: Blocks<'_>) {
        for (turn, member) in members.enumerate() {
            self.push_receive(member, all.get(member), false);
            self.pace(turn);
        }
    }

    pub(super) fn send_each(
        &mut self,
        members: impl Iterator<Item = usize>,
        block: impl Fn(usize) -> Buffer,
    ) {
        for (turn, member) in members.enumerate() {
            self.send(member, block(member));
            self.pace(turn);
        }
    }

    /// Temporary room for the blocks of the caller's subtree, by their positions.
    fn stage_subtree(&mut self, tree: Binomial<'_>, len: usize) -> impl Fn(Range<usize>) -> Buffer + use<> {
        let (staged, first) = (self.scratch(tree.subtree(tree.me).len() * len), tree.me);
        move |positions| staged.blocks(positions.start - first..positions.end - first, len).into()
    }

    pub(super) fn gather_by_tree(
        &mut self,
        own: Option<&Buffer>,
        block: impl Fn(usize) -> Buffer,
        len: usize,
        root: usize,
    ) {
        let (team, root_index) = self.by_host(root);
        let tree = Binomial::new(team, root_index);
        let staged = self.stage_subtree(tree, len);
        for child in tree.children() {
            self.receive(tree.member(child), staged(tree.subtree(child)));
        }
        let parent = tree.parent();
        if let Some(own) = own {
            self.copy(own.clone(), if parent.is_some() { staged(tree.me..tree.me + 1) } else { block(root) });
        }
        self.wait();
        match parent {
            Some(parent) => self.send(parent, staged(tree.subtree(tree.me))),
            None => (1..team.size).for_each(|at| self.copy(staged(at..at + 1), block(tree.member(at)))),
        }
    }

    pub(super) fn scatter_by_tree(
        &mut self,
        own: Option<&Buffer>,
        block: impl Fn(usize) -> Buffer,
        len: usize,
        root: usize,
    ) {
        let (team, root_index) = self.by_host(root);
        let tree = Binomial::new(team, root_index);
        let staged = self.stage_subtree(tree, len);
        if tree.me == 0 {
            (1..team.size).for_each(|at| self.copy(block(tree.member(at)), staged(at..at + 1)));
        }
        self.descend(tree, &staged);
        if let Some(own) = own {
            self.copy(if tree.me == 0 { block(root) } else { staged(tree.me..tree.me + 1) }, own.clone());
        }
    }
}
