//! What each incoming frame does.

use halyard_btl::{Outward, PeerId, RemoteMemory, Sink, Token, copy_piece};
use zerocopy::FromBytes;

use crate::backlog::Work;
use crate::matched::Match;
use crate::protocol::MAX_EAGER;
use crate::request::{Flow, Staging, State};
use crate::state::Core;
use crate::transfer::Direction;
use crate::wire::{self, Control, Terms};
use crate::{Buffer, ContextId, Envelope, Error, RequestId};

/// Unexpected payloads up to this size need no allocation.
const SMALL: usize = 32;

/// A message that has no receive yet.
pub(crate) struct Message {
    pub peer: PeerId,
    pub len: usize,
    /// The send that waits to hear of the match.
    pub waiting: Option<u32>,
    pub body: Body,
}

pub(crate) enum Body {
    Small([u8; SMALL]),
    Heap(Vec<u8>),
    /// An inner receive holds the bytes, or will.
    Staged(RequestId),
    /// The bytes are still with the sender.
    Offer(Terms, RemoteMemory),
}

/// [`Buffer::unpack`] for bytes that another core may just have written.
///
/// # Safety
/// As for that.
#[inline(always)]
pub unsafe fn unpack_piece(buffer: &Buffer, offset: usize, bytes: *const u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match buffer.as_contiguous() {
            Some(start) if len > Outward::SHORT => copy_piece(bytes, start.add(offset), len),
            _ => buffer.unpack(offset, bytes, len),
        }
    }
}

impl Sink for Core {
    #[inline(always)]
    fn received(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) {
        self.peer(peer).frames.received += 1;
        match wire::Eager::read_from_bytes(header) {
            Ok(eager) if eager.kind == wire::EAGER.into() => self.eager(peer, eager.envelope, payload),
            _ => self.other_frame(peer, header, payload),
        }
    }

    fn completed(&mut self, token: Token, result: Result<(), halyard_btl::Error>) {
        self.piece_completed(token, result);
    }

    fn failed(&mut self, peer: PeerId, cause: halyard_btl::Error) {
        self.lose(peer, &cause);
    }

    #[inline(always)]
    fn is_satisfied(&self) -> bool {
        self.satisfied
    }
}

