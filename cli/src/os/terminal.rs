//! Terminals: the user's, and the ones that stand in for it.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use super::check;

/// Whether reading `terminal` would stop this process, because it runs in the background.
pub fn is_in_background(terminal: &impl AsFd) -> bool {
    // SAFETY: neither call takes a pointer.
    let (foreground, own) = unsafe { (libc::tcgetpgrp(terminal.as_fd().as_raw_fd()), libc::getpgrp()) };
    foreground != -1 && foreground != own
}

/// The reading and the writing end of a pipe that looks like a terminal to its writer, and changes no byte.
pub fn terminal_pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let reader = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx")?;
    let (fd, mut modes) = (reader.as_raw_fd(), MaybeUninit::uninit());
    // SAFETY: `fd` is open, `tcgetattr` fills `modes`, and the new descriptor has no other owner.
    unsafe {
        check(libc::unlockpt(fd))?;
        check(libc::tcgetattr(fd, modes.as_mut_ptr()))?;
        libc::cfmakeraw(modes.as_mut_ptr());
        check(libc::tcsetattr(fd, libc::TCSANOW, modes.as_ptr()))?;
        let writer =
            check(libc::ioctl(fd, libc::TIOCGPTPEER, libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC))?;
        Ok((reader.into(), OwnedFd::from_raw_fd(writer)))
    }
}
