//! Which bytes of the file a rank sees.
//!
//! A *position* counts the bytes of a view, and an *offset* those of the file. A view is its filetype's own plan,
//! with offsets for addresses, so it takes no more memory than the type.

use std::ops::Range;

use halyard_datatype::internal::strides::{self, Stride};
use halyard_datatype::{Buffer, Datatype};

/// Copies of a filetype, end to end from a displacement up to the largest offset.
#[derive(Clone, Debug)]
pub struct View {
    /// Never dereferenced.
    layout: Buffer,
    /// Whether offsets rise with positions. Only then can a view be searched.
    is_ascending: bool,
    /// Its runs start and end on multiples of two to this power.
    alignment: u32,
}

impl View {
    /// `None` if some of the first copy would lie outside the range of offsets.
    pub fn new(displacement: u64, filetype: &Datatype) -> Option<Self> {
        let (size, extent) = (filetype.size() as i128, filetype.extent() as i128);
        let first = i128::from(displacement) + filetype.true_lower_bound() as i128;
        // The bounds of a resized type may lie beyond its data, and must not overflow either.
        let upper_bound = i128::from(displacement) + filetype.lower_bound() as i128 + extent;
        let reach = upper_bound.max(first + filetype.true_extent() as i128);
        let room = i128::from(i64::MAX) - reach + (filetype.lower_bound() as i128).min(0);
        if size > 0 && (first < 0 || room < 0) {
            return None;
        }
        let copies = match size {
            0 => 0,
            _ if extent < 0 => 1,
            _ => (1 + room / extent.max(1)).min(i128::from(i64::MAX) / size),
        };
        let base = std::ptr::without_provenance_mut(displacement as usize);
        // SAFETY: nothing is read or written through it until it is shifted to real memory.
        let layout = unsafe { Buffer::typed(base, copies as usize, filetype) }.ok()?;
        let alignment = filetype.run_alignment().min(displacement.trailing_zeros());
        let is_apart = copies <= 1 || filetype.true_extent() as i128 <= extent;
        Some(Self { layout, is_ascending: is_apart && filetype.is_ascending(), alignment })
    }

    /// The view of every byte.
    pub fn whole() -> Self {
        Self::new(0, &Datatype::BYTE).expect("bytes lie within the file")
    }

    /// Whether it has `len` bytes from `position` on.
    pub fn holds(&self, position: u64, len: usize) -> bool {
        len == 0 || position.checked_add(len as u64).is_some_and(|end| end <= self.layout.len() as u64)
    }

    /// The offset of the byte at `position`, which it must [hold](Self::holds).
    pub fn offset(&self, position: u64) -> u64 {
        let mut offset = 0;
        self.for_each_run(position..position + 1, |run| offset = run.start);
        offset
    }

    /// How many of its bytes lie below `offset`.
    pub fn len_below(&self, offset: u64) -> u64 {
        self.search(0..self.layout.len() as u64, offset)
    }

    pub(crate) fn is_ascending(&self) -> bool {
        self.is_ascending
    }

    pub(crate) fn alignment(&self) -> u32 {
        self.alignment
    }

    /// The first of `positions` whose offset is at least `offset`, or else their end.
    pub(crate) fn search(&self, positions: Range<u64>, offset: u64) -> u64 {
        let Range { mut start, mut end } = positions;
        if start < end && self.offset(end - 1) < offset {
            return end;
        }
        // Offsets rise at least as fast as positions, unless the view repeats bytes.
        if start < end && self.is_ascending {
            end = end.min(start.saturating_add(offset.saturating_sub(self.offset(start))));
        }
        while start < end {
            let middle = start + (end - start) / 2;
            if self.offset(middle) < offset { start = middle + 1 } else { end = middle }
        }
        start
    }

    /// Those of `positions` that lie at `offsets`.
    pub(crate) fn within(&self, positions: Range<u64>, offsets: Range<u64>) -> Range<u64> {
        let start = self.search(positions.clone(), offsets.start);
        start..self.search(start..positions.end, offsets.end)
    }

    /// The offsets from the first of `positions`, which are not empty, to just past the last.
    pub(crate) fn span(&self, positions: Range<u64>) -> Range<u64> {
        self.offset(positions.start)..self.offset(positions.end - 1) + 1
    }

    /// The offset of `positions`, which are not empty, if they are one run.
    pub(crate) fn as_run(&self, positions: Range<u64>) -> Option<u64> {
        let span = self.span(positions.clone());
        (self.is_ascending && len(&span) == len(&positions)).then_some(span.start)
    }

    /// Runs that touch may be counted apart.
    pub(crate) fn count_runs(&self, positions: Range<u64>) -> usize {
        self.layout.count_runs(positions.start as usize, len(&positions))
    }

    pub(crate) fn for_each_run(&self, positions: Range<u64>, mut visit: impl FnMut(Range<u64>)) {
        self.layout.for_each_run(positions.start as usize, len(&positions), |at, len| {
            visit(at.addr() as u64..(at.addr() + len) as u64);
        });
    }

    /// The offsets of `positions`, which are fewer than 2^32.
    pub(crate) fn strides(&self, positions: Range<u64>) -> Vec<Stride> {
        strides::of(&self.layout, positions.start as usize, len(&positions))
    }

    /// The view of a copy of the file in memory, which has the byte at `offset` at `image`.
    ///
    /// # Safety
    /// Only positions whose bytes the image holds may be used.
    pub(crate) unsafe fn of_image(&self, image: *mut u8, offset: u64) -> Buffer {
        // SAFETY: the caller's promise.
        unsafe { self.layout.shifted((image.expose_provenance() as isize).wrapping_sub(offset as isize)) }
    }
}

/// The length of a range of positions or offsets.
pub(crate) fn len(range: &Range<u64>) -> usize {
    range.end.saturating_sub(range.start) as usize
}
