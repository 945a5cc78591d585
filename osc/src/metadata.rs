//! Access to a member's metadata block and its locks: by the processor if it is mapped, and else by RDMA.

use std::sync::atomic::Ordering::SeqCst;

use halyard_btl::{AtomicOp, Capabilities, Limits};
use zerocopy::IntoBytes;

use crate::driver::Driver;
use crate::error::Result;
use crate::layout::{ACCUMULATE_LOCK, WINDOW_LOCK, WORD};
use crate::lock::{self, AccumulateGuard, LockKind, LockMemory, Mutex, MutexWords, RwLock, Word};
use crate::rdma::{Direction, Transfer};
use crate::staging::Staging;
use crate::window::Window;

/// Words and flags. Offsets come from the window's layout.
impl<D: Driver> Window<D> {
    /// `count` words at `offset` in the block of `rank`, if that is mapped.
    #[inline(always)]
    fn mapped_words(&self, rank: usize, offset: usize, count: usize) -> Option<&[Word]> {
        let block = self.targets[rank].metadata?;
        // The accumulate lock starts every block, so the fast path needs no check.
        let is_inside = offset + count * WORD <= WINDOW_LOCK || offset + count * WORD <= self.layout.len;
        assert!(is_inside && offset.is_multiple_of(WORD));
        // SAFETY: the words lie in the block, which starts zeroed and is mapped while the window lives.
        Some(unsafe { std::slice::from_raw_parts(block.add(offset).cast().as_ptr(), count) })
    }

    #[inline]
    fn mapped_word(&self, rank: usize, offset: usize) -> Option<&Word> {
        self.mapped_words(rank, offset, 1)?.first()
    }

    pub(crate) fn own_word(&self, offset: usize) -> &Word {
        self.mapped_word(self.rank, offset).expect("a member maps its own block")
    }

    /// Changes a word in the block of `rank`, and returns its earlier value.
    #[inline]
    pub(crate) fn atomic(&self, rank: usize, offset: usize, op: AtomicOp) -> Result<u64> {
        match self.mapped_word(rank, offset) {
            Some(word) => Ok(lock::apply(word, op)),
            None => self.remote_atomic(rank, offset, op),
        }
    }

    #[inline(never)]
    fn remote_atomic(&self, rank: usize, offset: usize, op: AtomicOp) -> Result<u64> {
        let (target, mut previous) = (&self.targets[rank], 0);
        let request = D::with(|pml| {
            let block = &target.metadata_region;
            let remote = block.remote(pml, target.peer, block.address + offset as u64);
            // SAFETY: the word is in the block, and `previous` outlives the wait below.
            unsafe { pml.atomic(target.peer, op, remote, &raw mut previous) }
        });
        self.wait_request(rank, request)?;
        Ok(previous)
    }

    /// Reads words of the block of `rank`, each of them whole.
    pub(crate) fn read_words(&self, rank: usize, offset: usize, values: &mut [u64]) -> Result {
        let Some(words) = self.mapped_words(rank, offset, values.len()) else {
            let block = self.targets[rank].metadata_region;
            return self.read_remote(rank, block, block.address + offset as u64, values.as_mut_bytes());
        };
        lock::read(words, values);
        Ok(())
    }

    /// Sets a word in the block of `rank` to 1.
    pub(crate) fn set_flag(&self, rank: usize, offset: usize) -> Result {
        let Some(word) = self.mapped_word(rank, offset) else {
            let mut one = 1u64;
            // SAFETY: the variable is one word.
            return unsafe { self.copy_metadata(Direction::Put, rank, offset, (&raw mut one).cast(), WORD) };
        };
        word.store(1, SeqCst);
        Ok(())
    }

    /// Reads `len` bytes from the reply buffer that `rank` has for this member.
    pub(crate) fn read_reply_buffer(&self, rank: usize, len: usize) -> Result<Staging> {
        let (mut fetched, offset) = (Staging::uninit(len), self.layout.reply(self.rank));
        // SAFETY: the staging buffer is that long.
        unsafe { self.copy_metadata(Direction::Get, rank, offset, fetched.as_mut_ptr(), len) }?;
        Ok(fetched)
    }

