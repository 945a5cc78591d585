//! A reader-writer lock in a few words, which needs no help from their owner and outlives its holders.
//!
//! ```text
//!   63    62              32 31                    0
//! | held | writer's rank + 1 | a bit for each reader |
//! ```
//!
//! Every mark names a rank, so those of the dead can be ignored. A rank changes only the word of its
//! [`Seat`], and then reads the others, as in Dekker's algorithm. So a processor's atomics never meet those
//! of a network card that is not coherent with it. Most windows need one word, and one atomic per lock.
//!
//! A writer without `held` is a claim. Newcomers give way to it, but only for a while: a holder may be
//! waiting for one of them.

use std::time::{Duration, Instant};

use halyard_btl::AtomicOp;

use crate::error::Result;

pub(crate) const READERS_PER_WORD: usize = 32;
const READERS: u64 = (1 << READERS_PER_WORD) - 1;
const HELD: u64 = 1 << 63;
/// How long a rank gives way to a claim.
const COURTESY: Duration = Duration::from_millis(20);

/// How a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Beside others who hold it shared.
    Shared,
    /// Alone.
    Exclusive,
}

/// The words of one lock, as one rank reaches them.
pub(crate) trait Words {
    fn apply(&self, index: usize, op: AtomicOp) -> Result<u64>;
    fn read(&self, words: &mut [u64]) -> Result;
    fn is_lost(&self, rank: usize) -> bool;
    /// Lets time pass. `round` counts the pauses of this wait.
    fn pause(&self, round: u32) -> Result;
}

/// A rank's place at a lock of `groups * sides` words.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub rank: usize,
    pub word: usize,
    pub groups: usize,
    pub sides: usize,
}

/// The word of a lock that `rank` holds alone.
#[inline(always)]
pub(crate) fn held_by(rank: usize) -> u64 {
    HELD | (rank as u64 + 1) << READERS_PER_WORD
}

fn writer(word: u64) -> Option<usize> {
    (((word & !HELD) >> READERS_PER_WORD) as usize).checked_sub(1)
}

impl Seat {
    #[inline]
    fn mark(&self, kind: LockKind) -> u64 {
        match kind {
            LockKind::Shared => 1 << (self.rank % READERS_PER_WORD),
            LockKind::Exclusive => held_by(self.rank),
        }
    }

    #[inline]
    pub fn acquire(&self, kind: LockKind, words: &impl Words) -> Result {
        let first = match kind {
            LockKind::Shared => AtomicOp::Add(self.mark(kind)),
            LockKind::Exclusive => AtomicOp::CompareSwap { expected: 0, new: self.mark(kind) },
        };
        let found = words.apply(self.word, first)?;
        let is_clear = found == 0 || (kind == LockKind::Shared && found <= READERS);
        if is_clear && self.groups * self.sides == 1 { Ok(()) } else { self.contend(kind, words, found) }
    }

    #[inline]
    pub fn release(&self, kind: LockKind, words: &impl Words) -> Result {
        words.apply(self.word, AtomicOp::Add(self.mark(kind).wrapping_neg())).map(drop)
    }

    #[inline(never)]
    fn contend(&self, kind: LockKind, words: &impl Words, found: u64) -> Result {
        let mut wait =
            Wait { seat: self, words, seen: vec![0; self.groups * self.sides], round: 0, began: None };
        match kind {
            LockKind::Shared => wait.enter_as_reader(found),
            LockKind::Exclusive => wait.enter_as_writer(found),
        }
    }
}

/// One rank's way to the lock, after its first atomic.
struct Wait<'a, W> {
    seat: &'a Seat,
    words: &'a W,
    seen: Vec<u64>,
    round: u32,
    began: Option<Instant>,
}

