//! The `shm` module: processes of one host, through memory that they share.
//!
//! Each process receives in one `segment`. A sender's `link` writes to the segment's `inbox`, and once
//! it is busy to a `ring` of its own; `intake` reads both. Long payloads go on `trays` if they can.
//! `jobs` and `service` are the two ends of one-sided operations, which the `kernel` copies where it may.

mod attendant;
mod claim;
mod control;
mod doorbell;
mod forecast;
mod inbox;
mod intake;
mod jobs;
mod kernel;
mod link;
#[cfg(all(test, loom))]
mod models;
mod ports;
mod ring;
mod segment;
mod service;
mod sources;
#[cfg(all(test, not(loom)))]
mod tests;
mod trays;

use std::sync::Arc;
use std::time::{Duration, Instant};

use halyard_host::sync;
use zerocopy::{FromBytes, IntoBytes};

use self::attendant::Attendant;
use self::control::Control;
use self::intake::Intake;
use self::link::Link;
use self::ports::{Port, PortId, Ports};
use self::segment::{Segment, Sender};
use self::service::Service;
use crate::shared_memory::broker;
use crate::{
    Access, Atomic, Btl, Capabilities, Card, Directory, EndpointState, Error, Fill, Limits, MAX_HEADER,
    Outcome, PeerId, Region, SharedHandle, Sink, Sleep, Transfer,
};

pub(crate) const NAME: &str = "shm";
/// The piece in which one-sided operations go through a ring.
const CHUNK: u32 = 32 << 10;
/// An eager message fits an empty ring whole, so its sender need not stay.
const MAX_EAGER: usize = 192 << 10;
/// The key of a region that the attendant serves.
const UNATTENDED_KEY: u64 = 1;
/// The bounds of a sleep that waits for room in a ring. It doubles while the wait lasts.
const NAP: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(20));
/// Polls between looks at the clock, and the time between reviews of the transfers.
const POLLS_PER_LOOK: u8 = 64;
const REVIEW_INTERVAL: Duration = Duration::from_millis(10);

/// How a large get is shared with an owner that is polling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LargeCopy {
    /// The owner copies into the ring while the origin copies out.
    Ring,
    /// Each has the kernel copy a part, unless the source is small enough to be cached and keeps being rewritten.
    Kernel,
    /// The origin has the kernel copy all of it, which is best when processes share cores.
    Pull,
}

impl Default for LargeCopy {
    /// The kernel pins each page before it copies. That beats a second copy only where lines move slowly
    /// between cores, as they do on Intel's servers. Elsewhere it wins only on buffers that are never rewritten.
    fn default() -> Self {
        if crate::piece::is_intel() { Self::Kernel } else { Self::Ring }
    }
}

/// The choices of the `shm` module.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ShmConfig {
    /// How large gets are shared.
    pub large_copy: LargeCopy,
    /// A process whose descendants are the job's ranks here. Under Yama only they may copy to and from this one.
    pub ancestor: Option<u32>,
}

/// The module called `shm`.
pub struct Shm {
    ports: Ports,
    intake: Intake,
    service: Service,
    /// `None` in the attendant's own module.
    attendant: Option<Attendant>,
    nap: Duration,
    polls_to_look: u8,
    next_review: Instant,
}

impl Shm {
    /// Opens the module for the process that owns `directory`.
    pub fn new(directory: Arc<Directory>, config: ShmConfig) -> Result<Self, Error> {
        sync::join_fences();
        config.ancestor.into_iter().for_each(kernel::allow);
        let mut shm = Self::open(directory.clone(), config.large_copy, false)?;
        // By the first window, limits or a sandbox may deny the attendant a segment or a doorbell that peers reach.
        let attendant = Attendant::new(Self::open(directory, LargeCopy::Ring, true)?);
        shm.intake.home.set_attendant(attendant.segment);
        shm.attendant = Some(attendant);
        Ok(shm)
    }

    fn open(directory: Arc<Directory>, large_copy: LargeCopy, is_attendant: bool) -> Result<Self, Error> {
        let home = Segment::create()?;
        let me = Sender { segment: home.handle(), name: directory.me(), is_attendant };
        // An attendant shares a core with its process.
        let ports = Ports::new(directory, me, if is_attendant { LargeCopy::Pull } else { large_copy })?;
        let service = Service::new(large_copy);
        let (intake, polls_to_look, next_review) = (Intake::new(home), POLLS_PER_LOOK, Instant::now());
        Ok(Self { ports, intake, service, attendant: None, nap: NAP.0, polls_to_look, next_review })
    }

