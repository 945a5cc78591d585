//! Moving the ranks' data to or from the aggregators' buffers, in one round.
//!
//! A rank copies to and from the buffers of its own host itself, through its view, so no offsets travel there. To
//! an aggregator elsewhere it sends a request.

use std::mem::MaybeUninit;
use std::ops::Range;

use halyard_datatype::internal::copy_bytes;
use halyard_datatype::internal::strides::{self, Stride};
use zerocopy::{FromBytes, IntoBytes};

use super::state::{Assignment, NONE, Round, TwoPhase};
use crate::collective::coverage::Marker;
use crate::collective::plan::overlap;
use crate::collective::{Tag, Team};
use crate::view::len;
use crate::{Access, Direction};

/// Bytes staged at a time between data with gaps and a buffer: little enough for the first-level cache.
const STAGE: usize = 16 << 10;

impl<T: Team> TwoPhase<'_, T> {
    /// Whether `rank` may have data in `chunk`, judging by its span alone.
    fn may_access(&self, round: &Round, rank: usize, chunk: &Range<u64>) -> bool {
        !overlap(&overlap(chunk, &(round.first..NONE)), &self.plan.spans[rank]).is_empty()
    }

    /// Moves every rank's data to or from the buffers.
    pub(super) fn exchange(&self, round: &Round) -> Result<(), T::Error> {
        let (me, aggregators) = (self.team.rank(), &self.aggregation.aggregators);
        let (mut sends, mut replies) = (Vec::new(), Vec::new());
        // Ranks begin at different buffers, so that they seldom want the same cache line.
        for index in rotated(aggregators.len(), self.index.unwrap_or(me)) {
            let chunk = self.aggregation.chunk_of(&round.offsets, index);
            if !self.may_access(round, me, &chunk) {
                continue;
            }
            let positions =
                self.access.view.within(self.positions.clone(), chunk.start..chunk.end.min(self.limit()));
            if let Some(assignment) = self.assignment_of(round, index) {
                self.copy(&assignment, positions);
                continue;
            }
            let (aggregator, (lengths, request)) = (aggregators[index], self.request(positions.clone()));
            sends.push(self.team.send(aggregator, Tag::Length, lengths.as_bytes().into()));
            if !positions.is_empty() {
                if self.access.direction == Direction::Read {
                    replies
                        .push((self.team.receive(aggregator, Tag::Reply, len(&positions)), positions.start));
                }
                sends.push(self.team.send(aggregator, Tag::Request, request));
            }
        }
        if let Some(assignment) = self.assignment(round) {
            let is_client = |&rank: &usize| {
                !self.buffers.is_near(rank) && self.may_access(round, rank, &assignment.chunk)
            };
            rotated(self.plan.spans.len(), me)
                .filter(is_client)
                .try_for_each(|rank| self.serve(&assignment, rank))?;
        }
        for (reply, position) in replies {
            let bytes = self.team.finish(reply)?;
            // SAFETY: the access vouches for its data, which has these positions.
            unsafe { self.access.data.unpack(self.index_of(position), bytes.as_ptr(), bytes.len()) };
        }
        sends.into_iter().try_for_each(|send| self.team.finish(send).map(drop))
    }

    /// The offset that a read does not pass. A write's failure is not known to all until the next allreduce.
    fn limit(&self) -> u64 {
        if self.access.direction == Direction::Read { self.stop } else { NONE }
    }

    fn index_of(&self, position: u64) -> usize {
        (position - self.access.position) as usize
    }

    /// Moves the data at `positions` to or from a buffer that is near.
    fn copy(&self, assignment: &Assignment<'_>, positions: Range<u64>) {
        let Access { direction, view, data, .. } = self.access;
        if positions.is_empty() {
            return;
        }
        let (at, len) = (positions.start as usize, len(&positions));
        // SAFETY: the positions lie in the chunk, and the access vouches for its data.
        unsafe {
            let image = view.of_image(assignment.slot.image, assignment.chunk.start);
            let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
            let step = if data.as_contiguous().is_some() { len } else { STAGE };
            for done in (0..len).step_by(step) {
                let (index, len) = (self.index_of(positions.start) + done, step.min(len - done));
                let stage = stage.as_mut_ptr().cast();
                match (direction, data.as_contiguous()) {
                    (Direction::Write, Some(memory)) => image.unpack(at + done, memory.add(index), len),
                    (Direction::Read, Some(memory)) => image.pack(at + done, memory.add(index), len),
                    (Direction::Write, None) => {
                        data.pack(index, stage, len);
                        image.unpack(at + done, stage, len);
                    }
                    (Direction::Read, None) => {
                        image.pack(at + done, stage, len);
                        data.unpack(index, stage, len);
                    }
                }
            }
        }
        if direction == Direction::Write {
            let mut marker = Marker::new(assignment.slot.coverage, self.plan.alignment);
            view.for_each_run(positions, |run| marker.mark(assignment.indices(run)));
        }
    }

    /// The number of strides and of bytes in the request for `positions`, and the request.
    fn request(&self, positions: Range<u64>) -> ([usize; 2], Vec<u8>) {
        if positions.is_empty() {
            return Default::default();
        }
        let strides = self.access.view.strides(positions.clone());
        let mut request = strides.as_bytes().to_vec();
        if self.access.direction == Direction::Write {
            let (start, len) = (request.len(), len(&positions));
            request.resize(start + len, 0);
            // SAFETY: the access vouches for its data, which has these positions, and they fit the request.
            unsafe {
                self.access.data.pack(self.index_of(positions.start), request.as_mut_ptr().add(start), len)
            };
        }
        ([strides.len(), request.len()], request)
    }

    /// Serves one request at a time, so that memory does not grow with the ranks.
    fn serve(&self, assignment: &Assignment<'_>, rank: usize) -> Result<(), T::Error> {
        let receive = |tag, len| self.team.finish(self.team.receive(rank, tag, len));
        let lengths = receive(Tag::Length, size_of::<[usize; 2]>())?;
        let [count, request_len] = <[usize; 2]>::read_from_bytes(&lengths).expect("the size is right");
        if count == 0 {
            return Ok(());
        }
        let request = receive(Tag::Request, request_len)?;
        let (strides, mut data) = <[Stride]>::ref_from_prefix_with_elems(&request, count).expect("they fit");
        let runs =
            strides::runs(strides).map(|(offset, len)| assignment.indices(offset..offset + len as u64));
        if self.access.direction == Direction::Write {
            let mut marker = Marker::new(assignment.slot.coverage, self.plan.alignment);
            for run in runs {
                let bytes = data.split_off(..run.len()).expect("the request has data for its runs");
                // SAFETY: the run lies in the buffer.
                unsafe { copy_bytes(bytes.as_ptr(), assignment.slot.image.add(run.start), run.len()) };
                marker.mark(run);
            }
            return Ok(());
        }
        let mut reply = vec![0; strides::len(strides)];
        let mut room = &mut reply[..];
        for run in runs {
            let bytes = room.split_off_mut(..run.len()).expect("the reply has room for the runs");
            // SAFETY: the run lies in the buffer.
            unsafe { copy_bytes(assignment.slot.image.add(run.start), bytes.as_mut_ptr(), run.len()) };
        }
        self.team.finish(self.team.send(rank, Tag::Reply, reply)).map(drop)
    }
}

/// The numbers below `len`, from `first` round the ring.
fn rotated(len: usize, first: usize) -> impl Iterator<Item = usize> {
    (0..len).map(move |step| (first + step) % len)
}
