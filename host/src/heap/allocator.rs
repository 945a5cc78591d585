//! A best-fit allocator over arenas of shared memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Weak;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::pages::{PAGE, pages_around, pages_within};
use super::segment::Segment;
use super::table::ArenaTable;
use crate::error::Error;
use crate::shared_memory::SharedHandle;
use crate::system::page_size;

/// Blocks are whole cache lines.
const GRANULE: usize = 64;
const SMALLEST_ARENA: usize = 2 << 20;
/// The freed bytes that may stay in memory at first, and at most.
const CACHE: Range<usize> = 8 << 20..64 << 20;
/// The C library's `free` unmaps a block if it is the largest so far within this range, or is above it. So a
/// program need not undo its `mprotect` of one.
const UNMAPPED_BY_FREE: Range<usize> = 128 << 10..32 << 20;

/// How another process can map a block. The default stands for memory that it cannot map.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Mappable {
    pub(super) handle: SharedHandle,
    pub(super) offset: usize,
}

/// The shared memory in which an [`ArenaTable`] lies. The heap does not keep it alive.
pub type TableHolder = Weak<dyn AsRef<ArenaTable> + Send + Sync>;

/// This process's mappable memory. The bookkeeping is in private memory, so a peer's stray store cannot damage it.
///
/// An arena costs a descriptor here and a mapping in each peer. To keep them few, each adds half to the heap's size.
pub struct Heap {
    arenas: BTreeMap<usize, Segment>,
    table: Option<TableHolder>,
    /// The arena that was emptied last, and stays for programs that allocate and free in a loop.
    spare: Option<usize>,
    /// The length of each block in use, by address.
    used: BTreeMap<usize, usize>,
    /// The same for each gap, and the gaps by length.
    gaps: BTreeMap<usize, usize>,
    by_len: BTreeSet<(usize, usize)>,
    cache: Cache,
    /// Freeing a block of at least this size undoes any `mprotect` of it.
    unprotected_from: usize,
    is_inherited: bool,
}

/// The free pages that may still be in memory.
struct Cache {
    /// The end of each run, by its start. A run lies in one gap.
    runs: BTreeMap<usize, usize>,
    len: usize,
    limit: usize,
}

impl Default for Heap {
    fn default() -> Self {
        Self::new()
    }
}

impl Heap {
    /// An empty heap.
    pub const fn new() -> Self {
        Self {
            arenas: BTreeMap::new(),
            table: None,
            spare: None,
            used: BTreeMap::new(),
            gaps: BTreeMap::new(),
            by_len: BTreeSet::new(),
            cache: Cache { runs: BTreeMap::new(), len: 0, limit: CACHE.start },
            unprotected_from: UNMAPPED_BY_FREE.start,
            is_inherited: false,
        }
    }

    /// Lists every arena in `table` from now on.
    ///
    /// # Safety
    /// The table must be empty, and have no other writer.
    pub unsafe fn list_in(&mut self, table: TableHolder) {
        self.table = Some(table);
        self.arenas.values().for_each(|arena| self.list(arena));
    }

    fn list(&self, arena: &Segment) {
        if let (Some(table), Some(handle)) = (self.table.as_ref().and_then(Weak::upgrade), arena.handle()) {
            // SAFETY: the promise of `list_in`.
            unsafe { (*table).as_ref().add(&arena.range(), handle) };
        }
    }

    /// A block of at least `size` bytes at a multiple of `alignment`, which is a power of two, and its length.
    pub fn allocate(&mut self, size: usize, alignment: usize) -> Result<(*mut u8, usize), Error> {
        let len = size.max(1).checked_next_multiple_of(GRANULE).unwrap_or(usize::MAX);
        let alignment = alignment.max(if len < PAGE { GRANULE } else { PAGE });
        let needed = len.saturating_add(alignment - GRANULE);
        // The gap that a block of the same size and alignment has left fits exactly, so that is tried first.
        let fitting = |least| {
            let &(room, gap) = self.by_len.range((least, 0)..).next()?;
            (gap.next_multiple_of(alignment) - gap <= room - len).then_some((room, gap))
        };
        let (room, gap) = match fitting(len).or_else(|| fitting(needed)) {
            Some(found) => found,
            None => self.grow(needed)?,
        };
        let start = gap.next_multiple_of(alignment);
        self.spare.take_if(|&mut spare| spare == gap);
        self.take_gap(gap);
        self.add_gap(gap, start - gap);
        self.add_gap(start + len, gap + room - start - len);
        self.used.insert(start, len);
        self.cache.remove(pages_around(start..start + len));
        Ok((std::ptr::with_exposed_provenance_mut(start), len))
    }