    #[inline(always)]
    pub(crate) fn send_at_once(
        &mut self,
        peer: PeerId,
        header: &[u8],
        len: usize,
        fill: impl FnOnce(*mut u8),
    ) -> bool {
        self.ports.send_at_once(PortId::of(peer), header, len, fill)
    }

    #[inline(always)]
    pub(crate) fn poll_into(&mut self, sink: &mut impl Sink) -> bool {
        if !self.service.jobs.is_empty() {
            self.watch_transfers();
        }
        let moved = self.intake.poll(&mut self.ports, &mut self.service, sink);
        if !moved && !self.ports.unprepared.is_empty() {
            self.ports.prepare();
        }
        moved | (self.ports.chores && self.do_chores(sink))
    }

    #[inline]
    pub(crate) fn wake(&mut self, peer: PeerId) {
        self.ports.wake(PortId::of(peer));
    }

    /// Sees to what no frame announces. A few times a second is enough.
    pub(crate) fn review(&mut self) {
        self.ports.check_departing();
        broker::serve();
    }

    /// Notices now and then that the other side of a transfer has left.
    #[inline(never)]
    fn watch_transfers(&mut self) {
        self.polls_to_look -= 1;
        if self.polls_to_look > 0 {
            return;
        }
        self.polls_to_look = POLLS_PER_LOOK;
        self.service.jobs.reclaim(&self.intake.home, &mut self.ports);
        let now = Instant::now();
        if now >= self.next_review {
            self.next_review = now + REVIEW_INTERVAL;
            self.service.jobs.review();
        }
    }

    #[inline(never)]
    fn do_chores(&mut self, sink: &mut impl Sink) -> bool {
        let Self { ports, intake, service, .. } = self;
        let mut moved = ports.is_connecting() && ports.advance_connections();
        let notified = ports.flush_notices();
        ports.chores = !notified || ports.is_connecting();
        moved |= service.help(ports);
        if service.jobs.has_work() {
            moved |= service.jobs.advance(&intake.home, ports, sink);
        }
        while let Some((peer, cause)) = ports.lost.last().cloned() {
            intake.exhaust(peer, ports, service, sink);
            ports.lost.retain(|(lost, _)| *lost != peer);
            service.stop_helping(peer);
            service.jobs.abandon(peer, &cause, sink);
            if ports.bury(peer) {
                sink.failed(peer, cause);
            }
            moved = true;
        }
        ports.chores |= service.is_helping() || service.jobs.has_work();
        moved
    }

    fn write(&mut self, peer: PeerId, frame: impl FnOnce(&mut Link) -> bool) -> Outcome {
        self.gated(peer, |shm, port| match shm.ports.write(port, frame) {
            Some(true) => Outcome::Done,
            Some(false) => Outcome::Retry,
            None => Outcome::Failed,
        })
    }

    fn gated(&mut self, peer: PeerId, operation: impl FnOnce(&mut Self, PortId) -> Outcome) -> Outcome {
        let port = PortId::of(peer);
        let Err(refusal) = self.ports.admit(port) else { return operation(self, port) };
        // If the connection is made already, no peer will end a sleep that waits for it.
        if self.ports.state(port) != EndpointState::Connecting && self.intake.home.sleep.claim() {
            self.ports.doorbell.ring(&self.intake.home.handle());
        }
        refusal
    }
}

