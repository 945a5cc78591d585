//! The copy loops of x86-64.
//!
//! Each is as unsafe as [`copy_nonoverlapping`]. All but `non_temporal` need at least a line to copy, and all but
//! `rep_movsb` need AVX.

use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_stream_si256};
use std::ptr::copy_nonoverlapping;

use super::{LINE, prefetch};

type Line = [__m256i; 2];

pub fn has_avx() -> bool {
    is_x86_feature_detected!("avx")
}

#[target_feature(enable = "avx")]
#[inline]
unsafe fn copy_line(from: *const u8, to: *mut u8, at: usize) {
    // SAFETY: the caller vouches for the line at this offset of both.
    unsafe { to.add(at).cast::<Line>().write_unaligned(from.add(at).cast::<Line>().read_unaligned()) };
}

/// Prefetches each line of `to` well before it is written.
#[target_feature(enable = "avx")]
pub unsafe fn prefetching(from: *const u8, to: *mut u8, len: usize) {
    const AHEAD: usize = 2048;
    let fetch = |at: usize| prefetch::for_writing(to.wrapping_add(at));
    (0..AHEAD.min(len)).step_by(LINE).for_each(fetch);
    for at in (0..len - LINE).step_by(LINE) {
        if at + AHEAD < len {
            fetch(at + AHEAD);
        }
        // SAFETY: the line lies within the range.
        unsafe { copy_line(from, to, at) };
    }
    // SAFETY: likewise.
    unsafe { copy_line(from, to, len - LINE) };
}

/// One `rep movsb`, from the first whole line of `to`. Prefetching that line gains a fifth, and storing to it loses that.
pub unsafe fn rep_movsb(from: *const u8, to: *mut u8, len: usize) {
    let start = to.addr().wrapping_neg() % LINE;
    // SAFETY: both moves lie within the ranges, and the direction flag is clear between Rust's statements.
    unsafe {
        match start {
            0 => prefetch::for_writing(to),
            _ => copy_nonoverlapping(from, to, LINE),
        }
        std::arch::asm!(
            "rep movsb",
            inout("rsi") from.add(start) => _,
            inout("rdi") to.add(start) => _,
            inout("rcx") len - start => _,
            options(nostack, preserves_flags),
        );
    }
}

/// Writes whole lines of `to`, from its start and from its middle at once.
#[target_feature(enable = "avx")]
pub unsafe fn interleaved(from: *const u8, to: *mut u8, len: usize) {
    /// A longer source is often in no cache, and is then read faster in order.
    const LONGEST: usize = 24 << 10;
    // SAFETY: every `at` below is at most `len - LINE`.
    let line = |at: usize| unsafe { copy_line(from, to, at) };
    let start = to.addr().wrapping_neg() % LINE;
    let half = if len > LONGEST { 0 } else { (len - start) / (2 * LINE) * LINE };
    line(0);
    for at in (start..start + half).step_by(LINE) {
        line(at);
        line(at + half);
    }
    (start + 2 * half..len - LINE).step_by(LINE).for_each(line);
    line(len - LINE);
}

/// Copies whole lines with non-temporal stores, and the ends with ordinary ones.
#[target_feature(enable = "avx")]
pub unsafe fn non_temporal(from: *const u8, to: *mut u8, len: usize) {
    let start = to.align_offset(LINE).min(len);
    let end = len - (len - start) % LINE;
    // SAFETY: the three parts make up the range, and the middle one is aligned. The fence orders its stores
    // before any later access.
    unsafe {
        copy_nonoverlapping(from, to, start);
        copy_nonoverlapping(from.add(end), to.add(end), len - end);
        for at in (start..end).step_by(LINE) {
            let [low, high] = from.add(at).cast::<Line>().read_unaligned();
            _mm256_stream_si256(to.add(at).cast(), low);
            _mm256_stream_si256(to.add(at + 32).cast(), high);
        }
        _mm_sfence();
    }
}
