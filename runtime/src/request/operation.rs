//! Requests that are more than one transfer. The engine keeps and advances them.

use std::any::Any;
use std::sync::Arc;

use halyard_pml::{Pml, Waker};

use super::Status;
use crate::engine::Engine;
use crate::{Error, Result, error};

/// The program's side of a generalized request. These run without the lock.
pub trait Callbacks: Send + Sync {
    /// The status of the complete request.
    fn query(&self) -> Status;
    /// The request has ended, and is freed.
    fn free(&self) -> Result;
    /// The program asks to cancel it.
    fn cancel(&self, is_complete: bool) -> Result;
}

/// What an operation needs next.
pub enum Step {
    /// Progress, or the program.
    Waiting,
    /// This call, made without the lock, before it is advanced again.
    Call(Box<dyn FnOnce()>),
    /// Nothing.
    Done(Status),
}

/// The work behind a request. Its methods run under the lock; it is dropped without.
pub trait Operation: Any + Send {
    /// Takes every step that needs no waiting. Not called again after [`Step::Done`], until a new start.
    fn advance(&mut self, engine: &mut Engine) -> Step;

    /// Follows [`Step::Waiting`], and says which events let it go on. Progress advances it only after one of
    /// those, after a look at its request, and a few times a second.
    fn wake_on(&self, _pml: &mut Pml, _waker: Waker) {}

    /// Whether progress advances it. If not, only a look at its request does, and it must
    /// never answer [`Step::Call`].
    fn is_driven(&self) -> bool {
        true
    }

    /// Begins another run of a persistent request.
    fn start(&mut self, _engine: &mut Engine) -> Result {
        Err(not_persistent())
    }

    /// Tries to withdraw it while it is pending.
    fn cancel(&mut self, _engine: &mut Engine) -> Result {
        Err(error!(Request, "only sends, receives and generalized requests can be cancelled"))
    }

    /// Hears that the program has freed its request, so that no wait will report an error.
    fn abandon(&mut self) {}

    /// The program's functions, if it is a generalized request.
    fn callbacks(&self) -> Option<Arc<dyn Callbacks>> {
        None
    }
}

#[cold]
pub(crate) fn not_persistent() -> Error {
    error!(Request, "the request is not persistent; make it with a call such as MPI_Send_init")
}
