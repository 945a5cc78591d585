//! Revocation: ending every operation in one context, and asking peers to do the same.

use halyard_btl::PeerId;

use crate::state::Work;
use crate::wire::{self, Control};
use crate::{ContextId, Error, Pml};

impl Pml {
    /// Ends the requests in `context` with [`Error::Revoked`], and every later receive. Matched ones go
    /// on, and the caller must start no more sends in it. False if it was revoked before.
    pub fn revoke(&mut self, context: ContextId) -> bool {
        if !self.core.revoked.insert(context) {
            return false;
        }
        self.core.has_faults = true;
        let pending = self.core.requests.pending();
        let affected =
            pending.filter(|(_, it)| it.matched.envelope.context == context && it.flow.staging.is_none());
        for id in affected.map(|(id, _)| id).collect::<Vec<_>>() {
            self.fail(id, Error::Revoked);
        }
        self.discard_unexpected(|it| it == context);
        true
    }

    /// Whether `context` has been [revoked](Self::revoke).
    #[inline]
    pub fn is_revoked(&self, context: ContextId) -> bool {
        self.core.has_faults && self.core.revoked.contains(&context)
    }

    /// Asks `peer` to revoke `context`. That shows in its [`take_revocations`](Self::take_revocations).
    pub fn ask_to_revoke(&mut self, peer: PeerId, context: ContextId) {
        self.core
            .enqueue(peer, Work::Frame(Control { bytes: context.0, ..Control::new(wire::REVOKE, 0, 0) }));
        self.drain_backlogs();
    }

    /// Who has asked to revoke what since the last call.
    pub fn take_revocations(&mut self) -> Vec<(PeerId, ContextId)> {
        std::mem::take(&mut self.core.revocations)
    }
}
