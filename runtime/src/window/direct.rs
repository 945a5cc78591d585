//! The copy and the reduction of an operation on mapped memory.
//!
//! A put of one word takes a few tens of nanoseconds with its flush, so a call to `memcpy` or a kernel look-up
//! shows. The common sizes and sums are inlined.

use std::mem::MaybeUninit;
use std::num::Wrapping;
use std::ops::Add;

use halyard_datatype::internal::move_bytes;

use crate::datatype::{Datatype, Predefined};
use crate::op::{Kernel, Op};

/// A copy of this length outgrows the first-level cache, and takes the loop that is tuned for shared memory.
const LONG: usize = 64 << 10;

/// `ptr::copy`, with no call for one word.
///
/// # Safety
/// As for [`std::ptr::copy`].
#[inline(always)]
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    #[inline(always)]
    unsafe fn one<T>(from: *const u8, to: *mut u8) {
        // SAFETY: the caller vouches for one value at each address.
        unsafe { to.cast::<MaybeUninit<T>>().write_unaligned(from.cast::<MaybeUninit<T>>().read_unaligned()) }
    }

    // SAFETY: the caller vouches for both ranges.
    unsafe {
        match len {
            8 => one::<u64>(from, to),
            4 => one::<u32>(from, to),
            1 => one::<u8>(from, to),
            LONG.. if from.addr().abs_diff(to.addr()) >= len => halyard_host::copy::shared(from, to, len),
            _ => move_bytes(from, to, len),
        }
    }
}

/// `target = operand op target` for `count` dense instances, which are `len` bytes. `None` if `op` does not
/// apply to them.
///
/// # Safety
/// Both addresses must hold the instances, and `target` be writable.
#[inline(always)]
pub(super) unsafe fn combine(
    op: Op,
    datatype: &Datatype,
    count: usize,
    operand: *const u8,
    target: *mut u8,
    len: usize,
) -> Option<()> {
    use Predefined::*;

    #[inline(always)]
    unsafe fn add<T: Add<Output = T>>(operand: *const u8, target: *mut u8) {
        let (operand, target) = (operand.cast::<T>(), target.cast::<T>());
        // SAFETY: the caller vouches for one value at each address.
        unsafe { target.write_unaligned(operand.read_unaligned() + target.read_unaligned()) };
    }

    #[inline(never)]
    unsafe fn by_kernel(
        op: Op,
        datatype: &Datatype,
        count: usize,
        operand: *const u8,
        target: *mut u8,
    ) -> Option<()> {
        // SAFETY: the caller vouches for the instances.
        Kernel::find(op, datatype).map(|kernel| unsafe { kernel.apply(operand, target, count) })
    }

    // SAFETY: the caller vouches for the instances.
    unsafe {
        match (op, datatype.as_predefined().filter(|_| count == 1)) {
            (
                Op::Sum,
                Some(Long | UnsignedLong | LongLong | UnsignedLongLong | Int64 | Uint64 | Aint | Integer8),
            ) => {
                add::<Wrapping<u64>>(operand, target);
            }
            (Op::Sum, Some(Int | Unsigned | Int32 | Uint32 | Integer)) => {
                add::<Wrapping<u32>>(operand, target)
            }
            (Op::Sum, Some(Char | SignedChar | UnsignedChar | Int8 | Uint8)) => {
                add::<Wrapping<u8>>(operand, target)
            }
            (Op::Sum, Some(Double | DoublePrecision)) => add::<f64>(operand, target),
            (Op::Sum, Some(Float | Real)) => add::<f32>(operand, target),
            (Op::Replace, _) => copy(operand, target, len),
            (Op::NoOp, _) => {}
            _ => return by_kernel(op, datatype, count, operand, target),
        }
    }
    Some(())
}
