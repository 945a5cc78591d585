//! Revoking a communicator, which ends every operation on it at all its members.

use std::collections::BTreeSet;
use std::sync::Mutex;

use halyard_pml::Pml;

use crate::comm::{self, Plane};
use crate::{Comm, ContextId, Error, Result, error, lifecycle, locked};

/// Duplication takes no message, so a revocation may arrive before its communicator is made here.
static REVOKED: Mutex<BTreeSet<ContextId>> = Mutex::new(BTreeSet::new());

/// Whether the communicator with `context` is revoked, for constructors.
pub(crate) fn is_revoked(context: ContextId) -> bool {
    locked(&REVOKED).contains(&context)
}

/// The error of every operation on a revoked communicator.
#[cold]
pub(crate) fn revoked() -> Error {
    error!(Revoked, "the communicator has been revoked; MPIX_Comm_shrink makes a new one of the survivors")
}

/// Revokes `context` in this process. False if it was revoked before.
pub(super) fn revoke_here(pml: &mut Pml, context: ContextId) -> bool {
    if !locked(&REVOKED).insert(context) {
        return false;
    }
    comm::find(context).inspect(|comm| comm.revoke_collectives());
    pml.revoke(context);
    pml.revoke(ContextId(context.0 | Plane::Internal as u64));
    true
}

/// Asks every other member of `comm` to revoke it.
pub(super) fn tell_members(pml: &mut Pml, comm: &Comm) {
    let me = lifecycle::process().directory.my_id();
    let others = comm.members().into_iter().filter(|&peer| peer != me);
    others.for_each(|peer| pml.ask_to_revoke(peer, comm.context()));
}

impl Comm {
    /// Even `MPI_PROC_NULL` cannot be reached on a revoked communicator, as in Open MPI.
    #[cold]
    pub(crate) fn require_unrevoked(&self, pml: &Pml) -> Result {
        if pml.is_revoked(self.context()) { Err(revoked()) } else { Ok(()) }
    }
}
