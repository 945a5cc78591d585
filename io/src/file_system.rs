//! What differs between file systems.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::RawFd;

use crate::Direction;

/// How a file system keeps the caches of its users alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    /// One kernel has the only cache, and a shared mapping is that cache.
    Local,
    /// Each host has a cache that it checks only on opening, and may write back in whole pages: NFS and its like.
    CloseToOpen,
    /// Anything else, such as Lustre or GPFS. Writes keep to their bytes, and others see them after a sync.
    Parallel,
}

/// What a file lies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The kind of file system.
    pub file_system: FileSystem,
    /// The size of a block or stripe, as it reports that.
    pub block: u64,
}

/// The magic numbers of `statfs`: ext2 to ext4, XFS, Btrfs, tmpfs, ramfs, F2FS and overlayfs.
const LOCAL: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x8584_58f6, 0xf2f5_2010, 0x794c_7630];
/// NFS, CIFS, SMB2 and 9P. None needs direct I/O to be aligned.
const CLOSE_TO_OPEN: [u32; 4] = [0x6969, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997];

impl FileSystem {
    pub(crate) fn of(descriptor: RawFd) -> io::Result<Self> {
        let mut status = MaybeUninit::<libc::statfs>::zeroed();
        // SAFETY: the pointer is valid.
        crate::storage::retry(|| unsafe { libc::fstatfs(descriptor, status.as_mut_ptr()) })?;
        // SAFETY: all zero is a valid value.
        Ok(match unsafe { status.assume_init() }.f_type as u32 {
            magic if LOCAL.contains(&magic) => Self::Local,
            magic if CLOSE_TO_OPEN.contains(&magic) => Self::CloseToOpen,
            _ => Self::Parallel,
        })
    }

    /// The most bytes that are staged for one system call: what stays in a core's cache, or else enough to
    /// keep a server busy.
    pub(crate) fn stage(self) -> usize {
        if self == Self::Local { 256 << 10 } else { 4 << 20 }
    }

    /// Runs from this length on gain nothing from being joined. Writers lose more, since they contend for the file.
    pub(crate) fn large_run(self, direction: Direction) -> usize {
        if direction == Direction::Write { self.stage() } else { 4 * self.call_cost() }
    }

    /// About as many bytes as move in the time that a system call takes to begin.
    pub(crate) fn call_cost(self) -> usize {
        if self == Self::Local { 4 << 10 } else { 128 << 10 }
    }
}
