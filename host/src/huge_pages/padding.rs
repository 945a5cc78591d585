//! Makes one mapping hold a whole block, as a huge page needs. The edge of a buffer from `malloc` seldom lies in one.
//!
//! The kernel joins an empty mapping to a neighbour of the same kind. Padding that has served is never unmapped, since a
//! program may have mapped something of its own over it by then.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::BLOCK;
use crate::mappings::{self, Kind, Mapping};

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;
/// The most address space that padding takes.
const MAX_PADDING: usize = 64 << 20;
/// Padding leaves the program break this much room to grow.
const ROOM_FOR_HEAP: usize = 1 << 30;
/// A longer heap is not grown, since `malloc` cannot shrink it below the piece that is kept.
const LONGEST_HEAP: usize = 32 << 20;
/// `malloc` takes a piece of this size from the heap.
const PIECE: usize = 96 << 10;

#[derive(Default)]
pub struct Padding {
    mapped: usize,
    /// Keeps `malloc` from giving back the end of the heap's last block.
    end_of_heap: Vec<u8>,
}

impl Padding {
    /// Calls `promote` if one writable anonymous mapping holds `block`, or can be made to. Returns its answer.
    pub fn with_whole_block(&mut self, block: usize, promote: impl FnOnce() -> bool) -> bool {
        let block = block..block + BLOCK;
        let Some(Mapping { range, kind, .. }) = only_mapping_in(&block) else { return false };
        let mut gaps = vec![block.start..range.start, range.end..block.end];
        let mut end_of_heap = None;
        if kind == Kind::Heap && range.end < block.end {
            end_of_heap = (range.len() <= LONGEST_HEAP).then(|| grow_heap(block.end)).flatten();
            gaps.truncate(2 - usize::from(end_of_heap.is_some()));
        }
        gaps.retain(|gap| !gap.is_empty());
        let len = gaps.iter().map(Range::len).sum::<usize>();
        let is_in_the_way =
            |gap: &Range<usize>| gap.end > program_break() && gap.start < program_break() + ROOM_FOR_HEAP;
        if self.mapped + len > MAX_PADDING || gaps.iter().any(is_in_the_way) {
            return false;
        }
        let padded =
            gaps.iter().take_while(|gap| pad(gap.start, gap.len(), libc::MAP_FIXED_NOREPLACE)).count();
        if padded < gaps.len() || !promote() {
            // SAFETY: these mappings are new, and nothing uses them.
            gaps[..padded].iter().for_each(|gap| _ = unsafe { libc::munmap(gap.start as _, gap.len()) });
            return false;
        }
        self.mapped += len;
        self.end_of_heap = end_of_heap.unwrap_or_else(|| std::mem::take(&mut self.end_of_heap));
        true
    }
}

fn only_mapping_in(block: &Range<usize>) -> Option<Mapping> {
    let mut all = mappings::read("/proc/self/maps")?;
    all.retain(|it| it.range.start < block.end && it.range.end > block.start);
    let is_plain =
        |it: &Mapping| matches!(it.kind, Kind::Anonymous | Kind::Heap) && it.protection == READ_WRITE;
    all.pop().filter(|only| all.is_empty() && is_plain(only))
}

fn program_break() -> usize {
    // SAFETY: with no increment the call only reads.
    unsafe { libc::sbrk(0) }.addr()
}

/// Has `malloc` move the program break past `end`. Returns the piece that holds it there.
fn grow_heap(end: usize) -> Option<Vec<u8>> {
    let mut pieces = Vec::with_capacity((LONGEST_HEAP + BLOCK) / PIECE);
    while pieces.len() < pieces.capacity() {
        let mut piece = Vec::<u8>::new();
        piece.try_reserve_exact(PIECE).ok()?;
        match piece.as_ptr().addr() + PIECE {
            // This allocator, or this thread's, has its memory elsewhere.
            reached if reached > program_break() => return None,
            reached if reached >= end => return Some(piece),
            _ => pieces.push(piece),
        }
    }
    None
}

fn pad(address: usize, len: usize, flags: i32) -> bool {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: no caller lets the call replace a mapping.
    unsafe { libc::mmap(address as _, len, READ_WRITE, flags, -1, 0) != libc::MAP_FAILED }
}

/// The kernel puts each new mapping below the last. This keeps the next from sharing a block with the last.
pub fn pad_next_mapping() {
    // A multiple of a block would be aligned, and leave a hole above it.
    pad(0, BLOCK + crate::heap::PAGE, 0);
}

/// A hint for `mmap` that keeps `len` bytes of shared memory out of the blocks of the program's buffers.
pub fn address_for_own_mapping(len: usize) -> usize {
    /// The hints go round this much address space, which ends as far below the stack.
    const SPAN: usize = 64 << 30;
    static USED: AtomicUsize = AtomicUsize::new(0);
    let offset = USED.fetch_add(len.next_multiple_of(crate::heap::PAGE) % SPAN, Relaxed) % SPAN;
    ((&raw const len).addr() / SPAN).checked_sub(2).map_or(0, |first| first * SPAN + offset)
}
