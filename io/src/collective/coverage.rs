//! Which bytes of a chunk have been written: a bitmap that the ranks of a host set together. A bit stands for
//! the largest power of two that all their runs are multiples of.
//!
//! Counting bytes would not do, since ranks may write the same ones and leave others out.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const BITS: usize = u64::BITS as usize;

/// The words that cover `len` bytes.
pub(super) fn words_for(len: usize) -> usize {
    len.div_ceil(BITS)
}

/// Marks runs. Those that fall into one word cost one atomic operation, the last of them when it is dropped.
pub(super) struct Marker<'a> {
    words: &'a [AtomicU64],
    alignment: u32,
    index: usize,
    bits: u64,
}

impl<'a> Marker<'a> {
    pub fn new(words: &'a [AtomicU64], alignment: u32) -> Self {
        Self { words, alignment, index: 0, bits: 0 }
    }

    /// `run` is not empty.
    #[inline]
    pub fn mark(&mut self, run: Range<usize>) {
        debug_assert!((run.start | run.end).trailing_zeros() >= self.alignment);
        let run = run.start >> self.alignment..run.end >> self.alignment;
        let (first, last) = (run.start / BITS, (run.end - 1) / BITS);
        if first != self.index {
            self.move_to(first);
        }
        let mut bits = u64::MAX << (run.start % BITS);
        if last != first {
            self.bits |= std::mem::replace(&mut bits, u64::MAX);
            self.words[first + 1..last].iter().for_each(|word| word.store(u64::MAX, Relaxed));
            self.move_to(last);
        }
        self.bits |= bits & u64::MAX >> (BITS - 1 - (run.end - 1) % BITS);
    }

    #[inline]
    fn move_to(&mut self, index: usize) {
        match std::mem::take(&mut self.bits) {
            0 => {}
            u64::MAX => self.words[self.index].store(u64::MAX, Relaxed),
            bits => _ = self.words[self.index].fetch_or(bits, Relaxed),
        }
        self.index = index;
    }
}

impl Drop for Marker<'_> {
    fn drop(&mut self) {
        self.move_to(0);
    }
}

/// Clears the marks, which all lie `within` these bytes, and visits their runs in order. Nobody marks meanwhile.
pub(super) fn take_runs(
    words: &[AtomicU64],
    alignment: u32,
    within: Range<usize>,
    mut visit: impl FnMut(Range<usize>),
) {
    let within = within.start >> alignment..within.end >> alignment;
    let mut visit = |bits: Range<usize>| visit(bits.start << alignment..bits.end << alignment);
    let (indices, mut start) = (within.start / BITS..words_for(within.end), None);
    for (index, word) in indices.clone().zip(&words[indices.clone()]) {
        let bits = word.load(Relaxed);
        if bits != 0 {
            word.store(0, Relaxed);
        }
        let mut edges = bits ^ (bits << 1 | u64::from(start.is_some()));
        while edges != 0 {
            let at = index * BITS + edges.trailing_zeros() as usize;
            match start.take() {
                Some(start) => visit(start..at),
                None => start = Some(at),
            }
            edges &= edges - 1;
        }
    }
    start.into_iter().for_each(|start| visit(start..indices.end * BITS));
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    #[test]
    fn the_runs_taken_are_the_union_of_those_marked() {
        fn holds(ranks: Vec<Vec<(u16, u8)>>, alignment: u32) -> bool {
            let alignment = alignment % 4;
            let words: Vec<_> = (0..words_for(4096)).map(|_| AtomicU64::new(0)).collect();
            let (mut marked, mut taken) = ([false; 4096], [false; 4096]);
            for runs in ranks.iter().take(3) {
                let mut marker = Marker::new(&words, alignment);
                for &(start, len) in runs {
                    let start = (usize::from(start) << alignment) % 4096;
                    let run = start..(start + ((1 + usize::from(len)) << alignment)).min(4096);
                    marked[run.clone()].fill(true);
                    marker.mark(run);
                }
            }
            let mut runs = Vec::new();
            take_runs(&words, alignment, 0..4096, |run| runs.push(run));
            runs.iter().for_each(|run| taken[run.clone()].fill(true));
            let are_apart = runs.windows(2).all(|pair| pair[0].end < pair[1].start);
            marked == taken && are_apart && words.iter().all(|word| word.load(Relaxed) == 0)
        }
        QuickCheck::new().rng(Gen::from_size_and_seed(16, 7)).tests(500).quickcheck(holds as fn(_, _) -> _);
    }
}
