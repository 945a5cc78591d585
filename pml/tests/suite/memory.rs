//! Test buffers that notice a write outside their data.

use halyard_datatype::{Constructor, Datatype};
use halyard_pml::Buffer;

const GUARD: usize = 64;
/// What every byte holds until data is written there.
pub const BLANK: u8 = 0xa5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Contiguous,
    /// Every other byte.
    Gaps,
}

/// A view of an allocation that its [`Job`](crate::job::Job) owns.
#[derive(Clone, Copy)]
pub struct Memory {
    pub base: *mut u8,
    pub len: usize,
    stride: usize,
}

impl Memory {
    /// Blank memory for `len` bytes of data, and its allocation.
    pub fn new(len: usize, layout: Layout) -> (Self, Vec<u8>) {
        let stride = if layout == Layout::Gaps { 2 } else { 1 };
        let mut allocation = vec![BLANK; len * stride + 2 * GUARD];
        (Self { base: allocation.as_mut_ptr().wrapping_add(GUARD), len, stride }, allocation)
    }

    pub fn part(self, offset: usize, len: usize) -> Self {
        assert!(offset + len <= self.len);
        Self { base: self.base.wrapping_add(offset * self.stride), len, ..self }
    }

    pub fn buffer(self) -> Buffer {
        let stride = self.stride as isize;
        let vector = Constructor::Vector { count: self.len, block_len: 1, stride, inner: Datatype::BYTE };
        // SAFETY: the job frees the allocation only after its ranks.
        unsafe { Buffer::typed(self.base, 1, &Datatype::new(vector).unwrap()) }.unwrap()
    }

    pub fn write(self, data: &[u8]) {
        assert_eq!(data.len(), self.len);
        for (at, byte) in data.iter().enumerate() {
            // SAFETY: within the allocation.
            unsafe { self.base.add(at * self.stride).write(*byte) };
        }
    }

    /// Checks that the data begins with `expected`, and that every other byte is blank.
    #[track_caller]
    pub fn assert_holds(self, expected: &[u8]) {
        let (wanted, mut image) = Self::new(self.len, [Layout::Contiguous, Layout::Gaps][self.stride - 1]);
        wanted.part(0, expected.len()).write(expected);
        // SAFETY: this is the whole allocation, and no transfer runs during the call.
        let found = unsafe { std::slice::from_raw_parts(self.base.sub(GUARD), image.len()) };
        let wrong = image.drain(..).zip(found).position(|(wanted, found)| wanted != *found);
        assert_eq!(wrong.map(|at| at as isize - GUARD as isize), None, "a wrong byte in {}", self.len);
    }
}
