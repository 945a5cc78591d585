//! Reduce and allreduce with a predefined operation, on the packed form of the data.

use std::ops::Range;

use halyard_datatype::{Buffer, Kernel};
use halyard_pml::unpack_piece;

use super::board::{Board, PIECE};
use super::climb::Climber;
use super::movement::Pieces;
use super::turn::{Piece, Turn};
use crate::data::share;
use crate::members::MAX_CELL;
use crate::tree::Tree;
use crate::{Driver, Error, Kind, Operator, Reduction, Signature};

/// The tree is evaluated on this many bytes at a time, so that its temporaries stay in the nearest cache.
const STRIP: usize = 2 << 10;

/// Reading this many more bytes than a split would costs as much as the split's second round,
/// with a core for each rank and without.
const ROUND_IN_BYTES: [usize; 2] = [4 << 10, 48 << 10];

/// Past this surplus a reduce takes the pool, although successive calls then no longer overlap.
const OVERLAP_IN_BYTES: usize = 512 << 10;

/// A split reduction handles this many pieces at a time. They and their results must fit in a ring.
const BATCH: usize = 4;

/// A rank's private memory for reductions. Only what is used is ever touched.
#[repr(C, align(64))]
pub struct Workspace {
    /// The address of each rank's operand.
    operands: [usize; MAX_CELL],
    /// One strip for each level of the tree.
    strips: [[u8; STRIP]; MAX_CELL.ilog2() as usize + 1],
    /// The packed form of an input and an output with gaps.
    input: [u8; PIECE],
    output: [u8; PIECE],
}

/// One call's constants.
struct Reducer<'a> {
    kernel: &'a Kernel,
    /// The size of one packed value.
    unit: usize,
    input: Buffer,
    output: Buffer,
    root: Option<usize>,
    workspace: *mut Workspace,
}

impl Board {
    /// Leaves the result with `root`, or with everybody.
    ///
    /// # Safety
    /// The input must be valid, and the output too where there is a result.
    #[inline(always)]
    pub(crate) unsafe fn reduce(
        &mut self,
        driver: &impl Driver,
        reduction: &Reduction<'_>,
        root: Option<usize>,
    ) -> Result<(), Error> {
        let Operator::Predefined(_, kernel) = reduction.operator else {
            unreachable!("user operations take a schedule")
        };
        let (input, output) = (Buffer::from(reduction.input), reduction.input.at(reduction.output).into());
        let (len, unit) = (input.len(), kernel.basic().size());
        let step = if root.is_some() { self.piece_len(len) } else { self.traded_len(len) };
        let pieces = Pieces::of(len, if len <= step { step } else { step - step % unit });
        let surplus = (self.size() - 2).saturating_mul(len);
        // A root that shares its core gains nothing from helpers.
        let splits = surplus > ROUND_IN_BYTES[usize::from(self.crowded)]
            && !(root.is_some() && (self.crowded || self.size() == 3));
        let kind = if root.is_some() { Kind::Reduce } else { Kind::Allreduce };
        let signature = Signature::new(kind, root, Some(reduction.operator), len);
        if let Some(pool) = self.pool.filter(|_| splits || surplus > OVERLAP_IN_BYTES) {
            let output = root.is_none_or(|root| root == self.me).then_some(output);
            let climber = Climber { pool, kernel, input, output };
            // SAFETY: the caller's promise.
            return self
                .take_turn(driver, signature, climber.batches().count, |turn| unsafe { climber.run(turn) });
        }
        let reducer = Reducer { kernel, unit, input, output, root, workspace: self.workspace.as_mut_ptr() };
        // SAFETY: the caller's promise.
        self.take_turn(driver, signature, pieces.count << usize::from(splits), |turn| unsafe {
            if splits { reducer.split(turn, pieces) } else { reducer.whole(turn, pieces) }
        })
    }
}

