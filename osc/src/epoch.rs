//! Epochs: when a member may access which target, and when its operations are complete.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicUsize, fence};

use halyard_datatype::Buffer;
use halyard_pml::{Envelope, Pattern, Pml, Rank, RequestId, Retention, SendOptions, Tag};

use crate::control::EPOCH_LOCK;
use crate::error::{Result, ensure};
use crate::{Driver, Error, Fault, LockKind, Window, locked};

const POSTED: Tag = Tag(1);
const COMPLETED: Tag = Tag(2);

/// What the program promises about a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assertion {
    /// Nothing.
    None,
    /// Nobody holds or wants a lock that conflicts with it.
    NoConflict,
}

/// How far a member is in an access epoch to one target. Those with the bit [`OPEN`] allow operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum State {
    Closed = 0,
    /// A fence has passed, which begins an epoch only if an operation follows.
    FencePassed = 1,
    /// The first operation is to wait for the target's post.
    Started = 2,
    /// The first operation is to take a shared lock, so that locking all reaches only the targets in use.
    LockDeferred = 3,
    /// A thread is doing one of those two things, or taking a lock.
    Opening = 4,
    Fenced = OPEN,
    Posted = OPEN | 1,
    Shared = OPEN | LOCKED,
    Exclusive = OPEN | LOCKED | 1,
    Unchecked = OPEN | LOCKED | 2,
}

const OPEN: u8 = 0x80;
const LOCKED: u8 = 0x40;

impl State {
    #[inline(always)]
    pub fn of(cell: &AtomicU8) -> Self {
        // SAFETY: a cell starts at zero, and only `set` and `replace` store to it.
        unsafe { std::mem::transmute::<u8, Self>(cell.load(Acquire)) }
    }

    #[inline(always)]
    fn set(self, cell: &AtomicU8) {
        cell.store(self as u8, Release);
    }

    fn replace(self, cell: &AtomicU8, expected: Self) -> bool {
        cell.compare_exchange(expected as u8, self as u8, Acquire, Relaxed).is_ok()
    }

    pub fn is_open(self) -> bool {
        self as u8 & OPEN != 0
    }

    #[inline(always)]
    fn is_locked(self) -> bool {
        self as u8 & LOCKED != 0
    }

    #[inline(always)]
    pub fn any_is_open(one: &AtomicU8, other: &AtomicU8) -> bool {
        (one.load(Acquire) | other.load(Acquire)) & OPEN != 0
    }
}

/// The epochs that are open, apart from a fence's.
#[derive(Default)]
pub(crate) struct Epochs {
    /// How many targets are locked one by one; or [`ALL_LOCKED`], or [`STARTED`].
    access: AtomicUsize,
    /// The targets of a start.
    started: Mutex<Vec<usize>>,
    /// The origins of a post that have yet to complete.
    exposed: Mutex<Option<Exposed>>,
}

const ALL_LOCKED: usize = 1 << 62;
const STARTED: usize = 1 << 63;

struct Exposed {
    awaited: Vec<(usize, RequestId)>,
    result: Result,
}

/// What all kinds of epoch share.
impl<D: Driver> Window<D> {
    /// Makes sure that an operation on `rank` may start.
    pub(crate) fn admit(&self, rank: usize) -> Result {
        let cell = &self.targets[rank].state;
        for round in 0.. {
            match State::of(cell) {
                State::Closed => {
                    ensure!(
                        State::of(&self.fence) != State::Closed,
                        Sync,
                        "no epoch is open for access to rank {rank}; open one with MPI_Win_fence, \
                         MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all"
                    );
                    State::Fenced.set(&self.fence);
                }
                State::Opening => Self::pause(round),
                waiting @ (State::Started | State::LockDeferred) if State::Opening.replace(cell, waiting) => {
                    let opened = match waiting {
                        State::Started => self.await_signal(rank, POSTED).map(|()| State::Posted),
                        _ => self.acquire(LockKind::Shared, rank),
                    };
                    opened.as_ref().map_or(waiting, |open| *open).set(cell);
                    opened?;
                }
                _ => {}
            }
            if State::any_is_open(cell, &self.fence) {
                break;
            }
        }
        self.require_alive(rank)
    }

