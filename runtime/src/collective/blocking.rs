//! Collectives that return with their result.

use halyard_coll::{Call, Collective, Config, Driver, Form, Kind, Schedule, Status};
use halyard_pml::Pml;

use super::state::{CONFIG, DirectWait};
use super::{Launcher, explain};
use crate::op::Reducer;
use crate::{Comm, Error, PeerId, Result, engine};

impl Launcher for &Comm {
    type Output = ();

    #[inline(always)]
    fn comm(&self) -> &Comm {
        self
    }

    #[inline(always)]
    unsafe fn launch(self, kind: Kind, collective: Collective<'_>, reducer: Option<&Reducer>) -> Result {
        if self.are_collectives_revoked() {
            return Err(failure(halyard_coll::Error::Revoked, self));
        }
        let (call, waiter) =
            (Call { kind, form: Form::Blocking, collective }, Waiter { comm: self, kind, reducer });
        let mut collectives = self.collectives()?;
        // SAFETY: the caller's promise.
        unsafe { collectives.run(self, &waiter, &call) }.map_err(|error| failure(error, self))
    }

    #[cold]
    #[inline(never)]
    fn withdraw(self, kind: Kind, has_user_operation: bool, error: Error) -> Error {
        // SAFETY: it has no buffers.
        let _withdrawn = unsafe { self.launch(kind, Collective::Withdrawn { has_user_operation }, None) };
        error
    }
}

#[cold]
#[inline(never)]
fn failure(error: halyard_coll::Error, comm: &Comm) -> Error {
    explain(error, comm, &engine::lock().pml)
}

/// Lends the engine to one blocking collective.
struct Waiter<'a> {
    comm: &'a Comm,
    kind: Kind,
    reducer: Option<&'a Reducer>,
}

impl Driver for Waiter<'_> {
    fn give_way(&self) {
        crate::seating::give_way();
    }

    fn config(&self) -> &Config {
        &CONFIG
    }

    #[inline]
    fn with_pml<T>(&self, work: impl FnOnce(&mut Pml) -> T) -> T {
        work(&mut engine::lock().pml)
    }

    #[inline(never)]
    fn progress(&self) {
        engine::lock().progress();
    }

    fn wait_for<T>(
        &self,
        peer: PeerId,
        mut poll: impl FnMut(&mut Pml) -> Option<Result<T, halyard_coll::Error>>,
    ) -> Result<T, halyard_coll::Error> {
        let wait = DirectWait { context: self.comm.context(), kind: self.kind, peer };
        let mut engine = engine::lock();
        engine.collectives.direct_waits.push(wait);
        let result = engine.wait_until(|engine| {
            let revoked = || self.comm.are_collectives_revoked().then_some(Err(halyard_coll::Error::Revoked));
            poll(&mut engine.pml).or_else(revoked)
        });
        engine.collectives.direct_waits.retain(|other| other.context != wait.context);
        result
    }

    fn execute(&self, plan: impl FnOnce(&mut Schedule)) -> Result<(), halyard_coll::Error> {
        let mut schedule = engine::lock().collectives.lend();
        plan(&mut schedule);
        self.run(schedule)
    }
}

impl Waiter<'_> {
    #[inline(never)]
    fn run(&self, mut schedule: Box<Schedule>) -> Result<(), halyard_coll::Error> {
        let mut engine = engine::lock();
        loop {
            let status =
                engine.wait_until(|engine| match self.comm.advance(&mut schedule, &mut engine.pml) {
                    Status::Waiting => None,
                    status => Some(status),
                });
            match status {
                Status::Waiting => {}
                Status::Call(call) => {
                    let reducer = self.reducer.expect("only a reduction calls the program");
                    // SAFETY: a schedule names two arrays of the reduction's datatype.
                    engine.unlocked(|| unsafe { reducer.apply(call.input, call.inout, call.count) });
                }
                Status::Done(outcome) => {
                    engine.collectives.take_back(schedule);
                    return outcome;
                }
            }
        }
    }
}
