//! An access that goes straight to the file.
//!
//! Data with gaps in memory is staged piece by piece. Where the view has gaps, a write [scatters](Scatter), and a
//! read *sieves*: it reads runs that lie close in one call, gaps and all, and picks them out.

use std::ops::Range;

use crate::scatter::Scatter;
use crate::view::len;
use crate::{Access, Direction, Outcome, Storage, View};

impl Storage {
    /// Makes `access` with no help from other ranks.
    pub fn access(&self, access: Access<'_>) -> Outcome {
        let Access { direction, view, position, data } = access;
        if let Some(memory) = data.as_contiguous() {
            // SAFETY: the access vouches for its data.
            return unsafe { self.access_packed(direction, view, access.positions(), memory) };
        }
        let piece = self.geometry.file_system.stage().min(data.len());
        let (mut stage, mut outcome) = (Vec::<u8>::with_capacity(piece), Outcome::default());
        while outcome.len < data.len() {
            let (done, stage) = (outcome.len, stage.as_mut_ptr());
            let (start, len) = (position + done as u64, piece.min(data.len() - done));
            // SAFETY: the piece lies within the data, and fits the stage.
            let step = unsafe {
                if direction == Direction::Write {
                    data.pack(done, stage, len);
                }
                let step = self.access_packed(direction, view, start..start + len as u64, stage);
                if direction == Direction::Read {
                    data.unpack(done, stage, step.len);
                }
                step
            };
            if !outcome.add(step, len) {
                break;
            }
        }
        outcome
    }

    /// # Safety
    /// `memory` must be valid for the bytes at `positions`, and writable for a read.
    unsafe fn access_packed(
        &self,
        direction: Direction,
        view: &View,
        positions: Range<u64>,
        memory: *mut u8,
    ) -> Outcome {
        if positions.is_empty() {
            return Outcome::default();
        }
        // SAFETY: the caller's promise.
        unsafe {
            match (view.as_run(positions.clone()), direction) {
                (Some(offset), _) => self.transfer(direction, offset, memory, len(&positions)),
                (None, Direction::Write) => self.write_runs(view, positions, memory),
                (None, Direction::Read) => self.read_runs(view, positions, memory),
            }
        }
    }

    /// # Safety
    /// As for `access_packed`.
    unsafe fn write_runs(&self, view: &View, positions: Range<u64>, memory: *mut u8) -> Outcome {
        // SAFETY: the caller's promise.
        let mut scatter = unsafe { Scatter::new(self, memory) };
        if view.is_ascending() {
            scatter.expect(view.span(positions.clone()), view.count_runs(positions.clone()));
        }
        // A walk cannot be left, so it goes in pieces.
        let piece = self.geometry.file_system.stage();
        for start in positions.clone().step_by(piece) {
            view.for_each_run(start..positions.end.min(start + piece as u64), |run| scatter.push(run));
            if scatter.has_failed() {
                break;
            }
        }
        scatter.finish().0
    }

    /// # Safety
    /// As for `access_packed`.
    unsafe fn read_runs(&self, view: &View, positions: Range<u64>, memory: *mut u8) -> Outcome {
        let (reach, mut sieve, mut outcome) =
            (self.geometry.file_system.stage() as u64, Vec::new(), Outcome::default());
        while outcome.len < len(&positions) {
            let (start, memory) = (positions.start + outcome.len as u64, memory.wrapping_add(outcome.len));
            let mut piece = start..positions.end.min(start + reach);
            let mut is_sieved = false;
            if view.is_ascending() {
                piece.end = view.search(piece.clone(), view.offset(start) + reach);
                let calls_saved = view.count_runs(piece.clone()) - 1;
                is_sieved =
                    len(&view.span(piece.clone())) <= calls_saved * 2 * self.geometry.file_system.call_cost();
            }
            // SAFETY: the caller's promise.
            let step = unsafe {
                if is_sieved {
                    self.sieve(view, piece.clone(), memory, &mut sieve)
                } else {
                    self.read_each(view, piece.clone(), memory)
                }
            };
            if !outcome.add(step, len(&piece)) {
                break;
            }
        }
        outcome
    }

    /// # Safety
    /// As for `access_packed`, and the view ascends.
    unsafe fn sieve(
        &self,
        view: &View,
        positions: Range<u64>,
        memory: *mut u8,
        sieve: &mut Vec<u8>,
    ) -> Outcome {
        let span = view.span(positions.clone());
        sieve.reserve(len(&span));
        // SAFETY: the span fits the sieve, and only what was read into it is picked out.
        unsafe {
            let read = self.transfer(Direction::Read, span.start, sieve.as_mut_ptr(), len(&span));
            let found = len(&(positions.start..view.search(positions.clone(), span.start + read.len as u64)));
            view.of_image(sieve.as_mut_ptr(), span.start).pack(positions.start as usize, memory, found);
            Outcome { len: found, error: read.error }
        }
    }

    /// # Safety
    /// As for `access_packed`.
    unsafe fn read_each(&self, view: &View, positions: Range<u64>, memory: *mut u8) -> Outcome {
        let (mut outcome, mut goes_on) = (Outcome::default(), true);
        view.for_each_run(positions, |run| {
            if goes_on {
                // SAFETY: the caller's promise.
                let read =
                    unsafe { self.transfer(Direction::Read, run.start, memory.add(outcome.len), len(&run)) };
                goes_on = outcome.add(read, len(&run));
            }
        });
        outcome
    }
}
