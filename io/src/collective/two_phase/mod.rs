//! The rounds of a two-phase access. In each, every aggregator has one chunk of the file in a buffer.
//!
//! ```text
//! write:  every rank fills the buffers ──> meet ──> aggregators write what was filled
//! read:   aggregators read their chunks ──> meet ──> every rank empties the buffers
//! ```
//!
//! At the meeting the ranks learn where the next round begins, so stretches of the file that nobody wants cost
//! nothing.

mod exchange;

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use halyard_datatype::move_bytes;

use super::buffers::{Buffers, Slot};
use super::coverage::take_runs;
use super::plan::overlap;
use super::{Aggregation, Plan, Team};
use crate::scatter::Scatter;
use crate::view::len;
use crate::{Access, Direction, Outcome, Storage};

/// For an offset or an error that there is none of.
const NONE: u64 = u64::MAX;

struct Round {
    number: usize,
    /// The lowest offset that any rank has yet to move.
    first: u64,
    offsets: Range<u64>,
}

/// An aggregator's chunk in one round, and its buffer.
struct Duty<'a> {
    chunk: Range<u64>,
    slot: Slot<'a>,
}

impl Duty<'_> {
    fn indices(&self, offsets: Range<u64>) -> Range<usize> {
        assert!(
            self.chunk.start <= offsets.start && offsets.end <= self.chunk.end,
            "the run is in the chunk"
        );
        (offsets.start - self.chunk.start) as usize..(offsets.end - self.chunk.start) as usize
    }
}

pub(super) struct TwoPhase<'a, T> {
    team: &'a T,
    storage: &'a Storage,
    aggregation: &'a Aggregation,
    plan: &'a Plan,
    buffers: &'a Buffers,
    access: Access<'a>,
    /// Those that this rank moves here.
    positions: Range<u64>,
    /// Its index among the aggregators.
    index: Option<usize>,
    /// Where the file has ended or failed, and with which `errno`.
    stop: u64,
    errno: u64,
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

    pub fn run(mut self) -> Result<Outcome, T::Error> {
        let first = Some(self.round(0, self.plan.span.start));
        match self.access.direction {
            Direction::Write => self.write(first)?,
            Direction::Read => self.read(first)?,
        }
        let moved = self.access.view.within(self.positions.clone(), 0..self.stop);
        let error = (self.errno != NONE).then(|| io::Error::from_raw_os_error(self.errno as i32));
        Ok(Outcome { len: len(&moved), error })
    }

    fn round(&self, number: usize, first: u64) -> Round {
        Round { number, first, offsets: self.aggregation.round(first) }
    }

    fn write(&mut self, mut next: Option<Round>) -> Result<(), T::Error> {
        // Writers of one file take turns. So every other one fills the next buffers first, while the rest write.
        let writes_late = self.index.is_some_and(|index| index % 2 == 1);
        let mut filled = None;
        while let Some(round) = next {
            self.exchange(&round)?;
            self.write_out(filled.take());
            next = self.meet(&round)?;
            filled = Some(round);
            if !writes_late {
                self.write_out(filled.take());
            }
        }
        self.write_out(filled);
        [self.stop, self.errno] = self.team.least([self.stop, self.errno])?;
        Ok(())
    }

    fn read(&mut self, mut next: Option<Round>) -> Result<(), T::Error> {
        while let Some(round) = next {
            self.read_in(&round);
            next = self.meet(&round)?;
            self.exchange(&round)?;
        }
        Ok(())
    }

    /// Waits for all, and returns the round after this one, unless the access has ended or stopped.
    fn meet(&mut self, round: &Round) -> Result<Option<Round>, T::Error> {
        let rest = self.access.view.within(self.positions.clone(), round.offsets.end..NONE);
        let mut next = if rest.is_empty() { NONE } else { self.access.view.offset(rest.start) };
        // The team's messages need not order this host's stores to the buffers.
        fence(SeqCst);
        [next, self.stop, self.errno] = self.team.least([next, self.stop, self.errno])?;
        fence(SeqCst);
        Ok((next != NONE && self.stop == NONE).then(|| self.round(round.number + 1, next)))
    }

    fn stop_at(&mut self, offset: u64, error: Option<io::Error>) {
        self.stop = offset;
        self.errno = error.map_or(NONE, |it| it.raw_os_error().unwrap_or(libc::EIO) as u64);
    }

    /// This rank's part as an aggregator, if any rank may want some of its chunk.
    fn duty(&self, round: &Round) -> Option<Duty<'a>> {
        self.duty_of(round, self.index?).filter(|duty| !self.wanted(round, duty).is_empty())
    }

    /// `None` if the aggregator with this `index` is not near.
    fn duty_of(&self, round: &Round, index: usize) -> Option<Duty<'a>> {
        let slot = self.buffers.slot(index, round.number)?;
        Some(Duty { chunk: self.aggregation.chunk_of(&round.offsets, index), slot })
    }

    fn wanted(&self, round: &Round, duty: &Duty<'_>) -> Range<u64> {
        overlap(&duty.chunk, &(round.first..self.plan.span.end))
    }

    fn read_in(&mut self, round: &Round) {
        let Some(duty) = self.duty(round) else { return };
        let wanted = self.wanted(round, &duty);
        let image = duty.slot.image.wrapping_add(duty.indices(wanted.clone()).start);
        // SAFETY: the bytes lie in the buffer, which everybody left before the last meeting.
        let read = unsafe { self.storage.transfer(Direction::Read, wanted.start, image, len(&wanted)) };
        if read.len < len(&wanted) {
            self.stop_at(wanted.start + read.len as u64, read.error);
        }
    }

    /// Writes the bytes of a buffer that are marked. Those behind a hole move up first, to lie in a row.
    fn write_out(&mut self, round: Option<Round>) {
        let Some(round) = round.filter(|_| self.stop == NONE) else { return };
        let Some(duty) = self.duty(&round) else { return };
        let (indices, mut packed) = (duty.indices(self.wanted(&round, &duty)), 0);
        let row = duty.slot.image.wrapping_add(indices.start);
        // SAFETY: each run is moved to the row before it is pushed, and later ones go behind it.
        let mut scatter = unsafe { Scatter::new(self.storage, row) };
        take_runs(duty.slot.coverage, self.plan.alignment, indices.clone(), |run| {
            if run.start != indices.start + packed {
                // SAFETY: both ranges lie in the buffer, which nobody else uses until the next meeting.
                unsafe { move_bytes(duty.slot.image.add(run.start), row.add(packed), run.len()) };
            }
            packed += run.len();
            scatter.push(duty.chunk.start + run.start as u64..duty.chunk.start + run.end as u64);
        });
        let (outcome, reached) = scatter.finish();
        if outcome.error.is_some() {
            self.stop_at(reached, outcome.error);
        }
    }
}
