//! The layout of the memory in which one process receives. Senders map it and write there.

use std::cell::UnsafeCell;
use std::mem::offset_of;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::claim::Claim;
use super::doorbell::{Doorbell, SleepFlag};
use super::inbox::Inbox;
use super::ring::{MAX_SENDERS, NARROW, Ring, RingOf, WIDE};
use super::trays::Stock;
use crate::{Error, ProcessName, SharedHandle, SharedMemory};

/// How many senders can have a ring of their own, which bounds memory and the cost of a poll.
pub const RINGS: usize = 16;
/// The index of one more ring, the wide one.
const WIDE_RING: usize = RINGS;
/// How many one-sided operations a process can have posted.
pub const JOBS: usize = 64;

/// Who writes to a segment, and how to answer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sender {
    pub segment: SharedHandle,
    pub name: ProcessName,
    pub is_attendant: bool,
}

impl Sender {
    pub fn lives(self) -> bool {
        Segment::is_held(&self.segment)
    }
}

/// All zeros is a fresh segment.
#[repr(C)]
pub struct Layout {
    pub sleep: SleepFlag,
    ring_taken: [AtomicBool; RINGS + 1],
    is_closed: AtomicBool,
    next_sender: AtomicU32,
    attendant: UnsafeCell<SharedHandle>,
    has_attendant: AtomicBool,
    pub claims: [Claim; JOBS],
    pub inbox: Inbox,
    rings: [RingOf<NARROW>; RINGS],
    wide_ring: RingOf<WIDE>,
    pub trays: Stock,
    sender_taken: [AtomicBool; MAX_SENDERS],
    senders: [UnsafeCell<Sender>; MAX_SENDERS],
}

impl Layout {
    /// Gives `sender` the number that its frames carry. Numbers go round, so a freed one rests for long.
    pub fn enrol(&self, sender: Sender) -> Result<u16, Error> {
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
        if !self.inbox.is_held_by(number) {
            self.sender_taken[usize::from(number)].store(false, Release);
        }
    }

    /// The sender whose `number` was seen in a frame or on the inbox's lock.
    pub fn sender(&self, number: u16) -> Sender {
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
        if index == WIDE_RING { &self.wide_ring } else { &self.rings[index] }
    }

    /// Frees a ring that holds no frame.
    pub fn free_ring(&self, ring: usize) {
        self.ring_taken[ring].store(false, Release);
    }

    /// Announces the segment of the owner's attendant. Only the owner calls this, once.
    pub fn set_attendant(&self, segment: SharedHandle) {
        // SAFETY: nobody reads the field before the flag is set.
        unsafe { self.attendant.get().write(segment) };
        self.has_attendant.store(true, Release);
    }

    pub fn attendant(&self) -> Option<SharedHandle> {
        // SAFETY: the field does not change once the flag is set.
        self.has_attendant.load(Acquire).then(|| unsafe { self.attendant.get().read() })
    }
}

/// A mapped [`Layout`].
pub struct Segment(SharedMemory);

impl Segment {
    pub fn create() -> Result<Self, Error> {
        SharedMemory::create(size_of::<Layout>()).map(Self)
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

    /// Whether the owner of `segment` still has it. This holds no descriptor for it. In doubt the answer is yes.
    pub fn is_held(segment: &SharedHandle) -> bool {
        segment.is_visible() || (segment.has_living_creator() && Doorbell::exists(segment))
    }

    #[cfg(test)]
    pub fn hide(&mut self) {
        self.0.hide();
    }

    /// Takes a free ring.
    pub fn take_ring(&self, wants_wide: bool) -> Option<usize> {
        let take = |&index: &usize| {
            !self.ring_taken[index].load(Relaxed) && !self.ring_taken[index].swap(true, Acquire)
        };
        let index = wants_wide.then_some(WIDE_RING).into_iter().chain(0..RINGS).find(take)?;
        if index == WIDE_RING {
            // Otherwise the first lap would stop at every page.
            let start = offset_of!(Layout, wide_ring);
            self.0.populate(start..start + size_of::<RingOf<WIDE>>());
        }
        Some(index)
    }
}

impl Deref for Segment {
    type Target = Layout;

    #[inline(always)]
    fn deref(&self) -> &Layout {
        // SAFETY: the mapping has the layout's size and alignment, zeros are a valid layout, and all
        // that other processes change is atomic or in a cell.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// A ring of a segment, remembered by address to spare the hot path the look-up.
#[derive(Clone, Copy)]
pub struct RingRef(std::ptr::NonNull<Ring>);

// SAFETY: a ring is `Sync`.
unsafe impl Send for RingRef {}

impl RingRef {
    /// # Safety
    /// The result must not be used after the ring's segment is dropped.
    pub unsafe fn new(ring: &Ring) -> Self {
        Self(ring.into())
    }
}

impl Deref for RingRef {
    type Target = Ring;

    #[inline(always)]
    fn deref(&self) -> &Ring {
        // SAFETY: the segment is still mapped, by the contract of `new`.
        unsafe { self.0.as_ref() }
    }
}
