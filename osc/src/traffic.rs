//! The puts, gets and atomics that are in flight to targets that are not mapped.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use halyard_btl::{AtomicOp, Capabilities};
use halyard_datatype::Buffer;
use halyard_pml::{Pml, RequestId, Retention};
use hashbrown::HashMap;

use crate::error::Result;
use crate::region::{self, Region};
use crate::{Driver, Error, Fault, Window, locked};

/// An origin waits once so much is in flight to one target.
const MAX_FLIGHTS: usize = 1024;
/// Transfers up to this size go through a slot where registration is dear.
const SLOT: usize = 256;
const SLOTS: usize = MAX_FLIGHTS / 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Put,
    Get,
}

/// A step that ends after all that came before it.
pub(crate) enum Flight {
    Request(RequestId),
    /// Frees a slot, after copying so many of its bytes to where a get was to put them.
    Slot(usize, Option<(*mut u8, usize)>),
    /// Keeps the source of some puts.
    Keep(#[expect(dead_code, reason = "it is here to be dropped")] Vec<u8>),
    Unpack(Box<Landing>),
}

/// Bytes that have been got, and where they belong.
pub(crate) struct Landing {
    pub stage: Vec<u8>,
    /// The offset and length of each useful piece of `stage`.
    pub pieces: Vec<(usize, usize)>,
    pub into: Buffer,
    pub offset: usize,
}

#[derive(Default)]
struct Queue {
    flights: VecDeque<Flight>,
    ended: u64,
    /// The first failure. It stays, because what the target holds is then unknown.
    error: Option<Error>,
}

#[derive(Default)]
pub(crate) struct Traffic {
    queues: HashMap<usize, Queue>,
    /// The targets that were used since the last flush of all.
    used: hashbrown::HashSet<usize>,
    /// Memory that stays registered.
    slots: Vec<u8>,
    free_slots: Vec<usize>,
}

/// Stands for all that was in flight to a target at some moment.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    rank: usize,
    flights: u64,
}

impl Traffic {
    fn queue(&mut self, rank: usize) -> &mut Queue {
        self.queues.entry(rank).or_default()
    }

    fn take_slot(&mut self, pml: &mut Pml) -> Option<usize> {
        if self.slots.is_empty() {
            (self.slots, self.free_slots) = (vec![0; SLOTS * SLOT], (0..SLOTS).collect());
            // SAFETY: `withdraw` ends the pin before the memory goes.
            unsafe { pml.pin(self.slots.as_mut_ptr(), self.slots.len()) };
        }
        self.free_slots.pop()
    }

    pub fn withdraw(&mut self, pml: &mut Pml) {
        pml.unpin(self.slots.as_mut_ptr(), self.slots.len());
    }
}

impl<D: Driver> Window<D> {
    /// Starts to move `len` bytes between `local` and `address`, which `regions` of `rank` must cover.
    ///
    /// `local` must stay valid until [`land`](Self::land) has returned, even if this fails.
    pub(crate) fn post(
        &self,
        direction: Direction,
        rank: usize,
        regions: &[Region],
        mut address: u64,
        mut local: *mut u8,
        mut len: usize,
    ) -> Result {
        while len > 0 {
            let Some(region) = region::holding(regions, address) else {
                return Err(Error::new(
                    Fault::Range,
                    format_args!("rank {rank} detached memory that is in use"),
                ));
            };
            let piece = len.min((region.end() - address) as usize);
            let excess =
                D::with(|pml| self.post_piece(pml, direction, rank, (region, address), local, piece));
            if let Some(ticket) = excess {
                D::wait(|pml| self.test(pml, ticket))?;
            }
            (address, local, len) = (address + piece as u64, local.wrapping_add(piece), len - piece);
        }
        Ok(())
    }

    /// Returns what to wait for, if too much is in flight.
    fn post_piece(
        &self,
        pml: &mut Pml,
        direction: Direction,
        rank: usize,
        (region, address): (&Region, u64),
        local: *mut u8,
        len: usize,
    ) -> Option<Ticket> {
        let (peer, traffic) = (self.targets[rank].peer, &mut *locked(&self.traffic));
        let remote = region.remote(pml, peer, address);
        let registers =
            |limits: halyard_btl::Limits| limits.capabilities.contains(Capabilities::NEEDS_REGISTRATION);
        let wants_slot = len <= SLOT && pml.limits(peer).is_some_and(registers);
        let slot = if wants_slot { traffic.take_slot(pml) } else { None };
        let through = slot.map_or(local, |slot| traffic.slots.as_mut_ptr().wrapping_add(slot * SLOT));
        // SAFETY: the caller of `post` vouches for `local` and has checked the range; a slot holds `len` bytes.
        let request = unsafe {
            if direction == Direction::Get {
                pml.get(peer, through, len, remote, Retention::Dereg)
            } else {
                slot.inspect(|_| through.copy_from_nonoverlapping(local, len));
                pml.put(peer, through, len, remote, Retention::Dereg)
            }
        };
        let slot = slot.map(|slot| Flight::Slot(slot, (direction == Direction::Get).then_some((local, len))));
        if request.is_none() && slot.is_none() {
            return None;
        }
        traffic.used.insert(rank);
        let queue = traffic.queue(rank);
        queue.flights.extend(request.map(Flight::Request).into_iter().chain(slot));
        let (flights, ended) = (queue.flights.len(), queue.ended);
        let is_full = flights >= MAX_FLIGHTS || (wants_slot && traffic.free_slots.is_empty());
        is_full.then_some(Ticket { rank, flights: ended + flights as u64 / 2 })
    }

