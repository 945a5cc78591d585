//! Memory that all ranks of a crowded board write, one collective at a time.
//!
//! A rank that shares its core should do all that it can whenever it runs. The pool is large enough for that,
//! and since collectives use the same few parts of it, those stay in the cache where the rings would not.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::AcqRel;

use super::board::{PIECE, UNIT};
use crate::members::MAX_CELL;

/// The bytes in each basin.
pub const BASIN: usize = BASIN_PIECES * PIECE;
pub const BASIN_PIECES: usize = 16;

const _: () = assert!(MAX_CELL * size_of::<AtomicU64>() <= UNIT);

/// Where the pool lies in a board's memory: a word for each node of the reduction tree, then a basin for each rank.
#[derive(Clone, Copy)]
pub struct Pool {
    start: *mut u8,
    size: usize,
}

// SAFETY: this is only an address in a mapping, which belongs to the whole process.
unsafe impl Send for Pool {}

impl Pool {
    pub fn len(size: usize) -> usize {
        UNIT + size * BASIN
    }

    /// # Safety
    /// `start` must be a page boundary with [`len`](Self::len) bytes after it, which outlive the pool.
    pub unsafe fn new(start: *mut u8, size: usize) -> Self {
        Self { start, size }
    }

    pub fn basin(self, rank: usize) -> *mut u8 {
        assert!(rank < self.size);
        self.start.wrapping_add(UNIT + rank * BASIN)
    }

    /// Arrives at the node whose right operand starts at rank `middle`. True for the later of the two that
    /// do so in `round`, who then sees what the earlier wrote before it came.
    pub fn arrive(self, middle: usize, round: u64) -> bool {
        assert!(middle < self.size);
        // SAFETY: the first unit holds a word for each rank, and zeroes are valid.
        unsafe { &*self.start.cast::<AtomicU64>().add(middle) }.swap(round, AcqRel) == round
    }
}
