//! The file that this code was loaded from.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The folder that holds it.
pub fn folder() -> Option<PathBuf> {
    Some(Path::new(OsStr::from_bytes(name()?.to_bytes())).canonicalize().ok()?.parent()?.to_owned())
}

fn name() -> Option<&'static CStr> {
    // SAFETY: a zeroed `Dl_info` is valid, and on success it names this file by a C string that lives as long.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(name as *const _, &mut found) != 0).then(|| CStr::from_ptr(found.dli_fname))
    }
}

/// Makes `dlclose` leave it mapped, since threads and exit handlers will still run its code.
pub fn keep_loaded() {
    let Some(name) = name() else { return };
    // SAFETY: nothing new is loaded, so no code runs. A program is not found this way, and is never unloaded.
    unsafe {
        if libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE).is_null() {
            libc::dlerror();
        }
    }
}
