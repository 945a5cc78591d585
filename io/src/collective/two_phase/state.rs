//! One rank's state in a two-phase access.

use std::ops::Range;

use crate::Storage;
use crate::access::Access;
use crate::collective::buffers::{Buffers, Slot};
use crate::collective::plan::{Aggregation, Plan, overlap};
use crate::collective::team::Team;

/// Stands for no offset, or no error.
pub const NONE: u64 = u64::MAX;

pub struct Round {
    pub number: usize,
    /// The lowest offset that any rank has yet to move.
    pub first: u64,
    pub offsets: Range<u64>,
}

/// An aggregator's chunk in one round, and its buffer.
pub struct Assignment<'a> {
    pub chunk: Range<u64>,
    pub slot: Slot<'a>,
}

impl Assignment<'_> {
    pub fn indices(&self, offsets: Range<u64>) -> Range<usize> {
        assert!(
            self.chunk.start <= offsets.start && offsets.end <= self.chunk.end,
            "the run is in the chunk"
        );
        (offsets.start - self.chunk.start) as usize..(offsets.end - self.chunk.start) as usize
    }
}

pub struct TwoPhase<'a, T> {
    pub team: &'a T,
    pub storage: &'a Storage,
    pub aggregation: &'a Aggregation,
    pub plan: &'a Plan,
    pub buffers: &'a Buffers,
    pub access: Access<'a>,
    /// The positions that this rank moves in two phases.
    pub positions: Range<u64>,
    /// Its index among the aggregators.
    pub index: Option<usize>,
    /// Where the file has ended or failed, and with which `errno`.
    pub stop: u64,
    pub errno: u64,
}

impl<'a, T: Team> TwoPhase<'a, T> {
    pub fn new(
        team: &'a T,
        storage: &'a Storage,
        aggregation: &'a Aggregation,
        plan: &'a Plan,
        buffers: &'a Buffers,
        access: Access<'a>,
    ) -> Self {
        let goes_straight = plan.spans[team.rank()].is_empty();
        let positions = if goes_straight { 0..0 } else { access.positions() };
        let index = aggregation.aggregators.iter().position(|&rank| rank == team.rank());
        Self { team, storage, aggregation, plan, buffers, access, positions, index, stop: NONE, errno: NONE }
    }

    /// This rank's part as an aggregator, if any rank may want some of its chunk.
    pub fn assignment(&self, round: &Round) -> Option<Assignment<'a>> {
        self.assignment_of(round, self.index?).filter(|assignment| !self.wanted(round, assignment).is_empty())
    }

    /// `None` if the aggregator with this `index` is not near.
    pub fn assignment_of(&self, round: &Round, index: usize) -> Option<Assignment<'a>> {
        let slot = self.buffers.slot(index, round.number)?;
        Some(Assignment { chunk: self.aggregation.chunk_of(&round.offsets, index), slot })
    }

    pub fn wanted(&self, round: &Round, assignment: &Assignment<'_>) -> Range<u64> {
        overlap(&assignment.chunk, &(round.first..self.plan.span.end))
    }
}
