//! Temporary memory that stays put for as long as its schedule needs it.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

/// A cache line, which is also enough for any element.
pub(crate) const ALIGN: usize = 64;

/// Small requests share one block of this size, which is kept for the next schedule.
const KEPT: usize = 16 << 10;

/// Larger blocks of so many bytes in all are kept too. Those from `malloc` would take a fault on each page, each time.
const MAX_IDLE: usize = 4 << 20;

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
    /// Blocks of the last plan that had any.
    idle: Vec<Block>,
}

impl Scratch {
    /// `len` aligned, uninitialised bytes, unless memory ran out.
    pub fn take(&mut self, len: usize) -> Option<*mut u8> {
        if len > KEPT - self.used {
            let fits = |block: &Block| (len..=len.saturating_mul(2)).contains(&(block.1.size() - ALIGN));
            let idle = self.idle.iter().position(fits).map(|index| self.idle.remove(index));
            self.others.push(idle.or_else(|| Block::new(len))?);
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
        if !self.others.is_empty() {
            self.idle.clear();
            let mut room = MAX_IDLE;
            let fits = |block: &Block| room.checked_sub(block.1.size()).map(|left| room = left).is_some();
            self.idle.extend(self.others.drain(..).filter(fits));
        }
    }

    pub fn trim(&mut self) {
        self.idle.clear();
    }

    pub fn len(&self) -> usize {
        self.used + self.others.iter().map(|block| block.1.size()).sum::<usize>()
    }
}
