//! The protocol of one operation on a segment.

use std::cell::Cell;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Poll, ready};

use halyard_datatype::Buffer;
use halyard_host::copy;

use super::segment::{BOUNCE_BUFFERS, INLINE, PIECE, ROUNDS_PER_OPERATION, Segment, UNIT, UNITS};
use crate::{Error, Signature};

/// A ring that is used this far will likely be used to its end.
const BUSY_UNIT: usize = 8;

/// One rank's part in one operation. Its methods count rounds from 0.
///
/// It is one word, since an `async fn` copies its arguments, and a wider copy stalls until earlier stores have left.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub segment: &'a Segment,
}

/// How a run of bytes is cut into one piece a round.
#[derive(Clone, Copy)]
pub struct Pieces {
    len: usize,
    step: usize,
    pub count: usize,
}

impl Pieces {
    #[inline]
    pub fn of(len: usize, step: usize) -> Self {
        Self { len, step, count: if len <= step { usize::from(len > 0) } else { len.div_ceil(step) } }
    }

    /// The offset and length of one piece.
    #[inline]
    pub fn get(self, index: usize) -> (usize, usize) {
        (index * self.step, self.step.min(self.len - index * self.step))
    }

    pub fn iter(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).map(move |index| self.get(index))
    }
}

/// What to publish before fetching in `round`, in a pipeline of so many `rounds` that stays `lead` ahead.
#[inline]
pub fn due(round: usize, lead: usize, rounds: usize) -> Range<usize> {
    (if round == 0 { 0 } else { round + lead - 1 })..rounds.min(round + lead)
}

impl<'a> Operation<'a> {
    /// # Safety
    /// Nothing else of this rank may use `segment` until the operation has [ended](Segment::end).
    #[inline]
    pub unsafe fn new(segment: &'a Segment, signature: &[u64; 2]) -> Self {
        segment.signature[0].set(signature[0]);
        segment.signature[1].set(signature[1]);
        Self { segment }
    }

    #[inline]
    pub fn me(&self) -> usize {
        self.segment.me
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.segment.size()
    }

    /// Begins an operation of so many `rounds`. Before a very long one the ranks meet, since one that took more rounds
    /// than another, which disagrees with it, would stay ahead for good.
    #[inline(always)]
    pub fn begin(self, rounds: usize) -> impl Future<Output = ()> {
        let (is_long, mut met) = (rounds as u64 > ROUNDS_PER_OPERATION, 0);
        poll_fn(move |_| if is_long { self.poll_extend(rounds, &mut met) } else { Poll::Ready(()) })
    }

    #[cold]
    fn poll_extend(self, rounds: usize, met: &mut usize) -> Poll<()> {
        ready!(self.poll_meet(met));
        // SAFETY: the meeting is over, and this is the only user.
        unsafe { self.segment.end(None) };
        self.segment.next.set(self.number(rounds).next_multiple_of(ROUNDS_PER_OPERATION));
        Poll::Ready(())
    }

    /// A barrier in round 0, which also compares the ranks' calls.
    #[inline(always)]
    pub fn meet(self) -> impl Future<Output = ()> {
        let mut met = 0;
        poll_fn(move |_| self.poll_meet(&mut met))
    }

    #[inline(always)]
    fn poll_meet(self, met: &mut usize) -> Poll<()> {
        if *met == 0 {
            self.publish(0, ready!(self.poll_reserve(0, 0)));
            *met = 1;
        }
        self.poll_pieces(0, met).map(|()| self.all_have_come())
    }

    /// Ends the operation with `error`.
    pub fn fail(&self, error: Error) -> impl Future<Output = ()> + use<> {
        self.segment.failure.set(Some(Box::new(error)));
        std::future::pending()
    }

    /// The other ranks, starting after this one so that not all read the same first.
    #[inline]
    pub fn others(self) -> impl Iterator<Item = usize> {
        (1..self.size()).map(move |distance| self.ahead(distance))
    }

