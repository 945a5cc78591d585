//! The layout of a collective segment, and one rank's state for it.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use halyard_host::copy::CopyPolicy;
use halyard_host::shared_memory::SharedMemory;
use halyard_host::sync::{AtomicU64, AtomicUsize, light_fence};
use halyard_host::tuning::Tuning;
use halyard_pml::{PeerId, Pml};

use crate::Error;
use crate::choose::Topology;
use crate::config::Permit;
use crate::members::MAX_NODE_GROUP;

/// A rank may publish this many pieces before the first is fetched.
pub const SLOTS: usize = if cfg!(loom) { 2 } else { 64 };
/// Pieces up to this size lie in their slot.
pub const INLINE: usize = 96;
/// Larger pieces take whole units of their rank's ring.
pub const UNIT: usize = 4 << 10;
pub const UNITS: usize = if cfg!(loom) { 2 } else { 256 };
/// The largest piece, except in an oversubscribed all-to-all.
pub const PIECE: usize = 64 << 10;
/// The bounce buffers that each of two ranks starts with. Each holds a piece.
pub const BOUNCE_BUFFERS: usize = 2;
/// Each rank's part of the scratch area.
pub const SLICE: usize = 16 * PIECE;
/// Each operation starts at a multiple of this, so ranks that disagreed on one still agree on the next.
pub const ROUNDS_PER_OPERATION: u64 = 1 << 12;
/// A reduction evaluates its tree on this many bytes at a time, so that its temporaries stay in the nearest cache.
pub const STRIP: usize = 2 << 10;
/// The cause of a rank that gave up because the communicator was revoked.
const REVOKED: usize = usize::MAX;

/// Announces one piece. The header and the first bytes share a cache line.
#[repr(C, align(128))]
pub struct Slot {
    /// Written last.
    pub round: AtomicU64,
    pub signature: [AtomicU64; 2],
    /// Where the piece starts in the segment.
    pub offset: AtomicUsize,
    pub inline: UnsafeCell<[u8; INLINE]>,
}

/// Only their owner writes these.
#[repr(C, align(128))]
pub struct Flags {
    pub position: AtomicU64,
    /// Why the owner gave up: one more than a member who died, [`REVOKED`], or 0 for anything else.
    pub cause: AtomicUsize,
    pub slots: [Slot; SLOTS],
}

#[repr(C, align(128))]
pub struct Header {
    /// A bit for each rank that may be asleep.
    pub sleepers: AtomicU64,
    _rest_of_line: [u64; 15],
    /// The last round in which a rank arrived at each node of the combining tree.
    pub arrivals: [AtomicU64; MAX_NODE_GROUP],
}

const _: () = assert!(MAX_NODE_GROUP <= u64::BITS as usize && (cfg!(loom) || size_of::<Slot>() == 128));

/// A rank's private memory for reductions. Only what is used is ever touched.
#[repr(C, align(64))]
pub struct Workspace {
    /// Each rank's operand.
    pub operands: [*const u8; MAX_NODE_GROUP],
    /// One strip for each level of the tree.
    pub strips: [[u8; STRIP]; MAX_NODE_GROUP.ilog2() as usize + 1],
    /// The packed form of an input and an output with gaps.
    pub input: [u8; PIECE],
    pub output: [u8; PIECE],
}

// SAFETY: the operands are only read by the operation that wrote them.
unsafe impl Send for Workspace {}

/// What a suspended operation needs of `rank`: its piece of `round`, or else that it finishes that round.
#[derive(Clone, Copy)]
pub struct Awaited {
    pub rank: usize,
    pub round: u64,
    pub is_piece: bool,
}

