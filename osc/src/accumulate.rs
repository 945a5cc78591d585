//! The atomic operations.
//!
//! Each holds the target's accumulate lock while it reads and writes. That one rule makes them atomic
//! against each other whatever their type, size and path, and lets large ones use the vector kernels.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use halyard_datatype::{Buffer, Kernel, Op, strides};

use crate::control::{ACCUMULATE_LOCK, WORD};
use crate::errand::{ERRAND_LEN, Order};
use crate::error::Result;
use crate::lock::mutex::{CLAIMANT, HOLDER, Mutex, name_of};
use crate::place::Site;
use crate::region::Region;
use crate::transfer::{SMALL, STAGE_LEN};
use crate::{Driver, Place, Window};

/// The largest basic value.
pub(crate) const VALUE_LEN: usize = 32;

/// What becomes of the target's data.
#[derive(Clone, Debug)]
pub enum Action {
    /// The operand takes its place. With no operand it stays as it is.
    Replace,
    /// It is combined with the operand by the kernel of this operation.
    Combine(Op, Kernel),
    /// The operand takes its place if it equals the value that follows the operand.
    Swap,
}

/// An action and its operand.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// What to do.
    pub action: &'a Action,
    /// Packed values.
    pub operand: *const u8,
    /// How many bytes of the target change, which may be none.
    pub len: usize,
    /// The size of one basic value.
    pub grain: usize,
}

impl Action {
    /// # Safety
    /// `target` must hold `len` bytes and be writable, and `operand` hold what the action needs.
    #[inline(always)]
    pub(crate) unsafe fn apply(&self, operand: *const u8, target: &Buffer, len: usize) {
        // SAFETY: the caller vouches for both sides.
        unsafe {
            match (self, target.as_contiguous()) {
                (Self::Replace, _) => target.unpack(0, operand, len),
                (Self::Combine(_, kernel), _) => kernel.accumulate(operand, target, 0, len),
                (Self::Swap, Some(value))
                    if libc::memcmp(value.cast(), operand.add(len).cast(), len) == 0 =>
                {
                    value.copy_from_nonoverlapping(operand, len);
                }
                (Self::Swap, _) => {}
            }
        }
    }
}

/// An accumulate lock of one side, held until this is dropped.
pub struct Hold<'a>(&'a AtomicU64);

impl Drop for Hold<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

/// A thread's turn at changing a target from afar.
pub(crate) struct Engagement<'a, D> {
    window: &'a Window<D>,
    pub rank: usize,
}

impl<D> Drop for Engagement<'_, D> {
    fn drop(&mut self) {
        self.window.targets[self.rank].is_engaged.store(false, Release);
    }
}

