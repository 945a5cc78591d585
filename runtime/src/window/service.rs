//! How windows and the engine drive each other.

use std::sync::{Arc, Mutex};

use halyard_osc::{Driver, Ticket};
use halyard_pml::Pml;

use crate::engine::{self, Engine, Service, ServiceId};
use crate::request::{Operation, Status, Step};
use crate::{ContextId, Error, locked};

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

/// One service for all open windows, so that those which are mapped cost progress nothing.
#[derive(Default)]
struct Windows {
    all: Vec<Arc<Core>>,
    with_errands: Vec<Arc<Core>>,
    known_failures: usize,
}

static SERVICE: Mutex<Option<ServiceId>> = Mutex::new(None);

impl Service for Windows {
    fn serve(&mut self, pml: &mut Pml) -> bool {
        if self.known_failures != pml.failures().len() {
            self.known_failures = pml.failures().len();
            self.all.iter().for_each(|window| window.note_failures(pml));
        }
        self.with_errands.iter().fold(false, |moved, window| window.read_mail(pml) | moved)
    }
}

pub(super) fn enlist(window: &Arc<Core>) {
    let mut engine = engine::lock();
    let id = *locked(&SERVICE).get_or_insert_with(|| engine.add_service(Box::<Windows>::default()));
    let (windows, pml) = engine.service::<Windows>(id);
    window.note_failures(pml);
    windows.all.push(window.clone());
    windows.with_errands.extend(window.has_errands().then(|| window.clone()));
}

pub(super) fn discharge(window: &Arc<Core>) {
    let mut engine = engine::lock();
    locked(&SERVICE).take_if(|&mut id| {
        let (windows, _) = engine.service::<Windows>(id);
        windows.all.retain(|other| !Arc::ptr_eq(other, window));
        windows.with_errands.retain(|other| !Arc::ptr_eq(other, window));
        let is_unused = windows.all.is_empty();
        is_unused.then(|| engine.remove_service(id)).is_some()
    });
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
