//! A standing set of descriptors, so that a turn of an event loop costs nothing for those that are quiet.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use super::check;

/// The most events that one call returns. The next call begins with those that this one left out.
const BATCH: usize = 16;

/// Readable while any of its members is, so a [`Poll`](super::Poll) can wait for it.
pub struct Epoll(OwnedFd);

impl Epoll {
    pub fn new() -> io::Result<Epoll> {
        // SAFETY: takes no pointer, and the new descriptor has no other owner.
        unsafe { check(libc::epoll_create1(libc::EPOLL_CLOEXEC)).map(|fd| Epoll(OwnedFd::from_raw_fd(fd))) }
    }

    pub fn add(&self, member: &impl AsFd, token: u32) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_ADD, member, token)
    }

    /// Closing a member is not enough while another process has it open.
    pub fn remove(&self, member: impl AsFd) {
        let _ = self.control(libc::EPOLL_CTL_DEL, &member, 0);
    }

    fn control(&self, operation: i32, member: &impl AsFd, token: u32) -> io::Result<()> {
        let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: token.into() };
        // SAFETY: both descriptors are open, and `event` outlives the call.
        check(unsafe {
            libc::epoll_ctl(self.0.as_raw_fd(), operation, member.as_fd().as_raw_fd(), &mut event)
        })
        .map(drop)
    }

    /// The tokens of some members that are readable now.
    pub fn readable(&self) -> impl Iterator<Item = u32> + use<> {
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; BATCH];
        // SAFETY: `events` is writable for the length given.
        let count = unsafe { libc::epoll_wait(self.0.as_raw_fd(), events.as_mut_ptr(), BATCH as i32, 0) };
        events.into_iter().take(count.max(0) as usize).map(|event| event.u64 as u32)
    }
}

impl AsFd for Epoll {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
