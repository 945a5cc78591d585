//! Requests that the program completes itself.

use std::sync::Arc;

use super::{Operation, Request, Status, Step};
use crate::engine::{self, Engine};
use crate::{Result, error};

/// The program's side of a generalized request. These run without the lock.
pub trait Callbacks: Send + Sync {
    /// The status of the complete request.
    fn query(&self) -> Status;
    /// The request has ended, and is freed.
    fn free(&self) -> Result;
    /// The program asks to cancel it.
    fn cancel(&self, is_complete: bool) -> Result;
}

struct Generalized {
    callbacks: Arc<dyn Callbacks>,
    is_complete: bool,
}

impl Operation for Generalized {
    fn advance(&mut self, _: &mut Engine) -> Step {
        if self.is_complete { Step::Done(Status::EMPTY) } else { Step::Waiting }
    }

    fn is_driven(&self) -> bool {
        false
    }

    fn callbacks(&self) -> Option<Arc<dyn Callbacks>> {
        Some(self.callbacks.clone())
    }
}

/// `MPI_Grequest_start`.
pub fn start_generalized(callbacks: Arc<dyn Callbacks>) -> Request {
    engine::lock().submit(Box::new(Generalized { callbacks, is_complete: false }))
}

/// `MPI_Grequest_complete`.
pub fn complete_generalized(request: Request) -> Result {
    let mut engine = engine::lock();
    let complete = |it: &mut Generalized, _: &mut Engine| Ok(std::mem::replace(&mut it.is_complete, true));
    if engine.with_pending(request, "a generalized request", complete)? != Some(false) {
        return Err(error!(Request, "the request was completed before"));
    }
    // One that was freed while pending ends here, so this call reports what its free function returns.
    engine.remove_if_freed(request)
}
