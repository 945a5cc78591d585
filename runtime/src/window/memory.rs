//! `MPI_Alloc_mem`: memory that a window's neighbours can map, and that keeps its registration.

use std::sync::Mutex;

use halyard_osc::{Heap, Mappable};

use super::hints;
use crate::{Info, Result, engine, ensure, error, locked};

static HEAP: Mutex<Heap> = Mutex::new(Heap::new());

/// `MPI_Alloc_mem`.
pub fn allocate(size: i64, info: &Info) -> Result<*mut u8> {
    ensure!(size >= 0, Arg, "size is {size}, and must not be negative");
    let (base, len) = locked(&HEAP).allocate(size as usize, hints::alignment(info))?;
    // SAFETY: `free` ends the pin before the memory goes.
    unsafe { engine::lock().pml.pin(base, len) };
    Ok(base)
}

/// `MPI_Free_mem`. Like C's `free` it takes a null pointer.
pub fn free(base: *mut u8) -> Result {
    if base.is_null() {
        return Ok(());
    }
    let mut heap = locked(&HEAP);
    let len = heap
        .len_of(base)
        .ok_or_else(|| error!(Base, "{base:p} is not from MPI_Alloc_mem, or was freed before"))?;
    engine::lock().pml.unpin(base, len);
    heap.free(base);
    Ok(())
}

pub(super) fn mappable(base: *mut u8, len: usize) -> Option<Mappable> {
    locked(&HEAP).mappable(base, len)
}
