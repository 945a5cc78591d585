//! Requests: operations that outlive the call that starts them.

use std::fmt;
use std::ops::{Index, IndexMut};

use halyard_btl::{PeerId, RemoteMemory, Retention};

use crate::matched::Match;
use crate::{Buffer, ContextId, Envelope, Flags, Lease, Rank, Tag, is_oversized};

/// Names a request until it is [taken](crate::Pml::take) or [released](crate::Pml::release).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub(crate) u32);

impl RequestId {
    /// A small number, for a table or a handle. Numbers are reused.
    #[inline]
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits). See [`Pml::is_live`](crate::Pml::is_live).
    #[inline]
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }
}

/// The caller's name for an operation of its own that waits for a request or a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waker(pub u32);

/// Why a request did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The message was longer than the buffer, which holds its beginning.
    Truncated,
    /// The peer is lost, or has left. [`Pml::cause`](crate::Pml::cause) says more.
    PeerFailed(PeerId),
    /// The bytes could not be moved to or from this peer. [`Pml::cause`](crate::Pml::cause) says more.
    Transport(PeerId),
    /// Its context was [revoked](crate::Pml::revoke).
    Revoked,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => f.write_str("the message is longer than the buffer"),
            Self::Revoked => f.write_str("the context has been revoked"),
            Self::PeerFailed(peer) => write!(f, "peer {} has failed", peer.0),
            Self::Transport(peer) => write!(f, "a transfer with peer {} failed", peer.0),
        }
    }
}

impl std::error::Error for Error {}

/// The result of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// The message's context.
    pub context: ContextId,
    /// The message's source.
    pub source: Rank,
    /// The message's tag.
    pub tag: Tag,
    /// The length that was sent.
    pub message_len: usize,
    /// The bytes that were delivered: the lesser of message and buffer.
    pub len: usize,
    /// What else is known.
    pub flags: Flags,
    /// Why it did not succeed, if so.
    pub error: Option<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Free,
    Complete,
    /// A receive in the posted queue.
    Posted,
    /// A multi-receive in the posted queue.
    MultiPosted,
    /// A send whose first frame is in the backlog.
    Queued,
    /// A send whose RTS or synchronous eager data has left, and has no answer yet.
    AwaitingMatch,
    /// As `AwaitingMatch`, with a `CANCEL` on the way.
    Cancelling,
    /// This side has work in the backlog, or puts or gets in flight.
    Moving,
    /// A matched receive that waits for the sender's frames.
    AwaitingData,
}

/// Who wants to know that a request has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interest {
    /// The caller, who asks.
    Caller,
    /// The caller, who asks once the request's waker is woken.
    Waker,
    /// Nobody will take the result.
    Nobody,
}

pub(crate) struct Request {
    pub state: State,
    pub interest: Interest,
    pub waker: Waker,
    pub retention: Retention,
    pub error: Option<Error>,
    pub peer: Option<PeerId>,
    /// For a waiting receive the envelope is its pattern.
    pub matched: Match,
    pub buffer: Buffer,
    next_free: u32,
    /// Meaningful only for requests that take more than one frame, which reset it.
    pub flow: Flow,
}

/// The progress of a transfer.
#[derive(Default)]
pub(crate) struct Flow {
    /// Bytes handed to the module, or arrived.
    pub moved: usize,
    /// Where `moved` ends.
    pub total: usize,
    /// Puts and gets that are posted.
    pub in_flight: u32,
    /// The peer's request.
    pub partner: u32,
    pub remote: RemoteMemory,
    pub lease: Option<Lease>,
    /// The kind of FIN to send when the last put or get is complete.
    pub fin: Option<u8>,
    /// Holds a message that has no receive yet.
    pub staging: Option<Box<Staging>>,
}

/// The bytes of an unexpected message that takes several frames. An internal receive collects them.
pub(crate) struct Staging {
    pub bytes: Vec<u8>,
    /// The caller's receive, if it matched while the bytes were on their way.
    pub receive: Option<RequestId>,
}

impl Request {
    #[inline]
    pub fn completion(&self) -> Completion {
        let Match { envelope: Envelope { context, source, tag }, message_len, len, flags } = self.matched;
        let error = self.error.or(flags.contains(Flags::TRUNCATED).then_some(Error::Truncated));
        Completion { context, source, tag, message_len, len, flags, error }
    }

