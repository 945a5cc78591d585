//! Put and get.

use std::sync::Arc;

use halyard_datatype::Buffer;
use halyard_datatype::strides::{self, Stride};

use crate::accumulate::Action;
use crate::errand::{ERRAND_LEN, Order};
use crate::error::Result;
use crate::place::Site;
use crate::region::{self, Region};
use crate::traffic::{Direction, Flight, Landing};
use crate::{Driver, Place, Window};

/// The most bytes that are staged in one piece.
pub(crate) const STAGE_LEN: usize = 256 << 10;
/// Up to this size the cost of a kernel copy is that of the call.
pub(crate) const SMALL: usize = 2048;
/// Reading a gap of this size costs less than another get. It is below a page, so the gap is mapped.
const READABLE_GAP: u64 = 4000;

/// Whether `len` bytes move sooner as an errand than in so many transfers.
fn is_worth_an_errand(transfers: usize, len: usize) -> bool {
    transfers >= 4 && len / transfers < READABLE_GAP as usize
}

/// How many gets [`Window::read`] needs, at least.
fn gets_for(strides: &[Stride]) -> usize {
    let runs = strides::runs(strides);
    let gaps =
        runs.clone().zip(runs.skip(1)).map(|((at, len), (next, _))| next.wrapping_sub(at + len as u64));
    1 + gaps.filter(|&gap| gap > READABLE_GAP).count()
}

/// The offset and length of each piece of `len` bytes.
pub(crate) fn pieces(len: usize, step: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len).step_by(step).map(move |offset| (offset, step.min(len - offset)))
}

impl<D: Driver> Window<D> {
    /// Starts to copy `origin`, which must not be longer than `place`, to its beginning.
    ///
    /// # Safety
    /// `origin` must stay valid until the operation is complete.
    pub unsafe fn put(&self, origin: &Buffer, place: Place<'_>) -> Result {
        let (rank, len) = (place.rank, origin.len());
        let (target, regions) = match self.locate(place)? {
            Some(Site::Remote(target, regions)) => (target, regions),
            Some(Site::Mapped(target)) => {
                // SAFETY: the place has been checked, and the caller vouches for the rest.
                unsafe { target.copy_from(origin, len) };
                return Ok(());
            }
            None => return Ok(()),
        };
        if let (Some(from), Some(to)) = (origin.as_contiguous(), target.as_contiguous()) {
            if self.is_small_errand(rank, len) {
                return self.put_by_errand(rank, &regions, &strides::of(&target, 0, len), from, len);
            }
            return self.post(Direction::Put, rank, &regions, to.addr() as u64, from, len);
        }
        let step = if target.as_contiguous().is_some() { STAGE_LEN } else { ERRAND_LEN };
        pieces(len, step).try_for_each(|(offset, len)| {
            let (strides, mut stage) = (strides::of(&target, offset, len), Vec::with_capacity(len));
            // SAFETY: the piece lies within `origin`, and fills the stage.
            let operand = unsafe {
                origin.pack(offset, stage.as_mut_ptr(), len);
                stage.set_len(len);
                stage.as_ptr()
            };
            if is_worth_an_errand(strides::count(&strides) as usize, len) && self.takes_errands(rank) {
                return self.put_by_errand(rank, &regions, &strides, operand, len);
            }
            let posted = self.write(rank, &regions, &strides, operand);
            self.follow_with(rank, Flight::Keep(stage));
            posted
        })
    }

