//! The system calls that the standard library lacks, behind safe functions.

mod epoll;
mod poll;
pub mod process;
pub mod signal;
mod terminal;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

pub use epoll::Epoll;
pub use poll::Poll;
pub use terminal::{is_in_background, terminal_pipe};

/// Turns a system call's -1 into the error it set.
fn check(result: i32) -> io::Result<i32> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub fn set_nonblocking(fd: &impl AsFd) -> io::Result<()> {
    let fd = fd.as_fd().as_raw_fd();
    // SAFETY: `fd` is open, and these commands take no pointer.
    check(unsafe { libc::fcntl(fd, libc::F_SETFL, libc::fcntl(fd, libc::F_GETFL) | libc::O_NONBLOCK) })
        .map(drop)
}

/// Takes over a descriptor that this process was started with, and keeps it from its children.
///
/// # Safety
/// Nothing else in the process may own `fd`.
pub unsafe fn inherit(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the call fails unless `fd` is open, and the caller vouches that it has no other owner.
    unsafe { check(libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC)).map(|_| OwnedFd::from_raw_fd(fd)) }
}

/// Lets go of the file behind a standard stream, and keeps its number from reuse.
pub fn close_standard(stream: RawFd) -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    // SAFETY: takes no pointer, and the stream stays open.
    check(unsafe { libc::dup2(null.as_raw_fd(), stream) }).map(drop)
}

/// Appends up to 64 KiB that `file` has ready. Returns how much, or `None` at its end.
pub fn read_some(file: &File, into: &mut Vec<u8>) -> Option<usize> {
    let mut chunk = [const { std::mem::MaybeUninit::<u8>::uninit() }; 64 << 10];
    // SAFETY: `chunk` is writable for its length.
    match unsafe { libc::read(file.as_raw_fd(), chunk.as_mut_ptr().cast(), chunk.len()) } {
        0 => None,
        len @ 1.. => {
            // SAFETY: the kernel wrote the first `len` bytes.
            into.extend_from_slice(unsafe {
                std::slice::from_raw_parts(chunk.as_ptr().cast(), len as usize)
            });
            Some(len as usize)
        }
        _ => matches!(io::Error::last_os_error().kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
            .then_some(0),
    }
}

pub fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").map_or("localhost".into(), |name| name.trim().into())
}

/// An error's text without the "(os error 2)".
pub fn describe(error: &io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_owned()
}
