//! A socket that the program may close behind the library's back, and whose number it may then reuse.

use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use halyard_host::descriptor::{self, Identity};

use crate::{Error, Result};

pub(super) struct Socket {
    file: ManuallyDrop<OwnedFd>,
    identity: Identity,
}

impl Socket {
    pub fn new(file: impl Into<OwnedFd>) -> Result<Socket> {
        let file = descriptor::lift(file.into()).map_err(broken)?;
        Ok(Socket { identity: Identity::of(&file), file: ManuallyDrop::new(file) })
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// The descriptor, unless the program has closed it.
    pub fn checked(&self) -> Result<RawFd> {
        if !self.identity.is_intact() {
            return Err(Error::new("the program has closed the connection to the launcher"));
        }
        Ok(self.descriptor())
    }

    pub fn send(&self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let socket = self.checked()?;
            // SAFETY: `bytes` is readable for its length.
            let sent = unsafe { libc::send(socket, bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
            match count(sent)? {
                Some(sent) => bytes = &bytes[sent..],
                None => _ = wait_for(socket, libc::POLLOUT, -1),
            }
        }
        Ok(())
    }

    /// Fills the start of `bytes` with what arrives within `timeout_ms`, and returns how much that is.
    pub fn receive(&self, bytes: &mut [u8], timeout_ms: i32) -> Result<usize> {
        if !wait_for(self.checked()?, libc::POLLIN, timeout_ms) {
            return Ok(0);
        }
        // SAFETY: `bytes` is writable for its length.
        let len = unsafe { libc::recv(self.descriptor(), bytes.as_mut_ptr().cast(), bytes.len(), 0) };
        match count(len)? {
            Some(0) => Err(Error::new("the launcher closed its connection")),
            len => Ok(len.unwrap_or(0)),
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.identity.is_intact() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// Whether `descriptor` became ready for `events` in time. A signal ends the wait early.
pub(super) fn wait_for(descriptor: RawFd, events: i16, timeout_ms: i32) -> bool {
    let mut poll = libc::pollfd { fd: descriptor, events, revents: 0 };
    // SAFETY: `poll` is one valid entry.
    unsafe { libc::poll(&mut poll, 1, timeout_ms) > 0 }
}

/// The bytes that a system call moved, or `None` if it may be tried again.
fn count(result: isize) -> Result<Option<usize>> {
    match usize::try_from(result).map_err(|_| io::Error::last_os_error()) {
        Ok(len) => Ok(Some(len)),
        Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => Ok(None),
        Err(error) => Err(broken(error)),
    }
}

pub(super) fn broken(error: io::Error) -> Error {
    Error::new(format!("the connection to the launcher broke: {error}"))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::fd::FromRawFd;
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_reused_number_is_neither_read_nor_written_nor_closed() {
        let socket = Socket::new(UnixStream::pair().unwrap().0).unwrap();
        let (programs, mut far) = UnixStream::pair().unwrap();
        // SAFETY: both descriptors are this test's, and `socket` gives its number up.
        let mut programs =
            unsafe { UnixStream::from_raw_fd(libc::dup2(programs.as_raw_fd(), socket.descriptor())) };
        far.write_all(b"in").unwrap();
        assert!(socket.send(b"ours").is_err() && socket.receive(&mut [0; 8], 0).is_err());
        drop(socket);
        programs.write_all(b"out").unwrap();
        assert_eq!((programs.read(&mut [0; 8]).unwrap(), far.read(&mut [0; 8]).unwrap()), (2, 3));
    }
}
