//! The accumulate lock: a mutex that any thread of any member can take with one compare-and-swap.
//!
//! ```text
//! | holder | next |     once for each domain; a word is zero, or a rank plus one
//! ```
//!
//! A rank that has retried for a while reserves the lock by writing itself to `next`, and the others then leave
//! the lock to it. With two domains, a rank takes its own `holder`, and backs out if the other is set too.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use halyard_btl::AtomicOp;

use super::memory::{LockMemory, UNFAIR_PERIOD, Word};
use crate::error::Result;

const HOLDER: usize = 0;
pub(super) const NEXT: usize = 1;
const WORDS_PER_DOMAIN: usize = 2;

/// The words of a mapped lock with one domain.
pub(crate) type MutexWords = [Word; WORDS_PER_DOMAIN];

/// The value that stands for `rank` in a word.
#[inline]
pub(super) fn id_of(rank: usize) -> u64 {
    rank as u64 + 1
}

/// Holds a mapped accumulate lock until it is dropped.
pub struct AccumulateGuard<'a>(&'a Word);

impl<'a> AccumulateGuard<'a> {
    /// Takes the lock for `rank`, if it is free and not reserved.
    #[inline(always)]
    pub(crate) fn try_lock(words: &'a MutexWords, rank: usize) -> Option<Self> {
        if words[NEXT].load(Relaxed) == 0 { Self::try_lock_unfairly(words, rank) } else { None }
    }

    /// Takes the lock for `rank` if it is free, even if another rank has reserved it.
    #[inline(always)]
    pub(crate) fn try_lock_unfairly(words: &'a MutexWords, rank: usize) -> Option<Self> {
        words[HOLDER].compare_exchange(0, id_of(rank), Acquire, Relaxed).ok()?;
        Some(Self(&words[HOLDER]))
    }
}

impl Drop for AccumulateGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

/// One rank's handle to the lock, for the cases that [`AccumulateGuard`] does not cover.
pub(crate) struct Mutex<M> {
    pub memory: M,
    pub rank: usize,
    pub domain: usize,
    pub domains: usize,
}

impl<M: LockMemory> Mutex<M> {
    /// Takes the lock. A remote origin can save a round trip if it does not `read_first`, but its first attempt
    /// may then overtake a reservation.
    pub fn acquire(&self, read_first: bool) -> Result {
        let (me, other, mut has_reserved) = (id_of(self.rank), 1 - self.domain, false);
        let (mut began, mut seen, mut attempts) = (None, [[0; WORDS_PER_DOMAIN]; 2], 0u32);
        loop {
            if read_first || attempts > 0 {
                seen = self.read()?;
            }
            // If both domains have a reservation, the first domain's goes first.
            let reserved_in = seen.iter().position(|words| words[NEXT] != 0);
            let is_next = reserved_in.is_none_or(|domain| has_reserved && domain == self.domain);
            if is_next && seen.iter().all(|words| words[HOLDER] == 0) && self.compare_swap(HOLDER, 0, me)? {
                if self.domains == 1 || self.read()?[other][HOLDER] == 0 {
                    break;
                }
                self.release()?;
            }
            let now = self.memory.now();
            if reserved_in.is_none() && now - *began.get_or_insert(now) >= UNFAIR_PERIOD {
                has_reserved = self.compare_swap(NEXT, 0, me)?;
            }
            attempts = attempts.saturating_add(1);
            self.memory.back_off(attempts)?;
        }
        if has_reserved { self.compare_swap(NEXT, me, 0).map(drop) } else { Ok(()) }
    }

    pub fn release(&self) -> Result {
        self.compare_swap(HOLDER, id_of(self.rank), 0).map(drop)
    }

    /// Reads the words, with zero in place of a failed rank. It also clears such a word in its own domain.
    fn read(&self) -> Result<[[u64; WORDS_PER_DOMAIN]; 2]> {
        let mut seen = [[0; WORDS_PER_DOMAIN]; 2];
        self.memory.read(seen[..self.domains].as_flattened_mut())?;
        for (index, id) in seen.as_flattened_mut().iter_mut().enumerate() {
            if id.checked_sub(1).is_some_and(|rank| self.memory.has_failed(rank as usize)) {
                let failed = std::mem::take(id);
                if index / WORDS_PER_DOMAIN == self.domain {
                    self.compare_swap(index % WORDS_PER_DOMAIN, failed, 0)?;
                }
            }
        }
        Ok(seen)
    }

    fn compare_swap(&self, word: usize, expected: u64, new: u64) -> Result<bool> {
        let index = self.domain * WORDS_PER_DOMAIN + word;
        Ok(self.memory.apply(index, AtomicOp::CompareSwap { expected, new })? == expected)
    }
}
