//! Copies one piece of a message into or out of memory that another core uses too.
//!
//! Such a copy mostly waits for cache lines. On AMD's processors `memcpy` asks for too few at a time, and
//! two rows of vector moves side by side take a fifth to a third less time. They also avoid its
//! `rep movsb`, which is several times slower from the start of a page to a large block of `malloc`.
//! A long piece often comes from memory, and then one row is a fifth faster than two.
//!
//! From Zen 5 on, `rep movsb` is fast at any offset, and a tenth to a third faster than vector moves in a
//! stream of pieces. A lone short piece takes a twentieth longer.
//!
//! On Intel's, `memcpy` is best, unless another core has read the destination. Asking for those lines ahead
//! of the stores then saves a tenth.

use std::ptr;

#[cfg(target_arch = "x86_64")]
use self::x86::Way;

/// Copies `len` bytes, of which one side is shared with another core.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline]
pub unsafe fn copy_piece(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if x86::GAINFUL.contains(&len) {
        match *x86::BEST {
            // SAFETY: the caller's promise, and the processor has AVX.
            Some(Way::Rows) => return unsafe { x86::in_rows(from, to, len) },
            // SAFETY: the caller's promise.
            Some(Way::String) => return unsafe { x86::as_string(from, to, len) },
            Some(Way::Claims) | None => {}
        }
    }
    // SAFETY: the caller's promise.
    unsafe { ptr::copy_nonoverlapping(from, to, len) }
}

