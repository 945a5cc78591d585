//! One-sided operations at their origin.
//!
//! A large get is shared: the owner of the memory sends or writes the chunks it claims, and the origin
//! has the kernel read those it claims. So it goes at two cores' speed while the owner polls, ends even
//! if the owner is away, and needs no kernel copy if the owner is there.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use slab::Slab;

use super::claim::End;
use super::control::{Control, Help, JobId};
use super::kernel::{self, Direction, Refusal};
use super::ports::{PortId, Ports};
use super::segment::{JOBS, Layout};
use super::sources::Sources;
use super::{CHUNK, LargeCopy, UNATTENDED_KEY};
use crate::{Atomic, Error, Outcome, PeerId, Sink, Token, Transfer, copy_piece};

/// Below this a get is over before a helper could join.
const SHARE_FROM: usize = 32 << 10;
/// How long an idle origin leaves a get to an owner that sends no chunk: a few chunks' time between far cores.
const PATIENCE: Duration = Duration::from_micros(50);
/// The first kernel copy after that. Each next one is twice as long, so a short absence costs little.
const FIRST_PULL: u32 = 64 << 10;
const LONGEST_PULL: u32 = 1 << 20;

/// The most that one side claims for a kernel copy: half, so that each needs one system call.
pub fn kernel_share(len: u32) -> u32 {
    len.div_ceil(2).next_multiple_of(4096).min(LONGEST_PULL)
}

/// Whether a core's own cache holds two buffers of this length: one to send from, and one to receive in.
pub fn stays_cached(len: u32) -> bool {
    static LONGEST: LazyLock<usize> = LazyLock::new(|| crate::piece::own_cache() / 2);
    len as usize <= *LONGEST
}

struct Job {
    port: PortId,
    generation: u32,
    token: Token,
    local: u64,
    remote: u64,
    unattended: bool,
    /// A get whose source is to be remembered.
    is_watched: bool,
    len: u32,
    unfinished: u32,
    step: Step,
    /// A get whose owner has sent no chunk of any get since the last review.
    is_neglected: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    /// A get with bytes that this side may still claim, and how it is shared.
    Pull(LargeCopy),
    /// A get whose bytes are all claimed. The owner may yet give some back.
    Claimed(LargeCopy),
    /// A put whose bytes from this offset have yet to enter the ring.
    Push(u32),
    /// The rest is up to the peer.
    Await,
    /// An atomic: `local` receives the answer.
    AwaitAnswer,
}

pub struct Jobs {
    jobs: Slab<Job>,
    generation: u32,
    large_copy: LargeCopy,
    sources: Sources,
    /// Since when this side has neither sent nor received a chunk.
    idle_since: Option<Instant>,
    /// The owners that have sent a chunk since the last review.
    heard: Vec<PortId>,
}

