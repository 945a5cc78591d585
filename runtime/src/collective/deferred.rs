//! Collectives behind a request: nonblocking and persistent ones.

use std::any::Any;
use std::sync::Arc;

use halyard_coll::{Call, Collective, Collectives, Config, Form, Kind, Schedule, Status};
use halyard_pml::{Pml, Waker};

use super::state::{SegmentWait, config};
use super::{Launcher, explain};
use crate::engine::{self, Engine};
use crate::op::Reducer;
use crate::request::{Operation, Request, Step};
use crate::{Comm, Error, Result};

/// A communicator, on which a collective is to become a request of this form.
pub struct Deferred(pub Arc<Comm>, pub Form);

impl Comm {
    /// Plans its next collective of this `form`, for a caller that polls only the PML. So it uses only messages.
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
        // SAFETY: the caller's promise.
        unsafe { self.plan_with(&Config { segments: None, ..config() }, &Call { kind, form, collective }) }
    }

    unsafe fn plan_with(&self, config: &Config, call: &Call<'_>) -> Result<Box<Schedule>> {
        let mut collectives = self.collectives()?;
        let mut schedule = engine::lock().collectives.lend();
        // SAFETY: the caller vouches for the buffers.
        unsafe { collectives.plan(self, config, call, &mut schedule) };
        // A request may live long.
        schedule.trim();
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
        let config = config();
        // SAFETY: the caller's promise.
        let schedule = Some(unsafe { self.0.plan_with(&config, &Call { kind, form: self.1, collective }) }?);
        let user = reducer.filter(|it| matches!(it, Reducer::User(_))).cloned();
        let is_persistent = self.1 == Form::Persistent;
        let operation = Box::new(Running { comm: self.0, kind, config, schedule, user, is_persistent });
        let mut engine = engine::lock();
        Ok(if is_persistent { engine.add_persistent(operation) } else { engine.submit(operation) })
    }

    #[cold]
    fn withdraw(self, kind: Kind, has_user_operation: bool, error: Error) -> Error {
        let call = Call { kind, form: self.1, collective: Collective::Withdrawn { has_user_operation } };
        let config = config();
        // SAFETY: it has no buffers.
        if let Ok(mut schedule) = unsafe { self.0.plan_with(&config, &call) } {
            if self.1 == Form::Persistent {
                Collectives::start(&*self.0, &config, &mut schedule);
            }
            // It may have to wait for its turn on a segment, so it runs as a request that nobody collects.
            let running = Running {
                comm: self.0,
                kind,
                config,
                schedule: Some(schedule),
                user: None,
                is_persistent: false,
            };
            let request = engine::lock().submit(Box::new(running));
            let _withdrawn = request.free();
        }
        error
    }
}

struct Running {
    comm: Arc<Comm>,
    kind: Kind,
    config: Config,
    /// Given back at the end, unless it may run again.
    schedule: Option<Box<Schedule>>,
    user: Option<Reducer>,
    is_persistent: bool,
}

/// What `operation` waits for, if it is a collective that is blocked on a segment.
pub(crate) fn segment_wait(operation: &(dyn Operation + 'static)) -> Option<SegmentWait> {
    let Running { comm, kind, schedule, .. } = (operation as &dyn Any).downcast_ref()?;
    Some(SegmentWait { context: comm.context(), kind: *kind, peer: schedule.as_ref()?.awaited_in_segment()? })
}

impl Operation for Running {
    fn advance(&mut self, engine: &mut Engine) -> Step {
        let schedule = self.schedule.as_mut().expect("a finished request is not advanced");
        let status = self.comm.advance(schedule, &mut engine.pml);
        engine.collectives.has_moved |= schedule.take_moved();
        schedule.report_to(&mut engine.collectives.poller);
        match status {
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
        Collectives::start(&*self.comm, &self.config, schedule);
        Ok(())
    }
}