impl<D: Driver> Window<D> {
    /// Takes the accumulate lock of `rank`, if that needs no waiting.
    #[inline(always)]
    pub fn try_hold(&self, rank: usize) -> Option<Hold<'_>> {
        let claimant = self.word(rank, ACCUMULATE_LOCK + CLAIMANT * WORD)?;
        if claimant.load(Relaxed) == 0 { self.seize(rank) } else { None }
    }

    /// As [`try_hold`](Self::try_hold), even if another rank has claimed the next turn.
    #[inline(always)]
    pub(crate) fn seize(&self, rank: usize) -> Option<Hold<'_>> {
        let word = self.word(rank, ACCUMULATE_LOCK + HOLDER * WORD).filter(|_| self.layout.sides == 1)?;
        word.compare_exchange(0, name_of(self.rank), Acquire, Relaxed).ok()?;
        Some(Hold(word))
    }

    pub(crate) fn atomically(&self, rank: usize, work: impl FnOnce() -> Result) -> Result {
        if let Some(_hold) = self.try_hold(rank) {
            return work();
        }
        let words = self.lock_at(rank, ACCUMULATE_LOCK);
        let mutex = Mutex { words, rank: self.rank, side: self.side(rank), sides: self.layout.sides };
        mutex.acquire(self.is_near(rank))?;
        let result = work();
        result.and(mutex.release())
    }

    /// Copies `place` to `result` and applies `change` to it, atomically for each basic value. Neither
    /// buffer is in use once this returns.
    ///
    /// # Safety
    /// The operand must be valid, and not longer than `place`; `result` writable, and not shorter.
    pub unsafe fn accumulate(&self, change: Change<'_>, result: Option<&Buffer>, place: Place<'_>) -> Result {
        match self.locate(place)? {
            None => Ok(()),
            Some(Site::Mapped(target)) => self.atomically(place.rank, || {
                // SAFETY: the place has been checked, and the caller vouches for the rest.
                unsafe { exchange(change, result, &target) };
                Ok(())
            }),
            // SAFETY: as above.
            Some(Site::Remote(target, regions)) => unsafe {
                self.accumulate_remotely(place.rank, &regions, change, result, &target)
            },
        }
    }

    unsafe fn accumulate_remotely(
        &self,
        rank: usize,
        regions: &Arc<[Region]>,
        change: Change<'_>,
        result: Option<&Buffer>,
        target: &Buffer,
    ) -> Result {
        let (engaged, is_far) = (self.engage(rank), !self.is_near(rank));
        let (mut offset, total) = (0, if result.is_some() { target.len() } else { change.len });
        let most = match result {
            None => usize::MAX,
            // Four errands that fetch take as many round trips as the other way.
            Some(_) if is_far => 4 * self.layout.answer_len,
            Some(_) => SMALL.min(self.layout.answer_len),
        };
        let errand_len = if result.is_some() { self.layout.answer_len } else { ERRAND_LEN };
        let is_worth_an_errand =
            target.as_contiguous().is_none() || (total <= most && (is_far || !D::is_crowded()));
        while offset < total {
            let delegates = is_worth_an_errand && self.takes_errands(rank);
            let step = if delegates { errand_len } else { STAGE_LEN };
            let len = (step - step % change.grain).min(total - offset);
            let order = Order {
                action: change.action,
                strides: &strides::of(target, offset, len),
                operand: change.operand.wrapping_add(offset),
                len: change.len.saturating_sub(offset).min(len),
                fetches: result.is_some(),
            };
            let fetched = if delegates {
                self.delegate(&engaged, regions, &order)?
            } else {
                self.settle(&engaged)?;
                let mut fetched = Vec::new();
                self.atomically(rank, || self.carry_out(rank, regions, &order).map(|old| fetched = old))?;
                fetched
            };
            // SAFETY: the piece lies within the result, for which the caller vouches.
            result
                .inspect(|result| unsafe { result.unpack(offset, fetched.as_ptr(), fetched.len().min(len)) });
            offset += len;
        }
        Ok(())
    }

    /// Does an order with gets and puts, and returns what it fetches. The caller holds the lock.
    pub(crate) fn carry_out(&self, rank: usize, regions: &[Region], order: &Order<'_>) -> Result<Vec<u8>> {
        let len = strides::len(order.strides);
        let is_overwritten = matches!(order.action, Action::Replace) && order.len == len;
        let mut data = vec![0; if is_overwritten && !order.fetches { 0 } else { len }];
        // SAFETY: `data` outlives the waits for the transfers that use it.
        let stage = unsafe { Buffer::bytes(data.as_mut_ptr(), data.len()) };
        let since = self.next_flight(rank);
        if !stage.is_empty() {
            let posted = self.read(rank, regions, order.strides, &stage, 0);
            self.land_since(since).and(posted)?;
        }
        let fetched = if order.fetches && !is_overwritten { data.clone() } else { Vec::new() };
        if order.len > 0 {
            let mut new = order.operand;
            if !is_overwritten {
                // SAFETY: the stage holds all the runs, and the order's maker vouches for the operand.
                unsafe { order.action.apply(order.operand, &stage, order.len) };
                new = data.as_ptr();
            }
            let posted = self.write(rank, regions, order.strides, new);
            self.land_since(since).and(posted)?;
        }
        Ok(if is_overwritten { data } else { fetched })
    }

    pub(crate) fn engage(&self, rank: usize) -> Engagement<'_, D> {
        let mut round = 0u32;
        while self.targets[rank].is_engaged.swap(true, Acquire) {
            round = round.saturating_add(1);
            std::thread::yield_now();
            Self::pause(round);
        }
        Engagement { window: self, rank }
    }
}

/// # Safety
/// As for [`Window::accumulate`], with `target` in this process.
unsafe fn exchange(change: Change<'_>, result: Option<&Buffer>, target: &Buffer) {
    let (len, mut old) = (target.len(), MaybeUninit::<[u8; VALUE_LEN]>::uninit());
    // SAFETY: the caller vouches for the buffers, and `old` is used only where it is large enough.
    unsafe {
        match result {
            // Programs do pass one variable as both operand and result.
            Some(_) if len <= VALUE_LEN => target.pack(0, old.as_mut_ptr().cast(), len),
            Some(result) => result.copy_from(target, len),
            None => {}
        }
        if change.len > 0 {
            change.action.apply(change.operand, target, change.len);
        }
        result.filter(|_| len <= VALUE_LEN).inspect(|result| result.unpack(0, old.as_ptr().cast(), len));
    }
}
