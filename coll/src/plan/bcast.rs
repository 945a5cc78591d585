//! Broadcast.

use std::ops::Range;

use halyard_datatype::Buffer;

use super::{Planner, choose_among};
use crate::choose::{Messages, Profile};
use crate::data::{Packed, share};
use crate::members::Team;
use crate::{Collective, Kind};

/// A binomial tree over a team. Positions count from the root, so every subtree is a range of them.
#[derive(Clone, Copy)]
pub(super) struct Binomial<'a> {
    team: Team<'a>,
    root: usize,
    pub me: usize,
}

impl<'a> Binomial<'a> {
    pub fn new(team: Team<'a>, root: usize) -> Self {
        Self { team, root, me: team.behind(root) }
    }

    pub fn member(self, position: usize) -> usize {
        self.team.member(Team { me: self.root, ..self.team }.ahead(position))
    }

    pub fn parent(self) -> Option<usize> {
        (self.me > 0).then(|| self.member(self.me & (self.me - 1)))
    }

    /// The positions under `position`, itself included.
    pub fn subtree(self, position: usize) -> Range<usize> {
        let width = if position == 0 { self.team.size } else { 1 << position.trailing_zeros() };
        position..self.team.size.min(position + width)
    }

    /// The caller's children, the one with the largest subtree first.
    pub fn children(self) -> impl Iterator<Item = usize> {
        let end = self.subtree(self.me).end;
        self.team.doublings().rev().map(move |distance| self.me + distance).filter(move |&child| child < end)
    }
}

impl Planner<'_> {
    pub(super) fn bcast(&mut self, data: &Buffer, root: usize) {
        if self.choose(Profile::new(Kind::Bcast, data.len())) != Messages::Leaders {
            return self.bcast_in(self.group, data, root);
        }
        let levels = self.levels(root);
        if let Some(leaders) = levels.leaders {
            self.bcast_in(leaders, data, levels.root);
        }
        self.bcast_in_node(levels.node, data, levels.leader);
    }

    pub(super) fn bcast_in_node(&mut self, node: Team<'_>, data: &Buffer, root: usize) {
        self.in_node(Kind::Bcast, Collective::Bcast { data, root }, |planner| {
            planner.bcast_in(node, data, root)
        });
    }

    /// Afterwards `data` may be read, but not yet overwritten.
    pub(super) fn bcast_in(&mut self, team: Team<'_>, data: &Buffer, root: usize) {
        let tree = Binomial::new(team, root);
        match choose_among(team.size, Profile::new(Kind::Bcast, data.len())) {
            Messages::ScatterAllgather => self.bcast_by_scatter(tree, data),
            Messages::Binomial => self.descend(tree, |_| data.clone()),
            other => unreachable!("{other:?} is no algorithm for a broadcast"),
        }
    }

    fn bcast_by_scatter(&mut self, tree: Binomial<'_>, data: &Buffer) {
        let team = tree.team;
        // Ranks may lay the data out differently, so only its packed bytes can be cut alike.
        let packed = Packed::of(data).unwrap_or_else(|| self.scratch(data.len()));
        if tree.me == 0 {
            self.copy(data.clone(), packed);
        }
        let shares = |positions| packed.slice(share(packed.len, team.size, positions)).into();
        self.descend(tree, shares);
        self.wait();
        self.double_up(Team { me: tree.me, ..team }, |position| tree.member(position), Some(0), shares);
        if tree.me != 0 {
            self.copy(packed, data.clone());
        }
    }

    /// Passes each subtree its `part` down from the root.
    pub(super) fn descend(&mut self, tree: Binomial<'_>, part: impl Fn(Range<usize>) -> Buffer) {
        if let Some(parent) = tree.parent() {
            self.receive(parent, part(tree.subtree(tree.me)));
            self.wait();
        }
        for child in tree.children() {
            self.send(tree.member(child), part(tree.subtree(child)));
        }
    }
}
