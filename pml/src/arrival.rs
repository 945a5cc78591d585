//! What each incoming frame does, and the receiver's side of the eager protocol.

use halyard_btl::{PeerId, Sink, Token};
use zerocopy::FromBytes;

use crate::copy::unpack_piece;
use crate::matched::Match;
use crate::protocol::EAGER_CEILING;
use crate::request::{Flow, Staging, State};
use crate::state::{Body, Core, Message, Work};
use crate::wire::{self, Control, Terms};
use crate::{Buffer, ContextId, Envelope, Error, RequestId};

impl Sink for Core {
    #[inline(always)]
    fn received(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) {
        self.peer(peer).frames.received += 1;
        match wire::Eager::read_from_bytes(header) {
            Ok(eager) if eager.kind == wire::EAGER.into() => self.on_eager(peer, eager.envelope, payload),
            _ => self.other_frame(peer, header, payload),
        }
    }

    fn completed(&mut self, token: Token, result: Result<(), halyard_btl::Error>) {
        self.piece_completed(token, result);
    }

    fn failed(&mut self, peer: PeerId, cause: halyard_btl::Error) {
        self.lose(peer, &cause);
    }

    #[inline]
    fn is_satisfied(&self) -> bool {
        self.satisfied
    }
}

impl Core {
    #[inline(always)]
    fn on_eager(&mut self, peer: PeerId, envelope: Envelope, payload: &[u8]) {
        let Some(id) = self.match_posted(envelope, payload.len()) else {
            return self.keep_eager(peer, envelope, payload);
        };
        let request = &self.requests[id];
        // SAFETY: the match bounds the length, and the poster vouches for the buffer.
        unsafe { unpack_piece(&request.buffer, 0, payload.as_ptr(), request.matched.len) };
        self.satisfied = self.posted.is_empty();
        self.complete(id);
    }

    /// Pairs a message with the oldest receive that accepts it.
    #[inline(always)]
    pub(crate) fn match_posted(&mut self, envelope: Envelope, len: usize) -> Option<RequestId> {
        let (requests, any_multi) = (&self.requests, !self.multi_receives.is_empty());
        let id = self.posted.take(envelope, |id| any_multi && requests[id].state == State::MultiPosted)?;
        let request = &mut self.requests[id];
        if request.state == State::MultiPosted {
            return Some(self.carve(id, envelope, len));
        }
        request.matched = Match::new(envelope, len, request.buffer.len(), None);
        Some(id)
    }

    #[inline(never)]
    fn keep_eager(&mut self, peer: PeerId, envelope: Envelope, payload: &[u8]) {
        let body = Body::copy_of(payload);
        self.keep(envelope, Message { peer, len: payload.len(), waiting: None, body });
    }

    /// Adds a message to the unexpected queue.
    pub(crate) fn keep(&mut self, envelope: Envelope, message: Message) {
        self.satisfied =
            self.probed.take_if(|probed| probed.accepts(envelope)).is_some() && self.posted.is_empty();
        self.charge(&message);
        self.unexpected.push(envelope, message);
        self.wakers.note_arrival(envelope.context);
    }

    /// Each handler answers `None` to a frame that is malformed, or names a request in the wrong state.
    #[inline(never)]
    fn other_frame(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) {
        let understood = match header.first() {
            _ if self.has_failed(peer) => Some(()),
            Some(&wire::MORE) => self.on_more(peer, payload),
            Some(&wire::FIRST) => wire::Start::read_from_bytes(header)
                .ok()
                .and_then(|first| self.on_first(peer, first, payload)),
            Some(&wire::RTS) => {
                wire::Start::read_from_bytes(header).ok().and_then(|rts| self.on_rts(peer, rts))
            }
            _ => Control::read_from_bytes(header)
                .ok()
                .and_then(|control| self.on_control(peer, control, payload)),
        };
        if understood.is_none() {
            self.lose(peer, &"it sent a frame that makes no sense here");
        }
    }

    fn on_first(&mut self, peer: PeerId, first: wire::Start, payload: &[u8]) -> Option<()> {
        let wire::Start { terms, send, envelope, .. } = first;
        let len = usize::try_from(first.len).ok().filter(|&len| len <= EAGER_CEILING)?;
        let waiting = terms.contains(Terms::SYNCHRONOUS).then_some(send);
        self.peer(peer).incoming.is_none().then_some(())?;
        let id = match self.match_posted(envelope, len) {
            Some(id) => {
                self.acknowledge(peer, waiting);
                self.requests[id].flow = Flow::default();
                id
            }
            None => {
                let id = self.stage(peer, envelope, len)?;
                self.keep(envelope, Message { peer, len, waiting, body: Body::Staged(id) });
                id
            }
        };
        let request = &mut self.requests[id];
        (request.state, request.peer, request.flow.total) = (State::AwaitingData, Some(peer), len);
        self.peer(peer).incoming = Some(id);
        self.on_more(peer, payload)
    }

    fn on_more(&mut self, peer: PeerId, payload: &[u8]) -> Option<()> {
        let id = self.peer(peer).incoming?;
        if self.unpack_next(id, payload)? {
            self.peer(peer).incoming = None;
            self.satisfied = self.posted.is_empty();
        }
        Some(())
    }

