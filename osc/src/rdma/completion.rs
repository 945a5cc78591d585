//! Waiting for RDMA operations. A failure is reported once by a request, and once by a flush.

use halyard_pml::Pml;

use crate::driver::Driver;
use crate::error::Result;
use crate::window::queues::Queue;
use crate::window::{Batch, Window, locked};

impl<D: Driver> Window<D> {
    /// What must complete before the origin buffers of the operations on `rank` so far can be reused.
    pub fn pending(&self, rank: usize) -> Option<Batch> {
        if self.targets[rank].is_mapped {
            return None;
        }
        let queues = locked(&self.queues);
        let queue = queues.get(rank).filter(|it| it.needs_flush())?;
        Some(Batch { rank, first: queue.reported_by_flush.max(queue.reported_by_request), end: queue.end() })
    }

    /// The result of a batch from [`pending`](Self::pending), if it is complete.
    pub fn test(&self, pml: &mut Pml, batch: Batch) -> Option<Result> {
        let note = |queue: &mut Queue| queue.reported_by_request = queue.reported_by_request.max(batch.end);
        Some(self.test_batch(pml, batch)?.inspect_err(|_| self.queue(batch.rank, note)))
    }

    /// Waits for all that is in flight to `rank`, and reports what has failed since the last flush.
    pub(crate) fn flush_rdma(&self, rank: usize) -> Result {
        let Some(batch) = self.pending(rank) else { return Ok(()) };
        let first = self.queue(rank, |queue| queue.reported_by_flush);
        let note = |queue: &mut Queue| queue.reported_by_flush = queue.reported_by_flush.max(batch.end);
        self.wait_batch(Batch { first, ..batch }).inspect_err(|_| self.queue(rank, note))
    }

    /// [`flush_rdma`](Self::flush_rdma) for every target that needs it.
    pub(crate) fn flush_all_rdma(&self) -> Result {
        let dirty = locked(&self.queues).dirty();
        let result = dirty.into_iter().map(|rank| self.flush_rdma(rank)).fold(Ok(()), Result::and);
        // Not simply cleared, since another thread may have posted more meanwhile.
        locked(&self.queues).prune_dirty();
        result
    }

    /// Calls `post`, and waits for all that is then in flight to `rank`. It reports no earlier failure.
    pub(crate) fn blocking(&self, rank: usize, post: impl FnOnce() -> Result) -> Result {
        let first = self.next_step(rank);
        let posted = post();
        self.wait_batch(Batch { rank, first, end: self.next_step(rank) }).and(posted)
    }

    pub(super) fn next_step(&self, rank: usize) -> u64 {
        self.queue(rank, |queue| queue.end())
    }

    pub(super) fn wait_batch(&self, batch: Batch) -> Result {
        D::wait(|pml| self.test_batch(pml, batch))
    }

    fn test_batch(&self, pml: &mut Pml, Batch { rank, first, end }: Batch) -> Option<Result> {
        let queues = &mut *locked(&self.queues);
        let queue = queues.retire(rank, |request| self.test_request(pml, rank, request));
        (queue.retired >= end).then(|| queue.result_from(first))
    }

    fn queue<T>(&self, rank: usize, work: impl FnOnce(&mut Queue) -> T) -> T {
        work(locked(&self.queues).to(rank))
    }
}
