//! Temporary memory that stays put for as long as its schedule needs it.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

/// A cache line, which is also enough for any element.
pub(crate) const ALIGN: usize = 64;

/// Small requests share one block of this size, which is kept for the next schedule.
const KEPT: usize = 16 << 10;

struct Block(NonNull<u8>, Layout);

impl Block {
    fn new(len: usize) -> Option<Self> {
        // Asking the allocator for more than its natural alignment makes it fragment large blocks.
        let layout = Layout::array::<u8>(len.checked_add(ALIGN)?).ok()?;
        // SAFETY: the layout is not empty.
        NonNull::new(unsafe { alloc(layout) }).map(|memory| Self(memory, layout))
    }

    fn start(&self) -> *mut u8 {
        self.0.as_ptr().map_addr(|address| address.next_multiple_of(ALIGN))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.0.as_ptr(), self.1) }
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    kept: Option<Block>,
    used: usize,
    others: Vec<Block>,
}

impl Scratch {
    /// `len` aligned, uninitialised bytes, unless memory ran out.
    pub fn take(&mut self, len: usize) -> Option<*mut u8> {
        if len > KEPT - self.used {
            self.others.push(Block::new(len)?);
            return self.others.last().map(Block::start);
        }
        if self.kept.is_none() {
            self.kept = Block::new(KEPT);
        }
        let start = self.kept.as_ref()?.start().wrapping_add(self.used);
        self.used += len.next_multiple_of(ALIGN);
        Some(start)
    }

    pub fn clear(&mut self) {
        self.used = 0;
        self.others.clear();
    }

    pub fn len(&self) -> usize {
        self.used + self.others.iter().map(|block| block.1.size()).sum::<usize>()
    }
}
