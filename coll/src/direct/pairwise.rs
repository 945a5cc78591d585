//! An all-to-all that outgrows the caches, among ranks that share cores.
//!
//! The kernel's one copy costs more than our two: it looks up every page, and reads each line of the
//! destination before it overwrites it.

use std::time::Instant;

use halyard_btl::{copy_past_caches, copy_piece};
use halyard_datatype::Buffer;

use super::board::{Board, PIECE};
use super::movement::Pieces;
use super::pool::{BASIN_PIECES, Pool};
use super::turn::Turn;
use crate::{Blocks, Driver, Error, Kind, Signature};

/// With this much in all ranks' blocks together, none is still in a cache when the call ends.
const PAST_CACHES: usize = 16 << 20;

/// What is left after each call of the cost that a way last had. So a narrow loser is soon tried again,
/// and the trials cost a few percent however much it lost by.
const FADE: f32 = 0.97;

/// Chooses between two ways for pieces to reach their readers, by what whole calls have cost.
///
/// Cached pieces are the faster if all cores share a cache, and otherwise take twice as long as streamed ones.
/// Timing single copies does not tell, since some partners share the writer's core.
#[derive(Default)]
pub struct Contest {
    /// Seconds per byte of one block, cached and streamed.
    costs: [f32; 2],
    /// The first call pays for page faults.
    is_warm: bool,
}

impl Contest {
    fn favours_streaming(&self) -> bool {
        self.costs[1] < self.costs[0]
    }

    fn record(&mut self, streamed: bool, cost: f32) {
        if std::mem::replace(&mut self.is_warm, true) {
            self.costs[usize::from(streamed)] = cost;
            self.costs[usize::from(!streamed)] *= FADE;
        }
    }
}

impl Board {
    /// The pool, if an all-to-all with such large blocks should go through it and not by messages.
    pub(super) fn pool_for_blocks(&self, block_len: usize) -> Option<Pool> {
        self.pool.filter(|_| self.size() > 2 && self.outgrows_caches(block_len))
    }

    #[inline(always)]
    pub(super) fn outgrows_caches(&self, block_len: usize) -> bool {
        block_len.saturating_mul(self.size().pow(2)) >= PAST_CACHES
    }

    /// # Safety
    /// The buffers must be valid.
    #[inline(never)]
    pub(super) unsafe fn swap_pairwise(
        &mut self,
        driver: &impl Driver,
        pool: Pool,
        send: Option<Blocks<'_>>,
        receive: Blocks<'_>,
    ) -> Result<(), Error> {
        let (me, block_len) = (self.me, receive.len_of(0));
        let signature = Signature::new(Kind::Alltoall, None, None, block_len);
        let mut streams = self.contest.favours_streaming();
        // The meeting is a turn of its own: ranks that disagree on sizes then still agree on later rounds,
        // and only a turn that leaves the pool alone may note that all have come.
        self.take_turn(driver, signature, 1, |turn| {
            if let Some(own) = send.map(|send| send.get(me)) {
                turn.board.check_own_len(own.len(), block_len)?;
                // SAFETY: both blocks have this length.
                unsafe { keep_own(&receive.get(me), &own) };
            }
            streams = follow_first_rank(turn, streams)?;
            Ok(())
        })?;
        let pieces = Pieces::of(block_len, PIECE);
        let swap = Swap { source: send.unwrap_or(receive), receive, pieces, basin: pool.basin(me), streams };
        let (rounds, start) = (steps(self.size()) * pieces.count, Instant::now());
        // SAFETY: the caller's promise.
        self.take_turn(driver, signature, rounds, |turn| unsafe { swap.run(turn, rounds) })?;
        self.contest.record(streams, start.elapsed().as_secs_f32() / block_len as f32);
        Ok(())
    }
}

/// Meets the others, and returns the first rank's `choice`.
fn follow_first_rank<D: Driver>(turn: &mut Turn<'_, D>, mut choice: bool) -> Result<bool, Error> {
    let place = turn.reserve(0, 1)?;
    // SAFETY: the board has a byte for the piece.
    unsafe { place.write(u8::from(choice)) };
    turn.publish(0, place);
    for rank in turn.others() {
        let piece = turn.fetch(rank, 0)?;
        if rank == 0 {
            // SAFETY: that rank has made the same call, and so has posted a byte.
            choice = unsafe { piece.read() } != 0;
        }
    }
    turn.all_have_come();
    Ok(choice)
}

