//! Passive-target synchronisation: lock, unlock and flush.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::access::still_open;
use crate::driver::Driver;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::lock::LockKind;
use crate::window::Window;
use crate::window::epochs::{ALL_LOCKED, Access};

/// What the program promises about a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assertion {
    /// Nothing.
    None,
    /// `MPI_MODE_NOCHECK`: nobody holds or wants a lock that conflicts with it.
    NoConflict,
}

impl<D: Driver> Window<D> {
    /// `MPI_Win_lock`: begins an access epoch to `rank`, once it has the lock.
    pub fn lock(&self, kind: LockKind, rank: usize, assertion: Assertion) -> Result {
        let (open, access) = (self.epochs.access.load(Relaxed), &self.targets[rank].access);
        if open >= ALL_LOCKED {
            return Err(still_open(open));
        }
        ensure!(
            access.get() == Access::Closed,
            Sync,
            "rank {rank} is locked already; call MPI_Win_unlock first"
        );
        self.leave_fence()?;
        self.check_alive(rank)?;
        access.set(if assertion == Assertion::NoConflict {
            Access::NoCheck
        } else {
            self.acquire(kind, rank)?
        });
        self.epochs.access.fetch_add(1, Relaxed);
        Ok(())
    }

    /// `MPI_Win_unlock`: completes the operations on `rank`, and ends the epoch.
    pub fn unlock(&self, rank: usize) -> Result {
        let is_locked =
            self.epochs.access.load(Relaxed) < ALL_LOCKED && self.targets[rank].access.get().is_locked();
        ensure!(is_locked, Sync, "rank {rank} was not locked with MPI_Win_lock");
        let result = self.complete_operations(rank).and(self.release(rank));
        self.epochs.access.fetch_sub(1, Relaxed);
        self.poll_occasionally();
        result
    }

    /// `MPI_Win_lock_all`: begins an access epoch to every member, under shared locks.
    pub fn lock_all(&self, assertion: Assertion) -> Result {
        self.require_no_access()?;
        self.leave_fence()?;
        for (rank, target) in self.targets.iter().enumerate() {
            target.access.set(match assertion {
                Assertion::NoConflict => Access::NoCheck,
                // The program may load and store mapped memory without another call, so this lock cannot wait.
                Assertion::None if target.is_mapped || rank == self.rank => {
                    self.acquire(LockKind::Shared, rank).unwrap_or(Access::NoCheck)
                }
                Assertion::None => Access::LockDeferred,
            });
        }
        self.epochs.access.store(ALL_LOCKED, Relaxed);
        self.poll();
        Ok(())
    }

    /// `MPI_Win_unlock_all`: completes all operations, and ends the epoch.
    pub fn unlock_all(&self) -> Result {
        ensure!(
            self.epochs.access.load(Relaxed) == ALL_LOCKED,
            Sync,
            "no epoch was begun with MPI_Win_lock_all"
        );
        let completed = self.complete_all_operations();
        // The lock of a failed member need not be released.
        let matters =
            |released: &Result| !released.as_ref().is_err_and(|it| matches!(it.kind(), ErrorKind::Lost(_)));
        let result =
            (0..self.size()).map(|rank| self.release(rank)).filter(matters).fold(completed, Result::and);
        self.epochs.access.store(0, Relaxed);
        result
    }

    /// `MPI_Win_flush`: completes the operations on `rank`, at the origin and at the target.
    #[inline(always)]
    pub fn flush(&self, rank: usize) -> Result {
        self.poll_occasionally();
        self.require_locked(rank)?;
        self.complete_operations(rank)
    }

    /// `MPI_Win_flush_local`: completes the operations on `rank` at the origin. An active message has copied its
    /// operand, so only bundled gets and RDMA need a wait.
    #[inline(always)]
    pub fn flush_local(&self, rank: usize) -> Result {
        self.require_locked(rank)?;
        self.poll_occasionally();
        if self.targets[rank].is_direct() {
            Ok(())
        } else {
            self.send_bundle(rank).and(self.flush_rdma(rank)).and(self.require_alive(rank))
        }
    }

    /// `MPI_Win_flush_all`.
    #[inline]
    pub fn flush_all(&self) -> Result {
        self.require_any_lock()?;
        self.poll_occasionally();
        self.complete_all_operations()
    }

    /// `MPI_Win_flush_local_all`.
    #[inline]
    pub fn flush_local_all(&self) -> Result {
        self.require_any_lock()?;
        self.poll_occasionally();
        if self.is_all_mapped { Ok(()) } else { self.send_all_bundles().and(self.flush_all_rdma()) }
    }

    /// `MPI_Win_sync`: orders this member's loads and stores.
    #[inline]
    pub fn sync(&self) {
        self.poll_occasionally();
        fence(SeqCst);
    }

    #[inline(always)]
    fn require_locked(&self, rank: usize) -> Result {
        let is_locked =
            self.targets[rank].access.get().is_locked() || self.epochs.access.load(Relaxed) == ALL_LOCKED;
        if is_locked { Ok(()) } else { Err(not_locked(Some(rank))) }
    }

    #[inline]
    fn require_any_lock(&self) -> Result {
        let is_locked = (1..=ALL_LOCKED).contains(&self.epochs.access.load(Relaxed));
        if is_locked { Ok(()) } else { Err(not_locked(None)) }
    }

    fn acquire(&self, kind: LockKind, rank: usize) -> Result<Access> {
        self.acquire_window_lock(rank, kind)?;
        Ok(if kind == LockKind::Shared { Access::Shared } else { Access::Exclusive })
    }

    /// Closes the epoch to `rank`, and releases its lock if it holds one.
    fn release(&self, rank: usize) -> Result {
        let access = self.targets[rank].access.get();
        self.targets[rank].access.set(Access::Closed);
        match access {
            Access::Shared => self.release_window_lock(rank, LockKind::Shared),
            Access::Exclusive => self.release_window_lock(rank, LockKind::Exclusive),
            _ => Ok(()),
        }
    }
}

#[cold]
fn not_locked(rank: Option<usize>) -> Error {
    let what = rank.map_or("no rank is".into(), |rank| format!("rank {rank} is not"));
    Error::new(ErrorKind::Sync, format_args!("{what} locked; a flush needs MPI_Win_lock or MPI_Win_lock_all"))
}