/// One rank's view of a segment.
pub struct Segment {
    pub(super) memory: SharedMemory,
    pub(super) permit: Permit,
    pub(super) me: usize,
    /// Each rank's member and process.
    pub(super) ranks: Box<[(usize, PeerId)]>,
    /// These two are the same on all ranks, so all choose the same algorithms.
    pub(super) topology: Topology,
    pub(super) tuning: Tuning,
    /// It serves one persistent request, of which a program may have many.
    pub(super) is_persistent: bool,
    /// The first rounds of the current operation and of the next.
    pub(super) first: Cell<u64>,
    pub(super) next: Cell<u64>,
    /// The current operation's call, which all ranks must have made alike.
    pub(super) signature: [Cell<u64>; 2],
    /// The fields of an [`Awaited`]. A load that spanned them would stall until every earlier store had left the core.
    pub(super) awaited: (Cell<usize>, Cell<u64>, Cell<bool>),
    /// Why the operation cannot go on. Algorithms return nothing, for the same reason.
    pub(super) failure: Cell<Option<Box<Error>>>,
    /// No rank's position is below this.
    pub(super) floor: Cell<u64>,
    /// The round that last used each of this rank's slots and units.
    pub(super) slot_use: [Cell<u64>; SLOTS],
    pub(super) unit_use: [Cell<u64>; UNITS],
    pub(super) next_unit: Cell<usize>,
    /// A bit for each bounce buffer that this rank holds.
    pub(super) bounce_buffers: Cell<u8>,
    /// A round in which the scratch area is known to be free.
    pub(super) scratch_free_in: Cell<u64>,
    pub(super) copy_policy: Cell<CopyPolicy>,
    pub(super) workspace: Box<MaybeUninit<UnsafeCell<Workspace>>>,
}

// SAFETY: only the running operation touches the cells. Starting, resuming and ending one are unsafe.
unsafe impl Sync for Segment {}

impl Segment {
    /// `None` unless `memory` has the [length](Self::len) for so many `ranks`.
    pub(super) fn new(
        memory: SharedMemory,
        permit: Permit,
        me: usize,
        ranks: &[(usize, PeerId)],
    ) -> Option<Self> {
        (memory.len() == Self::len(ranks.len())).then(|| Self {
            memory,
            permit,
            me,
            ranks: ranks.into(),
            topology: Topology { has_segment: true, ..Topology::flat(ranks.len()) },
            tuning: Tuning::ALL[0],
            is_persistent: false,
            first: ROUNDS_PER_OPERATION.into(),
            next: (2 * ROUNDS_PER_OPERATION).into(),
            signature: Default::default(),
            awaited: Default::default(),
            failure: None.into(),
            floor: 1.into(),
            slot_use: [const { Cell::new(0) }; SLOTS],
            unit_use: [const { Cell::new(0) }; UNITS],
            next_unit: 0.into(),
            bounce_buffers: Cell::new(if ranks.len() == 2 { 0b11 << (me * BOUNCE_BUFFERS) } else { 0 }),
            scratch_free_in: ROUNDS_PER_OPERATION.into(),
            copy_policy: CopyPolicy::new(Tuning::current()).into(),
            workspace: Box::new_uninit(),
        })
    }

    /// The offset of the ring of `rank`. The bounce buffers follow the last.
    pub(super) fn ring(rank: usize, size: usize) -> usize {
        (size_of::<Header>() + size * size_of::<Flags>()).next_multiple_of(UNIT) + rank * UNITS * UNIT
    }

    pub(super) fn len(size: usize) -> usize {
        Self::ring(size, size) + 2 * BOUNCE_BUFFERS * PIECE + size * SLICE
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.ranks.len()
    }

