//! The collectives that only move data.

use halyard_datatype::Buffer;
use halyard_pml::unpack_piece;

use super::board::{Board, PIECE, UNIT};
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
    /// The piece for data that flows one way: small ones let the reader start sooner, and large ones save
    /// rounds. Where every rank both posts and reads, none is idle, and pieces are as large as can be.
    #[inline(always)]
    pub(super) fn piece_len(&self, len: usize) -> usize {
        if self.crowded { PIECE } else { (len / 4).next_multiple_of(UNIT).clamp(2 * UNIT, PIECE / 2) }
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
        let rounds = result.map_or(1, |data| Pieces::of(data.len(), self.piece_len(data.len())).count);
        match (so_far, result) {
            // SAFETY: the caller's promise.
            (Ok(()), Some(data)) => unsafe { self.bcast(driver, data, speaker) },
            (Ok(()), None) => self.barrier(driver),
            (failure, _) => {
                self.take_turn(driver, Signature::new(Kind::Bcast, None, None, 0), rounds, |_| failure)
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
        let (source, pieces) = (own.unwrap_or(&home), Pieces::of(home.len(), PIECE));
        self.take_turn(
            driver,
            Signature::new(Kind::Allgather, None, None, home.len()),
            pieces.count,
            |turn| {
                turn.board.check_own_len(source.len(), home.len())?;
                // SAFETY: a piece lies within every block, and the board has `len` bytes for it.
                turn.pipeline(
                    pieces.count,
                    |turn, round| unsafe {
                        let (offset, len) = pieces.get(round);
                        let place = turn.post(round, len, |mut piece| piece.pack(0, source, offset, len))?;
                        match own.map(Buffer::as_contiguous) {
                            Some(Some(own)) if Some(own) == home.as_contiguous() => {}
                            Some(own) => home.unpack(offset, own.map_or(place, |own| own.add(offset)), len),
                            None => {}
                        }
                        Ok(())
                    },
                    |turn, round| {
                        let (offset, len) = pieces.get(round);
                        for rank in turn.others() {
                            // SAFETY: as above.
                            unsafe { unpack_piece(&all.get(rank), offset, turn.fetch(rank, round)?, len) };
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
        let pieces =
            Pieces::of(block_len, if block_len * others <= PIECE { PIECE } else { (PIECE / others) & !63 });
        let source = send.unwrap_or(receive);
        self.take_turn(driver, Signature::new(Kind::Alltoall, None, None, block_len), pieces.count, |turn| {
            turn.board.check_own_len(source.len_of(me), block_len)?;
            turn.pipeline(
                pieces.count,
                |turn, round| {
                    let ((offset, len), ranks) = (pieces.get(round), turn.others());
                    turn.post(round, others * len, |mut piece| {
                        for (index, rank) in ranks.enumerate() {
                            // SAFETY: the part lies within the block, and the piece has room for all parts.
                            unsafe { piece.pack(index * len, &source.get(rank), offset, len) };
                        }
                    })?;
                    if let Some(send) = send.filter(|_| round == 0) {
                        // SAFETY: both blocks have this length.
                        unsafe { receive.get(me).copy_from(&send.get(me), block_len) };
                    }
                    Ok(())
                },
                |turn, round| {
                    let (offset, len) = pieces.get(round);
                    for (index, rank) in turn.others().enumerate() {
                        // SAFETY: as for packing. In place, this part of the block has been posted.
                        unsafe {
                            unpack_piece(
                                &receive.get(rank),
                                offset,
                                turn.fetch(rank, round)?.add((others - 1 - index) * len),
                                len,
                            )
                        };
                    }
                    turn.all_have_come();
                    Ok(())
                },
            )
        })
    }
}
