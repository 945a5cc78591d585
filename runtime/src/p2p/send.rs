//! `MPI_Send` and the other sends: from a rank of a communicator to a peer and an envelope for the PML.

use halyard_pml::{Buffer, Envelope, RequestId, SendOptions, Tag};

use crate::comm::Hint;
use crate::engine::{self, Engine, Guard};
use crate::request::Request;
use crate::watch::stats;
use crate::{Comm, Rank, Result, lifecycle};

/// A payload up to this long lies beside its header, and gets a copy of the immediate send that spills no registers.
/// Between far cores every store of a stream waits behind those to the ring, so fewer make it 6% faster.
const FEW_WORDS: usize = 32;

/// When a send may complete. A ready send is a standard one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Once its buffer is free.
    Standard,
    /// Once a receive has matched it.
    Synchronous,
    /// At once, with a copy that counts against an attached buffer.
    Buffered,
}

/// Where a message goes.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// The communicator.
    pub comm: &'a Comm,
    /// A rank that it has, or `None` for `MPI_PROC_NULL`.
    pub rank: Option<Rank>,
    /// The message's tag.
    pub tag: Tag,
}

impl Destination<'_> {
    /// Sends, and waits until the buffer is free.
    #[inline(always)]
    pub fn send(self, buffer: Buffer, mode: Mode) -> Result {
        let mut engine = engine::lock();
        self.begin(&mut engine, buffer, mode)?.map_or(Ok(()), |id| finish(&mut engine, id))
    }

    /// Starts a send.
    #[inline(always)]
    pub fn start_send(self, buffer: Buffer, mode: Mode) -> Result<Request> {
        Ok(self.begin(&mut engine::lock(), buffer, mode)?.into())
    }

    /// Every send starts here. `None` means that it is complete already.
    #[inline(always)]
    pub(super) fn begin(self, engine: &mut Engine, buffer: Buffer, mode: Mode) -> Result<Option<RequestId>> {
        let Self { comm, rank, tag } = self;
        let Some(rank) = rank else { return comm.require_unrevoked(&engine.pml).map(|()| None) };
        // A buffer with gaps is sent from `post`, which keeps the code that packs out of every caller.
        if mode == Mode::Standard && !engine.checks_sends && buffer.as_contiguous().is_some() {
            // SAFETY: the buffer's maker vouches for it.
            let is_sent = unsafe {
                buffer.len() <= FEW_WORDS
                    && engine.pml.send_immediate(comm.peer(rank), envelope(comm, tag), &buffer)
                    || engine.pml.send_immediate(comm.peer(rank), envelope(comm, tag), &buffer)
            };
            if is_sent {
                return Ok(None);
            }
        }
        post(engine, comm, rank, tag, buffer, mode)
    }
}

#[inline]
fn envelope(comm: &Comm, tag: Tag) -> Envelope {
    Envelope { context: comm.context(), source: comm.rank(), tag }
}

/// Starts a send that was not immediate. The arguments are separate, so that the caller keeps them in registers.
#[inline(never)]
fn post(
    engine: &mut Engine,
    comm: &Comm,
    rank: Rank,
    tag: Tag,
    buffer: Buffer,
    mut mode: Mode,
) -> Result<Option<RequestId>> {
    let Engine { pml, send_buffers, checks_sends, .. } = engine;
    let (peer, envelope) = (comm.peer(rank), envelope(comm, tag));
    if *checks_sends {
        comm.require_unrevoked(pml)?;
        if stats::is_on() {
            stats::count(pml, peer, &buffer);
        }
        if mode == Mode::Standard && lifecycle::process().settings.strict {
            mode = Mode::Synchronous;
        }
    }
    if mode == Mode::Buffered {
        return send_buffers.send(pml, comm, peer, envelope, &buffer).map(|()| None);
    }
    let retention = comm.hints.retention(Hint::KeepSendRegistrations);
    let options = SendOptions { synchronous: mode == Mode::Synchronous, retention };
    // SAFETY: the buffer's maker vouches for it, and whoever set the hint for its staying mapped.
    Ok(unsafe { pml.send(peer, envelope, buffer, options) })
}

#[inline(never)]
fn finish(engine: &mut Guard, id: RequestId) -> Result {
    engine.finish_transfer(id).checked().map(drop)
}
