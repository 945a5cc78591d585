//! The one queue of outgoing work per peer. Modules keep none, so this is where order is kept.

use halyard_btl::{Outcome, PeerId};
use zerocopy::IntoBytes;

use crate::request::State;
use crate::state::{Core, Work};
use crate::wire::{self, Control};
use crate::{Error, Pml, RequestId};

impl Core {
    pub(crate) fn enqueue(&mut self, peer: PeerId, work: Work) {
        let entry = self.peer(peer);
        entry.backlog.push_back(work);
        if entry.backlog.len() == 1 && !self.busy.contains(&peer) {
            self.busy.push(peer);
        }
        self.has_work = true;
    }
}

impl Pml {
    /// Sends as much of every backlog as the modules accept. True if anything moved.
    #[inline(never)]
    pub(crate) fn drain_backlogs(&mut self) -> bool {
        let (mut moved, mut at) = (false, 0);
        while let Some(&peer) = self.core.busy.get(at) {
            moved |= self.drain_backlog(peer);
            let entry = &mut self.core.peers[peer.index()];
            if entry.backlog.is_empty() {
                self.core.busy.swap_remove(at);
            } else {
                entry.allowance = 0;
                at += 1;
            }
        }
        while let Some(lease) = self.core.spent_leases.pop() {
            self.unexpose(lease);
        }
        self.core.has_work = !self.core.busy.is_empty();
        moved
    }

    fn drain_backlog(&mut self, peer: PeerId) -> bool {
        let route = self.route(peer);
        let (mut moved, mut unpolled) = (false, route);
        while let Some(work) = self.core.peers[peer.index()].backlog.pop_front() {
            let result = match route {
                Some(route) => self.perform(route, peer, work),
                None if self.core.has_failed(peer) => Err(Outcome::Failed),
                None => Err(Outcome::Retry),
            };
            let entry = &mut self.core.peers[peer.index()];
            // The first retry starts the connection, which over shared memory is complete at once.
            let first_try = !std::mem::replace(&mut entry.tried, true);
            match result {
                Ok(next) => next.into_iter().for_each(|next| entry.backlog.push_front(next)),
                Err(Outcome::Retry) => {
                    entry.backlog.push_front(work);
                    if first_try {
                        continue;
                    }
                    break;
                }
                // A module reports the cause of a failure only in a poll, so poll once before giving up.
                Err(_) if unpolled.is_some() => {
                    entry.backlog.push_front(work);
                    unpolled.take().map(|route| self.transports[route].module.poll(&mut self.core));
                }
                Err(_) => {
                    work.request().into_iter().for_each(|id| self.core.abandon(id, Error::PeerFailed(peer)))
                }
            }
            moved = true;
        }
        moved
    }

    /// Does one step of `work`, and returns what is left of it.
    fn perform(&mut self, route: usize, peer: PeerId, work: Work) -> Result<Option<Work>, Outcome> {
        match work {
            Work::Start { send, synchronous } => self.start(route, peer, send, synchronous),
            Work::More(id) => Ok(self.send_piece(route, peer, id, &[wire::MORE])?.then_some(work)),
            Work::Data(id) => {
                let flow = &self.core.requests[id].flow;
                let header =
                    Control { bytes: flow.moved as u64, ..Control::new(wire::DATA, id.0, flow.partner) };
                Ok(self.send_piece(route, peer, id, header.as_bytes())?.then_some(work))
            }
            Work::AnswerRts { receive, terms } => Ok(Some(self.answer_rts(route, receive, terms))),
            Work::Transfer(id, direction) => {
                Ok(self.transfer_piece(route, peer, id, direction)?.then_some(work))
            }
            Work::Atomic(id, op) => self.post_atomic(route, peer, id, op).map(|()| None),
            Work::Frame(header) | Work::Fin(_, header) => {
                match self.transports[route].module.send(peer, header.as_bytes(), 0, |_| {}) {
                    Outcome::Done => work.request().into_iter().for_each(|id| self.core.finish(id, None)),
                    refusal => return Err(refusal),
                }
                self.core.peers[peer.index()].frames.sent += 1;
                Ok(None)
            }
        }
    }

    /// Sends the next frame of a message's data. True if there is more.
    pub(crate) fn send_piece(
        &mut self,
        route: usize,
        peer: PeerId,
        id: RequestId,
        header: &[u8],
    ) -> Result<bool, Outcome> {
        let (transport, request) = (&mut self.transports[route], &mut self.core.requests[id]);
        let offset = request.flow.moved;
        let len = transport.limits.max_send.min(request.flow.total - offset);
        // SAFETY: the piece lies within the buffer, for which the caller of `send` vouches.
        match unsafe { transport.send(peer, header, &request.buffer, offset, len) } {
            Outcome::Done => request.flow.moved += len,
            refusal => return Err(refusal),
        }
        self.core.peers[peer.index()].frames.sent += 1;
        let more = request.flow.moved < request.flow.total;
        if !more && request.state == State::Moving {
            self.core.finish(id, None);
        }
        Ok(more)
    }
}
