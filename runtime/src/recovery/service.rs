//! What the process keeps, so that revocations and decisions reach every survivor.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use halyard_pml::Pml;

use super::agreement::{Decided, Outbox};
use super::revocation::{revoke_here, tell_members};
use crate::{Comm, ContextId, PeerId, comm};

/// A decision is of use only until every member has it, which is over long before so many more are made.
const KEPT_DECISIONS: usize = 64;

/// One communicator's part.
#[derive(Default)]
pub(crate) struct State {
    /// How many of the process's failures the program has acknowledged here.
    pub(super) acknowledged: AtomicUsize,
    /// How many agreements have begun, and how many have ended.
    pub(super) begun: AtomicU32,
    pub(super) concluded: AtomicU32,
}

/// The process's part, which lives in the engine.
///
/// Its methods are told whether the launcher `reports_deaths`. If not, they have keep-alive watch the peers whose
/// failure would matter.
#[derive(Default)]
pub(crate) struct Recovery {
    /// Who told of each revocation, until that one fails or the communicator is freed.
    informants: Vec<(PeerId, ContextId)>,
    /// The latest decision on each of the communicators that agreed most recently.
    decisions: VecDeque<Decided>,
    pub(super) outbox: Outbox,
}

impl Recovery {
    /// Acts on the revocations and failures that have become known. True if a communicator is newly revoked.
    pub fn progress(&mut self, pml: &mut Pml, reports_deaths: bool) -> bool {
        self.relay_decisions(pml, reports_deaths);
        let mut heard = pml.take_revocations();
        heard.retain(|&(_, context)| revoke_here(pml, context));
        self.informants.retain(|&(informant, context)| match comm::find(context) {
            Some(comm) if pml.has_failed(informant) => {
                tell_members(pml, &comm);
                false
            }
            Some(_) if !reports_deaths => {
                pml.watch(informant);
                true
            }
            comm => comm.is_some(),
        });
        self.informants.extend(&heard);
        !heard.is_empty()
    }

    /// Revokes `comm` here and starts to tell its members. False if it was revoked before.
    pub fn revoke(&mut self, pml: &mut Pml, comm: &Comm) -> bool {
        let is_new = revoke_here(pml, comm.context());
        if is_new {
            tell_members(pml, comm);
        }
        is_new
    }

    /// Keeps a decision for the members that may lack it.
    pub(super) fn keep(&mut self, pml: &mut Pml, decided: Decided, reports_deaths: bool) {
        self.decisions.retain(|earlier| earlier.round.context != decided.round.context);
        self.decisions.truncate(KEPT_DECISIONS - 1);
        self.decisions.push_front(decided);
        self.relay_decisions(pml, reports_deaths);
    }

    fn relay_decisions(&mut self, pml: &mut Pml, reports_deaths: bool) {
        self.decisions.iter_mut().for_each(|it| it.relay(pml, &mut self.outbox, reports_deaths));
        self.outbox.pending(pml);
    }
}
