//! Recovery from failed processes (ULFM).

use super::communicators::CommOut;
use crate::prelude::*;

type GroupOut<A> = HandleOut<A, kind::Group>;

/// `MPIX_Comm_agree`
pub fn comm_agree<A: Abi>(comm: &Comm, flag: ArrayOut<c_int>) -> Result {
    comm.agree(&mut flag.first(1)?[0])
}

/// `MPIX_Comm_iagree`
pub fn comm_iagree<A: Abi>(comm: Arc<Comm>, flag: ArrayOut<c_int>, request: RequestOut<A>) -> Result {
    // SAFETY: MPI obliges the program to keep the flag until the request is complete.
    request.give(unsafe { comm.start_agreement(&mut flag.first(1)?[0]) })
}

/// `MPIX_Comm_ack_failed`
pub fn comm_ack_failed<A: Abi>(comm: &Comm, wanted: usize, acknowledged: IntOut) -> Result {
    comm.acknowledge_failures(wanted);
    acknowledged.set(comm.acknowledged_failures().size())
}

/// `MPIX_Comm_is_revoked`
pub fn comm_is_revoked<A: Abi>(comm: &Comm, flag: IntOut) -> Result {
    flag.set(comm.is_revoked())
}

/// `MPIX_Comm_failure_ack`
pub fn comm_failure_ack<A: Abi>(comm: &Comm) -> Result {
    comm.acknowledge_failures(usize::MAX);
    Ok(())
}

/// `MPIX_Comm_failure_get_acked`
pub fn comm_failure_get_acked<A: Abi>(comm: &Comm, failed: GroupOut<A>) -> Result {
    failed.issue(Arc::new(comm.acknowledged_failures()))
}

/// `MPIX_Comm_get_failed`
pub fn comm_get_failed<A: Abi>(comm: &Comm, failed: GroupOut<A>) -> Result {
    failed.issue(Arc::new(comm.failed()))
}

/// `MPIX_Comm_revoke`
pub fn comm_revoke<A: Abi>(comm: &Comm) -> Result {
    comm.revoke();
    Ok(())
}

/// `MPIX_Comm_shrink`
pub fn comm_shrink<A: Abi>(comm: &Comm, new: CommOut<A>) -> Result {
    new.issue(comm.shrink()?)
}
