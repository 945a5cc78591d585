//! Waiting for descriptors and deadlines. `poll` rather than `epoll`, because input may be a plain file.

use std::os::fd::{AsFd, AsRawFd};
use std::time::Instant;

/// What one turn of an event loop waits for. Each descriptor comes back as the token it was given.
pub struct Poll<T> {
    entries: Vec<libc::pollfd>,
    tokens: Vec<T>,
    deadline: Option<Instant>,
}

impl<T> Poll<T> {
    pub fn new() -> Poll<T> {
        Poll { entries: Vec::new(), tokens: Vec::new(), deadline: None }
    }

    pub fn readable(&mut self, fd: &impl AsFd, token: T) {
        self.add(fd, libc::POLLIN, token);
    }

    pub fn writable(&mut self, fd: &impl AsFd, token: T) {
        self.add(fd, libc::POLLOUT, token);
    }

    fn add(&mut self, fd: &impl AsFd, events: i16, token: T) {
        self.entries.push(libc::pollfd { fd: fd.as_fd().as_raw_fd(), events, revents: 0 });
        self.tokens.push(token);
    }

    /// Wait no longer than `deadline`, if there is one.
    pub fn until(&mut self, deadline: Option<Instant>) {
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    /// Sleeps, and returns the tokens that are ready in the order they were added.
    pub fn wait(mut self) -> Vec<T> {
        let timeout_ms = self.deadline.map_or(-1, |deadline| {
            let left = deadline.saturating_duration_since(Instant::now());
            left.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX)
        });
        // SAFETY: `entries` is writable for its length. A failed call leaves nothing marked as ready.
        unsafe { libc::poll(self.entries.as_mut_ptr(), self.entries.len() as _, timeout_ms) };
        let ready = self.entries.iter().zip(self.tokens).filter(|(entry, _)| entry.revents != 0);
        ready.map(|(_, token)| token).collect()
    }
}
