//! Large reductions among ranks that share cores.
//!
//! Each rank climbs the tree from its leaf. At a node the earlier to arrive leaves its value in the pool and
//! stops, and the later combines the two and goes on. So a rank seldom waits before its part is done, and the
//! order of arrival decides who computes a node but not its bits.

use std::mem::MaybeUninit;

use halyard_datatype::{Buffer, Kernel};
use halyard_pml::unpack_piece;

use super::board::PIECE;
use super::movement::Pieces;
use super::pool::{BASIN, Pool};
use super::turn::Turn;
use crate::tree::Tree;
use crate::{Driver, Error};

/// An input with gaps is packed this many bytes at a time.
const STAGE: usize = 8 << 10;

/// One call's constants.
pub struct Climber<'a> {
    pub pool: Pool,
    pub kernel: &'a Kernel,
    pub input: Buffer,
    /// Where this rank wants the result.
    pub output: Option<Buffer>,
}

impl Climber<'_> {
    /// What goes through the pool in each round.
    pub fn batches(&self) -> Pieces {
        Pieces::of(self.input.len(), BASIN - BASIN % self.unit())
    }

    fn unit(&self) -> usize {
        self.kernel.basic().size()
    }

    /// # Safety
    /// The buffers must be valid, and equally long.
    #[inline(never)]
    pub unsafe fn run<D: Driver>(&self, turn: &mut Turn<'_, D>) -> Result<(), Error> {
        let batches = self.batches();
        for round in 0..batches.count {
            let (offset, len) = batches.get(round);
            turn.await_pool(round)?;
            // SAFETY: the batch lies within the input, and fits a basin.
            unsafe { self.climb(turn, round, offset, len)? };
            turn.post(round, 0, |_| ())?;
            if let Some(output) = &self.output {
                turn.others().try_for_each(|rank| turn.fetch(rank, round).map(drop))?;
                // SAFETY: the batch lies within the output. All have climbed, so the first basin is at rest.
                unsafe { unpack_piece(output, offset, self.pool.basin(0), len) };
            }
            turn.finish(round);
        }
        Ok(())
    }

    /// Does this rank's part for `len` bytes from `offset`. A subtree's value lies in its first rank's basin.
    unsafe fn climb<D: Driver>(
        &self,
        turn: &mut Turn<'_, D>,
        round: usize,
        offset: usize,
        len: usize,
    ) -> Result<(), Error> {
        let (pool, number) = (self.pool, turn.number(round));
        for (own, sibling) in Tree::new(turn.board.size()).climb(turn.board.me) {
            let is_left = own.start < sibling.start;
            let (left, right) = if is_left { (&own, &sibling) } else { (&sibling, &own) };
            let basin = pool.basin(left.start);
            // SAFETY: the caller vouches for the range. Among ranks in the same call, a basin passes from
            // one to the next at a node or with a post. Others can change only its bytes, and any are valid.
            unsafe {
                if left.len() == 1 {
                    // Two single ranks arrive before they copy, so that only one of them has to.
                    if !pool.arrive(right.start, number) {
                        self.deposit(turn, basin, offset, len);
                        break;
                    }
                    turn.fetch(sibling.start, round)?;
                    self.absorb(basin, is_left, offset, len);
                    continue;
                }
                if own.len() == 1 {
                    self.deposit(turn, pool.basin(own.start), offset, len);
                }
                if !pool.arrive(right.start, number) {
                    break;
                }
                self.kernel.combine_packed(basin, pool.basin(right.start), basin, len / self.unit());
            }
        }
        Ok(())
    }

    /// Copies `len` bytes of the input to `basin`.
    unsafe fn deposit<D: Driver>(&self, turn: &mut Turn<'_, D>, basin: *mut u8, offset: usize, len: usize) {
        for (at, len) in Pieces::of(len, PIECE).iter() {
            // SAFETY: the caller vouches for the range and the basin.
            unsafe { turn.piece_at(basin).pack(at, &self.input, offset + at, len) };
        }
    }

    /// Combines `len` bytes of the input with the operand in `basin`, in its place.
    unsafe fn absorb(&self, basin: *mut u8, is_left: bool, offset: usize, len: usize) {
        let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
        for (at, len) in Pieces::of(len, STAGE - STAGE % self.unit()).iter() {
            // SAFETY: the caller vouches for the range and the basin, and the stage holds a piece.
            unsafe {
                let own =
                    self.input.as_contiguous().map(|input| input.add(offset + at)).unwrap_or_else(|| {
                        self.input.pack(offset + at, stage.as_mut_ptr().cast(), len);
                        stage.as_mut_ptr().cast()
                    });
                let theirs = basin.add(at);
                let (left, right) = if is_left { (own, theirs) } else { (theirs, own) };
                self.kernel.combine_packed(left, right, theirs, len / self.unit());
            }
        }
    }
}
