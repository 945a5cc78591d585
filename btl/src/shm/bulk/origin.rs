//! The transfers that this process has posted.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use halyard_host::copy;
use halyard_host::tuning::CopyLoop;
use slab::Slab;

use super::chooser::{Chooser, Pages, Way};
use super::claim::{self, End, LONGEST_COPY};
use super::io::{Direction, EndpointId, Io, Packet, Request, TransferId};
use crate::{Atomic, Error, Outcome, PeerId, Sink, Transfer};

/// How many transfers a process can have posted.
pub const MAX_TRANSFERS: usize = 64;
/// A shorter get is over before its target could join in.
pub(super) const SHARED_FROM: usize = 32 << 10;
/// A target that sends nothing for this long, a few chunks' time, is taken to be outside MPI.
const SILENCE: Duration = Duration::from_micros(50);
/// The origin's first copy after that. Each next one is twice as long, so a short absence costs little.
const FIRST_COPY: u32 = 64 << 10;
/// Polls between looks for bytes that a target has given back. A look takes the claim's cache line from it.
const POLLS_PER_LOOK: u32 = 64;

/// How a large get is shared while its target polls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// The target copies into the FIFO while the origin copies out.
    CopyInOut,
    /// Each side moves half with one copy: by CMA, or by `memcpy` if it maps the other's buffer.
    Cooperative,
    /// The origin moves all with one copy.
    OriginAlone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// A get with bytes that the origin may still claim.
    Claiming,
    /// A get whose bytes are all claimed. The target may yet give some back.
    Claimed,
    /// A put that waits for its acknowledgements.
    Put,
    /// An atomic, whose answer goes to `local`.
    Atomic,
}

struct Posted {
    id: TransferId,
    target: EndpointId,
    transfer: Transfer,
    state: State,
    /// How this get is shared. It is `OriginAlone` if the target was not asked to take part.
    strategy: Strategy,
    /// Its chunks are stored without reading the lines that they replace.
    is_cold: bool,
    /// The bytes that are not known to be in place.
    unfinished: u32,
}

// SAFETY: whoever posts a transfer vouches for its memory until it completes, on any thread.
unsafe impl Send for Posted {}

pub struct Origin {
    posted: Slab<Posted>,
    /// `None` leaves it to the chooser.
    strategy: Option<Strategy>,
    pub(super) chooser: Chooser,
    generation: u32,
    polls: u32,
    /// The targets that have been silent, and since when.
    silent: Vec<(EndpointId, Instant)>,
}

