//! The lock of `MPI_Win_lock`: fair, in need of no help from the target, and proof against its users' deaths.
//!
//! ```text
//! | marks: two bits for each member, 32 to a word, once for each side | a ticket for each member |
//! ```
//!
//! **Exclusion.** A rank sets its own [`Mark`] and then reads the others, as in Dekker's algorithm. So a
//! processor's atomics never meet those of a network card that is not coherent with it, and the marks of the
//! dead can be ignored. Most windows need one word, and one atomic per lock.
//!
//! **Order.** A rank that finds the lock taken, or anyone waiting, draws a ticket as in Lamport's bakery, and
//! lets every earlier ticket that it conflicts with go first.
//!
//! **Readers that need each other.** A reader may hold the lock until another has had it too, and a writer
//! between the two would stop all three. So the first writer in the queue keeps later readers out only for a
//! while, and then lets them pass for at least as long. Each time it keeps them out for longer, until it
//! outlasts the longest hold.

pub(crate) mod mutex;

use std::time::{Duration, Instant};

use halyard_btl::AtomicOp;

use crate::error::Result;

const MARKS_PER_WORD: usize = 32;
/// The low bit of every mark.
const LOW_BITS: u64 = u64::MAX / 3;
/// A writer just tries again for this long before it queues. Where ranks share cores, a strict order would
/// cost a change of process for each lock.
const GRACE: Duration = Duration::from_micros(250);
/// How long a writer keeps later readers out at first.
const FIRST_BAR: Duration = Duration::from_millis(20);

/// A ticket is a multiple of this, plus the flags below.
const TICKET_STEP: u64 = 4;
const TO_WRITE: u64 = 1;
const LETS_READERS_PASS: u64 = 2;

/// How a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Beside others who hold it shared.
    Shared,
    /// Alone.
    Exclusive,
}

/// What a rank does at a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    Absent = 0,
    Reading = 1,
    Writing = 2,
    Waiting = 3,
}

impl From<LockKind> for Mark {
    #[inline]
    fn from(kind: LockKind) -> Self {
        if kind == LockKind::Shared { Self::Reading } else { Self::Writing }
    }
}

/// The words of one lock, as one rank reaches them.
pub(crate) trait Words {
    fn apply(&self, index: usize, op: AtomicOp) -> Result<u64>;
    /// Reads the first words.
    fn read(&self, words: &mut [u64]) -> Result;
    fn is_lost(&self, rank: usize) -> bool;
    /// Lets time pass. `round` counts the pauses since the wait last got anywhere.
    fn pause(&self, round: u32) -> Result;
    fn now(&self) -> Instant {
        Instant::now()
    }
}

/// A rank's place at a lock.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub rank: usize,
    pub side: usize,
    pub members: usize,
    pub sides: usize,
}

impl Seat {
    /// How many words the lock has.
    pub fn words(members: usize, sides: usize) -> usize {
        sides * members.div_ceil(MARKS_PER_WORD) + members
    }

    #[inline]
    fn groups(&self) -> usize {
        self.members.div_ceil(MARKS_PER_WORD)
    }

    #[inline]
    fn mark_words(&self) -> usize {
        self.sides * self.groups()
    }

    /// Changes this rank's mark, and returns what its word held.
    #[inline]
    fn change(&self, from: Mark, to: Mark, words: &impl Words) -> Result<u64> {
        let difference = (to as u64).wrapping_sub(from as u64) << (2 * (self.rank % MARKS_PER_WORD));
        words.apply(self.side * self.groups() + self.rank / MARKS_PER_WORD, AtomicOp::Add(difference))
    }

    #[inline]
    pub fn acquire(&self, kind: LockKind, words: &impl Words) -> Result {
        let found = self.change(Mark::Absent, kind.into(), words)?;
        let harmless = if kind == LockKind::Shared { LOW_BITS } else { 0 };
        if found & !harmless == 0 && self.mark_words() == 1 {
            Ok(())
        } else {
            self.contend(kind, words, found)
        }
    }

    #[inline]
    pub fn release(&self, kind: LockKind, words: &impl Words) -> Result {
        self.change(kind.into(), Mark::Absent, words).map(drop)
    }

    #[inline(never)]
    fn contend(&self, kind: LockKind, words: &impl Words, found: u64) -> Result {
        let seen = vec![0; self.mark_words()];
        let mut wait = Wait { seat: self, kind, words, seen, mark: kind.into(), round: 0 };
        wait.look_after(found)?;
        if wait.is_free() || (kind == LockKind::Exclusive && wait.retry()?) {
            return Ok(());
        }
        wait.queue()
    }
}

/// One rank's way to the lock, after its first atomic.
struct Wait<'a, W> {
    seat: &'a Seat,
    kind: LockKind,
    words: &'a W,
    /// The marks as last read, and once this rank queues, the tickets.
    seen: Vec<u64>,
    mark: Mark,
    round: u32,
}

/// Whether the first writer in the queue keeps later readers out.
enum Bar {
    Down {
        until: Instant,
        length: Duration,
    },
    /// It stays up while any of the `holders` that outlasted it, each with its ticket, is still there.
    Up {
        since: Instant,
        at_least: Duration,
        holders: Vec<(usize, u64)>,
    },
}