impl Btl for Shm {
    fn name(&self) -> &'static str {
        NAME
    }

    fn limits(&self) -> Limits {
        Limits {
            max_inline: MAX_HEADER,
            max_send: trays::TRAY,
            max_eager: MAX_EAGER,
            max_rdma: 1 << 30,
            capabilities: (Capabilities::all() - Capabilities::NEEDS_REGISTRATION)
                | Capabilities::SHARED_MEMORY,
        }
    }

    fn address(&self) -> Vec<u8> {
        self.intake.home.handle().as_bytes().to_vec()
    }

    fn add_peer(&mut self, peer: PeerId, card: &Card) -> bool {
        let segment = card.address(self.name()).and_then(|bytes| SharedHandle::read_from_bytes(bytes).ok());
        let segment = segment.filter(|_| card.host == self.ports.directory.host());
        segment.map(|segment| self.ports.add(PortId::of(peer), segment)).is_some()
    }

    fn state(&self, peer: PeerId) -> EndpointState {
        self.ports.state(PortId::of(peer))
    }

    fn check(&mut self, peer: PeerId) {
        self.ports.check(peer);
    }

    fn close(&mut self, peer: PeerId) {
        let port = PortId::of(peer);
        // The ranks of a job leave together, and their brokers may have stopped.
        let is_leaving_too = peer.0 < self.ports.directory.job_size();
        let needs_broker = |port: &mut Port| port.link.is_none() && port.segment.needs_broker();
        if matches!(
            self.state(peer),
            EndpointState::Idle | EndpointState::Connecting | EndpointState::Connected
        ) && !(is_leaving_too && self.ports.get(port).is_some_and(needs_broker))
        {
            self.ports.notify(port, Control::Goodbye);
        }
        self.ports.get(port).into_iter().for_each(|port| port.endpoint.close());
    }

    fn send(&mut self, peer: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        self.write(peer, |link| {
            link.send(header, len, |outward, to| {
                // SAFETY: the frame has room for `len` bytes, which `fill` writes.
                unsafe { outward.fill(to, len, fill) }
            })
        })
    }

    unsafe fn send_from(&mut self, peer: PeerId, header: &[u8], payload: *const u8, len: usize) -> Outcome {
        self.write(peer, |link| {
            link.send(header, len, |outward, to| {
                // SAFETY: the caller vouches for the payload, and the frame has room for it.
                unsafe { outward.copy(payload, to, len) }
            })
        })
    }

    unsafe fn register(&mut self, _base: *mut u8, _len: usize, access: Access) -> Result<Region, Error> {
        let Some(attendant) = self.attendant.as_ref().filter(|_| access.contains(Access::UNATTENDED)) else {
            return Ok(Region::default());
        };
        attendant.add_region()?;
        Ok(Region { key: UNATTENDED_KEY, ..Region::default() })
    }

    fn deregister(&mut self, region: Region) {
        if let Some(attendant) = self.attendant.as_ref().filter(|_| region.key == UNATTENDED_KEY) {
            attendant.remove_region(&self.ports.doorbell);
        }
    }

    unsafe fn put(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: the caller's promise is passed on.
        self.gated(peer, |shm, port| unsafe { shm.service.jobs.put(port, transfer, &mut shm.ports) })
    }

    unsafe fn get(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: the caller's promise is passed on.
        self.gated(peer, |shm, port| unsafe {
            shm.service.jobs.get(port, transfer, &shm.intake.home, &mut shm.ports)
        })
    }

    unsafe fn atomic(&mut self, peer: PeerId, atomic: Atomic) -> Outcome {
        self.gated(peer, |shm, port| shm.service.jobs.atomic(port, atomic, &mut shm.ports))
    }

    fn flush(&mut self) -> bool {
        self.ports.check_notified();
        self.ports.flush_notices()
    }

    fn poll(&mut self, mut sink: &mut dyn Sink) -> bool {
        self.poll_into(&mut sink)
    }

    fn arm(&mut self) -> Sleep {
        let certain = self.intake.home.sleep.raise();
        self.service.jobs.reclaim(&self.intake.home, &mut self.ports);
        self.ports.check_departing();
        let refused = self.ports.awaits_room() || self.ports.is_connecting();
        self.nap = if refused { (self.nap * 2).min(NAP.1) } else { NAP.0 };
        let limit = match () {
            () if self.service.jobs.can_pull() => Some(Duration::ZERO),
            () if refused || self.ports.chores => Some(self.nap),
            () => (!certain).then_some(NAP.1),
        };
        Sleep { descriptor: Some(self.ports.doorbell.descriptor()), limit }
    }

    fn disarm(&mut self) {
        self.intake.home.sleep.lower();
        self.ports.doorbell.silence();
        broker::serve();
    }
}

impl Drop for Shm {
    fn drop(&mut self) {
        self.intake.home.close();
        if let Some(attendant) = self.attendant.take() {
            attendant.stop(&self.ports.doorbell);
        }
    }
}