    /// How the peer names this request's buffer.
    pub fn exposed(&self) -> Option<RemoteMemory> {
        let base = self.buffer.as_contiguous()?;
        let unregistered = RemoteMemory { address: base as u64, key: 0 };
        Some(self.flow.lease.as_ref().map_or(unregistered, |lease| lease.remote(base)))
    }

    pub fn is_pending(&self) -> bool {
        !matches!(self.state, State::Free | State::Complete)
    }
}

/// A slab whose free entries stay initialised, so that a small receive writes only what it uses.
#[derive(Default)]
pub(crate) struct Requests {
    entries: Vec<Request>,
    /// The first free entry, from which the rest are linked. Past the end if there is none.
    free: u32,
}

impl Requests {
    #[inline(always)]
    pub fn insert(
        &mut self,
        state: State,
        peer: Option<PeerId>,
        envelope: Envelope,
        buffer: Buffer,
    ) -> (RequestId, &mut Request) {
        while self.free as usize >= self.entries.len() {
            self.grow();
        }
        let request = &mut self.entries[self.free as usize];
        let id = RequestId(std::mem::replace(&mut self.free, request.next_free));
        (request.state, request.interest, request.error, request.peer) =
            (state, Interest::Caller, None, peer);
        request.matched = Match::none(envelope, buffer.len());
        // `remove` leaves only contiguous buffers behind, which own nothing, so the test for a drop is saved.
        std::mem::forget(std::mem::replace(&mut request.buffer, buffer));
        (id, request)
    }

    #[cold]
    fn grow(&mut self) {
        self.entries.push(Request {
            state: State::Free,
            interest: Interest::Caller,
            waker: Waker::default(),
            retention: Retention::default(),
            error: None,
            peer: None,
            matched: Match::none(Envelope::default(), 0),
            buffer: Buffer::empty(),
            next_free: self.free + 1,
            flow: Flow::default(),
        });
    }

    #[inline]
    pub fn remove(&mut self, id: RequestId) {
        if self[id].buffer.as_contiguous().is_none() {
            self[id].buffer = Buffer::empty();
        }
        self.remove_plain(id);
    }

    /// As [`remove`](Self::remove), for a request whose buffer has no gaps.
    #[inline]
    pub fn remove_plain(&mut self, id: RequestId) {
        let request = &mut self.entries[id.0 as usize];
        (request.state, request.next_free, self.free) = (State::Free, self.free, id.0);
    }

    /// Drops the free entries at the end, and has the lowest of the others used first, so that the end clears.
    pub fn trim(&mut self) {
        let is_used = |request: &Request| request.state != State::Free;
        if !is_oversized(self.entries.iter().filter(|it| is_used(it)).count(), self.entries.len()) {
            return;
        }
        self.entries.truncate(self.entries.iter().rposition(is_used).map_or(0, |last| last + 1));
        self.entries.shrink_to_fit();
        self.free = self.entries.len() as u32;
        for (id, request) in self.entries.iter_mut().enumerate().rev().filter(|(_, it)| !is_used(it)) {
            request.next_free = std::mem::replace(&mut self.free, id as u32);
        }
    }

    #[inline]
    pub fn get(&self, id: RequestId) -> Option<&Request> {
        self.entries.get(id.0 as usize)
    }

    /// The request that a frame from `peer` names, if it is that peer's and in one of `states`.
    pub fn named(&self, peer: PeerId, id: u32, states: &[State]) -> Option<RequestId> {
        let request = self.get(RequestId(id))?;
        (request.peer == Some(peer) && states.contains(&request.state)).then_some(RequestId(id))
    }

    pub fn all(&self) -> impl Iterator<Item = (RequestId, &Request)> {
        self.entries.iter().enumerate().map(|(id, request)| (RequestId(id as u32), request))
    }

    pub fn pending(&self) -> impl Iterator<Item = (RequestId, &Request)> {
        self.all().filter(|(_, request)| request.is_pending())
    }
}

impl Index<RequestId> for Requests {
    type Output = Request;

    #[inline]
    fn index(&self, id: RequestId) -> &Request {
        &self.entries[id.0 as usize]
    }
}

impl IndexMut<RequestId> for Requests {
    #[inline]
    fn index_mut(&mut self, id: RequestId) -> &mut Request {
        &mut self.entries[id.0 as usize]
    }
}