    /// Refuses while any access epoch but a fence's is open.
    fn require_no_access(&self) -> Result {
        match self.epochs.access.load(Relaxed) {
            0 => Ok(()),
            access => Err(still_open(access)),
        }
    }

    /// Ends a fence that no operation followed, since another kind of epoch begins.
    #[inline]
    fn leave_fence(&self) -> Result {
        match State::of(&self.fence) {
            State::Closed => {}
            State::FencePassed => State::Closed.set(&self.fence),
            _ => {
                return Err(Error::new(
                    Fault::Sync,
                    "operations followed the last MPI_Win_fence; call it again first",
                ));
            }
        }
        Ok(())
    }

    /// Refuses while any epoch but a fence's is open.
    pub fn require_no_epoch(&self) -> Result {
        self.require_no_access()?;
        ensure!(
            locked(&self.epochs.exposed).is_none(),
            Sync,
            "the window is posted; call MPI_Win_wait first"
        );
        Ok(())
    }

    /// Completes the operations on `rank`.
    #[inline(always)]
    fn finish(&self, rank: usize) -> Result {
        // Read first, since nothing after the fence can start until it ends.
        let is_direct = self.targets[rank].reach.load(Relaxed) != 0;
        fence(SeqCst);
        if is_direct { Ok(()) } else { self.finish_remotely(rank) }
    }

    #[cold]
    #[inline(never)]
    fn finish_remotely(&self, rank: usize) -> Result {
        let settled = if self.has_open_errands(rank) { self.settle(&self.engage(rank)) } else { Ok(()) };
        self.land(rank).and(settled).and_then(|()| self.require_alive(rank))
    }

    /// Completes all of this member's operations.
    #[inline]
    pub(crate) fn finish_all(&self) -> Result {
        fence(SeqCst);
        if self.is_all_mapped {
            return Ok(());
        }
        let settled =
            self.debtors().into_iter().map(|rank| self.settle(&self.engage(rank))).fold(Ok(()), Result::and);
        self.land_all().and(settled)
    }
}

/// Active targets.
impl<D: Driver> Window<D> {
    /// Completes all operations, calls `barrier`, and begins an epoch unless this is the `last` fence.
    pub fn fence<E: From<Error>>(
        &self,
        last: bool,
        barrier: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        self.require_no_epoch()?;
        let finished = self.finish_all();
        let met = barrier();
        (if last { State::Closed } else { State::FencePassed }).set(&self.fence);
        finished?;
        met
    }

    /// Lets `origins` access this member.
    pub fn post_to(&self, origins: &[usize]) -> Result {
        D::with(|pml| {
            let exposed = &mut *locked(&self.epochs.exposed);
            ensure!(exposed.is_none(), Sync, "the window is posted already; call MPI_Win_wait first");
            self.leave_fence()?;
            for &rank in origins {
                self.signal(pml, rank, POSTED).into_iter().for_each(|request| pml.release(request));
            }
            let awaited =
                origins.iter().map(|&rank| (rank, self.expect_signal(pml, rank, COMPLETED))).collect();
            *exposed = Some(Exposed { awaited, result: Ok(()) });
            Ok(())
        })
    }

    /// Ends the post, and returns true, if every origin has completed.
    pub fn test_exposure(&self) -> Result<bool> {
        D::poll();
        D::with(|pml| self.end_exposure(pml)).transpose().map(|ended| ended.is_some())
    }

    /// Ends the post once every origin has completed.
    pub fn await_exposure(&self) -> Result {
        D::wait(|pml| self.end_exposure(pml))
    }

    fn end_exposure(&self, pml: &mut Pml) -> Option<Result> {
        let exposed = &mut *locked(&self.epochs.exposed);
        let Some(Exposed { awaited, result }) = exposed else {
            return Some(Err(Error::new(Fault::Sync, "the window is not posted; call MPI_Win_post first")));
        };
        while let Some(&(rank, request)) = awaited.last() {
            *result = result.clone().and(self.outcome(pml, rank, request)?);
            awaited.pop();
        }
        exposed.take().map(|exposed| exposed.result)
    }

