//! Requests of every kind, and their results.
//!
//! A plain send or receive is the PML's own request and nothing more. All others are [`Operation`]s.
//!
//! | Module | Job |
//! |---|---|
//! | `status` | The result of a request |
//! | `operation` | The trait of every other request |
//! | `completion` | Waiting for and testing lists of requests |
//! | `generalized` | Requests that the program completes itself |

mod completion;
mod generalized;
mod operation;
mod status;

pub use completion::{Found, List, Manner, complete_all, complete_some};
pub use generalized::{complete_generalized, start_generalized};
use halyard_pml::RequestId;
pub(crate) use operation::not_persistent;
pub use operation::{Callbacks, Operation, Step};
pub use status::{Source, Status};

use crate::datatype::Staged;
use crate::engine::{self, Engine, Guard};
use crate::watch::Awaited;
use crate::{Error, Result, error, recovery};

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
pub(crate) enum State {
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
    #[inline]
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits). Whether it names a request is checked when it is used.
    #[inline]
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline]
    fn kind(self) -> Kind {
        match self {
            Self(bits) if bits < OPERATION => Kind::Transfer(RequestId::from_bits(bits)),
            Self::DONE => Kind::Done,
            Self::FROM_NOBODY => Kind::FromNobody,
            Self(bits) => Kind::Operation((bits - OPERATION) as usize),
        }
    }

    /// The request of the engine's operation at `key`.
    pub(crate) fn of_operation(key: usize) -> Self {
        Self(OPERATION + key as u32)
    }

    /// The inverse of [`of_operation`](Self::of_operation).
    pub(crate) fn operation(self) -> Option<usize> {
        if let Kind::Operation(key) = self.kind() { Some(key) } else { None }
    }

    /// `MPI_Start`.
    pub fn start(self) -> Result {
        match self.kind() {
            Kind::Operation(key) => engine::lock().start_operation(key),
            _ => self.state(&mut engine::lock()).and(Err(not_persistent())),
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
        self.state(&mut engine)?;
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
        self.state(&mut engine)?;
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
        Ok(if self.settle(&mut engine)? == State::Inactive {
            Status::EMPTY
        } else {
            self.collect(&mut engine).0
        })
    }
}

impl From<RequestId> for Request {
    #[inline]
    fn from(id: RequestId) -> Self {
        Self(id.to_bits())
    }
}

impl From<Option<RequestId>> for Request {
    #[inline]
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

impl Request {
    /// Collects a send or receive that is complete, if there is nothing unusual about it.
    #[inline(always)]
    fn collect_plain(self, engine: &mut Engine) -> Option<Status> {
        match self {
            Self::DONE => Some(Status::EMPTY),
            Self(bits) => Status::take_plain(&mut engine.pml, RequestId::from_bits(bits)),
        }
    }

    #[inline(always)]
    pub(crate) fn state(self, engine: &mut Engine) -> Result<State> {
        match self.kind() {
            Kind::Transfer(id) if !engine.pml.is_live(id) => Err(invalid()),
            Kind::Transfer(id)
                if !engine.pml.is_complete(id) && recovery::interruption(&engine.pml, id).is_none() =>
            {
                Ok(State::Pending)
            }
            Kind::Operation(key) => engine.operation_state(key),
            _ => Ok(State::Complete),
        }
    }

    /// Waits until it is not pending.
    #[inline(always)]
    fn settle(self, engine: &mut Guard) -> Result<State> {
        match self.state(engine)? {
            State::Pending => self.await_pending(engine),
            settled => Ok(settled),
        }
    }

    #[inline(never)]
    fn await_pending(self, engine: &mut Guard) -> Result<State> {
        let awaited =
            if let Kind::Transfer(id) = self.kind() { Awaited::Transfer(id) } else { Awaited::Unknown };
        engine.wait_for(awaited, |engine| match self.state(engine) {
            Ok(State::Pending) => None,
            settled => Some(settled),
        })
    }

    /// The status of a complete request, which is freed, or else made inactive: then the flag is false.
    #[inline(always)]
    fn collect(self, engine: &mut Guard) -> (Status, bool) {
        let (status, is_freed) = match self.kind() {
            Kind::Transfer(id) if !engine.pml.is_complete(id) => {
                return (Err(recovery::still_pending(&mut engine.pml, id)).into(), false);
            }
            Kind::Transfer(id) => (engine.take_transfer(id), true),
            Kind::Done => (Some(Status::EMPTY), true),
            Kind::FromNobody => (Some(Status::FROM_NOBODY), true),
            Kind::Operation(key) => return engine.collect_operation(key),
        };
        (status.expect("the request is complete"), is_freed)
    }

    /// The status of a complete request, which stays as it is.
    fn inspect(self, engine: &mut Guard) -> Status {
        match self.kind() {
            Kind::Transfer(id) => match engine.pml.peek(id) {
                Some(completion) => Status::of(completion, &engine.pml),
                None => Err(recovery::still_pending(&mut engine.pml, id)).into(),
            },
            Kind::Operation(key) => engine.inspect_operation(key),
            Kind::Done | Kind::FromNobody => self.collect(engine).0,
        }
    }
}
