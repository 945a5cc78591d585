//! Reduce, allreduce and reduce-scatter. Every algorithm here evaluates the same [`Tree`].

use std::ops::Range;

use super::{Planner, choose_among};
use crate::choose::{Messages, Profile};
use crate::data::share;
use crate::members::Team;
use crate::tree::Tree;
use crate::{Array, Collective, Kind, Operator, Reduction};

/// A result in the making.
struct Partial<'d> {
    operator: Operator<'d>,
    /// What the caller has combined so far: its input, and after the first merge `out`.
    held: Array<'d>,
    out: Array<'d>,
    spare: Option<Array<'d>>,
}

impl<'d> Partial<'d> {
    fn new(reduction: &Reduction<'d>) -> Self {
        let Reduction { input, output, operator } = *reduction;
        Self { operator, held: input, out: input.at(output), spare: None }
    }
}

impl Planner<'_> {
    pub(super) fn reduce(&mut self, reduction: &Reduction<'_>, root: usize) {
        if self.choose(Profile::reduction(Kind::Reduce, reduction)) != Messages::Leaders {
            return self.reduce_in(self.group, reduction, root);
        }
        let levels = self.levels(root);
        let Some(leaders) = levels.leaders else {
            return self.reduce_in(levels.node, reduction, levels.leader);
        };
        let input = reduction.input;
        let output = if self.group.me == root { reduction.output } else { self.scratch_like(input).base };
        self.reduce_in(levels.node, &Reduction { output, ..*reduction }, levels.leader);
        self.reduce_in(leaders, &Reduction { input: input.at(output), output, ..*reduction }, levels.root);
    }

    pub(super) fn allreduce(&mut self, reduction: &Reduction<'_>) {
        if self.choose(Profile::reduction(Kind::Allreduce, reduction)) != Messages::Leaders {
            return self.allreduce_in(self.group, reduction);
        }
        let levels = self.levels(0);
        let result = reduction.input.at(reduction.output);
        self.in_node(Kind::Reduce, Collective::Reduce(reduction, 0), |planner| {
            planner.reduce_in(levels.node, reduction, 0)
        });
        if let Some(leaders) = levels.leaders {
            self.allreduce_in(leaders, &Reduction { input: result, ..*reduction });
        }
        self.wait();
        self.bcast_in_node(levels.node, &result.into(), 0);
    }

    pub(super) fn reduce_scatter(&mut self, reduction: &Reduction<'_>, bounds: &[usize]) {
        let (group, input) = (self.group, reduction.input);
        let own = input.slice(bounds[group.me]..bounds[group.me + 1]);
        let result = own.at(reduction.output);
        let largest = bounds.windows(2).map(|part| part[1] - part[0]).max().unwrap_or(0);
        let mean = Profile::new(Kind::ReduceScatter, input.len() / group.size);
        if self.choose(Profile { largest: largest * input.datatype.size(), ..mean }) == Messages::Allreduce {
            let whole = self.scratch_like(input);
            self.allreduce(&Reduction { output: whole.base, ..*reduction });
            return self.copy(whole.slice(bounds[group.me]..bounds[group.me + 1]), result);
        }
        // In place, the result overwrites parts that are still to be sent or read.
        let out = if reduction.output == input.base { self.scratch_like(own) } else { result };
        self.reduce_parts(group, reduction, |rank| bounds[rank]..bounds[rank + 1], out);
        self.place(out, result);
    }

    /// Only the root's output is used. Its result is there once the steps so far are taken.
    fn reduce_in(&mut self, team: Team<'_>, reduction: &Reduction<'_>, root: usize) {
        if choose_among(team.size, Profile::reduction(Kind::Reduce, reduction)) == Messages::Binomial {
            return self.reduce_by_tree(team, reduction, root);
        }
        let output = if team.me == root { reduction.output } else { self.scratch_like(reduction.input).base };
        self.reduce_by_halves(team, &Reduction { output, ..*reduction }, Some(root), true);
    }

    pub(super) fn allreduce_in(&mut self, team: Team<'_>, reduction: &Reduction<'_>) {
        match choose_among(team.size, Profile::reduction(Kind::Allreduce, reduction)) {
            Messages::ReduceScatterRing => self.allreduce_by_ring(team, reduction),
            Messages::Rabenseifner => self.reduce_by_halves(team, reduction, None, true),
            Messages::RecursiveDoubling => self.reduce_by_halves(team, reduction, None, false),
            other => unreachable!("{other:?} is no algorithm for an allreduce"),
        }
    }

    fn allreduce_by_ring(&mut self, team: Team<'_>, reduction: &Reduction<'_>) {
        let result = reduction.input.at(reduction.output);
        let part = |index: usize| share(result.count, team.size, index..index + 1);
        self.reduce_parts(team, reduction, part, result.slice(part(team.me)));
        self.ring(team, |index| result.slice(part(index)).into());
    }

    /// Combines these elements of what the caller holds with those that `from` sends.
    fn merge(&mut self, partial: &mut Partial<'_>, elements: Range<usize>, from: usize, is_low: bool) {
        let (held, out) = (partial.held.slice(elements.clone()), partial.out.slice(elements));
        // A user's operation overwrites its right operand, which must not be the caller's input.
        let may_land_in_out =
            held.base != out.base && (is_low || matches!(partial.operator, Operator::Predefined(..)));
        let theirs = if may_land_in_out {
            out
        } else {
            partial.spare.get_or_insert_with(|| self.scratch_like(out)).slice(0..out.count)
        };
        self.receive(from, theirs);
        self.wait();
        let (low, high) = if is_low { (held, theirs) } else { (theirs, held) };
        self.combine(partial.operator, low, high, out);
        partial.held = partial.out;
    }

    fn reduce_by_tree(&mut self, team: Team<'_>, reduction: &Reduction<'_>, root: usize) {
        let holder = |ranks: Range<usize>| if ranks.contains(&root) { root } else { ranks.start };
        let mut partial = Partial::new(reduction);
        for (level, (own, sibling)) in Tree::new(team.size).path_to_root(team.me).enumerate() {
            let (is_low, other) = (own.start < sibling.start, holder(sibling));
            if other == root || team.me != root && !is_low {
                return self.send(team.member(other), partial.held);
            }
            if level == 0 && team.me != root {
                partial.out = self.scratch_like(reduction.input);
            }
            self.merge(&mut partial, 0..reduction.input.count, team.member(other), is_low);
        }
        self.place(partial.held, partial.out);
    }

    /// Recursive doubling. With `splits` it is Rabenseifner's algorithm: partners keep half of their
    /// elements each round, and afterwards retrace their steps to put the result together.
    fn reduce_by_halves(
        &mut self,
        team: Team<'_>,
        reduction: &Reduction<'_>,
        root: Option<usize>,
        splits: bool,
    ) {
        let tree = Tree::new(team.size);
        let holder =
            |leaf| root.filter(|root| tree.leaf_of(*root) == leaf).unwrap_or(tree.ranks(leaf, 1).start);
        let leaf = tree.leaf_of(team.me);
        let twin = tree
            .ranks(leaf, 1)
            .find(|&index| index != team.me)
            .map(|index| (team.member(index), team.me < index));
        let mut partial = Partial::new(reduction);
        let (result, mut kept) = (partial.out, 0..reduction.input.count);
        match twin {
            Some((twin, _)) if holder(leaf) != team.me => {
                self.send(twin, partial.held);
                if root.is_none() {
                    self.wait();
                    self.receive(twin, result);
                }
                return self.wait();
            }
            Some((twin, is_low)) => self.merge(&mut partial, kept.clone(), twin, is_low),
            None => {}
        }
        let mut given_away = [const { 0..0 }; u32::BITS as usize];
        let levels = 0..tree.leaves.ilog2() as usize;
        for level in levels.clone() {
            let (partner, is_low) = (team.member(holder(leaf ^ 1 << level)), leaf & 1 << level == 0);
            let middle = kept.start + kept.len() / 2;
            (kept, given_away[level]) = match (splits, is_low) {
                (false, _) => (kept.clone(), kept),
                (true, true) => (kept.start..middle, middle..kept.end),
                (true, false) => (middle..kept.end, kept.start..middle),
            };
            self.send(partner, partial.held.slice(given_away[level].clone()));
            self.merge(&mut partial, kept.clone(), partner, is_low);
        }
        self.place(partial.held, result);
        for level in levels.rev().filter(|_| splits) {
            let (partner, missing) = (team.member(holder(leaf ^ 1 << level)), given_away[level].clone());
            match root.map(|root| (tree.leaf_of(root) ^ leaf) & 1 << level == 0) {
                Some(false) => return self.send(partner, result.slice(kept)),
                Some(true) => {}
                None => self.send(partner, result.slice(kept.clone())),
            }
            self.receive(partner, result.slice(missing.clone()));
            self.wait();
            kept = kept.start.min(missing.start)..kept.end.max(missing.end);
        }
        if let (Some((twin, _)), None) = (twin, root) {
            self.send(twin, result);
        }
    }

    /// Every rank sends each other its `part`, and evaluates the whole tree for its own into `out`.
    fn reduce_parts(
        &mut self,
        team: Team<'_>,
        reduction: &Reduction<'_>,
        part: impl Fn(usize) -> Range<usize>,
        out: Array<'_>,
    ) {
        let own = reduction.input.slice(part(team.me));
        if team.size == 2 {
            let (other, mut partial) =
                (1 - team.me, Partial { operator: reduction.operator, held: own, out, spare: None });
            self.send(team.member(other), reduction.input.slice(part(other)));
            return self.merge(&mut partial, 0..own.count, team.member(other), team.me == 0);
        }
        let slots: Vec<_> = (0..team.size).map(|_| self.scratch_like(own)).collect();
        for distance in 1..team.size {
            let (to, from) = (team.ahead(distance), team.behind(distance));
            self.send(team.member(to), reduction.input.slice(part(to)));
            self.receive(team.member(from), slots[from]);
            self.pace(distance - 1);
        }
        self.wait();
        let operands = Operands { operator: reduction.operator, me: team.me, own, slots: &slots };
        let result = self.evaluate(&operands, 0..team.size, out);
        self.place(result, out);
    }

    /// Plans the subtree over `ranks` into `out`, unless it is one rank. Returns where its value is.
    fn evaluate<'d>(&mut self, operands: &Operands<'d>, ranks: Range<usize>, out: Array<'d>) -> Array<'d> {
        let Operands { operator, me, own, slots } = *operands;
        if ranks.len() == 1 {
            return if ranks.start == me { own } else { slots[ranks.start] };
        }
        let middle = Tree::new(slots.len()).middle(&ranks);
        let low = self.evaluate(operands, ranks.start..middle, slots[middle - 1]);
        let high = self.evaluate(operands, middle..ranks.end, slots[ranks.end - 1]);
        self.combine(operator, low, high, out);
        out
    }
}

/// Every rank's share of one part: the caller's in its input, and the others' in their slots.
struct Operands<'d> {
    operator: Operator<'d>,
    me: usize,
    own: Array<'d>,
    slots: &'d [Array<'d>],
}
