//! The collectives that only move data.

use halyard_datatype::Buffer;
use halyard_pml::unpack_piece;

use super::board::{Board, PIECE, UNIT};
use super::pairwise::{deliver, keep_own};
use super::relay::Relay;
use crate::{Blocks, Driver, Error, Kind, Signature};

/// How a stream of bytes is cut into one piece a round.
#[derive(Clone, Copy)]
pub struct Pieces {
    len: usize,
    step: usize,
    pub count: usize,
}

impl Pieces {
    #[inline(always)]
    pub fn of(len: usize, step: usize) -> Self {
        Self { len, step, count: if len <= step { usize::from(len > 0) } else { len.div_ceil(step) } }
    }

    /// The offset and length of one piece.
    #[inline(always)]
    pub fn get(self, index: usize) -> (usize, usize) {
        (index * self.step, self.step.min(self.len - index * self.step))
    }

    pub fn iter(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).map(move |index| self.get(index))
    }
}

impl Board {
    /// The piece for data that flows one way: small ones let the reader start sooner, and large ones save rounds.
    #[inline(always)]
    pub(super) fn piece_len(&self, len: usize) -> usize {
        if self.crowded { PIECE } else { (len / 4).next_multiple_of(UNIT).clamp(2 * UNIT, PIECE / 2) }
    }

    /// The piece where every rank both posts and reads. None is idle, so pieces are as large as can be,
    /// except that small trays leave room in a core's cache for data that would fit there.
    #[inline(always)]
    pub(super) fn traded_len(&self, len: usize) -> usize {
        if len <= 4 * PIECE && self.is_a_free_pair() { PIECE / 4 } else { PIECE }
    }

    /// Whether there are two ranks, with a core each.
    #[inline(always)]
    pub(super) fn is_a_free_pair(&self) -> bool {
        self.size() == 2 && !self.crowded
    }

    #[inline(always)]
    pub(crate) fn barrier(&mut self, driver: &impl Driver) -> Result<(), Error> {
        self.meet(driver, Signature::new(Kind::Barrier, None, None, 0))
    }

    /// Waits until every rank has come with the same `signature`.
    #[inline(always)]
    pub(super) fn meet(&mut self, driver: &impl Driver, signature: Signature) -> Result<(), Error> {
        self.take_turn(driver, signature, 1, |turn| {
            turn.post(0, 0, |_| ())?;
            turn.others().try_for_each(|rank| turn.fetch(rank, 0).map(drop))?;
            turn.all_have_come();
            Ok(())
        })
    }

    /// # Safety
    /// `data` must be valid.
    #[inline(always)]
    pub(super) unsafe fn bcast(
        &mut self,
        driver: &impl Driver,
        data: &Buffer,
        root: usize,
    ) -> Result<(), Error> {
        let pieces = Pieces::of(data.len(), self.piece_len(data.len()));
        // A root that waits for room gives up its core, and so does each reader that then waits for it.
        let pool = self.pool.filter(|_| data.len() > Self::units(self.size()) * UNIT);
        self.take_turn(
            driver,
            Signature::new(Kind::Bcast, Some(root), None, data.len()),
            pieces.count,
            |turn| {
                if pool.is_some() && turn.board.me == root {
                    turn.await_pool(0)?;
                }
                for round in 0..pieces.count {
                    let (offset, len) = pieces.get(round);
                    // SAFETY: the piece lies within `data`, and the board has `len` bytes for it.
                    unsafe {
                        if turn.board.me == root {
                            let place = match pool {
                                Some(pool) => turn.reserve_in(pool.basin(root), round)?,
                                None => turn.reserve(round, len)?,
                            };
                            turn.piece_at(place).pack(0, data, offset, len);
                            turn.publish(round, place);
                        } else {
                            unpack_piece(data, offset, turn.fetch(root, round)?, len);
                        }
                    }
                    if round + 1 < pieces.count {
                        turn.finish(round);
                    }
                }
                Ok(())
            },
        )
    }

    /// Ends a collective that spans cells: passes on the `speaker`'s result, or this rank's failure.
    ///
    /// # Safety
    /// `result` must be valid.
    pub(crate) unsafe fn conclude(
        &mut self,
        driver: &impl Driver,
        so_far: Result<(), Error>,
        result: Option<&Buffer>,
        speaker: usize,
    ) -> Result<(), Error> {
        match (so_far, result) {
            // SAFETY: the caller's promise.
            (Ok(()), Some(data)) => unsafe { self.bcast(driver, data, speaker) },
            (Ok(()), None) => self.barrier(driver),
            (failure, _) => {
                self.take_turn(driver, Signature::new(Kind::Bcast, None, None, 0), 1, |_| failure)
            }
        }
    }

