//! The bytes that this process moves out of its memory: its share of its peers' gets, and puts that take the FIFO.

use std::collections::VecDeque;

use super::claim::{self, End};
use super::io::{Direction, EndpointId, Io, Packet, Request, TransferId};
use super::origin::Origin;
use crate::{Outcome, PeerId};

/// The most chunks in one claim. A claim waits for the stores before it, which costs a trip between cores.
pub const BURST: u32 = 4;

struct Task {
    to: EndpointId,
    id: TransferId,
    source: u64,
    request: Request,
}

#[derive(Default)]
pub struct Outbound {
    /// Oldest first.
    tasks: VecDeque<Task>,
    /// The only task is a cooperative copy that came in this poll.
    is_new: bool,
}

impl Outbound {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.tasks.is_empty()
    }

    /// # Safety
    /// The transfer's source and destination must stay valid while any of its bytes are unclaimed or unaccounted for.
    pub unsafe fn accept(&mut self, to: EndpointId, id: TransferId, source: u64, request: Request) {
        self.is_new = self.is_idle() && matches!(request, Request::Claim { destination: Some(_), .. });
        self.tasks.push_back(Task { to, id, source, request });
    }

    /// Moves one share of the first in each run of tasks for one peer. `own` has this process's gets. True if any byte moved.
    pub fn advance(&mut self, own: &mut Origin, io: &mut impl Io) -> bool {
        // In an exchange each side fills its own buffer first, so that the bytes end up in the cache that needs them.
        // Its own get may be posted just after the poll that brought the peer's, so that one waits for the next.
        if self.is_idle() || std::mem::take(&mut self.is_new) || own.has_own_half() {
            return false;
        }
        let (mut moved, mut served) = (false, None);
        self.tasks.retain_mut(|task| {
            if served == Some(task.to) {
                return true;
            }
            let Some(has_moved) = task.advance(own.gets_from(task.to), io) else { return false };
            if has_moved {
                own.hear_from(task.to);
            }
            (moved, served) = (moved | has_moved, Some(task.to));
            true
        });
        moved
    }

    pub fn abandon(&mut self, peer: PeerId) {
        self.tasks.retain(|task| task.to.peer() != peer);
    }
}

impl Task {
    /// Moves one share. False if there is no room, and `None` if there is nothing left to do.
    fn advance(&mut self, is_exchange: bool, io: &mut impl Io) -> Option<bool> {
        let Self { to, id, source, request } = *self;
        let (len, destination) = match request {
            Request::Claim { len, destination } => (len, destination),
            Request::Send { start, end, put_at } => {
                let chunk_len = (start < end).then(|| io.chunk_len(to, end, is_exchange))?;
                let reached = self.send(start, end.min(start + BURST * chunk_len), chunk_len, io)?;
                self.request = Request::Send { start: reached, end, put_at };
                return Some(reached > start);
            }
        };
        // This process may leave MPI after any poll, so it claims only what it can finish in this one.
        let chunk_len = io.chunk_len(to, len, is_exchange);
        let most = match destination {
            Some(_) => io.room(to, 0, 1)? * claim::half(len),
            None => io.room(to, chunk_len, BURST)? * chunk_len,
        };
        if most == 0 {
            return Some(false);
        }
        let range = io.claim_of(to, id.index)?.take(id.generation, len, most, End::Front)?;
        let reached = if let Some(destination) = destination {
            let [local, remote] = [source, destination.get()].map(|base| base + u64::from(range.start));
            // SAFETY: the range is claimed, so the promise of `accept` holds.
            let is_copied = unsafe { io.copy(Direction::Write, to, local, remote, range.len()) };
            self.request = Request::Claim { len, destination: is_copied.then_some(destination) };
            let ack = Packet::Ack { id, bytes: range.len() as u32, previous: 0 };
            if is_copied && io.send(to, ack) == Outcome::Done { range.end } else { range.start }
        } else {
            self.send(range.start, range.end, chunk_len, io)?
        };
        if reached < range.end {
            io.claim_of(to, id.index)?.give_back(id.generation, reached);
            io.wake(to);
        }
        Some(reached > range.start || destination.is_some())
    }

    /// Sends bytes `start..end`, which must be claimed, while there is room. Returns where it stopped.
    fn send(&self, start: u32, end: u32, chunk_len: u32, io: &mut impl Io) -> Option<u32> {
        for offset in (start..end).step_by(chunk_len as usize) {
            let (id, from) = (self.id, self.source + u64::from(offset));
            let packet = match self.request {
                Request::Send { put_at: Some(base), .. } => {
                    Packet::Put { id, address: base + u64::from(offset) }
                }
                _ => Packet::Data { id, offset },
            };
            // SAFETY: the promise of `accept`.
            match unsafe { io.send_with(self.to, packet, from, chunk_len.min(end - offset)) } {
                Outcome::Done => {}
                refusal => return (refusal == Outcome::Retry).then_some(offset),
            }
        }
        Some(end)
    }
}
