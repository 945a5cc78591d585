//! `MPI_Alloc_mem`: memory that a window's neighbours can map, and that keeps its registration.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use halyard_osc::{Heap, Mappable, PeerHeaps};

use super::hints;
use crate::{Info, Result, engine, ensure, error, locked};

/// The memory that is shared with neighbours, though it is private as far as the program knows.
pub(super) struct Lent {
    heap: Heap,
    /// The end of this process's part of each window from `MPI_Win_allocate`, by its start.
    parts: BTreeMap<usize, usize>,
}

/// A fork waits for this lock, so its holder must wait for nothing else.
pub(super) static LENT: Mutex<Lent> = Mutex::new(Lent { heap: Heap::new(), parts: BTreeMap::new() });

/// The neighbours' heaps that this process has mapped.
pub(crate) static PEER_HEAPS: PeerHeaps = PeerHeaps::new();

impl Lent {
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.heap.shared_ranges().chain(self.parts.iter().map(|(&start, &end)| start..end))
    }

    /// Makes it a forked child's, which shares none of it.
    pub fn inherit(&mut self) {
        self.heap.inherit();
        self.parts.clear();
    }
}

/// Keeps a window's part from being shared with forked children, until this is dropped.
pub(super) struct PrivatePart(usize);

impl PrivatePart {
    pub fn new(range: Range<usize>) -> Self {
        locked(&LENT).parts.insert(range.start, range.end);
        Self(range.start)
    }
}

impl Drop for PrivatePart {
    fn drop(&mut self) {
        locked(&LENT).parts.remove(&self.0);
    }
}

/// A forked child registers nothing: the network is its parent's, and a thread that it lacks may hold the engine.
fn is_forked() -> bool {
    locked(&LENT).heap.is_inherited()
}

/// `MPI_Alloc_mem`.
pub fn allocate(size: i64, info: &Info) -> Result<*mut u8> {
    ensure!(size >= 0, Arg, "size is {size}, and must not be negative");
    let (base, len) = locked(&LENT).heap.allocate(size as usize, hints::alignment(info))?;
    if !is_forked() {
        // SAFETY: `free` ends the pin before the memory goes.
        unsafe { engine::lock().pml.pin(base, len) };
    }
    Ok(base)
}

/// `MPI_Free_mem`. Like C's `free` it takes a null pointer.
pub fn free(base: *mut u8) -> Result {
    if base.is_null() {
        return Ok(());
    }
    let len = locked(&LENT)
        .heap
        .len_of(base)
        .ok_or_else(|| error!(Base, "{base:p} is not from MPI_Alloc_mem, or was freed before"))?;
    if !is_forked() {
        engine::lock().pml.unpin(base, len);
    }
    locked(&LENT).heap.free(base);
    Ok(())
}

pub(crate) fn mappable(base: *mut u8, len: usize) -> Option<Mappable> {
    locked(&LENT).heap.mappable(base, len)
}
