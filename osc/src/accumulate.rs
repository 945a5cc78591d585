//! The atomic operations.
//!
//! Each holds the target's accumulate lock while it reads and writes. That one rule makes them atomic
//! against each other whatever their type, size and path, and lets large ones use the vector kernels.

use std::mem::MaybeUninit;
use std::sync::Arc;

use halyard_datatype::Buffer;
use halyard_datatype::internal::strides;

use crate::driver::Driver;
use crate::error::Result;
use crate::fragment::{Action, Fragment, MAX_VALUE_LEN};
use crate::locate::{Location, TargetBuffer};
use crate::message::MAX_PAYLOAD;
use crate::rdma::STAGING_LEN;
use crate::region::Region;
use crate::window::Window;

/// Up to this size, an active message that fetches is faster than two system calls of CMA.
const MAX_FETCH_ON_NODE: usize = 2048;

/// The same for one that does not fetch. It is copied several times on its way.
const MAX_UPDATE_ON_NODE: usize = 128 << 10;

/// An action and its operand.
#[derive(Clone, Copy, Debug)]
pub struct Update<'a> {
    /// What to do.
    pub action: &'a Action,
    /// Packed values.
    pub operand: *const u8,
    /// How many bytes of the target change, which may be none.
    pub len: usize,
    /// The size of one basic value. No fragment ends within a value.
    pub value_len: usize,
}

impl<D: Driver> Window<D> {
    /// Copies `target` to `result` and applies `update` to it, atomically for each basic value. Neither the
    /// operand nor `result` is in use once this returns.
    ///
    /// # Safety
    /// The operand must be readable, and not longer than `target`; `result` writable, and not shorter.
    pub unsafe fn accumulate(
        &self,
        update: Update<'_>,
        result: Option<&Buffer>,
        target: TargetBuffer<'_>,
    ) -> Result {
        match self.locate(target)? {
            None => Ok(()),
            Some(Location::Mapped(buffer)) => self.atomically(target.rank, || {
                // SAFETY: `locate` has checked the target, and the caller vouches for the rest.
                unsafe { fetch_and_update(update, result, &buffer) };
                Ok(())
            }),
            // SAFETY: as above.
            Some(Location::Remote(buffer, regions)) => unsafe {
                self.accumulate_remote(target.rank, &regions, update, result, &buffer)
            },
        }
    }

    /// # Safety
    /// As for [`accumulate`](Self::accumulate).
    unsafe fn accumulate_remote(
        &self,
        rank: usize,
        regions: &Arc<[Region]>,
        update: Update<'_>,
        result: Option<&Buffer>,
        target: &Buffer,
    ) -> Result {
        let (guard, fetches) = (self.guard(rank), result.is_some());
        let (total, message_len) =
            if fetches { (target.len(), self.layout.reply_len) } else { (update.len, MAX_PAYLOAD) };
        let prefers_messages =
            target.as_contiguous().is_none() || self.prefers_messages(rank, total, fetches);
        let mut offset = 0;
        while offset < total {
            let by_message = prefers_messages && self.is_responsive(rank);
            let step = if by_message { message_len } else { STAGING_LEN };
            let len = (step - step % update.value_len).min(total - offset);
            let fragment = Fragment {
                action: update.action,
                strides: &strides::of(target, offset, len),
                operand: update.operand.wrapping_add(offset),
                len: update.len.saturating_sub(offset).min(len),
                fetches,
            };
            // SAFETY: the fragment lies within the operand and the result, for which the caller vouches.
            unsafe {
                let fetched = if by_message {
                    self.send_request(&guard, regions, &fragment)?
                } else {
                    // One origin's accumulates keep their order, so its active messages go first.
                    self.complete_requests(&guard)?;
                    self.atomically(rank, || self.execute_by_rdma(rank, regions, &fragment))?
                };
                result.inspect(|result| result.unpack(offset, fetched.as_ptr(), fetched.len().min(len)));
            }
            offset += len;
        }
        Ok(())
    }

    /// Whether active messages beat lock, get, put and unlock for `len` contiguous bytes.
    fn prefers_messages(&self, rank: usize, len: usize, fetches: bool) -> bool {
        if self.targets[rank].is_on_node() {
            let most =
                if fetches { MAX_FETCH_ON_NODE.min(self.layout.reply_len) } else { MAX_UPDATE_ON_NODE };
            !D::is_oversubscribed() && len <= most
        } else {
            // A message that fetches is a round trip, and RDMA takes four in all.
            !fetches || len <= 4 * self.layout.reply_len
        }
    }
}

/// # Safety
/// As for [`Window::accumulate`], with `target` in this process.
unsafe fn fetch_and_update(update: Update<'_>, result: Option<&Buffer>, target: &Buffer) {
    let (len, mut old) = (target.len(), MaybeUninit::<[u8; MAX_VALUE_LEN]>::uninit());
    // SAFETY: the caller vouches for the buffers, and `old` is used only where it is large enough.
    unsafe {
        match result {
            // Programs do pass one variable as both operand and result, so a single value is stored last.
            Some(_) if len <= MAX_VALUE_LEN => target.pack(0, old.as_mut_ptr().cast(), len),
            Some(result) => result.copy_from(target, len),
            None => {}
        }
        if update.len > 0 {
            update.action.apply(update.operand, target, update.len);
        }
        result.filter(|_| len <= MAX_VALUE_LEN).inspect(|result| result.unpack(0, old.as_ptr().cast(), len));
    }
}
