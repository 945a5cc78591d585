//! How a blocking call waits.

use std::pin::pin;

use halyard_pml::{PeerId, Pml};

use crate::shm::{self, Arguments, Awaited, Operation, Outcome, Pairwise, Runner, Segment};
use crate::{Config, Error, Schedule};

/// The means by which a blocking collective waits. This crate never spins, yields or sleeps by itself.
pub trait Driver {
    /// The process's settings.
    fn config(&self) -> Config;

    /// Lends the PML.
    fn with_pml<T>(&self, work: impl FnOnce(&mut Pml) -> T) -> T;

    /// Makes progress with everything else, without waiting.
    fn progress(&self);

    /// The short first stage of a wait, which makes no progress. True if `is_ready` came true.
    fn spin_until(&self, is_ready: impl FnMut() -> bool) -> bool;

    /// Makes progress until `poll` has an answer, or the wait is called off. It is `peer` that must act.
    fn wait_for<T>(
        &self,
        peer: PeerId,
        poll: impl FnMut(&mut Pml) -> Option<Result<T, Error>>,
    ) -> Result<T, Error>;

    /// Lends a schedule to `plan`, and then runs it to its end.
    fn execute(&self, plan: impl FnOnce(&mut Schedule)) -> Result<(), Error>;
}

/// Runs one operation on `segment` from the caller's stack. A call that is only this one step needs no schedule,
/// and so neither an allocation nor the PML.
///
/// # Safety
/// The buffers must be valid, and nothing else of this rank may use `segment`.
#[inline(always)]
pub(crate) unsafe fn run_step(
    segment: &Segment,
    call: &Arguments,
    driver: &impl Driver,
) -> Result<Outcome, Box<Error>> {
    let algorithm = call.algorithm(segment);
    // SAFETY: the caller's promise.
    Outcome::of(algorithm, unsafe { shm::dispatch(segment, call, algorithm, OnStack(segment, driver)) })
}

/// The same for a pairwise `call`.
///
/// # Safety
/// As for [`run_step`].
#[inline(always)]
pub(crate) unsafe fn run_pairwise(
    segment: &Segment,
    call: &Pairwise<'_>,
    driver: &impl Driver,
) -> Result<(), Box<Error>> {
    // SAFETY: the caller's promise.
    OnStack(segment, driver).run(move || unsafe { call.run(Operation::new(segment, &call.signature)) })
}

struct OnStack<'a, D>(&'a Segment, &'a D);

impl<'a, D: Driver> Runner<'a> for OnStack<'a, D> {
    type Output = Result<(), Box<Error>>;

    /// Each algorithm gets a copy of this loop, into which it is inlined.
    #[inline(never)]
    fn run<F: Future<Output = ()>>(self, start: impl FnOnce() -> F) -> Self::Output {
        let (Self(segment, driver), mut operation) = (self, pin!(start()));
        let result = loop {
            // SAFETY: `run_step` has dispatched it on this segment.
            let awaited = match unsafe { shm::resume(segment, operation.as_mut()) } {
                Ok(Some(awaited)) => awaited,
                end => break end.map(drop),
            };
            wake_sleepers(segment, driver);
            if !driver.spin_until(move || segment.is_ready(awaited))
                && let Err(error) = wait(segment, awaited, driver)
            {
                break Err(error);
            }
        };
        // SAFETY: `run_step` was promised the segment, and the operation is not resumed again.
        unsafe { segment.end(result.as_ref().err().map(Box::as_ref)) };
        wake_sleepers(segment, driver);
        result
    }
}

#[inline(never)]
fn wait(segment: &Segment, awaited: Awaited, driver: &impl Driver) -> Result<(), Box<Error>> {
    let result = driver.wait_for(segment.owner(awaited), |pml| segment.check(awaited, pml));
    segment.set_sleeping(false);
    Ok(result?)
}

#[inline(always)]
fn wake_sleepers(segment: &Segment, driver: &impl Driver) {
    #[inline(never)]
    fn wake(segment: &Segment, driver: &impl Driver) {
        driver.with_pml(|pml| segment.wake_sleepers(pml));
    }
    if segment.sleepers() != 0 {
        wake(segment, driver);
    }
}
