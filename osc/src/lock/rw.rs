//! The window lock: the fair reader-writer lock of `MPI_Win_lock`.
//!
//! ```text
//! | flags: two bits for each member, 32 to a word, once for each domain | a ticket for each member |
//!
//!          set flag, read the others        no conflict, no waiter
//!   Idle ──────────────────────────> check ────────────────────────> Reading or Writing ──> Idle
//!    ^                                 │                                   ^        release
//!    └── a writer retries for 250 µs ──┤                                   │ no earlier ticket
//!                                      └── draw a ticket ──> Waiting ──────┘ and no holder conflicts
//! ```
//!
//! **Exclusion.** A rank sets its own [`Flag`] and then reads the others, as in Dekker's algorithm. It ignores
//! the flags of failed ranks. With up to 32 members and one domain, that is a single fetch-and-add.
//!
//! **Fairness.** A rank that finds a conflicting holder or any waiter draws a ticket, as in Lamport's bakery
//! algorithm. Every earlier ticket that it conflicts with goes first.
//!
//! **Readers that depend on each other.** A reader may keep the lock until a second reader has had it, and a
//! writer queued between them would deadlock all three. So the first writer in the queue alternates between
//! blocking later readers and admitting them. Each blocking phase is longer, until one outlasts the longest hold.

use std::time::{Duration, Instant};

use halyard_btl::AtomicOp;

use super::memory::{LockMemory, UNFAIR_PERIOD};
use crate::error::Result;

const FLAGS_PER_WORD: usize = 32;
/// The low bit of every flag. A word with no other bit set has only readers.
const LOW_BITS: u64 = u64::MAX / 3;
/// The length of a writer's first blocking phase.
pub(super) const FIRST_BLOCK: Duration = Duration::from_millis(20);

/// A ticket is a multiple of this, plus the two bits below.
const TICKET_STEP: u64 = 4;
pub(super) const WRITER: u64 = 1;
pub(super) const ADMITS_READERS: u64 = 2;

/// How a lock is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Beside others who hold it shared.
    Shared,
    /// Alone.
    Exclusive,
}

/// What a rank is doing with the lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flag {
    Idle = 0,
    Reading = 1,
    Writing = 2,
    Waiting = 3,
}

impl From<LockKind> for Flag {
    #[inline]
    fn from(kind: LockKind) -> Self {
        if kind == LockKind::Shared { Self::Reading } else { Self::Writing }
    }
}

/// One rank's handle to a window lock.
#[derive(Clone, Copy)]
pub(crate) struct RwLock {
    pub rank: usize,
    pub domain: usize,
    pub members: usize,
    pub domains: usize,
}

impl RwLock {
    /// How many words the lock has.
    pub fn words(members: usize, domains: usize) -> usize {
        domains * members.div_ceil(FLAGS_PER_WORD) + members
    }

    /// How many words the flags of one domain take.
    #[inline]
    fn groups(&self) -> usize {
        self.members.div_ceil(FLAGS_PER_WORD)
    }

    #[inline]
    pub(super) fn flag_words(&self) -> usize {
        self.domains * self.groups()
    }

    /// Changes this rank's flag, and returns what its word held.
    #[inline]
    pub(super) fn change(&self, from: Flag, to: Flag, memory: &impl LockMemory) -> Result<u64> {
        let difference = (to as u64).wrapping_sub(from as u64) << (2 * (self.rank % FLAGS_PER_WORD));
        memory.apply(self.domain * self.groups() + self.rank / FLAGS_PER_WORD, AtomicOp::Add(difference))
    }

    #[inline]
    pub fn acquire(&self, kind: LockKind, memory: &impl LockMemory) -> Result {
        let found = self.change(Flag::Idle, kind.into(), memory)?;
        let compatible = if kind == LockKind::Shared { LOW_BITS } else { 0 };
        if found & !compatible == 0 && self.flag_words() == 1 {
            Ok(())
        } else {
            self.contend(kind, memory, found)
        }
    }

    #[inline]
    pub fn release(&self, kind: LockKind, memory: &impl LockMemory) -> Result {
        self.change(kind.into(), Flag::Idle, memory).map(drop)
    }

    #[inline(never)]
    fn contend(&self, kind: LockKind, memory: &impl LockMemory, found: u64) -> Result {
        let seen = vec![0; self.flag_words()];
        let mut waiter = Waiter { lock: self, kind, memory, seen, flag: kind.into(), attempts: 0 };
        waiter.read_flags(found)?;
        if waiter.is_free() || (kind == LockKind::Exclusive && waiter.retry()?) {
            return Ok(());
        }
        waiter.queue()
    }
}

/// A rank whose first atomic did not settle that it has the lock.
struct Waiter<'a, M> {
    lock: &'a RwLock,
    kind: LockKind,
    memory: &'a M,
    /// The flags as last read, and once this rank queues, the tickets.
    seen: Vec<u64>,
    flag: Flag,
    attempts: u32,
}

/// How the first writer in the queue treats later readers.
enum Phase {
    Blocking {
        until: Instant,
        length: Duration,
    },
    /// Lasts until the readers that held the lock as it began have left. `holders` has their ranks and tickets.
    Admitting {
        since: Instant,
        at_least: Duration,
        holders: Vec<(usize, u64)>,
    },
}

