//! Anonymous memory that other processes of the host can map. It has no name in any file system.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Error;

/// Names a [`SharedMemory`] to other processes, for as long as its creator holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct SharedHandle {
    pub(crate) pid: i32,
    descriptor: i32,
    pub(crate) inode: u64,
    len: u64,
}

impl SharedHandle {
    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", self.pid, self.descriptor)
    }

    /// Whether the creator still holds the memory. Unlike a pidfd this costs no descriptor per peer,
    /// and the inode rules out a reused process id. In doubt the answer is yes.
    pub(crate) fn is_held(&self) -> bool {
        match std::fs::metadata(self.path()) {
            Ok(file) => file.ino() == self.inode,
            Err(error) => !matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)),
        }
    }
}

/// A mapping of zero-filled shared memory. Pages cost nothing until they are touched.
#[derive(Debug)]
pub struct SharedMemory {
    base: *mut u8,
    handle: SharedHandle,
    /// The creator keeps the file open, since that is how others find it.
    file: Option<File>,
}

// SAFETY: the mapping belongs to the process, and this type only hands out its address.
unsafe impl Send for SharedMemory {}
// SAFETY: as above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// Creates `len` bytes, aligned to a page.
    pub fn create(len: usize) -> Result<Self, Error> {
        let create = || {
            // SAFETY: the name is a C string.
            let descriptor = unsafe { libc::memfd_create(c"halyard".as_ptr(), libc::MFD_CLOEXEC) };
            if descriptor < 0 {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: the descriptor is new, so nothing else owns it.
            let file = unsafe { File::from_raw_fd(descriptor) };
            file.set_len(len.max(1) as u64)?;
            let pid = std::process::id() as i32;
            let handle = SharedHandle { pid, descriptor, inode: file.metadata()?.ino(), len: len as u64 };
            Ok(Self { base: map(&file, len)?, handle, file: Some(file) })
        };
        create().map_err(|error| explain(&format!("cannot create {len} bytes of shared memory"), &error))
    }

    /// Maps memory that another process of this host created.
    pub fn attach(handle: &SharedHandle) -> Result<Self, Error> {
        let attach = || {
            let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
            let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open(handle.path())?;
            let found = file.metadata()?;
            if found.ino() != handle.inode || found.len() < handle.len {
                return Err(io::Error::from_raw_os_error(libc::ENOENT));
            }
            Ok(Self { base: map(&file, handle.len as usize)?, handle: *handle, file: None })
        };
        attach().map_err(|error| explain(&format!("cannot map the memory of process {}", handle.pid), &error))
    }

    /// The first byte.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.base
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.handle.len as usize
    }

    /// Whether the size is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Has the kernel supply the pages of `range` in one go. Older kernels refuse, and fault for each instead.
    pub fn populate(&self, range: Range<usize>) {
        assert!(range.start <= range.end && range.end <= self.len());
        // SAFETY: the range's pages lie within the mapping, whose bytes this leaves as they are.
        unsafe {
            let start = range.start - range.start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(self.base.add(start).cast(), range.end - start, libc::MADV_POPULATE_WRITE);
        }
    }

    /// Gives the creator's descriptor back and keeps the mapping. Nobody can attach afterwards.
    pub fn seal(&mut self) {
        self.file = None;
    }

    /// What another process passes to [`attach`](Self::attach).
    pub fn handle(&self) -> SharedHandle {
        self.handle
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and it is unmapped only here.
        unsafe { libc::munmap(self.base.cast(), self.len().max(1)) };
    }
}

fn map(file: &File, len: usize) -> io::Result<*mut u8> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
    let base = unsafe {
        libc::mmap(std::ptr::null_mut(), len.max(1), access, libc::MAP_SHARED, file.as_raw_fd(), 0)
    };
    if base == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(base.cast()) }
}

/// Adds the remedy for the causes that have one.
pub(crate) fn explain(what: &str, error: &io::Error) -> Error {
    let remedy = match error.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => "; raise the limit on open files (ulimit -n)",
        Some(libc::ENOMEM) => "; free some memory, or raise ulimit -v or vm.max_map_count",
        Some(libc::EFBIG) => "; raise the limit on file sizes (ulimit -f)",
        Some(libc::ENOENT | libc::ESRCH) => "; the process has ended",
        Some(libc::EACCES | libc::EPERM) => "; ranks that may not see each other need HALYARD_BTL=self,tcp",
        _ => "",
    };
    Error::new(format!("{what}: {error}{remedy}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attached_mapping_shows_the_creators_bytes_and_outlives_it() {
        let created = SharedMemory::create(5000).unwrap();
        let (handle, attached) = (created.handle(), SharedMemory::attach(&created.handle()).unwrap());
        // SAFETY: inside the mapping.
        unsafe { created.as_ptr().add(4999).write(7) };
        assert!(handle.is_held());
        drop(created);
        // SAFETY: inside the mapping.
        assert_eq!(unsafe { attached.as_ptr().add(4999).read() }, 7);
        assert!(!handle.is_held());
        assert!(SharedMemory::attach(&handle).is_err());
    }
}
