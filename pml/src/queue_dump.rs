//! The queue dump: the requests and frames under way, for reports of deadlocks and leftovers.

use halyard_btl::{EndpointState, PeerId};

use crate::request::{Request, State};
use crate::state::Core;
use crate::{Flags, Frames, Pattern, Pml, RequestId};

/// A request that has not been freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outstanding {
    /// Its id.
    pub id: RequestId,
    /// Whether it receives a message. If not it sends one, or is one-sided.
    pub is_receive: bool,
    /// Whether it is a receive that no message has matched.
    pub is_posted: bool,
    /// The other side, unless any may be.
    pub peer: Option<PeerId>,
    /// What it sends, has matched, or would match.
    pub pattern: Pattern,
    /// The length of its buffer.
    pub len: usize,
}

impl Request {
    fn describe(&self, id: RequestId) -> Outstanding {
        let is_posted = matches!(self.state, State::Posted | State::MultiPosted);
        let is_receive = is_posted || self.matched.flags.contains(Flags::RECEIVE);
        let (pattern, len) = (Pattern(self.matched.envelope), self.buffer.len());
        Outstanding { id, is_receive, is_posted, peer: self.peer, pattern, len }
    }
}

impl Core {
    pub(crate) fn traffic(&self) -> u64 {
        self.peers.iter().fold(self.pieces, |sum, peer| sum + peer.frames.sent + peer.frames.received)
    }
}

impl Pml {
    /// What the live request `id` is.
    pub fn describe(&self, id: RequestId) -> Outstanding {
        self.core.requests[id].describe(id)
    }

    /// The caller's requests that are neither taken nor released, complete or not, but for multi-receives.
    pub fn outstanding(&self) -> impl Iterator<Item = Outstanding> {
        let is_callers = |&(id, request): &(_, &Request)| {
            self.is_live(id) && request.flow.staging.is_none() && !self.core.multi_receives.contains_key(&id)
        };
        self.core.requests.all().filter(is_callers).map(|(id, request)| request.describe(id))
    }

    /// The requests that have yet to end, released ones included.
    pub fn unfinished(&self) -> impl Iterator<Item = Outstanding> {
        self.core.requests.pending().map(|(id, request)| request.describe(id))
    }

    /// The frames exchanged with each peer. One is in flight if the two sides' counts differ.
    pub fn frames(&self) -> impl Iterator<Item = (PeerId, Frames)> {
        (0..).map(PeerId).zip(self.core.peers.iter().map(|peer| peer.frames))
    }

    /// Whether `peer` is lost or has closed the connection.
    pub fn is_gone(&self, peer: PeerId) -> bool {
        let route = self.core.peers.get(peer.index()).and_then(|peer| peer.route);
        let state = route.map(|route| self.transports[usize::from(route)].module.state(peer));
        self.has_failed(peer) || matches!(state, Some(EndpointState::Closing | EndpointState::Failed))
    }
}
