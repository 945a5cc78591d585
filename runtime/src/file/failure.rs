//! MPI's classes for the system's errors.

use std::io;
use std::path::Path;

use crate::{Error, ErrorClass};

/// The error of a call that could not do `action` to the file at `path`.
#[cold]
pub(super) fn explain(action: &str, path: &Path, cause: &io::Error) -> Error {
    let (class, remedy) = match cause.raw_os_error().unwrap_or(0) {
        libc::ENOSPC => (ErrorClass::NoSpace, "; free some space there"),
        libc::EDQUOT => (ErrorClass::Quota, "; delete some files, or have the quota raised"),
        libc::EROFS => (ErrorClass::ReadOnly, ""),
        libc::EACCES | libc::EPERM => (ErrorClass::Access, ""),
        libc::ENOENT => (ErrorClass::NoSuchFile, ""),
        libc::EEXIST => (ErrorClass::FileExists, "; delete it, or leave out MPI_MODE_EXCL"),
        libc::ENAMETOOLONG | libc::EISDIR | libc::ENOTDIR | libc::ELOOP => (ErrorClass::BadFile, ""),
        libc::ETXTBSY | libc::EBUSY => (ErrorClass::FileInUse, ""),
        libc::EFBIG => (ErrorClass::Io, "; see `ulimit -f` and the file system's limit"),
        libc::EMFILE => (ErrorClass::Io, "; close some files, or raise `ulimit -n`"),
        _ => (ErrorClass::Io, ""),
    };
    Error::new(class, format_args!("cannot {action} {}: {cause}{remedy}", quoted(path)))
}

/// `path` as messages show it. A long one loses its start, so that the cause still fits in an error string.
pub(super) fn quoted(path: &Path) -> String {
    const LONGEST: usize = 110;
    let text = path.to_string_lossy();
    let start = (text.len().saturating_sub(LONGEST)..).find(|&at| text.is_char_boundary(at)).unwrap_or(0);
    format!("\"{}{}\"", if start > 0 { "..." } else { "" }, &text[start..])
}