impl<W: Words> Wait<'_, W> {
    /// Tries for the lock outside the queue, for a short time. True if that got it.
    fn retry(&mut self) -> Result<bool> {
        let end = self.words.now() + GRACE;
        while self.words.now() < end {
            self.set(Mark::Absent)?;
            self.pause_and_look()?;
            if self.is_free() {
                self.try_mark()?;
                if self.is_free() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn queue(&mut self) -> Result {
        self.set(Mark::Waiting)?;
        self.seen.resize(Seat::words(self.seat.members, self.seat.sides), 0);
        self.words.read(&mut self.seen)?;
        let last = (0..self.seat.members).map(|rank| self.ticket(rank) / TICKET_STEP).max().unwrap_or(0);
        let is_writer = self.kind == LockKind::Exclusive;
        self.set_ticket((last + 1) * TICKET_STEP + if is_writer { TO_WRITE } else { 0 })?;
        let (mut bar, mut last_ahead) = (None, None);
        loop {
            let ahead = self.ahead();
            if ahead.is_none() && !self.is_held() {
                self.try_mark()?;
                if !self.is_held() {
                    return Ok(());
                }
                self.set(Mark::Waiting)?;
            } else if ahead.is_none() && is_writer {
                bar = self.mind_readers(bar)?;
            }
            // The queue moves, so this is no time to nap.
            if std::mem::replace(&mut last_ahead, ahead) != ahead {
                self.round = 0;
            }
            self.pause_and_look()?;
        }
    }

    /// The first in the queue of those that have to go before this rank.
    fn ahead(&self) -> Option<usize> {
        let place = |rank: usize| (self.ticket(rank) / TICKET_STEP, rank);
        let conflicts = |rank: usize| self.kind == LockKind::Exclusive || self.ticket(rank) & TO_WRITE != 0;
        let earlier = self.others(Mark::Waiting).filter(|&rank| place(rank) < place(self.seat.rank));
        let first = earlier.filter(|&rank| conflicts(rank)).min_by_key(|&rank| place(rank))?;
        (self.kind == LockKind::Exclusive || self.ticket(first) & LETS_READERS_PASS == 0).then_some(first)
    }

    /// The first writer's step while the lock is held.
    fn mind_readers(&mut self, bar: Option<Bar>) -> Result<Option<Bar>> {
        let (now, ticket) = (self.words.now(), self.ticket(self.seat.rank));
        let holders = || self.others(Mark::Reading).map(|rank| (rank, self.ticket(rank)));
        let down = |length| Some(Bar::Down { until: now + length, length });
        Ok(match bar {
            None => holders().next().and(down(FIRST_BAR)),
            Some(Bar::Down { until, length }) if now >= until => {
                let holders = holders().collect();
                self.set_ticket(ticket | LETS_READERS_PASS)?;
                Some(Bar::Up { since: now, at_least: length, holders })
            }
            // A reader that has left and come back has a new ticket.
            Some(Bar::Up { since, at_least, holders: old })
                if now - since >= at_least && !holders().any(|it| old.binary_search(&it).is_ok()) =>
            {
                self.set_ticket(ticket & !LETS_READERS_PASS)?;
                down(2 * (now - since))
            }
            unchanged => unchanged,
        })
    }

    /// Whether another rank holds the lock in a way that keeps this one out.
    fn is_held(&self) -> bool {
        let any = |mark| self.others(mark).next().is_some();
        any(Mark::Writing) || (self.kind == LockKind::Exclusive && any(Mark::Reading))
    }

    /// Whether this rank may have the lock without queuing.
    fn is_free(&self) -> bool {
        !self.is_held() && self.others(Mark::Waiting).next().is_none()
    }

    /// The other living ranks that have `mark`, in order.
    fn others(&self, mark: Mark) -> impl Iterator<Item = usize> {
        let groups = self.seat.groups();
        let marked = (0..groups).flat_map(move |group| {
            // A rank uses one side, and is absent from the other.
            let word = (0..self.seat.sides).fold(0, |word, side| word | self.seen[side * groups + group]);
            let places = 0..(u64::BITS - word.leading_zeros()).div_ceil(2) as usize;
            let places = places.filter(move |place| word >> (2 * place) & 3 == mark as u64);
            places.map(move |place| group * MARKS_PER_WORD + place)
        });
        marked.filter(|&rank| rank != self.seat.rank && !self.words.is_lost(rank))
    }

    fn ticket(&self, rank: usize) -> u64 {
        self.seen[self.seat.mark_words() + rank]
    }

    fn set_ticket(&mut self, ticket: u64) -> Result {
        let index = self.seat.mark_words() + self.seat.rank;
        let old = std::mem::replace(&mut self.seen[index], ticket);
        self.words.apply(index, AtomicOp::Add(ticket.wrapping_sub(old))).map(drop)
    }

    fn set(&mut self, mark: Mark) -> Result {
        match std::mem::replace(&mut self.mark, mark) {
            old if old == mark => Ok(()),
            old => self.seat.change(old, mark, self.words).map(drop),
        }
    }

    /// Marks the lock as held by this rank, and reads the marks that may deny that.
    fn try_mark(&mut self) -> Result {
        let old = std::mem::replace(&mut self.mark, self.kind.into());
        let found = self.seat.change(old, self.mark, self.words)?;
        self.look_after(found)
    }

    /// Updates the marks in `seen` after an atomic that `found` a value.
    fn look_after(&mut self, found: u64) -> Result {
        match &mut self.seen[..self.seat.mark_words()] {
            [only] => *only = found,
            marks => self.words.read(marks)?,
        }
        Ok(())
    }

    fn pause_and_look(&mut self) -> Result {
        self.round = self.round.saturating_add(1);
        self.words.pause(self.round)?;
        self.words.read(&mut self.seen)
    }
}

#[cfg(test)]
mod tests;
