//! Large reductions among ranks that share cores: a combining tree in the scratch area.
//!
//! Each rank goes up the tree from its leaf. At a node the earlier to arrive leaves its value and stops, and the
//! later combines the two and goes on. So a rank seldom waits before its part is done, and the order of arrival
//! decides who computes a node but not its bits. A subtree's value lies in the slice of its first rank.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::AcqRel;

use halyard_datatype::{Buffer, PackedKernel};
use halyard_pml::unpack_piece;

use super::arguments::Arguments;
use super::operation::{Operation, Pieces};
use super::reduction::packed;
use super::segment::SLICE;
use crate::tree::Tree;

/// An input with gaps is packed this many bytes at a time.
const STAGE: usize = 8 << 10;

/// # Safety
/// The input must be valid, and the output too where there is a result.
pub async unsafe fn reduce(op: Operation<'_>, call: &Arguments) {
    let kernel = call.kernel.expect("a reduction has a kernel");
    let (batches, segment) = (Pieces::of(call.input.len(), SLICE - SLICE % kernel.unit()), op.segment);
    op.begin(batches.count).await;
    for (round, (offset, len)) in batches.iter().enumerate() {
        // A node is named by the first rank of its right operand. The later rank sees what the earlier wrote.
        let is_later =
            |node: usize| segment.header().arrivals[node].swap(op.number(round), AcqRel) == op.number(round);
        op.acquire_scratch(round).await;
        for (own, sibling) in Tree::new(op.size()).path_to_root(op.me()) {
            let is_left = own.start < sibling.start;
            let (left, right) = if is_left { (&own, &sibling) } else { (&sibling, &own) };
            let value = segment.slice(left.start);
            // SAFETY: the batch lies within the input, and fits a slice. Among ranks in the same call, a slice passes
            // from one to the next at a node or with a piece. Others can change only its bytes, and any are valid.
            unsafe {
                if left.len() == 1 {
                    // Two single ranks arrive before they copy, so that only one of them has to.
                    if !is_later(right.start) {
                        op.write(value, &call.input, offset, len);
                        break;
                    }
                    op.fetch(sibling.start, round).await;
                    absorb(kernel, value, &call.input, offset..offset + len, is_left);
                    continue;
                }
                if own.len() == 1 {
                    op.write(segment.slice(own.start), &call.input, offset, len);
                }
                if !is_later(right.start) {
                    break;
                }
                kernel.combine(value, segment.slice(right.start), value, len);
            }
        }
        op.publish(round, op.reserve(round, 0).await);
        if call.root.is_none_or(|root| root == op.me()) {
            op.fetch_all(round).await;
            // SAFETY: the batch lies within the output. All ranks have done their part, so the first slice is final.
            unsafe { unpack_piece(&call.output, offset, segment.slice(0), len) };
        }
        op.finish(round, batches.count);
    }
}

/// Combines a `range` of `input` into the operand in `slice`.
unsafe fn absorb(kernel: PackedKernel, slice: *mut u8, input: &Buffer, range: Range<usize>, is_left: bool) {
    let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
    for (at, len) in Pieces::of(range.len(), STAGE - STAGE % kernel.unit()).iter() {
        // SAFETY: the caller vouches for the range and the slice, and the stage holds a piece.
        unsafe {
            let (own, out) = (packed(input, range.start + at, len, stage.as_mut_ptr().cast()), slice.add(at));
            let (left, right) = if is_left { (own, out.cast_const()) } else { (out.cast_const(), own) };
            kernel.combine(left, right, out, len);
        }
    }
}
