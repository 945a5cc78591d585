//! `MPI_Alloc_mem`: memory that the host's other ranks can map, and that keeps its registration.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use halyard_host::heap::{Heap, Mappable, PeerHeaps, TableHolder};

use super::hints;
use crate::{Info, Result, engine, ensure, error, locked};

/// The memory that is shared with other ranks, though it is private as far as the program knows.
pub(super) struct Exported {
    heap: Heap,
    /// The end of this process's part of each window from `MPI_Win_allocate`, by its start.
    parts: BTreeMap<usize, usize>,
}

/// A fork waits for this lock, so its holder must wait for nothing else.
pub(super) static EXPORTED: Mutex<Exported> =
    Mutex::new(Exported { heap: Heap::new(), parts: BTreeMap::new() });

/// The other ranks' heaps that this process has mapped.
pub(crate) static PEER_HEAPS: PeerHeaps = PeerHeaps::new();

/// The segment of the window that this process freed last.
pub(super) static SPARE: halyard_osc::SpareSlot = halyard_osc::SpareSlot::new();

impl Exported {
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
        locked(&EXPORTED).parts.insert(range.start, range.end);
        Self(range.start)
    }
}

impl Drop for PrivatePart {
    fn drop(&mut self) {
        locked(&EXPORTED).parts.remove(&self.0);
    }
}

/// `MPI_Alloc_mem`. A forked child registers nothing: the network is its parent's, and the engine may have been locked
/// by a thread that did not survive the fork.
pub fn allocate(size: i64, info: &Info) -> Result<*mut u8> {
    ensure!(size >= 0, Arg, "size is {size}, and must not be negative");
    let mut exported = locked(&EXPORTED);
    let (allocated, is_forked) =
        (exported.heap.allocate(size as usize, hints::alignment(info)), exported.heap.is_inherited());
    drop(exported);
    let (base, len) = allocated.map_err(|cause| error!(NoMem, "{cause}"))?;
    if !is_forked {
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
    let exported = locked(&EXPORTED);
    let (len, is_forked) = (exported.heap.len_of(base), exported.heap.is_inherited());
    drop(exported);
    let len = len.ok_or_else(|| error!(Base, "{base:p} is not from MPI_Alloc_mem, or was freed before"))?;
    if !is_forked {
        engine::lock().pml.unpin(base, len);
    }
    locked(&EXPORTED).heap.free(base);
    Ok(())
}

pub(crate) fn mappable(base: *mut u8, len: usize) -> Option<Mappable> {
    locked(&EXPORTED).heap.mappable(base, len)
}

/// Lets peers map this memory for messages too.
///
/// # Safety
/// As for [`Heap::list_in`].
pub(crate) unsafe fn list_in(table: TableHolder) {
    // SAFETY: the caller's promise.
    unsafe { locked(&EXPORTED).heap.list_in(table) }
}
