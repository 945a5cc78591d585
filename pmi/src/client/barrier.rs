//! The launcher's barrier, which a rank may wait for beside other things.

use std::os::fd::RawFd;
use std::sync::Arc;

use super::socket::wait_for;
use super::{Client, Protocol};
use crate::Result;

/// A barrier that this rank has entered.
///
/// Under Halyard's launcher it may be dropped before it is over. The rank still counts as having come, and enters
/// its next barrier once this one is over.
pub struct Barrier {
    protocol: Arc<dyn Protocol>,
    is_over: bool,
}

impl Client {
    /// Enters the barrier, which is over once every living rank of the job has.
    pub fn begin_barrier(&self) -> Result<Barrier> {
        self.enter_barrier(false)
    }

    fn enter_barrier(&self, needs_everyone: bool) -> Result<Barrier> {
        self.protocol.begin_barrier(needs_everyone)?;
        Ok(Barrier { protocol: self.protocol.clone(), is_over: false })
    }

    /// Sleeps through a whole barrier. The job fails if a rank has ended without starting MPI.
    pub fn barrier(&self) -> Result<()> {
        let mut barrier = self.enter_barrier(true)?;
        while !barrier.is_over()? {
            wait_for(barrier.descriptor(), libc::POLLIN, -1);
        }
        Ok(())
    }
}

impl Barrier {
    /// Becomes readable when the barrier may be over. In a job with no launcher it is -1, and never needed.
    ///
    /// Any other call to the launcher may take the news off it, so ask [`Barrier::is_over`] just before a sleep.
    pub fn descriptor(&self) -> RawFd {
        self.protocol.barrier_descriptor()
    }

    /// Whether every rank has come. Never blocks.
    pub fn is_over(&mut self) -> Result<bool> {
        self.is_over = self.is_over || self.protocol.is_barrier_over()?;
        Ok(self.is_over)
    }
}