impl<W: Words> Wait<'_, W> {
    fn enter_as_reader(&mut self, found: u64) -> Result {
        self.look_after(found)?;
        let is_claim = |word: u64| word & HELD == 0 && writer(word).is_some();
        if self.any(is_claim) {
            self.seat.release(LockKind::Shared, self.words)?;
            while self.any(is_claim) && self.is_courteous() {
                self.pause_and_look()?;
            }
            let found = self.add(self.seat.mark(LockKind::Shared))?;
            self.look_after(found)?;
        }
        // The bit stays, so this reader comes before the next writer.
        while self.any(|word| word & HELD != 0) {
            self.pause_and_look()?;
        }
        Ok(())
    }

    fn enter_as_writer(&mut self, mut found: u64) -> Result {
        let (own, held) = (self.seat.word, held_by(self.seat.rank));
        let mut has_marked = found == 0;
        // Try again without looking first: one that takes the lock in a loop leaves no time for both.
        while !has_marked {
            let mut expected = found;
            if writer(self.living(own, found)).is_some() {
                self.pause()?;
                expected &= READERS;
            }
            let new = expected & READERS | if expected & READERS == 0 { held } else { held & !HELD };
            found = self.words.apply(own, AtomicOp::CompareSwap { expected, new })?;
            has_marked = found == expected;
        }
        let mut holds = found & READERS == 0;
        self.look_after(found & READERS)?;
        loop {
            match (holds, self.is_writers_turn()) {
                (true, true) => return Ok(()),
                (false, true) => {
                    let found = self.add(HELD)?;
                    holds = true;
                    self.look_after(found)?;
                }
                (_, false) => {
                    if std::mem::take(&mut holds) {
                        self.add(HELD)?;
                    }
                    self.pause_and_look()?;
                }
            }
        }
    }

    /// Of two claims, the one in the lower word goes first.
    fn is_writers_turn(&mut self) -> bool {
        (0..self.seen.len()).all(|index| {
            let word = self.living(index, self.seen[index]);
            let gives_way = index < self.seat.word && writer(word).is_some() && self.is_courteous();
            word & READERS == 0 && (index == self.seat.word || word & HELD == 0) && !gives_way
        })
    }

    fn add(&self, value: u64) -> Result<u64> {
        self.words.apply(self.seat.word, AtomicOp::Add(value))
    }

    /// Updates `seen` after an atomic that `found` a value.
    fn look_after(&mut self, found: u64) -> Result {
        if self.seen.len() > 1 {
            return self.words.read(&mut self.seen);
        }
        self.seen[0] = found;
        Ok(())
    }

    fn pause(&mut self) -> Result {
        self.round = self.round.saturating_add(1);
        self.words.pause(self.round)
    }

    fn pause_and_look(&mut self) -> Result {
        self.pause()?;
        self.words.read(&mut self.seen)
    }

    fn is_courteous(&mut self) -> bool {
        self.began.get_or_insert_with(Instant::now).elapsed() < COURTESY
    }

    fn any(&self, test: impl Fn(u64) -> bool) -> bool {
        self.seen.iter().enumerate().any(|(index, &word)| test(word) && test(self.living(index, word)))
    }

    /// The word at `index` without the marks of ranks that have failed.
    fn living(&self, index: usize, mut word: u64) -> u64 {
        if writer(word).is_some_and(|rank| self.words.is_lost(rank)) {
            word &= READERS;
        }
        let (first, mut readers) = (index % self.seat.groups * READERS_PER_WORD, word & READERS);
        while readers != 0 {
            let bit = readers.trailing_zeros();
            readers &= readers - 1;
            if self.words.is_lost(first + bit as usize) {
                word &= !(1 << bit);
            }
        }
        word
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
    use std::thread;

    use super::LockKind::{Exclusive, Shared};
    use super::*;
    use crate::control::Layout;

    /// A lock in plain memory that changes threads at every step, and fails a wait that has no end.
    struct Plain {
        layout: Layout,
        words: [AtomicU64; 4],
        lost: Option<usize>,
    }

    impl Words for Plain {
        fn apply(&self, index: usize, op: AtomicOp) -> Result<u64> {
            thread::yield_now();
            Ok(op.apply(&self.words[index]))
        }

        fn read(&self, words: &mut [u64]) -> Result {
            for (value, word) in words.iter_mut().zip(&self.words) {
                *value = word.load(SeqCst);
                thread::yield_now();
            }
            Ok(())
        }

        fn is_lost(&self, rank: usize) -> bool {
            self.lost == Some(rank)
        }

        fn pause(&self, round: u32) -> Result {
            assert!(round < 100_000, "the wait has no end");
            thread::sleep(Duration::from_micros(20));
            Ok(())
        }
    }

    impl Plain {
        /// One of each shape, with four ranks that sit in as many words as it has.
        fn all(lost: Option<usize>) -> impl Iterator<Item = (Self, [Seat; 4])> {
            [(4, 1), (4, 2), (64, 1), (64, 2)].into_iter().map(move |(members, sides)| {
                let lock = Self { layout: Layout::new(members, sides, 0), words: Default::default(), lost };
                let seats =
                    [0, 1, members - 2, members - 1].map(|rank| lock.layout.epoch_seat(rank, rank % sides));
                (lock, seats)
            })
        }
    }

    #[test]
    fn a_writer_is_alone_in_every_shape_of_lock() {
        for (lock, seats) in Plain::all(None) {
            let inside = AtomicI64::new(0);
            let work = |seat: Seat| {
                for turn in 0..150 {
                    let (kind, weight) =
                        if (turn + seat.rank).is_multiple_of(3) { (Shared, 1) } else { (Exclusive, 100) };
                    seat.acquire(kind, &lock).unwrap();
                    let others = inside.fetch_add(weight, SeqCst);
                    assert!(others == 0 || others + weight < 100, "{kind:?} beside {others}");
                    thread::yield_now();
                    inside.fetch_sub(weight, SeqCst);
                    seat.release(kind, &lock).unwrap();
                }
            };
            thread::scope(|scope| _ = seats.map(|seat| scope.spawn(move || work(seat))));
            assert!(lock.words.iter().all(|word| word.load(SeqCst) == 0));
        }
    }

    #[test]
    fn a_dead_holder_blocks_nobody() {
        for left_behind in [Shared, Exclusive] {
            for (lock, [first, dead, third, fourth]) in Plain::all(Some(1)) {
                dead.acquire(left_behind, &lock).unwrap();
                for (seat, kind) in
                    [(first, Shared), (third, Exclusive), (fourth, Exclusive), (first, Exclusive)]
                {
                    seat.acquire(kind, &lock).unwrap();
                    seat.release(kind, &lock).unwrap();
                }
            }
        }
    }

    #[test]
    fn a_reader_gives_way_to_a_waiting_writer_but_not_for_ever() {
        for (lock, [holder, writer, late, _]) in Plain::all(None) {
            holder.acquire(Shared, &lock).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| writer.acquire(Exclusive, &lock).unwrap());
                while lock.words[writer.word].load(SeqCst) & !READERS != held_by(writer.rank) & !HELD {
                    thread::yield_now();
                }
                let began = Instant::now();
                late.acquire(Shared, &lock).unwrap();
                assert!(began.elapsed() >= COURTESY);
                [late, holder].iter().for_each(|seat| seat.release(Shared, &lock).unwrap());
            });
        }
    }
}