impl<M: LockMemory> Waiter<'_, M> {
    /// Tries for the lock outside the queue, for a short time. True if that got it.
    fn retry(&mut self) -> Result<bool> {
        let end = self.memory.now() + UNFAIR_PERIOD;
        while self.memory.now() < end {
            self.set(Flag::Idle)?;
            self.back_off_and_read()?;
            if self.is_free() {
                self.try_acquire()?;
                if self.is_free() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Draws a ticket, and returns with the lock.
    fn queue(&mut self) -> Result {
        self.set(Flag::Waiting)?;
        self.seen.resize(RwLock::words(self.lock.members, self.lock.domains), 0);
        self.memory.read(&mut self.seen)?;
        let last = (0..self.lock.members).map(|rank| self.ticket(rank) / TICKET_STEP).max().unwrap_or(0);
        let is_writer = self.kind == LockKind::Exclusive;
        self.set_ticket((last + 1) * TICKET_STEP + if is_writer { WRITER } else { 0 })?;
        let (mut phase, mut last_ahead) = (None, None);
        loop {
            let ahead = self.ahead();
            if ahead.is_none() && !self.is_held() {
                self.try_acquire()?;
                if !self.is_held() {
                    return Ok(());
                }
                self.set(Flag::Waiting)?;
            } else if ahead.is_none() && is_writer {
                phase = self.update_phase(phase)?;
            }
            // The queue has moved, so the lock may come soon: start the back-off afresh.
            if std::mem::replace(&mut last_ahead, ahead) != ahead {
                self.attempts = 0;
            }
            self.back_off_and_read()?;
        }
    }

    /// The earliest waiter that must go before this rank.
    fn ahead(&self) -> Option<usize> {
        let place = |rank: usize| (self.ticket(rank) / TICKET_STEP, rank);
        let conflicts = |rank: usize| self.kind == LockKind::Exclusive || self.ticket(rank) & WRITER != 0;
        let earlier = self.others(Flag::Waiting).filter(|&rank| place(rank) < place(self.lock.rank));
        let first = earlier.filter(|&rank| conflicts(rank)).min_by_key(|&rank| place(rank))?;
        (self.kind == LockKind::Exclusive || self.ticket(first) & ADMITS_READERS == 0).then_some(first)
    }

    /// Switches between blocking and admitting readers. Only the first writer in the queue calls it.
    fn update_phase(&mut self, phase: Option<Phase>) -> Result<Option<Phase>> {
        let (now, ticket) = (self.memory.now(), self.ticket(self.lock.rank));
        let holders = || self.others(Flag::Reading).map(|rank| (rank, self.ticket(rank)));
        let block = |length| Some(Phase::Blocking { until: now + length, length });
        Ok(match phase {
            None => holders().next().and(block(FIRST_BLOCK)),
            Some(Phase::Blocking { until, length }) if now >= until => {
                let holders = holders().collect();
                self.set_ticket(ticket | ADMITS_READERS)?;
                Some(Phase::Admitting { since: now, at_least: length, holders })
            }
            // A reader that has left and come back has a new ticket.
            Some(Phase::Admitting { since, at_least, holders: old })
                if now - since >= at_least && !holders().any(|it| old.binary_search(&it).is_ok()) =>
            {
                self.set_ticket(ticket & !ADMITS_READERS)?;
                block(2 * (now - since))
            }
            unchanged => unchanged,
        })
    }

    /// Whether another rank holds the lock in a way that keeps this one out.
    fn is_held(&self) -> bool {
        let any = |flag| self.others(flag).next().is_some();
        any(Flag::Writing) || (self.kind == LockKind::Exclusive && any(Flag::Reading))
    }

    /// Whether this rank may have the lock without queuing.
    fn is_free(&self) -> bool {
        !self.is_held() && self.others(Flag::Waiting).next().is_none()
    }

    /// The other living ranks that have `flag`, in order.
    fn others(&self, flag: Flag) -> impl Iterator<Item = usize> {
        let groups = self.lock.groups();
        let flagged = (0..groups).flat_map(move |group| {
            // A rank uses one domain, and is idle in the other.
            let word =
                (0..self.lock.domains).fold(0, |word, domain| word | self.seen[domain * groups + group]);
            let places = 0..(u64::BITS - word.leading_zeros()).div_ceil(2) as usize;
            let places = places.filter(move |place| word >> (2 * place) & 3 == flag as u64);
            places.map(move |place| group * FLAGS_PER_WORD + place)
        });
        flagged.filter(|&rank| rank != self.lock.rank && !self.memory.has_failed(rank))
    }

    fn ticket(&self, rank: usize) -> u64 {
        self.seen[self.lock.flag_words() + rank]
    }

    fn set_ticket(&mut self, ticket: u64) -> Result {
        let index = self.lock.flag_words() + self.lock.rank;
        let old = std::mem::replace(&mut self.seen[index], ticket);
        self.memory.apply(index, AtomicOp::Add(ticket.wrapping_sub(old))).map(drop)
    }

    fn set(&mut self, flag: Flag) -> Result {
        match std::mem::replace(&mut self.flag, flag) {
            old if old == flag => Ok(()),
            old => self.lock.change(old, flag, self.memory).map(drop),
        }
    }

    /// Sets this rank's flag to holding, and reads the other flags, which say whether it may.
    fn try_acquire(&mut self) -> Result {
        let old = std::mem::replace(&mut self.flag, self.kind.into());
        let found = self.lock.change(old, self.flag, self.memory)?;
        self.read_flags(found)
    }

    /// Updates the flags in `seen`. If they fit one word, the value that an atomic has `found` there is enough.
    fn read_flags(&mut self, found: u64) -> Result {
        match &mut self.seen[..self.lock.flag_words()] {
            [only] => *only = found,
            flags => self.memory.read(flags)?,
        }
        Ok(())
    }

    fn back_off_and_read(&mut self) -> Result {
        self.attempts = self.attempts.saturating_add(1);
        self.memory.back_off(self.attempts)?;
        self.memory.read(&mut self.seen)
    }
}
