//! What a compiler passes for `TYPE(*), DIMENSION(..)`: gfortran's own descriptor, or flang's `CFI_cdesc_t`.

use halyard_datatype::Section;

use crate::{Ref, read, sentinels};

/// gfortran's number for the type.
const CHARACTER: u8 = 6;

/// A descriptor, as words:
///
/// | Word | gfortran | flang |
/// |---|---|---|
/// | 0 | The first element | The same |
/// | 1 | An offset | The element's length |
/// | 2 | The element's length | A version, which is a date; the rank in byte 4; the type |
/// | 3 | The rank in byte 4, and the type in byte 5 | Each dimension: lower bound, count, stride in bytes |
/// | 4 | The unit of strides | |
/// | 5 | Each dimension: stride, lower and upper bound | |
#[derive(Clone, Copy)]
pub struct Descriptor {
    words: *mut isize,
}

impl Descriptor {
    /// The descriptor at `argument`.
    #[inline(always)]
    pub unsafe fn new(argument: Ref) -> Self {
        Self { words: argument.cast() }
    }

    /// No element of gfortran's is that long.
    #[inline(always)]
    fn is_flang(self) -> bool {
        self.word(2) >> 32 != 0 && (20180000..21000000).contains(&(self.word(2) as u32))
    }

    #[inline(always)]
    fn word(self, index: usize) -> isize {
        // SAFETY: `new` was given a descriptor, and only words that it has are asked for.
        unsafe { read(self.words.add(index).cast()) }
    }

    /// The first element, or C's constant for a sentinel.
    #[inline(always)]
    pub fn base(self) -> Ref {
        // SAFETY: as in `word`.
        sentinels::to_c(unsafe { read(self.words.cast()) })
    }

    /// The bytes in one element.
    #[inline(always)]
    pub fn element_len(self) -> usize {
        self.word(if self.is_flang() { 1 } else { 2 }) as usize
    }

    /// The count and the stride in bytes of each. The last count of an assumed-size array is -1.
    #[inline(always)]
    fn dimensions(self) -> impl Iterator<Item = (isize, isize)> {
        let rank = usize::from((self.word(if self.is_flang() { 2 } else { 3 }) >> 32) as u8);
        (0..rank).map(move |index| match self.is_flang() {
            true => (self.word(4 + 3 * index), self.word(5 + 3 * index)),
            false => {
                let [stride, lower, upper] = [5, 6, 7].map(|word| self.word(word + 3 * index));
                (upper - lower + 1, stride * self.unit())
            }
        })
    }

    /// The unit of gfortran's strides. It exceeds the element where a pointer leads to a component of an array.
    /// gfortran 15 leaves it unset in an array that `PACK` or the like has allocated, so it must be plausible.
    #[inline(always)]
    fn unit(self) -> isize {
        let (len, unit) = (self.word(2), self.word(4));
        let is_aligned = || (self.word(3) >> 40) as u8 == CHARACTER || unit % 4 == 0 || len % 4 != 0;
        if unit > len && unit < 1 << 30 && is_aligned() { unit } else { len }
    }

    /// Whether its elements lie in a row, in order.
    #[inline(always)]
    pub fn is_contiguous(self) -> bool {
        // Most buffers are scalars or plain vectors of gfortran's.
        let is_plain = || match (self.word(3) >> 32) as u8 {
            0 => true,
            1 => self.word(5) == 1 && self.word(4) == self.word(2),
            _ => false,
        };
        self.word(2) >> 32 == 0 && is_plain() || self.has_no_gaps()
    }

    #[inline(never)]
    fn has_no_gaps(self) -> bool {
        // An array that is not allocated has no bounds, and may be passed where the call ignores it.
        if self.word(0) == 0 {
            return true;
        }
        let (mut len, mut has_gaps) = (self.element_len() as isize, false);
        for (count, stride) in self.dimensions() {
            has_gaps |= count != 1 && stride != len;
            len *= count.max(0);
        }
        !has_gaps || len == 0
    }

    /// Where the elements lie, if it is not contiguous.
    pub fn section(self) -> Section {
        Section::new(self.element_len(), self.dimensions().map(|(count, stride)| (count as usize, stride)))
    }
}