    /// Adds an arena of at least `needed` bytes, and returns its length and start.
    fn grow(&mut self, needed: usize) -> Result<(usize, usize), Error> {
        Segment::require_room(needed)?;
        self.drop_spare();
        let lens = [needed.max(self.len() / 2).max(SMALLEST_ARENA), needed];
        let make = |kind: fn(usize) -> Result<Segment, Error>| {
            let [ample, least] = lens.map(|len| len.next_multiple_of(page_size()));
            kind(ample).or_else(|_| kind(least))
        };
        // Peers reach private memory too, through a transport.
        let shared = if self.is_inherited { None } else { make(Segment::shared).ok() };
        let arena = shared.map_or_else(|| make(Segment::private), Ok)?;
        let range = arena.range();
        self.list(&arena);
        self.arenas.insert(range.start, arena);
        Ok((range.len(), range.start))
    }

    /// The length of the block that starts at `base`.
    pub fn len_of(&self, base: *mut u8) -> Option<usize> {
        self.used.get(&base.addr()).copied()
    }

    /// Frees the block that starts at `base`, if there is one. Its pages may be zeroed or unmapped.
    pub fn free(&mut self, base: *mut u8) {
        let Some(len) = self.used.remove(&base.addr()) else { return };
        let (block, arena) = (base.addr()..base.addr() + len, self.arena(base.addr()).range());
        let mut gap = block.clone();
        if gap.end < arena.end {
            gap.end += self.take_gap(gap.end);
        }
        if let Some((&before, _)) =
            self.gaps.range(arena.start..gap.start).next_back().filter(|(at, len)| *at + *len == gap.start)
        {
            self.take_gap(before);
            gap.start = before;
        }
        self.add_gap(gap.start, gap.len());

        let (touched, free) = (pages_around(block), pages_within(gap.clone()));
        let freed = touched.start.max(free.start)..touched.end.min(free.end);
        if len >= self.unprotected_from {
            self.unprotected_from = UNMAPPED_BY_FREE.end.min(len + 1);
            self.arena(gap.start).unprotect(freed.clone());
        }
        self.cache.add(freed);
        if self.cache.len > self.cache.limit {
            self.release_cache();
            // As with `malloc`, a size that comes again is then served from the cache.
            self.cache.limit = self.cache.limit.max(if 2 * len <= CACHE.end { 2 * len } else { 0 });
        }
        if gap == arena {
            self.drop_spare();
            self.spare = Some(arena.start);
            if arena.len() > CACHE.end.max(self.len() - arena.len()) {
                self.drop_spare();
            }
        }
    }

    /// How to map the `len` bytes at `base`, if they are this heap's and shared.
    pub fn mappable(&self, base: *mut u8, len: usize) -> Option<Mappable> {
        let (first, arena) = self.arenas.range(..=base.addr()).next_back()?;
        let handle = arena.handle().filter(|_| base.addr().saturating_add(len) <= arena.range().end)?;
        Some(Mappable { handle, offset: base.addr() - first })
    }

    /// The addresses that a forked child would share with this process.
    pub fn shared_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.arenas.values().filter(|arena| arena.handle().is_some()).map(Segment::range)
    }

    /// Makes it the heap of a forked child, which shares nothing from now on.
    pub fn inherit(&mut self) {
        self.arenas.values_mut().for_each(Segment::disown);
        (self.table, self.is_inherited) = (None, true);
    }

    /// Whether this process is a forked child.
    pub fn is_inherited(&self) -> bool {
        self.is_inherited
    }

    fn len(&self) -> usize {
        self.arenas.values().map(|arena| arena.range().len()).sum()
    }

    fn arena(&self, address: usize) -> &Segment {
        self.arenas.range(..=address).next_back().expect("the address is the heap's").1
    }

    fn release_cache(&mut self) {
        let mut runs = std::mem::take(&mut self.cache.runs).into_iter().peekable();
        while let Some((start, mut end)) = runs.next() {
            let arena = self.arena(start);
            while let Some(next) = runs.next_if(|&(at, _)| at == end && at < arena.range().end) {
                end = next.1;
            }
            // SAFETY: cached pages are free.
            unsafe { arena.release(start..end) };
        }
        self.cache.len = 0;
    }

    fn drop_spare(&mut self) {
        let Some(arena) = self.spare.take().and_then(|first| self.arenas.remove(&first)) else { return };
        self.take_gap(arena.range().start);
        self.cache.remove(arena.range());
        if let Some(table) = self.table.as_ref().and_then(Weak::upgrade) {
            (*table).as_ref().remove(&arena.range());
        }
        // SAFETY: it holds no block. Unmapping is not enough while a peer or child maps it too.
        unsafe { arena.release(arena.range()) };
    }

    fn add_gap(&mut self, start: usize, len: usize) {
        if len > 0 {
            self.gaps.insert(start, len);
            self.by_len.insert((len, start));
        }
    }

    /// Removes the gap at `start` and returns its length, which is zero if there is none.
    fn take_gap(&mut self, start: usize) -> usize {
        self.gaps.remove(&start).inspect(|&len| _ = self.by_len.remove(&(len, start))).unwrap_or(0)
    }
}

