//! Cancelling a request. A send that its receiver knows of takes a `CANCEL` frame, which `CANCELLED` answers.

use halyard_btl::PeerId;

use crate::request::{Request, State};
use crate::state::{Core, Work};
use crate::wire::{self, Control};
use crate::{Error, Flags, Pml, RequestId};

impl Pml {
    /// Withdraws a send or receive that has not matched. Either way the request then completes, flagged
    /// [`Flags::CANCELLED`] if it was withdrawn. A send that its receiver knows of needs that one to poll.
    pub fn cancel(&mut self, id: RequestId) {
        let request = &mut self.core.requests[id];
        match (request.state, request.peer) {
            (State::Posted | State::MultiPosted, _) => self.core.unpost(id),
            (State::Queued, Some(peer)) => {
                // Programs cancel many sends oldest first or newest first, so the search starts at both ends.
                let backlog = &mut self.core.peer(peer).backlog;
                let mut places = (0..backlog.len()).flat_map(|at| [at, backlog.len() - 1 - at]);
                let place = places.find(|&at| backlog[at].request() == Some(id));
                place.and_then(|at| backlog.remove(at));
            }
            (State::AwaitingMatch, Some(peer)) => {
                request.state = State::Cancelling;
                self.core.enqueue(peer, Work::Frame(Control::new(wire::CANCEL, id.0, 0)));
                self.drain_backlogs();
                return;
            }
            _ => return,
        }
        self.core.cancelled(id);
    }

    /// As [`cancel`](Self::cancel), and a request that had not matched ends with `error`.
    pub fn fail(&mut self, id: RequestId, error: Error) {
        let request = &mut self.core.requests[id];
        if matches!(request.state, State::Posted | State::MultiPosted | State::Queued | State::AwaitingMatch)
        {
            request.error = Some(error);
            self.cancel(id);
        }
    }
}

impl Core {
    /// Drops the unexpected message of a send that is being cancelled. One that has matched goes on.
    pub(crate) fn on_cancel(&mut self, peer: PeerId, send: u32) {
        let found = self.unexpected.find_from_ends(|it| it.peer == peer && it.waiting == Some(send));
        let Some(key) = found else { return };
        self.drop_unexpected(key);
        self.enqueue(peer, Work::Frame(Control::new(wire::CANCELLED, send, 0)));
    }

    pub(crate) fn cancelled(&mut self, id: RequestId) {
        let Request { matched, error, .. } = &mut self.requests[id];
        let flags = if error.is_none() { Flags::CANCELLED } else { Flags::empty() };
        (matched.flags, matched.len, matched.message_len) = (flags, 0, 0);
        self.finish(id, None);
    }
}
