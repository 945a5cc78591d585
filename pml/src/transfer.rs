//! The puts and gets of rendezvous and of one-sided operations.

use halyard_btl::{Atomic, AtomicOp, Outcome, PeerId, Token, Transfer};

use crate::state::{Core, Direction};
use crate::{Error, Lease, Pml, RequestId};

impl Pml {
    /// Posts the next put or get of a request. True if there is more.
    pub(crate) fn transfer_piece(
        &mut self,
        route: usize,
        peer: PeerId,
        id: RequestId,
        direction: Direction,
    ) -> Result<bool, Outcome> {
        let (transport, request) = (&mut self.transports[route], &mut self.core.requests[id]);
        let (base, flow) = (request.buffer.as_contiguous().ok_or(Outcome::Failed)?, &mut request.flow);
        let transfer = Transfer {
            local: base.wrapping_add(flow.moved),
            local_key: flow.lease.as_ref().map(Lease::local_key).unwrap_or_default(),
            remote: flow.remote.offset(flow.moved),
            len: transport.limits.max_rdma.min(flow.total - flow.moved),
            token: Token(id.0.into()),
        };
        // SAFETY: the piece lies within the buffer, and each side's caller vouches for its memory.
        let outcome = unsafe {
            match direction {
                Direction::Put => transport.module.put(peer, transfer),
                Direction::Get => transport.module.get(peer, transfer),
            }
        };
        self.core.posted_piece(id, transfer.len, outcome)
    }

    pub(crate) fn post_atomic(
        &mut self,
        route: usize,
        peer: PeerId,
        id: RequestId,
        op: AtomicOp,
    ) -> Result<(), Outcome> {
        let request = &self.core.requests[id];
        let previous = request.buffer.as_contiguous().ok_or(Outcome::Failed)?.cast();
        let atomic = Atomic { op, remote: request.flow.remote, previous, token: Token(id.0.into()) };
        // SAFETY: the caller of `atomic` vouches for both words.
        let outcome = unsafe { self.transports[route].module.atomic(peer, atomic) };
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

    /// Once all its puts or gets are complete, ends the request: with a FIN, if it is a rendezvous.
    fn settle(&mut self, id: RequestId) {
        let request = &mut self.requests[id];
        if request.flow.moved < request.flow.total || request.flow.in_flight > 0 {
            return;
        }
        match (request.flow.fin.take(), request.peer) {
            (Some(kind), Some(peer)) => self.send_fin(peer, id, kind),
            _ => self.finish(id, None),
        }
    }
}
