//! Calling off everything on a communicator, at all its members.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::comm::{self, Plane};
use crate::engine::{self, Engine};
use crate::{Comm, ContextId, Error, error, lifecycle, locked};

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

impl Comm {
    /// `MPIX_Comm_is_revoked`. Programs call it in a loop.
    pub fn is_revoked(&self) -> bool {
        engine::lock().poll();
        is_revoked(self.context())
    }

    /// `MPIX_Comm_revoke`. It returns once the news has left, as the program may then compute for long.
    pub fn revoke(&self) {
        let mut engine = engine::lock();
        if engine.revoke(self) {
            engine.wait_until(|engine| (!engine.pml.has_backlog()).then_some(()));
        }
    }
}

impl Engine {
    /// Revokes `comm` here and starts to tell its members. True if it was not revoked before.
    pub(crate) fn revoke(&mut self, comm: &Comm) -> bool {
        let is_news = self.revoke_here(comm.context());
        if is_news {
            self.tell_members(comm);
        }
        is_news
    }

    /// True if it was not revoked before.
    fn revoke_here(&mut self, context: ContextId) -> bool {
        if !locked(&REVOKED).insert(context) {
            return false;
        }
        self.screens_sends = true;
        comm::find(context).inspect(|comm| comm.revoke_collectives());
        self.pml.revoke(context);
        self.pml.revoke(ContextId(context.0 | Plane::Internal as u64));
        true
    }

    fn tell_members(&mut self, comm: &Comm) {
        let me = lifecycle::process().directory.my_id();
        let others = comm.members().into_iter().filter(|&peer| peer != me);
        others.for_each(|peer| self.pml.ask_to_revoke(peer, comm.context()));
    }

    pub(super) fn spread_revocations(&mut self) -> bool {
        let mut heard = self.pml.take_revocations();
        heard.retain(|&(_, context)| self.revoke_here(context));
        let mut informants = std::mem::take(&mut self.recovery.informants);
        informants.retain(|&(informant, context)| match comm::find(context) {
            Some(comm) if self.pml.has_failed(informant) => {
                self.tell_members(&comm);
                false
            }
            Some(_) if !self.vigil.hears_of_deaths() => {
                self.pml.watch(informant);
                true
            }
            comm => comm.is_some(),
        });
        informants.extend(&heard);
        self.recovery.informants = informants;
        !heard.is_empty()
    }
}
