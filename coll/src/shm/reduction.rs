//! Reduce and allreduce with a predefined operation, on the packed form of the data.
//!
//! Each function needs a valid input, and a valid output where there is a result.

use std::cell::UnsafeCell;
use std::ops::Range;

use halyard_datatype::{Buffer, PackedKernel};
use halyard_pml::unpack_piece;

use super::arguments::Arguments;
use super::operation::{Operation, Pieces, due};
use super::segment::{PIECE, STRIP, Workspace};
use crate::data::share;
use crate::tree::Tree;

/// A split reduction handles this many pieces at a time. They and their results must fit in a ring.
const BATCH: usize = 4;

/// Whoever wants the result fetches every rank's input. That takes one round a piece, so a small allreduce
/// needs each rank to run only once.
pub async unsafe fn flat(op: Operation<'_>, call: &Arguments) {
    let reducer = Reducer::new(op, call);
    let pieces = reducer.pieces();
    op.begin(pieces.count).await;
    for round in 0..pieces.count {
        for round in due(round, op.lead(), pieces.count).filter(|_| call.root != Some(op.me())) {
            let (offset, len) = pieces.get(round);
            let place = match call.root {
                Some(_) => op.reserve(round, len).await,
                None => op.reserve_exchanged(round, len).await,
            };
            // SAFETY: the piece lies within the input, and `len` bytes are reserved.
            unsafe { op.write(place, &call.input, offset, len) };
            op.publish(round, place);
        }
        if reducer.has_result() {
            let (offset, len) = pieces.get(round);
            op.fetch_all(round).await;
            // SAFETY: the piece lies within both buffers.
            unsafe {
                reducer.collect(round, offset, 0..len);
                reducer.reduce(offset, len);
                op.recycle(reducer.operand(usize::from(op.me() == 0), 0));
            }
        }
        op.finish(round, pieces.count);
    }
}

/// Each rank reduces its share of a piece and publishes that, so all read about twice the array.
pub async unsafe fn split(op: Operation<'_>, call: &Arguments) {
    let reducer = Reducer::new(op, call);
    let (pieces, grain) = (reducer.pieces(), 16 * reducer.kernel.unit());
    let share_of = |rank: usize, len: usize| {
        let grains = share(len.div_ceil(grain), op.size(), rank..rank + 1);
        len.min(grains.start * grain)..len.min(grains.end * grain)
    };
    op.begin(2 * pieces.count).await;
    for first in (0..pieces.count).step_by(BATCH) {
        let count = BATCH.min(pieces.count - first);
        // Each piece with the round of its inputs; its results follow `count` rounds later.
        let batch = || (0..count).map(|index| (pieces.get(first + index), 2 * first + index));
        // SAFETY: every share lies within its piece, and that within both buffers.
        unsafe {
            for ((offset, len), round) in batch() {
                let (own, place) = (share_of(op.me(), len), op.reserve(round, len).await);
                op.write(place, &call.input, offset, own.start);
                op.write(place.add(own.end), &call.input, offset + own.end, len - own.end);
                op.publish(round, place);
            }
            for ((offset, len), round) in batch() {
                let own = share_of(op.me(), len);
                op.fetch_all(round).await;
                reducer.collect(round, offset, own.clone());
                // One copy takes lines from their readers faster than the kernel's stores would.
                let result = Buffer::bytes(reducer.reduce(offset + own.start, own.len()), own.len());
                let place = op.reserve(round + count, own.len()).await;
                op.write(place, &result, 0, own.len());
                op.publish(round + count, place);
            }
            for ((offset, len), round) in batch().filter(|_| reducer.has_result()) {
                for rank in op.others() {
                    let (theirs, piece) = (share_of(rank, len), op.fetch(rank, round + count).await);
                    unpack_piece(&call.output, offset + theirs.start, piece, theirs.len());
                }
            }
        }
        op.finish(2 * (first + count) - 1, 2 * pieces.count);
    }
}

/// Evaluates the whole tree on one piece at a time.
struct Reducer<'a> {
    op: Operation<'a>,
    call: &'a Arguments,
    kernel: PackedKernel,
    workspace: *mut Workspace,
}

