//! A byte stream that never blocks, with a buffer each way.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::Result;

use super::{Wire, read_frame, write_frame};
use crate::os::{self, Poll};

pub(crate) struct Channel {
    reader: File,
    /// Absent when `reader` is a socket, which serves both ways.
    writer: Option<File>,
    pub unread: Vec<u8>,
    /// All but the first `sent` bytes are still to be written.
    outgoing: Vec<u8>,
    sent: usize,
}

impl AsFd for Channel {
    /// The side that is read.
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

impl Channel {
    pub fn new(reader: OwnedFd, writer: Option<OwnedFd>) -> io::Result<Channel> {
        [Some(&reader), writer.as_ref()].into_iter().flatten().try_for_each(os::set_nonblocking)?;
        Ok(Channel {
            reader: reader.into(),
            writer: writer.map(File::from),
            unread: Vec::new(),
            outgoing: Vec::new(),
            sent: 0,
        })
    }

    /// Queues a frame for the next [`Channel::flush`].
    pub fn send(&mut self, message: &impl Wire) {
        write_frame(message, &mut self.outgoing);
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.outgoing.extend_from_slice(bytes);
    }

    /// Writes what the other end has room for. If that end is gone, reading will say so.
    pub fn flush(&mut self) {
        while !self.is_flushed() {
            match self.writer.as_ref().unwrap_or(&self.reader).write(&self.outgoing[self.sent..]) {
                Ok(len) => self.sent += len,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => break,
                Err(_) => self.sent = self.outgoing.len(),
            }
        }
        // Moving the rest after every write would take quadratic time.
        if self.sent >= self.outgoing.len() / 2 {
            self.outgoing.drain(..std::mem::take(&mut self.sent));
        }
    }

    pub fn is_flushed(&self) -> bool {
        self.sent == self.outgoing.len()
    }

    /// Flushes, and asks `poll` for `token` once there is something to read or room for the rest.
    pub fn watch<T: Copy>(&mut self, poll: &mut Poll<T>, token: T) {
        self.flush();
        poll.readable(&self.reader, token);
        if !self.is_flushed() {
            poll.writable(self.writer.as_ref().unwrap_or(&self.reader), token);
        }
    }

    /// Adds what has arrived to `unread`. Returns how much, or `None` once the other end has closed.
    pub fn fill(&mut self) -> Option<usize> {
        os::read_some(&self.reader, &mut self.unread)
    }

    /// Takes every whole frame out of `unread`.
    pub fn frames<T: Wire>(&mut self) -> Result<Vec<T>> {
        let mut rest = &self.unread[..];
        let frames = std::iter::from_fn(|| read_frame(&mut rest).transpose()).collect();
        self.unread.drain(..self.unread.len() - rest.len());
        frames
    }
}
