//! Put and get: the choice between loads and stores, RDMA and active messages.

use std::sync::Arc;

use halyard_datatype::Buffer;
use halyard_datatype::internal::strides::{self, Stride};

use crate::driver::Driver;
use crate::error::Result;
use crate::fragment::{Action, Fragment};
use crate::locate::{Location, TargetBuffer};
use crate::message::MAX_PAYLOAD;
use crate::rdma::{Direction, MAX_GAP, STAGING_LEN, Transfer, count_gets};
use crate::region::Region;
use crate::staging::{Staging, chunks};
use crate::window::{TargetGuard, Window};

/// Up to this size, an active message to a running target is faster than the system call of CMA.
const SMALL: usize = 8 << 10;

/// Whether one active message moves `len` bytes with gaps sooner than so many RDMA transfers.
fn is_fragmented(transfers: usize, len: usize) -> bool {
    transfers >= 4 && len / transfers < MAX_GAP as usize
}

impl<D: Driver> Window<D> {
    /// Starts to copy `origin` to the beginning of `target`.
    ///
    /// # Safety
    /// `origin` must not be longer than `target`, and must stay valid until the operation is complete.
    pub unsafe fn put(&self, origin: &Buffer, target: TargetBuffer<'_>) -> Result {
        // SAFETY: `locate` has checked the target, and the caller vouches for the rest.
        unsafe {
            match self.locate(target)? {
                Some(Location::Remote(to, regions)) => {
                    return self.put_remote(target.rank, &regions, origin, &to);
                }
                Some(Location::Mapped(to)) => to.copy_from(origin, origin.len()),
                None => {}
            }
        }
        Ok(())
    }