/// Copies `len` bytes to lines that another core has read.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline]
pub(crate) unsafe fn copy_over_read_lines(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if x86::GAINFUL.contains(&len) && *x86::BEST == Some(Way::Claims) {
        // SAFETY: the caller's promise, and the processor has AVX.
        return unsafe { x86::claiming_ahead(from, to, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { copy_piece(from, to, len) }
}

/// Makes several copies of `len` bytes. With vector moves, those within this core fill the waits of the others.
/// A later one may overwrite the very source of an earlier one.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`], for each. Ranges of different copies are the same or do not overlap.
pub unsafe fn copy_side_by_side(copies: [(*const u8, *mut u8); 3], len: usize) {
    #[cfg(target_arch = "x86_64")]
    if len.is_multiple_of(x86::LINE) && *x86::BEST == Some(Way::Rows) {
        // SAFETY: the caller's promise, and the processor has AVX.
        return unsafe { x86::line_by_line(copies, len) };
    }
    // SAFETY: the caller's promise.
    copies.into_iter().for_each(|(from, to)| unsafe { copy_piece(from, to, len) });
}

/// Whether a long copy costs about the same whichever core last read its destination.
pub(crate) fn overwrites_cheaply() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *x86::BEST == Some(Way::String);
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Whether Intel made this processor.
pub(crate) fn is_intel() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *x86::IS_INTEL;
    #[cfg(not(target_arch = "x86_64"))]
    false
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_mm256_loadu_si256, _mm256_storeu_si256};
    use std::sync::LazyLock;

    use crate::prefetch;

    pub const LINE: usize = 64;
    const CLAIMED_AHEAD: usize = 2048;
    /// Shorter copies gain nothing. For longer ones, `memcpy` knows when to pass the caches.
    pub const GAINFUL: std::ops::RangeInclusive<usize> = 2049..=2 << 20;
    const LONGEST_IN_TWO_ROWS: usize = 24 << 10;
    const ZEN_5: u32 = 0x1a;

    /// Asked once, since the question leaves a virtual machine for microseconds.
    #[allow(unused_unsafe, reason = "older compilers call `__cpuid` unsafe")]
    pub static IS_INTEL: LazyLock<bool> =
        // SAFETY: every x86-64 processor has this instruction.
        LazyLock::new(|| unsafe { std::arch::x86_64::__cpuid(0) }.ebx.to_le_bytes() == *b"Genu");

    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Way {
        Rows,
        String,
        Claims,
    }

    /// What beats `memcpy` on this processor. `None` without AVX.
    #[allow(unused_unsafe, reason = "older compilers call `__cpuid` unsafe")]
    pub static BEST: LazyLock<Option<Way>> = LazyLock::new(|| {
        // SAFETY: every x86-64 processor has this instruction and this leaf.
        let signature = unsafe { std::arch::x86_64::__cpuid(1) }.eax;
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        is_x86_feature_detected!("avx").then(|| match family {
            _ if *IS_INTEL => Way::Claims,
            ZEN_5.. => Way::String,
            _ => Way::Rows,
        })
    });

    /// # Safety
    /// The line `at` this offset must lie within both.
    #[target_feature(enable = "avx")]
    #[inline]
    unsafe fn copy_line(from: *const u8, to: *mut u8, at: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            let [low, high] = [at, at + 32].map(|at| _mm256_loadu_si256(from.add(at).cast()));
            _mm256_storeu_si256(to.add(at).cast(), low);
            _mm256_storeu_si256(to.add(at + 32).cast(), high);
        }
    }

    /// # Safety
    /// As for [`copy_side_by_side`](super::copy_side_by_side), with whole lines to copy.
    #[target_feature(enable = "avx")]
    pub unsafe fn line_by_line(copies: [(*const u8, *mut u8); 3], len: usize) {
        for at in (0..len).step_by(LINE) {
            for (from, to) in copies {
                // SAFETY: the line lies within the ranges.
                unsafe { copy_line(from, to, at) };
            }
        }
    }

    /// Asks for each line of `to` well before it is written.
    ///
    /// # Safety
    /// As for [`in_rows`].
    #[target_feature(enable = "avx")]
    pub unsafe fn claiming_ahead(from: *const u8, to: *mut u8, len: usize) {
        let claim = |at: usize| prefetch::for_writing(to.wrapping_add(at));
        (0..CLAIMED_AHEAD.min(len)).step_by(LINE).for_each(claim);
        // SAFETY: every line lies within the range.
        unsafe {
            for at in (0..len - LINE).step_by(LINE) {
                if at + CLAIMED_AHEAD < len {
                    claim(at + CLAIMED_AHEAD);
                }
                copy_line(from, to, at);
            }
            copy_line(from, to, len - LINE);
        }
    }

    /// One `rep movsb`, from the first whole line of `to`.
    ///
    /// # Safety
    /// As for [`in_rows`].
    pub unsafe fn as_string(from: *const u8, to: *mut u8, len: usize) {
        let start = to.addr().wrapping_neg() % LINE;
        // SAFETY: both moves lie within the ranges, and the direction flag is clear between Rust's statements.
        unsafe {
            std::ptr::copy_nonoverlapping(from, to, LINE);
            std::arch::asm!(
                "rep movsb",
                inout("rsi") from.add(start) => _,
                inout("rdi") to.add(start) => _,
                inout("rcx") len - start => _,
                options(nostack, preserves_flags),
            );
        }
    }

    /// Writes whole lines of `to`, from its start and, unless it is long, from its middle at once.
    ///
    /// # Safety
    /// As for [`copy_piece`](super::copy_piece), with at least one line to copy.
    #[target_feature(enable = "avx")]
    pub unsafe fn in_rows(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: every `at` below is at most `len - LINE`.
        let line = |at: usize| unsafe { copy_line(from, to, at) };
        let start = to.addr().wrapping_neg() % LINE;
        let row = if len > LONGEST_IN_TWO_ROWS { 0 } else { (len - start) / (2 * LINE) * LINE };
        line(0);
        for at in (start..start + row).step_by(LINE) {
            line(at);
            line(at + row);
        }
        for at in (start + 2 * row..len - LINE).step_by(LINE) {
            line(at);
        }
        line(len - LINE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Copy = unsafe fn(*const u8, *mut u8, usize);
    type Copies = unsafe fn([(*const u8, *mut u8); 3], usize);

    /// Every way that this processor can run, whoever made it.
    fn ways() -> (Vec<Copy>, Vec<Copies>) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx") {
            return (
                vec![copy_piece, copy_over_read_lines, x86::in_rows, x86::as_string, x86::claiming_ahead],
                vec![copy_side_by_side, x86::line_by_line],
            );
        }
        (vec![copy_piece, copy_over_read_lines], vec![copy_side_by_side])
    }

    #[test]
    fn a_copy_beside_another_may_refill_that_ones_source() {
        let in_whole_lines = ways().1.into_iter().flat_map(|copy| [(copy, 64), (copy, 4096)]);
        for (copy, len) in in_whole_lines.chain([(copy_side_by_side as Copies, 5001)]) {
            let before: Vec<u8> = (0..6 * len).map(|index| (index % 251) as u8).collect();
            let (mut bytes, mut expected) = (before.clone(), before);
            let (copies, base) = ([(0, 1), (2, 3), (4, 0)], bytes.as_mut_ptr());
            copies.iter().for_each(|(from, to)| expected.copy_within(from * len..(from + 1) * len, to * len));
            // SAFETY: the vector holds six such ranges.
            unsafe {
                copy(copies.map(|(from, to)| (base.add(from * len).cast_const(), base.add(to * len))), len)
            };
            assert!(bytes == expected, "{len}");
        }
    }

    #[test]
    fn it_copies_exactly_the_range_at_any_length_and_alignment() {
        let source: Vec<u8> = (0..33_000).map(|index| (index % 251 + 1) as u8).collect();
        for (offset, len) in
            (0..64).flat_map(|offset| (2040..2200).chain(32_760..32_830).map(move |len| (offset, len)))
        {
            for copy in ways().0 {
                let mut target = vec![0; source.len()];
                // SAFETY: both vectors hold the range.
                unsafe { copy(source[3..].as_ptr(), target[offset..].as_mut_ptr(), len) };
                assert_eq!(target[offset..][..len], source[3..][..len]);
                assert!(target[..offset].iter().chain(&target[offset + len..]).all(|&byte| byte == 0));
            }
        }
    }
}
