//! One collective's use of a board.

use std::hint::spin_loop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use halyard_btl::Outward;
use halyard_datatype::Buffer;

use super::board::{Board, INLINE, PIECE, ROUNDS_PER_CALL, SLOTS, Slot, UNIT};
use super::pool::BASIN_PIECES;
use crate::{Driver, Error, Signature};

/// Looks at a flag before the driver takes over the wait. A few microseconds' worth.
const SPINS: usize = 200;

/// The same for a rank that shares its core. After a switch every line of code is cold, so less is faster.
const YIELDS: usize = 4;

/// A driver polls at least this often before it sleeps, so a shorter wait need not ask to be woken.
const POLLS_AWAKE: u64 = 16;

/// Collectives that never wait long still let other traffic move, once in this many.
const PROGRESS_EVERY: u64 = 16;

/// A ring that is used this far will likely be used to its end.
const BUSY_UNIT: usize = 8;

/// The rounds of one collective, which count from 0 here.
pub struct Turn<'a, D> {
    pub board: &'a mut Board,
    driver: &'a D,
    signature: Signature,
    first: u64,
}

/// The room for what a rank posts.
pub struct Piece<'a> {
    pub place: *mut u8,
    outward: &'a mut Outward,
}

impl Piece<'_> {
    /// Writes `len` packed bytes of `data`, from `offset`, to the piece `at` this byte.
    ///
    /// # Safety
    /// The range must lie within both, and `data` be valid.
    #[inline(always)]
    pub unsafe fn pack(&mut self, at: usize, data: &Buffer, offset: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match data.as_contiguous().filter(|_| len > Outward::SHORT) {
                Some(base) => self.outward.copy(base.wrapping_add(offset), self.place.add(at), len),
                None => data.pack(offset, self.place.add(at), len),
            }
        }
    }
}

impl Board {
    /// Runs a collective of so many `rounds`. However `work` ends, this rank moves past all of them,
    /// which frees the others' pieces and ends the wait of anyone who still expects one of its own.
    #[inline(always)]
    pub(super) fn take_turn<D: Driver>(
        &mut self,
        driver: &D,
        signature: Signature,
        rounds: usize,
        work: impl FnOnce(&mut Turn<'_, D>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if rounds as u64 > ROUNDS_PER_CALL {
            self.agree_on_long_turn(driver, signature)?;
        }
        let first = self.next_round;
        self.next_round = (first + rounds.max(1) as u64).next_multiple_of(ROUNDS_PER_CALL);
        let result = work(&mut Turn { board: self, driver, signature, first });
        if let Err(error) = &result {
            self.blame(error);
        }
        self.move_to(driver, self.next_round);
        if (first / ROUNDS_PER_CALL).is_multiple_of(PROGRESS_EVERY) {
            driver.progress();
        }
        result
    }

    /// A rank that took more rounds than one which disagrees with it would stay ahead of that one for good.
    #[cold]
    #[inline(never)]
    fn agree_on_long_turn(&mut self, driver: &impl Driver, signature: Signature) -> Result<(), Error> {
        self.meet(driver, signature)
    }

    #[inline(always)]
    fn slot(&self, rank: usize, round: u64) -> &Slot {
        &self.desk(rank).slots[slot_index(round)]
    }
}

#[inline(always)]
fn slot_index(round: u64) -> usize {
    (round + round / ROUNDS_PER_CALL) as usize % SLOTS
}

