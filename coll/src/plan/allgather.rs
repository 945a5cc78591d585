//! Allgather.

use std::ops::Range;

use halyard_datatype::Buffer;

use super::{FEW_RANKS, Planner};
use crate::Blocks;
use crate::members::Team;
use crate::schedule::Step;

/// Blocks of this many bytes go round a ring, which needs no temporary and crosses each link once.
const LARGE_BLOCK: usize = 32 << 10;

/// A ring is as slow as its largest block, which may be this many times the mean.
const MAX_SKEW: usize = 4;

impl Planner<'_> {
    pub(super) fn allgather(&mut self, own: Option<&Buffer>, all: Blocks<'_>) {
        let group = self.group;
        let home = all.get(group.me);
        if group.size <= FEW_RANKS && self.cells.is_none() {
            // Whoever has room for a block waits for it, even if it turns out empty.
            let source = Some(own.unwrap_or(&home)).filter(|it| !(it.is_empty() && home.is_empty()));
            for distance in 1..group.size {
                if let Some(data) = source {
                    self.push(Step::Send { to: group.ahead(distance), tag: self.tag, data: data.clone() });
                }
                self.receive_block(group.behind(distance), all.get(group.behind(distance)));
            }
            return self.place_own(own, home);
        }
        self.place_own(own, home.clone());
        let (team, _) = self.by_host(0);
        let largest =
            all.regular_len().or_else(|| (0..group.size).map(|rank| all.len_of(rank)).max()).unwrap_or(0);
        let mean = all.regular_len().unwrap_or_else(|| all.irregular_len() / group.size);
        if mean >= LARGE_BLOCK && largest / MAX_SKEW <= mean {
            return self.ring(team, |index| all.get(team.member(index)));
        }
        if let Some(packed) = all.packed().filter(|_| self.cells.is_none_or(|cells| cells.in_rank_order)) {
            return self.allgather_spans(|indices| packed.blocks(indices, mean).into());
        }
        let mut bounds = vec![0_usize];
        (0..team.size)
            .for_each(|index| bounds.push(bounds[index].saturating_add(all.len_of(team.member(index)))));
        let staged = self.scratch(bounds[team.size]);
        let span =
            |indices: Range<usize>| Buffer::from(staged.slice(bounds[indices.start]..bounds[indices.end]));
        self.copy(home, span(team.me..team.me + 1));
        self.allgather_spans(span);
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
    fn allgather_spans(&mut self, span: impl Fn(Range<usize>) -> Buffer) {
        let group = self.group;
        let Some(cells) = self.cells else { return self.double_up(group, |index| index, None, span) };
        let levels = cells.levels(0);
        let block = |rank| span(cells.place(rank)..cells.place(rank) + 1);
        match levels.speakers {
            Some(leaders) => {
                self.receive_each((1..levels.cell.size).map(|index| levels.cell.member(index)), block);
                self.wait();
                self.double_up(leaders, |index| leaders.member(index), None, |range| span(cells.span(range)));
            }
            None => self.send(levels.cell.member(0), block(group.me)),
        }
        self.wait();
        self.bcast_in(levels.cell, &span(0..group.size), 0);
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
