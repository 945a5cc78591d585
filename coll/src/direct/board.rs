//! The shared memory of one cell.
//!
//! Collectives go in numbered *rounds*. In a round each rank may post one piece, which any other may read.
//! A rank's *position* is the first round that it has not finished with, so a piece's place is free again
//! once every position is past it. Only its owner writes to a rank's part, so a death leaves nothing locked.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize, compiler_fence};

use halyard_btl::{Outward, PeerId, SharedMemory};

use super::ByMessages;
use super::pairwise::Contest;
use super::pool::Pool;
use super::reduction::Workspace;
use super::trays::Trays;
use crate::members::{MAX_CELL, Team};
use crate::{Driver, Error, Members, Signature};

/// A rank may post this many small pieces before the first is read.
pub const SLOTS: usize = 64;

/// Pieces up to this size lie in their slot.
pub const INLINE: usize = 96;

/// Larger pieces take whole units of their rank's ring.
pub const UNIT: usize = 4 << 10;
const MOST_UNITS: usize = 256;

/// The largest piece.
pub const PIECE: usize = 64 << 10;

/// Each collective starts at a multiple of this, so ranks that disagreed on one agree on the next.
/// One that needs more rounds than this begins with a meeting.
pub const ROUNDS_PER_CALL: u64 = 1 << 12;

/// A cause that is no member's death.
const REVOKED: usize = usize::MAX;

/// Announces one piece. Header and the first bytes share a cache line.
#[repr(C, align(128))]
pub struct Slot {
    /// Written last.
    pub round: AtomicU64,
    pub signature: UnsafeCell<Signature>,
    /// Where the piece starts in the shared memory.
    pub offset: AtomicUsize,
    pub inline: UnsafeCell<[u8; INLINE]>,
}

#[repr(C, align(128))]
pub struct Desk {
    pub position: AtomicU64,
    /// What made the owner give up: one more than a member who died, [`REVOKED`], or 0 for anything else.
    cause: AtomicUsize,
    pub slots: [Slot; SLOTS],
}

#[repr(C, align(128))]
struct Head {
    /// A bit for each rank that may be asleep.
    dozing: AtomicU64,
}

const _: () = assert!(MAX_CELL <= u64::BITS as usize && size_of::<Slot>() == 128);

/// One rank's view of the shared memory: a head, every rank's desk, every rank's ring, and perhaps trays and a pool.
pub struct Board {
    memory: SharedMemory,
    _permit: Arc<()>,
    pub(super) me: usize,
    /// Each rank's member and process.
    pub(super) ranks: Box<[(usize, PeerId)]>,
    pub(super) may_spin: bool,
    /// Whether any rank shares its core, which makes a round cost far more than a copy.
    pub(super) crowded: bool,
    pub(super) by_messages: ByMessages,
    /// The first round of the next collective.
    pub(super) next_round: u64,
    /// No rank's position is below this.
    pub(super) floor: u64,
    /// The round that last used each of this rank's slots and units.
    pub(super) slot_use: [u64; SLOTS],
    pub(super) unit_use: [u64; MOST_UNITS],
    pub(super) next_unit: usize,
    /// Where this rank's ring starts.
    pub(super) ring: usize,
    pub(super) trays: Trays,
    /// There is one if the memory's creator shares its core.
    pub(super) pool: Option<Pool>,
    /// A round in which the pool is known to be free.
    pub(super) pool_free_in: u64,
    pub(super) contest: Contest,
    pub(super) outward: Outward,
    pub(super) workspace: Box<MaybeUninit<Workspace>>,
}

impl Board {
    /// The units of each ring. Together they outgrow a core's cache, so a line is dropped before it is rewritten.
    pub(super) fn units(size: usize) -> usize {
        if size == 2 { MOST_UNITS } else { MOST_UNITS / 2 }
    }

    fn ring_of(rank: usize, size: usize) -> usize {
        (size_of::<Head>() + size * size_of::<Desk>()).next_multiple_of(UNIT)
            + rank * Self::units(size) * UNIT
    }

    pub(super) fn len(size: usize, has_pool: bool) -> usize {
        Self::ring_of(size, size) + Trays::len(size) + if has_pool { Pool::len(size) } else { 0 }
    }

    /// Every page of a ring is used in turn, and a fault for each would cost several times its piece's time.
    #[cold]
    pub(super) fn populate_ring(&self) {
        self.memory.populate(self.ring..self.ring + Self::units(self.size()) * UNIT);
    }

