//! How origin and target divide a large get, so that either can do all of it.
//!
//! ```text
//! | the target's | -->     unclaimed     <-- | the origin's |
//! ```
//!
//! They start from opposite ends. So in a row of gets to one buffer, each part stays in one core's cache.
//! The target gives back what it has claimed and cannot finish at once.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use halyard_host::sync::AtomicU64;

const PAGE: u32 = 4096;
/// The longest get, such that 16 bits can count its pages.
pub const LONGEST_GET: u32 = 128 << 20;
/// The most that is claimed for one copy.
pub const LONGEST_COPY: u32 = 1 << 20;

#[derive(Clone, Copy)]
pub enum End {
    Front,
    Back,
}

/// A get's generation and its unclaimed pages, in the origin's segment. The generation keeps a late target out of
/// the next get.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Claim(AtomicU64);

/// What each side claims of a cooperative copy, so that each needs one system call.
pub fn half(len: u32) -> u32 {
    len.div_ceil(2).next_multiple_of(PAGE).min(LONGEST_COPY)
}

fn pack(generation: u32, pages: Range<u32>) -> u64 {
    u64::from(generation) << 32 | u64::from(pages.end << 16 | pages.start)
}

fn unpack(word: u64) -> (u32, Range<u32>) {
    ((word >> 32) as u32, u32::from(word as u16)..word as u32 >> 16)
}

impl Claim {
    pub fn open(&self, generation: u32, len: u32) {
        assert!(len <= LONGEST_GET, "a get is longer than the module's `max_rdma`");
        self.0.store(pack(generation, 0..len.div_ceil(PAGE)), Relaxed);
    }

    /// Changes with each claim at the front.
    pub fn front(&self) -> u32 {
        unpack(self.0.load(Relaxed)).1.start
    }

    /// Takes some of the get's `len` bytes, if any are left: up to `most`, or one page if that is more.
    pub fn take(&self, generation: u32, len: u32, most: u32, end: End) -> Option<Range<u32>> {
        let mut taken = 0..0;
        let divide = |word: u64| {
            let (current, free) = unpack(word);
            let count = (most / PAGE).max(1).min(free.len() as u32);
            let left;
            (taken, left) = match end {
                End::Front => (free.start..free.start + count, free.start + count..free.end),
                End::Back => (free.end - count..free.end, free.start..free.end - count),
            };
            (current == generation && count > 0).then(|| pack(generation, left))
        };
        self.0.fetch_update(Acquire, Relaxed, divide).ok()?;
        Some(taken.start * PAGE..(taken.end * PAGE).min(len))
    }

    /// Undoes the last claim at the front, from byte `start` on.
    pub fn give_back(&self, generation: u32, start: u32) {
        let widen = |word: u64| {
            let (current, free) = unpack(word);
            (current == generation).then(|| pack(generation, start / PAGE..free.end))
        };
        let _ = self.0.fetch_update(Release, Relaxed, widen);
    }

    /// Whether any bytes are unclaimed.
    pub fn has_any(&self) -> bool {
        !unpack(self.0.load(Relaxed)).1.is_empty()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::sim::Random;

    #[test]
    fn claims_from_both_ends_cover_a_get_exactly_once() {
        let (claim, mut random) = (Claim::default(), Random::new(1));
        for len in [1, PAGE, 500_001, LONGEST_GET - 1, LONGEST_GET] {
            claim.open(7, len);
            assert_eq!(claim.take(6, len, PAGE, End::Front), None);
            let mut free = 0..len;
            while !free.is_empty() {
                let most = PAGE << random.below(9);
                let end = [End::Front, End::Back][random.below(2) as usize];
                let range = claim.take(7, len, most, end).unwrap();
                assert!((1..=most as usize).contains(&range.len()));
                match end {
                    End::Front => assert_eq!(std::mem::replace(&mut free.start, range.end), range.start),
                    End::Back => assert_eq!(std::mem::replace(&mut free.end, range.start), range.end),
                }
            }
            assert_eq!(free.start, free.end);
            assert_eq!(claim.take(7, len, PAGE, End::Back), None);
        }
    }
}