impl<'a> Reducer<'a> {
    #[inline]
    fn new(op: Operation<'a>, call: &'a Arguments) -> Self {
        let kernel = call.kernel.expect("a reduction has a kernel");
        let workspace = UnsafeCell::raw_get(op.segment.workspace.as_ptr());
        Self { op, call, kernel, workspace }
    }

    #[inline]
    fn has_result(&self) -> bool {
        self.call.root.is_none_or(|root| root == self.op.me())
    }

    #[inline]
    fn pieces(&self) -> Pieces {
        let len = self.call.input.len();
        let step = if self.call.root.is_some() { self.op.one_way_piece(len) } else { PIECE };
        Pieces::of(len, if len <= step { step } else { step - step % self.kernel.unit() })
    }

    /// Notes every rank's operand: these `bytes` of the fetched piece at `offset`.
    #[inline(always)]
    unsafe fn collect(&self, round: usize, offset: usize, bytes: Range<usize>) {
        // SAFETY: the caller vouches for the range. The workspace is this operation's alone, and holds a piece.
        unsafe {
            let stage = (&raw mut (*self.workspace).input).cast();
            (*self.workspace).operands[self.op.me()] =
                packed(&self.call.input, offset + bytes.start, bytes.len(), stage);
            for rank in self.op.others() {
                (*self.workspace).operands[rank] = self.op.piece(rank, round).add(bytes.start);
            }
        }
        self.op.all_have_come();
    }

    #[inline]
    unsafe fn operand(&self, rank: usize, offset: usize) -> *const u8 {
        // SAFETY: the caller has collected the operands.
        unsafe { (*self.workspace).operands[rank].add(offset) }
    }

    /// Reduces `len` bytes of the collected operands, into the output at `offset` if this rank has one.
    /// Returns where the packed result is.
    #[inline(always)]
    unsafe fn reduce(&self, offset: usize, len: usize) -> *mut u8 {
        let (size, output) = (self.op.size(), &self.call.output);
        // SAFETY: the caller vouches for the range, which is at most a piece.
        unsafe {
            let direct = output.as_contiguous().filter(|_| self.has_result()).map(|base| base.add(offset));
            let out = direct.unwrap_or((&raw mut (*self.workspace).output).cast());
            if size == 2 {
                self.kernel.combine(self.operand(0, 0), self.operand(1, 0), out, len);
            } else {
                for (at, len) in Pieces::of(len, STRIP - STRIP % self.kernel.unit()).iter() {
                    self.subtree(0..size, (at, len), 0, out.add(at));
                }
            }
            if self.has_result() && direct.is_none() {
                output.unpack(offset, out, len);
            }
            out
        }
    }

    /// Reduces a strip, which is an offset and a length, over two `ranks` or more into `out`.
    /// The temporaries from `depth` on are free.
    unsafe fn subtree(
        &self,
        ranks: Range<usize>,
        strip: (usize, usize),
        depth: usize,
        out: *mut u8,
    ) -> *const u8 {
        let middle = Tree::new(self.op.size()).middle(&ranks);
        // SAFETY: the strip lies within every operand and fits a temporary.
        unsafe {
            let side = |ranks: Range<usize>, depth: usize| match ranks.len() {
                1 => self.operand(ranks.start, strip.0),
                _ => self.subtree(ranks, strip, depth, (&raw mut (*self.workspace).strips[depth]).cast()),
            };
            let (left, right) = (side(ranks.start..middle, depth), side(middle..ranks.end, depth + 1));
            self.kernel.combine(left, right, out, strip.1);
        }
        out
    }
}

/// Where `len` packed bytes of `data` are, from `offset`: in place, or in `stage` if `data` has gaps.
///
/// # Safety
/// Both must hold the range.
#[inline]
pub unsafe fn packed(data: &Buffer, offset: usize, len: usize, stage: *mut u8) -> *const u8 {
    // SAFETY: the caller's promise.
    unsafe {
        data.as_contiguous().map(|base| base.add(offset)).unwrap_or_else(|| {
            data.pack(offset, stage, len);
            stage
        })
    }
}
