//! A fragment: one piece of an operation, small enough for one active message or one staging buffer.

use halyard_datatype::internal::strides::{self, Stride};
use halyard_datatype::{Buffer, Kernel, Op};

use crate::staging::Staging;

/// The size of the largest basic value.
pub(crate) const MAX_VALUE_LEN: usize = 32;

/// What an operation does to the target's data.
#[derive(Clone, Debug)]
pub enum Action {
    /// The operand replaces it. With an empty operand it stays as it is.
    Replace,
    /// It is combined with the operand by the kernel of this operation.
    Combine(Op, Kernel),
    /// The operand is two values. The first replaces the target's if that equals the second.
    CompareSwap,
}

impl Action {
    /// The length of the operand that changes `len` bytes.
    pub(crate) fn operand_len(&self, len: usize) -> usize {
        if matches!(self, Self::CompareSwap) { 2 * len } else { len }
    }

    /// Changes the first `len` packed bytes of `target`.
    ///
    /// # Safety
    /// `target` must hold `len` bytes and be writable, and `operand` be readable for its length.
    #[inline]
    pub(crate) unsafe fn apply(&self, operand: *const u8, target: &Buffer, len: usize) {
        // SAFETY: the caller vouches for both sides.
        unsafe {
            match (self, target.as_contiguous()) {
                (Self::Replace, _) => target.unpack(0, operand, len),
                (Self::Combine(_, kernel), _) => kernel.accumulate(operand, target, 0, len),
                (Self::CompareSwap, Some(value))
                    if libc::memcmp(value.cast(), operand.add(len).cast(), len) == 0 =>
                {
                    value.copy_from_nonoverlapping(operand, len);
                }
                (Self::CompareSwap, _) => {}
            }
        }
    }
}

/// Puts, gets and accumulates all take this form. A put replaces and does not fetch, and a get has no operand.
pub(crate) struct Fragment<'a> {
    pub action: &'a Action,
    /// The runs of the target's memory that it accesses.
    pub strides: &'a [Stride],
    /// Packed values. A function that reads them is unsafe, and requires a *valid* fragment: one whose operand
    /// is readable, and whose `len` does not exceed its runs.
    pub operand: *const u8,
    /// How many bytes of the runs change.
    pub len: usize,
    /// Whether the origin wants the earlier contents of the runs.
    pub fetches: bool,
}

impl Fragment<'_> {
    /// The bytes in its runs.
    pub fn target_len(&self) -> usize {
        strides::len(self.strides)
    }

    /// Whether the result does not depend on what the runs held.
    pub fn overwrites(&self) -> bool {
        matches!(self.action, Action::Replace) && self.len == self.target_len()
    }

    /// Executes it on this process's memory, and returns what it fetches.
    ///
    /// # Safety
    /// It must be valid, and its runs writable.
    pub unsafe fn execute_locally(&self) -> Staging {
        let runs = strides::runs(self.strides).map(|(at, len)| (at as *mut u8, len));
        let total = self.target_len();
        // SAFETY: the caller vouches for the runs. `data` and the operand hold as much as is taken from them.
        unsafe {
            let gather = || Staging::concat(runs.clone().map(|(at, len)| (at.cast_const(), len)));
            let scatter = |mut from: *const u8| {
                runs.clone().for_each(|(at, len)| {
                    at.copy_from_nonoverlapping(from, len);
                    from = from.add(len);
                });
            };
            let fetched = if self.fetches { gather() } else { Staging::default() };
            match runs.clone().next() {
                _ if self.len == 0 => {}
                Some((at, run)) if run == total => {
                    self.action.apply(self.operand, &Buffer::bytes(at, total), self.len)
                }
                _ if self.overwrites() => scatter(self.operand),
                _ => {
                    let mut data = gather();
                    self.action.apply(self.operand, &Buffer::bytes(data.as_mut_ptr(), total), self.len);
                    scatter(data.as_ptr());
                }
            }
            fetched
        }
    }
}
