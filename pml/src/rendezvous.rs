//! The rendezvous protocols, for messages past the eager limit.
//!
//! The sender sends only a request to send (RTS), which holds the envelope, the length and the buffer's address.
//! The RTS is matched like any message, and waits in the unexpected queue if need be. Once it has a receive, the
//! data moves straight into that receive's buffer. The receiver picks the way, from those that the RTS allows:
//!
//! ```text
//!        by get                     by put                 by pipelined sends
//!  sender      receiver      sender        receiver       sender      receiver
//!    |----RTS---->|            |-----RTS----->|             |----RTS---->|
//!    |          match          |            match           |          match
//!    |====get====>|            |<---PUT_CTS---|             |<---CTS-----|
//!    |<---FIN-----|            |=====put=====>|             |---DATA---->|
//!   done         done          |---PUT_FIN--->|             |---DATA---->|
//!                             done           done          done         done
//! ```
//!
//! | Way | Used when |
//! |---|---|
//! | By get | The module has get, and both buffers are contiguous and can be registered. The receiver issues the gets. |
//! | By put | The same, for a module that has only put. The clear to send (CTS) holds the receiver's address. |
//! | By pipelined sends | Otherwise. Each `DATA` frame is packed and unpacked by itself, so buffers may have gaps. |
//!
//! A FIN tells the side that did not move the data that its buffer is free. The functions below are in the order
//! of the diagram. `transfer` posts the puts and gets, and `backlog` sends the `DATA` frames.

use halyard_btl::{Access, Outcome, PeerId, RemoteMemory};
use zerocopy::IntoBytes;

use crate::protocol::EAGER_CEILING;
use crate::request::{Flow, State};
use crate::state::{Body, Core, Direction, Message, Work};
use crate::wire::{self, Control, Start, Terms};
use crate::{Error, Pml, RequestId};

impl Pml {
    /// Sender: sends the RTS. It allows get or put only if the buffer can be registered.
    pub(crate) fn send_rts(
        &mut self,
        route: usize,
        peer: PeerId,
        id: RequestId,
        mut terms: Terms,
    ) -> Result<(), Outcome> {
        let access = if terms == Terms::GET { Access::REMOTE_READ } else { Access::empty() };
        if terms.intersects(Terms::GET | Terms::PUT) && !self.lease_buffer(route, id, access) {
            terms = Terms::empty();
        }
        let request = &mut self.core.requests[id];
        let rts = Start {
            source: request.exposed().unwrap_or_default(),
            ..Start::new(wire::RTS, terms, id.0, request.matched.envelope, request.buffer.len())
        };
        match self.transports[route].module.send(peer, rts.as_bytes(), 0, |_| {}) {
            Outcome::Done => request.state = State::AwaitingMatch,
            refusal => return Err(refusal),
        }
        self.core.peers[peer.index()].frames.sent += 1;
        Ok(())
    }
}

impl Core {
    /// Receiver: matches an RTS with a posted receive, or keeps it as an unexpected message.
    pub(crate) fn on_rts(&mut self, peer: PeerId, rts: Start) -> Option<()> {
        let Start { terms, send, envelope, source, .. } = rts;
        let len = usize::try_from(rts.len).ok()?;
        (len <= EAGER_CEILING || !terms.contains(Terms::BUFFERABLE)).then_some(())?;
        let message = Message { peer, len, waiting: Some(send), body: Body::Rts(terms, source) };
        match self.match_posted(envelope, len) {
            Some(id) => self.deliver(id, message),
            None => self.keep(envelope, message),
        }
        Some(())
    }

    /// Receiver: the RTS of the peer's request `send` has matched the receive `id`.
    ///
    /// This may run inside a module's poll, which cannot call the module again. So the answer is queued.
    pub(crate) fn rts_matched(
        &mut self,
        id: RequestId,
        peer: PeerId,
        send: u32,
        terms: Terms,
        remote: RemoteMemory,
    ) {
        let request = &mut self.requests[id];
        if request.matched.len == 0 {
            self.enqueue(peer, Work::Frame(Control::new(wire::FIN, send, 0)));
            return self.complete(id);
        }
        let (total, staging) = (request.matched.len, request.flow.staging.take());
        request.flow = Flow { total, partner: send, remote, staging, ..Flow::default() };
        self.enqueue(peer, Work::AnswerRts { receive: id, terms });
    }
}

impl Pml {
    /// Receiver: picks the way. Returns the gets or the CTS, as the next work of the backlog.
    pub(crate) fn answer_rts(&mut self, route: usize, id: RequestId, terms: Terms) -> Work {
        if terms.contains(Terms::GET) && self.lease_buffer(route, id, Access::LOCAL_WRITE) {
            self.core.requests[id].flow.fin = Some(wire::FIN);
            return Work::Transfer(id, Direction::Get);
        }
        let by_put = terms.contains(Terms::PUT) && self.lease_buffer(route, id, Access::REMOTE_WRITE);
        let request = &mut self.core.requests[id];
        request.state = State::AwaitingData;
        Work::Frame(Control {
            bytes: request.flow.total as u64,
            destination: request.exposed().unwrap_or_default(),
            ..Control::new(if by_put { wire::PUT_CTS } else { wire::CTS }, request.flow.partner, id.0)
        })
    }
}

impl Core {
    /// Sender: queues the puts or `DATA` frames that a CTS asks for. A truncating receive asks for fewer bytes.
    pub(crate) fn on_cts(&mut self, peer: PeerId, id: RequestId, by_put: bool, cts: Control) -> Option<()> {
        let request = &mut self.requests[id];
        let flow = &mut request.flow;
        flow.total = usize::try_from(cts.bytes).ok().filter(|&len| len <= flow.total && flow.moved == 0)?;
        (flow.partner, flow.remote, flow.fin) =
            (cts.receive, cts.destination, by_put.then_some(wire::PUT_FIN));
        request.state = State::Moving;
        self.enqueue(peer, if by_put { Work::Transfer(id, Direction::Put) } else { Work::Data(id) });
        Some(())
    }

    /// The side whose gets or puts are all complete: queues the FIN of `kind`.
    ///
    /// The request ends only when that has left, since its owner may then stop polling.
    pub(crate) fn send_fin(&mut self, peer: PeerId, id: RequestId, kind: u8) {
        let request = &self.requests[id];
        let (partner, failed) = (request.flow.partner, request.error.is_some());
        let fin = match kind {
            wire::FIN => Control::new(if failed { wire::FIN_ERROR } else { wire::FIN }, partner, 0),
            _ => Control::new(if failed { wire::PUT_FIN_ERROR } else { wire::PUT_FIN }, 0, partner),
        };
        self.enqueue(peer, Work::Fin(id, fin));
    }

    /// Sender: ends the send that a FIN names.
    pub(crate) fn on_fin(&mut self, id: RequestId, error: Option<Error>) {
        let request = &mut self.requests[id];
        // A synchronous eager message may match before its last frame has left. That frame then ends it.
        if (1..request.flow.total).contains(&request.flow.moved) {
            request.state = State::Moving;
        } else {
            self.finish(id, error);
        }
    }
}