    /// # Safety
    /// `local` must be valid for `len` bytes during the call.
    unsafe fn copy_metadata(
        &self,
        direction: Direction,
        rank: usize,
        offset: usize,
        local: *mut u8,
        len: usize,
    ) -> Result {
        let block = self.targets[rank].metadata_region;
        let transfer = Transfer { direction, rank, remote: block.address + offset as u64, local, len };
        // SAFETY: the caller's promise lasts until the wait has ended.
        self.blocking(rank, || unsafe { self.post(transfer, &[block]) })
    }
}

/// The locks.
impl<D: Driver> Window<D> {
    #[inline]
    pub(crate) fn acquire_window_lock(&self, rank: usize, kind: LockKind) -> Result {
        self.window_lock(rank).acquire(kind, &LockAt { window: self, rank, offset: WINDOW_LOCK })
    }

    #[inline]
    pub(crate) fn release_window_lock(&self, rank: usize, kind: LockKind) -> Result {
        self.window_lock(rank).release(kind, &LockAt { window: self, rank, offset: WINDOW_LOCK })
    }

    #[inline]
    fn window_lock(&self, rank: usize) -> RwLock {
        RwLock {
            rank: self.rank,
            domain: self.domain(rank),
            members: self.size(),
            domains: self.layout.domains,
        }
    }

    /// The accumulate lock of `rank`, if one compare-and-swap of the processor can take it.
    #[inline(always)]
    pub(crate) fn mapped_accumulate_lock(&self, rank: usize) -> Option<&MutexWords> {
        self.mapped_words(rank, ACCUMULATE_LOCK, 2).filter(|_| self.layout.domains == 1)?.first_chunk()
    }

    /// Takes the accumulate lock of `rank`, if that needs no waiting.
    #[inline(always)]
    pub fn try_accumulate_lock(&self, rank: usize) -> Option<AccumulateGuard<'_>> {
        AccumulateGuard::try_lock(self.mapped_accumulate_lock(rank)?, self.rank)
    }

    /// Runs `work` under the accumulate lock of `rank`.
    pub(crate) fn atomically<T>(&self, rank: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(_guard) = self.try_accumulate_lock(rank) {
            return work();
        }
        let memory = LockAt { window: self, rank, offset: ACCUMULATE_LOCK };
        let mutex =
            Mutex { memory, rank: self.rank, domain: self.domain(rank), domains: self.layout.domains };
        mutex.acquire(self.targets[rank].is_on_node())?;
        let (result, released) = (work(), mutex.release());
        result.and_then(|value| released.map(|()| value))
    }

    /// This member's domain in the locks of `rank`: 1 if there are two and a processor does its atomics, else 0.
    #[inline]
    fn domain(&self, rank: usize) -> usize {
        let target = &self.targets[rank];
        let is_coherent = |limits: Limits| limits.capabilities.contains(Capabilities::COHERENT_ATOMIC);
        let by_processor =
            || target.is_on_node() || D::with(|pml| pml.limits(target.peer)).is_some_and(is_coherent);
        usize::from(self.layout.domains == 2 && by_processor())
    }
}

/// The lock at `offset` in the block of `rank`.
struct LockAt<'a, D> {
    window: &'a Window<D>,
    rank: usize,
    offset: usize,
}

impl<D: Driver> LockMemory for LockAt<'_, D> {
    #[inline]
    fn apply(&self, index: usize, op: AtomicOp) -> Result<u64> {
        self.window.atomic(self.rank, self.offset + index * WORD, op)
    }

    fn read(&self, values: &mut [u64]) -> Result {
        self.window.read_words(self.rank, self.offset, values)
    }

    fn has_failed(&self, rank: usize) -> bool {
        self.window.has_failed(rank)
    }

    fn back_off(&self, attempts: u32) -> Result {
        D::back_off(attempts);
        self.window.check_alive(self.rank)
    }
}
