//! One mapping of zero-filled memory, whose pages cost nothing until they are touched.

use std::ops::Range;
use std::{io, mem, ptr};

use super::pages::system_info;
use crate::error::Error;
use crate::shared_memory::{SharedHandle, SharedMemory};

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// A mapping, which ends when this is dropped.
pub struct Segment {
    range: Range<usize>,
    /// `None` if it is private.
    shared: Option<SharedMemory>,
}

impl Segment {
    /// New memory that other processes can [`attach`](Self::attach).
    pub fn shared(len: usize) -> Result<Self, Error> {
        SharedMemory::create(len).map(Self::from)
    }

    /// Maps another process's segment.
    pub fn attach(handle: &SharedHandle) -> Result<Self, Error> {
        SharedMemory::attach(handle).map(Self::from)
    }

    /// New memory for this process alone.
    pub fn private(len: usize) -> Result<Self, Error> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
        let base = unsafe { libc::mmap(ptr::null_mut(), len, READ_WRITE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            let cause = io::Error::last_os_error();
            return Err(Error::new(format!(
                "cannot map {len} bytes: {cause}; free some memory, or raise ulimit -v or vm.max_map_count"
            )));
        }
        let start = base.expose_provenance();
        Ok(Self { range: start..start + len, shared: None })
    }

    /// Refuses more than the host has. The kernel would grant any size, and kill the process later.
    pub fn require_room(len: usize) -> Result<(), Error> {
        let system = system_info();
        let total = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
        if len > total && total != 0 {
            return Err(Error::new(format!("{len} bytes are needed, and this host has {total}")));
        }
        Ok(())
    }

    /// Its first byte.
    pub fn as_ptr(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.range.start)
    }

    pub(super) fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// What another process passes to [`attach`](Self::attach), if it is shared.
    pub fn handle(&self) -> Option<SharedHandle> {
        self.shared.as_ref().map(SharedMemory::handle)
    }

    /// Lets nobody attach from now on, which frees a descriptor.
    pub fn seal(&mut self) {
        self.shared.iter_mut().for_each(SharedMemory::seal);
    }

    /// Treats it as private from now on. For a forked child, which must leave its parent's file alone.
    pub(super) fn disown(&mut self) {
        mem::forget(self.shared.take());
    }

    /// Undoes any `mprotect` of `pages`.
    pub(super) fn unprotect(&self, pages: Range<usize>) {
        assert!(self.range.start <= pages.start && pages.end <= self.range.end);
        // SAFETY: the pages are this mapping's, and lose no right that it was made with.
        unsafe { libc::mprotect(pages.start as _, pages.len(), READ_WRITE) };
    }

    /// Gives `pages` back to the system, in every process that maps them. Locked pages stay.
    ///
    /// # Safety
    /// Nothing may need what they hold.
    pub(super) unsafe fn release(&self, pages: Range<usize>) {
        self.unprotect(pages.clone());
        let advice = if self.shared.is_some() { libc::MADV_REMOVE } else { libc::MADV_DONTNEED };
        // SAFETY: the pages are this mapping's, and the caller gives them up.
        unsafe { libc::madvise(pages.start as _, pages.len(), advice) };
    }
}

impl From<SharedMemory> for Segment {
    fn from(memory: SharedMemory) -> Self {
        let start = memory.as_ptr().expose_provenance();
        Self { range: start..start + memory.len(), shared: Some(memory) }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        if self.shared.is_none() {
            // SAFETY: nothing else owns a private segment's mapping.
            unsafe { libc::munmap(self.as_ptr().cast(), self.range.len()) };
        }
    }
}