/// One call's constants.
struct Swap<'a> {
    source: Blocks<'a>,
    receive: Blocks<'a>,
    pieces: Pieces,
    basin: *mut u8,
    streams: bool,
}

impl Swap<'_> {
    unsafe fn run<D: Driver>(&self, turn: &mut Turn<'_, D>, rounds: usize) -> Result<(), Error> {
        let (me, size, per_step) = (turn.board.me, turn.board.size(), self.pieces.count);
        let part_of =
            |round: usize| Some((partner(me, size, round / per_step)?, self.pieces.get(round % per_step)));
        turn.await_pool(0)?;
        // With half of its basin filled and half free, a rank runs longest before it needs another.
        turn.pipeline_with_lead(
            BASIN_PIECES / 2,
            rounds,
            |turn, round| {
                let Some((partner, (offset, len))) = part_of(round) else { return Ok(()) };
                let (block, place) = (self.source.get(partner), turn.reserve_in(self.basin, round)?);
                // SAFETY: the part lies within the block, and the board has `len` bytes for it.
                unsafe {
                    match block.as_contiguous() {
                        Some(base) if self.streams => copy_past_caches(base.add(offset), place, len),
                        Some(base) => copy_piece(base.add(offset), place, len),
                        None => block.pack(offset, place, len),
                    }
                }
                turn.publish(round, place);
                Ok(())
            },
            |turn, round| {
                let Some((partner, (offset, len))) = part_of(round) else { return Ok(()) };
                // SAFETY: the part lies within the block. In place, it has been posted.
                unsafe { deliver(&self.receive.get(partner), offset, turn.fetch(partner, round)?, len) };
                Ok(())
            },
        )
    }
}

/// The steps of a tournament in which each two of so many ranks meet once.
fn steps(size: usize) -> usize {
    (size - 1) | 1
}

/// Whom `rank` meets in `step`. With an odd number of ranks, one sits out.
fn partner(rank: usize, size: usize, step: usize) -> Option<usize> {
    let circle = steps(size);
    if rank == circle {
        Some(step)
    } else if rank == step {
        (circle < size).then_some(circle)
    } else {
        Some((2 * step + circle - rank) % circle)
    }
}

/// Copies a rank's `own` block to its `home`, past the caches.
///
/// # Safety
/// Both must be valid, and of one length.
pub(super) unsafe fn keep_own(home: &Buffer, own: &Buffer) {
    // SAFETY: the caller's promise.
    unsafe {
        match own.as_contiguous() {
            Some(bytes) => deliver(home, 0, bytes, own.len()),
            None => home.copy_from(own, own.len()),
        }
    }
}

/// Copies `len` packed `bytes` to their `offset` in `block`, past the caches.
///
/// # Safety
/// Both must hold the range.
pub(super) unsafe fn deliver(block: &Buffer, offset: usize, bytes: *const u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match block.as_contiguous() {
            Some(base) => copy_past_caches(bytes, base.add(offset), len),
            None => block.unpack(offset, bytes, len),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_two_ranks_meet_in_exactly_one_step() {
        for size in 2..=crate::members::MAX_CELL {
            for rank in 0..size {
                let meetings = (0..steps(size)).filter_map(|step| Some((partner(rank, size, step)?, step)));
                let mut met = vec![rank];
                for (other, step) in meetings {
                    assert_eq!(partner(other, size, step), Some(rank));
                    met.push(other);
                }
                met.sort_unstable();
                assert_eq!(met, Vec::from_iter(0..size));
            }
        }
    }

    #[test]
    fn the_contest_follows_the_cheaper_way_when_that_changes() {
        let mut contest = Contest::default();
        for (costs, cheaper) in [([1.0, 1.3], false), ([2.5, 1.3], true), ([1.0, 1.3], false)] {
            let mut call = || {
                let streams = contest.favours_streaming();
                contest.record(streams, costs[usize::from(streams)]);
                streams
            };
            let ways: Vec<_> = (0..130).map(|_| call()).skip(30).collect();
            assert!(ways.iter().filter(|&&way| way == cheaper).count() >= 88, "{costs:?}: {ways:?}");
        }
    }
}
