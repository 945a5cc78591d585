//! What all kinds of epoch share: the checks as one opens, and the completion of its operations.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::notify::POSTED;
use crate::driver::Driver;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::lock::LockKind;
use crate::window::epochs::{ALL_LOCKED, Access, STARTED};
use crate::window::{Window, locked};

impl<D: Driver> Window<D> {
    /// Checks that an operation on `rank` may start. The first of an epoch does what opening it has deferred.
    pub(crate) fn require_epoch(&self, rank: usize) -> Result {
        let access = &self.targets[rank].access;
        while !self.epochs.allows(access) {
            match access.get() {
                Access::Closed => {
                    ensure!(
                        self.epochs.fence.get() != Access::Closed,
                        Sync,
                        "no epoch is open for access to rank {rank}; open one with MPI_Win_fence, \
                         MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all"
                    );
                    self.epochs.fence.set(Access::Fenced);
                }
                Access::Opening => D::wait(|_| (access.get() != Access::Opening).then_some(())),
                deferred @ (Access::Started | Access::LockDeferred)
                    if access.replace(deferred, Access::Opening) =>
                {
                    let opened = self.open_deferred(rank, deferred);
                    // Through the driver, so that it wakes the threads that wait above.
                    D::with(|_| access.set(*opened.as_ref().unwrap_or(&deferred)));
                    opened?;
                }
                _ => {}
            }
        }
        self.require_alive(rank)
    }

    fn open_deferred(&self, rank: usize, deferred: Access) -> Result<Access> {
        if deferred == Access::Started {
            let request = D::with(|pml| self.receive_notification(pml, rank, POSTED));
            self.wait_request(rank, Some(request)).map(|()| Access::Posted)
        } else {
            self.acquire_window_lock(rank, LockKind::Shared).map(|()| Access::Shared)
        }
    }

    /// Fails while any access epoch but a fence's is open.
    pub(super) fn require_no_access(&self) -> Result {
        match self.epochs.access.load(Relaxed) {
            0 => Ok(()),
            access => Err(still_open(access)),
        }
    }

    /// Fails while any epoch but a fence's is open.
    pub fn require_no_epoch(&self) -> Result {
        self.require_no_access()?;
        ensure!(
            locked(&self.epochs.exposure).is_none(),
            Sync,
            "the window is posted; call MPI_Win_wait first"
        );
        Ok(())
    }

    /// Ends a fence that no operation followed, since another kind of epoch begins.
    #[inline]
    pub(super) fn leave_fence(&self) -> Result {
        match self.epochs.fence.get() {
            Access::Closed => {}
            Access::FencePassed => self.epochs.fence.set(Access::Closed),
            _ => {
                let message = "operations followed the last MPI_Win_fence; call it again first";
                return Err(Error::new(ErrorKind::Sync, message));
            }
        }
        Ok(())
    }

    /// Completes the operations on `rank`, at the origin and at the target.
    #[inline(always)]
    pub(super) fn complete_operations(&self, rank: usize) -> Result {
        // Read before the memory fence, which would delay the load.
        let is_direct = self.targets[rank].is_direct();
        fence(SeqCst);
        if is_direct { Ok(()) } else { self.complete_remote_operations(rank) }
    }

    #[cold]
    #[inline(never)]
    fn complete_remote_operations(&self, rank: usize) -> Result {
        let requests = self.send_bundle(rank).and(self.flush_requests(rank));
        self.flush_rdma(rank).and(requests).and_then(|()| self.require_alive(rank))
    }

    /// Completes the operations on every target.
    #[inline]
    pub(crate) fn complete_all_operations(&self) -> Result {
        fence(SeqCst);
        if self.is_all_mapped {
            return Ok(());
        }
        let requests = self.send_all_bundles().and(self.flush_all_requests());
        self.flush_all_rdma().and(requests)
    }
}

#[cold]
pub(super) fn still_open(access: usize) -> Error {
    let (began, ends) = match access {
        STARTED => ("MPI_Win_start", "MPI_Win_complete"),
        ALL_LOCKED => ("MPI_Win_lock_all", "MPI_Win_unlock_all"),
        _ => ("MPI_Win_lock", "MPI_Win_unlock"),
    };
    Error::new(ErrorKind::Sync, format_args!("the epoch of {began} is still open; call {ends} first"))
}