impl Jobs {
    pub fn new(large_copy: LargeCopy) -> Self {
        let (jobs, sources, heard) = Default::default();
        Self { jobs, generation: 0, large_copy, sources, idle_since: None, heard }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Whether a poll could move something without the peers.
    pub fn has_work(&self) -> bool {
        self.jobs.iter().any(|(_, job)| matches!(job.step, Step::Pull(_) | Step::Push(_)))
    }

    pub fn can_pull(&self) -> bool {
        self.jobs.iter().any(|(_, job)| matches!(job.step, Step::Pull(_)))
    }

    pub fn gets_from(&self, port: PortId) -> bool {
        self.jobs.iter().any(|(_, job)| job.port == port && matches!(job.step, Step::Pull(_)))
    }

    /// Whether this side has its part of a kernel copy to do.
    pub fn owes_a_share(&self) -> bool {
        self.jobs.iter().any(|(_, job)| job.step == Step::Pull(LargeCopy::Kernel))
    }

    /// # Safety
    /// As for [`Btl::get`](crate::Btl::get).
    pub unsafe fn get(
        &mut self,
        port: PortId,
        transfer: Transfer,
        home: &Layout,
        ports: &mut Ports,
    ) -> Outcome {
        let alone = transfer.len < SHARE_FROM || self.large_copy == LargeCopy::Pull;
        // SAFETY: the caller vouches for the transfer.
        if alone && unsafe { copy_now(Direction::Read, port, transfer, ports) } {
            return Outcome::Done;
        }
        let len = transfer.len as u32;
        let is_watched = self.large_copy == LargeCopy::Kernel && !alone && stays_cached(len);
        let is_fresh = is_watched && self.sources.favours_ring(port, transfer.remote.address);
        let way = if is_fresh { LargeCopy::Ring } else { self.large_copy };
        let Some(id) = self.post(port, transfer, Step::Pull(way), ports) else { return Outcome::Retry };
        self.jobs[id.index as usize].is_watched = is_watched;
        home.claims[id.index as usize].open(id.generation, len);
        let destination = if way == LargeCopy::Kernel { transfer.local as u64 } else { 0 };
        // The get can do without the owner, and one that is away would have these pile up.
        ports.try_notify(port, Control::Help(Help { destination, ..self.jobs[id.index as usize].help(id) }));
        self.note_activity();
        Outcome::Posted
    }

    /// # Safety
    /// As for [`Btl::put`](crate::Btl::put).
    pub unsafe fn put(&mut self, port: PortId, transfer: Transfer, ports: &mut Ports) -> Outcome {
        // SAFETY: the caller vouches for the transfer.
        if unsafe { copy_now(Direction::Write, port, transfer, ports) } {
            return Outcome::Done;
        }
        self.post(port, transfer, Step::Push(0), ports).map_or(Outcome::Retry, |_| Outcome::Posted)
    }

    pub fn atomic(&mut self, port: PortId, atomic: Atomic, ports: &mut Ports) -> Outcome {
        let Atomic { op, remote, previous, token } = atomic;
        let transfer =
            Transfer { local: previous.cast(), local_key: Default::default(), remote, len: 8, token };
        let Some(job) = self.post(port, transfer, Step::AwaitAnswer, ports) else { return Outcome::Retry };
        let server = self.jobs[job.index as usize].server(ports);
        ports.notify(server, Control::Atomic { job, address: remote.address, op });
        Outcome::Posted
    }

    fn post(&mut self, port: PortId, transfer: Transfer, step: Step, ports: &mut Ports) -> Option<JobId> {
        if self.jobs.len() == JOBS {
            return None;
        }
        ports.chores = true;
        self.generation = self.generation.wrapping_add(1);
        let index = self.jobs.insert(Job {
            port,
            generation: self.generation,
            token: transfer.token,
            local: transfer.local as u64,
            remote: transfer.remote.address,
            unattended: transfer.remote.key == UNATTENDED_KEY,
            is_watched: false,
            len: transfer.len as u32,
            unfinished: transfer.len as u32,
            step,
            is_neglected: false,
        });
        Some(JobId { index: index as u32, generation: self.generation })
    }

    /// Does this side's share of the posted jobs. True if anything moved.
    pub fn advance(&mut self, home: &Layout, ports: &mut Ports, sink: &mut dyn Sink) -> bool {
        let owners_are_away = !self.owes_a_share() && self.owners_are_away();
        let (mut may_pull, mut moved) = (true, false);
        for index in 0..self.jobs.capacity() {
            let Some(job) = self.jobs.get_mut(index) else { continue };
            let id = JobId { index: index as u32, generation: job.generation };
            match job.step {
                Step::Pull(way) if may_pull && (way != LargeCopy::Ring || owners_are_away) => {
                    if way == LargeCopy::Ring {
                        self.sources.note_absence(job.port, job.remote);
                    }
                    let bytes = job.pull(id, way, home, ports);
                    // An owner that has turned up will see to the other gets sooner.
                    may_pull = job.step == Step::Claimed(way);
                    self.finish(id, bytes, sink);
                    moved = true;
                }
                Step::Push(offset) => moved |= job.push(id, offset, ports),
                _ => {}
            }
        }
        moved
    }

    /// Takes up the gets whose owners have given bytes back.
    pub fn reclaim(&mut self, home: &Layout, ports: &mut Ports) {
        for (index, job) in &mut self.jobs {
            if let Step::Claimed(way) = job.step
                && home.claims[index].has_any()
            {
                (job.step, ports.chores) = (Step::Pull(way), true);
            }
        }
    }

    /// Stops waiting for owners that have been silent since the last call, however busy others keep this side.
    pub fn review(&mut self) {
        for (_, job) in self.jobs.iter_mut().filter(|(_, job)| job.step == Step::Pull(LargeCopy::Ring)) {
            let is_silent = !self.heard.contains(&job.port);
            if std::mem::replace(&mut job.is_neglected, is_silent) && is_silent {
                job.step = Step::Pull(LargeCopy::Pull);
            }
        }
        self.heard.clear();
    }

    fn owners_are_away(&mut self) -> bool {
        self.idle_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
    }

    /// An owner whose own get keeps this side busy is not away, though it sends nothing.
    pub fn note_activity(&mut self) {
        self.idle_since = None;
    }

    /// Takes a chunk of a get out of the ring.
    pub fn receive(&mut self, id: JobId, offset: u32, chunk: *const u8, len: usize, sink: &mut dyn Sink) {
        let Some(job) = self.find(id).filter(|job| offset as usize + len <= job.len as usize) else { return };
        // SAFETY: the chunk lies within the get's destination, which is valid while the job is posted.
        unsafe { copy_piece(chunk, (job.local + u64::from(offset)) as *mut u8, len) };
        let owner = job.port;
        if !self.heard.contains(&owner) {
            self.heard.push(owner);
        }
        self.note_activity();
        self.finish(id, len as u32, sink);
    }

    /// Takes the peer's word that `bytes` are done.
    pub fn acknowledge(&mut self, id: JobId, bytes: u32, previous: u64, sink: &mut dyn Sink) {
        if let Some(job) = self.find(id).filter(|job| job.step == Step::AwaitAnswer) {
            // SAFETY: an atomic's result word is valid while the job is posted.
            unsafe { (job.local as *mut u64).write_unaligned(previous) };
        }
        self.finish(id, bytes, sink);
    }

    /// Fails every job with a lost peer.
    pub fn abandon(&mut self, peer: PeerId, cause: &Error, sink: &mut dyn Sink) {
        self.jobs.retain(|_, job| {
            let lost = job.port.peer() == peer;
            if lost {
                sink.completed(job.token, Err(cause.clone()));
            }
            !lost
        });
    }

    fn find(&mut self, id: JobId) -> Option<&mut Job> {
        self.jobs.get_mut(id.index as usize).filter(|job| job.generation == id.generation)
    }

    fn finish(&mut self, id: JobId, bytes: u32, sink: &mut dyn Sink) {
        let Some(job) = self.find(id) else { return };
        job.unfinished -= bytes;
        if job.unfinished == 0 {
            let job = self.jobs.remove(id.index as usize);
            if job.is_watched {
                // SAFETY: the get has written its whole destination, which is valid until it is reported.
                let bytes = unsafe { std::slice::from_raw_parts(job.local as *const u8, job.len as usize) };
                self.sources.note_arrival(job.port, job.remote, bytes);
            }
            sink.completed(job.token, Ok(()));
        }
    }
}

impl Job {
    fn help(&self, job: JobId) -> Help {
        Help { job, source: self.remote, destination: 0, len: self.len, owed_start: 0, owed_end: 0 }
    }

