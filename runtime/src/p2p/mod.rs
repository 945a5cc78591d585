//! Point-to-point communication on communicators.
//!
//! A [`Buffer`] is taken on trust here: whoever made it vouched for its memory until the operation ends.
//!
//! | Module | Job |
//! |---|---|
//! | `shortcut` | The commonest cases, at the least cost |
//! | `probe` | Looking at messages, and claiming them |
//! | `exchange` | Sending and receiving in one call |
//! | `persistent` | Sends and receives that are started many times |
//! | `buffered` | Buffered sends, and the buffers that allow them |
//! | `partitioned` | Messages that are sent part by part |

pub mod buffered;
mod exchange;
pub mod partitioned;
mod persistent;
mod probe;
pub mod shortcut;

pub(crate) use buffered::SendBuffers;
pub use exchange::{exchange, start_exchange};
pub use halyard_pml::Tag;
use halyard_pml::{Buffer, Envelope, Pattern, RequestId, Retention, SendOptions};
pub use probe::Message;

use crate::comm::Hint;
use crate::engine::{self, Engine, Guard};
pub use crate::request::Source;
use crate::request::{Request, Status};
use crate::watch::{Awaited, stats};
use crate::{Comm, PeerId, Rank, Result, error, lifecycle, recovery};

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

/// Which messages a receive or probe accepts.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// The communicator.
    pub comm: &'a Comm,
    /// The sender. A rank must be one that the communicator has.
    pub source: Source,
    /// The tag, or `None` for any.
    pub tag: Option<Tag>,
}

impl Destination<'_> {
    /// Sends, and waits until the buffer is free.
    #[inline(always)]
    pub fn send(self, buffer: Buffer, mode: Mode) -> Result {
        let mut engine = engine::lock();
        self.begin(&mut engine, buffer, mode)?.map_or(Ok(()), |id| engine.finish_send(id))
    }

    /// Starts a send.
    #[inline(always)]
    pub fn start_send(self, buffer: Buffer, mode: Mode) -> Result<Request> {
        Ok(self.begin(&mut engine::lock(), buffer, mode)?.into())
    }

    /// `None` means that the send is complete already.
    #[inline(always)]
    fn begin(self, engine: &mut Engine, buffer: Buffer, mode: Mode) -> Result<Option<RequestId>> {
        let Some(rank) = self.rank else { return require_unrevoked(engine, self.comm).map(|()| None) };
        let (peer, envelope) = (self.comm.peer(rank), self.envelope());
        if mode == Mode::Standard
            && !engine.screens_sends
            // SAFETY: the buffer's maker vouches for it.
            && unsafe { engine.pml.send_at_once(peer, envelope, &buffer) }
        {
            return Ok(None);
        }
        begin_slowly(engine, self.comm, rank, self.tag, buffer, mode)
    }

    #[inline(always)]
    fn envelope(self) -> Envelope {
        Envelope { context: self.comm.context(), source: self.comm.rank(), tag: self.tag }
    }
}

#[inline(never)]
fn begin_slowly(
    engine: &mut Engine,
    comm: &Comm,
    rank: Rank,
    tag: Tag,
    buffer: Buffer,
    mut mode: Mode,
) -> Result<Option<RequestId>> {
    let (peer, envelope) = (comm.peer(rank), Destination { comm, rank: Some(rank), tag }.envelope());
    if engine.screens_sends {
        mode = screen(engine, comm, peer, &buffer, mode)?;
    }
    if mode == Mode::Buffered {
        return buffered::send(engine, comm, peer, envelope, &buffer).map(|()| None);
    }
    let retention = retention(comm, Hint::KeepSendRegistrations);
    let options = SendOptions { synchronous: mode == Mode::Synchronous, retention };
    // SAFETY: the buffer's maker vouches for it, and whoever set the hint for its staying mapped.
    Ok(unsafe { engine.pml.send(peer, envelope, buffer, options) })
}

/// Refuses a send on a revoked communicator, counts it for statistics, and returns its mode under strict rules.
fn screen(engine: &mut Engine, comm: &Comm, peer: PeerId, buffer: &Buffer, mode: Mode) -> Result<Mode> {
    require_unrevoked(engine, comm)?;
    if stats::is_on() {
        stats::count(&mut engine.pml, peer, buffer);
    }
    Ok(if mode == Mode::Standard && lifecycle::process().settings.strict { Mode::Synchronous } else { mode })
}

/// Even `MPI_PROC_NULL` cannot be reached on a revoked communicator, as in Open MPI.
#[inline(never)]
fn require_unrevoked(engine: &Engine, comm: &Comm) -> Result {
    if engine.pml.is_revoked(comm.context()) { Err(recovery::revoked()) } else { Ok(()) }
}

impl Origin<'_> {
    /// Receives a message.
    #[inline(always)]
    pub fn receive(self, buffer: Buffer) -> Status {
        let mut engine = engine::lock();
        let Some(id) = self.begin(&mut engine, buffer) else {
            return Status { error: require_unrevoked(&engine, self.comm).err(), ..Status::FROM_NOBODY };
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
    fn begin(self, engine: &mut Engine, buffer: Buffer) -> Option<RequestId> {
        let pattern = self.pattern()?;
        let from = if let Source::Rank(rank) = self.source { Some(self.comm.peer(rank)) } else { None };
        let retention = retention(self.comm, Hint::KeepReceiveRegistrations);
        // SAFETY: the buffer's maker vouches for it, and whoever set the hint for its staying mapped.
        Some(unsafe { engine.pml.receive(pattern, from, buffer, retention) })
    }

    #[inline(always)]
    fn pattern(self) -> Option<Pattern> {
        let source = match self.source {
            Source::Rank(rank) => Some(rank),
            Source::Any => None,
            Source::Nobody => return None,
        };
        Some(Pattern::new(self.comm.context(), source, self.tag))
    }
}

#[inline(always)]
fn retention(comm: &Comm, hint: Hint) -> Retention {
    if comm.hints.has(hint) { Retention::NoDereg } else { Retention::Dereg }
}

impl Guard {
    /// Waits for the PML's request `id`, and frees it.
    #[inline(always)]
    pub fn finish_transfer(&mut self, id: RequestId) -> Status {
        self.wait_for(Awaited::Transfer(id), |engine| engine.has_ended(id).then_some(()));
        self.take_transfer(id).expect("the request is complete")
    }

    #[inline(never)]
    fn finish_send(&mut self, id: RequestId) -> Result {
        self.finish_transfer(id).checked().map(drop)
    }
}

/// A packed copy of a message, which frees the program's buffer for other use.
struct Snapshot(Vec<u8>);

impl Snapshot {
    fn with_room(len: usize) -> Result<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).map_err(|_| error!(NoMem, "no memory for a copy of {len} bytes"))?;
        Ok(Self(bytes))
    }

    fn of(buffer: &Buffer) -> Result<Self> {
        let mut copy = Self::with_room(buffer.len())?;
        // SAFETY: the copy has room for the whole buffer, which its maker vouches for.
        unsafe { buffer.pack(0, copy.0.as_mut_ptr(), buffer.len()) };
        Ok(copy)
    }

    /// # Safety
    /// It was made for at least `len` bytes, and outlives every use of the buffer.
    unsafe fn buffer(&mut self, len: usize) -> Buffer {
        // SAFETY: the caller's promise.
        unsafe { Buffer::bytes(self.0.as_mut_ptr(), len) }
    }
}
