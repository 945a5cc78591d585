//! The puts, gets and atomics that are in flight to targets that are not mapped.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use halyard_btl::AtomicOp;
use halyard_datatype::Buffer;
use halyard_pml::{Pml, RequestId, Retention};
use hashbrown::HashMap;

use crate::bounce::needs_registration;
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
    /// Taken before the gets were posted.
    pub since: Ticket,
    /// The offset and length of each useful piece of `stage`.
    pub pieces: Vec<(usize, usize)>,
    pub into: Buffer,
    pub offset: usize,
}

#[derive(Default)]
struct Queue {
    flights: VecDeque<Flight>,
    ended: u64,
    /// The last flight that failed, counted like `ended`, and why.
    failure: Option<(u64, Error)>,
    /// A flush has reported the failures among so many flights.
    flushed: u64,
    /// The same for requests.
    requested: u64,
}

impl Queue {
    /// How many flights there have been.
    fn end(&self) -> u64 {
        self.ended + self.flights.len() as u64
    }

    fn needs_flush(&self) -> bool {
        !self.flights.is_empty() || self.result(self.flushed).is_err()
    }

    /// Fails if a flight from the `first` on has failed.
    fn result(&self, first: u64) -> Result {
        self.failure.as_ref().filter(|(at, _)| *at >= first).map_or(Ok(()), |(_, error)| Err(error.clone()))
    }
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

/// Stands for a row of flights to a target.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    rank: usize,
    first: u64,
    end: u64,
}

