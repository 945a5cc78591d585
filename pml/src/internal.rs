//! The methods that only Halyard's own crates use. They are not supported, and may change.

use crate::request::{Request, State};
use crate::{Completion, ContextId, Flags, PeerId, Pml, RequestId};

#[doc(hidden)]
impl Pml {
    /// As [`take`](Self::take), for a request that succeeded and had no gaps in its buffer. Any number may be
    /// given.
    #[inline(always)]
    pub fn take_plain(&mut self, id: RequestId) -> Option<Completion> {
        let request = self.core.requests.get(id).filter(|request| request.state == State::Complete)?;
        let completion = request.completion();
        let is_plain = completion.error.is_none() && !completion.flags.contains(Flags::CANCELLED);
        (is_plain && request.buffer.as_contiguous().is_some()).then(|| {
            self.core.requests.remove_plain(id);
            completion
        })
    }

    /// Whether any send or receive in `context` has yet to end.
    pub fn is_busy_in(&self, context: ContextId) -> bool {
        self.core.requests.pending().any(|(_, request)| request.matched.envelope.context == context)
    }

    /// Whether, since the last call, a peer was lost, a revocation came, or a keep-alive round passed.
    #[inline]
    pub fn take_event(&mut self) -> bool {
        self.core.has_event && std::mem::take(&mut self.core.has_event)
    }

    /// How many polls have moved something, those that a send makes by itself included.
    #[inline]
    pub fn activity(&self) -> u64 {
        self.activity
    }

    /// Ends the sleep of a peer on this host, after a write to shared memory that it may be waiting for.
    #[inline]
    pub fn wake(&mut self, peer: PeerId) {
        if let Some(route) = self.route(peer) {
            self.transports[route].module.wake(peer);
        }
    }

    /// Whether frames wait in a backlog, so that a peer may be waiting for this process to poll.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.core.has_work
    }

    /// How many frames, puts, gets and atomics there have been. Keep-alive does not count.
    pub fn traffic(&self) -> u64 {
        self.core.traffic()
    }

    /// Whether nothing will happen here, however often it is polled, until a frame arrives.
    pub fn is_at_rest(&self) -> bool {
        let moves = |request: &Request| request.state == State::Moving && request.peer.is_some();
        !self.core.has_work
            && self.core.pressure.parked.is_empty()
            && !self.core.requests.pending().any(|(_, request)| moves(request))
    }
}