    #[inline]
    fn ahead(&self, distance: usize) -> usize {
        (self.me() + distance).checked_sub(self.size()).unwrap_or(self.me() + distance)
    }

    /// The number of `round` among all rounds of the segment.
    #[inline]
    pub fn number(&self, round: usize) -> u64 {
        self.segment.first.get() + round as u64
    }

    /// The memory for this rank's piece of `round`, which has `len` bytes, at most half a ring.
    #[inline(always)]
    pub fn reserve(&self, round: usize, len: usize) -> impl Future<Output = *mut u8> {
        poll_fn(move |_| self.poll_reserve(round, len))
    }

    /// The same where each rank publishes, and [recycles](Self::recycle) what it fetches.
    ///
    /// The reader of a piece is left owning its cache lines. So each of two ranks writes its next piece to the bounce
    /// buffer in which it read the other's last, and a line changes cores once for each use instead of twice.
    #[inline(always)]
    pub fn reserve_exchanged(&self, round: usize, len: usize) -> impl Future<Output = *mut u8> {
        poll_fn(move |_| {
            let held = self.segment.bounce_buffers.get();
            if len <= INLINE || held == 0 {
                return self.poll_reserve(round, len);
            }
            ready!(self.poll_reserve(round, 0));
            self.segment.bounce_buffers.set(held & (held - 1));
            Poll::Ready(self.segment.at(Segment::ring(2, 2) + held.trailing_zeros() as usize * PIECE))
        })
    }

    /// Takes over the memory of a `piece` that has been read, if that is a bounce buffer.
    #[inline]
    pub fn recycle(&self, piece: *const u8) {
        if let Some(index) = self.bounce_buffer_at(piece) {
            self.segment.bounce_buffers.set(self.segment.bounce_buffers.get() | 1 << index);
        }
    }

    #[inline]
    fn bounce_buffer_at(&self, place: *const u8) -> Option<usize> {
        let index = place.addr().wrapping_sub(self.segment.at(Segment::ring(2, 2)).addr()) / PIECE;
        (self.size() == 2 && index < 2 * BOUNCE_BUFFERS).then_some(index)
    }

    /// Waits until no rank can be using the scratch area for a round before this one.
    pub async fn acquire_scratch(&self, round: usize) {
        if self.segment.scratch_free_in.get() != self.number(round) {
            poll_fn(move |_| self.poll_finished(self.number(round) - 1)).await;
        }
    }

    #[inline(always)]
    fn poll_reserve(&self, round: usize, len: usize) -> Poll<*mut u8> {
        let round = self.number(round);
        let slot_use = &self.segment.slot_use[Segment::slot_index(round)];
        ready!(self.poll_finished(slot_use.get()));
        let inline = self.segment.slot(self.me(), round).inline.get().cast();
        let place = if len <= INLINE { inline } else { ready!(self.poll_reserve_units(round, len)) };
        slot_use.set(round);
        Poll::Ready(place)
    }

    fn poll_reserve_units(self, round: u64, len: usize) -> Poll<*mut u8> {
        let Segment { next_unit, unit_use, memory, topology, .. } = self.segment;
        let (count, ring) = (len.div_ceil(UNIT), Segment::ring(self.me(), self.size()));
        // The rings together outgrow a core's cache, so a line is evicted before it is rewritten.
        let capacity = if self.size() == 2 { UNITS } else { UNITS / 2 };
        let end = match round == self.number(0) {
            // A small persistent request keeps to the start of its ring, so that the rest costs no memory.
            true if self.segment.is_persistent => BUSY_UNIT,
            // A rank that shares its core has to give it up when its ring is full.
            false if topology.is_oversubscribed => UNITS,
            _ => capacity,
        };
        let first = if next_unit.get() + count > end { 0 } else { next_unit.get() };
        let units = &unit_use[first..first + count];
        ready!(self.poll_finished(units.iter().map(Cell::get).max().unwrap_or(0)));
        // A fault for each page would cost several times its piece's time.
        if BUSY_UNIT.checked_sub(first).and_then(|at| units.get(at)).is_some_and(|unit| unit.get() == 0) {
            memory.populate(ring..ring + capacity * UNIT);
        }
        next_unit.set(first + count);
        units.iter().for_each(|unit| unit.set(round));
        Poll::Ready(self.segment.at(ring + first * UNIT))
    }

