//! `MPI_Recv` and `MPI_Irecv`: from a source and a tag to a pattern for the PML.

use halyard_pml::{Buffer, Pattern, RequestId, Tag};

use crate::Comm;
use crate::comm::Hint;
use crate::engine::{self, Engine};
use crate::request::{Request, Source, Status};

/// Which messages a receive or probe accepts.
#[derive(Clone, Copy)]
pub struct Selector<'a> {
    /// The communicator.
    pub comm: &'a Comm,
    /// The sender. A rank must be one that the communicator has.
    pub source: Source,
    /// The tag, or `None` for any.
    pub tag: Option<Tag>,
}

impl Selector<'_> {
    /// Receives a message.
    #[inline(always)]
    pub fn receive(self, buffer: Buffer) -> Status {
        let mut engine = engine::lock();
        let Some(id) = self.begin(&mut engine, buffer) else {
            return Status { error: self.comm.require_unrevoked(&engine.pml).err(), ..Status::FROM_NOBODY };
        };
        engine.finish_transfer(id)
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn start_receive(self, buffer: Buffer) -> Request {
        self.begin(&mut engine::lock(), buffer).map_or(Request::FROM_NOBODY, Request::from)
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub(super) fn begin(self, engine: &mut Engine, buffer: Buffer) -> Option<RequestId> {
        let pattern = self.pattern()?;
        let from = if let Source::Rank(rank) = self.source { Some(self.comm.peer(rank)) } else { None };
        let retention = self.comm.hints.retention(Hint::KeepReceiveRegistrations);
        // SAFETY: the buffer's maker vouches for it, and whoever set the hint for its staying mapped.
        Some(unsafe { engine.pml.receive(pattern, from, buffer, retention) })
    }

    #[inline]
    pub(super) fn pattern(self) -> Option<Pattern> {
        let source = match self.source {
            Source::Rank(rank) => Some(rank),
            Source::Any => None,
            Source::Nobody => return None,
        };
        Some(Pattern::new(self.comm.context(), source, self.tag))
    }
}
