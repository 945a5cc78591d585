//! The reductions with a predefined operation, on the packed form of the data.
//!
//! Each function needs a valid input, and a valid output where there is a result.

use std::cell::UnsafeCell;
use std::ops::Range;

use halyard_datatype::{Buffer, PackedKernel};
use halyard_pml::unpack_piece;

use super::arguments::Arguments;
use super::operation::{Operation, Pieces, due};
use super::segment::{PIECE, STRIP, Workspace};
use crate::Kind;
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

/// As an all-to-all, but each rank reduces its parts where they lie.
pub async unsafe fn scatter(op: Operation<'_>, call: &Arguments) {
    let (reducer, parts) = (Reducer::new(op, call), op.size() - 1);
    let (pieces, lead) = op.exchanged_pieces(call.output.len(), parts, 16 * reducer.kernel.unit());
    op.begin(pieces.count).await;
    // SAFETY: the input has a block for each rank, as long as the output. A part lies within each, and within its piece
    // and the workspace. In place, what a result overwrites has been published, or is this rank's own operand.
    unsafe {
        for round in 0..pieces.count {
            for round in due(round, lead, pieces.count) {
                let (offset, len) = pieces.get(round);
                let place = op.reserve_exchanged(round, parts * len).await;
                op.write_parts(place, parts, offset..offset + len, |rank| call.input_for(rank));
                op.publish(round, place);
            }
            let (offset, len) = pieces.get(round);
            op.fetch_all(round).await;
            reducer.collect_from(&call.input_for(op.me()), round, offset..offset + len, |index| {
                (parts - 1 - index) * len
            });
            reducer.reduce(offset, len);
            op.recycle(reducer.operand(usize::from(op.me() == 0), 0));
            op.finish(round, pieces.count);
        }
    }
}

/// A scan of one piece. Each rank reduces the inputs before it, in the order that recursive doubling would.
pub async unsafe fn scan(op: Operation<'_>, call: &Arguments) {
    let (reducer, len, me) = (Reducer::new(op, call), call.input.len(), op.me());
    if len == 0 {
        return;
    }
    // SAFETY: the buffers, the pieces and the workspace hold `len` bytes. In place, the input has been published before
    // the result overwrites it.
    unsafe {
        if me + 1 < op.size() {
            let place = op.reserve(0, len).await;
            op.write(place, &call.input, 0, len);
            op.publish(0, place);
        }
        for rank in 0..me {
            let piece = op.fetch(rank, 0).await;
            (*reducer.workspace).operands[rank] = piece;
        }
        (*reducer.workspace).operands[me] =
            packed(&call.input, 0, len, (&raw mut (*reducer.workspace).input).cast());
        let (ranks, order) =
            if call.profile.kind == Kind::Scan { (me + 1, Order::Scan) } else { (me, Order::Exscan) };
        match ranks {
            0 => {}
            1 if call.output.as_contiguous() == Some(reducer.operand(0, 0).cast_mut()) => {}
            1 => unpack_piece(&call.output, 0, reducer.operand(0, 0), len),
            _ => _ = reducer.reduce_first(ranks, order, 0, len),
        }
    }
}

/// How the operands of a run of ranks are bracketed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// By the [`Tree`] of all ranks.
    Tree,
    /// The right side has a power of two.
    Scan,
    /// The right side has one less than a power of two, and the left is in the order of a scan.
    Exscan,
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
        // SAFETY: the caller vouches for the range.
        unsafe {
            self.collect_from(&self.call.input, round, offset + bytes.start..offset + bytes.end, |_| {
                bytes.start
            })
        }
    }

    /// The same with these `bytes` of `own`. Given its index among the others, `start` says where a rank's piece has them.
    #[inline(always)]
    unsafe fn collect_from(
        &self,
        own: &Buffer,
        round: usize,
        bytes: Range<usize>,
        start: impl Fn(usize) -> usize,
    ) {
        // SAFETY: the caller vouches for the range. The workspace is this operation's alone, and holds a piece.
        unsafe {
            let stage = (&raw mut (*self.workspace).input).cast();
            (*self.workspace).operands[self.op.me()] = packed(own, bytes.start, bytes.len(), stage);
            for (index, rank) in self.op.others().enumerate() {
                (*self.workspace).operands[rank] = self.op.piece(rank, round).add(start(index));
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
        // SAFETY: the caller's promise.
        unsafe { self.reduce_first(self.op.size(), Order::Tree, offset, len) }
    }

    /// The same for the operands of the first `size` ranks, which are two or more.
    #[inline(always)]
    unsafe fn reduce_first(&self, size: usize, order: Order, offset: usize, len: usize) -> *mut u8 {
        let output = &self.call.output;
        // SAFETY: the caller vouches for the range, which is at most a piece.
        unsafe {
            let direct = output.as_contiguous().filter(|_| self.has_result()).map(|base| base.add(offset));
            let out = direct.unwrap_or((&raw mut (*self.workspace).output).cast());
            if size == 2 {
                self.kernel.combine(self.operand(0, 0), self.operand(1, 0), out, len);
            } else {
                for (at, len) in Pieces::of(len, STRIP - STRIP % self.kernel.unit()).iter() {
                    self.subtree(0..size, order, (at, len), 0, out.add(at));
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
        order: Order,
        strip: (usize, usize),
        depth: usize,
        out: *mut u8,
    ) -> *const u8 {
        let (middle, left_order) = match order {
            Order::Tree => (Tree::new(self.op.size()).middle(&ranks), order),
            Order::Scan => (ranks.end - (1 << (ranks.len() - 1).ilog2()), order),
            Order::Exscan => (ranks.end + 1 - (1 << ranks.len().ilog2()), Order::Scan),
        };
        // SAFETY: the strip lies within every operand and fits a temporary.
        unsafe {
            let side = |ranks: Range<usize>, order, depth: usize| match ranks.len() {
                1 => self.operand(ranks.start, strip.0),
                _ => self.subtree(
                    ranks,
                    order,
                    strip,
                    depth,
                    (&raw mut (*self.workspace).strips[depth]).cast(),
                ),
            };
            let (left, right) =
                (side(ranks.start..middle, left_order, depth), side(middle..ranks.end, order, depth + 1));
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
