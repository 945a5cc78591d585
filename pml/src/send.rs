//! Starting a send: the choice of a protocol, and the eager one. `rendezvous` has the others.
//!
//! An eager message leaves without waiting for its receive. If none is posted, the receiver keeps a copy.
//!
//! ```text
//!    fits one frame               longer                       synchronous
//!  sender    receiver      sender      receiver            sender      receiver
//!    |--EAGER-->|            |--FIRST---->|                  |--FIRST---->|
//!   done      match          |--MORE----->| match            |--MORE----->| match
//!             done           |--MORE----->|                  |<---FIN-----|
//!                           done         done               done         done
//! ```

use halyard_btl::{Outcome, PeerId, Retention};
use zerocopy::IntoBytes;

use crate::request::{Flow, State};
use crate::state::{MESSAGE_OVERHEAD, Work};
use crate::wire::{self, Terms};
use crate::{Buffer, Envelope, Pml, Protocol, RequestId};

/// A sender polls after this many bytes even if it never has to wait, so that it hears of back-pressure.
const ALLOWANCE: usize = 1 << 20;

/// How to send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SendOptions {
    /// Complete only once a receive has matched.
    pub synchronous: bool,
    /// What becomes of the source's registration.
    pub retention: Retention,
}

impl Pml {
    /// Starts a send. `None` means that it is complete already.
    ///
    /// # Safety
    /// The buffer's memory must stay valid and unchanged until the send is complete. With no-dereg it
    /// must stay mapped until it is [forgotten](Self::forget).
    #[inline]
    pub unsafe fn send(
        &mut self,
        peer: PeerId,
        envelope: Envelope,
        buffer: Buffer,
        options: SendOptions,
    ) -> Option<RequestId> {
        // SAFETY: the caller vouches for the buffer.
        if !options.synchronous && unsafe { self.send_immediate(peer, envelope, &buffer) } {
            return None;
        }
        self.send_or_queue(peer, envelope, buffer, options)
    }

    /// Completes a standard send at once, if it is small and its peer's ring has room.
    ///
    /// It never polls or allocates. False means that nothing happened, and [`send`](Self::send) is needed.
    ///
    /// # Safety
    /// The buffer's memory must be valid.
    #[inline(always)]
    pub unsafe fn send_immediate(&mut self, peer: PeerId, envelope: Envelope, buffer: &Buffer) -> bool {
        let len = buffer.len();
        let Some(entry) = self.core.peers.get_mut(peer.index()) else { return false };
        let (Some(route), true) = (entry.route, len <= entry.max_send) else { return false };
        let Some(allowance) = entry.allowance.checked_sub(len + MESSAGE_OVERHEAD) else { return false };
        let Some(transport) = self.transports.get_mut(usize::from(route)) else { return false };
        let is_sent = transport.module.send_immediate(
            peer,
            wire::Eager::new(envelope).as_bytes(),
            len,
            // SAFETY: the caller vouches for the bytes, and the module gives room for all of them.
            #[inline(always)]
            |to| unsafe { buffer.pack(0, to, len) },
        );
        if is_sent {
            entry.allowance = allowance;
            entry.frames.sent += 1;
        }
        is_sent
    }

    #[inline(never)]
    fn send_or_queue(
        &mut self,
        peer: PeerId,
        envelope: Envelope,
        buffer: Buffer,
        options: SendOptions,
    ) -> Option<RequestId> {
        let len = buffer.len();
        // A message of one frame needs no request, unless it has to wait.
        if let Some(route) = self.route(peer)
            && self.spend_allowance(peer, len)
            && !options.synchronous
            && len <= self.transports[route].limits.max_send
        {
            let header = wire::Eager::new(envelope);
            // SAFETY: the caller of `send` vouches for the buffer.
            if unsafe { self.transports[route].send(peer, header.as_bytes(), &buffer, 0, len) }
                == Outcome::Done
            {
                self.core.peers[peer.index()].frames.sent += 1;
                return None;
            }
        }
        let (id, request) = self.core.requests.insert(State::Queued, Some(peer), envelope, buffer);
        request.retention = options.retention;
        request.flow = Flow { total: len, ..Flow::default() };
        self.core.enqueue(peer, Work::Start { send: id, synchronous: options.synchronous });
        self.drain_backlogs();
        self.unless_done(id)
    }

    /// Counts a message against the peer's allowance. True if it may leave without joining the backlog.
    fn spend_allowance(&mut self, peer: PeerId, len: usize) -> bool {
        let cost = len.min(ALLOWANCE / 16) + MESSAGE_OVERHEAD;
        let entry = &mut self.core.peers[peer.index()];
        if entry.allowance < cost && entry.backlog.is_empty() {
            self.progress();
        }
        let entry = &mut self.core.peers[peer.index()];
        let plain = entry.backlog.is_empty() && !entry.throttled && !entry.failed;
        entry.allowance = if plain { entry.allowance.checked_sub(cost).unwrap_or(ALLOWANCE) } else { 0 };
        plain
    }

    /// Chooses the protocol of a queued send, and sends its first frame. Returns the work that is left.
    pub(crate) fn start(
        &mut self,
        route: usize,
        peer: PeerId,
        id: RequestId,
        synchronous: bool,
    ) -> Result<Option<Work>, Outcome> {
        let (limits, buffer) = (&self.transports[route].limits, &self.core.requests[id].buffer);
        let terms = match Protocol::choose(limits, buffer.len(), buffer.as_contiguous().is_some()) {
            Protocol::Inline | Protocol::Eager if !self.core.peers[peer.index()].throttled => {
                return self.start_eager(route, peer, id, synchronous);
            }
            Protocol::Inline | Protocol::Eager if !synchronous => Terms::BUFFERABLE,
            Protocol::Get => Terms::GET,
            Protocol::Put => Terms::PUT,
            _ => Terms::empty(),
        };
        self.send_rts(route, peer, id, terms).map(|()| None)
    }

    fn start_eager(
        &mut self,
        route: usize,
        peer: PeerId,
        id: RequestId,
        synchronous: bool,
    ) -> Result<Option<Work>, Outcome> {
        let request = &self.core.requests[id];
        let (envelope, len) = (request.matched.envelope, request.buffer.len());
        let terms = if synchronous { Terms::SYNCHRONOUS } else { Terms::empty() };
        let (whole, first) =
            (wire::Eager::new(envelope), wire::Start::new(wire::FIRST, terms, id.0, envelope, len));
        let is_whole = !synchronous && len <= self.transports[route].limits.max_send;
        let has_more =
            self.send_piece(route, peer, id, if is_whole { whole.as_bytes() } else { first.as_bytes() })?;
        self.core.requests[id].state = if synchronous { State::AwaitingMatch } else { State::Moving };
        if !synchronous && !has_more {
            self.core.finish(id, None);
        }
        Ok(has_more.then_some(Work::More(id)))
    }
}
