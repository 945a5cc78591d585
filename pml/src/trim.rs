//! Giving memory back: that of tables after a burst, and that of messages which nobody can receive.

use crate::state::Core;
use crate::{ContextId, Pml, is_oversized};

impl Core {
    /// Called a few times a second, so that bursts in quick succession reuse their memory.
    pub(crate) fn trim(&mut self) {
        self.requests.trim();
        self.posted.trim();
        self.unexpected.trim();
        if is_oversized(self.claimed.len(), self.claimed.capacity()) {
            self.claimed.shrink_to_fit();
        }
        let backlogs = self.peers.iter_mut().map(|peer| &mut peer.backlog);
        backlogs.filter(|it| is_oversized(it.len(), it.capacity())).for_each(|it| it.shrink_to_fit());
    }
}

impl Pml {
    /// Drops the unexpected messages of each context that `is_dead`, and returns how many it looked at.
    /// One whose sender waits for it stays, for that sender to withdraw.
    pub fn discard_unexpected(&mut self, mut is_dead: impl FnMut(ContextId) -> bool) -> usize {
        let mut count = 0;
        let kept = self.core.unexpected.iter().inspect(|_| count += 1);
        let useless = kept.filter(|(_, it, message)| message.waiting.is_none() && is_dead(it.context));
        for key in useless.map(|(key, ..)| key).collect::<Vec<_>>() {
            self.core.drop_unexpected(key);
        }
        self.drain_backlogs();
        count
    }
}
