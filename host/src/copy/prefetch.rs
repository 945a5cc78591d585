//! Hints that start a cache line on its way before it is needed. They accept any address.

/// The line is about to be read.
#[inline(always)]
pub fn for_reading(_line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses no memory, and never faults.
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) _line, options(nostack, preserves_flags, readonly));
    }
}

/// The line is about to be written. Processors that lack the instruction skip it.
#[inline(always)]
pub fn for_writing(_line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, preserves_flags, readonly));
    }
}