impl Reducer<'_> {
    /// Whoever wants the result reads every rank's input. That takes one round a piece, so a small
    /// allreduce needs each rank to run only once.
    #[inline(always)]
    unsafe fn whole<D: Driver>(&self, turn: &mut Turn<'_, D>, pieces: Pieces) -> Result<(), Error> {
        let (posts, reads) =
            self.root.map_or((true, true), |root| (root != turn.board.me, root == turn.board.me));
        turn.pipeline(
            pieces.count,
            |turn, round| {
                let (offset, len) = pieces.get(round);
                // SAFETY: the piece lies within the input, and the board has `len` bytes for it.
                let fill = |mut piece: Piece<'_>| unsafe { piece.pack(0, &self.input, offset, len) };
                if posts && reads {
                    turn.trade(round, len, fill)?;
                } else if posts {
                    turn.post(round, len, fill)?;
                }
                Ok(())
            },
            // SAFETY: the piece lies within both buffers and fits the workspace.
            |turn, round| unsafe {
                let (offset, len) = pieces.get(round);
                if reads {
                    self.collect(turn, round, offset, 0..len)?;
                    self.deliver(turn.board.size(), offset, len, true);
                    if turn.board.size() == 2 {
                        turn.keep_tray(self.operand(1 - turn.board.me, 0), len);
                    }
                }
                Ok(())
            },
        )
    }

    /// Each rank reduces its share of a piece and posts that, so all read about twice the array.
    #[inline(never)]
    unsafe fn split<D: Driver>(&self, turn: &mut Turn<'_, D>, pieces: Pieces) -> Result<(), Error> {
        let (me, size, grain) = (turn.board.me, turn.board.size(), 16 * self.unit);
        let reads = self.root.is_none_or(|root| root == me);
        let share_of = |rank: usize, len: usize| {
            let grains = share(len.div_ceil(grain), size, rank..rank + 1);
            len.min(grains.start * grain)..len.min(grains.end * grain)
        };
        for first in (0..pieces.count).step_by(BATCH) {
            let count = BATCH.min(pieces.count - first);
            // Each piece with the round of its inputs; its results follow `count` rounds later.
            let batch = || (0..count).map(|index| (pieces.get(first + index), 2 * first + index));
            // SAFETY: every share lies within its piece, and that within both buffers.
            unsafe {
                for ((offset, len), round) in batch() {
                    let own = share_of(me, len);
                    turn.post(round, len, |mut piece| {
                        piece.pack(0, &self.input, offset, own.start);
                        piece.pack(own.end, &self.input, offset + own.end, len - own.end);
                    })?;
                }
                for ((offset, len), round) in batch() {
                    let own = share_of(me, len);
                    self.collect(turn, round, offset, own.clone())?;
                    // One copy takes lines from their readers faster than the kernel's stores would.
                    let result = self.deliver(size, offset + own.start, own.len(), reads);
                    turn.post(round + count, own.len(), |mut piece| {
                        piece.pack(0, &Buffer::bytes(result.cast_mut(), own.len()), 0, own.len())
                    })?;
                }
                for ((offset, len), round) in batch().filter(|_| reads) {
                    for rank in turn.others() {
                        let theirs = share_of(rank, len);
                        unpack_piece(
                            &self.output,
                            offset + theirs.start,
                            turn.fetch(rank, round + count)?,
                            theirs.len(),
                        );
                    }
                }
            }
            turn.finish(2 * (first + count) - 1);
        }
        Ok(())
    }

    /// Finds every rank's operand: these `bytes` of the piece at `offset`.
    #[inline(always)]
    unsafe fn collect<D: Driver>(
        &self,
        turn: &mut Turn<'_, D>,
        round: usize,
        offset: usize,
        bytes: Range<usize>,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the range. The workspace is this rank's alone, and holds a piece.
        unsafe {
            let own = self.input.as_contiguous().map(|input| input.add(offset + bytes.start)).unwrap_or_else(
                || {
                    let staged = (&raw mut (*self.workspace).input).cast();
                    self.input.pack(offset + bytes.start, staged, bytes.len());
                    staged
                },
            );
            (*self.workspace).operands[turn.board.me] = own.expose_provenance();
            for rank in turn.others() {
                (*self.workspace).operands[rank] =
                    turn.fetch(rank, round)?.add(bytes.start).expose_provenance();
            }
        }
        turn.all_have_come();
        Ok(())
    }

    #[inline(always)]
    unsafe fn operand(&self, rank: usize, offset: usize) -> *const u8 {
        // SAFETY: the caller has collected the operands.
        std::ptr::with_exposed_provenance(unsafe { (*self.workspace).operands[rank] } + offset)
    }

    /// Reduces the collected operands, into the output at `offset` if this rank `keeps` the result.
    /// Returns where its packed form is.
    #[inline(always)]
    unsafe fn deliver(&self, size: usize, offset: usize, len: usize, keeps: bool) -> *const u8 {
        // SAFETY: the caller vouches for the range, which is at most a piece.
        unsafe {
            let direct = self.output.as_contiguous().filter(|_| keeps).map(|output| output.add(offset));
            let out = direct.unwrap_or((&raw mut (*self.workspace).output).cast());
            self.evaluate(size, len, out);
            if keeps && direct.is_none() {
                self.output.unpack(offset, out, len);
            }
            out
        }
    }

    /// Reduces `len` bytes of the collected operands into `out`, which may be this rank's own.
    #[inline(always)]
    unsafe fn evaluate(&self, size: usize, len: usize, out: *mut u8) {
        // SAFETY: every operand and `out` hold `len` bytes.
        unsafe {
            if size == 2 {
                return self.kernel.combine_packed(
                    self.operand(0, 0),
                    self.operand(1, 0),
                    out,
                    len / self.unit,
                );
            }
            for (offset, len) in Pieces::of(len, STRIP - STRIP % self.unit).iter() {
                self.subtree(Tree::new(size), 0..size, (offset, len / self.unit), 0, out.add(offset));
            }
        }
    }

    /// Returns where a strip's value over `ranks` is: in `out`, unless it is one rank's. Temporaries
    /// from `depth` on are free.
    unsafe fn subtree(
        &self,
        tree: Tree,
        ranks: Range<usize>,
        strip: (usize, usize),
        depth: usize,
        out: *mut u8,
    ) -> *const u8 {
        let (offset, values) = strip;
        // SAFETY: the strip lies within every operand and fits a temporary.
        unsafe {
            let middle = tree.middle(&ranks);
            let side = |ranks: Range<usize>, depth: usize| match ranks.len() {
                1 => self.operand(ranks.start, offset),
                _ => {
                    self.subtree(tree, ranks, strip, depth, (&raw mut (*self.workspace).strips[depth]).cast())
                }
            };
            self.kernel.combine_packed(
                side(ranks.start..middle, depth),
                side(middle..ranks.end, depth + 1),
                out,
                values,
            );
        }
        out
    }
}
