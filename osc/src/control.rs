//! A member's control block: the locks on its memory, and a record for each other member.
//!
//! The members of a host map each other's blocks. The rest reach them as they reach the window's memory.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use halyard_btl::{AtomicOp, Capabilities};

use crate::accumulate::VALUE_LEN;
use crate::errand::ERRAND_LEN;
use crate::error::Result;
use crate::lock::{Seat, Words};
use crate::traffic::Direction;
use crate::{Driver, Window};

/// Words that different processes hammer stay this far apart, since processors fetch cache lines in pairs.
pub(crate) const SPACING: usize = 128;
pub(crate) const WORD: usize = size_of::<u64>();
/// The words of the lock that every atomic operation holds.
pub(crate) const ACCUMULATE_LOCK: usize = 0;
/// Says where a dynamic window's log is.
pub(crate) const LOG_HEADER: usize = SPACING;
/// The words of the lock that `MPI_Win_lock` takes.
pub(crate) const EPOCH_LOCK: usize = 2 * SPACING;

/// What a block holds for one other member.
#[repr(C)]
struct Record {
    /// Decides who does that member's next errand.
    errand_turn: u64,
    /// That member has a copy of this one's table.
    subscribed: u64,
    /// This member's copy of that one's table is out of date.
    stale: u64,
}

/// Where things are in every block of one window.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// How many kinds of atomics reach a block that are not atomic against each other: 1 or 2.
    pub sides: usize,
    records: usize,
    answers: usize,
    /// The most bytes that an errand may fetch.
    pub answer_len: usize,
    pub len: usize,
}

impl Layout {
    /// `answer_room` is for all members together.
    pub fn new(members: usize, sides: usize, answer_room: usize) -> Self {
        let records = (EPOCH_LOCK + Seat::words(members, sides) * WORD).next_multiple_of(SPACING);
        let answers = records + members * size_of::<Record>();
        let answer_len =
            if answer_room == 0 { 0 } else { (answer_room / members).clamp(VALUE_LEN, ERRAND_LEN) };
        let len = (answers + members * answer_len).next_multiple_of(SPACING);
        Self { sides, records, answers, answer_len, len }
    }

    fn record(&self, member: usize) -> usize {
        self.records + member * size_of::<Record>()
    }

    pub fn errand_turn(&self, member: usize) -> usize {
        self.record(member) + offset_of!(Record, errand_turn)
    }

    pub fn subscribed(&self, member: usize) -> usize {
        self.record(member) + offset_of!(Record, subscribed)
    }

    pub fn stale(&self, member: usize) -> usize {
        self.record(member) + offset_of!(Record, stale)
    }

    /// What `member`'s last errand fetched.
    pub fn answer(&self, member: usize) -> usize {
        self.answers + member * self.answer_len
    }
}

impl<D: Driver> Window<D> {
    /// The word at `offset` in the block of `rank`, if that is mapped.
    #[inline(always)]
    pub(crate) fn word(&self, rank: usize, offset: usize) -> Option<&AtomicU64> {
        // SAFETY: offsets come from the layout, and the block is mapped while the window lives.
        self.targets[rank]
            .block
            .map(|block| unsafe { AtomicU64::from_ptr(block.add(offset).cast().as_ptr()) })
    }

    pub(crate) fn own_word(&self, offset: usize) -> &AtomicU64 {
        self.word(self.rank, offset).expect("a member maps its own block")
    }

    /// Changes a word in the block of `rank`, and returns its earlier value.
    #[inline]
    pub(crate) fn apply(&self, rank: usize, offset: usize, op: AtomicOp) -> Result<u64> {
        match self.word(rank, offset) {
            Some(word) => Ok(op.apply(word)),
            None => self.remote_atomic(rank, offset, op),
        }
    }

    /// Reads words of the block of `rank`, each of them whole.
    pub(crate) fn read_words(&self, rank: usize, offset: usize, words: &mut [u64]) -> Result {
        if self.targets[rank].block.is_none() {
            return self.move_block(
                Direction::Get,
                rank,
                offset,
                words.as_mut_ptr().cast(),
                size_of_val(words),
            );
        }
        for (index, value) in words.iter_mut().enumerate() {
            *value = self.word(rank, offset + index * WORD).map_or(0, |word| word.load(SeqCst));
        }
        Ok(())
    }

    /// Sets a flag in the block of `rank`.
    pub(crate) fn raise_flag(&self, rank: usize, offset: usize) -> Result {
        match self.word(rank, offset) {
            Some(word) => word.store(1, SeqCst),
            None => self.move_block(Direction::Put, rank, offset, [1u64].as_mut_ptr().cast(), WORD)?,
        }
        Ok(())
    }
}

/// A lock in the block of `rank`.
pub(crate) struct LockAt<'a, D> {
    window: &'a Window<D>,
    rank: usize,
    offset: usize,
}

impl<D: Driver> Words for LockAt<'_, D> {
    #[inline]
    fn apply(&self, index: usize, op: AtomicOp) -> Result<u64> {
        self.window.apply(self.rank, self.offset + index * WORD, op)
    }

    fn read(&self, words: &mut [u64]) -> Result {
        self.window.read_words(self.rank, self.offset, words)
    }

    fn is_lost(&self, rank: usize) -> bool {
        self.window.is_lost(rank)
    }

    fn pause(&self, round: u32) -> Result {
        D::retry_lock(round);
        Window::<D>::pause(round);
        self.window.is_lost(self.rank);
        self.window.require_alive(self.rank)
    }
}

impl<D: Driver> Window<D> {
    /// This member's place at the epoch lock of `rank`.
    #[inline]
    pub(crate) fn seat(&self, rank: usize) -> Seat {
        Seat { rank: self.rank, side: self.side(rank), members: self.size(), sides: self.layout.sides }
    }

    pub(crate) fn lock_at(&self, rank: usize, offset: usize) -> LockAt<'_, D> {
        LockAt { window: self, rank, offset }
    }

    /// Which words of the locks of `rank` are this member's: 1 if a processor does its atomics, and 0 if a
    /// network card does or it makes no difference.
    #[inline]
    pub(crate) fn side(&self, rank: usize) -> usize {
        let target = &self.targets[rank];
        let is_coherent =
            |limits: halyard_btl::Limits| limits.capabilities.contains(Capabilities::COHERENT_ATOMIC);
        let by_processor =
            || target.block.is_some() || D::with(|pml| pml.limits(target.peer)).is_some_and(is_coherent);
        usize::from(self.layout.sides == 2 && by_processor())
    }
}
