//! Requests of every kind, and their results.
//!
//! A plain send or receive is the PML's own request and nothing more. All others are [`Operation`]s.
//!
//! | Module | Job |
//! |---|---|
//! | `status` | The result of a request |
//! | `operation` | The trait, and the table of operations |
//! | `completion` | Waiting for and testing lists of requests |
//! | `generalized` | Requests that the program completes itself |

mod completion;
mod generalized;
mod operation;
mod status;

pub use completion::{Found, List, Manner, complete_all, complete_some};
pub use generalized::{Callbacks, complete_generalized, start_generalized};
use halyard_pml::RequestId;
pub(crate) use operation::Operations;
pub use operation::{Operation, Step};
pub use status::{Source, Status};

use crate::datatype::Staged;
use crate::engine::{self, Engine, Guard};
use crate::watch::Awaited;
use crate::{Error, Result, error};

/// Names a request. The number is below 2^30, and is used again once the request is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(u32);

const OPERATION: u32 = 1 << 29;

enum Kind {
    Transfer(RequestId),
    Done,
    FromNobody,
    Operation(usize),
}

/// How far a request has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// A persistent request that is not started.
    Inactive,
    Pending,
    /// Or a wildcard receive that a failure has interrupted: it has an error to report, and stays.
    Complete,
}

impl Request {
    /// Any request that was complete when it started, and has the status of a send.
    pub const DONE: Self = Self(2 * OPERATION - 1);
    /// A receive from `MPI_PROC_NULL`.
    pub const FROM_NOBODY: Self = Self(2 * OPERATION - 2);

    /// The number, for a handle.
    #[inline(always)]
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits). Whether it names a request is checked when it is used.
    #[inline(always)]
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline(always)]
    fn kind(self) -> Kind {
        match self {
            Self(bits) if bits < OPERATION => Kind::Transfer(RequestId::from_bits(bits)),
            Self::DONE => Kind::Done,
            Self::FROM_NOBODY => Kind::FromNobody,
            Self(bits) => Kind::Operation((bits - OPERATION) as usize),
        }
    }

    /// `MPI_Start`.
    pub fn start(self) -> Result {
        match self.kind() {
            Kind::Operation(key) => engine::lock().start_operation(key),
            _ => engine::lock().state(self).and(Err(operation::not_persistent())),
        }
    }

    /// Hands `staged` to the collective that has just been made with it as a buffer.
    pub fn keep(self, mut staged: Staged) -> Result {
        match self.kind() {
            Kind::Operation(key) => return engine::lock().add_staged(key, staged),
            Kind::Transfer(_) => return Err(error!(Request, "the request is not that of a collective")),
            Kind::Done | Kind::FromNobody => staged.copy_out(),
        }
        Ok(())
    }

    /// `MPI_Cancel`.
    pub fn cancel(self) -> Result {
        let mut engine = engine::lock();
        engine.state(self)?;
        match self.kind() {
            Kind::Transfer(id) => {
                engine.pml.cancel(id);
                // A send to this process is withdrawn in two frames. Programs expect their next test to see it.
                for _ in 0..2 {
                    if !engine.pml.is_complete(id) {
                        engine.pml.progress();
                    }
                }
            }
            Kind::Operation(key) => engine.cancel_operation(key)?,
            Kind::Done | Kind::FromNobody => {}
        }
        Ok(())
    }

    /// `MPI_Request_free`. What is under way goes on.
    pub fn free(self) -> Result {
        let mut engine = engine::lock();
        engine.state(self)?;
        match self.kind() {
            Kind::Transfer(id) => engine.pml.release(id),
            Kind::Operation(key) => engine.free_operation(key)?,
            Kind::Done | Kind::FromNobody => {}
        }
        Ok(())
    }

    /// Waits for the request, for the runtime's own use.
    pub fn wait(self) -> Result<Status> {
        self.settled_status()?.checked()
    }

    /// As [`wait`](Self::wait), and leaves the request's own error in its status.
    pub(crate) fn settled_status(self) -> Result<Status> {
        let mut engine = engine::lock();
        Ok(if engine.settle(self)? == State::Inactive { Status::EMPTY } else { engine.collect(self).0 })
    }
}

impl From<RequestId> for Request {
    #[inline(always)]
    fn from(id: RequestId) -> Self {
        Self(id.to_bits())
    }
}

impl From<Option<RequestId>> for Request {
    #[inline(always)]
    fn from(id: Option<RequestId>) -> Self {
        id.map_or(Self::DONE, Self::from)
    }
}

/// The error for a number that names no request.
#[cold]
#[inline(never)]
pub fn invalid() -> Error {
    error!(Request, "the request is not valid: it was completed or freed before, or never made")
}

impl Engine {
    /// Collects a send or receive that is complete, if there is nothing unusual about it.
    #[inline(always)]
    fn collect_plain(&mut self, request: Request) -> Option<Status> {
        match request {
            Request::DONE => Some(Status::EMPTY),
            Request(bits) => self.take_plain_transfer(RequestId::from_bits(bits)),
        }
    }

    #[inline(always)]
    fn state(&mut self, request: Request) -> Result<State> {
        match request.kind() {
            Kind::Transfer(id) if !self.pml.is_live(id) => Err(invalid()),
            Kind::Transfer(id) if !self.pml.is_complete(id) && self.interruption(id).is_none() => {
                Ok(State::Pending)
            }
            Kind::Operation(key) => self.operation_state(key),
            _ => Ok(State::Complete),
        }
    }
}

impl Guard {
    /// Waits until `request` is not pending.
    #[inline(always)]
    fn settle(&mut self, request: Request) -> Result<State> {
        match self.state(request)? {
            State::Pending => self.await_pending(request),
            settled => Ok(settled),
        }
    }

    #[inline(never)]
    fn await_pending(&mut self, request: Request) -> Result<State> {
        let awaited =
            if let Kind::Transfer(id) = request.kind() { Awaited::Transfer(id) } else { Awaited::Unknown };
        self.wait_for(awaited, |engine| match engine.state(request) {
            Ok(State::Pending) => None,
            settled => Some(settled),
        })
    }

    /// The status of a complete request, which is freed, or else made inactive: then the flag is false.
    #[inline(always)]
    fn collect(&mut self, request: Request) -> (Status, bool) {
        let (status, is_freed) = match request.kind() {
            Kind::Transfer(id) if !self.pml.is_complete(id) => {
                return (Err(self.still_pending(id)).into(), false);
            }
            Kind::Transfer(id) => (self.take_transfer(id), true),
            Kind::Done => (Some(Status::EMPTY), true),
            Kind::FromNobody => (Some(Status::FROM_NOBODY), true),
            Kind::Operation(key) => return self.collect_operation(key),
        };
        (status.expect("the request is complete"), is_freed)
    }

    /// The status of a complete request, which stays as it is.
    fn inspect(&mut self, request: Request) -> Status {
        match request.kind() {
            Kind::Transfer(id) => match self.pml.peek(id) {
                Some(completion) => Status::of(completion, &self.pml),
                None => Err(self.still_pending(id)).into(),
            },
            Kind::Operation(key) => self.inspect_operation(key),
            Kind::Done | Kind::FromNobody => self.collect(request).0,
        }
    }
}