impl Core {
    #[inline(always)]
    fn eager(&mut self, peer: PeerId, envelope: Envelope, payload: &[u8]) {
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
    fn match_posted(&mut self, envelope: Envelope, len: usize) -> Option<RequestId> {
        let (requests, any_gather) = (&self.requests, !self.gathers.is_empty());
        let id = self.posted.take(envelope, |id| any_gather && requests[id].state == State::Gathering)?;
        let request = &mut self.requests[id];
        if request.state == State::Gathering {
            return Some(self.carve(id, envelope, len));
        }
        request.matched = Match::new(envelope, len, request.buffer.len(), None);
        Some(id)
    }

    #[inline(never)]
    fn keep_eager(&mut self, peer: PeerId, envelope: Envelope, payload: &[u8]) {
        let mut small = [0; SMALL];
        let body = match small.get_mut(..payload.len()) {
            Some(room) => {
                room.copy_from_slice(payload);
                Body::Small(small)
            }
            None => Body::Heap(payload.to_vec()),
        };
        self.keep(envelope, Message { peer, len: payload.len(), waiting: None, body });
    }

    fn keep(&mut self, envelope: Envelope, message: Message) {
        self.charge(&message);
        self.unexpected.push(envelope, message);
        self.wakers.note_arrival(envelope.context);
    }

    #[inline(never)]
    fn other_frame(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) {
        let understood = match header.first() {
            _ if self.has_failed(peer) => Some(()),
            Some(&wire::MORE) => self.more(peer, payload),
            Some(&wire::START) => {
                wire::Start::read_from_bytes(header).ok().and_then(|start| self.open(peer, start, payload))
            }
            _ => Control::read_from_bytes(header).ok().and_then(|control| self.obey(peer, control, payload)),
        };
        if understood.is_none() {
            self.lose(peer, &"it sent a frame that makes no sense here");
        }
    }

    fn open(&mut self, peer: PeerId, start: wire::Start, payload: &[u8]) -> Option<()> {
        let wire::Start { terms, send, envelope, source, .. } = start;
        let len = usize::try_from(start.len).ok()?;
        (len <= MAX_EAGER || !terms.intersects(Terms::PUSHED | Terms::BUFFERABLE)).then_some(())?;
        let waiting = terms.contains(Terms::ANSWER).then_some(send);
        if !terms.contains(Terms::PUSHED) {
            let message = Message { peer, len, waiting: Some(waiting?), body: Body::Offer(terms, source) };
            match self.match_posted(envelope, len) {
                Some(id) => self.deliver(id, message),
                None => self.keep(envelope, message),
            }
            return Some(());
        }
        self.peer(peer).inflow.is_none().then_some(())?;
        let id = match self.match_posted(envelope, len) {
            Some(id) => {
                self.answer(peer, waiting);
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
        (request.state, request.peer, request.flow.total) = (State::Awaiting, Some(peer), len);
        self.peer(peer).inflow = Some(id);
        self.more(peer, payload)
    }

    fn more(&mut self, peer: PeerId, payload: &[u8]) -> Option<()> {
        let id = self.peer(peer).inflow?;
        if self.absorb(id, payload)? {
            self.peer(peer).inflow = None;
            self.satisfied = self.posted.is_empty();
        }
        Some(())
    }

    /// Takes a receive's next bytes, keeping those that the match allows. True if they are the last.
    fn absorb(&mut self, id: RequestId, payload: &[u8]) -> Option<bool> {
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

    fn obey(&mut self, peer: PeerId, control: Control, payload: &[u8]) -> Option<()> {
        let send = self.requests.named(peer, control.send, &[State::Offered, State::Withdrawing]);
        let receive = self.requests.named(peer, control.receive, &[State::Awaiting]);
        match u8::try_from(control.kind).ok()? {
            wire::DONE => self.send_matched(send?, None),
            wire::DONE_BADLY => self.send_matched(send?, Some(Error::Transport(peer))),
            wire::CANCELLED => self.cancelled(send?),
            kind @ (wire::SEND_DATA | wire::PUT_DATA) => {
                self.serve(peer, send?, kind == wire::PUT_DATA, control)?
            }
            wire::DATA if self.requests[receive?].flow.moved as u64 == control.bytes => {
                self.absorb(receive?, payload)?;
            }
            wire::PUT_DONE => self.finish(receive?, None),
            wire::PUT_FAILED => self.finish(receive?, Some(Error::Transport(peer))),
            wire::CANCEL => self.withdraw(peer, control.send),
            wire::REVOKE => {
                self.revocations.push((peer, ContextId(control.bytes)));
                self.has_news = true;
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

    fn send_matched(&mut self, id: RequestId, error: Option<Error>) {
        let request = &mut self.requests[id];
        // A pushed message may be matched before its last frame has left.
        if (1..request.flow.total).contains(&request.flow.moved) {
            request.state = State::Moving;
        } else {
            self.finish(id, error);
        }
    }

    fn serve(&mut self, peer: PeerId, id: RequestId, by_put: bool, asked: Control) -> Option<()> {
        let request = &mut self.requests[id];
        let flow = &mut request.flow;
        flow.total = usize::try_from(asked.bytes).ok().filter(|&len| len <= flow.total && flow.moved == 0)?;
        (flow.partner, flow.remote, flow.farewell) =
            (asked.receive, asked.destination, by_put.then_some(wire::PUT_DONE));
        request.state = State::Moving;
        self.enqueue(peer, if by_put { Work::Transfer(id, Direction::Put) } else { Work::Data(id) });
        Some(())
    }

    /// Drops the unexpected message of a send that is being cancelled. One that has matched goes on.
    fn withdraw(&mut self, peer: PeerId, send: u32) {
        let found = self.unexpected.find_from_ends(|it| it.peer == peer && it.waiting == Some(send));
        let Some(key) = found else { return };
        self.drop_unexpected(key);
        self.enqueue(peer, Work::Frame(Control::new(wire::CANCELLED, send, 0)));
    }

    pub(crate) fn drop_unexpected(&mut self, key: u32) {
        let (_, message) = self.unexpected.remove(key);
        self.discharge(&message);
        if let Body::Staged(staged) = message.body {
            self.release(staged);
        }
    }

    fn answer(&mut self, peer: PeerId, waiting: Option<u32>) {
        if let Some(send) = waiting {
            self.enqueue(peer, Work::Frame(Control::new(wire::DONE, send, 0)));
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
                self.answer(peer, waiting);
                self.requests[staged].flow.staging.iter_mut().for_each(|staging| staging.heir = Some(id));
                if self.requests[staged].state == State::Complete {
                    self.inherit(staged, id);
                }
            }
            Body::Offer(..) if request.matched.len == 0 => {
                self.answer(peer, waiting);
                self.complete(id);
            }
            Body::Offer(terms, remote) => {
                let (total, staging) = (request.matched.len, request.flow.staging.take());
                request.flow =
                    Flow { total, partner: waiting.unwrap_or_default(), remote, staging, ..Flow::default() };
                self.enqueue(peer, Work::Accept { receive: id, terms });
            }
        }
    }

    /// An inner receive with room for a whole message. `None` if there is no memory for it.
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
        request.flow = Flow { staging: Some(Box::new(Staging { bytes, heir: None })), ..Flow::default() };
        Some(id)
    }

    /// Passes the result of a finished inner receive on to the user's.
    pub(crate) fn inherit(&mut self, staged: RequestId, heir: RequestId) {
        let request = &mut self.requests[staged];
        if let (Some(staging), error) = (request.flow.staging.take(), request.error) {
            self.fill(heir, staging.bytes.as_ptr(), error);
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
