//! Plain copies of bytes, without the cases in which `memcpy` is slow.

use std::ptr;

const PAGE: usize = 4096;
/// Past this length glibc's `memcpy` may use `rep movsb`.
const BY_VECTORS: usize = 2048;
/// Past this length it uses other stores, on the processors where `rep movsb` can be slow.
const LONGEST_BY_MOVSB: usize = 1 << 20;

/// `memcpy`, with no call for a word or a few.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_bytes(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: each pair of moves covers both ends of the range, and stays within it.
    unsafe {
        let ends = |width: usize| {
            ptr::copy_nonoverlapping(src, dst, width);
            ptr::copy_nonoverlapping(src.add(len - width), dst.add(len - width), width);
        };
        match len {
            8..=16 => ends(8),
            33.. => move_bytes(src, dst, len),
            17.. => ends(16),
            4.. => ends(4),
            2.. => ends(2),
            1 => ends(1),
            0 => {}
        }
    }
}

/// `memmove`.
///
/// # Safety
/// As for [`ptr::copy`].
#[inline(always)]
pub unsafe fn move_bytes(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { if len > BY_VECTORS { move_long(src, dst, len) } else { ptr::copy(src, dst, len) } }
}

/// On Zen 3, `rep movsb` is 15 times slower if the destination lies 1 to 31 bytes further into its page than the
/// source. Successive blocks from `malloc` do, if their size is a power of two. Such a copy is cut into pieces
/// that `memcpy` moves with vectors.
#[inline(never)]
unsafe fn move_long(src: *const u8, dst: *mut u8, len: usize) {
    let lead = dst.addr().wrapping_sub(src.addr());
    let would_be_slow = (1..32).contains(&(lead % PAGE)) && len <= LONGEST_BY_MOVSB;
    // Pieces go forwards, so the destination must not start within the source.
    let step = if would_be_slow && lead >= len { BY_VECTORS } else { len };
    for at in (0..len).step_by(step) {
        // SAFETY: the piece lies within both ranges.
        unsafe { ptr::copy(src.add(at), dst.add(at), step.min(len - at)) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_exact_at_every_distance_and_overlap() {
        let before: Vec<u8> = (0..8 * PAGE).map(|index| (index % 251) as u8).collect();
        let from = 3 * PAGE;
        for to in (0..6).flat_map(|page| [0, 1, 16, 31, 32].map(|lead| page * PAGE + lead)) {
            for len in [33, BY_VECTORS, BY_VECTORS + 1, PAGE + 16, PAGE + 17, 2 * PAGE + 100] {
                let (mut moved, mut expected) = (before.clone(), before.clone());
                expected.copy_within(from..from + len, to);
                let base = moved.as_mut_ptr();
                // SAFETY: both ranges lie within the vector.
                unsafe { move_bytes(base.add(from), base.add(to), len) };
                assert!(moved == expected, "{len} bytes to {to}");
            }
        }
    }
}
