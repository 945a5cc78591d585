//! The memory of windows and of `MPI_Alloc_mem`.
//!
//! | Module | Job |
//! |---|---|
//! | `heap` | Blocks that the host's other processes can map |
//! | `peers` | Their heaps, as this process maps them |
//! | `segment` | One mapping, shared or private |
//! | `snapshot` | A forked child's own copy of shared memory |

mod heap;
mod peers;
mod segment;
pub mod snapshot;

use std::ops::Range;

use halyard_host::system::page_size;

pub use heap::{Heap, Mappable};
pub use peers::{PeerBlock, PeerHeaps};
pub(crate) use segment::Segment;

/// The smallest size of a page.
pub(crate) const PAGE: usize = 4096;

/// The pages that hold some of `range`.
fn pages_around(range: Range<usize>) -> Range<usize> {
    let page = page_size();
    range.start - range.start % page..range.end.next_multiple_of(page)
}

/// The pages that hold nothing but `range`.
fn pages_within(range: Range<usize>) -> Range<usize> {
    let page = page_size();
    range.start.next_multiple_of(page)..range.end - range.end % page
}

/// The host's memory and swap space. All zero if the kernel does not tell.
fn system_info() -> libc::sysinfo {
    // SAFETY: all zero is a valid value, and the pointer is valid.
    unsafe {
        let mut info = std::mem::zeroed();
        libc::sysinfo(&mut info);
        info
    }
}
