//! RDMA for data with gaps: a put for each run, and a get for each group of nearby runs.

use halyard_datatype::Buffer;
use halyard_datatype::internal::strides::{self, Stride};

use super::post::{Direction, Transfer};
use crate::driver::Driver;
use crate::error::Result;
use crate::fragment::Fragment;
use crate::region::{self, Region};
use crate::staging::Staging;
use crate::window::Window;
use crate::window::queues::{Step, Unpack};

/// The most bytes that are staged at a time.
pub(crate) const STAGING_LEN: usize = 256 << 10;
/// A get reads across a gap of up to this size, which costs less than another get. It is smaller than a page, so
/// the gap is mapped in the target.
pub(crate) const MAX_GAP: u64 = 4000;

/// How many gets [`Window::get_runs`] needs, at least.
pub(crate) fn count_gets(strides: &[Stride]) -> usize {
    let runs = strides::runs(strides);
    let gaps =
        runs.clone().zip(runs.skip(1)).map(|((at, len), (next, _))| next.wrapping_sub(at + len as u64));
    1 + gaps.filter(|&gap| gap > MAX_GAP).count()
}

impl<D: Driver> Window<D> {
    /// Starts to put the packed bytes at `from` into the runs of `rank`.
    ///
    /// # Safety
    /// As for [`post`](Self::post), with as many bytes as the runs have.
    unsafe fn put_runs(
        &self,
        rank: usize,
        regions: &[Region],
        strides: &[Stride],
        from: *const u8,
    ) -> Result {
        let mut local = from.cast_mut();
        for (remote, len) in strides::runs(strides) {
            // SAFETY: the caller's promise.
            unsafe { self.post(Transfer { direction: Direction::Put, rank, remote, local, len }, regions) }?;
            local = local.wrapping_add(len);
        }
        Ok(())
    }

    /// Starts to put `data` into the runs of `rank`, and frees it afterwards.
    pub(crate) fn put_staged(
        &self,
        rank: usize,
        regions: &[Region],
        strides: &[Stride],
        data: Staging,
    ) -> Result {
        assert_eq!(data.len(), strides::len(strides));
        // SAFETY: the queue keeps the data until the puts have ended, and that step copies nothing.
        unsafe {
            let posted = self.put_runs(rank, regions, strides, data.as_ptr());
            self.after_transfers(rank, Step::Free(data));
            posted
        }
    }

    /// Starts to get the runs of `rank` into the packed form of `origin`, from `offset` on.
    ///
    /// # Safety
    /// `origin` must have room for them, and stay writable until the target's queue has been waited for.
    pub(crate) unsafe fn get_runs(
        &self,
        rank: usize,
        regions: &[Region],
        strides: &[Stride],
        origin: &Buffer,
        mut offset: usize,
    ) -> Result {
        let mut runs = strides::runs(strides).peekable();
        while let Some((start, len)) = runs.next() {
            let limit =
                region::holding(regions, start).map_or(0, Region::end).min(start + STAGING_LEN as u64);
            let (mut end, mut pieces) = (start + len as u64, vec![(0, len)]);
            while let Some((at, len)) =
                runs.next_if(|&(at, len)| at.wrapping_sub(end) <= MAX_GAP && at + len as u64 <= limit)
            {
                pieces.push(((at - start) as usize, len));
                end = at + len as u64;
            }
            let (span, wanted) = ((end - start) as usize, pieces.iter().map(|(_, len)| len).sum::<usize>());
            let get_to =
                |local| Transfer { direction: Direction::Get, rank, remote: start, local, len: span };
            // SAFETY: the caller vouches for `origin`. The queue keeps `staging` until the get has ended.
            unsafe {
                if let Some(base) = origin.as_contiguous().filter(|_| span == wanted) {
                    self.post(get_to(base.wrapping_add(offset)), regions)?;
                } else {
                    let (mut staging, first_step) = (Staging::uninit(span), self.next_step(rank));
                    let posted = self.post(get_to(staging.as_mut_ptr()), regions);
                    if posted.is_err() {
                        pieces.clear();
                    }
                    let unpack = Unpack { staging, first_step, pieces, origin: origin.clone(), offset };
                    self.after_transfers(rank, Step::Unpack(Box::new(unpack)));
                    posted?;
                }
            }
            offset += wanted;
        }
        Ok(())
    }

    /// Executes a fragment as get, modify and put, and returns what it fetches. It is atomic if the caller
    /// holds the target's accumulate lock.
    ///
    /// # Safety
    /// The fragment must be valid.
    pub(crate) unsafe fn execute_by_rdma(
        &self,
        rank: usize,
        regions: &[Region],
        fragment: &Fragment<'_>,
    ) -> Result<Staging> {
        let &Fragment { action, strides, operand, len, fetches } = fragment;
        let modifies = len > 0 && !fragment.overwrites();
        let mut data = Staging::uninit(if fetches || modifies { fragment.target_len() } else { 0 });
        // SAFETY: `data` holds all the runs where it is used, and outlives the waits. The caller vouches for
        // the operand.
        unsafe {
            let buffer = Buffer::bytes(data.as_mut_ptr(), data.len());
            if !buffer.is_empty() {
                self.blocking(rank, || self.get_runs(rank, regions, strides, &buffer, 0))?;
            }
            if !modifies {
                if len > 0 {
                    self.blocking(rank, || self.put_runs(rank, regions, strides, operand))?;
                }
                return Ok(data);
            }
            let fetched = if fetches { data.clone() } else { Staging::default() };
            action.apply(operand, &buffer, len);
            self.blocking(rank, || self.put_runs(rank, regions, strides, data.as_ptr()))?;
            Ok(fetched)
        }
    }
}
