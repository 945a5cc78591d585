//! What the shared libraries say when memory runs out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use halyard_runtime::{call, lifecycle};

/// The system's allocator, with a remedy for its first failure. Large buffers then become `MPI_ERR_NO_MEM`,
/// but for anything else Rust ends the process, and says only how many bytes it lacked.
pub struct Allocator;

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        advise();
    }
    block
}

#[cold]
fn advise() {
    static HAS_ADVISED: AtomicBool = AtomicBool::new(false);
    if !HAS_ADVISED.swap(true, Relaxed) {
        let mut line = std::io::Cursor::new([0; 256]);
        let _ = lifecycle::rank().map(|rank| write!(line, "rank {rank}: "));
        let _ = writeln!(
            line,
            "{}: out of memory; complete requests and free objects sooner, run fewer ranks on each host, \
             or raise `ulimit -v`",
            call::current()
        );
        let _ = std::io::stderr().write_all(&line.get_ref()[..line.position() as usize]);
    }
}

// SAFETY: every call goes to the system's allocator unchanged, and `advise` allocates nothing.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