    pub(super) fn check_own_len(&self, sent: usize, expected: usize) -> Result<(), Error> {
        if sent == expected { Ok(()) } else { Err(Error::Length { rank: self.me, sent, expected }) }
    }

    /// # Safety
    /// The buffers must be valid.
    #[inline(always)]
    pub(super) unsafe fn allgather(
        &mut self,
        driver: &impl Driver,
        own: Option<&Buffer>,
        all: Blocks<'_>,
    ) -> Result<(), Error> {
        let home = all.get(self.me);
        let (source, pieces) = (own.unwrap_or(&home), Pieces::of(home.len(), self.traded_len(home.len())));
        self.take_turn(
            driver,
            Signature::new(Kind::Allgather, None, None, home.len()),
            pieces.count,
            |turn| {
                turn.board.check_own_len(source.len(), home.len())?;
                if Relay::suits(turn.board, pieces)
                    && let Some(relay) = Relay::new(source, &all.get(1 - turn.board.me), source, &home)
                {
                    // SAFETY: the caller's promise, and every block has this length.
                    return unsafe { relay.run(turn, pieces) };
                }
                // SAFETY: a piece lies within every block, and the board has `len` bytes for it.
                turn.pipeline(
                    pieces.count,
                    |turn, round| unsafe {
                        let (offset, len) = pieces.get(round);
                        turn.trade(round, len, |mut piece| {
                            piece.pack(0, source, offset, len);
                            if own.is_some_and(|own| own.as_contiguous().is_none()) {
                                home.unpack(offset, piece.place, len);
                            }
                        })?;
                        let own = own.and_then(Buffer::as_contiguous);
                        if let Some(own) = own.filter(|&own| Some(own) != home.as_contiguous()) {
                            home.unpack(offset, own.add(offset), len);
                        }
                        Ok(())
                    },
                    |turn, round| {
                        let (offset, len) = pieces.get(round);
                        for rank in turn.others() {
                            let piece = turn.fetch(rank, round)?;
                            // SAFETY: as above.
                            unsafe { unpack_piece(&all.get(rank), offset, piece, len) };
                            turn.keep_tray(piece, len);
                        }
                        turn.all_have_come();
                        Ok(())
                    },
                )
            },
        )
    }

    /// A piece holds a part of each block that goes to another rank, the next rank's first.
    ///
    /// # Safety
    /// The buffers must be valid.
    #[inline(always)]
    pub(super) unsafe fn alltoall(
        &mut self,
        driver: &impl Driver,
        send: Option<Blocks<'_>>,
        receive: Blocks<'_>,
    ) -> Result<(), Error> {
        let (me, others, block_len) = (self.me, self.size() - 1, receive.len_of(0));
        let whole = self.traded_len(block_len);
        let pieces =
            Pieces::of(block_len, if block_len * others <= whole { whole } else { (whole / others) & !63 });
        let (source, streams) = (send.unwrap_or(receive), self.outgrows_caches(block_len));
        self.take_turn(driver, Signature::new(Kind::Alltoall, None, None, block_len), pieces.count, |turn| {
            turn.board.check_own_len(source.len_of(me), block_len)?;
            if Relay::suits(turn.board, pieces)
                && !streams
                && let Some(relay) =
                    Relay::new(&source.get(1 - me), &receive.get(1 - me), &source.get(me), &receive.get(me))
            {
                // SAFETY: the caller's promise, and every block has this length.
                return unsafe { relay.run(turn, pieces) };
            }
            turn.pipeline(
                pieces.count,
                |turn, round| {
                    let ((offset, len), ranks) = (pieces.get(round), turn.others());
                    turn.trade(round, others * len, |mut piece| {
                        for (index, rank) in ranks.enumerate() {
                            // SAFETY: the part lies within the block, and the piece has room for all parts.
                            unsafe { piece.pack(index * len, &source.get(rank), offset, len) };
                        }
                    })?;
                    if let Some(send) = send.filter(|_| round == 0) {
                        // SAFETY: both blocks have this length.
                        unsafe {
                            if streams {
                                keep_own(&receive.get(me), &send.get(me))
                            } else {
                                receive.get(me).copy_from(&send.get(me), block_len)
                            }
                        };
                    }
                    Ok(())
                },
                |turn, round| {
                    let (offset, len) = pieces.get(round);
                    for (index, rank) in turn.others().enumerate() {
                        let part = turn.fetch(rank, round)?.wrapping_add((others - 1 - index) * len);
                        // SAFETY: as for packing. In place, this part of the block has been posted.
                        unsafe {
                            (if streams { deliver } else { unpack_piece })(
                                &receive.get(rank),
                                offset,
                                part,
                                len,
                            )
                        };
                        turn.keep_tray(part, len);
                    }
                    turn.all_have_come();
                    Ok(())
                },
            )
        })
    }
}