impl<D: Driver> Turn<'_, D> {
    /// The other ranks, starting after this one so that not all read the same first.
    #[inline(always)]
    pub fn others(&self) -> impl Iterator<Item = usize> + use<D> {
        let (me, size) = (self.board.me, self.board.size());
        (me + 1..me + size).map(move |rank| if rank < size { rank } else { rank - size })
    }

    /// Posts the `len` bytes, at most a piece, that `fill` writes. Returns where they are.
    #[inline(always)]
    pub fn post(
        &mut self,
        round: usize,
        len: usize,
        fill: impl FnOnce(Piece<'_>),
    ) -> Result<*const u8, Error> {
        let place = self.reserve(round, len)?;
        fill(self.piece_at(place));
        self.publish(round, place);
        Ok(place)
    }

    /// [`post`](Self::post) for a round in which every rank posts, and [is done with](Self::keep_tray) what it
    /// reads. The piece is then no longer this rank's to read.
    #[inline(always)]
    pub fn trade(&mut self, round: usize, len: usize, fill: impl FnOnce(Piece<'_>)) -> Result<(), Error> {
        let tray = if len > INLINE { self.board.trays.take() } else { None };
        let mut own_lines = Outward::to_own_lines();
        let (place, outward) = match tray {
            Some(tray) => {
                self.reserve(round, 0)?;
                (self.board.base().wrapping_add(tray), &mut own_lines)
            }
            None => (self.reserve(round, len)?, &mut self.board.outward),
        };
        fill(Piece { place, outward });
        self.publish(round, place);
        Ok(())
    }

    pub fn is_tray(&self, piece: *const u8) -> bool {
        self.board.trays.includes(piece.addr() - self.board.base().addr())
    }

    /// Says that this rank has read all of another's `piece` of `len` bytes.
    #[inline(always)]
    pub fn keep_tray(&mut self, piece: *const u8, len: usize) {
        if len > INLINE {
            self.board.trays.keep(piece.addr() - self.board.base().addr());
        }
    }

    #[inline(always)]
    pub fn piece_at(&mut self, place: *mut u8) -> Piece<'_> {
        Piece { place, outward: &mut self.board.outward }
    }

    /// What `round` is called among all of the board's rounds.
    #[inline(always)]
    pub fn number(&self, round: usize) -> u64 {
        self.first + round as u64
    }

    /// Waits until no rank can be using the pool for a round before this one.
    pub fn await_pool(&mut self, round: usize) -> Result<(), Error> {
        let round = self.number(round);
        if self.board.pool_free_in == round { Ok(()) } else { self.await_release(round - 1) }
    }

    /// Waits until there is room for the piece of `round`.
    #[inline(always)]
    pub fn reserve(&mut self, round: usize, len: usize) -> Result<*mut u8, Error> {
        let round = self.number(round);
        self.await_release(self.board.slot_use[slot_index(round)])?;
        self.board.slot_use[slot_index(round)] = round;
        if len <= INLINE {
            Ok(self.board.slot(self.board.me, round).inline.get().cast())
        } else {
            self.reserve_units(round, len)
        }
    }

    /// The same for a piece in `basin`, which serves as a ring once the pool is [free](Self::await_pool).
    pub fn reserve_in(&mut self, basin: *mut u8, round: usize) -> Result<*mut u8, Error> {
        if let Some(last_use) = round.checked_sub(BASIN_PIECES) {
            self.await_release(self.number(last_use))?;
        }
        self.reserve(round, 0)?;
        Ok(basin.wrapping_add(round % BASIN_PIECES * PIECE))
    }

    fn reserve_units(&mut self, round: u64, len: usize) -> Result<*mut u8, Error> {
        let count = len.div_ceil(UNIT);
        let first = if self.board.next_unit + count > Board::units(self.board.size()) {
            0
        } else {
            self.board.next_unit
        };
        let units = first..first + count;
        self.await_release(self.board.unit_use[units.clone()].iter().copied().max().unwrap_or(0))?;
        if units.contains(&BUSY_UNIT) && self.board.unit_use[BUSY_UNIT] == 0 {
            self.board.populate_ring();
        }
        self.board.next_unit = units.end;
        self.board.unit_use[units].fill(round);
        Ok(self.board.base().wrapping_add(self.board.ring + first * UNIT))
    }

    /// Shows the others the piece that was reserved at `place`.
    #[inline(always)]
    pub fn publish(&mut self, round: usize, place: *const u8) {
        let round = self.number(round);
        let slot = self.board.slot(self.board.me, round);
        // SAFETY: `reserve` saw every rank finish with the slot, and none reads it before the store below.
        unsafe { slot.signature.get().write(self.signature) };
        slot.offset.store(place.addr() - self.board.base().addr(), Relaxed);
        slot.round.store(round, Release);
        self.board.wake_sleepers(self.driver);
        if round == self.first {
            self.claim_next_slot();
        }
    }

    /// Takes the next collective's cache line back from its readers while this rank has to wait anyway.
    #[inline(always)]
    fn claim_next_slot(&self) {
        let Board { me, next_round, floor, ref slot_use, .. } = *self.board;
        if slot_use[slot_index(next_round)] < floor {
            self.board.slot(me, next_round).offset.store(0, Relaxed);
        }
    }

    /// Waits for the piece that `rank` posts in `round`. It has the length that this rank expects,
    /// since the two made the same call, and stays until this rank [finishes](Self::finish) the round.
    #[inline(always)]
    pub fn fetch(&self, rank: usize, round: usize) -> Result<*const u8, Error> {
        let round = self.number(round);
        let slot = self.board.slot(rank, round);
        if !self.spin(|| slot.round.load(Acquire) == round) {
            self.await_piece(rank, round)?;
        }
        // SAFETY: its owner wrote it before the round, and leaves it alone until this rank has moved on.
        let theirs = unsafe { slot.signature.get().read() };
        if theirs != self.signature {
            return Err(self.disagreement(rank, theirs));
        }
        Ok(self.board.base().wrapping_add(slot.offset.load(Relaxed)))
    }

    /// Notes that every rank has posted in this collective, and so has finished all before it.
    /// The next collective may then take the pool at once, so a turn that uses the pool must not call this.
    #[inline(always)]
    pub fn all_have_come(&mut self) {
        self.board.floor = self.board.floor.max(self.first);
        self.board.pool_free_in = self.board.next_round;
    }

    /// Says that this rank has posted and read all it will, up to and including `round`.
    #[inline(always)]
    pub fn finish(&self, round: usize) {
        self.board.move_to(self.driver, self.number(round) + 1);
    }

    /// Runs `rounds` in which every rank posts and reads, posting a few ahead to overlap the two.
    #[inline(always)]
    pub fn pipeline(
        &mut self,
        rounds: usize,
        post: impl FnMut(&mut Self, usize) -> Result<(), Error>,
        read: impl FnMut(&mut Self, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // With a core each, a rank reads while the piece is still warm; without, it fills its ring
        // before it gives up the core.
        self.pipeline_with_lead(if self.board.crowded { 6 } else { super::trays::EACH }, rounds, post, read)
    }

    /// The same, posting so many rounds `ahead`.
    #[inline(always)]
    pub fn pipeline_with_lead(
        &mut self,
        ahead: usize,
        rounds: usize,
        mut post: impl FnMut(&mut Self, usize) -> Result<(), Error>,
        mut read: impl FnMut(&mut Self, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut posted = 0;
        for round in 0..rounds {
            while posted < rounds.min(round + ahead) {
                post(self, posted)?;
                posted += 1;
            }
            read(self, round)?;
            if round + 1 < rounds {
                self.finish(round);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn spin(&self, is_ready: impl Fn() -> bool) -> bool {
        let may_spin = self.board.may_spin;
        for _ in 0..if may_spin { SPINS } else { YIELDS } {
            if is_ready() {
                return true;
            }
            if may_spin { spin_loop() } else { self.driver.give_way() }
        }
        false
    }

    #[inline(always)]
    fn await_release(&mut self, round: u64) -> Result<(), Error> {
        if round < self.board.floor { Ok(()) } else { self.raise_floor(round) }
    }

    #[inline(never)]
    fn raise_floor(&mut self, round: u64) -> Result<(), Error> {
        let mut floor = self.board.desk(self.board.me).position.load(Relaxed);
        for rank in self.others() {
            let position = || self.board.desk(rank).position.load(Acquire);
            if !self.spin(|| position() > round) {
                self.wait_for(rank, || (position() > round).then_some(Ok(())))?;
            }
            floor = floor.min(position());
        }
        self.board.floor = floor;
        Ok(())
    }

    #[inline(never)]
    fn await_piece(&self, rank: usize, round: u64) -> Result<(), Error> {
        let (desk, slot) = (self.board.desk(rank), self.board.slot(rank, round));
        self.wait_for(rank, || {
            let has_passed = desk.position.load(Acquire) > round;
            if slot.round.load(Acquire) == round {
                return Some(Ok(()));
            }
            has_passed.then(|| Err(self.board.excuse_of(rank)))
        })
    }

    /// Lets the driver wait until `poll` has an answer or `rank` has died.
    fn wait_for(&self, rank: usize, poll: impl Fn() -> Option<Result<(), Error>>) -> Result<(), Error> {
        let (dozing, bit) = (self.board.dozing(), 1 << self.board.me);
        let (member, peer) = self.board.ranks[rank];
        let mut polls = 0_u64;
        let result = self.driver.wait_for(peer, |pml| {
            polls += 1;
            if polls < POLLS_AWAKE {
                return poll();
            }
            if polls == POLLS_AWAKE {
                dozing.fetch_or(bit, SeqCst);
            }
            let has_failed = pml.has_failed(peer);
            poll().or_else(|| {
                pml.watch(peer);
                has_failed.then_some(Err(Error::Lost(member)))
            })
        });
        if polls >= POLLS_AWAKE {
            dozing.fetch_and(!bit, Relaxed);
        }
        result
    }

    #[cold]
    #[inline(never)]
    fn disagreement(&self, rank: usize, theirs: Signature) -> Error {
        let (me, rank) = (self.board.ranks[self.board.me].0, self.board.ranks[rank].0);
        if theirs.differs_only_in_len(self.signature) {
            return Error::Length { rank, sent: theirs.len as usize, expected: self.signature.len as usize };
        }
        Error::Disagreement(Box::new([(me, self.signature), (rank, theirs)]))
    }
}
