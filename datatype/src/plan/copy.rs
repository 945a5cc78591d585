//! The loops that move bytes between runs of memory and the packed stream.
//!
//! Runs are mostly short, and a call to `memcpy` costs more than moving them. So the length is
//! looked at once for all equal runs, and picks a loop of fixed-size moves.

use std::mem::MaybeUninit;
use std::ptr;

use super::walk::{Fields, Visitor, nth};
use crate::bytes::move_bytes;

/// Packed bytes of records moved at a time: they are passed over once for each field, so they
/// should stay in the first-level cache.
const BATCH: usize = 1024;

/// Moves each run it is shown to the stream if `PACK`, and otherwise from it.
pub(crate) struct Mover<const PACK: bool> {
    stream: *mut u8,
}

pub(crate) type Pack = Mover<true>;
pub(crate) type Unpack = Mover<false>;

/// Bytes that may be padding.
type Bytes<const N: usize> = MaybeUninit<[u8; N]>;

impl<const PACK: bool> Mover<PACK> {
    /// # Safety
    /// Every run it is shown must be valid, and `stream` valid for their total length.
    pub(crate) unsafe fn new(stream: *mut u8) -> Self {
        Self { stream }
    }

    /// The source and destination of a move.
    #[inline(always)]
    fn ends(run: *mut u8, stream: *mut u8) -> (*const u8, *mut u8) {
        if PACK { (run, stream) } else { (stream, run) }
    }

    /// Moves runs of exactly `N` bytes, `GROUP` at a time: one wide access to the stream, which is
    /// often memory that another core holds, serves a whole group.
    #[inline(always)]
    unsafe fn exact<const N: usize, const GROUP: usize>(
        stream: *mut u8,
        count: usize,
        at: impl Fn(usize) -> *mut u8,
    ) {
        let groups = count / GROUP;
        // SAFETY: the caller vouches for `count` runs, and for as many in the stream.
        unsafe {
            for group in 0..groups {
                let slot = stream.cast::<[Bytes<N>; GROUP]>().add(group);
                let run = |member| at(group * GROUP + member).cast::<Bytes<N>>();
                if PACK {
                    slot.write(std::array::from_fn(|member| run(member).read()));
                } else {
                    slot.read().into_iter().enumerate().for_each(|(member, bytes)| run(member).write(bytes));
                }
            }
            for index in groups * GROUP..count {
                let (src, dst) = Self::ends(at(index), stream.add(index * N));
                ptr::copy_nonoverlapping(src, dst, N);
            }
        }
    }

    /// Moves runs of `len` bytes whose places in the stream are `step` apart.
    #[inline(always)]
    unsafe fn spaced(stream: *mut u8, step: usize, count: usize, len: usize, at: impl Fn(usize) -> *mut u8) {
        let ends = (0..count).map(|index| Self::ends(at(index), stream.wrapping_add(index * step)));
        // SAFETY: the caller vouches for the runs and the stream, and each arm suits its lengths.
        unsafe {
            match len {
                1 => ends.for_each(|(src, dst)| ptr::copy_nonoverlapping(src, dst, 1)),
                4 => ends.for_each(|(src, dst)| ptr::copy_nonoverlapping(src, dst, 4)),
                8 => ends.for_each(|(src, dst)| ptr::copy_nonoverlapping(src, dst, 8)),
                2..4 => ends.for_each(|(src, dst)| both_ends::<2>(src, dst, len)),
                5..8 => ends.for_each(|(src, dst)| both_ends::<4>(src, dst, len)),
                9..=16 => ends.for_each(|(src, dst)| both_ends::<8>(src, dst, len)),
                17..=32 => ends.for_each(|(src, dst)| both_ends::<16>(src, dst, len)),
                33..=64 => ends.for_each(|(src, dst)| both_ends::<32>(src, dst, len)),
                65..=128 => ends.for_each(|(src, dst)| both_ends::<64>(src, dst, len)),
                _ => ends.for_each(|(src, dst)| move_bytes(src, dst, len)),
            }
        }
    }
}

impl<const PACK: bool> Visitor for Mover<PACK> {
    #[inline(always)]
    fn run(&mut self, at: *mut u8, len: usize) {
        let (src, dst) = Self::ends(at, self.stream);
        self.stream = self.stream.wrapping_add(len);
        // SAFETY: `new` was promised the run and the stream, and each arm suits its lengths.
        unsafe {
            if len <= 16 {
                match len {
                    8.. => both_ends::<8>(src, dst, len),
                    4.. => both_ends::<4>(src, dst, len),
                    2.. => both_ends::<2>(src, dst, len),
                    _ => ptr::copy_nonoverlapping(src, dst, 1),
                }
            } else if len <= 32 {
                both_ends::<16>(src, dst, len);
            } else if len <= 64 {
                both_ends::<32>(src, dst, len);
            } else {
                move_bytes(src, dst, len);
            }
        }
    }

    #[inline(always)]
    fn equal_runs(&mut self, count: usize, len: usize, at: impl Fn(usize) -> *mut u8) {
        let stream = self.stream;
        self.stream = stream.wrapping_add(count * len);
        // SAFETY: `new` was promised the runs and the stream, and each arm suits its lengths.
        unsafe {
            match len {
                1 => Self::exact::<1, 4>(stream, count, at),
                2 => Self::exact::<2, 4>(stream, count, at),
                4 => Self::exact::<4, 4>(stream, count, at),
                8 => Self::exact::<8, 4>(stream, count, at),
                16 => Self::exact::<16, 2>(stream, count, at),
                _ => Self::spaced(stream, len, count, len, at),
            }
        }
    }

    /// Goes field by field, so that each has a loop for its own length.
    #[inline(never)]
    fn records(&mut self, origin: *mut u8, stride: isize, count: usize, size: usize, fields: impl Fields) {
        let batch = (BATCH / size).max(1);
        for first in (0..count).step_by(batch) {
            let mut stream = self.stream.wrapping_add(first * size);
            for (offset, len) in fields.clone() {
                let field = nth(origin, stride, first).wrapping_offset(offset);
                // SAFETY: `new` was promised the runs and the stream.
                unsafe {
                    Self::spaced(stream, size, batch.min(count - first), len, |i| nth(field, stride, i))
                };
                stream = stream.wrapping_add(len);
            }
        }
        self.stream = self.stream.wrapping_add(count * size);
    }
}

/// Copies between `N` and `2 * N` bytes as two moves that may overlap.
#[inline(always)]
unsafe fn both_ends<const N: usize>(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: both moves lie within the `len` bytes that the caller vouches for.
    unsafe {
        ptr::copy_nonoverlapping(src, dst, N);
        ptr::copy_nonoverlapping(src.add(len - N), dst.add(len - N), N);
    }
}
