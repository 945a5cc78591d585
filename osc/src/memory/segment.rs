//! One mapping of zero-filled memory, whose pages cost nothing until they are touched.

use std::ops::Range;
use std::{io, mem, ptr};

use halyard_btl::{SharedHandle, SharedMemory};

use super::system_info;
use crate::error::{Result, ensure};
use crate::{Error, Fault};

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

pub(crate) struct Segment {
    range: Range<usize>,
    /// `None` if it is private.
    shared: Option<SharedMemory>,
}

impl Segment {
    pub fn shared(len: usize) -> Result<Self> {
        SharedMemory::create(len).map(Self::from).map_err(|cause| Error::new(Fault::NoMemory, cause))
    }

    pub fn attach(handle: &SharedHandle) -> Result<Self> {
        SharedMemory::attach(handle).map(Self::from).map_err(|cause| Error::new(Fault::NoMemory, cause))
    }

    pub fn private(len: usize) -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
        let base = unsafe { libc::mmap(ptr::null_mut(), len, READ_WRITE, flags, -1, 0) };
        ensure!(
            base != libc::MAP_FAILED,
            NoMemory,
            "cannot map {len} bytes: {}; free some memory, or raise ulimit -v or vm.max_map_count",
            io::Error::last_os_error()
        );
        let start = base.expose_provenance();
        Ok(Self { range: start..start + len, shared: None })
    }

    /// Refuses more than the host has. The kernel would grant any size, and kill later.
    pub fn require_room(len: usize) -> Result {
        let system = system_info();
        let total = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
        ensure!(len <= total || total == 0, NoMemory, "{len} bytes are needed, and this host has {total}");
        Ok(())
    }

    pub fn as_ptr(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.range.start)
    }

    pub fn range(&self) -> Range<usize> {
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
    pub fn disown(&mut self) {
        mem::forget(self.shared.take());
    }

    /// Undoes any `mprotect` of `pages`.
    pub fn unprotect(&self, pages: Range<usize>) {
        assert!(self.range.start <= pages.start && pages.end <= self.range.end);
        // SAFETY: the pages are this mapping's, and lose no right that it was made with.
        unsafe { libc::mprotect(pages.start as _, pages.len(), READ_WRITE) };
    }

    /// Gives `pages` back to the system, in every process that maps them. Locked pages stay.
    ///
    /// # Safety
    /// Nothing may need what they hold.
    pub unsafe fn release(&self, pages: Range<usize>) {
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