    #[inline]
    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        self.memory.as_ptr().wrapping_add(offset)
    }

    /// The slice of `rank` in the scratch area.
    pub(super) fn slice(&self, rank: usize) -> *mut u8 {
        self.at(self.memory.len() - (self.size() - rank) * SLICE)
    }

    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: the memory starts with a header, for which zeroes are valid.
        unsafe { &*self.at(0).cast() }
    }

    #[inline]
    pub(super) fn flags(&self, rank: usize) -> &Flags {
        assert!(rank < self.size());
        // SAFETY: `new` checked that the memory holds every rank's flags. Zeroes are valid, and all fields are cells.
        unsafe { &*self.at(size_of::<Header>()).cast::<Flags>().add(rank) }
    }

    /// Successive operations start in successive slots.
    #[inline]
    pub(super) fn slot_index(round: u64) -> usize {
        (round + round / ROUNDS_PER_OPERATION) as usize % SLOTS
    }

    #[inline]
    pub(super) fn slot(&self, rank: usize, round: u64) -> &Slot {
        &self.flags(rank).slots[Self::slot_index(round)]
    }

    /// Whether the operation can be resumed.
    #[inline]
    pub fn is_ready(&self, Awaited { rank, round, is_piece }: Awaited) -> bool {
        match is_piece {
            true => self.slot(rank, round).round.load(Acquire) == round,
            false => self.flags(rank).position.load(Acquire) > round,
        }
    }

    /// As [`is_ready`](Self::is_ready), and fails if the awaited rank has given the operation up.
    pub(super) fn poll(&self, awaited @ Awaited { rank, .. }: Awaited) -> Option<Result<(), Error>> {
        let has_passed = self.is_ready(Awaited { is_piece: false, ..awaited });
        if self.is_ready(awaited) {
            return Some(Ok(()));
        }
        has_passed.then(|| match self.flags(rank).cause.load(Relaxed) {
            0 => Err(Error::Abandoned(self.ranks[rank].0)),
            REVOKED => Err(Error::Revoked),
            lost => Err(Error::Lost(lost - 1)),
        })
    }

    /// As [`poll`](Self::poll), and fails if that rank has died. Until there is an answer, the others wake this rank.
    pub fn check(&self, awaited: Awaited, pml: &mut Pml) -> Option<Result<(), Error>> {
        self.set_sleeping(true);
        let (member, peer) = self.ranks[awaited.rank];
        // What a rank wrote before it died still counts.
        let has_failed = pml.has_failed(peer);
        self.poll(awaited).or_else(|| {
            pml.watch(peer);
            has_failed.then_some(Err(Error::Lost(member)))
        })
    }

    /// The process that has to act.
    pub fn owner(&self, awaited: Awaited) -> PeerId {
        self.ranks[awaited.rank].1
    }

    /// Says whether the others must wake this rank when they write.
    pub fn set_sleeping(&self, is_sleeping: bool) {
        let (sleepers, bit) = (&self.header().sleepers, 1 << self.me);
        if (sleepers.load(Relaxed) & bit != 0) != is_sleeping {
            sleepers.fetch_xor(bit, SeqCst);
        }
    }

    /// Whom to wake after a write. The other half of the fence is the `membarrier` of a rank that goes to sleep.
    #[inline]
    pub fn sleepers(&self) -> u64 {
        light_fence();
        self.header().sleepers.load(Relaxed) & !(1 << self.me)
    }

    pub fn wake_sleepers(&self, pml: &mut Pml) {
        let sleepers = self.sleepers();
        (0..self.size())
            .filter(|rank| sleepers >> rank & 1 != 0)
            .for_each(|rank| pml.wake(self.ranks[rank].1));
    }

    /// Moves past every round of the current operation, whether or not it has run. That frees the others' pieces,
    /// and tells whoever still expects one from this rank of the `error`.
    ///
    /// # Safety
    /// The caller must be this rank's only user of the segment, and must not resume the operation again.
    #[inline]
    pub unsafe fn end(&self, error: Option<&Error>) {
        let next = self.next.get();
        self.first.set(next);
        self.next.set(next + ROUNDS_PER_OPERATION);
        self.move_to(next, error);
    }

    #[inline]
    pub(super) fn move_to(&self, position: u64, error: Option<&Error>) {
        let flags = self.flags(self.me);
        match error {
            Some(Error::Lost(member)) => flags.cause.store(member + 1, Relaxed),
            Some(Error::Revoked) => flags.cause.store(REVOKED, Relaxed),
            _ => {}
        }
        flags.position.store(position, Release);
    }
}
