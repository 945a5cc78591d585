//! The lock that every atomic operation holds. Like the other it needs no help from the target, and outlives
//! its users; but any thread of any member can take it with one atomic.
//!
//! ```text
//! | holder | claimant | and both again for a second side
//! ```
//!
//! Each word is zero or names a rank. A rank that has tried for a while becomes the claimant, and all others
//! then leave the lock to it. With two sides a rank changes the words of its own, and then reads the other's.

use halyard_btl::AtomicOp;

use super::{GRACE, Words};
use crate::error::Result;

pub(crate) const HOLDER: usize = 0;
pub(crate) const CLAIMANT: usize = 1;
const WORDS_PER_SIDE: usize = 2;

/// The word that names `rank`.
#[inline(always)]
pub(crate) fn name_of(rank: usize) -> u64 {
    rank as u64 + 1
}

/// A rank's way to the lock.
pub(crate) struct Mutex<W> {
    pub words: W,
    pub rank: usize,
    pub side: usize,
    pub sides: usize,
}

impl<W: Words> Mutex<W> {
    /// Takes the lock. Unless it `looks_first`, which costs a round trip from afar, it may pass a claimant.
    pub fn acquire(&self, looks_first: bool) -> Result {
        let (me, other, mut has_claimed) = (name_of(self.rank), 1 - self.side, false);
        let (mut began, mut seen) = (None, [[0; WORDS_PER_SIDE]; 2]);
        for round in (1..).map(|round: u64| round.try_into().unwrap_or(u32::MAX)) {
            if looks_first || round > 1 {
                seen = self.look()?;
            }
            // Of two claims the first side's goes first.
            let claim = seen.iter().position(|side| side[CLAIMANT] != 0);
            let is_turn = claim.is_none_or(|side| has_claimed && side == self.side);
            if is_turn && seen.iter().all(|side| side[HOLDER] == 0) && self.swap(HOLDER, 0, me)? {
                if self.sides == 1 || self.look()?[other][HOLDER] == 0 {
                    break;
                }
                self.release()?;
            }
            let now = self.words.now();
            if claim.is_none() && now - *began.get_or_insert(now) >= GRACE {
                has_claimed = self.swap(CLAIMANT, 0, me)?;
            }
            self.words.pause(round)?;
        }
        if has_claimed { self.swap(CLAIMANT, me, 0).map(drop) } else { Ok(()) }
    }

    pub fn release(&self) -> Result {
        self.swap(HOLDER, name_of(self.rank), 0).map(drop)
    }

    /// The words without the names of the dead, which are also removed from this rank's side.
    fn look(&self) -> Result<[[u64; WORDS_PER_SIDE]; 2]> {
        let mut seen = [[0; WORDS_PER_SIDE]; 2];
        self.words.read(seen[..self.sides].as_flattened_mut())?;
        for (index, name) in seen.as_flattened_mut().iter_mut().enumerate() {
            if name.checked_sub(1).is_some_and(|rank| self.words.is_lost(rank as usize)) {
                let dead = std::mem::take(name);
                if index / WORDS_PER_SIDE == self.side {
                    self.swap(index % WORDS_PER_SIDE, dead, 0)?;
                }
            }
        }
        Ok(seen)
    }

    fn swap(&self, word: usize, expected: u64, new: u64) -> Result<bool> {
        let index = self.side * WORDS_PER_SIDE + word;
        Ok(self.words.apply(index, AtomicOp::CompareSwap { expected, new })? == expected)
    }
}
