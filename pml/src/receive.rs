//! Posting receives, probing, and claiming messages.

use halyard_btl::{PeerId, Retention};

use crate::matched::Match;
use crate::request::State;
use crate::state::{Core, Message};
use crate::{Buffer, Envelope, Error, Pattern, Pml, RequestId};

/// What a probe learns of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Probed {
    /// Its envelope.
    pub envelope: Envelope,
    /// Its sender.
    pub peer: PeerId,
    /// Its length.
    pub len: usize,
}

/// A message that only [`Pml::receive_claimed`] can receive.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub struct Claimed(usize);

impl Pml {
    /// Starts a receive. `from` is the peer that the pattern's source stands for: its loss fails the receive.
    ///
    /// # Safety
    /// The buffer's memory must stay valid, and otherwise unused, until the receive is complete. With
    /// no-dereg it must stay mapped until it is [forgotten](Self::forget).
    #[inline(always)]
    pub unsafe fn receive(
        &mut self,
        pattern: Pattern,
        from: Option<PeerId>,
        buffer: Buffer,
        retention: Retention,
    ) -> RequestId {
        let (id, request) = self.core.requests.insert(State::Posted, from, pattern.0, buffer);
        request.retention = retention;
        if self.core.only_posts() {
            self.core.posted.push(pattern, id);
        } else {
            self.match_or_post(id);
        }
        id
    }

    #[inline(never)]
    fn match_or_post(&mut self, id: RequestId) {
        // As an argument, the pattern would go through the stack in every receive, which stalls the fast case.
        let pattern = Pattern(self.core.requests[id].matched.envelope);
        if self.is_revoked(pattern.context()) {
            return self.core.fail_unmatched(id, Error::Revoked);
        }
        match self.core.take_unexpected(pattern) {
            Some((envelope, message)) => self.receive_unexpected(id, envelope, message),
            None => self.core.post(pattern, id),
        }
    }

    /// The oldest unexpected message that `pattern` accepts. It stays where it is.
    #[inline(always)]
    pub fn probe(&mut self, pattern: Pattern) -> Option<Probed> {
        let Some(key) = self.core.unexpected.find(pattern) else {
            self.core.probed = Some(pattern);
            return None;
        };
        let (envelope, message) = self.core.unexpected.get(key);
        Some(message.probed(envelope))
    }

    /// As [`probe`](Self::probe), and hides the message from every other receive and probe.
    #[inline]
    pub fn claim(&mut self, pattern: Pattern) -> Option<(Claimed, Probed)> {
        let (envelope, message) = self.core.take_unexpected(pattern)?;
        let probed = message.probed(envelope);
        if self.core.has_work {
            self.drain_backlogs();
        }
        Some((Claimed(self.core.claimed.insert((envelope, message))), probed))
    }

    /// Starts receiving a claimed message.
    ///
    /// # Safety
    /// As for [`receive`](Self::receive).
    pub unsafe fn receive_claimed(
        &mut self,
        claimed: Claimed,
        buffer: Buffer,
        retention: Retention,
    ) -> RequestId {
        let (envelope, message) = self.core.claimed.remove(claimed.0);
        let (id, request) = self.core.requests.insert(State::Moving, None, envelope, buffer);
        request.retention = retention;
        self.receive_unexpected(id, envelope, message);
        id
    }

    /// Every unexpected message, oldest first.
    pub fn unexpected(&self) -> impl Iterator<Item = Probed> {
        self.core.unexpected.iter().map(|(_, envelope, message)| message.probed(envelope))
    }

    fn receive_unexpected(&mut self, id: RequestId, envelope: Envelope, message: Message) {
        let request = &mut self.core.requests[id];
        request.matched = Match::new(envelope, message.len, request.buffer.len(), None);
        self.core.deliver(id, message);
        if self.core.has_work {
            self.drain_backlogs();
        }
    }
}

impl Core {
    /// Whether a new receive can neither match nor fail.
    #[inline]
    fn only_posts(&self) -> bool {
        self.unexpected.is_empty() && !self.has_faults
    }

    #[inline(always)]
    pub(crate) fn take_unexpected(&mut self, pattern: Pattern) -> Option<(Envelope, Message)> {
        let key = self.unexpected.find(pattern)?;
        let (envelope, message) = self.unexpected.remove(key);
        self.discharge(&message);
        Some((envelope, message))
    }

    /// Queues a receive, unless the only peer that could end it is lost.
    pub(crate) fn post(&mut self, pattern: Pattern, id: RequestId) {
        match self.requests[id].peer.filter(|&peer| self.has_failed(peer)) {
            Some(peer) => self.fail_unmatched(id, Error::PeerFailed(peer)),
            None => self.posted.push(pattern, id),
        }
    }

    pub(crate) fn unpost(&mut self, id: RequestId) {
        self.posted.remove(Pattern(self.requests[id].matched.envelope), id);
    }

    pub(crate) fn fail_unmatched(&mut self, id: RequestId, error: Error) {
        let matched = &mut self.requests[id].matched;
        *matched = Match::none(matched.envelope, 0);
        self.finish(id, Some(error));
    }
}

impl Message {
    fn probed(&self, envelope: Envelope) -> Probed {
        Probed { envelope, peer: self.peer, len: self.len }
    }
}