    /// Starts to copy `place` to the beginning of `origin`, which must not be shorter.
    ///
    /// # Safety
    /// `origin` must stay valid and writable until the operation is complete.
    pub unsafe fn get(&self, origin: &Buffer, place: Place<'_>) -> Result {
        let rank = place.rank;
        let (target, regions) = match self.locate(place)? {
            Some(Site::Remote(target, regions)) => (target, regions),
            Some(Site::Mapped(target)) => {
                // SAFETY: the place has been checked, and the caller vouches for the rest.
                unsafe { origin.copy_from(&target, target.len()) };
                return Ok(());
            }
            None => return Ok(()),
        };
        if target.len() <= self.layout.answer_len && self.is_small_errand(rank, target.len()) {
            return self.get_by_errand(rank, &regions, &strides::of(&target, 0, target.len()), origin, 0);
        }
        if let (Some(to), Some(from)) = (origin.as_contiguous(), target.as_contiguous()) {
            return self.post(Direction::Get, rank, &regions, from.addr() as u64, to, target.len());
        }
        pieces(target.len(), STAGE_LEN).try_for_each(|(offset, len)| {
            let (strides, step) = (strides::of(&target, offset, len), self.layout.answer_len.max(1));
            let errands = len.div_ceil(step);
            if !is_worth_an_errand(gets_for(&strides) / errands, len / errands) || !self.takes_errands(rank) {
                return self.read(rank, &regions, &strides, origin, offset);
            }
            pieces(len, step).map(|(start, len)| (offset + start, len)).try_for_each(|(offset, len)| {
                let strides = &strides::of(&target, offset, len);
                if self.takes_errands(rank) {
                    self.get_by_errand(rank, &regions, strides, origin, offset)
                } else {
                    self.read(rank, &regions, strides, origin, offset)
                }
            })
        })
    }

    /// Whether a neighbour that has a core would copy `len` bytes sooner than the kernel.
    fn is_small_errand(&self, rank: usize, len: usize) -> bool {
        (1..=SMALL).contains(&len) && self.is_near(rank) && !D::is_crowded() && self.takes_errands(rank)
    }

    fn put_by_errand(
        &self,
        rank: usize,
        regions: &Arc<[Region]>,
        strides: &[Stride],
        operand: *const u8,
        len: usize,
    ) -> Result {
        let order = Order { action: &Action::Replace, strides, operand, len, fetches: false };
        self.delegate(&self.engage(rank), regions, &order).map(drop)
    }

    fn get_by_errand(
        &self,
        rank: usize,
        regions: &Arc<[Region]>,
        strides: &[Stride],
        into: &Buffer,
        offset: usize,
    ) -> Result {
        let order =
            Order { action: &Action::Replace, strides, operand: std::ptr::null(), len: 0, fetches: true };
        let fetched = self.delegate(&self.engage(rank), regions, &order)?;
        // SAFETY: the caller of `get` vouches for `into`, which has room for the runs from `offset` on.
        unsafe { into.unpack(offset, fetched.as_ptr(), fetched.len().min(strides::len(strides))) };
        Ok(())
    }

    /// Starts to put the packed bytes at `from` into the runs of `rank`.
    pub(crate) fn write(
        &self,
        rank: usize,
        regions: &[Region],
        strides: &[Stride],
        mut from: *const u8,
    ) -> Result {
        strides::runs(strides).try_for_each(|(address, len)| {
            let next = from.wrapping_add(len);
            self.post(
                Direction::Put,
                rank,
                regions,
                address,
                std::mem::replace(&mut from, next).cast_mut(),
                len,
            )
        })
    }

    /// Starts to get the runs of `rank` into the packed form of `into`, from `offset` on. Runs that lie
    /// close together come in one get.
    pub(crate) fn read(
        &self,
        rank: usize,
        regions: &[Region],
        strides: &[Stride],
        into: &Buffer,
        mut offset: usize,
    ) -> Result {
        let mut runs = strides::runs(strides).peekable();
        while let Some((start, len)) = runs.next() {
            let limit = region::holding(regions, start).map_or(0, Region::end).min(start + STAGE_LEN as u64);
            let (mut end, mut pieces) = (start + len as u64, vec![(0, len)]);
            while let Some((at, len)) =
                runs.next_if(|&(at, len)| at.wrapping_sub(end) <= READABLE_GAP && at + len as u64 <= limit)
            {
                pieces.push(((at - start) as usize, len));
                end = at + len as u64;
            }
            let (span, useful) = ((end - start) as usize, pieces.iter().map(|(_, len)| len).sum::<usize>());
            if let Some(base) = into.as_contiguous().filter(|_| span == useful) {
                self.post(Direction::Get, rank, regions, start, base.wrapping_add(offset), span)?;
            } else {
                let (mut stage, since) = (Vec::with_capacity(span), self.next_flight(rank));
                let posted = self.post(Direction::Get, rank, regions, start, stage.as_mut_ptr(), span);
                if posted.is_err() {
                    pieces.clear();
                }
                self.follow_with(
                    rank,
                    Flight::Unpack(Box::new(Landing { stage, since, pieces, into: into.clone(), offset })),
                );
                posted?;
            }
            offset += useful;
        }
        Ok(())
    }
}
