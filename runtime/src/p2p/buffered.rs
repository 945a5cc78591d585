//! Buffered sends.
//!
//! An attached buffer only sets how many bytes may wait. The copies are on the heap, so the room never
//! fragments and the program's memory is never touched.

use std::collections::VecDeque;

use halyard_pml::{Buffer, Envelope, Pml, RequestId, SendOptions, is_oversized};
use hashbrown::HashMap;

use super::PackedCopy;
use crate::engine::{self, Engine};
use crate::request::{Operation, Request, Status, Step};
use crate::session::SessionId;
use crate::{Comm, ContextId, Error, PeerId, Result, Session, ensure, error};

/// What a buffer is attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// The process, for communicators with no other buffer.
    Process,
    /// This session, for its communicators that have none.
    Session(SessionId),
    /// The communicator with this context.
    Comm(ContextId),
}

/// What the program attached.
#[derive(Clone, Copy, Debug)]
pub enum Attachment {
    /// `MPI_BUFFER_AUTOMATIC`: no limit.
    Automatic,
    /// Its own memory.
    Memory {
        /// Where it is.
        address: usize,
        /// Its length.
        size: usize,
    },
}

/// Roughly what a waiting message costs beside its copy.
const OVERHEAD: usize = 256;

/// The attached buffers, and the copies that wait in each. It lives in the engine.
#[derive(Default)]
pub(crate) struct SendBuffers(HashMap<Owner, Pool>);

struct Pool {
    attachment: Attachment,
    /// Oldest first.
    waiting: VecDeque<Waiting>,
    used: usize,
    /// The footprint after the last thorough reaping.
    kept: usize,
    sent: u64,
    /// The first failure, kept for the next flush.
    error: Option<Error>,
}

struct Waiting {
    serial: u64,
    id: RequestId,
    len: usize,
    _copy: PackedCopy,
}

impl From<&Session> for Owner {
    fn from(session: &Session) -> Self {
        Self::Session(session.id)
    }
}

impl From<&Comm> for Owner {
    fn from(comm: &Comm) -> Self {
        Self::Comm(comm.context())
    }
}

impl Pool {
    fn room(&self) -> usize {
        match self.attachment {
            Attachment::Automatic => usize::MAX,
            Attachment::Memory { size, .. } => size - self.used,
        }
    }

    fn footprint(&self) -> usize {
        self.used + self.waiting.len() * OVERHEAD
    }

    /// Frees the copies that have left: the oldest ones only, unless `thorough`.
    fn reap(&mut self, pml: &mut Pml, thorough: bool) {
        let Self { waiting, used, error, .. } = self;
        let mut has_left = |message: &Waiting| {
            let Some(completion) = pml.take(message.id) else { return false };
            *used -= message.len;
            *error = error.take().or(Status::of(completion, pml).error);
            true
        };
        while waiting.front().is_some_and(&mut has_left) {
            waiting.pop_front();
        }
        if thorough {
            waiting.retain(|message| !has_left(message));
            waiting.shrink_to(4 * waiting.len());
        }
        self.kept = if thorough { self.footprint() } else { self.kept.min(self.footprint()) };
    }
}

impl SendBuffers {
    /// Frees the copies that have left. A program need never detach its buffer, so this runs now and then.
    pub fn reap(&mut self, pml: &mut Pml) {
        self.0.values_mut().for_each(|pool| pool.reap(pml, true));
        if is_oversized(self.0.len(), self.0.capacity()) {
            self.0.shrink_to_fit();
        }
    }

    /// Sends a copy of `buffer`, if the buffer that is attached for `comm` has room for it.
    pub(super) fn send(
        &mut self,
        pml: &mut Pml,
        comm: &Comm,
        peer: PeerId,
        envelope: Envelope,
        buffer: &Buffer,
    ) -> Result {
        let pools = &mut self.0;
        let len = buffer.len();
        let owners = [Some(comm.into()), comm.group().session().map(Owner::Session), Some(Owner::Process)];
        let owner = owners.into_iter().flatten().find(|owner| pools.contains_key(owner));
        let Some(pool) = owner.and_then(|owner| pools.get_mut(&owner)) else {
            return Err(error!(
                Buffer,
                "no buffer is attached for {len} bytes; call MPI_Buffer_attach first"
            ));
        };
        // One slow receiver must not keep the copies behind its own. Looking at all of them only when they have
        // doubled keeps the cost of a send constant.
        pool.reap(pml, pool.footprint() > 2 * pool.kept);
        while len > pool.room() {
            let moved = pml.progress();
            pool.reap(pml, true);
            let room = pool.room();
            ensure!(
                moved || len <= room,
                Buffer,
                "the message has {len} bytes, and the attached buffer has room for {room}; attach a larger one"
            );
        }
        // SAFETY: the buffer's maker vouches for it.
        if unsafe { pml.send_immediate(peer, envelope, buffer) } {
            return Ok(());
        }
        let mut copy = PackedCopy::of(buffer)?;
        // SAFETY: the copy has that length, and is kept until the send has ended.
        if let Some(id) = unsafe { pml.send(peer, envelope, copy.buffer(len), SendOptions::default()) } {
            pool.waiting.push_back(Waiting { serial: pool.sent, id, len, _copy: copy });
            (pool.used, pool.sent) = (pool.used + len, pool.sent + 1);
        }
        Ok(())
    }
}

/// Ends once the messages that were buffered before it have left.
struct Flush {
    owner: Owner,
    before: u64,
}

impl Operation for Flush {
    fn advance(&mut self, engine: &mut Engine) -> Step {
        let Some(pool) = engine.send_buffers.0.get_mut(&self.owner) else { return Step::Done(Status::EMPTY) };
        pool.reap(&mut engine.pml, false);
        if pool.waiting.front().is_some_and(|oldest| oldest.serial < self.before) {
            return Step::Waiting;
        }
        Step::Done(Status { error: pool.error.take(), ..Status::EMPTY })
    }

    fn is_driven(&self) -> bool {
        false
    }
}

impl Owner {
    /// Allows buffered sends.
    pub fn attach(self, attachment: Attachment) -> Result {
        let pools = &mut engine::lock().send_buffers.0;
        ensure!(!pools.contains_key(&self), Buffer, "a buffer is attached already; detach it first");
        pools.insert(
            self,
            Pool { attachment, waiting: VecDeque::new(), used: 0, kept: 0, sent: 0, error: None },
        );
        Ok(())
    }

    /// A request that ends once the messages that are buffered now have left.
    pub fn start_flush(self) -> Request {
        let mut engine = engine::lock();
        let before = engine.send_buffers.0.get(&self).map_or(0, |pool| pool.sent);
        engine.submit(Box::new(Flush { owner: self, before }))
    }

    /// Waits for the buffered messages to leave, and returns what was attached, if anything.
    pub fn detach(self) -> Result<Option<Attachment>> {
        let pool = engine::wait_until(|Engine { pml, send_buffers: SendBuffers(pools), .. }| {
            let Some(pool) = pools.get_mut(&self) else { return Some(None) };
            pool.reap(pml, false);
            pool.waiting.is_empty().then(|| pools.remove(&self))
        });
        pool.map(|pool| pool.error.map_or(Ok(pool.attachment), Err)).transpose()
    }
}
