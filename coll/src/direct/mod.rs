//! Blocking collectives straight through shared memory, among the ranks of one cell.
//!
//! | Module | Job |
//! |---|---|
//! | `board` | The shared memory, where each rank posts pieces for the others to read |
//! | `turn` | One collective's use of it: posting, waiting and giving up |
//! | `movement`, `reduction` | The algorithms |
//! | `trays`, `relay` | Rooms for pieces that two ranks pass back and forth, and a swap in one pass over them |
//! | `pool` | More memory for large data, where ranks outnumber cores |
//! | `climb`, `pairwise` | The reductions and the all-to-all that use it |

mod board;
mod climb;
mod movement;
mod pairwise;
mod pool;
mod reduction;
mod relay;
mod trays;
mod turn;

use std::sync::Arc;

pub(crate) use board::Board;
use halyard_btl::{SharedHandle, SharedMemory};
use halyard_datatype::{Buffer, Datatype, Kernel, Op, Predefined};

use crate::members::Team;
use crate::plan::Planner;
use crate::{Array, Call, Collective, Driver, Error, Kind, Members, Operator, Reduction, Signature};

/// From this size on, a message may take one copy where the board takes two.
const LARGE_BLOCK: usize = 256 << 10;
/// From this size on, a message's trays save more than the meeting before it costs.
const LONG_BROADCAST: usize = 32 << 10;
/// The length in the signature of a rank whose block of an allgather is shorter than the room for it.
const SHORT_BLOCK: usize = isize::MAX as usize;

/// What either of two ranks would send by messages. They can differ, as when one runs under Valgrind.
#[derive(Clone, Copy, Default)]
struct ByMessages {
    trades: bool,
    broadcasts: bool,
}

impl Board {
    /// The signature of `call`, if its blocks are large and each has one reader, or do not fill their room.
    #[inline(always)]
    fn better_by_messages(&self, call: &Call<'_>) -> Option<Signature> {
        let (root, len) = match call.collective {
            Collective::Allgather { own: Some(own), all } if own.len() < all.regular_len()? => {
                return Some(Signature::new(call.kind, None, None, SHORT_BLOCK));
            }
            Collective::Alltoall { receive, .. } => (None, receive.regular_len()?),
            Collective::Allgather { all, .. } if self.size() == 2 => (None, all.regular_len()?),
            Collective::Bcast { data, root } if self.size() == 2 => (Some(root), data.len()),
            _ => return None,
        };
        let is_better = match root {
            _ if len < LONG_BROADCAST => false,
            _ if !self.is_a_free_pair() => len >= LARGE_BLOCK,
            Some(_) => self.by_messages.broadcasts,
            None => self.by_messages.trades && len >= LARGE_BLOCK,
        };
        is_better.then(|| Signature::new(call.kind, root, None, len))
    }

    /// Runs `call`, if it is one that goes direct. Ranks meet here even if its size then sends it by
    /// messages, so those that disagree on sizes find out.
    ///
    /// # Safety
    /// The call's buffers must be valid, and the board's cell the whole communicator.
    #[inline(always)]
    pub unsafe fn run(&mut self, driver: &impl Driver, call: &Call<'_>) -> Option<Result<(), Error>> {
        // SAFETY: the caller's promise.
        match unsafe { self.attempt(driver, call) }? {
            // Only messages let blocks differ in length. Every rank reads every signature, so all turn to them.
            Err(Error::Length { sent: SHORT_BLOCK, .. } | Error::Length { expected: SHORT_BLOCK, .. }) => {
                None
            }
            result => Some(result),
        }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn attempt(&mut self, driver: &impl Driver, call: &Call<'_>) -> Option<Result<(), Error>> {
        use Collective::*;
        let is_predefined =
            |reduction: &Reduction<'_>| matches!(reduction.operator, Operator::Predefined(..));
        if let Some(signature) = self.better_by_messages(call) {
            if let Alltoall { send, receive } = call.collective
                && let Some(pool) = self.pool_for_blocks(receive.len_of(0))
            {
                // SAFETY: the caller's promise.
                return Some(unsafe { self.swap_pairwise(driver, pool, send, receive) });
            }
            return self.meet(driver, signature).err().map(Err);
        }
        // SAFETY: the caller's promise.
        Some(unsafe {
            match call.collective {
                Barrier => self.barrier(driver),
                Bcast { data, root } => self.bcast(driver, data, root),
                Allgather { own, all } if all.regular_len().is_some() => self.allgather(driver, own, all),
                Alltoall { send, receive } if receive.regular_len().is_some() => {
                    self.alltoall(driver, send, receive)
                }
                Reduce(reduction, root) if is_predefined(reduction) => {
                    self.reduce(driver, reduction, Some(root))
                }
                Allreduce(reduction) if is_predefined(reduction) => self.reduce(driver, reduction, None),
                Withdrawn { has_user_operation: false } if call.kind == Kind::Reduce => {
                    self.take_turn(driver, Signature::new(call.kind, None, None, 0), 1, |_| {
                        Err(Error::Withdrawn)
                    })
                }
                _ => return None,
            }
        })
    }
}

/// Gives every rank of `cell` a board, or none of them. `execute` plans and runs one schedule.
pub(crate) fn set_up(
    cell: Team<'_>,
    members: &dyn Members,
    driver: &impl Driver,
    execute: impl Fn(&dyn Fn(Planner<'_>)) -> Result<(), Error>,
) -> Result<Option<Box<Board>>, Error> {
    let config = driver.config();
    let permit =
        Some(Arc::clone(&config.boards)).filter(|boards| Arc::strong_count(boards) <= config.max_boards + 1);
    let created = permit
        .as_ref()
        .filter(|_| cell.me == 0)
        .and_then(|_| SharedMemory::create(Board::len(cell.size, config.crowded)).ok());
    let mut handle = created.as_ref().map(SharedMemory::handle).unwrap_or_default();
    // SAFETY: any bytes are a handle, and this one outlives the schedule.
    let bytes = unsafe { Buffer::bytes((&raw mut handle).cast(), size_of::<SharedHandle>()) };
    execute(&|mut planner| planner.bcast_in(cell, &bytes, 0))?;
    if handle == SharedHandle::default() {
        return Ok(None);
    }
    let board = permit.and_then(|permit| {
        let memory = created.or_else(|| SharedMemory::attach(&handle).ok())?;
        Board::new(memory, permit, cell, members, !config.crowded)
    });

    let mut votes =
        [board.is_none(), config.crowded, driver.trades_by_messages(), driver.broadcasts_by_messages()]
            .map(u8::from);
    let datatype = Datatype::predefined(Predefined::Byte);
    let kernel = Kernel::find(Op::Bor, &datatype).expect("bytes have a bitwise or");
    let input = Array { base: votes.as_mut_ptr(), count: votes.len(), datatype: &datatype };
    let any = Reduction { input, output: input.base, operator: Operator::Predefined(Op::Bor, &kernel) };
    let voted = execute(&|mut planner| planner.allreduce_in(cell, &any));
    let [any_refused, any_crowded, trades, broadcasts] = votes.map(|vote| vote != 0);
    match (voted, board) {
        (Err(error), Some(board)) => {
            // Others may have seen the vote pass.
            board.leave(driver, &error);
            Err(error)
        }
        (Ok(()), Some(mut board)) if !any_refused => {
            board.open(any_crowded, ByMessages { trades, broadcasts });
            Ok(Some(board))
        }
        (voted, _) => voted.map(|()| None),
    }
}
