//! An allgather or all-to-all of two ranks, in one pass over each tray.
//!
//! Reading a tray is mostly waiting for its lines. The tray's refill and the copy of the rank's own block
//! can go on meanwhile, which saves a fifth of the time between far cores on Zen 3.

use halyard_btl::{copy_piece, copy_side_by_side};
use halyard_datatype::Buffer;

use super::board::Board;
use super::movement::Pieces;
use super::trays::EACH;
use super::turn::Turn;
use crate::{Driver, Error};

/// Four contiguous blocks of one length. It posts the same pieces as the general way, so the other rank may take that.
pub struct Relay {
    outgoing: *mut u8,
    incoming: *mut u8,
    own: *mut u8,
    home: *mut u8,
}

impl Relay {
    /// Whether a call with so many `pieces` sends any tray round.
    #[inline(always)]
    pub fn suits(board: &Board, pieces: Pieces) -> bool {
        pieces.count > EACH && board.is_a_free_pair()
    }

    /// `None` if a block has gaps, or the rank's `own` is at `home` already.
    pub fn new(outgoing: &Buffer, incoming: &Buffer, own: &Buffer, home: &Buffer) -> Option<Self> {
        let [outgoing, incoming, own, home] = [outgoing, incoming, own, home].map(Buffer::as_contiguous);
        (own != home).then_some(Self { outgoing: outgoing?, incoming: incoming?, own: own?, home: home? })
    }

    /// # Safety
    /// The blocks must be valid, and hold the `pieces`.
    #[inline(never)]
    pub unsafe fn run<D: Driver>(&self, turn: &mut Turn<'_, D>, pieces: Pieces) -> Result<(), Error> {
        let post = |turn: &mut Turn<'_, D>, round| {
            let (offset, len) = pieces.get(round);
            // SAFETY: the piece lies within the block, and the board has `len` bytes for it.
            turn.trade(round, len, |mut piece| unsafe {
                piece.pack(0, &Buffer::bytes(self.outgoing.add(offset), len), 0, len)
            })
        };
        (0..EACH).try_for_each(|round| post(turn, round))?;
        for (round, (offset, len)) in pieces.iter().enumerate() {
            let (piece, next) = (turn.fetch(1 - turn.board.me, round)?, round + EACH);
            turn.all_have_come();
            let arrival = (piece, self.incoming.wrapping_add(offset));
            let own = (self.own.wrapping_add(offset).cast_const(), self.home.wrapping_add(offset));
            if next < pieces.count && pieces.get(next).1 == len && turn.is_tray(piece) {
                let refill = (self.outgoing.wrapping_add(pieces.get(next).0).cast_const(), piece.cast_mut());
                turn.reserve(next, 0)?;
                // SAFETY: the pieces lie within the blocks, and a tray belongs to its reader.
                unsafe { copy_side_by_side([arrival, own, refill], len) };
                turn.publish(next, piece);
            } else {
                // SAFETY: as above.
                [arrival, own].into_iter().for_each(|(from, to)| unsafe { copy_piece(from, to, len) });
                turn.keep_tray(piece, len);
                if next < pieces.count {
                    post(turn, next)?;
                }
            }
            if round + 1 < pieces.count {
                turn.finish(round);
            }
        }
        Ok(())
    }
}
