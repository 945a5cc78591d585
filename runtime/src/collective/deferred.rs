//! Collectives behind a request: nonblocking and persistent ones.

use std::sync::Arc;

use halyard_coll::{Call, Collective, Collectives, Config, Form, Kind, Schedule, Status};
use halyard_pml::{Pml, Waker};

use super::state::config;
use super::{Launcher, explain};
use crate::engine::{self, Engine};
use crate::op::Reducer;
use crate::request::{Operation, Request, Step};
use crate::{Comm, Error, Result};

/// A communicator, on which a collective is to become a request of this form.
pub struct Deferred(pub Arc<Comm>, pub Form);

/// Progress advances a request only when the PML wakes it, so requests use only messages.
fn messages_only() -> Config {
    Config { segments: None, ..config() }
}

impl Comm {
    /// Plans its next collective of this `form`.
    ///
    /// # Safety
    ///
    /// As for [`Launcher::launch`].
    pub(crate) unsafe fn plan(
        &self,
        kind: Kind,
        form: Form,
        collective: Collective<'_>,
    ) -> Result<Box<Schedule>> {
        let (mut collectives, config) = (self.collectives()?, messages_only());
        let mut schedule = engine::lock().collectives.lend();
        // SAFETY: the caller's promise.
        unsafe { collectives.plan(self, &config, &Call { kind, form, collective }, &mut schedule) };
        Ok(schedule)
    }
}

impl Launcher for Deferred {
    type Output = Request;

    fn comm(&self) -> &Comm {
        &self.0
    }

    #[inline(never)]
    unsafe fn launch(
        self,
        kind: Kind,
        collective: Collective<'_>,
        reducer: Option<&Reducer>,
    ) -> Result<Request> {
        // SAFETY: the caller's promise.
        let schedule = Some(unsafe { self.0.plan(kind, self.1, collective) }?);
        let user = reducer.filter(|it| matches!(it, Reducer::User(_))).cloned();
        let is_persistent = self.1 == Form::Persistent;
        let operation = Box::new(Running { comm: self.0, schedule, user, is_persistent });
        let mut engine = engine::lock();
        Ok(if is_persistent { engine.add_persistent(operation) } else { engine.submit(operation) })
    }

    #[cold]
    fn withdraw(self, kind: Kind, has_user_operation: bool, error: Error) -> Error {
        // SAFETY: it has no buffers.
        let planned = unsafe { self.0.plan(kind, self.1, Collective::Withdrawn { has_user_operation }) };
        if let Ok(mut schedule) = planned {
            let _withdrawn = self.0.advance(&mut schedule, &mut engine::lock().pml);
        }
        error
    }
}

struct Running {
    comm: Arc<Comm>,
    /// Given back at the end, unless it may run again.
    schedule: Option<Box<Schedule>>,
    user: Option<Reducer>,
    is_persistent: bool,
}

impl Operation for Running {
    fn advance(&mut self, engine: &mut Engine) -> Step {
        let schedule = self.schedule.as_mut().expect("a finished request is not advanced");
        match self.comm.advance(schedule, &mut engine.pml) {
            Status::Waiting => Step::Waiting,
            Status::Call(call) => {
                let reducer = self.user.clone().expect("only a user's operation is called");
                // SAFETY: a schedule names two arrays of the reduction's datatype, and waits for the call.
                Step::Call(Box::new(move || unsafe { reducer.apply(call.input, call.inout, call.count) }))
            }
            Status::Done(outcome) => {
                if let Some(schedule) = self.schedule.take_if(|_| !self.is_persistent) {
                    engine.collectives.take_back(schedule);
                }
                let explained =
                    |error| explain(error, &self.comm, &engine.pml).in_context(self.comm.context());
                Step::Done(outcome.map_err(explained).into())
            }
        }
    }

    fn wake_on(&self, pml: &mut Pml, waker: Waker) {
        self.schedule.iter().for_each(|schedule| schedule.wake_on(pml, waker));
    }

    fn start(&mut self, _: &mut Engine) -> Result {
        let schedule = self.schedule.as_mut().expect("a persistent request keeps its schedule");
        Collectives::start(&*self.comm, &Config::default(), schedule);
        Ok(())
    }
}