    pub(super) fn new(
        memory: SharedMemory,
        permit: Arc<()>,
        cell: Team<'_>,
        members: &dyn Members,
        may_spin: bool,
    ) -> Option<Box<Self>> {
        let ranks =
            (0..cell.size).map(|index| cell.member(index)).map(|member| (member, members.peer(member)));
        let trays_end = Self::len(cell.size, false);
        // SAFETY: the memory holds a pool after the trays, and the board keeps it mapped.
        let pool = (memory.len() == Self::len(cell.size, true))
            .then(|| unsafe { Pool::new(memory.as_ptr().add(trays_end), cell.size) });
        (pool.is_some() || memory.len() == trays_end).then(|| {
            Box::new(Self {
                memory,
                _permit: permit,
                me: cell.me,
                ranks: ranks.collect(),
                may_spin,
                crowded: false,
                by_messages: ByMessages::default(),
                next_round: ROUNDS_PER_CALL,
                floor: 1,
                slot_use: [0; SLOTS],
                unit_use: [0; MOST_UNITS],
                next_unit: 0,
                ring: Self::ring_of(cell.me, cell.size),
                trays: Trays::new(Self::ring_of(cell.size, cell.size), cell.me, cell.size),
                pool,
                pool_free_in: ROUNDS_PER_CALL,
                contest: Contest::default(),
                outward: Outward::default(),
                workspace: Box::new_uninit(),
            })
        })
    }

    /// Ends the set-up, once every rank has mapped the memory.
    pub(super) fn open(&mut self, crowded: bool, by_messages: ByMessages) {
        self.memory.seal();
        (self.crowded, self.by_messages) = (crowded, by_messages);
    }

    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        self.ranks.len()
    }

    #[inline(always)]
    pub(super) fn base(&self) -> *mut u8 {
        self.memory.as_ptr()
    }

    #[inline(always)]
    pub(super) fn dozing(&self) -> &AtomicU64 {
        // SAFETY: the memory starts with a head, for which zeroes are valid.
        unsafe { &(*self.base().cast::<Head>()).dozing }
    }

    #[inline(always)]
    pub(super) fn desk(&self, rank: usize) -> &Desk {
        assert!(rank < self.size());
        // SAFETY: `new` checked that the memory holds every desk. Zeroes are valid, and all fields are cells.
        unsafe { &*self.base().add(size_of::<Head>()).cast::<Desk>().add(rank) }
    }

    /// Follows every write that another rank may wait for. A sleeper pays for the fence.
    #[inline(always)]
    pub(super) fn wake_sleepers(&self, driver: &impl Driver) {
        compiler_fence(SeqCst);
        let dozing = self.dozing().load(Relaxed) & !(1 << self.me);
        if dozing != 0 {
            self.wake(driver, dozing);
        }
    }

    #[inline(never)]
    fn wake(&self, driver: &impl Driver, ranks: u64) {
        let sleepers = self.ranks.iter().enumerate().filter(|(rank, _)| ranks >> rank & 1 != 0);
        driver.with_pml(|pml| sleepers.for_each(|(_, &(_, peer))| pml.wake(peer)));
    }

    #[inline(always)]
    pub(super) fn move_to(&self, driver: &impl Driver, position: u64) {
        self.desk(self.me).position.store(position, Release);
        self.wake_sleepers(driver);
    }

    /// Tells those who find that this rank has passed them by whether a death or a revocation is to blame.
    #[cold]
    pub(super) fn blame(&self, error: &Error) {
        let cause = match error {
            Error::Lost(member) => member + 1,
            Error::Revoked => REVOKED,
            _ => return,
        };
        self.desk(self.me).cause.store(cause, Relaxed);
    }

    /// Why `rank` has passed a round without posting its piece.
    #[cold]
    pub(super) fn excuse_of(&self, rank: usize) -> Error {
        match self.desk(rank).cause.load(Relaxed) {
            0 => Error::Abandoned(self.ranks[rank].0),
            REVOKED => Error::Revoked,
            lost => Error::Lost(lost - 1),
        }
    }

    /// Gives up on every round to come.
    pub(super) fn leave(&self, driver: &impl Driver, error: &Error) {
        self.blame(error);
        self.move_to(driver, u64::MAX);
    }
}
