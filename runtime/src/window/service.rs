//! How windows and the engine drive each other.

use std::sync::Arc;

use halyard_osc::{Dispatcher, Driver, Ticket};
use halyard_pml::Pml;

use crate::engine::{self, Engine};
use crate::request::{Operation, Status, Step};
use crate::{ContextId, Error, Result};

/// A window as the `osc` crate sees it.
pub type Core = halyard_osc::Window<ThisProcess>;

/// The way to this process's engine.
pub struct ThisProcess;

impl Driver for ThisProcess {
    fn with<T>(action: impl FnOnce(&mut Pml) -> T) -> T {
        action(&mut engine::lock().pml)
    }

    fn wait<T>(mut ready: impl FnMut(&mut Pml) -> Option<T>) -> T {
        engine::wait_until(|engine| ready(&mut engine.pml))
    }

    fn progress() -> bool {
        engine::lock().progress()
    }

    #[inline(never)]
    fn poll() {
        engine::poll();
    }

    fn retry_lock(round: u32) {
        engine::lock().note_lock_retry(round);
    }

    fn is_crowded() -> bool {
        crate::lifecycle::process().oversubscribed
    }
}

/// This process's open windows.
pub type Windows = Dispatcher<ThisProcess>;

/// Has progress serve the window with this `context` that `create` makes, until it is discharged.
pub(super) fn enlist(context: ContextId, create: impl FnOnce() -> Result<Core>) -> Result<Arc<Core>> {
    engine::lock().windows.expect(context);
    let window = create().map(Arc::new);
    let Engine { windows, pml, has_chores, .. } = &mut *engine::lock();
    match &window {
        Ok(window) => windows.open(pml, window.clone()),
        Err(_) => windows.close(context),
    }
    *has_chores = true;
    window
}

pub(super) fn discharge(window: &Core) {
    engine::lock().windows.close(window.context());
}

/// The request of an operation whose buffer is still in use.
pub(super) struct InFlight {
    pub window: Arc<Core>,
    pub ticket: Ticket,
    /// That of the window's communicator, whose handler gets the errors.
    pub context: ContextId,
}

impl Operation for InFlight {
    fn advance(&mut self, engine: &mut Engine) -> Step {
        let Some(result) = self.window.test(&mut engine.pml, self.ticket) else { return Step::Waiting };
        let error = result.err().map(|error| Error::from(error).in_context(self.context));
        Step::Done(Status { error, ..Status::EMPTY })
    }

    fn is_driven(&self) -> bool {
        false
    }
}
