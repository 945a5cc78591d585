//! Attaching another process's memory in steps, none of which waits longer than its caller allows.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use super::broker::{Broker, Query};
use super::{SharedHandle, SharedMemory, explain, inode_of};
use crate::{Error, Sleep, local_socket};

/// A broker drops a query for memory that it no longer holds, but also when it is short of descriptors.
const QUERIES: u32 = 8;
/// How long to wait for room in a broker's queue, which nothing announces.
const NAP: Duration = Duration::from_micros(200);

/// An attempt to map another process's memory, which may have to wait for that one's broker.
pub struct Request {
    handle: SharedHandle,
    /// The query under way, and where its answer arrives.
    pending: Option<(Query, OwnedFd)>,
    queries: u32,
}

impl Request {
    /// An attempt that has not begun.
    pub fn new(handle: SharedHandle) -> Self {
        Self { handle, pending: None, queries: 0 }
    }

    /// The memory, if it can be had within `patience`.
    pub fn advance(&mut self, patience: Duration) -> Result<Option<SharedMemory>, Error> {
        let mut advance = || {
            if self.queries == 0
                && let Some(memory) = SharedMemory::attach_unaided(&self.handle)?
            {
                return Ok(Some(memory));
            }
            let file = self.await_file(patience)?;
            file.map(|file| SharedMemory::attach_file(&self.handle, &file)).transpose()
        };
        advance().map_err(|error| {
            explain(&format!("cannot map the memory of process {}", self.handle.pid), &error)
        })
    }

    /// Whether the creator's broker hands the file over within `patience`.
    pub fn is_answered(&mut self, patience: Duration) -> bool {
        matches!(self.await_file(patience), Ok(Some(_)))
    }

    /// Asks the creator's broker, unless that is done, and waits for at most `patience`.
    fn await_file(&mut self, patience: Duration) -> io::Result<Option<File>> {
        let broker =
            Broker::open().filter(|_| self.handle.broker != 0).ok_or(io::ErrorKind::PermissionDenied)?;
        let start = Instant::now();
        loop {
            if let Some(file) = self.take_answer()? {
                return Ok(Some(file));
            }
            if self.pending.is_none() {
                self.ask(broker)?;
            }
            let Some(left) = patience.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) else {
                let is_hopeless = !patience.is_zero() && !self.handle.has_living_creator();
                return if is_hopeless { Err(ended()) } else { Ok(None) };
            };
            let answer = match &self.pending {
                Some((_, socket)) => Sleep { descriptor: Some(socket.as_raw_fd()), limit: Some(left) },
                None => Sleep { descriptor: None, limit: Some(left.min(NAP)) },
            };
            // The creator may be waiting for this process's memory in the same way.
            let queries = if broker.serve() { broker.sleep() } else { Sleep::default() };
            Sleep::wait(&[answer, queries]);
        }
    }

    fn ask(&mut self, broker: &Broker) -> io::Result<()> {
        if self.queries == QUERIES {
            return Err(io::Error::other(
                "it has freed that memory, or has run out of descriptors (ulimit -n)",
            ));
        }
        let (near, far) = local_socket::pair()?;
        let query = Query::new(&self.handle, inode_of(far.as_raw_fd()).ok_or_else(io::Error::last_os_error)?);
        match broker.ask(self.handle.broker, &query, far.as_fd()) {
            Ok(()) => (self.pending, self.queries) = (Some((query, near)), self.queries + 1),
            Err(error) => match error.raw_os_error() {
                Some(libc::EAGAIN | libc::ETOOMANYREFS) => {}
                Some(libc::ECONNREFUSED) => return Err(ended()),
                _ => return Err(error),
            },
        }
        Ok(())
    }

    fn take_answer(&mut self) -> io::Result<Option<File>> {
        let Some((query, socket)) = &self.pending else { return Ok(None) };
        let mut seal = [0; 32];
        let file = match local_socket::receive_file(socket.as_fd(), &mut seal) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            received => {
                received?.1.filter(|_| crate::secret::seals_match(&seal, &query.answer(&self.handle.key)))
            }
        };
        self.pending = None;
        Ok(file.map(File::from))
    }
}

fn ended() -> io::Error {
    io::Error::from_raw_os_error(libc::ESRCH)
}