    /// Adds a step after all that is in flight to `rank`.
    pub(crate) fn follow_with(&self, rank: usize, flight: Flight) {
        D::with(|pml| {
            let traffic = &mut *locked(&self.traffic);
            traffic.used.insert(rank);
            traffic.queue(rank).flights.push_back(flight);
            self.retire(pml, traffic, rank);
        });
    }

    /// Moves bytes between `local` and the block of `rank`, and waits for it.
    pub(crate) fn move_block(
        &self,
        direction: Direction,
        rank: usize,
        offset: usize,
        local: *mut u8,
        len: usize,
    ) -> Result {
        let block = self.targets[rank].block_region;
        let posted = self.post(direction, rank, &[block], block.address + offset as u64, local, len);
        self.land(rank).and(posted)
    }

    #[inline(never)]
    pub(crate) fn remote_atomic(&self, rank: usize, offset: usize, op: AtomicOp) -> Result<u64> {
        let (target, mut previous) = (&self.targets[rank], 0);
        let request = D::with(|pml| {
            let block = &target.block_region;
            let remote = block.remote(pml, target.peer, block.address + offset as u64);
            // SAFETY: the word is in the block, and `previous` outlives the wait below.
            unsafe { pml.atomic(target.peer, op, remote, &raw mut previous) }
        });
        request.map_or(Ok(()), |request| D::wait(|pml| self.outcome(pml, rank, request)))?;
        Ok(previous)
    }

    /// The result of a request for `rank`, if it has ended.
    pub(crate) fn outcome(&self, pml: &mut Pml, rank: usize, request: RequestId) -> Option<Result> {
        let peer = self.targets[rank].peer;
        let Some(error) = pml.take(request)?.error else { return Some(Ok(())) };
        // A transfer can break a moment before its module reports the loss.
        pml.check(peer);
        self.note_failures(pml);
        if self.targets[rank].is_lost.load(Relaxed) || matches!(error, halyard_pml::Error::PeerFailed(_)) {
            return Some(Err(self.loss(pml, rank)));
        }
        let cause = pml.cause(peer).unwrap_or("the transport gave no reason");
        Some(Err(Error::new(
            Fault::Transport,
            format_args!("cannot reach the window of rank {rank}: {cause}"),
        )))
    }

    /// What must end before the buffers of the operations on `rank` so far are the program's again.
    pub fn ticket(&self, rank: usize) -> Option<Ticket> {
        if self.targets[rank].is_mapped {
            return None;
        }
        let traffic = locked(&self.traffic);
        let queue =
            traffic.queues.get(&rank).filter(|queue| !queue.flights.is_empty() || queue.error.is_some())?;
        Some(Ticket { rank, flights: queue.ended + queue.flights.len() as u64 })
    }

    /// The result of what `ticket` stands for, if that has ended.
    pub fn test(&self, pml: &mut Pml, ticket: Ticket) -> Option<Result> {
        let traffic = &mut *locked(&self.traffic);
        let queue = self.retire(pml, traffic, ticket.rank);
        (queue.ended >= ticket.flights).then(|| queue.error.clone().map_or(Ok(()), Err))
    }

    /// Waits for all that is in flight to `rank`.
    pub(crate) fn land(&self, rank: usize) -> Result {
        self.ticket(rank).map_or(Ok(()), |ticket| D::wait(|pml| self.test(pml, ticket)))
    }

    /// Waits for all that is in flight. Only targets that were used since the last time can fail it.
    pub(crate) fn land_all(&self) -> Result {
        let used: Vec<_> = locked(&self.traffic).used.iter().copied().collect();
        let result = used.iter().map(|&rank| self.land(rank)).fold(Ok(()), Result::and);
        // Another thread may have sent more meanwhile, and is owed a wait for it.
        let Traffic { used, queues, .. } = &mut *locked(&self.traffic);
        used.retain(|rank| queues.get(rank).is_some_and(|queue| !queue.flights.is_empty()));
        result
    }

    fn retire<'a>(&self, pml: &mut Pml, traffic: &'a mut Traffic, rank: usize) -> &'a Queue {
        let queue = traffic.queues.entry(rank).or_default();
        while let Some(flight) = queue.flights.front() {
            match *flight {
                Flight::Request(request) => {
                    let Some(outcome) = self.outcome(pml, rank, request) else { break };
                    queue.error = queue.error.take().or(outcome.err());
                }
                Flight::Slot(slot, destination) => {
                    if let Some((to, len)) = destination.filter(|_| queue.error.is_none()) {
                        // SAFETY: the caller of `post` vouches for the destination.
                        unsafe { to.copy_from_nonoverlapping(traffic.slots.as_ptr().add(slot * SLOT), len) };
                    }
                    traffic.free_slots.push(slot);
                }
                Flight::Unpack(ref landing) if queue.error.is_none() => landing.unpack(),
                Flight::Unpack(_) | Flight::Keep(_) => {}
            }
            queue.flights.pop_front();
            queue.ended += 1;
        }
        queue
    }
}

impl Landing {
    fn unpack(&self) {
        let mut offset = self.offset;
        for &(start, len) in &self.pieces {
            // SAFETY: a get has filled the stage's capacity, and the pieces fit both it and the destination.
            unsafe { self.into.unpack(offset, self.stage.as_ptr().add(start), len) };
            offset += len;
        }
    }
}
