//! Requests that the program completes itself.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Callbacks, Operation, Request, Status, Step};
use crate::engine::{self, Engine, bell};
use crate::{Result, ensure, error};

/// Completions by signal handlers that could not take the lock, until their requests are looked at.
static SIGNALLED: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; 1024];
static SIGNALLED_COUNT: AtomicU32 = AtomicU32::new(0);

struct Generalized {
    request: Request,
    callbacks: Arc<dyn Callbacks>,
    is_complete: bool,
}

impl Operation for Generalized {
    fn advance(&mut self, _: &mut Engine) -> Step {
        self.is_complete |= take_signalled(self.request);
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
    let mut engine = engine::lock();
    let request =
        engine.submit(Box::new(Generalized { request: Request::DONE, callbacks, is_complete: false }));
    let name = |it: &mut Generalized, _: &mut Engine| Ok(std::mem::replace(&mut it.request, request));
    engine.with_pending(request, "a generalized request", name).expect("it was just made");
    request
}

/// `MPI_Grequest_complete`.
pub fn complete_generalized(request: Request) -> Result {
    if engine::is_interrupted() {
        return note_signalled(request);
    }
    let mut engine = engine::lock();
    let complete = |it: &mut Generalized, _: &mut Engine| Ok(std::mem::replace(&mut it.is_complete, true));
    if engine.with_pending(request, "a generalized request", complete)? != Some(false) {
        return Err(error!(Request, "the request was completed before"));
    }
    // One that was freed while pending ends here, so this call reports what its free function returns.
    engine.remove_if_freed(request)
}

fn note_signalled(request: Request) -> Result {
    let fill = |slot: &AtomicU32| slot.compare_exchange(0, request.to_bits(), Release, Relaxed).is_ok();
    ensure!(
        SIGNALLED.iter().any(fill),
        Other,
        "signal handlers have completed too many requests; wait for some"
    );
    SIGNALLED_COUNT.fetch_add(1, Release);
    bell::ring();
    Ok(())
}

fn take_signalled(request: Request) -> bool {
    let empty = |slot: &AtomicU32| {
        slot.load(Relaxed) == request.to_bits() && slot.swap(0, Acquire) == request.to_bits()
    };
    SIGNALLED_COUNT.load(Acquire) > 0
        && SIGNALLED.iter().any(empty)
        && SIGNALLED_COUNT.fetch_sub(1, Relaxed) > 0
}
