//! The layout of the memory in which one process receives. Senders map it and write there.

use std::cell::UnsafeCell;
use std::mem::offset_of;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use halyard_host::heap::ArenaTable;
use halyard_host::shared_memory::{SharedHandle, SharedMemory, broker};

use super::bulk::MAX_TRANSFERS;
use super::bulk::claim::Claim;
use super::doorbell::SleepFlag;
use super::fifo::bounce::BounceArea;
use super::fifo::ring::{DEFAULT_LEN, LARGE_LEN, Ring, RingOf};
use super::fifo::shared::SharedFifo;
use crate::{Error, ProcessName};

/// How many senders can have a ring of their own, which bounds memory and the cost of a poll.
pub const RINGS: usize = 16;
/// The index of one more ring, the large one.
const LARGE_RING: usize = RINGS;
/// How many living senders a segment tells apart. A frame has 16 bits for the number.
pub const MAX_SENDERS: usize = 1 << 14;

/// Who writes to a segment, and how to answer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SenderInfo {
    pub segment: SharedHandle,
    pub name: ProcessName,
    pub is_progress_thread: bool,
}

/// All zeros is a fresh segment.
#[repr(C)]
pub struct Layout {
    pub sleep: SleepFlag,
    ring_taken: [AtomicBool; RINGS + 1],
    is_closed: AtomicBool,
    next_sender: AtomicU32,
    /// The segment of the owner's progress thread.
    pub progress_thread: SharedHandle,
    pub claims: [Claim; MAX_TRANSFERS],
    pub arenas: ArenaTable,
    pub shared_fifo: SharedFifo,
    rings: [RingOf<DEFAULT_LEN>; RINGS],
    large_ring: RingOf<LARGE_LEN>,
    pub bounce: BounceArea,
    sender_taken: [AtomicBool; MAX_SENDERS],
    senders: [UnsafeCell<SenderInfo>; MAX_SENDERS],
}

impl Layout {
    /// Gives `sender` the number that its frames carry. Numbers are given in a cycle, so a freed one stays unused for long.
    pub fn enrol(&self, sender: SenderInfo) -> Result<u16, Error> {
        let numbers = (0..MAX_SENDERS).map(|_| self.next_sender.fetch_add(1, Relaxed) as usize % MAX_SENDERS);
        let full = || Error::new(format!("more than {MAX_SENDERS} processes of one host send to a peer"));
        let number =
            { numbers }.find(|&number| !self.sender_taken[number].swap(true, Acquire)).ok_or_else(full)?;
        // SAFETY: the number is this caller's alone, and nobody reads the record before seeing it used.
        unsafe { self.senders[number].get().write(sender) };
        Ok(number as u16)
    }

    /// Frees the number of a sender that has ended, and whose frames are all read.
    pub fn dismiss(&self, number: u16) {
        // The next sender needs the record to tell that the lock's holder is dead.
        if !self.shared_fifo.is_held_by(number) {
            self.sender_taken[usize::from(number)].store(false, Release);
        }
    }

    /// Who sends under `number`.
    ///
    /// # Safety
    /// The number must have been seen in a frame, or on the shared FIFO's lock.
    pub unsafe fn sender(&self, number: u16) -> SenderInfo {
        // SAFETY: the record was written before its number was used, and stays while the number is in use.
        unsafe { self.senders[usize::from(number)].get().read() }
    }

    /// Says that the owner will read no more, though its process may live on.
    pub fn close(&self) {
        self.is_closed.store(true, Release);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Acquire)
    }

    pub fn ring(&self, index: usize) -> &Ring {
        if index == LARGE_RING { &self.large_ring } else { &self.rings[index] }
    }

    /// Frees a ring that holds no frame.
    pub fn free_ring(&self, ring: usize) {
        self.ring_taken[ring].store(false, Release);
    }
}

/// A mapped [`Layout`].
pub struct Segment(SharedMemory);

impl Segment {
    pub fn create(progress_thread: SharedHandle) -> Result<Self, Error> {
        let memory = SharedMemory::create(size_of::<Layout>())?;
        // SAFETY: the memory has a layout's size and alignment, and nobody else has it yet.
        unsafe { (*memory.as_ptr().cast::<Layout>()).progress_thread = progress_thread };
        Ok(Self(memory))
    }

    /// The segment that a peer made in `memory`.
    pub fn of(memory: SharedMemory) -> Result<Self, Error> {
        if memory.len() != size_of::<Layout>() {
            return Err(Error::new(
                "a peer runs another build of Halyard; install one version for all ranks",
            ));
        }
        Ok(Self(memory))
    }

    pub fn handle(&self) -> SharedHandle {
        self.0.handle()
    }

    /// Whether the owner of `segment` still has it, or its doorbell. This holds no descriptor. In doubt the answer is yes.
    pub fn is_held(segment: &SharedHandle) -> bool {
        segment.is_visible() || (segment.has_living_creator() && broker::is_bound(&segment.name()))
    }

    #[cfg(all(test, not(loom)))]
    pub fn hide(&mut self) {
        self.0.hide();
    }

    /// Takes a free ring.
    pub fn take_ring(&self, wants_large: bool) -> Option<usize> {
        let take = |&index: &usize| {
            !self.ring_taken[index].load(Relaxed) && !self.ring_taken[index].swap(true, Acquire)
        };
        let index = wants_large.then_some(LARGE_RING).into_iter().chain(0..RINGS).find(take)?;
        if index == LARGE_RING {
            // Otherwise the first lap would take a fault on every page.
            let start = offset_of!(Layout, large_ring);
            self.0.populate(start..start + size_of::<RingOf<LARGE_LEN>>());
        }
        Some(index)
    }
}

impl Deref for Segment {
    type Target = Layout;

    #[inline]
    fn deref(&self) -> &Layout {
        // SAFETY: the mapping has the layout's size and alignment, zeros are a valid layout, and all
        // that other processes change is atomic or in a cell.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl AsRef<ArenaTable> for Segment {
    fn as_ref(&self) -> &ArenaTable {
        &self.arenas
    }
}
