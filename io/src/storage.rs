//! An open file, and the system calls on it. All go through the C library, where profilers look for them.

use std::ffi::{CStr, c_int};
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use halyard_host::descriptor::lift;

use crate::view::len;
use crate::{Direction, FileSystem, Geometry, Outcome, folder};

/// What ROMIO lets a name begin with to choose its driver.
const PREFIXES: [&str; 13] = [
    "ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "beegfs:", "panfs:", "pvfs:", "pvfs2:", "ime:", "daos:",
    "quobyte:", "testfs:",
];

/// A file's name without any prefix of ROMIO's. The file system itself says what it is.
pub fn without_prefix(name: &[u8]) -> &[u8] {
    let strip = |prefix: &&str| {
        let (start, rest) = name.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
    };
    PREFIXES.iter().find_map(strip).unwrap_or(name)
}

/// Whether opening a file makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation {
    /// It must exist.
    Never,
    /// If it is missing.
    Allowed,
    /// It must not exist.
    Required,
    /// Another process has just made it, if it was missing.
    Done {
        /// As that process sees it.
        inode: u64,
    },
}

/// How to open a file.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether it is to be read.
    pub reads: bool,
    /// Whether it is to be written.
    pub writes: bool,
    /// Whether to make it.
    pub creation: Creation,
    /// Whether processes on other hosts may use it meanwhile.
    pub spans_hosts: bool,
}

/// One process's descriptor of a file.
#[derive(Debug)]
pub struct Storage {
    file: File,
    writes: bool,
    /// Whether it bypasses this host's cache.
    is_direct: bool,
    /// Whether other processes see a write at once, with no sync.
    pub is_coherent: bool,
    /// What it lies on.
    pub geometry: Geometry,
    /// Its device and inode.
    pub identity: [u64; 2],
}

impl Storage {
    /// Opens the file at `path`.
    pub fn open(path: &Path, options: Options) -> io::Result<Self> {
        let file = lift(open_file(path, options)?)?;
        let status = file.metadata()?;
        if status.is_dir() {
            return Err(io::Error::from_raw_os_error(libc::EISDIR));
        }
        let file_system = FileSystem::of(file.as_raw_fd())?;
        let is_shared = options.spans_hosts && options.writes && status.is_file();
        let is_direct = is_shared && file_system == FileSystem::CloseToOpen;
        if is_direct {
            // A cached page would be written back whole, over what another host has put into it.
            // SAFETY: the call takes no pointer.
            retry(|| unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_DIRECT) })?;
        }
        let geometry = Geometry { file_system, block: status.blksize().max(1) };
        let is_coherent = !is_shared || file_system != FileSystem::Parallel;
        let storage = Self {
            file,
            writes: options.writes,
            is_direct,
            is_coherent,
            geometry,
            identity: [status.dev(), status.ino()],
        };
        if options.spans_hosts && file_system == FileSystem::CloseToOpen {
            // Opening keeps old pages if this host has a writer, or if the server's clock has not ticked since.
            storage.refresh()?;
        }
        Ok(storage)
    }

    pub(crate) fn is_local(&self) -> bool {
        self.geometry.file_system == FileSystem::Local
    }

    pub(crate) fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// Moves `len` bytes, or as many as it can, however the kernel cuts them up.
    ///
    /// # Safety
    /// `memory` must be valid for them, and writable for a read.
    pub(crate) unsafe fn transfer(
        &self,
        direction: Direction,
        offset: u64,
        memory: *mut u8,
        len: usize,
    ) -> Outcome {
        let len = match direction {
            Direction::Read if self.is_direct => match self.available(offset, len) {
                Ok(len) => len,
                Err(error) => return Outcome { len: 0, error: Some(error) },
            },
            _ => len,
        };
        let mut done = 0;
        while done < len {
            let (at, offset) = (memory.wrapping_add(done).cast(), (offset + done as u64) as i64);
            // SAFETY: the caller's promise.
            let moved = retry(|| unsafe {
                match direction {
                    Direction::Read => libc::pread(self.descriptor(), at, len - done, offset),
                    Direction::Write => libc::pwrite(self.descriptor(), at, len - done, offset),
                }
            });
            let error = match moved {
                Ok(0) if direction == Direction::Read => break,
                Ok(0) => io::Error::from_raw_os_error(libc::ENOSPC),
                Ok(moved) => {
                    done += moved as usize;
                    continue;
                }
                Err(error) => error,
            };
            return Outcome { len: done, error: Some(error) };
        }
        Outcome::of(done)
    }

    /// How many of these bytes the file has. A direct read past its end gets the padding of NFS's reply too.
    fn available(&self, offset: u64, len: usize) -> io::Result<usize> {
        if offset + len as u64 <= status(self.descriptor(), c"", libc::AT_STATX_DONT_SYNC)?.stx_size {
            return Ok(len);
        }
        Ok(self.size()?.saturating_sub(offset).min(len as u64) as usize)
    }

    /// The size in bytes, from the server if there is one.
    pub fn size(&self) -> io::Result<u64> {
        if self.is_local() {
            return Ok(self.file.metadata()?.len());
        }
        Ok(status(self.descriptor(), c"", libc::AT_STATX_FORCE_SYNC)?.stx_size)
    }

    /// A size below which bytes that are written through a mapping stay.
    ///
    /// When a writer grows the file, ext4 may show the new size before it has zeroed the rest of the old last page.
    /// It holds the inode's lock throughout, and a search for data waits for that lock.
    pub(crate) fn settled_size(&self) -> io::Result<u64> {
        let size = self.size()?;
        // SAFETY: the call takes no pointer. It finds nothing so far out, and so moves nothing.
        unsafe { libc::lseek(self.descriptor(), i64::MAX, libc::SEEK_DATA) };
        Ok(size)
    }

    /// Cuts or extends it.
    pub fn set_size(&self, size: u64) -> io::Result<()> {
        // NFS skips a change to the size that it has cached.
        self.refresh()?;
        self.file.set_len(size)
    }

    /// Makes it hold `offsets`, and changes no byte. Unlike a new size, this cannot undo another writer's growth.
    pub(crate) fn extend(&self, offsets: Range<u64>) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        retry(|| unsafe { libc::fallocate(self.descriptor(), 0, offsets.start as i64, len(&offsets) as i64) })
            .map(drop)
    }

    /// Reserves room for its first `size` bytes. Nobody may write meanwhile, since the C library rewrites
    /// bytes where the file system cannot reserve.
    pub fn preallocate(&self, size: u64) -> io::Result<()> {
        if size == 0 {
            return Ok(());
        }
        // It writes zeros past what it takes for the end.
        self.refresh()?;
        loop {
            // SAFETY: the call takes no pointer.
            match unsafe { libc::posix_fallocate(self.descriptor(), 0, size as i64) } {
                0 => return Ok(()),
                libc::EINTR => {}
                number => return Err(io::Error::from_raw_os_error(number)),
            }
        }
    }

    /// Waits until what this process wrote is on the device.
    pub fn sync(&self) -> io::Result<()> {
        match if self.writes { self.file.sync_all() } else { Ok(()) } {
            // A device such as `/dev/null` has nothing to sync.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            outcome => outcome,
        }
    }

    /// Forgets what this host has cached, so that reads see what other hosts have synced.
    pub fn refresh(&self) -> io::Result<()> {
        if self.is_local() {
            return Ok(());
        }
        // SAFETY: the call takes no pointer. New attributes alone drop no page while this host has a writer.
        unsafe { libc::posix_fadvise(self.descriptor(), 0, 0, libc::POSIX_FADV_DONTNEED) };
        self.size().map(drop)
    }

    /// Makes what this process wrote visible to all, and closes it whatever the outcome.
    pub fn close(self) -> io::Result<()> {
        let synced = if self.is_local() { Ok(()) } else { self.sync() };
        // SAFETY: the descriptor is this file's own. Linux closes it even if the call is interrupted.
        let error = (unsafe { libc::close(self.file.into_raw_fd()) } != 0).then(io::Error::last_os_error);
        synced.and(error.filter(|it| it.kind() != ErrorKind::Interrupted).map_or(Ok(()), Err))
    }
}