/// What is left to do about a piece.
enum Posted {
    Nothing,
    /// Too much is in flight, so wait for this.
    Wait(Ticket),
    /// Its buffer could not be registered, and nothing has moved.
    Bounce,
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
            let remote = (region, address);
            match D::with(|pml| self.post_piece(pml, direction, rank, remote, local, piece)) {
                Posted::Nothing => {}
                // A failure is left for the flush to report.
                Posted::Wait(ticket) => _ = D::wait(|pml| self.result_of(pml, ticket)),
                Posted::Bounce => self.bounce(direction, rank, remote, local, piece)?,
            }
            (address, local, len) = (address + piece as u64, local.wrapping_add(piece), len - piece);
        }
        Ok(())
    }

    fn post_piece(
        &self,
        pml: &mut Pml,
        direction: Direction,
        rank: usize,
        (region, address): (&Region, u64),
        local: *mut u8,
        len: usize,
    ) -> Posted {
        let (peer, traffic) = (self.targets[rank].peer, &mut *locked(&self.traffic));
        let remote = region.remote(pml, peer, address);
        let registers = needs_registration(pml, peer);
        let wants_slot = len <= SLOT && registers;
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
        let is_refused = |request: &RequestId| {
            registers
                && pml.peek(*request).is_some_and(|it| it.error == Some(halyard_pml::Error::Transport(peer)))
        };
        if let Some(refused) = request.filter(is_refused) {
            pml.release(refused);
            traffic.free_slots.extend(slot);
            return Posted::Bounce;
        }
        let slot = slot.map(|slot| Flight::Slot(slot, (direction == Direction::Get).then_some((local, len))));
        if request.is_none() && slot.is_none() {
            return Posted::Nothing;
        }
        traffic.used.insert(rank);
        let queue = traffic.queue(rank);
        queue.flights.extend(request.map(Flight::Request).into_iter().chain(slot));
        let (flights, ended) = (queue.flights.len(), queue.ended);
        let is_full = flights >= MAX_FLIGHTS || (wants_slot && traffic.free_slots.is_empty());
        if is_full {
            Posted::Wait(Ticket { rank, first: ended, end: ended + flights as u64 / 2 })
        } else {
            Posted::Nothing
        }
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
        self.transfer(direction, rank, block, block.address + offset as u64, local, len)
    }

    /// Moves bytes between `local` and one region of `rank`, and waits for it.
    pub(crate) fn transfer(
        &self,
        direction: Direction,
        rank: usize,
        region: Region,
        address: u64,
        local: *mut u8,
        len: usize,
    ) -> Result {
        let since = self.next_flight(rank);
        let posted = self.post(direction, rank, &[region], address, local, len);
        self.land_since(since).and(posted)
    }

    /// Stands for no flight yet, and begins with the next one to `rank`.
    pub(crate) fn next_flight(&self, rank: usize) -> Ticket {
        let end = self.traffic_to(rank, |queue| queue.end());
        Ticket { rank, first: end, end }
    }

    /// Waits for all that is in flight to a target, but reports only what has failed `since`.
    pub(crate) fn land_since(&self, since: Ticket) -> Result {
        let ticket = Ticket { end: self.next_flight(since.rank).end, ..since };
        D::wait(|pml| self.result_of(pml, ticket))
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
        let queue = traffic.queues.get(&rank).filter(|it| it.needs_flush())?;
        Some(Ticket { rank, first: queue.flushed.max(queue.requested), end: queue.end() })
    }

    /// The result of what `ticket` stands for, if that has ended.
    pub fn test(&self, pml: &mut Pml, ticket: Ticket) -> Option<Result> {
        Some(
            self.result_of(pml, ticket)?.inspect_err(|_| {
                self.traffic_to(ticket.rank, |it| it.requested = it.requested.max(ticket.end))
            }),
        )
    }

    fn traffic_to<T>(&self, rank: usize, work: impl FnOnce(&mut Queue) -> T) -> T {
        work(locked(&self.traffic).queue(rank))
    }

    fn result_of(&self, pml: &mut Pml, ticket: Ticket) -> Option<Result> {
        let traffic = &mut *locked(&self.traffic);
        let queue = self.retire(pml, traffic, ticket.rank);
        (queue.ended >= ticket.end).then(|| queue.result(ticket.first))
    }

    /// Waits for all that is in flight to `rank`, and reports what has failed since the last time.
    pub(crate) fn land(&self, rank: usize) -> Result {
        let Some(ticket) = self.ticket(rank) else { return Ok(()) };
        let ticket = Ticket { first: self.traffic_to(rank, |queue| queue.flushed), ..ticket };
        D::wait(|pml| self.result_of(pml, ticket))
            .inspect_err(|_| self.traffic_to(rank, |queue| queue.flushed = queue.flushed.max(ticket.end)))
    }

    /// Waits for all that is in flight. Only targets that were used since the last time can fail it.
    pub(crate) fn land_all(&self) -> Result {
        let used: Vec<_> = locked(&self.traffic).used.iter().copied().collect();
        let result = used.iter().map(|&rank| self.land(rank)).fold(Ok(()), Result::and);
        // Another thread may have sent more meanwhile, and is owed a wait for it.
        let Traffic { used, queues, .. } = &mut *locked(&self.traffic);
        used.retain(|rank| queues.get(rank).is_some_and(|it| it.needs_flush()));
        result
    }

    fn retire<'a>(&self, pml: &mut Pml, traffic: &'a mut Traffic, rank: usize) -> &'a Queue {
        let queue = traffic.queues.entry(rank).or_default();
        while let Some(flight) = queue.flights.front() {
            match *flight {
                Flight::Request(request) => {
                    let Some(outcome) = self.outcome(pml, rank, request) else { break };
                    if let Err(error) = outcome {
                        queue.failure = Some((queue.ended, error));
                    }
                }
                Flight::Slot(slot, destination) => {
                    if let Some((to, len)) =
                        destination.filter(|_| queue.result(queue.ended.saturating_sub(1)).is_ok())
                    {
                        // SAFETY: the caller of `post` vouches for the destination.
                        unsafe { to.copy_from_nonoverlapping(traffic.slots.as_ptr().add(slot * SLOT), len) };
                    }
                    traffic.free_slots.push(slot);
                }
                Flight::Unpack(ref landing) if queue.result(landing.since.first).is_ok() => landing.unpack(),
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
