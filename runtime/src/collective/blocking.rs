//! Collectives that return with their result.

use halyard_coll::{Call, Collective, Config, Driver, Form, Kind, Schedule, Status};
use halyard_pml::Pml;

use super::state::{SegmentWait, config};
use super::{Launcher, explain};
use crate::engine::{Engine, Guard};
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
    fn config(&self) -> Config {
        config()
    }

    #[inline]
    fn spin_until(&self, is_ready: impl FnMut() -> bool) -> bool {
        engine::spin_until(is_ready)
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
        self.wait(&mut engine::lock(), Some(peer), |engine| {
            let revoked = || self.comm.are_collectives_revoked().then_some(Err(halyard_coll::Error::Revoked));
            poll(&mut engine.pml).or_else(revoked)
        })
    }

    fn execute(&self, plan: impl FnOnce(&mut Schedule)) -> Result<(), halyard_coll::Error> {
        let mut schedule = engine::lock().collectives.lend();
        plan(&mut schedule);
        self.run(schedule)
    }
}

impl Waiter<'_> {
    /// Waits until `check` has a result. A deadlock report names the `writer` that a step on a segment waits for.
    fn wait<T>(
        &self,
        engine: &mut Guard,
        writer: Option<PeerId>,
        check: impl FnMut(&mut Engine) -> Option<T>,
    ) -> T {
        let context = self.comm.context();
        engine.collectives.segment_waits.extend(writer.map(|peer| SegmentWait {
            context,
            kind: self.kind,
            peer,
        }));
        let result = engine.wait_until(check);
        engine.collectives.segment_waits.retain(|other| other.context != context);
        result
    }

    #[inline(never)]
    fn run(&self, mut schedule: Box<Schedule>) -> Result<(), halyard_coll::Error> {
        let mut engine = engine::lock();
        loop {
            // Each move on a segment begins a new wait, which spins again before it sleeps.
            let status = self.wait(&mut engine, schedule.awaited_in_segment(), |engine| {
                let status = self.comm.advance(&mut schedule, &mut engine.pml);
                (schedule.take_moved() || !matches!(status, Status::Waiting)).then_some(status)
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
