//! Starting a send.

use halyard_btl::{Access, Outcome, Outward, PeerId, Retention};
use halyard_datatype::copy_bytes;
use zerocopy::IntoBytes;

use crate::backlog::Work;
use crate::pressure::MESSAGE_OVERHEAD;
use crate::request::{Flow, Request, State};
use crate::wire::{self, Control, Terms};
use crate::{Buffer, Envelope, Error, Flags, Pml, Protocol, RequestId};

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
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        peer: PeerId,
        envelope: Envelope,
        buffer: Buffer,
        options: SendOptions,
    ) -> Option<RequestId> {
        // SAFETY: the caller vouches for the buffer.
        if !options.synchronous && unsafe { self.send_at_once(peer, envelope, &buffer) } {
            return None;
        }
        self.send_otherwise(peer, envelope, buffer, options)
    }

    /// The shortest path: a small standard send to a connected peer. False means that nothing happened.
    ///
    /// # Safety
    /// The buffer's memory must be valid.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn send_at_once(&mut self, peer: PeerId, envelope: Envelope, buffer: &Buffer) -> bool {
        // SAFETY: the caller vouches for the buffer, and the module gives room for all of it.
        self.fill_at_once(peer, envelope, buffer.len(), |to| unsafe {
            pack_frame(buffer, 0, to, buffer.len())
        })
    }

    /// [`send_at_once`](Self::send_at_once) for bytes in a row.
    ///
    /// # Safety
    /// The bytes must be valid.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn send_bytes_at_once(
        &mut self,
        peer: PeerId,
        envelope: Envelope,
        base: *mut u8,
        len: usize,
    ) -> bool {
        // SAFETY: the caller vouches for the bytes, and the module gives room for all of them.
        self.fill_at_once(
            peer,
            envelope,
            len,
            #[inline(always)]
            |to| unsafe { copy_bytes(base, to, len) },
        )
    }

    #[inline(always)]
    fn fill_at_once(
        &mut self,
        peer: PeerId,
        envelope: Envelope,
        len: usize,
        fill: impl FnOnce(*mut u8),
    ) -> bool {
        let Some(entry) = self.core.peers.get_mut(peer.index()) else { return false };
        let (Some(lane), true) = (entry.lane, len <= entry.max_send) else { return false };
        let Some(allowance) = entry.allowance.checked_sub(len + MESSAGE_OVERHEAD) else { return false };
        let Some(lane) = self.lanes.get_mut(usize::from(lane)) else { return false };
        let header = wire::Eager { kind: wire::EAGER.into(), envelope };
        let sent = lane.module.send_at_once(peer, header.as_bytes(), len, fill);
        if sent {
            entry.allowance = allowance;
            entry.frames.sent += 1;
        }
        sent
    }

    #[inline(never)]
    fn send_otherwise(
        &mut self,
        peer: PeerId,
        envelope: Envelope,
        buffer: Buffer,
        options: SendOptions,
    ) -> Option<RequestId> {
        let len = buffer.len();
        let lane = self.route(peer);
        let plain = lane.filter(|_| self.spend_allowance(peer, len) && !options.synchronous);
        if let Some(lane) = plain.filter(|&lane| len <= self.lanes[lane].limits.max_send) {
            let header = wire::Eager { kind: wire::EAGER.into(), envelope };
            // SAFETY: the caller of `send` vouches for the buffer.
            if unsafe { self.lanes[lane].send(peer, header.as_bytes(), &buffer, 0, len) } == Outcome::Done {
                self.core.peers[peer.index()].frames.sent += 1;
                return None;
            }
        }
        let (id, request) = self.core.requests.insert(State::Queued, Some(peer), envelope, buffer);
        request.retention = options.retention;
        request.flow = Flow { total: len, ..Flow::default() };
        self.core.enqueue(peer, Work::Start { send: id, synchronous: options.synchronous });
        self.work_off();
        self.unless_done(id)
    }

    /// Counts a message against the peer's allowance. True if it may overtake the backlog, as there is none.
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

    /// Sends a message's first frame, choosing its protocol. The rest follows as the returned work.
    pub(crate) fn start(
        &mut self,
        lane: usize,
        peer: PeerId,
        id: RequestId,
        synchronous: bool,
    ) -> Result<Option<Work>, Outcome> {
        let limits = self.lanes[lane].limits;
        let request = &self.core.requests[id];
        let (envelope, len) = (request.matched.envelope, request.buffer.len());
        let held_back = self.core.peers[peer.index()].throttled;
        let mut terms = match Protocol::choose(&limits, len, request.buffer.as_contiguous().is_some()) {
            Protocol::Inline | Protocol::Eager if !held_back => Terms::PUSHED,
            Protocol::Inline | Protocol::Eager if !synchronous => Terms::BUFFERABLE,
            Protocol::Get if self.lease_buffer(lane, id, Access::REMOTE_READ) => Terms::GET,
            Protocol::Put if self.lease_buffer(lane, id, Access::empty()) => Terms::PUT,
            _ => Terms::empty(),
        };
        terms.set(Terms::ANSWER, synchronous || terms != Terms::PUSHED);

        let request = &mut self.core.requests[id];
        let first = if terms.contains(Terms::PUSHED) { len.min(limits.max_send) } else { 0 };
        let source = request.exposed().unwrap_or_default();
        let eager = wire::Eager { kind: wire::EAGER.into(), envelope };
        let start = wire::Start {
            kind: wire::START,
            terms,
            padding: 0,
            send: id.0,
            envelope,
            len: len as u64,
            source,
        };
        let header = if terms == Terms::PUSHED && first == len { eager.as_bytes() } else { start.as_bytes() };
        // SAFETY: the caller of `send` vouches for the buffer.
        match unsafe { self.lanes[lane].send(peer, header, &request.buffer, 0, first) } {
            Outcome::Done => self.core.peers[peer.index()].frames.sent += 1,
            refusal => return Err(refusal),
        }
        request.flow.moved = first;
        request.state = if terms.contains(Terms::ANSWER) { State::Offered } else { State::Moving };
        if terms.contains(Terms::PUSHED) && first < len {
            return Ok(Some(Work::More(id)));
        }
        if request.state == State::Moving {
            self.core.finish(id, None);
        }
        Ok(None)
    }

    /// Withdraws a send or receive that has not matched. Either way the request then completes, flagged
    /// [`Flags::CANCELLED`] if it was withdrawn. A send that its receiver knows of needs that one to poll.
    pub fn cancel(&mut self, id: RequestId) {
        let request = &mut self.core.requests[id];
        match (request.state, request.peer) {
            (State::Posted | State::Gathering, _) => self.core.unpost(id),
            (State::Queued, Some(peer)) => {
                // Programs cancel many sends oldest first or newest first, so the search starts at both ends.
                let backlog = &mut self.core.peer(peer).backlog;
                let mut places = (0..backlog.len()).flat_map(|at| [at, backlog.len() - 1 - at]);
                let place = places.find(|&at| backlog[at].request() == Some(id));
                place.and_then(|at| backlog.remove(at));
            }
            (State::Offered, Some(peer)) => {
                request.state = State::Withdrawing;
                self.core.enqueue(peer, Work::Frame(Control::new(wire::CANCEL, id.0, 0)));
                self.work_off();
                return;
            }
            _ => return,
        }
        self.core.cancelled(id);
    }

    /// As [`cancel`](Self::cancel), and a request that had not matched ends with `error`.
    pub fn fail(&mut self, id: RequestId, error: Error) {
        let request = &mut self.core.requests[id];
        if matches!(request.state, State::Posted | State::Gathering | State::Queued | State::Offered) {
            request.error = Some(error);
            self.cancel(id);
        }
    }
}

