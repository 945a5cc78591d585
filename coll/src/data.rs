//! Views of the memory that collectives read and write.

use std::ops::Range;

use halyard_datatype::{Buffer, Datatype};

/// Consecutive elements of one datatype.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    pub(crate) base: *mut u8,
    pub(crate) count: usize,
    pub(crate) datatype: &'a Datatype,
}

impl<'a> Array<'a> {
    /// The `count` elements at `base`. Fails if their size or extent overflows.
    ///
    /// # Safety
    /// As for [`Buffer::typed`].
    #[inline]
    pub unsafe fn new(
        base: *mut u8,
        count: usize,
        datatype: &'a Datatype,
    ) -> Result<Self, halyard_datatype::Error> {
        // SAFETY: the caller's promise.
        unsafe { Buffer::typed(base, count, datatype) }.map(|_| Self { base, count, datatype })
    }

    /// The elements of `buffer`, which spares a second check.
    ///
    /// # Safety
    /// [`Buffer::typed`] must have made `buffer` from the other arguments.
    #[inline]
    pub unsafe fn of(buffer: &Buffer, base: *mut u8, count: usize, datatype: &'a Datatype) -> Self {
        debug_assert_eq!(buffer.len(), count * datatype.size());
        Self { base, count, datatype }
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.count * self.datatype.size()
    }

    /// The same elements at another place.
    #[inline]
    pub(crate) fn at(self, base: *mut u8) -> Self {
        Self { base, ..self }
    }

    #[inline]
    pub(crate) fn slice(self, elements: Range<usize>) -> Self {
        debug_assert!(elements.end <= self.count);
        let offset = (elements.start as isize).wrapping_mul(self.datatype.extent());
        Self { base: self.base.wrapping_offset(offset), count: elements.len(), ..self }
    }

    /// The lowest byte that the elements or their padding touch, from `base`, and how many follow.
    pub(crate) fn footprint(self) -> (isize, usize) {
        let datatype = self.datatype;
        let last = (self.count.saturating_sub(1) as isize).saturating_mul(datatype.extent());
        let (start, len) = (datatype.true_lower_bound(), datatype.true_extent().unsigned_abs());
        // A user's function may assign whole C structures, padding included.
        let padding = datatype.extent().unsigned_abs().saturating_sub(len).min(MAX_PADDING);
        let len = len.saturating_add(last.unsigned_abs()).saturating_add(2 * padding);
        (start.wrapping_add(last.min(0)).wrapping_sub_unsigned(padding), len)
    }
}

/// How far beyond its data an element with a wide extent is still given memory.
const MAX_PADDING: usize = 64 << 10;

impl From<Array<'_>> for Buffer {
    #[inline(always)]
    fn from(array: Array<'_>) -> Self {
        // SAFETY: an array is part of what `Array::new` was promised, or scratch memory of that shape.
        unsafe { Self::typed(array.base, array.count, array.datatype) }
            .expect("`Array::new` checked the whole")
    }
}

/// One buffer for each rank.
#[derive(Clone, Copy)]
pub enum Blocks<'a> {
    /// The array, in blocks of this many elements.
    Regular(Array<'a>, usize),
    /// These buffers.
    Irregular(&'a [Buffer]),
}

impl Blocks<'_> {
    /// For a rank that does not use them.
    pub const UNUSED: Self = Self::Irregular(&[]);

    /// Whether both are regular, and begin with the very same bytes.
    #[inline]
    pub fn coincides_with(self, other: Self) -> bool {
        let (Self::Regular(one, _), Self::Regular(another, _)) = (self, other) else { return false };
        one.base == another.base
            && self
                .packed()
                .zip(other.packed())
                .is_some_and(|(a, b)| a.base == b.base && a.len.min(b.len) > 0)
    }

    /// The block of `rank`.
    #[inline(always)]
    pub fn get(self, rank: usize) -> Buffer {
        match self {
            Self::Regular(array, count) => array.slice(rank * count..(rank + 1) * count).into(),
            Self::Irregular(buffers) => buffers[rank].clone(),
        }
    }

    #[inline]
    pub(crate) fn len_of(self, rank: usize) -> usize {
        self.regular_len().unwrap_or_else(|| self.get(rank).len())
    }

    /// The length of each block, if they are regular.
    #[inline]
    pub(crate) fn regular_len(self) -> Option<usize> {
        let Self::Regular(array, count) = self else { return None };
        Some(count * array.datatype.size())
    }

    /// The distance in bytes from each block to the next, if they are regular.
    #[inline]
    pub(crate) fn stride(self) -> Option<isize> {
        let Self::Regular(array, count) = self else { return None };
        Some((count as isize).wrapping_mul(array.datatype.extent()))
    }

    /// The length of all blocks together, if they are irregular.
    pub(crate) fn irregular_len(self) -> usize {
        let Self::Irregular(buffers) = self else { return 0 };
        buffers.iter().fold(0, |sum, buffer| buffer.len().saturating_add(sum))
    }

    /// All blocks as they lie, if that is in order and without gaps.
    #[inline]
    pub(crate) fn packed(self) -> Option<Packed> {
        let Self::Regular(array, _) = self else { return None };
        Packed::of(&array.into())
    }
}

/// Bytes without gaps.
#[derive(Clone, Copy)]
pub(crate) struct Packed {
    pub base: *mut u8,
    pub len: usize,
}

impl Packed {
    #[inline]
    pub fn of(buffer: &Buffer) -> Option<Self> {
        buffer.as_contiguous().map(|base| Self { base, len: buffer.len() })
    }

    #[inline]
    pub fn slice(self, bytes: Range<usize>) -> Self {
        debug_assert!(bytes.end <= self.len);
        Self { base: self.base.wrapping_add(bytes.start), len: bytes.len() }
    }

    /// These blocks of `len` bytes each.
    pub fn blocks(self, blocks: Range<usize>, len: usize) -> Self {
        self.slice(blocks.start * len..blocks.end * len)
    }
}

impl From<Packed> for Buffer {
    #[inline]
    fn from(packed: Packed) -> Self {
        // SAFETY: these bytes are part of a contiguous buffer or of scratch memory.
        unsafe { Self::bytes(packed.base, packed.len) }
    }
}

/// The `shares` of `total` items that are dealt as evenly as possible into `parts`.
#[inline]
pub(crate) fn share(total: usize, parts: usize, shares: Range<usize>) -> Range<usize> {
    let bound = |part: usize| part * (total / parts) + part.min(total % parts);
    bound(shares.start)..bound(shares.end)
}