impl Origin {
    pub fn new(strategy: Option<Strategy>) -> Self {
        Self {
            posted: Slab::new(),
            strategy,
            chooser: Chooser::default(),
            generation: 0,
            polls: 0,
            silent: Vec::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.posted.is_empty()
    }

    fn any(&self, is_wanted: impl Fn(&Posted) -> bool) -> bool {
        self.posted.iter().any(|(_, posted)| is_wanted(posted))
    }

    /// Whether a get can go on without its target.
    pub fn can_claim(&self) -> bool {
        self.any(|get| get.state == State::Claiming)
    }

    pub(super) fn gets_from(&self, target: EndpointId) -> bool {
        self.any(|get| get.target == target && get.state == State::Claiming)
    }

    /// Whether this side has its half of a cooperative copy to do.
    pub(super) fn has_own_half(&self) -> bool {
        self.any(|get| get.strategy == Strategy::Cooperative && get.state == State::Claiming)
    }

    /// Notes that `target` is in MPI.
    pub(super) fn hear_from(&mut self, target: EndpointId) {
        self.silent.retain(|&(silent, _)| silent != target);
    }

    /// # Safety
    /// As for [`Btl::get`](crate::Btl::get).
    pub unsafe fn get(&mut self, target: EndpointId, transfer: Transfer, io: &mut impl Io) -> Outcome {
        let is_large = transfer.len >= SHARED_FROM;
        let is_alone = !is_large || self.strategy == Some(Strategy::OriginAlone);
        if self.posted.len() == MAX_TRANSFERS && !is_alone {
            return Outcome::Retry;
        }
        let pages = match is_large {
            // SAFETY: the caller's promise.
            true => unsafe { io.note_transfer(target, &transfer, !is_alone) },
            false => Pages::Small,
        };
        // SAFETY: the caller's promise.
        if is_alone && unsafe { copy_whole(Direction::Read, target, transfer, io) } {
            return Outcome::Done;
        }
        let Some(id) = self.post(target, transfer, State::Claiming) else { return Outcome::Retry };
        let (len, source) = (transfer.len as u32, transfer.remote.address);
        io.own_claim(id.index).open(id.generation, len);
        let Way { strategy, is_cold } = match self.strategy {
            Some(strategy) => Way { strategy, is_cold: false },
            None => self.chooser.choose(pages, transfer.len, || io.now()),
        };
        self.posted[id.index as usize].is_cold = is_cold;
        let destination =
            NonZeroU64::new(transfer.local as u64).filter(|_| strategy == Strategy::Cooperative);
        // The packet is dropped if the FIFO is full, since the origin can finish alone.
        if io.send(target, Packet::Get { id, source, request: Request::Claim { len, destination } })
            == Outcome::Done
        {
            self.posted[id.index as usize].strategy = strategy;
        }
        self.hear_from(target);
        Outcome::Posted
    }

    /// # Safety
    /// As for [`Btl::atomic`](crate::Btl::atomic).
    pub unsafe fn atomic(&mut self, target: EndpointId, atomic: Atomic, io: &mut impl Io) -> Outcome {
        let Atomic { op, remote, previous, token } = atomic;
        let transfer =
            Transfer { local: previous.cast(), local_key: Default::default(), remote, len: 8, token };
        let Some(id) = self.post(target, transfer, State::Atomic) else { return Outcome::Retry };
        let server = io.server(target, remote);
        io.send_eventually(server, Packet::Atomic { id, address: remote.address, op });
        Outcome::Posted
    }

    pub(super) fn post(
        &mut self,
        target: EndpointId,
        transfer: Transfer,
        state: State,
    ) -> Option<TransferId> {
        if self.posted.len() == MAX_TRANSFERS {
            return None;
        }
        self.generation = self.generation.wrapping_add(1);
        let id = TransferId { index: self.posted.vacant_key() as u32, generation: self.generation };
        let (strategy, unfinished) = (Strategy::OriginAlone, transfer.len as u32);
        self.posted.insert(Posted { id, target, transfer, state, strategy, is_cold: false, unfinished });
        Some(id)
    }

    /// Does the origin's share of every transfer. True if any byte moved.
    pub(super) fn advance(&mut self, io: &mut impl Io, sink: &mut dyn Sink) -> bool {
        self.polls = self.polls.wrapping_add(1);
        if self.polls.is_multiple_of(POLLS_PER_LOOK) {
            self.reclaim(io);
        }
        let (mut moved, mut now) = (false, None);
        for index in 0..self.posted.capacity() {
            let Some(&Posted { id, target, state: State::Claiming, strategy, .. }) = self.posted.get(index)
            else {
                continue;
            };
            if strategy != Strategy::CopyInOut || self.is_silent(target, *now.get_or_insert_with(|| io.now()))
            {
                let bytes = self.posted[index].read(io);
                if self.posted[index].state == State::Claiming {
                    self.hear_from(target);
                }
                self.finish(id, bytes, sink);
                moved = true;
            }
        }
        moved
    }

    /// Takes up the gets whose targets have given bytes back.
    pub fn reclaim(&mut self, io: &impl Io) {
        for (_, get) in &mut self.posted {
            if get.state == State::Claimed && io.own_claim(get.id.index).has_any() {
                get.state = State::Claiming;
            }
        }
    }

    fn is_silent(&mut self, target: EndpointId, now: Instant) -> bool {
        let since = self.silent.iter().find(|(silent, _)| *silent == target).map(|&(_, since)| since);
        self.silent.extend(since.is_none().then_some((target, now)));
        since.is_some_and(|since| now - since > SILENCE)
    }

    /// Takes a chunk of a get out of the FIFO.
    ///
    /// # Safety
    /// The chunk must be readable.
    pub(super) unsafe fn receive(
        &mut self,
        id: TransferId,
        at: u32,
        chunk: *const [u8],
        sink: &mut dyn Sink,
    ) {
        let fits = |get: &&mut Posted| at as usize + chunk.len() <= get.transfer.len;
        let Some(&mut Posted { target, transfer, is_cold, .. }) = self.find(id).filter(fits) else { return };
        // SAFETY: the chunk lies within the destination, which is valid while the get is posted.
        unsafe {
            match (chunk.cast(), transfer.local.add(at as usize)) {
                (from, to) if is_cold => copy::with(CopyLoop::NonTemporal, from, to, chunk.len()),
                (from, to) => copy::shared(from, to, chunk.len()),
            }
        }
        self.hear_from(target);
        self.finish(id, chunk.len() as u32, sink);
    }

    /// Takes the target's word that `bytes` are in place.
    pub(super) fn acknowledge(&mut self, id: TransferId, bytes: u32, previous: u64, sink: &mut dyn Sink) {
        if let Some(atomic) = self.find(id).filter(|posted| posted.state == State::Atomic) {
            // SAFETY: an atomic's result word is valid while it is posted.
            unsafe { atomic.transfer.local.cast::<u64>().write_unaligned(previous) };
        }
        self.finish(id, bytes, sink);
    }

    pub(super) fn abandon(&mut self, peer: PeerId, cause: &Error, sink: &mut dyn Sink) {
        self.hear_from(EndpointId::of(peer));
        self.posted.retain(|_, posted| {
            let is_lost = posted.target.peer() == peer;
            if is_lost {
                sink.completed(posted.transfer.token, Err(cause.clone()));
            }
            !is_lost
        });
    }

    fn find(&mut self, id: TransferId) -> Option<&mut Posted> {
        self.posted.get_mut(id.index as usize).filter(|posted| posted.id == id)
    }

    fn finish(&mut self, id: TransferId, bytes: u32, sink: &mut dyn Sink) {
        let Some(posted) = self.find(id) else { return };
        posted.unfinished -= bytes;
        if posted.unfinished == 0 {
            sink.completed(self.posted.remove(id.index as usize).transfer.token, Ok(()));
        }
    }
}

impl Posted {
    /// Claims and reads parts of a get until none is left, or a silent target joins in. Returns the bytes read.
    fn read(&mut self, io: &mut impl Io) -> u32 {
        let (id, len, source) = (self.id, self.transfer.len as u32, self.transfer.remote.address);
        let (mut bytes, front) = (0, io.own_claim(id.index).front());
        let mut most = if self.strategy == Strategy::CopyInOut { FIRST_COPY } else { claim::half(len) };
        let mut is_refused = false;
        while let Some(range) = io.own_claim(id.index).take(id.generation, len, most, End::Back) {
            let [local, remote] = [self.transfer.local as u64, source].map(|it| it + u64::from(range.start));
            // SAFETY: the range lies within the get, whose memory is valid while it is posted.
            let mut copy = || unsafe { io.copy(Direction::Read, self.target, local, remote, range.len()) };
            if !is_refused && copy() {
                (bytes, most) = (bytes + range.len() as u32, (most * 2).min(LONGEST_COPY));
                if self.strategy == Strategy::CopyInOut && io.own_claim(id.index).front() != front {
                    return bytes;
                }
            } else {
                // This range and all that is left take the FIFO.
                let request = Request::Send { start: range.start, end: range.end, put_at: None };
                let server = io.server(self.target, self.transfer.remote);
                io.send_eventually(server, Packet::Get { id, source, request });
                (is_refused, most) = (true, len);
            }
        }
        self.state = State::Claimed;
        bytes
    }
}

/// Does a whole transfer in one copy. False if it must take the FIFO.
///
/// # Safety
/// The transfer's ranges must be valid.
pub unsafe fn copy_whole(way: Direction, target: EndpointId, transfer: Transfer, io: &mut impl Io) -> bool {
    let Transfer { local, remote, len, .. } = transfer;
    // SAFETY: the caller's promise.
    len == 0 || unsafe { io.copy(way, target, local as u64, remote.address, len) }
}
