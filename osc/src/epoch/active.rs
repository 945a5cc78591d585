//! Active-target synchronisation: fence, and post, start, complete and wait.

use std::sync::atomic::Ordering::Relaxed;

use halyard_pml::Pml;

use super::notify::{COMPLETED, POSTED};
use crate::driver::Driver;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::window::epochs::{Access, Exposure, STARTED};
use crate::window::{Window, locked};

impl<D: Driver> Window<D> {
    /// `MPI_Win_fence`: completes all operations, calls `barrier`, and begins an epoch unless it is the `last`.
    pub fn fence<E: From<Error>>(
        &self,
        last: bool,
        barrier: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        self.require_no_epoch()?;
        let completed = self.complete_all_operations();
        let synchronised = barrier();
        self.epochs.fence.set(if last { Access::Closed } else { Access::FencePassed });
        completed?;
        synchronised
    }

    /// `MPI_Win_post`: begins an exposure epoch for `origins`.
    pub fn post_exposure(&self, origins: &[usize]) -> Result {
        D::with(|pml| {
            let exposure = &mut *locked(&self.epochs.exposure);
            ensure!(exposure.is_none(), Sync, "the window is posted already; call MPI_Win_wait first");
            self.leave_fence()?;
            for &rank in origins {
                self.send_notification(pml, rank, POSTED)
                    .into_iter()
                    .for_each(|request| pml.release(request));
            }
            let awaited =
                origins.iter().map(|&rank| (rank, self.receive_notification(pml, rank, COMPLETED))).collect();
            *exposure = Some(Exposure { awaited, result: Ok(()) });
            Ok(())
        })
    }

    /// `MPI_Win_test`: ends the exposure epoch, and returns true, if every origin has completed.
    pub fn test_exposure(&self) -> Result<bool> {
        D::poll();
        D::with(|pml| self.try_end_exposure(pml)).transpose().map(|ended| ended.is_some())
    }

    /// `MPI_Win_wait`: ends the exposure epoch once every origin has completed.
    pub fn wait_exposure(&self) -> Result {
        D::wait(|pml| self.try_end_exposure(pml))
    }

    fn try_end_exposure(&self, pml: &mut Pml) -> Option<Result> {
        let exposure = &mut *locked(&self.epochs.exposure);
        let Some(Exposure { awaited, result }) = exposure else {
            return Some(Err(Error::new(
                ErrorKind::Sync,
                "the window is not posted; call MPI_Win_post first",
            )));
        };
        while let Some(&(rank, request)) = awaited.last() {
            *result = result.clone().and(self.test_request(pml, rank, request)?);
            awaited.pop();
        }
        exposure.take().map(|exposure| exposure.result)
    }

    /// `MPI_Win_start`: begins an access epoch to `targets`. It does not wait for their posts.
    pub fn start_access(&self, targets: Vec<usize>) -> Result {
        self.require_no_access()?;
        self.leave_fence()?;
        self.epochs.access.store(STARTED, Relaxed);
        targets.iter().for_each(|&rank| self.targets[rank].access.set(Access::Started));
        *locked(&self.epochs.started) = targets;
        Ok(())
    }

    /// `MPI_Win_complete`: ends the epoch of [`start_access`](Self::start_access).
    pub fn complete_access(&self) -> Result {
        ensure!(self.epochs.access.load(Relaxed) == STARTED, Sync, "no epoch was begun with MPI_Win_start");
        let targets = std::mem::take(&mut *locked(&self.epochs.started));
        let complete = |&rank: &usize| {
            let completed = self.require_epoch(rank).and(self.complete_operations(rank));
            self.targets[rank].access.set(Access::Closed);
            let request = D::with(|pml| self.send_notification(pml, rank, COMPLETED));
            completed.and(self.wait_request(rank, request))
        };
        let result = targets.iter().map(complete).fold(Ok(()), Result::and);
        self.epochs.access.store(0, Relaxed);
        result
    }
}