    /// Who answers frames about this job's memory: the attendant if the owner need not be polling.
    fn server(&self, ports: &mut Ports) -> PortId {
        let attendant = ports.get(self.port).and_then(|port| port.link.as_ref()?.segment.attendant());
        match attendant.filter(|_| self.unattended) {
            Some(segment) => {
                ports.add(self.port.attendant(), segment);
                self.port.attendant()
            }
            None => self.port,
        }
    }

    /// Claims and reads chunks until none is left or the owner joins in. Returns the bytes dealt with.
    fn pull(&mut self, id: JobId, large_copy: LargeCopy, home: &Layout, ports: &mut Ports) -> u32 {
        let claim = &home.claims[id.index as usize];
        let (mut bytes, front) = (0, claim.front());
        let mut share = if large_copy == LargeCopy::Ring { FIRST_PULL } else { kernel_share(self.len) };
        while let Some(range) = claim.take(id.generation, self.len, share, End::Back) {
            share = (share * 2).min(LONGEST_PULL);
            let (start, len) = (u64::from(range.start), range.len());
            // SAFETY: the range lies within the get, whose destination is valid while the job is posted.
            if !unsafe {
                copy(Direction::Read, self.port, self.local + start, self.remote + start, len, ports)
            } {
                self.delegate(id, range, ports);
                let rest = claim.take(id.generation, self.len, u32::MAX, End::Back);
                rest.into_iter().for_each(|rest| self.delegate(id, rest, ports));
                break;
            }
            bytes += len as u32;
            if large_copy == LargeCopy::Ring && claim.front() != front {
                return bytes;
            }
        }
        self.step = Step::Claimed(large_copy);
        bytes
    }

    /// Has the peer send a claimed `range` through the ring.
    fn delegate(&self, id: JobId, range: Range<u32>, ports: &mut Ports) {
        let server = self.server(ports);
        ports.notify(
            server,
            Control::Help(Help { owed_start: range.start, owed_end: range.end, ..self.help(id) }),
        );
    }

    fn push(&mut self, job: JobId, start: u32, ports: &mut Ports) -> bool {
        let (server, mut offset) = (self.server(ports), start);
        while offset < self.len {
            let len = CHUNK.min(self.len - offset);
            let write = Control::Write { job, address: self.remote + u64::from(offset) };
            let bytes = (self.local + u64::from(offset)) as *const u8;
            if ports.write(server, |link| link.send_control(write, bytes, len as usize)) != Some(true) {
                break;
            }
            offset += len;
        }
        self.step = if offset < self.len { Step::Push(offset) } else { Step::Await };
        offset != start
    }
}

/// Has the kernel do a whole transfer. False if the ring must.
///
/// # Safety
/// The transfer's ranges must be valid.
unsafe fn copy_now(direction: Direction, port: PortId, transfer: Transfer, ports: &mut Ports) -> bool {
    let Transfer { local, remote, len, .. } = transfer;
    // SAFETY: the caller vouches for the ranges.
    len == 0 || unsafe { copy(direction, port, local as u64, remote.address, len, ports) }
}

/// [`kernel::copy`], remembering a lasting refusal and noticing a death. False if the ring must copy.
///
/// # Safety
/// As for [`kernel::copy`].
pub unsafe fn copy(
    direction: Direction,
    id: PortId,
    local: u64,
    remote: u64,
    len: usize,
    ports: &mut Ports,
) -> bool {
    let Some(port) = ports.get(id) else { return false };
    let Some(pid) = port.pid else { return false };
    // SAFETY: the caller vouches for the ranges.
    let result = unsafe { kernel::copy(direction, pid, local, remote, len) };
    if result == Err(Refusal::AllCopies) {
        port.pid = None;
        ports.check(id.peer());
    }
    result.is_ok()
}
