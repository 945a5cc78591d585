//! How a window waits through the engine, and how the engine serves windows.

use std::sync::Arc;
use std::time::Duration;

use halyard_osc::{Batch, Dispatcher, Driver};
use halyard_pml::Pml;

use crate::engine::{self, Engine};
use crate::request::{Operation, Status, Step};
use crate::{ContextId, Error, Result};

/// A window as the `osc` crate sees it.
pub type OscWindow = halyard_osc::Window<ThisProcess>;

/// This process's engine, as the driver of its windows.
pub struct ThisProcess;

impl Driver for ThisProcess {
    fn with<T>(action: impl FnOnce(&mut Pml) -> T) -> T {
        action(&mut engine::lock().pml)
    }

    fn wait<T>(mut ready: impl FnMut(&mut Pml) -> Option<T>) -> T {
        engine::wait_until(|engine| ready(&mut engine.pml))
    }

    fn wait_timeout(limit: Duration, mut is_ready: impl FnMut() -> bool) -> bool {
        engine::lock().wait_with_timeout(limit, |_| is_ready())
    }

    fn back_off(attempts: u32) {
        engine::lock().wait_to_retry(attempts);
    }

    fn progress() -> bool {
        engine::lock().progress()
    }

    #[inline(never)]
    fn poll() {
        engine::poll();
    }

    fn is_oversubscribed() -> bool {
        engine::is_oversubscribed()
    }
}

/// This process's open windows.
pub type Windows = Dispatcher<ThisProcess>;

/// Has progress serve the window with this `context` that `create` makes, until it is closed.
pub(super) fn open(context: ContextId, create: impl FnOnce() -> Result<OscWindow>) -> Result<Arc<OscWindow>> {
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

pub(super) fn close(window: &OscWindow) {
    engine::lock().windows.close(window.context());
}

/// The request of an operation whose buffer is still in use.
pub(super) struct InFlight {
    pub window: Arc<OscWindow>,
    pub batch: Batch,
    /// That of the window's communicator, whose handler gets the errors.
    pub context: ContextId,
}

impl Operation for InFlight {
    fn advance(&mut self, engine: &mut Engine) -> Step {
        let Some(result) = self.window.test(&mut engine.pml, self.batch) else { return Step::Waiting };
        let error = result.err().map(|error| Error::from(error).in_context(self.context));
        Step::Done(Status { error, ..Status::EMPTY })
    }

    fn is_driven(&self) -> bool {
        false
    }
}
