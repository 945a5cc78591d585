//! The puts and gets of rendezvous and of one-sided operations.

use halyard_btl::{Access, Atomic, AtomicOp, Outcome, PeerId, Token, Transfer};

use crate::backlog::Work;
use crate::request::State;
use crate::state::Core;
use crate::wire::{self, Control, Terms};
use crate::{Error, Lease, Pml, RequestId};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Direction {
    Put,
    Get,
}

impl Pml {
    /// Picks how a matched offer's data is to come, from what the sender allows and this buffer can take.
    pub(crate) fn accept(&mut self, lane: usize, id: RequestId, terms: Terms) -> Work {
        if terms.contains(Terms::GET) && self.lease_buffer(lane, id, Access::LOCAL_WRITE) {
            self.core.requests[id].flow.farewell = Some(wire::DONE);
            return Work::Transfer(id, Direction::Get);
        }
        let by_put = terms.contains(Terms::PUT) && self.lease_buffer(lane, id, Access::REMOTE_WRITE);
        let request = &mut self.core.requests[id];
        request.state = State::Awaiting;
        Work::Frame(Control {
            bytes: request.flow.total as u64,
            destination: request.exposed().unwrap_or_default(),
            ..Control::new(if by_put { wire::PUT_DATA } else { wire::SEND_DATA }, request.flow.partner, id.0)
        })
    }

    /// Posts the next put or get of a request. True if there is more.
    pub(crate) fn transfer_piece(
        &mut self,
        lane: usize,
        peer: PeerId,
        id: RequestId,
        direction: Direction,
    ) -> Result<bool, Outcome> {
        let (lane, request) = (&mut self.lanes[lane], &mut self.core.requests[id]);
        let (base, flow) = (request.buffer.as_contiguous().ok_or(Outcome::Failed)?, &mut request.flow);
        let transfer = Transfer {
            local: base.wrapping_add(flow.moved),
            local_key: flow.lease.as_ref().map(Lease::local_key).unwrap_or_default(),
            remote: flow.remote.offset(flow.moved),
            len: lane.limits.max_rdma.min(flow.total - flow.moved),
            token: Token(id.0.into()),
        };
        // SAFETY: the piece lies within the buffer, and each side's caller vouches for its memory.
        let outcome = unsafe {
            match direction {
                Direction::Put => lane.module.put(peer, transfer),
                Direction::Get => lane.module.get(peer, transfer),
            }
        };
        self.core.posted_piece(id, transfer.len, outcome)
    }

    pub(crate) fn post_atomic(
        &mut self,
        lane: usize,
        peer: PeerId,
        id: RequestId,
        op: AtomicOp,
    ) -> Result<(), Outcome> {
        let request = &self.core.requests[id];
        let previous = request.buffer.as_contiguous().ok_or(Outcome::Failed)?.cast();
        let atomic = Atomic { op, remote: request.flow.remote, previous, token: Token(id.0.into()) };
        // SAFETY: the caller of `atomic` vouches for both words.
        let outcome = unsafe { self.lanes[lane].module.atomic(peer, atomic) };
        self.core.posted_piece(id, size_of::<u64>(), outcome).map(drop)
    }
}

impl Core {
    /// Counts a module's answer. True if more is to be posted.
    fn posted_piece(&mut self, id: RequestId, len: usize, outcome: Outcome) -> Result<bool, Outcome> {
        let flow = &mut self.requests[id].flow;
        match outcome {
            Outcome::Done => {}
            Outcome::Posted => flow.in_flight += 1,
            refusal => return Err(refusal),
        }
        self.pieces += 1;
        flow.moved += len;
        let more = flow.moved < flow.total;
        self.settle(id);
        Ok(more)
    }

    pub(crate) fn piece_completed(&mut self, token: Token, result: Result<(), halyard_btl::Error>) {
        let id = RequestId(token.0 as u32);
        let request = &mut self.requests[id];
        request.flow.in_flight -= 1;
        if let (Err(cause), Some(peer)) = (result, request.peer) {
            request.error.get_or_insert(Error::Transport(peer));
            self.note_cause(peer, &cause);
        }
        self.settle(id);
    }

    /// Gives a request up. It ends once no module touches its memory.
    pub(crate) fn abandon(&mut self, id: RequestId, error: Error) {
        let request = &mut self.requests[id];
        request.error = Some(error);
        request.flow.total = request.flow.moved;
        self.settle(id);
    }

    /// Ends the request, and tells its partner, if all its pieces are posted and complete.
    fn settle(&mut self, id: RequestId) {
        let request = &mut self.requests[id];
        if request.flow.moved < request.flow.total || request.flow.in_flight > 0 {
            return;
        }
        let (partner, failed) = (request.flow.partner, request.error.is_some());
        if let (Some(farewell), Some(peer)) = (request.flow.farewell.take(), request.peer) {
            let frame = match farewell {
                wire::DONE => Control::new(if failed { wire::DONE_BADLY } else { wire::DONE }, partner, 0),
                _ => Control::new(if failed { wire::PUT_FAILED } else { wire::PUT_DONE }, 0, partner),
            };
            // The caller may go away once the request ends, so it ends only when the partner is told.
            self.enqueue(peer, Work::Farewell(id, frame));
        } else {
            self.finish(id, None);
        }
    }
}
