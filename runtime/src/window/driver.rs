//! How a window waits through the engine, and how the engine serves windows.

use std::sync::Arc;
use std::time::{Duration, Instant};

use halyard_osc::{Batch, Dispatcher, Driver};
use halyard_pml::Pml;

use crate::engine::{self, Engine};
use crate::request::{Operation, Status, Step};
use crate::{ContextId, Error, Result};

/// A rank that waits for a lock polls this often before it starts to sleep between its attempts.
const ATTEMPTS_AWAKE: u32 = 2000;
const LONGEST_BACK_OFF: Duration = Duration::from_millis(2);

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
        let deadline = Instant::now() + limit;
        while !is_ready() {
            if Instant::now() >= deadline {
                return false;
            }
            engine::poll();
        }
        true
    }

    fn back_off(attempts: u32) {
        engine::lock().note_lock_retry(attempts);
        engine::poll();
        if let Some(late) = attempts.checked_sub(ATTEMPTS_AWAKE) {
            std::thread::sleep(Duration::from_micros(late.into()).min(LONGEST_BACK_OFF));
        }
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