    /// Whether every other rank has finished the round with this `number`.
    #[inline(always)]
    fn poll_finished(&self, number: u64) -> Poll<()> {
        if number < self.segment.floor.get() { Poll::Ready(()) } else { self.raise_floor(number) }
    }

    #[inline(never)]
    fn raise_floor(self, number: u64) -> Poll<()> {
        let mut floor = self.segment.flags(self.me()).position.load(Relaxed);
        for rank in self.others() {
            let position = self.segment.flags(rank).position.load(Acquire);
            if position <= number {
                return self.suspend(rank, number, false);
            }
            floor = floor.min(position);
        }
        self.segment.floor.set(floor);
        Poll::Ready(())
    }

    #[inline]
    fn suspend(&self, rank: usize, round: u64, is_piece: bool) -> Poll<()> {
        self.segment.awaited.0.set(rank);
        self.segment.awaited.1.set(round);
        self.segment.awaited.2.set(is_piece);
        Poll::Pending
    }

    /// Writes `len` packed bytes of `data`, from `offset`, to `place` in the segment.
    ///
    /// # Safety
    /// Both must hold the range.
    #[inline(always)]
    pub unsafe fn write(&self, place: *mut u8, data: &Buffer, offset: usize, len: usize) {
        // SAFETY: the caller's promise. Only this operation uses the policy.
        unsafe {
            match data.as_contiguous().filter(|_| len > copy::SHORT).map(|base| base.add(offset)) {
                Some(from) if self.bounce_buffer_at(place).is_some() => copy::shared(from, place, len),
                Some(from) => (*self.segment.copy_policy.as_ptr()).copy(from, place, len),
                None => data.pack(offset, place, len),
            }
        }
    }

    /// Writes so many `parts` to `place`: these `bytes` of the block for each other rank, the next rank's first.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    #[inline(always)]
    pub unsafe fn write_parts(
        &self,
        place: *mut u8,
        parts: usize,
        bytes: Range<usize>,
        block: impl Fn(usize) -> Buffer,
    ) {
        for (index, rank) in self.others().take(parts).enumerate() {
            // SAFETY: the caller's promise.
            unsafe { self.write(place.add(index * bytes.len()), &block(rank), bytes.start, bytes.len()) };
        }
    }

    /// Shows the others the piece that was reserved at `place`.
    #[inline(always)]
    pub fn publish(&self, round: usize, place: *const u8) {
        let (segment, slot) = (self.segment, self.segment.slot(self.me(), self.number(round)));
        slot.signature[0].store(self.segment.signature[0].get(), Relaxed);
        slot.signature[1].store(self.segment.signature[1].get(), Relaxed);
        slot.offset.store(place.addr() - segment.at(0).addr(), Relaxed);
        slot.round.store(self.number(round), Release);
        // This rank is about to wait anyway, so it takes the next operation's cache line back from its readers.
        if round == 0 && segment.slot_use[Segment::slot_index(segment.next.get())].get() < segment.floor.get()
        {
            segment.slot(self.me(), segment.next.get()).offset.store(0, Relaxed);
        }
    }

    /// The piece that `rank` publishes in `round`. It has the length that this rank expects, since the two made
    /// the same call, and stays until this rank [finishes](Self::finish) the round.
    #[inline(always)]
    pub fn fetch(&self, rank: usize, round: usize) -> impl Future<Output = *const u8> {
        poll_fn(move |_| self.poll_piece(rank, round).map(|()| self.piece(rank, round)))
    }