    /// Begins an access epoch to `targets`. It does not wait for their posts.
    pub fn start(&self, targets: Vec<usize>) -> Result {
        self.require_no_access()?;
        self.leave_fence()?;
        self.epochs.access.store(STARTED, Relaxed);
        targets.iter().for_each(|&rank| State::Started.set(&self.targets[rank].state));
        *locked(&self.epochs.started) = targets;
        Ok(())
    }

    /// Ends the epoch of [`start`](Self::start).
    pub fn complete(&self) -> Result {
        ensure!(self.epochs.access.load(Relaxed) == STARTED, Sync, "no epoch was begun with MPI_Win_start");
        let targets = std::mem::take(&mut *locked(&self.epochs.started));
        let complete = |&rank: &usize| {
            let finished = self.admit(rank).and(self.finish(rank));
            State::Closed.set(&self.targets[rank].state);
            let request = D::with(|pml| self.signal(pml, rank, COMPLETED));
            finished.and(request.map_or(Ok(()), |request| D::wait(|pml| self.outcome(pml, rank, request))))
        };
        let result = targets.iter().map(complete).fold(Ok(()), Result::and);
        self.epochs.access.store(0, Relaxed);
        result
    }

    fn signal(&self, pml: &mut Pml, rank: usize, tag: Tag) -> Option<RequestId> {
        let envelope = Envelope { context: self.context, source: Rank(self.rank as u32), tag };
        // SAFETY: the message has no bytes.
        unsafe { pml.send(self.targets[rank].peer, envelope, Buffer::empty(), SendOptions::default()) }
    }

    fn expect_signal(&self, pml: &mut Pml, rank: usize, tag: Tag) -> RequestId {
        let pattern = Pattern::exact(Envelope { context: self.context, source: Rank(rank as u32), tag });
        // SAFETY: the message has no bytes.
        unsafe { pml.receive(pattern, Some(self.targets[rank].peer), Buffer::empty(), Retention::Dereg) }
    }

    fn await_signal(&self, rank: usize, tag: Tag) -> Result {
        let request = D::with(|pml| self.expect_signal(pml, rank, tag));
        D::wait(|pml| self.outcome(pml, rank, request))
    }
}

