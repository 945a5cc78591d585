//! The table in which a heap lists its arenas, so that a peer can map a buffer of which it knows only the address.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::allocator::Mappable;
use super::pages::PAGE;
use crate::shared_memory::SharedHandle;

/// Each arena adds half to its heap, so these cover hundreds of GiB. Any more stay unlisted.
const SLOTS: usize = 32;
/// The bits of a span that count its pages. The others hold its first page.
const COUNT_BITS: u32 = 28;

/// It lies in shared memory, and only the heap writes it. All zeros is an empty one.
#[repr(C)]
pub struct ArenaTable {
    /// One word each, so that no reader sees parts of two arenas.
    spans: [AtomicU64; SLOTS],
    handles: [UnsafeCell<SharedHandle>; SLOTS],
}

/// `None` if the arena lies too high, or is too long, for one word.
fn pack(arena: &Range<usize>) -> Option<u64> {
    let (first, count) = ((arena.start / PAGE) as u64, (arena.len() / PAGE) as u64);
    first.checked_mul(1 << COUNT_BITS).filter(|_| count < 1 << COUNT_BITS).map(|first| first | count)
}

fn unpack(span: u64) -> Range<usize> {
    let start = (span >> COUNT_BITS) as usize * PAGE;
    start..start + (span % (1 << COUNT_BITS)) as usize * PAGE
}

impl ArenaTable {
    /// # Safety
    /// The caller must be the table's only writer.
    pub(super) unsafe fn add(&self, arena: &Range<usize>, handle: SharedHandle) {
        if let (Some(slot), Some(span)) = (self.slot_of(0), pack(arena)) {
            // SAFETY: nobody reads the handle of a free slot.
            unsafe { self.handles[slot].get().write(handle) };
            self.spans[slot].store(span, Release);
        }
    }

    /// This must come before the arena is unmapped, since its addresses may then name other memory.
    pub(super) fn remove(&self, arena: &Range<usize>) {
        if let Some(slot) = pack(arena).and_then(|span| self.slot_of(span)) {
            self.spans[slot].store(0, Release);
        }
    }

    fn slot_of(&self, span: u64) -> Option<usize> {
        self.spans.iter().position(|it| it.load(Relaxed) == span)
    }

    /// Whether one arena holds the owner's `len` bytes at `address`.
    pub fn lists(&self, address: usize, len: usize) -> bool {
        self.locate(address, len).is_some()
    }

    /// That arena's slot, and the offset of the bytes in it.
    fn locate(&self, address: usize, len: usize) -> Option<(usize, usize)> {
        self.spans.iter().map(|span| unpack(span.load(Acquire))).enumerate().find_map(|(slot, arena)| {
            (arena.contains(&address) && len <= arena.end - address).then(|| (slot, address - arena.start))
        })
    }

    /// That arena's slot, and how to map the bytes.
    ///
    /// # Safety
    /// The owner must not free them meanwhile.
    pub(super) unsafe fn find(&self, address: usize, len: usize) -> Option<(usize, Mappable)> {
        let (slot, offset) = self.locate(address, len)?;
        // SAFETY: an arena keeps its slot while any of its bytes are allocated.
        Some((slot, Mappable { handle: unsafe { self.handles[slot].get().read() }, offset }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty() -> ArenaTable {
        ArenaTable { spans: Default::default(), handles: Default::default() }
    }

    fn add(table: &ArenaTable, arena: Range<usize>) {
        // SAFETY: a test has one thread.
        unsafe { table.add(&arena, SharedHandle::default()) }
    }

    fn find(table: &ArenaTable, bytes: Range<usize>) -> Option<(usize, usize)> {
        table.locate(bytes.start, bytes.len())
    }

    #[test]
    fn bytes_are_found_only_while_one_listed_arena_holds_them_all() {
        let (table, base) = (empty(), (1 << 48) - 4 * PAGE);
        add(&table, base..base + PAGE);
        add(&table, base + PAGE..base + 4 * PAGE);
        assert_eq!(find(&table, base..base + PAGE), Some((0, 0)));
        assert_eq!(find(&table, base + PAGE + 1..base + 4 * PAGE), Some((1, 1)));
        assert_eq!([base - 1..base + 1, base..base + PAGE + 1, 0..0].map(|it| find(&table, it)), [None; 3]);
        table.remove(&(base..base + PAGE));
        assert_eq!(find(&table, base..base + 1), None);
    }

    #[test]
    fn an_arena_that_does_not_fit_the_table_stays_unlisted() {
        let table = empty();
        add(&table, 1 << 48..(1 << 48) + PAGE);
        add(&table, PAGE..PAGE + (1 << 40));
        assert!(table.spans.iter().all(|span| span.load(Relaxed) == 0));
        (1..=SLOTS + 1).for_each(|page| add(&table, page * PAGE..(page + 1) * PAGE));
        let slots = [SLOTS, SLOTS + 1].map(|page| find(&table, page * PAGE..page * PAGE + 1));
        assert_eq!(slots, [Some((SLOTS - 1, 0)), None]);
    }
}