impl Cache {
    fn add(&mut self, pages: Range<usize>) {
        if !pages.is_empty() {
            self.runs.insert(pages.start, pages.end);
            self.len += pages.len();
        }
    }

    fn remove(&mut self, pages: Range<usize>) {
        while let Some((&start, &end)) = self.runs.range(..pages.end).next_back()
            && end > pages.start
        {
            self.runs.remove(&start);
            self.len -= end - start;
            self.add(start..pages.start);
            self.add(pages.end..end);
        }
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;
    use crate::heap::snapshot;

    fn resident(heap: &Heap) -> usize {
        heap.shared_ranges().flat_map(snapshot::resident).map(|run| run.len()).sum()
    }

    fn filled(heap: &mut Heap, size: usize) -> *mut u8 {
        let (base, len) = heap.allocate(size, 1).unwrap();
        // SAFETY: the block is that long.
        unsafe { base.write_bytes(1, len) };
        base
    }

    #[test]
    fn blocks_are_aligned_and_apart_and_keep_their_bytes_and_their_room_comes_back() {
        fn run(steps: Vec<(u32, u8, u8, bool)>) {
            let (mut heap, mut live) = (Heap::new(), Vec::<(*mut u8, usize)>::new());
            let ends = |(base, len): (*mut u8, usize)| [base, base.wrapping_add(len - 1)];
            for (bits, shift, alignment, frees) in steps {
                if frees && !live.is_empty() {
                    heap.free(live.swap_remove(bits as usize % live.len()).0);
                    // SAFETY: the blocks are live.
                    assert!(live.iter().copied().flat_map(ends).all(|end| unsafe { end.read() } == 1));
                    continue;
                }
                let (size, alignment) = (bits as usize >> (5 + shift % 27), 1 << (alignment % 22));
                let (base, len) = heap.allocate(size, alignment).unwrap();
                assert!(len >= size && base.addr() % alignment == 0 && heap.mappable(base, len).is_some());
                let is_apart =
                    |&(at, n): &(*mut u8, usize)| at.wrapping_add(n) <= base || base.wrapping_add(len) <= at;
                assert!(live.iter().all(is_apart));
                // SAFETY: the block is live.
                ends((base, len)).into_iter().for_each(|end| unsafe { end.write(1) });
                live.push((base, len));
            }
            live.into_iter().for_each(|(base, _)| heap.free(base));
            assert!(heap.arenas.len() <= 1 && heap.by_len.len() == heap.arenas.len());
            assert_eq!(heap.gaps.values().sum::<usize>(), heap.len());
        }
        QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).quickcheck(run as fn(_));
    }

    #[test]
    fn freed_pages_leave_memory_whatever_the_size_of_the_blocks() {
        for size in [640, 5000, 1 << 20] {
            let (mut heap, count) = (Heap::new(), (40 << 20) / size);
            let blocks: Vec<_> = (0..count).map(|_| filled(&mut heap, size)).collect();
            let kept = |index: &usize| index.is_multiple_of(count / 4);
            (0..count).filter(|index| !kept(index)).for_each(|index| heap.free(blocks[index]));
            assert!(resident(&heap) <= CACHE.start + 5 * (size + 2 * page_size()), "blocks of {size}");
        }
    }

    #[test]
    fn a_loop_reuses_its_pages() {
        for size in [64, 1 << 20, 20 << 20] {
            let mut heap = Heap::new();
            for _ in 0..3 {
                let block = filled(&mut heap, size);
                heap.free(block);
            }
            assert!(resident(&heap) >= size, "blocks of {size}");
        }
    }

    #[test]
    fn arenas_are_few_and_the_first_is_small() {
        let mut heap = Heap::new();
        heap.allocate(1, 1).unwrap();
        assert_eq!(heap.len(), SMALLEST_ARENA);
        (0..1000).for_each(|_| _ = heap.allocate(100 << 20, 1).unwrap());
        assert!(heap.arenas.len() < 25);
    }
}