/// Passive targets.
impl<D: Driver> Window<D> {
    /// Begins an access epoch to `rank`, once it has the lock.
    pub fn lock(&self, kind: LockKind, rank: usize, assertion: Assertion) -> Result {
        let (access, cell) = (self.epochs.access.load(Relaxed), &self.targets[rank].state);
        if access >= ALL_LOCKED {
            return Err(still_open(access));
        }
        ensure!(
            State::of(cell) == State::Closed,
            Sync,
            "rank {rank} is locked already; call MPI_Win_unlock first"
        );
        self.leave_fence()?;
        self.is_lost(rank);
        self.require_alive(rank)?;
        (if assertion == Assertion::NoConflict { State::Unchecked } else { self.acquire(kind, rank)? })
            .set(cell);
        self.epochs.access.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Completes the operations on `rank`, and ends the epoch of [`lock`](Self::lock).
    pub fn unlock(&self, rank: usize) -> Result {
        let is_locked =
            self.epochs.access.load(Relaxed) < ALL_LOCKED && self.targets[rank].state().is_locked();
        ensure!(is_locked, Sync, "rank {rank} was not locked with MPI_Win_lock");
        let result = self.finish(rank).and(self.release(rank));
        self.epochs.access.fetch_sub(1, Relaxed);
        self.breathe();
        result
    }

    /// Begins an access epoch to every member, under shared locks.
    pub fn lock_all(&self, assertion: Assertion) -> Result {
        self.require_no_access()?;
        self.leave_fence()?;
        for (rank, target) in self.targets.iter().enumerate() {
            let state = match assertion {
                Assertion::NoConflict => State::Unchecked,
                // The program may load and store what is mapped at any time from now on.
                Assertion::None if target.is_mapped || rank == self.rank => {
                    self.acquire(LockKind::Shared, rank).unwrap_or(State::Unchecked)
                }
                Assertion::None => State::LockDeferred,
            };
            state.set(&target.state);
        }
        self.epochs.access.store(ALL_LOCKED, Relaxed);
        self.look_around();
        Ok(())
    }

    /// Completes all operations, and ends the epoch of [`lock_all`](Self::lock_all).
    pub fn unlock_all(&self) -> Result {
        ensure!(
            self.epochs.access.load(Relaxed) == ALL_LOCKED,
            Sync,
            "no epoch was begun with MPI_Win_lock_all"
        );
        let finished = self.finish_all();
        // Nobody waits for the lock of a member that has failed.
        let matters =
            |released: &Result| !released.as_ref().is_err_and(|it| matches!(it.fault(), Fault::Lost(_)));
        let result =
            (0..self.size()).map(|rank| self.release(rank)).filter(matters).fold(finished, Result::and);
        self.epochs.access.store(0, Relaxed);
        result
    }

    /// Completes the operations on `rank`, at both ends.
    #[inline(always)]
    pub fn flush(&self, rank: usize) -> Result {
        self.breathe();
        self.require_locked(rank)?;
        self.finish(rank)
    }

    /// Completes the operations on `rank` at this end.
    #[inline(always)]
    pub fn flush_local(&self, rank: usize) -> Result {
        self.require_locked(rank)?;
        self.breathe();
        if self.targets[rank].reach.load(Relaxed) != 0 {
            Ok(())
        } else {
            self.land(rank).and(self.require_alive(rank))
        }
    }

    /// Completes all operations, at both ends.
    #[inline]
    pub fn flush_all(&self) -> Result {
        self.require_any_lock()?;
        self.breathe();
        self.finish_all()
    }

    /// Completes all operations at this end.
    #[inline]
    pub fn flush_local_all(&self) -> Result {
        self.require_any_lock()?;
        self.breathe();
        if self.is_all_mapped { Ok(()) } else { self.land_all() }
    }

    /// Orders this member's loads and stores.
    #[inline]
    pub fn sync(&self) {
        self.breathe();
        fence(SeqCst);
    }

    #[inline(always)]
    fn require_locked(&self, rank: usize) -> Result {
        let is_locked =
            self.targets[rank].state().is_locked() || self.epochs.access.load(Relaxed) == ALL_LOCKED;
        if is_locked { Ok(()) } else { Err(not_locked(Some(rank))) }
    }

    #[inline(always)]
    fn require_any_lock(&self) -> Result {
        if (1..=ALL_LOCKED).contains(&self.epochs.access.load(Relaxed)) {
            Ok(())
        } else {
            Err(not_locked(None))
        }
    }

    fn acquire(&self, kind: LockKind, rank: usize) -> Result<State> {
        self.seat(rank).acquire(kind, &self.lock_at(rank, EPOCH_LOCK))?;
        Ok(if kind == LockKind::Shared { State::Shared } else { State::Exclusive })
    }

    fn release(&self, rank: usize) -> Result {
        let state = self.targets[rank].state();
        State::Closed.set(&self.targets[rank].state);
        let kind = match state {
            State::Shared => LockKind::Shared,
            State::Exclusive => LockKind::Exclusive,
            _ => return Ok(()),
        };
        self.seat(rank).release(kind, &self.lock_at(rank, EPOCH_LOCK))
    }
}

#[cold]
fn still_open(access: usize) -> Error {
    let (began, ends) = match access {
        STARTED => ("MPI_Win_start", "MPI_Win_complete"),
        ALL_LOCKED => ("MPI_Win_lock_all", "MPI_Win_unlock_all"),
        _ => ("MPI_Win_lock", "MPI_Win_unlock"),
    };
    Error::new(Fault::Sync, format_args!("the epoch of {began} is still open; call {ends} first"))
}

#[cold]
fn not_locked(rank: Option<usize>) -> Error {
    let what = rank.map_or("no rank is".into(), |rank| format!("rank {rank} is not"));
    Error::new(Fault::Sync, format_args!("{what} locked; a flush needs MPI_Win_lock or MPI_Win_lock_all"))
}
