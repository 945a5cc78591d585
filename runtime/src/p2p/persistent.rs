//! Sends and receives that are set up once and started many times. Their buffers stay registered.

use std::sync::Arc;

use halyard_pml::{Buffer, Pml, RequestId, Waker};

use super::{Destination, Mode, Selector, Source, Tag};
use crate::engine::{self, Engine};
use crate::request::{Operation, Request, Status, Step};
use crate::{Comm, Rank, Result};

#[derive(Clone, Copy)]
enum Direction {
    Send(Option<Rank>, Tag, Mode),
    Receive(Source, Option<Tag>),
}

struct Persistent {
    comm: Arc<Comm>,
    direction: Direction,
    buffer: Pinned,
    transfer: Option<RequestId>,
}

/// A buffer whose registration is kept, as the request that owns it vouches for the memory.
pub(super) struct Pinned(pub Buffer);

impl Pinned {
    pub fn new(buffer: Buffer) -> Self {
        if let Some(base) = buffer.as_contiguous() {
            // SAFETY: a program keeps a persistent request's buffer until it frees the request.
            unsafe { engine::lock().pml.pin(base, buffer.len()) };
        }
        Self(buffer)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Some(base) = self.0.as_contiguous() {
            engine::lock().pml.unpin(base, self.0.len());
        }
    }
}

impl Operation for Persistent {
    fn start(&mut self, engine: &mut Engine) -> Result {
        let (comm, buffer) = (&*self.comm, self.buffer.0.clone());
        self.transfer = match self.direction {
            Direction::Send(rank, tag, mode) => Destination { comm, rank, tag }
                .begin(engine, buffer, mode)
                .map_err(|error| error.in_context(comm.context()))?,
            Direction::Receive(source, tag) => Selector { comm, source, tag }.begin(engine, buffer),
        };
        Ok(())
    }

    fn advance(&mut self, engine: &mut Engine) -> Step {
        match (self.transfer, self.direction) {
            (Some(id), _) => engine.take_transfer(id).map_or(Step::Waiting, Step::Done),
            (None, Direction::Send(..)) => Step::Done(Status::EMPTY),
            (None, Direction::Receive(..)) => Step::Done(Status::FROM_NOBODY),
        }
    }

    fn wake_on(&self, pml: &mut Pml, waker: Waker) {
        self.transfer.into_iter().for_each(|id| pml.wake_on_completion(id, waker));
    }

    fn is_driven(&self) -> bool {
        false
    }

    fn cancel(&mut self, engine: &mut Engine) -> Result {
        self.transfer.into_iter().for_each(|id| engine.pml.cancel(id));
        Ok(())
    }
}

fn prepare(comm: &Comm, direction: Direction, buffer: Buffer) -> Request {
    let persistent =
        Persistent { comm: comm.share(), direction, buffer: Pinned::new(buffer), transfer: None };
    engine::lock().add_persistent(Box::new(persistent))
}

impl Destination<'_> {
    /// A persistent send.
    pub fn prepare_send(self, buffer: Buffer, mode: Mode) -> Request {
        prepare(self.comm, Direction::Send(self.rank, self.tag, mode), buffer)
    }
}

impl Selector<'_> {
    /// A persistent receive.
    pub fn prepare_receive(self, buffer: Buffer) -> Request {
        prepare(self.comm, Direction::Receive(self.source, self.tag), buffer)
    }
}
