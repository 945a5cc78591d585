//! The rounds of a two-phase access. In each, every aggregator has one chunk of the file in a buffer.
//!
//! ```text
//! write:  every rank fills the buffers ──> allreduce ──> aggregators write what was filled
//! read:   aggregators read their chunks ──> allreduce ──> every rank empties the buffers
//! ```
//!
//! Each round has one allreduce. In it the ranks learn where the next round begins, so stretches of the file that nobody wants cost
//! nothing.

mod exchange;
mod state;

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use halyard_datatype::internal::move_bytes;

pub(super) use self::state::TwoPhase;
use self::state::{NONE, Round};
use super::coverage::take_runs;
use super::team::Team;
use crate::scatter::Scatter;
use crate::view::len;
use crate::{Direction, Outcome};

impl<T: Team> TwoPhase<'_, T> {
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
        // The kernel serialises writes to one file. So every other aggregator fills the next buffers first.
        let writes_late = self.index.is_some_and(|index| index % 2 == 1);
        let mut filled = None;
        while let Some(round) = next {
            self.exchange(&round)?;
            self.write_out(filled.take());
            next = self.synchronise(&round)?;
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
            next = self.synchronise(&round)?;
            self.exchange(&round)?;
        }
        Ok(())
    }

    /// Waits for all, and returns the round after this one, unless the access has ended or stopped.
    fn synchronise(&mut self, round: &Round) -> Result<Option<Round>, T::Error> {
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

    fn read_in(&mut self, round: &Round) {
        let Some(assignment) = self.assignment(round) else { return };
        let wanted = self.wanted(round, &assignment);
        let image = assignment.slot.image.wrapping_add(assignment.indices(wanted.clone()).start);
        // SAFETY: the bytes lie in the buffer, which everybody left before the last allreduce.
        let read = unsafe { self.storage.transfer(Direction::Read, wanted.start, image, len(&wanted)) };
        if read.len < len(&wanted) {
            self.stop_at(wanted.start + read.len as u64, read.error);
        }
    }

    /// Writes the bytes of a buffer that are marked. It first compacts them, to close the holes.
    fn write_out(&mut self, round: Option<Round>) {
        let Some(round) = round.filter(|_| self.stop == NONE) else { return };
        let Some(assignment) = self.assignment(&round) else { return };
        let (indices, mut packed) = (assignment.indices(self.wanted(&round, &assignment)), 0);
        let row = assignment.slot.image.wrapping_add(indices.start);
        // SAFETY: each run is moved to the row before it is pushed, and later ones go behind it.
        let mut scatter = unsafe { Scatter::new(self.storage, row) };
        take_runs(assignment.slot.coverage, self.plan.alignment, indices.clone(), |run| {
            if run.start != indices.start + packed {
                // SAFETY: both ranges lie in the buffer, which nobody else uses until the next allreduce.
                unsafe { move_bytes(assignment.slot.image.add(run.start), row.add(packed), run.len()) };
            }
            packed += run.len();
            scatter.push(assignment.chunk.start + run.start as u64..assignment.chunk.start + run.end as u64);
        });
        let (outcome, reached) = scatter.finish();
        if outcome.error.is_some() {
            self.stop_at(reached, outcome.error);
        }
    }
}
