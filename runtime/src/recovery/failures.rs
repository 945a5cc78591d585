//! Which members have failed, and what that means for wildcard receives.

use std::sync::atomic::Ordering::Relaxed;

use halyard_pml::{Pml, RequestId};

use crate::comm::{self, Plane};
use crate::engine::{self, Engine};
use crate::{Comm, Error, ErrorClass, Group, PeerId};

impl Comm {
    /// The members among `failures`, in that order.
    fn members_among(&self, failures: &[PeerId]) -> Group {
        let is_member = |&peer: &PeerId| {
            self.group().contains(peer) || self.remote_group().is_some_and(|remote| remote.contains(peer))
        };
        failures.iter().copied().filter(is_member).collect()
    }

    /// `MPIX_Comm_get_failed`.
    pub fn failed(&self) -> Group {
        let mut engine = engine::lock();
        look_for_failures(&mut engine, self);
        self.members_among(engine.pml.failures())
    }

    /// `MPIX_Comm_ack_failed`: acknowledges the first `count` of the [failed](Self::failed) members, or all.
    pub fn acknowledge_failures(&self, count: usize) {
        let mut engine = engine::lock();
        look_for_failures(&mut engine, self);
        let failures = engine.pml.failures();
        let first_left = self.members_among(failures).peers().nth(count);
        let end = failures.iter().position(|&peer| Some(peer) == first_left).unwrap_or(failures.len());
        self.recovery.acknowledged.fetch_max(end, Relaxed);
    }

    /// `MPIX_Comm_failure_get_acked`.
    pub fn acknowledged_failures(&self) -> Group {
        self.members_among(&engine::lock().pml.failures()[..self.recovery.acknowledged.load(Relaxed)])
    }

    /// A failed process that a wildcard receive might have been meant for, unless the program has said that
    /// it knows.
    pub(crate) fn unacknowledged_failure(&self, pml: &Pml) -> Option<PeerId> {
        let senders = self.remote_group().unwrap_or(self.group());
        let news = &pml.failures()[self.recovery.acknowledged.load(Relaxed)..];
        news.iter().copied().find(|&peer| senders.contains(peer))
    }
}

/// Catches up with failures. The program may have seen an error that another rank reported, before this one
/// has noticed the failure itself.
fn look_for_failures(engine: &mut Engine, comm: &Comm) {
    if !engine.watchdog.reports_deaths() {
        comm.members().into_iter().for_each(|peer| engine.pml.watch(peer));
    }
    engine.poll_watchdog();
    engine.pml.progress();
}

/// The failure that interrupts the pending request `id`, if it is a wildcard receive of the program.
#[inline]
pub(crate) fn interruption(pml: &Pml, id: RequestId) -> Option<PeerId> {
    if pml.failures().is_empty() { None } else { find_interruption(pml, id) }
}

#[cold]
#[inline(never)]
fn find_interruption(pml: &Pml, id: RequestId) -> Option<PeerId> {
    let request = pml.describe(id);
    let context = request.pattern.context();
    (request.is_posted && request.peer.is_none() && Plane::User.holds(context)).then_some(())?;
    comm::find(context)?.unacknowledged_failure(pml)
}

/// Whether the request `id` has ended. An interrupted one ends here, for a caller that cannot leave it
/// pending.
#[inline]
pub(crate) fn has_ended(pml: &mut Pml, id: RequestId) -> bool {
    pml.is_complete(id) || (interruption(pml, id).is_some() && give_up(pml, id))
}

#[cold]
#[inline(never)]
fn give_up(pml: &mut Pml, id: RequestId) -> bool {
    pml.progress();
    if let Some(peer) = find_interruption(pml, id) {
        pml.fail(id, halyard_pml::Error::PeerFailed(peer));
    }
    pml.is_complete(id)
}

/// The error of a request that is interrupted and stays pending.
#[cold]
#[inline(never)]
pub(crate) fn still_pending(pml: &mut Pml, id: RequestId) -> Error {
    let lost = interruption(pml, id).expect("only an interrupted request is reported while pending");
    // A program that only ever tests the request must still get its message.
    pml.progress();
    let cause = Error::of_transfer(halyard_pml::Error::PeerFailed(lost), pml);
    let remedy = "the receive from MPI_ANY_SOURCE stays pending; call MPIX_Comm_failure_ack and wait again";
    Error::new(ErrorClass::ProcFailedPending, format_args!("{cause}; {remedy}"))
        .in_context(pml.describe(id).pattern.context())
}