impl crate::state::Lane {
    /// Sends a frame with `len` bytes of `buffer`, from `offset` on.
    ///
    /// # Safety
    /// The range must lie within the buffer, whose memory must be valid.
    #[inline(always)]
    pub(crate) unsafe fn send(
        &mut self,
        peer: PeerId,
        header: &[u8],
        buffer: &Buffer,
        offset: usize,
        len: usize,
    ) -> Outcome {
        // SAFETY: the caller's promise, and the module gives room for `len` bytes.
        unsafe {
            match buffer.as_contiguous().filter(|_| self.module.prefers_one_piece(len)) {
                Some(start) => self.module.send_from(peer, header, start.wrapping_add(offset), len),
                None => self.module.send(peer, header, len, |to| pack_frame(buffer, offset, to, len)),
            }
        }
    }
}

impl crate::state::Core {
    pub(crate) fn cancelled(&mut self, id: RequestId) {
        let Request { matched, error, .. } = &mut self.requests[id];
        let flags = if error.is_none() { Flags::CANCELLED } else { Flags::empty() };
        (matched.flags, matched.len, matched.message_len) = (flags, 0, 0);
        self.finish(id, None);
    }
}

/// Packs `len` bytes from `offset` into a module's frame.
///
/// # Safety
/// As for [`Buffer::pack`].
#[inline(always)]
unsafe fn pack_frame(buffer: &Buffer, offset: usize, frame: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if len > Outward::SHORT && Outward::favours_long_copies() {
            buffer.pack_outward(offset, frame, len);
        } else {
            buffer.pack(offset, frame, len);
        }
    }
}
