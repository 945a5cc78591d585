//! Rounding to pages, and how many the host has.

use std::ops::Range;

use crate::system::page_size;

/// The smallest size of a page.
pub const PAGE: usize = 4096;

/// The pages that hold some of `range`.
pub(super) fn pages_around(range: Range<usize>) -> Range<usize> {
    let page = page_size();
    range.start - range.start % page..range.end.next_multiple_of(page)
}

/// The pages that hold nothing but `range`.
pub(super) fn pages_within(range: Range<usize>) -> Range<usize> {
    let page = page_size();
    range.start.next_multiple_of(page)..range.end - range.end % page
}

/// The host's memory and swap space. All zero if the kernel does not tell.
pub(super) fn system_info() -> libc::sysinfo {
    // SAFETY: all zero is a valid value, and the pointer is valid.
    unsafe {
        let mut info = std::mem::zeroed();
        libc::sysinfo(&mut info);
        info
    }
}
