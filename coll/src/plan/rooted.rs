//! Gather and scatter.

use std::ops::Range;

use halyard_datatype::Buffer;

use super::bcast::Binomial;
use super::{Planner, choose_among};
use crate::choose::{Messages, Profile};
use crate::{Blocks, Kind};

/// Whether so many `ranks` gather or scatter their blocks along a tree.
pub(super) fn uses_tree(kind: Kind, ranks: usize, block_len: usize) -> bool {
    choose_among(ranks, Profile::new(kind, block_len)) == Messages::Binomial
}

/// The length of a regular block. All ranks go by `own` if they can, so they agree even where receives have
/// room to spare.
fn block_len(own: Option<&Buffer>, all: Blocks<'_>) -> usize {
    own.map(Buffer::len).filter(|&len| len > 0).or(all.regular_len()).unwrap_or(0)
}

impl<'a> Planner<'a> {
    pub(super) fn gather(&mut self, kind: Kind, own: Option<&Buffer>, all: Blocks<'_>, root: usize) {
        let (group, len) = (self.group, block_len(own, all));
        if uses_tree(kind, group.size, len) {
            return self.gather_by_tree(own, |rank| all.get(rank), len, root);
        }
        if group.me != root {
            return self.send(root, own.cloned().unwrap_or_else(Buffer::empty));
        }
        let others = (1..group.size).map(|distance| group.ahead(distance));
        // Short blocks would come in bundles, which a root in place could take for blocks.
        let may_be_short = !(own.is_none() && uses_tree(kind, group.size, 0));
        self.each(others, |planner, rank| planner.push_receive(rank, all.get(rank), may_be_short));
        if let Some(own) = own {
            self.copy(own.clone(), all.get(root));
        }
    }

    pub(super) fn scatter(&mut self, kind: Kind, own: Option<&Buffer>, all: Blocks<'_>, root: usize) {
        let (group, len) = (self.group, block_len(own, all));
        if uses_tree(kind, group.size, len) {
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

    /// Plans one `transfer` with each of `members`, a batch at a time.
    fn each(&mut self, members: impl Iterator<Item = usize>, transfer: impl Fn(&mut Self, usize)) {
        for (step, member) in members.enumerate() {
            transfer(self, member);
            self.pace(step);
        }
    }

    pub(super) fn receive_each(
        &mut self,
        members: impl Iterator<Item = usize>,
        block: impl Fn(usize) -> Buffer,
    ) {
        self.each(members, |planner, member| planner.receive_block(member, block(member)));
    }

    pub(super) fn send_each(
        &mut self,
        members: impl Iterator<Item = usize>,
        block: impl Fn(usize) -> Buffer,
    ) {
        self.each(members, |planner, member| planner.send(member, block(member)));
    }

    /// The tree from `root`, and temporary room for the blocks of the caller's subtree, by their positions.
    fn stage_subtree(
        &mut self,
        root: usize,
        len: usize,
    ) -> (Binomial<'a>, impl Fn(Range<usize>) -> Buffer + use<'a>) {
        let (team, root) = self.by_host(root);
        let tree = Binomial::new(team, root);
        let (staged, first) = (self.scratch(tree.subtree(tree.me).len() * len), tree.me);
        (tree, move |positions: Range<usize>| {
            staged.blocks(positions.start - first..positions.end - first, len).into()
        })
    }

    pub(super) fn gather_by_tree(
        &mut self,
        own: Option<&Buffer>,
        block: impl Fn(usize) -> Buffer,
        len: usize,
        root: usize,
    ) {
        let (tree, staged) = self.stage_subtree(root, len);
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
            None => (1..self.group.size).for_each(|at| self.copy(staged(at..at + 1), block(tree.member(at)))),
        }
    }

    pub(super) fn scatter_by_tree(
        &mut self,
        own: Option<&Buffer>,
        block: impl Fn(usize) -> Buffer,
        len: usize,
        root: usize,
    ) {
        let (tree, staged) = self.stage_subtree(root, len);
        if tree.me == 0 {
            (1..self.group.size).for_each(|at| self.copy(block(tree.member(at)), staged(at..at + 1)));
        }
        self.descend(tree, &staged);
        if let Some(own) = own {
            self.copy(if tree.me == 0 { block(root) } else { staged(tree.me..tree.me + 1) }, own.clone());
        }
    }
}