    /// Starts to copy `target` to the beginning of `origin`.
    ///
    /// # Safety
    /// `origin` must not be shorter than `target`, and must stay writable until the operation is complete.
    pub unsafe fn get(&self, origin: &Buffer, target: TargetBuffer<'_>) -> Result {
        // SAFETY: `locate` has checked the target, and the caller vouches for the rest.
        unsafe {
            match self.locate(target)? {
                Some(Location::Mapped(from)) => origin.copy_from(&from, from.len()),
                Some(Location::Remote(from, regions)) => {
                    return self.get_remote(target.rank, &regions, origin, &from);
                }
                None => {}
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`put`](Self::put).
    unsafe fn put_remote(
        &self,
        rank: usize,
        regions: &Arc<[Region]>,
        origin: &Buffer,
        target: &Buffer,
    ) -> Result {
        if let (Some(local), Some(to)) = (origin.as_contiguous(), target.as_contiguous()) {
            let (remote, len) = (to.addr() as u64, origin.len());
            let transfer = Transfer { direction: Direction::Put, rank, remote, local, len };
            // SAFETY: the caller vouches for `origin`.
            return unsafe {
                if self.bundle(transfer)? {
                    Ok(())
                } else if self.prefers_message_to_cma(rank, len) {
                    self.put_by_message(&self.guard(rank), regions, &strides::of(target, 0, len), local)
                } else {
                    self.post(transfer, regions)
                }
            };
        }
        let step = if target.as_contiguous().is_some() { STAGING_LEN } else { MAX_PAYLOAD };
        chunks(origin.len(), step).try_for_each(|(offset, len)| {
            let (strides, mut packed) = (strides::of(target, offset, len), Staging::uninit(len));
            // SAFETY: the chunk lies within `origin`, and fits the staging buffer.
            unsafe { origin.pack(offset, packed.as_mut_ptr(), len) };
            self.put_packed(&self.guard(rank), regions, &strides, packed)
        })
    }

    /// Starts to put `packed` into runs of the same length.
    pub(crate) fn put_packed(
        &self,
        target: &TargetGuard<'_, D>,
        regions: &Arc<[Region]>,
        strides: &[Stride],
        packed: Staging,
    ) -> Result {
        if is_fragmented(strides::count(strides) as usize, packed.len()) && self.is_responsive(target.rank) {
            assert_eq!(packed.len(), strides::len(strides));
            // SAFETY: it holds the bytes of the runs.
            unsafe { self.put_by_message(target, regions, strides, packed.as_ptr()) }
        } else {
            self.put_staged(target.rank, regions, strides, packed)
        }
    }

    /// # Safety
    /// `operand` must be readable for the length of the runs.
    unsafe fn put_by_message(
        &self,
        target: &TargetGuard<'_, D>,
        regions: &Arc<[Region]>,
        strides: &[Stride],
        operand: *const u8,
    ) -> Result {
        let fragment = Fragment {
            action: &Action::Replace,
            strides,
            operand,
            len: strides::len(strides),
            fetches: false,
        };
        // SAFETY: the caller's promise.
        unsafe { self.send_request(target, regions, &fragment) }.map(drop)
    }

    /// Gets the runs that belong at `offset` in the packed form of `origin`.
    ///
    /// # Safety
    /// It must have room for them.
    pub(crate) unsafe fn get_by_message(
        &self,
        target: &TargetGuard<'_, D>,
        regions: &Arc<[Region]>,
        strides: &[Stride],
        origin: &Buffer,
        offset: usize,
    ) -> Result {
        let operand = std::ptr::dangling();
        let fragment = Fragment { action: &Action::Replace, strides, operand, len: 0, fetches: true };
        // SAFETY: the caller's promise, and the fragment has no operand.
        unsafe {
            let fetched = self.send_request(target, regions, &fragment)?;
            origin.unpack(offset, fetched.as_ptr(), fetched.len().min(fragment.target_len()));
        }
        Ok(())
    }

    /// Whether so many `messages` get these runs sooner than RDMA does.
    pub(crate) fn gets_by_message(&self, rank: usize, strides: &[Stride], messages: usize) -> bool {
        is_fragmented(count_gets(strides) / messages, strides::len(strides) / messages)
            && self.is_responsive(rank)
    }

    /// # Safety
    /// As for [`get`](Self::get).
    unsafe fn get_remote(
        &self,
        rank: usize,
        regions: &Arc<[Region]>,
        origin: &Buffer,
        target: &Buffer,
    ) -> Result {
        // Each of these gets the runs that belong at `offset` in the packed form.
        // SAFETY: the caller vouches for `origin`, which has room for the runs.
        let by_message = |strides: &[Stride], offset| unsafe {
            self.get_by_message(&self.guard(rank), regions, strides, origin, offset)
        };
        // SAFETY: the caller vouches for `origin`, which has room for the runs.
        let by_rdma =
            |strides: &[Stride], offset| unsafe { self.get_runs(rank, regions, strides, origin, offset) };

        let (len, reply_len) = (target.len(), self.layout.reply_len);
        let transfer = origin.as_contiguous().zip(target.as_contiguous()).map(|(local, from)| Transfer {
            direction: Direction::Get,
            rank,
            remote: from.addr() as u64,
            local,
            len,
        });
        // SAFETY: the caller vouches for `origin`.
        if transfer.map_or(Ok(false), |transfer| unsafe { self.bundle(transfer) })? {
            return Ok(());
        }
        if len <= reply_len && self.prefers_message_to_cma(rank, len) {
            return by_message(&strides::of(target, 0, len), 0);
        }
        if let Some(transfer) = transfer {
            // SAFETY: the caller vouches for `origin`.
            return unsafe { self.post(transfer, regions) };
        }
        chunks(len, STAGING_LEN).try_for_each(|(start, len)| {
            let (strides, step) = (strides::of(target, start, len), reply_len.max(1));
            if !self.gets_by_message(rank, &strides, len.div_ceil(step)) {
                return by_rdma(&strides, start);
            }
            chunks(len, step).map(|(offset, len)| (start + offset, len)).try_for_each(|(offset, len)| {
                let strides = &strides::of(target, offset, len);
                if self.is_responsive(rank) { by_message(strides, offset) } else { by_rdma(strides, offset) }
            })
        })
    }

    /// Whether `len` bytes go to a rank of this node group as an active message. That needs it to be running.
    fn prefers_message_to_cma(&self, rank: usize, len: usize) -> bool {
        (1..=SMALL).contains(&len)
            && self.targets[rank].is_on_node()
            && !D::is_oversubscribed()
            && self.is_responsive(rank)
    }
}
