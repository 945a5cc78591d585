//! Keeping Halyard's descriptors apart from the program's.
//!
//! A program may close its standard streams and still write to them, redirect small numbers with `dup2`, or
//! close every descriptor once MPI has ended. So each descriptor that a rank keeps passes through [`lift`],
//! and whatever runs while MPI does not checks an [`Identity`] first.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

/// Programs name the numbers below this one outright, as POSIX lets shell scripts do.
pub const LOWEST: RawFd = 10;

/// Moves a new file or socket above the numbers that programs name outright, or if the limit leaves no room there,
/// above the standard streams. `exec` closes the result.
pub fn lift<T: Into<OwnedFd> + From<OwnedFd>>(file: T) -> io::Result<T> {
    let file: OwnedFd = file.into();
    if file.as_raw_fd() >= LOWEST {
        return Ok(file.into());
    }
    let copy_from = |lowest: RawFd| {
        // SAFETY: the call takes no pointer, and returns a new descriptor or fails.
        unsafe { own(libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest)) }
    };
    match copy_from(LOWEST) {
        Ok(copy) => Ok(copy.into()),
        Err(_) if file.as_raw_fd() <= libc::STDERR_FILENO => copy_from(libc::STDERR_FILENO + 1).map(T::from),
        Err(_) => {
            // SAFETY: the call takes no pointer.
            unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) };
            Ok(file.into())
        }
    }
}

/// Owns and [lifts](lift) the result of a system call that makes a descriptor.
///
/// # Safety
/// `result` is a descriptor that nothing else owns, or else negative with `errno` set.
pub unsafe fn adopt<T: From<OwnedFd>>(result: RawFd) -> io::Result<T> {
    // SAFETY: the caller's promise.
    lift(unsafe { own(result) }?).map(T::from)
}

/// # Safety
/// As for [`adopt`].
unsafe fn own(result: RawFd) -> io::Result<OwnedFd> {
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(result) })
}

/// What `descriptor` names, if it is open. This needs no `/proc`, which is empty once the first thread ends.
pub fn status(descriptor: RawFd) -> Option<libc::stat> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the call fills `status` if it succeeds, and only then is that read.
    unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }
}

/// A descriptor and the file that it named, to tell later whether the program has closed or reused it.
///
/// Sockets, pipes and memory files each have an inode of their own. Event and epoll descriptors all share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    number: RawFd,
    file: Option<(libc::dev_t, libc::ino_t)>,
}

impl Identity {
    /// What `descriptor` names now.
    pub fn of(descriptor: &impl AsRawFd) -> Self {
        let number = descriptor.as_raw_fd();
        Self { number, file: status(number).map(|it| (it.st_dev, it.st_ino)) }
    }

    /// Whether the descriptor still names the same file.
    pub fn is_intact(&self) -> bool {
        self.file.is_some() && Self::of(&self.number) == *self
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_lifted_socket_leaves_the_small_numbers_and_stays_connected() {
        let (near, mut far) = UnixStream::pair().unwrap();
        let mut near = lift(near).unwrap();
        assert!(near.as_raw_fd() >= LOWEST);
        near.write_all(b"!").unwrap();
        assert_eq!(far.read(&mut [0; 2]).unwrap(), 1);
    }

    #[test]
    fn a_number_that_names_another_file_is_not_intact() {
        let (near, far) = UnixStream::pair().unwrap();
        let identity = Identity::of(&near);
        assert!(identity.is_intact());
        // SAFETY: both descriptors are this test's, and stay open.
        unsafe { libc::dup2(far.as_raw_fd(), near.as_raw_fd()) };
        assert!(!identity.is_intact());
    }
}
