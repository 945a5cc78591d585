//! The part that this process takes in its peers' gets.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::ops::Range;

use super::claim::{self, End};
use super::io::{Direction, EndpointId, Io, Packet, TransferId};
use super::origin::Origin;
use crate::{Outcome, PeerId};

/// The most chunks in one claim. A claim waits for the stores before it, which costs a trip between cores.
pub const BURST: u32 = 4;

pub enum Request {
    /// Claim parts of a get of `len` bytes. Write them to `destination`, or else send them.
    Claim { len: u32, destination: Option<NonZeroU64> },
    /// Send these bytes, which the origin has claimed.
    Send(Range<u32>),
}

struct Get {
    origin: EndpointId,
    id: TransferId,
    source: u64,
    request: Request,
}

#[derive(Default)]
pub struct Target {
    /// Oldest first.
    gets: VecDeque<Get>,
    /// The only get is a cooperative one that came in this poll.
    is_new: bool,
}

impl Target {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.gets.is_empty()
    }

    /// # Safety
    /// The get's source and destination must stay valid while any of its bytes are unclaimed or unaccounted for.
    pub unsafe fn accept(&mut self, origin: EndpointId, id: TransferId, source: u64, request: Request) {
        self.is_new = self.gets.is_empty() && matches!(request, Request::Claim { destination: Some(_), .. });
        self.gets.push_back(Get { origin, id, source, request });
    }

    /// Moves one share of the oldest get of each peer. `own` has this process's own gets. True if any byte moved.
    pub fn advance(&mut self, own: &mut Origin, io: &mut impl Io) -> bool {
        // In an exchange each side fills its own buffer first, so that the bytes end up in the cache that needs them.
        // Its own get may be posted just after the poll that brought the peer's, so that one waits for the next.
        if self.is_idle() || std::mem::take(&mut self.is_new) || own.has_own_half() {
            return false;
        }
        let (mut moved, mut served) = (false, None);
        self.gets.retain_mut(|get| {
            if served == Some(get.origin) {
                return true;
            }
            let Some(has_moved) = get.advance(own.gets_from(get.origin), io) else { return false };
            if has_moved {
                own.hear_from(get.origin);
            }
            (moved, served) = (moved | has_moved, Some(get.origin));
            true
        });
        moved
    }

    pub fn abandon(&mut self, peer: PeerId) {
        self.gets.retain(|get| get.origin.peer() != peer);
    }
}

impl Get {
    /// Moves one share. False if there is no room, and `None` if there is nothing left to do.
    fn advance<I: Io>(&mut self, is_exchange: bool, io: &mut I) -> Option<bool> {
        let Self { origin, id, source, .. } = *self;
        // SAFETY: only claimed ranges are sent, so the promise of `accept` holds.
        let send = |range, chunk_len, io: &mut I| unsafe {
            io.send_chunks(origin, source, range, chunk_len, |offset| Packet::Data { id, offset })
        };
        let (len, destination) = match self.request {
            Request::Claim { len, destination } => (len, destination),
            Request::Send(Range { start, end }) => {
                let chunk_len = (start < end).then(|| io.chunk_len(origin, end, is_exchange))?;
                let reached = send(start..end.min(start + BURST * chunk_len), chunk_len, io)?;
                self.request = Request::Send(reached..end);
                return Some(reached > start);
            }
        };
        // The target may leave MPI after any poll, so it claims only what it can finish in this one.
        let chunk_len = io.chunk_len(origin, len, is_exchange).max(claim::unit(len));
        let most = match destination {
            Some(_) => io.room(origin, 0, 1)? * claim::half(len),
            None => io.room(origin, chunk_len, BURST)? * chunk_len,
        };
        if most == 0 {
            return Some(false);
        }
        let range = io.claim_of(origin, id.index)?.take(id.generation, len, most, End::Front)?;
        let reached = if let Some(destination) = destination {
            let (from, to) = (source + u64::from(range.start), destination.get() + u64::from(range.start));
            // SAFETY: the range is claimed, so the promise of `accept` holds.
            let is_copied = unsafe { io.copy(Direction::Write, origin, from, to, range.len()) };
            self.request = Request::Claim { len, destination: is_copied.then_some(destination) };
            let ack = Packet::Ack { id, bytes: range.len() as u32, previous: 0 };
            if is_copied && io.send(origin, ack) == Outcome::Done { range.end } else { range.start }
        } else {
            send(range.clone(), chunk_len, io)?
        };
        if reached < range.end {
            io.claim_of(origin, id.index)?.give_back(id.generation, len, reached);
            io.wake(origin);
        }
        Some(reached > range.start || destination.is_some())
    }
}
