//! The one queue of outgoing work per peer. Modules keep none, so this is where order is kept.

use halyard_btl::{AtomicOp, Outcome, PeerId};
use zerocopy::IntoBytes;

use crate::request::State;
use crate::state::Core;
use crate::transfer::Direction;
use crate::wire::{self, Control, Terms};
use crate::{Error, Pml, RequestId};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    /// A message's first frame.
    Start {
        send: RequestId,
        synchronous: bool,
    },
    /// The rest of a pushed message.
    More(RequestId),
    /// The data that a receiver asked for.
    Data(RequestId),
    /// A matched offer, whose data is to be fetched or asked for.
    Accept {
        receive: RequestId,
        terms: Terms,
    },
    Transfer(RequestId, Direction),
    Atomic(RequestId, AtomicOp),
    Frame(Control),
    /// A request's last frame.
    Farewell(RequestId, Control),
}

impl Work {
    pub fn request(&self) -> Option<RequestId> {
        match *self {
            Self::Start { send: id, .. }
            | Self::More(id)
            | Self::Data(id)
            | Self::Accept { receive: id, .. }
            | Self::Transfer(id, _)
            | Self::Farewell(id, _)
            | Self::Atomic(id, _) => Some(id),
            Self::Frame(_) => None,
        }
    }
}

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
    /// Does what the modules allow of every backlog. True if anything moved.
    #[inline(never)]
    pub(crate) fn work_off(&mut self) -> bool {
        let (mut moved, mut at) = (false, 0);
        while let Some(&peer) = self.core.busy.get(at) {
            moved |= self.work_off_peer(peer);
            let entry = &mut self.core.peers[peer.index()];
            if entry.backlog.is_empty() {
                self.core.busy.swap_remove(at);
            } else {
                entry.allowance = 0;
                at += 1;
            }
        }
        while let Some(lease) = self.core.spent.pop() {
            self.unexpose(lease);
        }
        self.core.has_work = !self.core.busy.is_empty();
        moved
    }

    fn work_off_peer(&mut self, peer: PeerId) -> bool {
        let lane = self.route(peer);
        let (mut moved, mut unpolled) = (false, lane);
        while let Some(work) = self.core.peers[peer.index()].backlog.pop_front() {
            let result = match lane {
                Some(lane) => self.perform(lane, peer, work),
                None if self.core.has_failed(peer) => Err(Outcome::Failed),
                None => Err(Outcome::Retry),
            };
            let entry = &mut self.core.peers[peer.index()];
            // The first refusal may only have started a connection that needs no waiting.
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
                // The module tells why, and whether the peer is lost, only when it is polled.
                Err(_) if unpolled.is_some() => {
                    entry.backlog.push_front(work);
                    unpolled.take().map(|lane| self.lanes[lane].module.poll(&mut self.core));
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
    fn perform(&mut self, lane: usize, peer: PeerId, work: Work) -> Result<Option<Work>, Outcome> {
        match work {
            Work::Start { send, synchronous } => self.start(lane, peer, send, synchronous),
            Work::More(id) => Ok(self.send_piece(lane, peer, id, &[wire::MORE])?.then_some(work)),
            Work::Data(id) => {
                let flow = &self.core.requests[id].flow;
                let header =
                    Control { bytes: flow.moved as u64, ..Control::new(wire::DATA, id.0, flow.partner) };
                Ok(self.send_piece(lane, peer, id, header.as_bytes())?.then_some(work))
            }
            Work::Accept { receive, terms } => Ok(Some(self.accept(lane, receive, terms))),
            Work::Transfer(id, direction) => {
                Ok(self.transfer_piece(lane, peer, id, direction)?.then_some(work))
            }
            Work::Atomic(id, op) => self.post_atomic(lane, peer, id, op).map(|()| None),
            Work::Frame(header) | Work::Farewell(_, header) => {
                match self.lanes[lane].module.send(peer, header.as_bytes(), 0, |_| {}) {
                    Outcome::Done => work.request().into_iter().for_each(|id| self.core.finish(id, None)),
                    refusal => return Err(refusal),
                }
                self.core.peers[peer.index()].frames.sent += 1;
                Ok(None)
            }
        }
    }

    /// Sends the next frame of a message's data. True if there is more.
    fn send_piece(
        &mut self,
        lane: usize,
        peer: PeerId,
        id: RequestId,
        header: &[u8],
    ) -> Result<bool, Outcome> {
        let (lane, request) = (&mut self.lanes[lane], &mut self.core.requests[id]);
        let offset = request.flow.moved;
        let len = lane.limits.max_send.min(request.flow.total - offset);
        // SAFETY: the piece lies within the buffer, for which the caller of `send` vouches.
        match unsafe { lane.send(peer, header, &request.buffer, offset, len) } {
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
