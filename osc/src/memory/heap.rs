//! Memory that the other processes of the host can map, should it become part of a window.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;

use halyard_btl::{SharedHandle, SharedMemory};

use crate::error::{Result, ensure};
use crate::{Error, Fault};

pub(crate) const PAGE: usize = 4096;
/// Blocks are whole cache lines.
const GRAIN: usize = 64;
/// Blocks share arenas of this size, since each arena costs a descriptor. A larger block has its own.
const ARENA: usize = 64 << 20;

/// How another process can map a block.
#[derive(Clone, Copy, Debug)]
pub struct Mappable {
    pub(crate) handle: SharedHandle,
    pub(crate) offset: usize,
}

/// A best-fit allocator over shared memory. Its books are private, so a stray store cannot damage them.
#[derive(Default)]
pub struct Heap {
    arenas: BTreeMap<usize, SharedMemory>,
    /// The length of each block in use, by address.
    used: BTreeMap<usize, usize>,
    /// The same for each gap, and the gaps by length.
    gaps: BTreeMap<usize, usize>,
    by_len: BTreeSet<(usize, usize)>,
}

/// Shared memory costs nothing until it is touched, so the kernel would grant any size and kill later.
pub(crate) fn create_segment(len: usize) -> Result<SharedMemory> {
    let mut system = MaybeUninit::<libc::sysinfo>::zeroed();
    // SAFETY: the pointer is valid, and all zero is a valid value should the call fail.
    let system = unsafe {
        libc::sysinfo(system.as_mut_ptr());
        system.assume_init()
    };
    let total = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
    ensure!(len <= total || total == 0, NoMemory, "{len} bytes are needed, and this host has {total}");
    SharedMemory::create(len).map_err(|cause| Error::new(Fault::NoMemory, cause))
}

impl Heap {
    /// An empty heap.
    pub const fn new() -> Self {
        Self {
            arenas: BTreeMap::new(),
            used: BTreeMap::new(),
            gaps: BTreeMap::new(),
            by_len: BTreeSet::new(),
        }
    }

    /// A block of at least `size` bytes at a multiple of `alignment`, which is a power of two, and its length.
    pub fn allocate(&mut self, size: usize, alignment: usize) -> Result<(*mut u8, usize)> {
        let len = size.max(1).checked_next_multiple_of(GRAIN).unwrap_or(usize::MAX);
        let alignment = alignment.max(if len < PAGE { GRAIN } else { PAGE });
        let needed = len.saturating_add(alignment - GRAIN);
        let (room, gap) = match self.by_len.range((needed, 0)..).next() {
            Some(&found) => found,
            None => {
                let arena = create_segment(needed.max(ARENA))?;
                let found = (arena.len(), arena.as_ptr().expose_provenance());
                self.arenas.insert(found.1, arena);
                found
            }
        };
        let start = gap.next_multiple_of(alignment);
        self.take_gap(gap);
        self.add_gap(gap, start - gap);
        self.add_gap(start + len, gap + room - start - len);
        self.used.insert(start, len);
        Ok((std::ptr::with_exposed_provenance_mut(start), len))
    }

    /// The length of the block that starts at `base`.
    pub fn len_of(&self, base: *mut u8) -> Option<usize> {
        self.used.get(&base.addr()).copied()
    }

    /// Frees the block that starts at `base`, if there is one.
    pub fn free(&mut self, base: *mut u8) {
        let mut start = base.addr();
        let (Some(len), Some((first, arena))) = (self.used.remove(&start), self.arena_of(start)) else {
            return;
        };
        let (mut end, size) = (start + len, arena.len());
        if end < first + size {
            end += self.take_gap(end);
        }
        if let Some((&before, _)) =
            self.gaps.range(first..start).next_back().filter(|(at, len)| *at + *len == start)
        {
            self.take_gap(before);
            start = before;
        }
        // One arena stays, for programs that allocate and free in a loop.
        if end - start == size && (size > ARENA || self.arenas.len() > 1) {
            self.arenas.remove(&first);
        } else {
            self.add_gap(start, end - start);
        }
    }

    /// How to map the `len` bytes at `base`, if they are this heap's.
    pub fn mappable(&self, base: *mut u8, len: usize) -> Option<Mappable> {
        let (first, arena) = self.arena_of(base.addr())?;
        let offset = base.addr() - first;
        (offset.checked_add(len)? <= arena.len()).then(|| Mappable { handle: arena.handle(), offset })
    }

    fn arena_of(&self, address: usize) -> Option<(usize, &SharedMemory)> {
        self.arenas.range(..=address).next_back().map(|(&first, arena)| (first, arena))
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

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    #[test]
    fn blocks_are_aligned_and_apart_and_their_room_comes_back() {
        fn run(steps: Vec<(u32, u8, u8, bool)>) {
            let (mut heap, mut live) = (Heap::new(), Vec::<(*mut u8, usize)>::new());
            for (bits, shift, alignment, frees) in steps {
                if frees && !live.is_empty() {
                    heap.free(live.swap_remove(bits as usize % live.len()).0);
                    continue;
                }
                let (size, alignment) = (bits as usize >> (5 + shift % 27), 1 << (alignment % 22));
                let (base, len) = heap.allocate(size, alignment).unwrap();
                assert!(len >= size && base.addr() % alignment == 0 && heap.mappable(base, len).is_some());
                let is_apart =
                    |&(at, n): &(*mut u8, usize)| at.wrapping_add(n) <= base || base.wrapping_add(len) <= at;
                assert!(live.iter().all(is_apart));
                live.push((base, len));
            }
            live.into_iter().for_each(|(base, _)| heap.free(base));
            assert!(heap.arenas.len() <= 1 && heap.by_len.len() == heap.arenas.len());
            assert!(heap.gaps.values().all(|&len| len == ARENA));
        }
        QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).quickcheck(run as fn(_));
    }
}
