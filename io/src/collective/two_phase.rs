//! The rounds of a two-phase access. In each, every aggregator has one chunk of the file in a buffer.
//!
//! ```text
//! write:  every rank fills the buffers ──> meet ──> aggregators write what was filled
//! read:   aggregators read their chunks ──> meet ──> every rank empties the buffers
//! ```
//!
//! A rank copies to and from the buffers of its own host itself, through its view, so no offsets travel there. To
//! an aggregator elsewhere it sends a request. At the meeting the ranks learn where the next round begins, so
//! stretches of the file that nobody wants cost nothing.

use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use halyard_datatype::strides::{self, Stride};
use halyard_datatype::{copy_bytes, move_bytes};
use zerocopy::{FromBytes, IntoBytes};

use super::buffers::{Buffers, Slot};
use super::coverage::{Marker, take_runs};
use super::plan::overlap;
use super::{Aggregation, Plan, Tag, Team};
use crate::scatter::Scatter;
use crate::view::len;
use crate::{Access, Direction, Outcome, Storage};

/// For an offset or an error that there is none of.
const NONE: u64 = u64::MAX;
/// Bytes staged at a time between data with gaps and a buffer: little enough for the first-level cache.
const STAGE: usize = 16 << 10;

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

    /// Whether `rank` takes a turn at `chunk`, though it may find that it has nothing there.
    fn visits(&self, round: &Round, rank: usize, chunk: &Range<u64>) -> bool {
        !overlap(&overlap(chunk, &(round.first..NONE)), &self.plan.spans[rank]).is_empty()
    }

    /// Moves every rank's data to or from the buffers.
    fn exchange(&self, round: &Round) -> Result<(), T::Error> {
        let (me, aggregators) = (self.team.rank(), &self.aggregation.aggregators);
        let (mut sends, mut replies) = (Vec::new(), Vec::new());
        // Ranks begin at different buffers, so that they seldom want the same cache line.
        for index in rotated(aggregators.len(), self.index.unwrap_or(me)) {
            let chunk = self.aggregation.chunk_of(&round.offsets, index);
            if !self.visits(round, me, &chunk) {
                continue;
            }
            let positions =
                self.access.view.within(self.positions.clone(), chunk.start..chunk.end.min(self.limit()));
            if let Some(duty) = self.duty_of(round, index) {
                self.copy(&duty, positions);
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
        if let Some(duty) = self.duty(round) {
            let is_client =
                |&rank: &usize| !self.buffers.is_near(rank) && self.visits(round, rank, &duty.chunk);
            rotated(self.plan.spans.len(), me)
                .filter(is_client)
                .try_for_each(|rank| self.serve(&duty, rank))?;
        }
        for (reply, position) in replies {
            let bytes = self.team.finish(reply)?;
            // SAFETY: the access vouches for its data, which has these positions.
            unsafe { self.access.data.unpack(self.index_of(position), bytes.as_ptr(), bytes.len()) };
        }
        sends.into_iter().try_for_each(|send| self.team.finish(send).map(drop))
    }

    /// The offset that a read does not pass. A write's failure is not known to all until the next meeting.
    fn limit(&self) -> u64 {
        if self.access.direction == Direction::Read { self.stop } else { NONE }
    }

    fn index_of(&self, position: u64) -> usize {
        (position - self.access.position) as usize
    }

    /// Moves the data at `positions` to or from a buffer that is near.
    fn copy(&self, duty: &Duty<'_>, positions: Range<u64>) {
        let Access { direction, view, data, .. } = self.access;
        if positions.is_empty() {
            return;
        }
        let (at, len) = (positions.start as usize, len(&positions));
        // SAFETY: the positions lie in the chunk, and the access vouches for its data.
        unsafe {
            let image = view.of_image(duty.slot.image, duty.chunk.start);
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
            let mut marker = Marker::new(duty.slot.coverage);
            view.for_each_run(positions, |run| marker.mark(duty.indices(run)));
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
            request.resize(request.len() + len(&positions), 0);
            let room = &mut request[size_of_val(&strides[..])..];
            // SAFETY: the access vouches for its data, which has these positions, and they fit the room.
            unsafe { self.access.data.pack(self.index_of(positions.start), room.as_mut_ptr(), room.len()) };
        }
        ([strides.len(), request.len()], request)
    }

    /// Serves one request at a time, so that memory does not grow with the ranks.
    fn serve(&self, duty: &Duty<'_>, rank: usize) -> Result<(), T::Error> {
        let receive = |tag, len| self.team.finish(self.team.receive(rank, tag, len));
        let lengths = receive(Tag::Length, size_of::<[usize; 2]>())?;
        let [count, request_len] = <[usize; 2]>::read_from_bytes(&lengths).expect("the size is right");
        if count == 0 {
            return Ok(());
        }
        let request = receive(Tag::Request, request_len)?;
        let (strides, mut data) = <[Stride]>::ref_from_prefix_with_elems(&request, count).expect("they fit");
        let runs = strides::runs(strides).map(|(offset, len)| duty.indices(offset..offset + len as u64));
        if self.access.direction == Direction::Write {
            let mut marker = Marker::new(duty.slot.coverage);
            for run in runs {
                let bytes = data.split_off(..run.len()).expect("the request has data for its runs");
                // SAFETY: the run lies in the buffer.
                unsafe { copy_bytes(bytes.as_ptr(), duty.slot.image.add(run.start), run.len()) };
                marker.mark(run);
            }
            return Ok(());
        }
        let mut reply = vec![0; strides::len(strides)];
        let mut room = &mut reply[..];
        for run in runs {
            let bytes = room.split_off_mut(..run.len()).expect("the reply has room for the runs");
            // SAFETY: the run lies in the buffer.
            unsafe { copy_bytes(duty.slot.image.add(run.start), bytes.as_mut_ptr(), run.len()) };
        }
        self.team.finish(self.team.send(rank, Tag::Reply, reply)).map(drop)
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
        take_runs(duty.slot.coverage, indices.clone(), |run| {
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

/// The numbers below `len`, from `first` round the ring.
fn rotated(len: usize, first: usize) -> impl Iterator<Item = usize> {
    (0..len).map(move |step| (first + step) % len)
}
