//! The loops that move bytes between runs of memory and the packed stream.
//!
//! Runs are mostly short, and a call to `memcpy` costs more than moving them. So the length is
//! looked at once for all equal runs, and picks a loop of fixed-size moves.

use std::mem::MaybeUninit;
use std::ptr;

use super::Visitor;

/// Runs longer than this go to `memcpy`.
const SHORT: usize = 128;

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

    /// Moves runs of `len` bytes, each by `copy`.
    #[inline(always)]
    unsafe fn each(
        stream: *mut u8,
        count: usize,
        len: usize,
        at: impl Fn(usize) -> *mut u8,
        copy: unsafe fn(*const u8, *mut u8, usize),
    ) {
        for index in 0..count {
            // SAFETY: the caller vouches for `count` runs, for as many in the stream, and for `copy`.
            unsafe {
                let (src, dst) = Self::ends(at(index), stream.add(index * len));
                copy(src, dst, len);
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
            } else {
                ptr::copy_nonoverlapping(src, dst, len);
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
                3 => Self::each(stream, count, len, at, both_ends::<2>),
                5..8 => Self::each(stream, count, len, at, both_ends::<4>),
                9..16 => Self::each(stream, count, len, at, both_ends::<8>),
                17..=32 => Self::each(stream, count, len, at, both_ends::<16>),
                33..=64 => Self::each(stream, count, len, at, both_ends::<32>),
                65..=SHORT => Self::each(stream, count, len, at, both_ends::<64>),
                _ => Self::each(stream, count, len, at, ptr::copy_nonoverlapping),
            }
        }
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
