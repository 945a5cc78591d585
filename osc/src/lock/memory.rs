//! How a rank reaches the words of a lock. `--cfg loom` swaps in loom's atomics.

use std::sync::atomic::Ordering::{Acquire, SeqCst};
#[cfg(not(loom))]
use std::sync::atomic::fence;
use std::time::{Duration, Instant};

use halyard_btl::AtomicOp;
pub(crate) use halyard_host::sync::AtomicU64 as Word;
#[cfg(loom)]
use loom::sync::atomic::fence;

use crate::error::Result;

/// How long a rank retries a lock before it asks for its turn. When ranks share cores, strict order would cost
/// a context switch for each acquisition.
pub(super) const UNFAIR_PERIOD: Duration = Duration::from_micros(250);

/// The words of one lock, mapped or remote.
pub(crate) trait LockMemory {
    /// Changes one word atomically, and returns its earlier value.
    fn apply(&self, index: usize, op: AtomicOp) -> Result<u64>;

    /// Reads the first words. Each is read whole, but not all at one instant.
    fn read(&self, values: &mut [u64]) -> Result;

    fn has_failed(&self, rank: usize) -> bool;

    /// Lets time pass after so many `attempts` in a row have achieved nothing.
    fn back_off(&self, attempts: u32) -> Result;

    fn now(&self) -> Instant {
        Instant::now()
    }
}

/// [`LockMemory::apply`] for a mapped word.
#[inline]
pub(crate) fn apply(word: &Word, op: AtomicOp) -> u64 {
    match op {
        AtomicOp::Add(value) => word.fetch_add(value, SeqCst),
        AtomicOp::CompareSwap { expected, new } => {
            word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
        }
    }
}

/// [`LockMemory::read`] for mapped words.
pub(crate) fn read(words: &[Word], values: &mut [u64]) {
    // Both locks write one word and then read another, as in Dekker's algorithm. The read must not pass the write.
    fence(SeqCst);
    values.iter_mut().zip(words).for_each(|(value, word)| *value = word.load(Acquire));
}
