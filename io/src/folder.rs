//! The folder that holds a file. A client of NFS remembers where each name in it leads, or that it leads nowhere,
//! until it sees that the folder's timestamp has changed.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::FileSystem;
use crate::storage::status;

/// Deletes the file at `path`, also if this host remembers it as missing.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            refresh(path);
            fs::remove_file(path)
        }
        outcome => outcome,
    }
}

/// Makes this host see what others have done to the names beside `path`.
pub(crate) fn refresh(path: &Path) {
    if let Ok(folder) = CString::new(of(path).as_os_str().as_bytes()) {
        // The call that follows reports any fault in the path.
        let _ = status(libc::AT_FDCWD, &folder, libc::AT_STATX_FORCE_SYNC);
    }
}

/// Whether this host may be wrong about the names beside `path`.
pub(crate) fn may_be_stale(path: &Path) -> bool {
    File::open(of(path))
        .and_then(|it| FileSystem::of(it.as_raw_fd()))
        .is_ok_and(|it| it == FileSystem::CloseToOpen)
}

fn of(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