fn open_file(path: &Path, options: Options) -> io::Result<File> {
    let open = |creation| {
        let mut wish = OpenOptions::new();
        wish.write(options.writes).custom_flags(libc::O_NOCTTY);
        wish.create(creation == Creation::Allowed).create_new(creation == Creation::Required);
        // A mapping needs the right to read, though it is only written.
        match wish.read(true).open(path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !options.reads => {
                wish.read(false).open(path)
            }
            outcome => outcome,
        }
    };
    if options.spans_hosts {
        folder::refresh(path);
    }
    match (open(options.creation), options.creation) {
        // The folder may have changed twice in one tick of the server's clock. Only creating then asks the server.
        (Err(error), Creation::Done { inode })
            if error.kind() == ErrorKind::NotFound && folder::may_be_stale(path) =>
        {
            let file = open(Creation::Allowed)?;
            if file.metadata()?.ino() == inode { Ok(file) } else { Err(error) }
        }
        (outcome, _) => outcome,
    }
}

/// The status of `path` within `descriptor`, or of that itself if the path is empty.
pub(crate) fn status(descriptor: RawFd, path: &CStr, freshness: c_int) -> io::Result<libc::statx> {
    let mut status = MaybeUninit::<libc::statx>::zeroed();
    let (flags, wanted) = (libc::AT_EMPTY_PATH | freshness, libc::STATX_BASIC_STATS);
    // SAFETY: both pointers are valid, and all zero is a valid value.
    unsafe {
        retry(|| libc::statx(descriptor, path.as_ptr(), flags, wanted, status.as_mut_ptr()))?;
        Ok(status.assume_init())
    }
}

/// The result of a system call that sets `errno`, repeated while a signal interrupts it.
pub(crate) fn retry<T: Copy + PartialOrd + Default>(mut call: impl FnMut() -> T) -> io::Result<T> {
    loop {
        let result = call();
        if result >= T::default() {
            return Ok(result);
        }
        let error = io::Error::last_os_error();
        if error.kind() != ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_prefix_leaves_a_name() {
        assert_eq!(without_prefix(b"ufs:/tmp/a"), b"/tmp/a");
        assert_eq!(without_prefix(b"LUSTRE:a:b"), b"a:b");
        assert_eq!(without_prefix(b"run-12:30.dat"), b"run-12:30.dat");
        assert_eq!(without_prefix(b"ufs"), b"ufs");
    }
}
