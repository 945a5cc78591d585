//! System V shared memory, which needs no descriptor and is not bound by the limit on file sizes.
//!
//! A segment is marked for removal at once, so it goes with its last mapping. Linux still lets others attach.
//! An id means another segment in another IPC namespace, so a random mark follows the memory.

use std::io;
use std::mem::MaybeUninit;

use crate::system::page_size;

/// The length of a segment for `len` bytes. The mark has a page to itself, as the memory's pages may be discarded.
pub fn marked_len(len: usize) -> usize {
    len.checked_next_multiple_of(page_size()).unwrap_or(usize::MAX).saturating_add(size_of::<u32>())
}

fn mark_of(base: *mut u8, len: usize) -> *mut u32 {
    base.wrapping_add(marked_len(len) - size_of::<u32>()).cast()
}

/// Returns the id and the first byte.
pub fn create(len: usize, mark: u32) -> io::Result<(i32, *mut u8)> {
    let flags = libc::IPC_CREAT | libc::SHM_NORESERVE | 0o600;
    // SAFETY: the call takes no pointer.
    let id = unsafe { libc::shmget(libc::IPC_PRIVATE, marked_len(len), flags) };
    if id < 0 {
        return Err(io::Error::last_os_error());
    }
    let base = map(id);
    // SAFETY: removal takes no pointer, and the mark lies aligned within the mapping.
    unsafe {
        libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut());
        base.inspect(|&base| mark_of(base, len).write(mark)).map(|base| (id, base))
    }
}

pub fn attach(id: i32, len: usize, mark: u32) -> io::Result<*mut u8> {
    let gone = || io::Error::from_raw_os_error(libc::ENOENT);
    match status(id) {
        Ok(status) if status.shm_segsz == marked_len(len) => {}
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
        _ => return Err(gone()),
    }
    let base = map(id)?;
    // SAFETY: the mark lies aligned within the mapping, which nothing else knows yet.
    unsafe {
        if mark_of(base, len).read() != mark {
            libc::shmdt(base.cast());
            return Err(gone());
        }
    }
    Ok(base)
}

/// Lets nobody else attach.
pub fn seal(id: i32) {
    // A forked child that drops its copy must leave the parent's segment as it is.
    if let Some(mut status) = status(id).ok().filter(|status| status.shm_cpid == std::process::id() as i32) {
        status.shm_perm.mode = 0;
        // SAFETY: the call reads one `shmid_ds`.
        unsafe { libc::shmctl(id, libc::IPC_SET, &mut status) };
    }
}

fn status(id: i32) -> io::Result<libc::shmid_ds> {
    let mut status = MaybeUninit::zeroed();
    // SAFETY: the call writes one `shmid_ds`, and all zeros is one too.
    match unsafe { (libc::shmctl(id, libc::IPC_STAT, status.as_mut_ptr()), status.assume_init()) } {
        (0, status) => Ok(status),
        _ => Err(io::Error::last_os_error()),
    }
}

fn map(id: i32) -> io::Result<*mut u8> {
    // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
    let base = unsafe { libc::shmat(id, std::ptr::null(), 0) };
    if base as isize == -1 { Err(io::Error::last_os_error()) } else { Ok(base.cast()) }
}
