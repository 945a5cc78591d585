//! Copies to and from memory that another core uses too.
//!
//! Such a copy mostly waits for cache lines, and `memcpy` is not made for that. The [`Tuning`] names the loop to use.

mod policy;
pub mod prefetch;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ptr::copy_nonoverlapping;

pub use self::policy::CopyPolicy;
use crate::tuning::{CopyLoop, Tuning};

/// The bytes in a cache line.
pub const LINE: usize = 64;
/// Up to this length no loop beats `memcpy`.
pub const SHORT: usize = 2048;
/// Past this length `memcpy` knows best when to bypass the caches.
const LONG: usize = 2 << 20;

/// Copies `len` bytes, of which one side is shared with another core.
///
/// # Safety
/// As for [`copy_nonoverlapping`].
#[inline]
pub unsafe fn shared(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match (len > SHORT).then(|| Tuning::current().copy_loop) {
            None | Some(CopyLoop::Prefetching) => copy_nonoverlapping(from, to, len),
            Some(copy_loop) => with(copy_loop, from, to, len),
        }
    }
}

/// The same with this loop.
///
/// # Safety
/// As for [`copy_nonoverlapping`].
pub unsafe fn with(copy_loop: CopyLoop, from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise. Each loop gets the line and the AVX that it needs.
    unsafe {
        match copy_loop {
            #[cfg(target_arch = "x86_64")]
            CopyLoop::NonTemporal if x86::has_avx() => x86::non_temporal(from, to, len),
            _ if !(SHORT + 1..=LONG).contains(&len) => copy_nonoverlapping(from, to, len),
            #[cfg(target_arch = "x86_64")]
            CopyLoop::Prefetching if x86::has_avx() => x86::prefetching(from, to, len),
            #[cfg(target_arch = "x86_64")]
            CopyLoop::Interleaved if x86::has_avx() => x86::interleaved(from, to, len),
            #[cfg(target_arch = "x86_64")]
            CopyLoop::RepMovsb => x86::rep_movsb(from, to, len),
            _ => copy_nonoverlapping(from, to, len),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that `copy` copies exactly its range, at any length and alignment.
    pub(super) fn check(mut copy: impl FnMut(*const u8, *mut u8, usize)) {
        let source: Vec<u8> = (0..33_000).map(|index| (index % 251 + 1) as u8).collect();
        for offset in 0..LINE {
            for len in (0..2).chain(2040..2200).chain(32_760..32_830) {
                let mut target = vec![0; len + 2 * LINE];
                copy(source[3..].as_ptr(), target[offset..].as_mut_ptr(), len);
                assert!(target[offset..][..len] == source[3..][..len], "{len} bytes at {offset}");
                assert!(target[..offset].iter().chain(&target[offset + len..]).all(|&byte| byte == 0));
            }
        }
    }

    #[test]
    fn every_loop_copies_exactly_the_range() {
        use CopyLoop::*;
        for copy_loop in [Memcpy, Prefetching, Interleaved, RepMovsb, NonTemporal] {
            // SAFETY: `check` gives valid ranges.
            check(|from, to, len| unsafe { with(copy_loop, from, to, len) });
        }
        // SAFETY: likewise.
        check(|from, to, len| unsafe { shared(from, to, len) });
    }
}
