//! Running an operation over arrays, with the widest vectors that suit the processor.
//!
//! Every variant is the same source, which combines each pair of values on its own and never fuses
//! a multiplication with an addition. So all give the same bits.

use std::mem::MaybeUninit;
use std::ptr;

/// `out[i] = a[i] op b[i]` for `n` packed values at any alignment. `out` may equal `a` or `b`.
pub(super) type Loop = unsafe fn(a: *const u8, b: *const u8, out: *mut u8, n: usize);

/// An operation on two values of type `T`.
pub(super) trait Binary<T> {
    fn of(a: T, b: T) -> T;
}

/// A set of vector instructions.
#[derive(Clone, Copy, Debug)]
pub(super) enum Isa {
    /// What every processor of the architecture has: SSE2, or NEON.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    #[inline]
    pub(super) fn best() -> Self {
        // Processors that lack VBMI2 (Skylake and Cascade Lake) lower their clock long after an AVX-512
        // instruction, so a few reductions would slow the whole program.
        #[cfg(target_arch = "x86_64")]
        if Self::has_avx512() && is_x86_feature_detected!("avx512vbmi2") {
            return Self::Avx512;
        } else if is_x86_feature_detected!("avx2") {
            return Self::Avx2;
        }
        Self::Baseline
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    pub(super) fn has_avx512() -> bool {
        is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512dq")
    }

    /// The loop for `O` in these instructions.
    #[inline]
    pub(super) fn vector<T: Copy, O: Binary<T>>(self) -> Loop {
        match self {
            Self::Baseline => vector::<T, O>,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => avx2::<T, O>,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512::<T, O>,
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn avx2<T: Copy, O: Binary<T>>(a: *const u8, b: *const u8, out: *mut u8, n: usize) {
    // SAFETY: the caller's promise is the same.
    unsafe { vector::<T, O>(a, b, out, n) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512dq")]
unsafe fn avx512<T: Copy, O: Binary<T>>(a: *const u8, b: *const u8, out: *mut u8, n: usize) {
    // SAFETY: the caller's promise is the same.
    unsafe { vector::<T, O>(a, b, out, n) }
}

/// Works a cache line at a time, reading all of it before writing any. The compiler can then keep
/// it in vector registers without proving that the pointers differ, which in place they do not.
#[inline(always)]
unsafe fn vector<T: Copy, O: Binary<T>>(a: *const u8, b: *const u8, out: *mut u8, n: usize) {
    const LINE: usize = 64;
    let per_line = LINE / size_of::<T>();
    let whole = n / per_line * LINE;
    // SAFETY: the lines and the rest make up the caller's `n` values.
    unsafe {
        for at in (0..n / per_line).map(|index| index * LINE) {
            let mut line = MaybeUninit::<[u8; LINE]>::uninit();
            scalar::<T, O>(a.add(at), b.add(at), line.as_mut_ptr().cast(), per_line);
            ptr::copy_nonoverlapping(line.as_ptr().cast(), out.add(at), LINE);
            // Or the compiler vectorizes across lines, with gathers, which is ten times slower.
            std::arch::asm!("", options(nostack, preserves_flags));
        }
        scalar::<T, O>(a.add(whole), b.add(whole), out.add(whole), n % per_line);
    }
}

/// The plain loop, which is all that types without vector instructions need.
#[inline(always)]
pub(super) unsafe fn scalar<T: Copy, O: Binary<T>>(a: *const u8, b: *const u8, out: *mut u8, n: usize) {
    let (a, b, out) = (a.cast::<T>(), b.cast::<T>(), out.cast::<T>());
    for i in 0..n {
        // SAFETY: the caller vouches for `n` values at each pointer.
        unsafe { out.add(i).write_unaligned(O::of(a.add(i).read_unaligned(), b.add(i).read_unaligned())) }
    }
}

/// `MPI_REPLACE` if `FIRST`, and otherwise `MPI_NO_OP`, on values of `SIZE` bytes.
pub(super) unsafe fn select<const FIRST: bool, const SIZE: usize>(
    a: *const u8,
    b: *const u8,
    out: *mut u8,
    n: usize,
) {
    let chosen = if FIRST { a } else { b };
    if !ptr::eq(chosen, out) {
        // SAFETY: the caller vouches for `n` values at each pointer.
        unsafe { ptr::copy(chosen, out, n * SIZE) }
    }
}

/// Any operation on a type that holds no data.
pub(super) unsafe fn nothing(_: *const u8, _: *const u8, _: *mut u8, _: usize) {}
