//! Allgather.

use std::ops::Range;

use halyard_datatype::Buffer;

use super::Planner;
use crate::choose::{Messages, Profile};
use crate::members::Team;
use crate::schedule::Step;
use crate::{Blocks, Kind};

impl Planner<'_> {
    pub(super) fn allgather(&mut self, own: Option<&Buffer>, all: Blocks<'_>) {
        let (group, (team, _)) = (self.group, self.by_host(0));
        let largest =
            all.regular_len().or_else(|| (0..group.size).map(|rank| all.len_of(rank)).max()).unwrap_or(0);
        let mean = all.regular_len().unwrap_or_else(|| all.irregular_len() / group.size);
        let algorithm = self.choose(Profile { largest, ..Profile::new(Kind::Allgather, mean) });
        if algorithm == Messages::Linear {
            return self.allgather_directly(own, all);
        }
        self.place_own(own, all.get(group.me));
        match algorithm {
            Messages::Ring => self.ring(team, |index| all.get(team.member(index))),
            _ => self.allgather_packed(algorithm, all),
        }
    }

    fn allgather_directly(&mut self, own: Option<&Buffer>, all: Blocks<'_>) {
        let (group, home) = (self.group, all.get(self.group.me));
        // Whoever has room for a block waits for it, even if it turns out empty.
        let source = Some(own.unwrap_or(&home)).filter(|it| !(it.is_empty() && home.is_empty()));
        for distance in 1..group.size {
            if let Some(data) = source {
                self.push(Step::Send { to: group.ahead(distance), tag: self.tag, data: data.clone() });
            }
            self.receive_block(group.behind(distance), all.get(group.behind(distance)));
        }
        self.place_own(own, home);
    }

    /// Runs an `algorithm` that sends several blocks in one message, on a packed copy if they do not lie that way.
    fn allgather_packed(&mut self, algorithm: Messages, all: Blocks<'_>) {
        let (team, _) = self.by_host(0);
        if let Some(packed) = all.packed().filter(|_| self.groups.is_none_or(|groups| groups.in_rank_order)) {
            return self.allgather_spans(algorithm, |indices| packed.blocks(indices, all.len_of(0)).into());
        }
        let mut bounds = vec![0_usize];
        (0..team.size)
            .for_each(|index| bounds.push(bounds[index].saturating_add(all.len_of(team.member(index)))));
        let staged = self.scratch(bounds[team.size]);
        let span =
            |indices: Range<usize>| Buffer::from(staged.slice(bounds[indices.start]..bounds[indices.end]));
        self.copy(all.get(self.group.me), span(team.me..team.me + 1));
        self.allgather_spans(algorithm, span);
        for index in (1..team.size).map(|distance| team.ahead(distance)) {
            self.copy(span(index..index + 1), all.get(team.member(index)));
        }
    }

    fn place_own(&mut self, own: Option<&Buffer>, block: Buffer) {
        if let Some(own) = own {
            self.copy(own.clone(), block);
        }
    }

    /// Completes an array whose blocks lie in the order of [`by_host`](Self::by_host).
    fn allgather_spans(&mut self, algorithm: Messages, span: impl Fn(Range<usize>) -> Buffer) {
        let group = self.group;
        let Some(groups) = self.groups.filter(|_| algorithm == Messages::Leaders) else {
            return self.double_up(group, |index| index, None, span);
        };
        let levels = groups.levels(0);
        let block = |rank| span(groups.place(rank)..groups.place(rank) + 1);
        match levels.leaders {
            Some(leaders) => {
                self.receive_each((1..levels.node.size).map(|index| levels.node.member(index)), block);
                self.wait();
                self.double_up(
                    leaders,
                    |index| leaders.member(index),
                    None,
                    |range| span(groups.span(range)),
                );
            }
            None => self.send(levels.node.member(0), block(group.me)),
        }
        self.wait();
        self.bcast_in(levels.node, &span(0..group.size), 0);
    }

    /// Bruck's allgather without the rotation: each round doubles the run of blocks that starts at the
    /// caller's own. A run that wraps around takes two messages. Index `full` has everything already.
    pub(super) fn double_up(
        &mut self,
        team: Team<'_>,
        member: impl Fn(usize) -> usize,
        full: Option<usize>,
        span: impl Fn(Range<usize>) -> Buffer,
    ) {
        for distance in team.doublings() {
            let count = distance.min(team.size - distance);
            let run = |first: usize| {
                [first..team.size.min(first + count), 0..(first + count).saturating_sub(team.size)]
            };
            let (to, from) = (team.behind(distance), team.ahead(distance));
            if full != Some(to) {
                run(team.me).into_iter().for_each(|part| self.send(member(to), span(part)));
            }
            if full != Some(team.me) {
                run(from).into_iter().for_each(|part| self.receive(member(from), span(part)));
            }
            self.wait();
        }
    }

    /// Each rank passes on to the next the block it got last, starting with its own.
    pub(super) fn ring(&mut self, team: Team<'_>, block: impl Fn(usize) -> Buffer) {
        for distance in 1..team.size {
            self.send(team.member(team.ahead(1)), block(team.behind(distance - 1)));
            self.receive(team.member(team.behind(1)), block(team.behind(distance)));
            self.wait();
        }
    }
}