    /// Takes a receive's next bytes, keeping those that the match allows. True if they are the last.
    fn unpack_next(&mut self, id: RequestId, payload: &[u8]) -> Option<bool> {
        let request = &mut self.requests[id];
        let offset = request.flow.moved;
        request.flow.moved = offset.checked_add(payload.len()).filter(|&end| end <= request.flow.total)?;
        if let Some(room) = request.matched.len.checked_sub(offset) {
            // SAFETY: the match bounds the range, and the poster vouches for the buffer.
            unsafe { unpack_piece(&request.buffer, offset, payload.as_ptr(), payload.len().min(room)) };
        }
        let last = request.flow.moved == request.flow.total;
        if last {
            self.finish(id, None);
        }
        Some(last)
    }

    fn on_control(&mut self, peer: PeerId, control: Control, payload: &[u8]) -> Option<()> {
        let send = self.requests.named(peer, control.send, &[State::AwaitingMatch, State::Cancelling]);
        let receive = self.requests.named(peer, control.receive, &[State::AwaitingData]);
        match u8::try_from(control.kind).ok()? {
            wire::FIN => self.on_fin(send?, None),
            wire::FIN_ERROR => self.on_fin(send?, Some(Error::Transport(peer))),
            wire::CANCELLED => self.cancelled(send?),
            kind @ (wire::CTS | wire::PUT_CTS) => self.on_cts(peer, send?, kind == wire::PUT_CTS, control)?,
            wire::DATA if self.requests[receive?].flow.moved as u64 == control.bytes => {
                self.unpack_next(receive?, payload)?;
            }
            wire::PUT_FIN => self.finish(receive?, None),
            wire::PUT_FIN_ERROR => self.finish(receive?, Some(Error::Transport(peer))),
            wire::CANCEL => self.on_cancel(peer, control.send),
            wire::REVOKE => {
                self.revocations.push((peer, ContextId(control.bytes)));
                self.has_event = true;
            }
            wire::TOKEN => self.receive_token(control)?,
            kind @ (wire::THROTTLE | wire::RESUME) => {
                let entry = self.peer(peer);
                (entry.throttled, entry.allowance) = (kind == wire::THROTTLE, 0);
            }
            _ => return None,
        }
        Some(())
    }

    pub(crate) fn drop_unexpected(&mut self, key: u32) {
        let (_, message) = self.unexpected.remove(key);
        self.discharge(&message);
        if let Body::Staged(staged) = message.body {
            self.release(staged);
        }
    }

    /// Tells a synchronous sender that its eager message has matched.
    fn acknowledge(&mut self, peer: PeerId, waiting: Option<u32>) {
        if let Some(send) = waiting {
            self.enqueue(peer, Work::Frame(Control::new(wire::FIN, send, 0)));
        }
    }

    /// Starts moving `message` into the receive that it was just matched with.
    pub(crate) fn deliver(&mut self, id: RequestId, message: Message) {
        let Message { peer, waiting, body, .. } = message;
        let request = &mut self.requests[id];
        (request.state, request.peer) = (State::Moving, Some(peer));
        match body {
            Body::Small(bytes) => self.fill(id, bytes.as_ptr(), None),
            Body::Heap(bytes) => self.fill(id, bytes.as_ptr(), None),
            Body::Staged(staged) => {
                // The receive ends with the staged one, even if the peer is lost.
                request.peer = None;
                self.acknowledge(peer, waiting);
                self.requests[staged].flow.staging.iter_mut().for_each(|staging| staging.receive = Some(id));
                if self.requests[staged].state == State::Complete {
                    self.finish_staged(staged, id);
                }
            }
            Body::Rts(terms, source) => {
                self.rts_matched(id, peer, waiting.unwrap_or_default(), terms, source)
            }
        }
    }

    /// An internal receive with room for a whole message. `None` if there is no memory for it.
    pub(crate) fn stage(&mut self, peer: PeerId, envelope: Envelope, len: usize) -> Option<RequestId> {
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(len).is_err() {
            self.lose(
                peer,
                &format_args!("no memory here for its message of {len} bytes; post receives sooner"),
            );
            return None;
        }
        // SAFETY: the request owns the allocation, which does not move with the vector.
        let buffer = unsafe { Buffer::bytes(bytes.as_mut_ptr(), len) };
        let (id, request) = self.requests.insert(State::Moving, Some(peer), envelope, buffer);
        request.matched = Match::new(envelope, len, len, None);
        request.flow = Flow { staging: Some(Box::new(Staging { bytes, receive: None })), ..Flow::default() };
        Some(id)
    }

    /// Passes the result of a finished internal receive on to the caller's.
    pub(crate) fn finish_staged(&mut self, staged: RequestId, receive: RequestId) {
        let request = &mut self.requests[staged];
        if let (Some(staging), error) = (request.flow.staging.take(), request.error) {
            self.fill(receive, staging.bytes.as_ptr(), error);
        }
        self.requests.remove(staged);
    }

    /// Ends a matched receive with the whole message at `bytes`, or with the error that came instead.
    fn fill(&mut self, id: RequestId, bytes: *const u8, error: Option<Error>) {
        let request = &mut self.requests[id];
        request.error = error;
        if error.is_none() {
            // SAFETY: the match bounds the length, and the poster vouches for the buffer.
            unsafe { request.buffer.unpack(0, bytes, request.matched.len) };
        }
        self.complete(id);
    }
}
