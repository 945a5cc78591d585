//! Revocation: calling off everything in one context, and asking peers to do the same.

use halyard_btl::PeerId;

use crate::backlog::Work;
use crate::wire::{self, Control};
use crate::{ContextId, Error, Pml};

#[doc(hidden)]
impl Pml {
    /// Ends the requests in `context` with [`Error::Revoked`], and every later receive. Matched ones go
    /// on, and the caller must start no more sends in it. Returns whether that is news.
    pub fn revoke(&mut self, context: ContextId) -> bool {
        if !self.core.revoked.insert(context) {
            return false;
        }
        self.core.is_troubled = true;
        let pending = self.core.requests.pending();
        let doomed =
            pending.filter(|(_, it)| it.matched.envelope.context == context && it.flow.staging.is_none());
        for id in doomed.map(|(id, _)| id).collect::<Vec<_>>() {
            self.fail(id, Error::Revoked);
        }
        self.discard_unexpected(|it| it == context);
        true
    }

    /// Whether `context` has been [revoked](Self::revoke).
    #[inline]
    pub fn is_revoked(&self, context: ContextId) -> bool {
        self.core.is_troubled && self.core.revoked.contains(&context)
    }

    /// Asks `peer` to revoke `context`. That shows in its [`take_revocations`](Self::take_revocations).
    pub fn ask_to_revoke(&mut self, peer: PeerId, context: ContextId) {
        self.core
            .enqueue(peer, Work::Frame(Control { bytes: context.0, ..Control::new(wire::REVOKE, 0, 0) }));
        self.work_off();
    }

    /// Who has asked to revoke what since the last call.
    pub fn take_revocations(&mut self) -> Vec<(PeerId, ContextId)> {
        std::mem::take(&mut self.core.revocations)
    }
}