    /// Waits for every other rank's [`piece`](Self::piece) of `round`.
    #[inline(always)]
    pub fn fetch_all(&self, round: usize) -> impl Future<Output = ()> {
        let mut distance = 1;
        poll_fn(move |_| self.poll_pieces(round, &mut distance))
    }

    /// Where a piece that has been fetched is.
    #[inline]
    pub fn piece(&self, rank: usize, round: usize) -> *const u8 {
        self.segment.at(self.segment.slot(rank, self.number(round)).offset.load(Relaxed))
    }

    #[inline(always)]
    fn poll_pieces(&self, round: usize, distance: &mut usize) -> Poll<()> {
        while *distance < self.size() {
            ready!(self.poll_piece(self.ahead(*distance), round));
            *distance += 1;
        }
        Poll::Ready(())
    }

    #[inline(always)]
    fn poll_piece(&self, rank: usize, round: usize) -> Poll<()> {
        let round = self.number(round);
        let slot = self.segment.slot(rank, round);
        if slot.round.load(Acquire) != round {
            return self.suspend(rank, round, true);
        }
        let (head, len) = (slot.signature[0].load(Relaxed), slot.signature[1].load(Relaxed));
        if head != self.segment.signature[0].get() || len != self.segment.signature[1].get() {
            disagree(self.segment, rank, [head, len]);
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// Notes that every rank has published in this operation, and so has finished all earlier ones.
    /// The next may then take the scratch area at once, so an operation that uses the area must not call this.
    #[inline]
    pub fn all_have_come(&self) {
        let Segment { floor, first, next, scratch_free_in, .. } = self.segment;
        floor.set(floor.get().max(first.get()));
        scratch_free_in.set(next.get());
    }

    /// Says that this rank has published and fetched all it will up to `round`, one of so many `rounds`.
    #[inline]
    pub fn finish(&self, round: usize, rounds: usize) {
        if round + 1 < rounds {
            self.segment.move_to(self.number(round) + 1, None);
        }
    }

    /// The longest piece for `len` bytes that flow one way. Short ones let the reader start sooner.
    #[inline]
    pub fn one_way_piece(&self, len: usize) -> usize {
        match self.segment.topology.is_oversubscribed {
            true => PIECE,
            false => (len / 4).next_multiple_of(UNIT).clamp(2 * UNIT, PIECE / 2),
        }
    }

    /// How to cut blocks of `len` bytes at multiples of `unit`, if a piece has so many `parts`, and the [lead](Self::lead).
    #[inline(always)]
    pub fn exchanged_pieces(&self, len: usize, parts: usize, unit: usize) -> (Pieces, usize) {
        // Ranks that share cores take turns, and long parts make the most of each.
        let (piece, lead) = match self.segment.topology.is_oversubscribed {
            true => (parts.min(8) * PIECE, (self.lead() / parts).max(1)),
            false => (PIECE, self.lead()),
        };
        (Pieces::of(len, if len * parts <= piece { len } else { piece / parts / unit * unit }), lead)
    }

    /// How many rounds to publish ahead. A rank that shares its core fills its ring before it gives the core up.
    #[inline]
    pub fn lead(&self) -> usize {
        if self.segment.topology.is_oversubscribed { 6 } else { BOUNCE_BUFFERS }
    }
}

/// Fails the operation because `rank` has published another signature.
#[cold]
fn disagree(segment: &Segment, rank: usize, theirs: [u64; 2]) {
    let [ours, theirs] = [segment.signature.each_ref().map(Cell::get), theirs].map(Signature::from_words);
    let (me, rank) = (segment.ranks[segment.me].0, segment.ranks[rank].0);
    segment.failure.set(Some(Box::new(match theirs.differs_only_in_len(ours) {
        true => Error::Length { rank, sent: theirs.len as usize, expected: ours.len as usize },
        false => Error::Disagreement(Box::new([(me, ours), (rank, theirs)])),
    })));
}
